//! A job may go on after one of its pods was stopped, and then fail for a reason of its own.
//!
//! Peers that wait for a lost pod fail too, up to half an hour later. So the later failure is judged apart, and stands
//! only if it has a cause that the loss cannot explain.

use std::collections::BTreeSet;

use crate::logs::{Fault, LogFacts};
use crate::model::{
    Confidence, Evidence, EvidenceKind, Hostlist, JobUpdate, Millis, PodEnding, PodRun, SECOND, Suspect, Time, Verdict,
    short_name,
};
use crate::verdict::Diagnosis;

/// The default time that a pod is given to stop.
const GRACE: Millis = 30 * SECOND;
/// A peer that crashes on losing a pod does so at once.
const CRASH_LAG: Millis = 5 * SECOND;

/// The job as it went on without its stopped pods.
pub struct Survival {
    pub job: JobUpdate,
    pub facts: LogFacts,
    /// The hosts that only stopped pods ran on. A drained host is often restarted, which is no fault.
    left_hosts: BTreeSet<String>,
    note: String,
}

impl Survival {
    /// `None` unless a stop is the job's first end, and a pod failed by itself once the stopped ones had gone.
    pub fn of(job: &JobUpdate, facts: &LogFacts, now: Time) -> Option<Survival> {
        let (first, stop) = PodRun::first_failure(&facts.pods, job.ended.unwrap_or(now))?;
        let own_ends = facts.pods.iter().filter_map(PodRun::failure).filter(|end| !end.cause.is_stop());
        let failed = own_ends.filter(|end| end.cause != PodEnding::Unknown).map(|end| end.time).min()?;
        let was_stopped = |run: &&PodRun| run.failure().is_some_and(|end| end.cause.is_stop() && end.time < failed);
        let (stopped, pods): (Vec<_>, Vec<_>) = facts.pods.iter().partition(was_stopped);
        let gone = |run: &&PodRun| {
            let time = run.failure()?.time;
            let replacements =
                pods.iter().filter(|it| (&it.role, it.index) == (&run.role, run.index) && it.started >= time);
            Some(replacements.map(|it| it.started).fold(time + GRACE, Time::min))
        };
        let resumed = stopped.iter().filter_map(gone).max()? + CRASH_LAG;
        if !stop.cause.is_stop() || failed < resumed {
            return None;
        }
        let hosts = BTreeSet::from_iter(pods.iter().map(|run| &run.node));
        let left_hosts =
            stopped.iter().filter(|run| !hosts.contains(&run.node)).map(|run| short_name(&run.node)).collect();
        let mut facts = LogFacts { pods: pods.into_iter().cloned().collect(), ..facts.clone() };
        facts.errors.retain(|error| error.time.is_some_and(|time| time >= resumed));
        let job = JobUpdate { nodes: Hostlist::fold(hosts).parse().ok()?, ..job.clone() };
        let (how, when) = (stop.describe(), stop.time.time_of_day());
        let note = format!("Pod {} on {} {how} at {when}, and the job went on.", first.pod, first.node);
        Some(Survival { job: super::until_first_failure(&job, &facts.pods, now), facts, left_hosts, note })
    }

    /// Whether the diagnosis of [`Survival::job`] stands. If so, it is told of the stop.
    pub fn confirms(&self, later: &mut Diagnosis) -> bool {
        let has_left = |name: &str| self.left_hosts.contains(&short_name(name));
        let blames_left_host = later.suspects.first().is_some_and(|suspect| match suspect {
            Suspect::Host { name } => has_left(name),
            Suspect::Link { ends } => ends.iter().any(|end| has_left(&end.node)),
            _ => false,
        });
        let is_own = |fault| matches!(fault, Fault::Crash | Fault::Abort | Fault::OutOfMemory);
        let ran_out = self.facts.pods.iter().filter_map(PodRun::failure).any(|end| end.cause == PodEnding::OutOfMemory);
        let stands = match later.verdict {
            Verdict::Fabric | Verdict::Node => {
                later.is_witnessed() && later.confidence >= Confidence::Medium && !blames_left_host
            }
            Verdict::Application => ran_out || later.first().is_some_and(|error| is_own(error.fault)),
            _ => false,
        };
        later.evidence.extend(stands.then(|| Evidence::context(EvidenceKind::Processes, &self.note)));
        stands
    }
}
