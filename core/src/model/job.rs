//! A scheduler's job. Slurm requeues under the same id and ids wrap, so a job is cluster, id and attempt.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Hostlist, Span, Time};

/// What a scheduler says of a job: the body of `PUT /api/v1/jobs/ID`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobUpdate {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub user: String,
    pub nodes: Hostlist,
    pub started: Time,
    #[serde(default)]
    pub ended: Option<Time>,
    #[serde(default)]
    pub exit_code: Option<i32>,
    #[serde(default)]
    pub simulated: bool,
    /// How it ended, in the scheduler's word and lower case: `failed`, `timeout`, `node_fail`, `requeued`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// An array task's other name, such as `88123_4`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub array_task: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    /// Empty where the site has only one.
    pub cluster: String,
    pub id: String,
    /// Counts from 1; see [`Job::is_unannounced`].
    pub attempt: u32,
    #[serde(flatten)]
    pub run: JobUpdate,
}

/// One launch within a job, such as an `srun`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = JobStep)]
pub struct Step {
    pub id: String,
    #[serde(default)]
    pub name: String,
    pub nodes: Hostlist,
    pub started: Time,
    #[serde(default)]
    pub ended: Option<Time>,
}

/// What an agent has learnt from a scheduler. Its times are the scheduler's, since `started` tells attempts apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobReport {
    pub cluster: String,
    pub id: String,
    pub run: JobUpdate,
}

impl Job {
    /// Only its output is known. Its run is the time in which that was written.
    pub fn is_unannounced(&self) -> bool {
        self.attempt == 0
    }
}

impl JobUpdate {
    /// A running job's span reaches to `now`.
    pub fn span(&self, now: Time) -> Span {
        Span::new(self.started, self.ended.unwrap_or(now).max(self.started))
    }

    pub fn failed(&self) -> bool {
        let is_failure = |state| matches!(state, "failed" | "timeout" | "node_fail" | "out_of_memory" | "boot_fail");
        self.exit_code.is_some_and(|code| code != 0) || self.state.as_deref().is_some_and(is_failure)
    }
}
