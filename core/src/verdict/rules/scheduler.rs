//! The scheduler says why it ended the job.

use crate::model::Confidence::High;
use crate::model::Confidence::Medium;
use crate::model::EvidenceKind::Processes;
use crate::model::{Outcome, Suspect, Verdict};
use crate::model::{PodEnd, PodEnding, PodRun};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::RuleContext;
use crate::verdict::finding::Finding;
use crate::verdict::scheduler::Scheduler;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let (job, scheduler) = (context.case.job, Scheduler::of(context.case.log));
    if let Some((run, end)) = PodRun::first_failure(&context.case.log.pods, context.timing.run.to) {
        let finding = of_pod(run, end).filter(|_| job.failed());
        return Vec::from_iter(
            finding.map(|it| Candidate::new(Kind::SchedulerState, Place::Job, When::Throughout, it)),
        );
    }
    let finding = match job.outcome() {
        Outcome::NodeFailed => {
            let mut finding = Finding::new(Verdict::Node, Medium, "the scheduler lost one of its hosts".to_owned());
            let stopped_reporting =
                |host: &&str| context.reporter(host).is_some() && !context.unwatched(host).is_empty();
            let silent = context.hosts_by_relevance().into_iter().filter(stopped_reporting).take(4);
            finding.suspects.extend(silent.map(|host| Suspect::Host { name: host.to_owned() }));
            finding.then(scheduler.lost_hosts())
        }
        Outcome::OutOfMemory => Finding::new(Verdict::Application, Medium, "a process ran out of memory".to_owned())
            .then(scheduler.more_memory()),
        _ => return Vec::new(),
    };
    let state = job.state.as_deref().unwrap_or_default().to_uppercase();
    let finding = finding.because(Processes, format!("The scheduler ended it as {state}."));
    vec![Candidate::new(Kind::SchedulerState, Place::Job, When::Throughout, finding)]
}

/// What Kubernetes says of the pod that failed first.
fn of_pod(run: &PodRun, end: &PodEnd) -> Option<Finding> {
    let cause = format!("pod {} on {} {}", run.pod, run.node, end.describe());
    Some(match end.cause {
        PodEnding::OutOfMemory => {
            let limit = run
                .memory_limit
                .as_ref()
                .map_or("no memory limit".into(), |limit| format!("a memory limit of {limit}"));
            // With no limit of its own, a container is killed for what the whole node uses.
            Finding::new(Verdict::Application, if run.memory_limit.is_some() { High } else { Medium }, cause)
                .because(
                    Processes,
                    format!("Kubernetes ended its container {} as OOMKilled. It had {limit}.", run.container),
                )
                .then(Scheduler::Kubernetes.more_memory())
        }
        PodEnding::NotStarted => Finding::new(Verdict::Configuration, Medium, cause)
            .because(Processes, format!("The runtime could not start its container {}.", run.container))
            .suspect(Suspect::Pod { name: run.pod.clone() }),
        PodEnding::NodeLost => Finding::new(Verdict::Node, Medium, cause)
            .because(Processes, format!("Kubernetes stopped hearing from {}.", run.node))
            .suspect(Suspect::Host { name: run.node.clone() })
            .then(Scheduler::Kubernetes.lost_hosts()),
        _ => return None,
    })
}
