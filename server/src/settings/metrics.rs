//! The `[metrics]` table of the settings.

use fabricwatch_core::model::{Counter, Signal};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {
    pub ports: Ports,
    pub counters: Counters,
}

/// Which ports and links have series of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ports {
    #[default]
    All,
    /// Only the ports that hosts' agents read, not those from a sweep.
    Hosts,
    /// Only the ports of links that are down or degraded.
    Faulty,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counters {
    #[default]
    All,
    /// Link errors, link downs, discards, data, and time spent waiting to send.
    Essential,
}

impl Counters {
    pub fn includes(self, counter: Counter) -> bool {
        use Signal::{Discards, PauseTime, ReceivedData, SendWait, SentData};
        let signal = counter.signal();
        self == Counters::All
            || signal.is_link_error_or_down()
            || matches!(signal, Discards | SentData | ReceivedData | SendWait | PauseTime)
    }
}
