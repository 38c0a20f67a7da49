//! What the server and the fence service tell each other.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Drain, DrainState};
use crate::model::{Confidence, Hostlist, Suspect, Time, Verdict};
use crate::verdict::Diagnosis;

pub const PATH: &str = "/api/v1/fence/orders";

/// What a service has done since it last asked, and what it can act on.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OrderRequest {
    /// Its Slurm cluster. Null under Kubernetes, which gets no orders about jobs.
    pub cluster: Option<String>,
    /// Only these hosts are its own. Null for all.
    pub hosts: Option<Hostlist>,
    pub drains: Vec<DrainResult>,
    pub requeues: Vec<RequeueResult>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DrainResult {
    pub id: i64,
    /// The state in which the service was given it.
    pub was: DrainState,
    pub state: DrainState,
    pub note: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RequeueResult {
    pub job: String,
    pub outcome: String,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Orders {
    pub drains: Vec<Drain>,
    pub jobs: Vec<JobOrder>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobOrder {
    pub job: String,
    /// It tells the attempt that is meant from another with that id.
    pub started: Time,
    /// The line for its `AdminComment`.
    pub comment: Option<String>,
    /// If present, it is to be requeued without these hosts.
    pub requeue_without: Option<Vec<String>>,
}

/// The hosts that a job must avoid to escape what killed it. `None` unless that was seen, and is at a host.
pub fn hosts_to_avoid(diagnosis: &Diagnosis) -> Option<Vec<String>> {
    let is_hardware = matches!(diagnosis.verdict, Verdict::Fabric | Verdict::Node) && !diagnosis.is_of_a_slowdown();
    let is_sure = diagnosis.is_witnessed() && diagnosis.confidence >= Confidence::Medium && !diagnosis.simulated;
    let hosts = match diagnosis.suspects.first().filter(|_| is_hardware && is_sure)? {
        Suspect::Host { name } => vec![name.clone()],
        Suspect::Link { ends } => ends.iter().filter(|end| end.device.is_some()).map(|end| end.node.clone()).collect(),
        _ => Vec::new(),
    };
    Some(hosts).filter(|hosts| !hosts.is_empty())
}
