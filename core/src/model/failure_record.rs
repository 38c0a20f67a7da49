//! What is kept of a job's failure for diagnosing other jobs.

use serde::{Deserialize, Serialize};

use super::{Hostlist, Time, WcStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Unanswered,
    Refused,
    Crashed,
    #[serde(other)]
    Other,
}

/// The facts of a failure. Conclusions drawn from other jobs are left out, so that a verdict cannot confirm itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureRecord {
    pub kind: FailureKind,
    pub status: Option<WcStatus>,
    /// The hosts of the first failing pair. If one of them is unknown and the job is small, all the job's hosts.
    pub parties: Vec<String>,
    /// The ids of the links between switches that the failing traffic is known to have crossed.
    pub crossed: Vec<u64>,
    /// The job's own evidence showed a cause.
    pub is_explained: bool,
}

#[derive(Clone, Debug)]
pub struct PastJob {
    pub name: String,
    /// Empty if unknown.
    pub user: String,
    pub hosts: Hostlist,
    pub ended: Time,
    /// `None` if the job succeeded.
    pub failure: Option<FailureRecord>,
}
