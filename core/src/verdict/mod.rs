//! From evidence to a diagnosis.
//!
//! `log` says what the job's output alone supports. `facts` works out the symptom, who could not talk to whom, when, and
//! what the job used. Each of `rules` looks for one kind of fault, and `history` for patterns in other jobs. `chain` puts
//! every such candidate to the same three tests, and `report` chooses among those that pass.

pub mod account;
pub mod array;
mod candidate;
mod chain;
pub mod commands;
mod diagnosis;
mod facts;
mod finding;
mod history;
pub mod log;
pub mod lost_time;
pub mod owner;
pub mod pods;
pub mod ranks;
mod report;
mod rules;
mod scheduler;
pub mod shell;
pub mod signs;
mod slowdown;
mod straggler;
#[cfg(test)]
mod tests;

use crate::logs::Fatality;
use std::collections::HashSet;

use self::account::{Account, Counts};
use self::candidate::{Candidate, Kind, Place, When};
pub use self::diagnosis::{CauseKind, Diagnosis, LookBack};
use self::facts::RuleContext;
pub use self::facts::hang::SHORTEST_HANG;
use self::facts::symptom::{Symptom, is_logged_fault};
pub use self::facts::timing::{BASELINE, window};
pub use self::facts::traffic::is_moving_data;
pub use self::rules::host_down::AGENTS_TURN_WITHIN;
pub use self::rules::link_test::NEAR as LINK_TESTS_NEAR;
use crate::links::{Fabric, TestsByPort, Thresholds};
use crate::logs::{Fault, LogError, LogFacts};
use crate::model::{Activity, Confidence, Evidence, EvidenceKind, JobUpdate, PastJob, Time, Verdict};
use crate::telemetry::{Observations, PortFlows};

/// Other jobs that ended around the time of one. Few diagnoses need them, so they can be loaded when first asked for.
pub trait PastJobs {
    /// Ordered by their end.
    fn list(&self) -> &[PastJob];
}

impl PastJobs for Vec<PastJob> {
    fn list(&self) -> &[PastJob] {
        self
    }
}

/// All that is known of one job. `seen` should cover [`window`].
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// The scheduler's id, which marks the job's processes and events.
    pub id: &'a str,
    pub job: &'a JobUpdate,
    pub now: Time,
    /// Whether there is a log: an empty log and no log mean different things.
    pub has_log: bool,
    /// Whether all the job's hosts are known. Otherwise `job.nodes` holds only those that its log names.
    pub has_all_hosts: bool,
    pub log: &'a LogFacts,
    pub fabric: &'a Fabric,
    pub seen: &'a Observations,
    /// The traffic of the ports of the job's hosts.
    pub flows: &'a PortFlows,
    /// Why `flows` may lack traffic that agents have read.
    pub missing_traffic: Option<&'a str>,
    pub thresholds: &'a Thresholds,
    pub history: &'a dyn PastJobs,
    /// The tests of its hosts' ports, within [`LINK_TESTS_NEAR`] of its run.
    pub link_tests: &'a TestsByPort,
    /// When each server that is still frozen or dead stopped answering.
    pub servers_lost_at: &'a [Time],
    /// When a running job was last diagnosed, and its activity then.
    pub last_review: Option<&'a (Time, Activity)>,
}

impl Case<'_> {
    /// Whether the job's processes may have talked over the fabric although they share a host, as pods do.
    fn has_several_pods(&self) -> bool {
        self.log.pods.iter().any(|run| run.uid != self.log.pods[0].uid)
    }
}

pub fn diagnose(case: &Case) -> Diagnosis {
    investigate_with_pods(case, |_, _| ()).0
}

/// [`diagnose`], and what it rests on. `earlier` is the traffic of any part of the run before `case.flows`.
pub fn account_for(case: &Case, counts: Counts, earlier: &PortFlows) -> (Diagnosis, Account) {
    investigate_with_pods(case, |context, diagnosis| Account::of(context, diagnosis, counts, earlier))
}

/// `also` is given the diagnosis while its errors still name nodes, as its context does.
fn investigate_with_pods<T>(case: &Case, also: impl FnOnce(&RuleContext, &Diagnosis) -> T) -> (Diagnosis, T) {
    let translated = pods::Translated::of(case);
    let (mut diagnosis, context) =
        investigate(&Case { log: translated.as_ref().map_or(case.log, |it| &it.log), ..*case });
    let more = also(&context, &diagnosis);
    translated.iter().for_each(|translated| pods::report(&context, translated, &mut diagnosis));
    (diagnosis, more)
}

