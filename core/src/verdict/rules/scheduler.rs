//! The scheduler says why it ended the job.

use crate::model::Confidence::Medium;
use crate::model::EvidenceKind::Processes;
use crate::model::{Outcome, Suspect, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::RuleContext;
use crate::verdict::finding::Finding;
use crate::verdict::scheduler::Scheduler;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let (job, scheduler) = (context.case.job, Scheduler::of(context.case.log));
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
