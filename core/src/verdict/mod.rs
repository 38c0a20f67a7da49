//! From evidence to a diagnosis.
//!
//! `log` says what the job's output alone supports. `symptom` says what that leaves open, `pairs` which hosts could not
//! talk, `moment` when, and `inquiry` what their links saw then. Each of `rules` looks there for one kind of cause,
//! and `history` in other jobs. `weigh` chooses among what they find, and `coverage` tells what was clean and what went unseen.

pub mod account;
mod activity;
pub mod commands;
mod coverage;
mod finding;
mod history;
mod inquiry;
mod lives;
pub mod log;
mod members;
mod moment;
mod pairs;
mod rules;
mod scheduler;
pub mod shell;
mod symptom;
#[cfg(test)]
mod tests;
mod weigh;
mod witnesses;

use self::account::{Account, Counts};
use self::inquiry::Inquiry;
pub use self::moment::window;
use crate::fabric::{Fabric, Observations, Thresholds};
use crate::logs::LogFacts;
use crate::model::{Confidence, Diagnosis, JobUpdate, PastJob, Time};

/// All that is known of one job. `seen` should cover [`window`].
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// The scheduler's id, which marks the job's processes and events.
    pub id: &'a str,
    pub job: &'a JobUpdate,
    pub now: Time,
    /// An empty log and none at all mean different things.
    pub has_log: bool,
    /// Otherwise `job.nodes` holds only the hosts that its log names.
    pub has_all_hosts: bool,
    pub facts: &'a LogFacts,
    pub fabric: &'a Fabric,
    pub seen: &'a Observations,
    pub thresholds: &'a Thresholds,
    /// Other jobs that ended around that time, by their end.
    pub history: &'a [PastJob],
}

pub fn diagnose(case: &Case) -> Diagnosis {
    inquire(case).0
}

/// [`diagnose`], and what it rests on.
pub fn account_for(case: &Case, counts: Counts) -> (Diagnosis, Account) {
    let (diagnosis, inquiry) = inquire(case);
    let account = Account::of(&inquiry, &diagnosis, counts);
    (diagnosis, account)
}

fn inquire<'a>(case: &Case<'a>) -> (Diagnosis, Inquiry<'a>) {
    let from_log = log::judge(case.facts, case.job.outcome());
    let inquiry = Inquiry::new(*case, &from_log);
    let mut findings: Vec<_> = rules::ALL.iter().filter_map(|rule| rule(&inquiry)).collect();
    let imprint = history::imprint(&inquiry, &findings);
    let is_path_at_fault =
        findings.iter().any(|finding| finding.is_by_elimination && finding.confidence > Confidence::Low);
    findings.splice(0..0, imprint.iter().filter_map(|own| history::find(&inquiry, own, is_path_at_fault)));
    let mut diagnosis = weigh::decide(&inquiry, from_log, findings);
    scheduler::name_job(&mut diagnosis.next_steps, case.id);
    coverage::report(&inquiry, &mut diagnosis);
    diagnosis.cause_span = imprint.is_some().then_some(inquiry.moment.cause);
    diagnosis.imprint = imprint;
    diagnosis.activity = case.job.ended.is_none().then(|| inquiry.activity.clone());
    diagnosis.simulated = case.job.simulated || inquiry.examined.iter().any(|examined| examined.link.simulated);
    (diagnosis, inquiry)
}
