//! What `fabricwatch-agent linktest` found of one port's link.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Millis, Time};

/// Ordered from the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LinkTestOutcome {
    /// The fault is on this link.
    Fail,
    /// There is a fault, but it may as well be on a partner's link or between the two.
    Suspect,
    NotRun,
    Pass,
}

impl LinkTestOutcome {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_conclusive(self) -> bool {
        matches!(self, LinkTestOutcome::Pass | LinkTestOutcome::Fail)
    }

    /// To follow "the link test".
    pub fn words(self) -> &'static str {
        match self {
            LinkTestOutcome::Fail => "failed",
            LinkTestOutcome::Suspect => "found a fault that it could not place",
            LinkTestOutcome::NotRun => "could not run",
            LinkTestOutcome::Pass => "passed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkTestFault {
    /// The port counted link errors, or went down.
    Errors,
    Loss,
    Slow,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LinkTest {
    pub host: String,
    pub device: String,
    pub port: u32,
    pub began: Time,
    pub ended: Time,
    pub outcome: LinkTestOutcome,
    pub fault: Option<LinkTestFault>,
    pub reason: String,
    /// In Mb/s, with its best partner, in the slower direction.
    pub mbps: Option<f64>,
    /// The same of the rail's better pairs. Absent if no other pair has this speed and these adapters.
    pub peers_mbps: Option<f64>,
    /// The ports that it exchanged traffic with, such as `n02 mlx5_0:1`.
    #[serde(default)]
    pub partners: Vec<String>,
    /// For how long it was driven.
    #[schema(value_type = i64)]
    pub traffic_ms: Millis,
    /// Its link error counters were read before and after.
    pub counters_read: bool,
}

impl LinkTest {
    /// `the link test of 2026-03-01 14:03:27 UTC failed: …`
    pub fn describe(&self) -> String {
        format!(
            "the link test of {} {}: {}",
            self.began.timestamp().strftime("%F %T UTC"),
            self.outcome.words(),
            self.reason
        )
    }
}
