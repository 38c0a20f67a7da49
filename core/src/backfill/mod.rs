//! History from before there were agents.
//!
//! `prometheus` turns scraped samples into each node's [`NodeHistory`], and `history` turns that into batches. They are
//! stored under a reporter of their own, so that a host does not seem to have had an agent, and no agent's state is
//! touched.

mod history;
pub mod prometheus;
mod series;
#[cfg(test)]
mod tests;

pub use history::{Covered, NodeHistory};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{HOUR, Job, MINUTE, Millis};
use crate::topology::Cable;

pub const READINGS_PATH: &str = "/api/v1/backfill/readings";
pub const JOBS_PATH: &str = "/api/v1/backfill/jobs";
/// Links' health and the alert rules look back an hour, so newer readings would change the present.
pub const LEAST_AGE_OF_READINGS: Millis = HOUR + MINUTE;
/// A job that ended longer ago than this raises no alert.
pub const LEAST_AGE_OF_JOBS: Millis = 10 * MINUTE;
const REPORTER_PREFIX: &str = "backfill@";

/// The reporter that holds a node's history.
pub fn reporter_of(node: &str) -> String {
    format!("{REPORTER_PREFIX}{node}")
}

/// The host whose history a reporter holds. `None` if it holds none, or that of a node which is known by its GUID.
pub fn host_of(reporter: &str) -> Option<&str> {
    reporter.strip_prefix(REPORTER_PREFIX).filter(|node| !node.starts_with("0x"))
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Readings {
    /// Taken only for the subnets of which no switch is known.
    pub cables: Vec<Cable>,
    pub nodes: Vec<NodeHistory>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ReadingsAdded {
    pub cables: usize,
    pub readings: usize,
    /// The readings of time that was already covered, is too recent, or is past the retention.
    pub skipped: usize,
    /// The nodes whose last reading was added.
    pub open: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct JobsAdded {
    pub added: usize,
    pub known: usize,
    /// The jobs that ended too recently, or are past the retention.
    pub skipped: usize,
    /// The added and known jobs of which no output is stored.
    pub without_output: Vec<Job>,
}
