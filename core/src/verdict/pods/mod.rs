//! What is particular to a job under Kubernetes.
//!
//! Before the rules run, `translate` puts nodes in place of pods in what the log states, and sets aside what pods
//! printed as they were stopped. Afterwards `report` names the pod, and `steps` words the commands for `kubectl`.

pub(super) mod devices;
mod report;
mod steps;
mod survival;
mod translate;

pub(super) use report::report;
pub use survival::Survival;
pub(super) use translate::Translated;

use crate::model::{JobUpdate, Outcome, PodEnding, PodRun, Time};

/// Names the pods whose logs no agent has read.
pub fn unread_logs(unread: &[&PodRun]) -> Option<String> {
    let names = Vec::from_iter(std::collections::BTreeSet::from_iter(unread.iter().map(|run| &*run.pod)));
    (!names.is_empty()).then(|| format!("No agent has read the logs of these pods: {}.", report::listed(names)))
}

/// The job up to its first pod's failure. The others may wait for half an hour, and a cause is sought near the end.
pub fn until_first_failure(job: &JobUpdate, pods: &[PodRun], now: Time) -> JobUpdate {
    let first = PodRun::first_failure(pods, job.ended.unwrap_or(now)).map(|(_, end)| end);
    let first = first.filter(|end| !matches!(end.cause, PodEnding::Deleted | PodEnding::Unknown));
    match (first, job.outcome()) {
        (None, _) | (_, Outcome::Succeeded) => job.clone(),
        (Some(end), _) => JobUpdate {
            ended: Some(end.time.max(job.started)),
            exit_code: end.own_exit_code(),
            state: Some(end.cause.state().into()),
            ..job.clone()
        },
    }
}
