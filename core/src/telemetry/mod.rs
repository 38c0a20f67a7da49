//! What was observed of each port, host and process. It knows nothing of cables.

mod adapter_failure;
mod flow;
mod generation;
mod identity;
mod latest;
mod observations;
mod pauses;
pub(crate) mod reporter;
mod samples;
mod shared_map;
mod signal;
mod storm;
mod summary;
mod turnover;

pub use adapter_failure::{AdapterFailure, FailureSign, failed_adapter};
pub use flow::{Flow, FlowTotal, PortFlows};
pub use generation::{FLOW_BUCKET, GAUGE_BUCKET, Generation};
pub use identity::{Machine, Namesakes, likely_name};
pub use latest::Latest;
pub use observations::{Observations, PortHistory, PortId, PortMap, PortSet, PortVersion, Rise};
pub use pauses::{MOSTLY_PAUSED, PauseShares, PauseStorms};
pub use reporter::Reporter;
pub use samples::{Sampled, counter_samples};
pub use shared_map::SharedMap;
pub use signal::{Plugged, PortSignal};
pub use summary::{Split, Summaries};
pub use turnover::{REPLACED_AFTER, Succession, TURNOVER_LOOKS_BACK, Turnover};
