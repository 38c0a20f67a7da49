//! What one job's fate tells about others.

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

/// The facts of a failure, without what history made of them, so that no verdict can feed on itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Imprint {
    pub kind: FailureKind,
    pub status: Option<WcStatus>,
    /// The hosts of the first failing pair, or of a small job all, where one of the pair is unknown.
    pub parties: Vec<String>,
    /// The ids of the links between switches that it is known to have crossed.
    pub crossed: Vec<u64>,
    /// Its own evidence showed a cause.
    pub is_explained: bool,
}

#[derive(Clone, Debug)]
pub struct PastJob {
    pub name: String,
    /// Empty if unknown.
    pub user: String,
    pub hosts: Hostlist,
    pub ended: Time,
    /// Absent if it passed.
    pub failure: Option<Imprint>,
}
