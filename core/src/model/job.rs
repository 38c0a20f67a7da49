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
    #[serde(deserialize_with = "Hostlist::of_a_job")]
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
    /// How many GPUs it holds on all of its hosts together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpus: Option<u32>,
    /// What it is under Kubernetes. Only the server sets this, since it writes Events to that object.
    #[serde(default, deserialize_with = "ignored", skip_serializing_if = "Option::is_none")]
    #[schema(read_only)]
    pub kubernetes: Option<Box<super::Workload>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    /// Empty where the site has only one.
    pub cluster: String,
    pub id: String,
    /// Counts from 1; 0 if the scheduler has not reported the job.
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
    #[serde(deserialize_with = "Hostlist::of_a_job")]
    pub nodes: Hostlist,
    pub started: Time,
    #[serde(default)]
    pub ended: Option<Time>,
}

/// What an agent has learnt from a scheduler. Its times are the scheduler's, since `started` identifies the attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobReport {
    pub cluster: String,
    pub id: String,
    pub run: JobUpdate,
}

fn ignored<'de, D: serde::Deserializer<'de>, T>(deserializer: D) -> Result<Option<T>, D::Error> {
    serde::de::IgnoredAny::deserialize(deserializer).map(|_| None)
}

impl Job {
    /// Whether an id is a number, as schedulers' are, and not a name.
    pub fn is_number(id: &str) -> bool {
        id.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
    }

    /// A distinct job id for a watched file whose name gives an `id` that another file's job already has. `tag`
    /// identifies the file.
    pub fn namesake_id(id: &str, tag: u32) -> String {
        format!("{}~{tag:08x}", &id[..id.floor_char_boundary(240)])
    }

    /// Whether no scheduler reported the job, so that only its output is known. Its run is when that was written.
    pub fn is_unreported_by_scheduler(&self) -> bool {
        self.attempt == 0
    }
}

impl JobUpdate {
    /// Refuses more hosts than a job may have, in the job or in one of its steps.
    pub fn check_hosts(&self) -> Result<(), super::HostlistError> {
        self.steps.iter().map(|step| &step.nodes).chain([&self.nodes]).try_for_each(Hostlist::check_for_a_job)
    }

    /// A running job's span reaches to `now`.
    pub fn span(&self, now: Time) -> Span {
        Span::new(self.started, self.ended.unwrap_or(now).max(self.started))
    }

    /// The scheduler's state overrides the exit code: a cancelled or timed-out job dies of a signal, or exits 0.
    pub fn outcome(&self) -> Outcome {
        match (self.state.as_deref().and_then(Outcome::of_state), self.exit_code, self.ended) {
            (Some(outcome), ..) => outcome,
            (None, Some(0), _) => Outcome::Succeeded,
            (None, Some(_), _) => Outcome::Failed,
            (None, None, None) => Outcome::Running,
            (None, None, Some(_)) if self.state.as_deref() == Some("completed") => Outcome::Succeeded,
            (None, None, Some(_)) => Outcome::Unknown,
        }
    }

    pub fn failed(&self) -> bool {
        self.outcome().is_failure()
    }
}

/// How a job ended, whatever its scheduler calls that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Preempted,
    Requeued,
    TimedOut,
    NodeFailed,
    OutOfMemory,
    /// It ended, and nothing says how.
    Unknown,
}

impl Outcome {
    /// Failures first.
    pub const ALL: [Outcome; 10] = [
        Outcome::Failed,
        Outcome::NodeFailed,
        Outcome::OutOfMemory,
        Outcome::TimedOut,
        Outcome::Cancelled,
        Outcome::Preempted,
        Outcome::Requeued,
        Outcome::Unknown,
        Outcome::Running,
        Outcome::Succeeded,
    ];

    /// The values of [`JobUpdate::state`] that decide the outcome. With any other, the exit code decides.
    pub const STATES: [(&str, Outcome); 18] = [
        ("failed", Outcome::Failed),
        ("error", Outcome::Failed),
        ("killed", Outcome::Failed),
        ("aborted", Outcome::Failed),
        ("evicted", Outcome::Preempted),
        ("timed_out", Outcome::TimedOut),
        ("oom", Outcome::OutOfMemory),
        ("launch_failed", Outcome::Failed),
        ("cancelled", Outcome::Cancelled),
        ("canceled", Outcome::Cancelled),
        ("revoked", Outcome::Cancelled),
        ("preempted", Outcome::Preempted),
        ("requeued", Outcome::Requeued),
        ("timeout", Outcome::TimedOut),
        ("deadline", Outcome::TimedOut),
        ("node_fail", Outcome::NodeFailed),
        ("boot_fail", Outcome::NodeFailed),
        ("out_of_memory", Outcome::OutOfMemory),
    ];

    fn of_state(state: &str) -> Option<Outcome> {
        Outcome::STATES.iter().find(|(word, _)| word.eq_ignore_ascii_case(state)).map(|(_, outcome)| *outcome)
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the job failed or was stopped.
    pub fn is_cut_short(self) -> bool {
        self.is_failure() || self.is_interruption()
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Outcome::Failed | Outcome::TimedOut | Outcome::NodeFailed | Outcome::OutOfMemory)
    }

    /// The scheduler signalled the job's processes, so what they then printed is a consequence.
    pub fn was_ended_by_scheduler(self) -> bool {
        self.is_interruption() || self == Outcome::TimedOut
    }

    /// A person or the scheduler stopped the job. That may have been the answer to a hang or a failure.
    pub fn is_interruption(self) -> bool {
        matches!(self, Outcome::Cancelled | Outcome::Preempted | Outcome::Requeued)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schedulers_word_beats_the_exit_code() {
        let outcome = |state: Option<&str>, exit_code| {
            JobUpdate { state: state.map(str::to_owned), exit_code, ended: Some(Time(1)), ..JobUpdate::default() }
                .outcome()
        };
        assert_eq!(outcome(Some("cancelled"), Some(143)), Outcome::Cancelled);
        assert_eq!(outcome(Some("TIMEOUT"), Some(0)), Outcome::TimedOut);
        assert_eq!(outcome(Some("failed"), None), Outcome::Failed);
        assert_eq!(outcome(Some("completed"), Some(3)), Outcome::Failed);
        assert_eq!(outcome(Some("completed"), None), Outcome::Succeeded);
        assert_eq!(outcome(Some("unknown"), None), Outcome::Unknown);
        assert_eq!(JobUpdate::default().outcome(), Outcome::Running);
    }
}
