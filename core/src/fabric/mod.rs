//! The fabric: how it is cabled, what was seen at its ports, and what that says of each link.

mod baseline;
mod cabling;
mod condition;
mod congestion;
mod discovery;
mod expectations;
mod flow;
pub mod formats;
mod graph;
mod harm;
mod health;
#[cfg(test)]
mod health_tests;
mod joiner;
mod layout;
mod link;
mod lookup;
mod mismatch;
mod names;
mod observations;
mod paths;
mod peers;
mod reporter;
mod restarts;
mod routes;
mod storm;
mod swept;
#[cfg(test)]
pub(crate) mod testing;
mod thresholds;
mod trace;
mod wiring;

pub use baseline::{Baseline, Difference, DifferenceKind, differences};
pub use cabling::{Cable, CableEnd, Cabling, NodeId, NodeKind};
pub use condition::{Condition, DownEvent};
pub use congestion::{Congestion, Rates};
pub use discovery::Discovery;
pub use expectations::{Expectations, LinkAnnotations, Retirable, Retirement};
pub use flow::{Flow, FlowTotal};
pub use graph::Fabric;
pub use harm::CounterIncrease;
pub use health::{HEALTH_WINDOW, LinkHealth, health};
pub use layout::{Chassis, Layout, Rail, Subnet, Switch};
pub use link::{Link, LinkEnd, LinkId, LinkIndex};
pub use lookup::Matches;
pub use mismatch::Mismatch;
pub use names::NodeNames;
pub use observations::{Observations, PortHistory, PortId, PortVersion, Rise};
pub use paths::{Crossing, Doubt, Path, Way};
pub use reporter::Reporter;
pub use routes::Routes;
pub use thresholds::{Limit, Thresholds};
pub use trace::{Leg, RailTrace, Step, Trace, TraceError};
pub use wiring::{Wire, WireEnd};

/// FNV-1a. Ids made with it are stored, so it must never change.
fn stable_hash(parts: &[&[u8]]) -> u64 {
    let bytes = parts.iter().flat_map(|part| part.iter().chain(&[0xff]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}
