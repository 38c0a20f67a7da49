//! Weighs the line-up of the ranks against the log's errors: did the job end by waiting, or did something end it?

use super::cause::Cause;
use crate::collectives::{Lapse, LineUp};
use crate::logs::{Fatality, Library, LogError, LogFacts};
use crate::model::Outcome;

type First = Option<(usize, Cause)>;

/// Returns the error that the failure begins with. `is_stuck` then says whether the waiting is the failure.
pub fn weigh(facts: &LogFacts, outcome: Outcome, first: First, line_up: &mut LineUp) -> First {
    let first = own_error(facts, first, line_up).or_else(|| earlier_timeout(facts, first, line_up)).or(first);
    let (error, has_waited) =
        (first.map(|(index, _)| &facts.errors[index]), !line_up.waits.is_empty() || !line_up.culprits.is_empty());
    use Cause::*;
    line_up.is_stuck = match first.map(|(_, cause)| cause) {
        _ if outcome == Outcome::Succeeded => false,
        Some(Watchdog | NoAnswer) => has_waited,
        None | Some(Aftermath | Failure | Unrecognised | Cancelled | TimeLimit | PerhapsOutlived) => line_up.is_stuck,
        // Calls that do not match make a library abort or fail.
        Some(Abort | Unexplained | Flush) => line_up.is_misuse(),
        Some(Crash) => line_up.is_misuse() && error.is_some_and(|it| it.signal == Some(LogError::SIGABRT)),
        Some(_) => false,
    };
    if !line_up.is_stuck {
        // Where something else ended the job, ranks stop wherever they happen to be. Only the one that failed counts.
        let has_died = first.is_some_and(|(_, cause)| !cause.is_symptom() && cause != TimeLimit);
        line_up.culprits.retain(|culprit| match error.and_then(|error| error.rank) {
            Some(rank) => has_died && culprit.ranks.contains(rank),
            None => has_died && culprit.lapse == Lapse::Silent && culprit.ranks.len() == 1,
        });
        if line_up.culprits.is_empty() {
            (line_up.waits, line_up.waiting, line_up.waits_omitted) = Default::default();
        }
    }
    first
}

/// The error of a rank that died before the others timed out. Ranks' lines reach a log in no fixed order.
fn own_error(facts: &LogFacts, first: First, line_up: &LineUp) -> First {
    first.filter(|(_, cause)| matches!(cause, Cause::Watchdog | Cause::NoAnswer) && !line_up.waiting.is_empty())?;
    let blamed = line_up.blamed();
    facts.errors.iter().enumerate().find_map(|(index, error)| {
        let cause = Cause::of(error).filter(|cause| !cause.is_symptom() || *cause == Cause::Failure)?;
        let rank = error.rank.filter(|rank| !line_up.waiting.contains(*rank) && error.library != Library::Scheduler)?;
        // A launcher kills a rank that hangs, and a watchdog aborts it.
        let is_ended_by_others = cause == Cause::Killed || error.signal == Some(LogError::SIGABRT);
        let is_its = blamed.contains(rank) || blamed.is_empty() && error.fatality != Fatality::Possible;
        (is_its && !is_ended_by_others && cause != Cause::TimeLimit).then_some((index, cause))
    })
}

/// Ranks that time out abort, and those still waiting for them then get transport errors, which explain nothing.
fn earlier_timeout(facts: &LogFacts, first: First, line_up: &LineUp) -> First {
    let is_transport = |(_, cause): &(usize, Cause)| matches!(cause, Cause::Unexplained | Cause::RetryExceeded);
    let (index, _) = first.filter(is_transport).filter(|_| !line_up.culprits.is_empty())?;
    let (error, earlier) = (&facts.errors[index], &facts.errors[..index]);
    let is_timeout = |it: &LogError| Cause::of(it) == Some(Cause::Watchdog) && it.place.file == error.place.file;
    let is_a_waiters = error.rank.is_none_or(|rank| line_up.waiting.contains(rank));
    earlier.iter().position(is_timeout).filter(|_| is_a_waiters).map(|index| (index, Cause::Watchdog))
}
