//! Which rank the first error is of, where only torchrun's closing report says.

use super::Case;
use crate::logs::{Library, LogError};

/// The first error, with the rank and host that the report gives for its process.
pub fn identified(case: &Case) -> LogError {
    let (first, entry) = (case.first, entry(case));
    let (rank, host) = entry.map_or((None, None), |entry| (entry.rank, entry.host.clone()));
    LogError { rank: first.rank.or(rank), host: first.host.clone().or(host), ..first.clone() }
}

/// The report's one entry for that process. Pids repeat among hosts, so several mean none.
fn entry<'a>(case: &Case<'a>) -> Option<&'a LogError> {
    let first = case.first;
    let is_of_it = |entry: &&LogError| match (first.rank, first.pid) {
        (Some(rank), _) => entry.rank == Some(rank),
        (_, Some(pid)) => entry.pid == Some(pid) && entry.signal == first.signal,
        // The C++ runtime prints its last words with neither.
        _ => first.text.starts_with("terminate called") && entry.signal == Some(LogError::SIGABRT),
    };
    let later = case.facts.errors[case.index..].iter();
    let mut entries =
        later.filter(|it| it.library == Library::PyTorch && it.rank.is_some() && it.pid.is_some()).filter(is_of_it);
    entries.next().filter(|entry| entries.all(|other| (other.rank, &other.host) == (entry.rank, &entry.host)))
}
