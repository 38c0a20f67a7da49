//! A job that made progress, but slowly, because of one link or adapter.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{End, SECOND, Time, describe_duration};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Slowdown {
    pub cause: SlowdownCause,
    /// The link's id.
    pub link: String,
    pub ends: Vec<End>,
    /// Absent for a link between switches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub since: Time,
    /// Absent while a running job is still slowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// The job's traffic while it was slowed, as a share of its earlier traffic. Absent where the cause was there
    /// from the start, so that there is no earlier traffic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic_share: Option<f64>,
    /// How long it worked while slowed.
    pub slowed_seconds: i64,
    /// The part of that time that the job lost. With no `traffic_share` it is an estimate from what the link lost,
    /// and absent if that is unknown too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_seconds: Option<i64>,
}

/// Ordered from causes to their effects: an adapter on a narrow PCIe link pauses its switch, which pauses others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SlowdownCause {
    /// The adapter's PCIe link is narrower or slower than it should be.
    Pcie,
    /// The link runs at a reduced width or speed.
    LinkRate,
    Mtu,
    /// Heavy link errors, with retransmits.
    LinkErrors,
    /// The adapter pauses its switch port for most of the time.
    Pausing,
    /// The switch pauses the port for most of the time.
    Paused,
}

impl SlowdownCause {
    pub fn describe(self) -> &'static str {
        match self {
            SlowdownCause::Pcie => "a slow PCIe link",
            SlowdownCause::LinkRate => "a link at reduced width or speed",
            SlowdownCause::Mtu => "a small MTU",
            SlowdownCause::LinkErrors => "link errors and retransmits",
            SlowdownCause::Pausing => "an adapter that pauses its switch",
            SlowdownCause::Paused => "a paused port",
        }
    }
}

impl Slowdown {
    /// `about 10% of its earlier traffic`.
    pub fn amount(&self) -> Option<String> {
        self.traffic_share.map(|share| format!("about {:.0}% of its earlier traffic", (100.0 * share).max(1.0)))
    }

    /// `about 25 min`.
    pub fn lost(&self) -> Option<String> {
        let bound = if self.traffic_share.is_some() { "about" } else { "up to" };
        self.lost_seconds.map(|lost| format!("{bound} {}", describe_duration(lost * SECOND)))
    }
}
