//! Whether a running job is making progress, judged by its ports' counters.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{HOUR, Hostlist, JobUpdate, Millis, SECOND, Time, describe_duration};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Activity {
    pub state: ActivityState,
    /// When it stalled, hung or went quiet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// Those that retry, if it is stalled.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// When a quiet job will count as hung, if it stays quiet. Absent where its habit is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hung_at: Option<Time>,
    /// Present if it is hung.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle: Option<Idle>,
}

/// What a hung job has held without using it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Idle {
    pub seconds: i64,
    pub node_hours: f64,
    /// Absent unless the scheduler reported the job's GPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_hours: Option<f64>,
}

impl Idle {
    pub fn of(job: &JobUpdate, length: Millis) -> Idle {
        let hours = |count: f64| (100.0 * count * length as f64 / HOUR as f64).round() / 100.0;
        Idle {
            seconds: length / SECOND,
            node_hours: hours(job.nodes.len() as f64),
            gpu_hours: job.gpus.filter(|gpus| *gpus > 0).map(|gpus| hours(gpus.into())),
        }
    }

    /// `12 min`.
    pub fn length(&self) -> String {
        describe_duration(self.seconds * SECOND)
    }

    /// `160 GPU-hours`, or `0.4 node-hours` where the GPUs are unknown.
    pub fn cost(&self) -> String {
        let (hours, unit) = self.gpu_hours.map_or((self.node_hours, "node"), |hours| (hours, "GPU"));
        format!("{hours:.0$} {unit}-hours", usize::from(hours < 10.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActivityState {
    /// Its traffic has stopped, and its requests go unanswered.
    Stalled,
    /// Its traffic has stopped for far longer than it ever did before, while its processes live.
    Hung,
    /// Its traffic has stopped, as when it computes or writes a checkpoint.
    Quiet,
    Active,
    Unobserved,
}

impl ActivityState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Activity {
    pub fn new(state: ActivityState, since: Option<Time>) -> Activity {
        Activity { state, since, hosts: Vec::new(), hung_at: None, idle: None }
    }

    pub fn is_hung(&self) -> bool {
        self.state == ActivityState::Hung
    }

    /// Whether it holds its hosts and makes no progress.
    pub fn is_stalled_or_hung(&self) -> bool {
        self.is_stalled() || self.is_hung()
    }

    pub fn is_stalled(&self) -> bool {
        self.state == ActivityState::Stalled
    }

    /// As a clause: "its traffic stopped at 14:03:27 UTC, and n[1-2] retried without an answer".
    pub fn describe(&self) -> String {
        let since = self.since.map(Time::time_of_day).unwrap_or_default();
        match self.state {
            ActivityState::Stalled => {
                format!("its traffic stopped at {since}, and {} retried without an answer", Hostlist::fold(&self.hosts))
            }
            ActivityState::Hung => {
                let idle = self.idle.map(|idle| format!(", {} ago, with {} idle since", idle.length(), idle.cost()));
                format!("its traffic stopped at {since}{}", idle.unwrap_or_default())
            }
            ActivityState::Quiet => format!("it has had next to no traffic since {since}, and no host is retrying"),
            ActivityState::Active => "its traffic is flowing".to_owned(),
            ActivityState::Unobserved => "its traffic is not being counted".to_owned(),
        }
    }
}
