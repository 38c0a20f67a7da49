//! One program fails on many hosts, where others pass.

use std::collections::BTreeSet;

use super::{CERTAIN, History, Program, STRIKE_RATE, listed, ran_on};
use crate::model::Confidence::{High, Medium};
use crate::model::{EvidenceKind, FailureKind, Hostlist, NextStep, PastJob, Verdict};
use crate::verdict::finding::Finding;

const OTHER_FAILURES: usize = 2;
/// Where the log points to the program already, history need only agree: odds of 50 to one.
const AGREES: f64 = 4.0;

pub fn find(history: &History) -> Option<Finding> {
    let name = Some(history.name()).filter(|name| !name.is_empty())?;
    let (runs, others): (Vec<&PastJob>, Vec<&PastJob>) =
        history.jobs.iter().partition(|job| Program::of(job) == history.program());
    let failures: Vec<_> = runs.iter().filter_map(|job| history.alike(job)).chain([history.own]).collect();
    let passes = runs.iter().filter(|job| job.failure.is_none()).count();
    let usual = history.rate_among(others.iter().copied());
    let score =
        failures.len() as f64 * (STRIKE_RATE / usual).ln() + passes as f64 * ((1.0 - STRIKE_RATE) / (1.0 - usual)).ln();
    let places: BTreeSet<&str> = failures.iter().flat_map(|failure| &failure.parties).map(String::as_str).collect();
    let is_tied_to_a_host =
        places.iter().any(|host| failures.iter().all(|failure| failure.parties.iter().any(|party| party == host)));
    let passed: Vec<&PastJob> = others.iter().copied().filter(|job| job.failure.is_none()).collect();
    let others_pass_here = history.own.parties.iter().all(|host| passed.iter().any(|job| ran_on(job, host)));
    let (needed, confidence) =
        if history.own.kind == FailureKind::Unanswered { (CERTAIN, Medium) } else { (AGREES, High) };
    if failures.len() <= OTHER_FAILURES || score < needed || places.len() < 3 || is_tied_to_a_host || !others_pass_here
    {
        return None;
    }
    let here = passed.iter().filter(|job| places.iter().any(|host| ran_on(job, host))).map(|job| job.name.as_str());
    let (failed, all, hosts) = (failures.len(), runs.len() + 1, Hostlist::fold(&places));
    let text = |names: &str| {
        format!("{name} failed in this way in {failed} of {all} runs, at {hosts}, where other programs{names} passed.")
    };
    Some(
        Finding::new(Verdict::Application, confidence, format!("the failure follows {name} from host to host"))
            .because_private(EvidenceKind::History, text(&format!(" ({})", listed(here))), text(""))
            .then(
                NextStep::advice("Give the program's owner these failures: no host or link is common to them.")
                    .for_admin(),
            ),
    )
}
