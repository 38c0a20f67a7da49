//! The verdict that a log alone supports: `cause` finds the error that the failure begins with, `finding` says what such
//! an error means, and `steps` what to do about it.

mod cause;
mod evidence;
mod finding;
#[cfg(test)]
mod form_tests;
mod launched;
#[cfg(test)]
mod library_tests;
mod misleading;
mod phrases;
mod site;
mod steps;
#[cfg(test)]
mod tests;
mod waiting;

use std::borrow::Cow;

use self::cause::Cause;
pub(super) use self::finding::lacks_memory;
pub use self::phrases::{capitalised, describe, shorten};
use crate::collectives::{LineUp, Ranks};
use crate::logs::{LogError, LogFacts};
use crate::model::{Confidence, Evidence, EvidenceKind, Outcome, Verdict};
use crate::verdict::{Diagnosis, ranks};

/// The error that the failure begins with, in its log.
struct Case<'a> {
    cause: Cause,
    first: &'a LogError,
    /// Where `first` is in the log's errors.
    index: usize,
    facts: &'a LogFacts,
}

impl<'a> Case<'a> {
    /// The first error's host, from its rank if it names none.
    fn host(&self) -> Option<&'a str> {
        self.first.host.as_deref().or_else(|| self.host_of(self.first.rank?))
    }

    fn rank(&self) -> Option<u32> {
        launched::identified(self).rank
    }

    fn peer(&self) -> Option<&'a str> {
        self.first.peer_host.as_deref().or_else(|| self.host_of(self.first.peer_rank?))
    }

    fn host_of(&self, rank: u32) -> Option<&'a str> {
        self.facts.rank_hosts.get(&rank).map(String::as_str)
    }

    fn find(&self, cause: Cause) -> Option<&'a LogError> {
        self.facts.errors.iter().find(|error| Cause::of(error) == Some(cause))
    }
}

/// `missing` holds only what the log itself lacks.
pub fn judge(facts: &LogFacts, outcome: Outcome) -> Diagnosis {
    let line_up = ranks::combine(&facts.line_ups, &Ranks::default(), &|rank| facts.rank_hosts.get(&rank).cloned());
    let mut diagnosis = judge_without(facts, outcome, line_up, |_| false);
    ranks::explain(&mut diagnosis);
    ranks::explain_stragglers(&mut diagnosis);
    diagnosis.missing.extend(diagnosis.line_up.iter().flat_map(ranks::missing));
    diagnosis
}

/// What one error would mean if the failure began with it.
pub(super) fn explain(facts: &LogFacts, index: usize) -> Diagnosis {
    let cause = Cause::of(&facts.errors[index]).unwrap_or(Cause::Unexplained);
    of_case(&Case { cause, first: &facts.errors[index], index, facts })
}

fn of_case(case: &Case) -> Diagnosis {
    let mut diagnosis = finding::diagnose(case);
    diagnosis.first_error = Some(case.index);
    diagnosis.call_site = site::call_site(case);
    diagnosis.evidence = evidence::of(case);
    diagnosis.missing = evidence::missing(case);
    diagnosis.next_steps = steps::of(case);
    diagnosis
}

/// [`judge`], as if the log lacked the errors that `is_set_aside`, and before the line-up is put in words. The errors
/// stay in its list.
pub(super) fn judge_without(
    facts: &LogFacts,
    outcome: Outcome,
    mut line_up: Option<LineUp>,
    is_set_aside: impl Fn(&LogError) -> bool,
) -> Diagnosis {
    let mut rest = Cow::Borrowed(facts);
    if facts.errors.iter().any(&is_set_aside) {
        rest.to_mut().errors.iter_mut().for_each(|error| error.is_set_aside = is_set_aside(error));
    }
    let first = cause::first(&rest, outcome);
    let mut diagnosis = match line_up.as_mut().map_or(first, |line_up| waiting::weigh(&rest, outcome, first, line_up)) {
        Some((index, cause)) => of_case(&Case { cause, first: &rest.errors[index], index, facts: &rest }),
        None => no_fault(&rest),
    };
    diagnosis.errors.clone_from(&facts.errors);
    (diagnosis.errors_omitted, diagnosis.line_up) = (facts.errors_omitted, line_up);
    diagnosis
}

/// [`judge`], when the log is the only evidence.
pub fn alone(facts: &LogFacts) -> Diagnosis {
    let mut diagnosis = judge(facts, Outcome::Unknown);
    let note = match diagnosis.verdict {
        Verdict::Inconclusive => "No counters available: those of both ends over the job's run could settle this.",
        _ => "No counters available: this verdict rests on the log alone.",
    };
    diagnosis.missing.push(note.to_owned());
    diagnosis
}

fn no_fault(facts: &LogFacts) -> Diagnosis {
    let summary = match facts.errors.is_empty() {
        true if !facts.line_ups.is_empty() => {
            "No rank is stuck or keeps the others waiting, and no error is recognised."
        }
        true => "The log holds no error that fabricwatch recognises.",
        false if facts.errors.iter().any(|error| error.outlived) => "The job went on after the errors in its log.",
        false => "The log holds only warnings that healthy jobs print too.",
    };
    let mut diagnosis = Diagnosis::new(Verdict::NoFaultFound, Confidence::Medium, summary);
    let warnings = evidence::fold(facts.errors.iter()).into_iter();
    diagnosis.evidence = warnings.map(|text| Evidence::context(EvidenceKind::Log, text)).collect();
    diagnosis
}
