//! Patterns across jobs. A failure that follows a program is the program's, and one that stays with a host is the
//! host's.
//!
//! Any busy cluster has coincidences, so each pattern is scored by how much likelier the jobs' outcomes are with it
//! than by chance, as a natural logarithm.

mod firmware;
mod host;
mod identity;
mod link;
mod program;

use std::collections::BTreeSet;

use self::identity::Program;
use super::finding::Finding;
use crate::model::{FailureKind, FailureRecord, PastJob, WcStatus, short_name};
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::symptom::Symptom;

/// The share of the jobs that meet a faulty host or run a faulty program and then fail.
const STRIKE_RATE: f64 = 0.6;
/// Odds of about 500 and 5,000 to one.
const LIKELY: f64 = 6.2;
const CERTAIN: f64 = 8.5;
const SMALL_JOB: usize = 32;

pub struct History<'a, 'i> {
    context: &'i RuleContext<'a>,
    own: &'i FailureRecord,
    /// Ordered by their end.
    jobs: &'a [PastJob],
}

pub fn failure_record(context: &RuleContext, findings: &[&Finding]) -> Option<FailureRecord> {
    let kind = match context.symptom {
        Symptom::None => return None,
        Symptom::Unanswered => FailureKind::Unanswered,
        Symptom::Refused => FailureKind::Refused,
        // A faulty host makes programs crash, but not raise exceptions.
        Symptom::Aborted | Symptom::Crashed if context.first.is_some_and(|error| error.signal.is_some()) => {
            FailureKind::Crashed
        }
        _ => FailureKind::Other,
    };

    let crossed =
        context.examined.iter().filter(|examined| examined.chances[0] >= 1.0 && examined.link.host().is_none());
    let mut parties: BTreeSet<&str> = context.pairs[0].hosts().collect();
    let has_two = kind != FailureKind::Crashed
        && !context.first.and_then(|error| error.wc_status).is_some_and(WcStatus::is_local);
    if has_two && context.pairs[0].hosts().count() < 2 && context.hosts.len() <= SMALL_JOB {
        parties.extend(context.hosts.iter().map(String::as_str));
    }
    Some(FailureRecord {
        kind,
        status: context.first.and_then(|error| error.wc_status),
        parties: parties.into_iter().map(String::from).collect(),
        crossed: crossed.map(|examined| examined.link.id.0).collect(),
        is_explained: findings.iter().any(|finding| finding.explains(kind)),
    })
}

pub fn find(context: &RuleContext, own: &FailureRecord, is_path_at_fault: bool) -> Option<Finding> {
    if own.is_explained || own.kind == FailureKind::Other {
        return None;
    }
    let history = History { context, own, jobs: context.case.history.list() };
    let of_place = host::find(&history, is_path_at_fault).or_else(|| link::find(&history));
    let of_program = || program::find(&history).filter(|_| !is_path_at_fault);
    of_place.or_else(|| firmware::find(&history)).or_else(of_program).or_else(|| host::doubt(&history))
}

impl<'a> History<'a, '_> {
    fn name(&self) -> &'a str {
        &self.context.case.job.name
    }

    fn program(&self) -> Program<'a> {
        Program::new(&self.context.case.job.user, self.name())
    }

    /// How many users besides this job's own ran these jobs.
    fn other_owners(&self, jobs: impl IntoIterator<Item = &'a PastJob>) -> usize {
        let owners = jobs.into_iter().map(|job| Program::of(job).owner());
        owners.filter(|owner| *owner != self.program().owner()).collect::<BTreeSet<_>>().len()
    }

    /// A job's failure, if it was like this one and nothing else explained it.
    fn alike(&self, job: &'a PastJob) -> Option<&'a FailureRecord> {
        job.failure.as_ref().filter(|failure| self.is_same_kind(failure) && !failure.is_explained)
    }

    /// Refusals must have the same status. Unanswered traffic need not, since libraries report it in many ways.
    fn is_same_kind(&self, failure: &FailureRecord) -> bool {
        failure.kind == self.own.kind && (failure.kind != FailureKind::Refused || failure.status == self.own.status)
    }

    /// How often such a failure occurs among these jobs. With few jobs, the estimate tends to one in twenty.
    fn rate_among(&self, jobs: impl Iterator<Item = &'a PastJob>) -> f64 {
        let (struck, all) =
            jobs.fold((0.5, 10.0), |(struck, all), job| (struck + f64::from(self.alike(job).is_some()), all + 1.0));
        struck / all
    }
}

fn ran_on(job: &PastJob, host: &str) -> bool {
    job.hosts.contains(host) || job.hosts.contains(&short_name(host))
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 5;
    let names: Vec<&str> = names.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    let rest = if names.len() > MOST { " and others" } else { "" };
    format!("{}{rest}", names[..names.len().min(MOST)].join(", "))
}