/// The log is read again where what agents saw shows that its first error did not end the job.
fn investigate<'a>(case: &Case<'a>) -> (Diagnosis, RuleContext<'a>) {
    let (from_log, context) = read(case, |_| false);
    if context.was_stopped_first {
        return conclude(read(case, |error| {
            matches!(Symptom::of(error), Symptom::Unanswered | Symptom::TransportError)
        }));
    }
    if let Some(first) = survived_error(&context) {
        let (mut other, other_context) =
            conclude(read(case, |error| !Symptom::of(error).is_open() && Symptom::of(error) != Symptom::Interrupted));
        if matches!(other.verdict, Verdict::Fabric | Verdict::Node) && other.is_witnessed() {
            let doubt = format!(
                "Another cause is possible: {}, at {}. But no process ended then.",
                log::describe(first),
                first.place
            );
            other.evidence.push(Evidence::against(EvidenceKind::Log, doubt));
            other.confidence = other.confidence.min(Confidence::Medium);
            return (other, other_context);
        }
    }
    conclude((from_log, context))
}

/// The log's first error, if it is an exception that every process outlived: the program caught it and then waited
/// for the scheduler to end it, or traffic then went unanswered.
fn survived_error<'a>(context: &RuleContext<'a>) -> Option<&'a LogError> {
    let first = context.first.filter(|error| error.fault == Fault::Crash && error.signal.is_none())?;
    if first.fatality == Fatality::Possible && context.case.job.outcome().was_ended_by_scheduler() {
        return Some(first);
    }
    let is_lost = context.case.log.errors.iter().any(|error| Symptom::of(error) == Symptom::Unanswered);
    let gave_up = context.retries.gave_up(context.timing.run).map(|(_, rise)| rise.span.to).min()?;
    let watched: HashSet<&str> = context.members.0.iter().map(|member| member.host).collect();
    let is_watched = context.hosts.iter().all(|host| watched.contains(host.as_str()));
    let mut exits = context.members.0.iter().filter_map(|member| member.process.exit);
    (is_lost && is_watched && exits.all(|exit| exit.span.to >= gave_up)).then_some(first)
}

/// The log's own verdict without the errors that `is_set_aside`, and the failure as the rules then see it.
fn read<'a>(case: &Case<'a>, is_set_aside: impl Fn(&LogError) -> bool) -> (Diagnosis, RuleContext<'a>) {
    let with_ras_since = |silence: Option<Time>| {
        let from_log =
            log::judge_without(case.log, case.job.outcome(), facts::ranks::line_up(case, silence), |error| {
                error.is_set_aside || is_logged_fault(error) || error.predates(case.job.started) || is_set_aside(error)
            });
        let context = RuleContext::new(*case, &from_log);
        (from_log, context)
    };
    // Ranks also wait while one writes a checkpoint, so RAS counts only if it was asked in a silence that did not end.
    let without_ras = with_ras_since(None);
    match without_ras.1.hung_since() {
        Some(since) if case.log.line_ups.iter().any(|it| it.asked() >= Some(since)) => with_ras_since(Some(since)),
        _ => without_ras,
    }
}

/// Runs the rules, and chooses among what they find.
fn conclude((from_log, context): (Diagnosis, RuleContext<'_>)) -> (Diagnosis, RuleContext<'_>) {
    let case = context.case;
    let candidates = rules::ALL.iter().flat_map(|rule| rule(&context));
    let mut ranked = report::rank(candidates.map(|candidate| chain::test(&context, candidate)).collect());
    let findings: Vec<_> = ranked.passed.iter().map(|tested| &tested.candidate.finding).collect();
    let failure_record = history::failure_record(&context, &findings);
    let is_path_at_fault =
        findings.iter().any(|finding| finding.is_by_elimination && finding.confidence > Confidence::Low);
    let pattern = failure_record.as_ref().and_then(|own| history::find(&context, own, is_path_at_fault));
    let pattern = pattern.map(|finding| Candidate::new(Kind::Pattern, Place::Job, When::Throughout, finding));
    ranked.passed.splice(0..0, pattern.map(|candidate| chain::test(&context, candidate)));
    let mut diagnosis = report::decide(&context, from_log, ranked);
    diagnosis.look_back = context.habit_from.map(|from| LookBack { from, hosts: Vec::new() });
    slowdown::report(&context, &mut diagnosis);
    straggler::report(&context, &mut diagnosis);
    rules::link_test::report(&context, &mut diagnosis);
    report::coverage::report(&context, &mut diagnosis);
    rules::steps::keep_those_for_link_layer(&context, &mut diagnosis.next_steps);
    report::withhold_drains(&context, &mut diagnosis);
    scheduler::name_job(&mut diagnosis.next_steps, case.id);
    diagnosis.cause_span = failure_record.is_some().then_some(context.timing.cause);
    // A hung job may yet go on, so other jobs must not take it for a failure.
    diagnosis.failure_record = failure_record.filter(|_| !context.activity.is_hung() || context.first.is_some());
    diagnosis.activity = case.job.ended.is_none().then(|| context.activity.clone());
    diagnosis.simulated = case.job.simulated || context.examined.iter().any(|examined| examined.link.simulated);
    (diagnosis, context)
}
