//! Groups the tasks of a job array by what ended them.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{CauseKind, Diagnosis};
use crate::logs::{Fault, LogError};
use crate::model::{Outcome, Ruling, Suspect, Verdict};

/// The facts that diagnoses with one cause share. Ranks, times and the hosts that only saw the failure are not among
/// them. The store keeps it as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Signature {
    kind: Option<CauseKind>,
    /// The link, switch, host or setting at fault.
    culprit: Option<Suspect>,
    /// Absent where a faulty link, switch or host is named, since one such fault shows in many ways.
    error: Option<ErrorSignature>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
struct ErrorSignature {
    fault: Fault,
    wc_status: Option<u8>,
    async_event: Option<String>,
    signal: Option<u8>,
    setting: Option<String>,
    /// What the job printed as the cause, without the words that hold a number.
    printed: String,
}

impl Signature {
    pub fn of(diagnosis: &Diagnosis) -> Signature {
        let is_hardware = matches!(diagnosis.verdict, Verdict::Fabric | Verdict::Node);
        let culprit = diagnosis.suspects.first().filter(|it| is_hardware || matches!(it, Suspect::Setting { .. }));
        let error = diagnosis.first().filter(|_| !is_hardware || culprit.is_none()).map(ErrorSignature::of);
        Signature { kind: diagnosis.cause_kind, culprit: culprit.cloned(), error }
    }
}

impl ErrorSignature {
    fn of(error: &LogError) -> ErrorSignature {
        // Only the job's own line distinguishes these from others of their kind.
        let is_vague = error.fault == Fault::Failure || error.fault == Fault::Misconfigured && error.setting.is_none();
        let line = is_vague.then_some(error.text.as_str());
        let words = line.or(error.reason.as_deref()).unwrap_or_default().split_whitespace();
        ErrorSignature {
            fault: error.fault,
            wc_status: error.wc_status.map(|status| status.0),
            async_event: error.async_event.map(|event| event.to_string()),
            signal: error.signal,
            setting: error.setting.clone(),
            printed: Vec::from_iter(words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()))).join(" "),
        }
    }
}

/// How a task's latest attempt ended.
#[derive(Clone, Copy)]
pub struct TaskEnding<'a> {
    pub index: u64,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    /// After any ruling. `None` until the task has been diagnosed.
    pub verdict: Option<Verdict>,
    pub summary: Option<&'a str>,
    pub signature: Option<&'a Signature>,
    pub ruling: Option<&'a Ruling>,
}

/// Tasks that ended in the same way, with the same verdict, and the same signature or the same admin's note.
pub struct Cause {
    pub verdict: Option<Verdict>,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    /// The first task's summary.
    pub summary: Option<String>,
    /// Ascending, and never empty.
    pub indexes: Vec<u64>,
}

/// The causes of the tasks that were cut short or have a fault: failures first, and then the largest. `tasks` must be
/// in the order of their indexes.
pub fn causes<'a>(tasks: impl Iterator<Item = TaskEnding<'a>>) -> Vec<Cause> {
    let mut causes = HashMap::new();
    for TaskEnding { index, outcome, exit_code, verdict, summary, signature, ruling } in tasks {
        if verdict.is_none_or(|verdict| verdict == Verdict::NoFaultFound) && !outcome.is_cut_short() {
            continue;
        }
        let note = ruling.map(|ruling| &ruling.note);
        let key = (verdict, outcome.as_str(), exit_code, note, signature.filter(|_| note.is_none()));
        let summary = || ruling.map(Ruling::summary).or_else(|| summary.map(String::from));
        let new = || Cause { verdict, outcome, exit_code, summary: summary(), indexes: Vec::new() };
        causes.entry(key).or_insert_with(new).indexes.push(index);
    }
    let mut causes: Vec<Cause> = causes.into_values().collect();
    causes.sort_by_key(|cause| (!cause.outcome.is_failure(), Reverse(cause.indexes.len()), cause.indexes[0]));
    causes
}

impl Cause {
    /// The task indexes, as `sbatch --array` takes them: `3,7-9`.
    pub fn ranges(&self) -> String {
        let range = |run: &[u64]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        self.indexes.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logs::Reader;
    use crate::model::Confidence;
    use crate::verdict::log;

    fn of_log(text: &str) -> Diagnosis {
        let mut reader = Reader::default();
        reader.feed(format!("{text}\n").as_bytes());
        log::judge(&reader.finish(), Outcome::Failed)
    }

    fn groups(diagnoses: &[Diagnosis]) -> Vec<String> {
        let signatures = Vec::from_iter(diagnoses.iter().map(Signature::of));
        let tasks = (0..).zip(diagnoses).zip(&signatures).map(|((index, diagnosis), signature)| TaskEnding {
            index,
            outcome: Outcome::Failed,
            exit_code: Some(1),
            verdict: Some(diagnosis.verdict),
            summary: Some(&diagnosis.summary),
            signature: Some(signature),
            ruling: None,
        });
        causes(tasks).iter().map(Cause::ranges).collect()
    }

    #[test]
    fn ranks_hosts_and_numbers_do_not_split_a_programs_failures() {
        let logs = [
            "n01: [rank3]: KeyError: 'a'",
            "gpu7: [rank12]: KeyError: 'b'",
            "n01: [rank3]: ValueError: bad shape",
            "KeyError: 'c'",
            "FATAL: no mesh in part 7",
            "FATAL: no mesh in part 8",
            "FATAL: no licence",
        ];
        assert_eq!(groups(&logs.map(of_log)), ["0-1,3", "4-5", "2", "6"]);
    }

    #[test]
    fn a_faulty_host_is_one_cause_however_it_is_worded_and_whatever_it_made_tasks_print() {
        let blaming = |host: &str, summary: &str, log: &str| Diagnosis {
            verdict: Verdict::Node,
            summary: summary.into(),
            suspects: vec![Suspect::Host { name: host.into() }],
            ..of_log(log)
        };
        let diagnoses = [blaming("1a", "One.", "KeyError: 1"), blaming("1b", "One.", ""), blaming("1a", "Two.", "")];
        assert_eq!(groups(&diagnoses), ["0,2", "1"]);
    }

    #[test]
    fn causes_that_only_agents_saw_differ_by_their_kind() {
        let seen =
            |kind| Diagnosis { cause_kind: Some(kind), ..Diagnosis::new(Verdict::Application, Confidence::Medium, "") };
        let kinds = [CauseKind::OutOfMemory, CauseKind::ProcessCrashed, CauseKind::OutOfMemory];
        assert_eq!(groups(&kinds.map(seen)), ["0,2", "1"]);
    }
}
