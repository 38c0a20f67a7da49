//! The scheduler says why it ended the job.

use crate::model::Confidence::Medium;
use crate::model::EvidenceKind::Processes;
use crate::model::{NextStep, Outcome, Suspect, Verdict};
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::Inquiry;
use crate::verdict::scheduler::Scheduler;
use crate::verdict::symptom::Symptom;

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    let state = inquiry.case.job.state.as_deref().filter(|_| inquiry.symptom.is_open())?;
    let scheduler = Scheduler::of(inquiry.case.facts);
    let found = |verdict, cause: &str, step: NextStep| {
        Finding::new(verdict, Medium, cause.to_owned())
            .because(Processes, format!("The scheduler ended it as {}.", state.to_uppercase()))
            .then(step)
    };
    match inquiry.case.job.outcome() {
        Outcome::NodeFailed => {
            let mut finding = found(Verdict::Node, "the scheduler lost one of its hosts", scheduler.lost_hosts());
            let fell_silent = |host: &&str| inquiry.reporter(host).is_some() && !inquiry.unwatched(host).is_empty();
            let silent = inquiry.hosts_by_relevance().into_iter().filter(fell_silent).take(4);
            finding.suspects.extend(silent.map(|host| Suspect::Host { name: host.to_owned() }));
            Some(finding)
        }
        Outcome::OutOfMemory => {
            Some(found(Verdict::Application, "a process ran out of memory", scheduler.more_memory()))
        }
        // A job that hangs on the network runs out of time too.
        Outcome::TimedOut
            if inquiry.symptom == Symptom::Unexplained
                && inquiry.first.is_none_or(|error| error.wc_status.is_none()) =>
        {
            let finding = found(Verdict::Configuration, "its time limit ran out", scheduler.more_time());
            Some(finding.suspect(Suspect::Setting { name: "time limit".into() }))
        }
        _ => None,
    }
}
