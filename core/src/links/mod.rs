//! Joins the topology with the telemetry: each link with its ends, its health, and the routes that cross it.

mod expected;
mod graph;
mod health;
pub mod heatmap;
pub mod labels;
mod layout;
mod paths;
mod pauses;
pub mod records;
pub mod replacement;
mod signal;
mod tested;
#[cfg(test)]
pub(crate) mod testing;
mod trace;

pub use expected::baseline::{Baseline, Difference, DifferenceKind, differences};
pub use expected::mismatch::Mismatch;
pub(crate) use expected::peers::is_usual;
pub use expected::{Expectations, LinkAnnotations, Retirable, Retirement, RetirementChange};
pub use graph::Fabric;
pub use graph::link::{Link, LinkEnd, LinkId, LinkIndex};
pub use graph::lookup::Matches;
pub use graph::switch_names::short_switch_name;
pub use health::assessment::LinkAssessment;
pub use health::condition::{Condition, DownEvent};
pub use health::congestion::{Congestion, Rates};
pub use health::increase::CounterIncrease;
pub use health::ranking::RankedLinks;
pub use health::thresholds::{Limit, Thresholds};
pub use health::totals::COMPARED;
pub use health::trend::{CableHistory, Trend};
pub use health::{HEALTH_WINDOW, LinkHealth, health, health_then};
pub use layout::{Chassis, Layout, Rail, Subnet, Switch};
pub use paths::{Crossing, Doubt, Path, Way};
pub use pauses::{PauseOrigin, PauseSender, Pauses};
pub use signal::{CableFindings, DatedFinding};
pub use tested::{FailedTests, TestsByPort};
pub use trace::{Leg, RailTrace, Step, Trace, TraceError};
