//! The `[metrics]` table of the settings.

use fabricwatch_core::model::{Counter, Signal};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {
    pub ports: Ports,
    pub counters: Counters,
    /// Respells the released names that `promtool check metrics` objects to.
    pub strict_names: bool,
}

/// Which ports and links have series of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ports {
    #[default]
    All,
    /// Those that hosts' agents read, and none from a sweep.
    Hosts,
    /// Those of links that are down or degraded.
    Faulty,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counters {
    #[default]
    All,
    /// Damage, falls, discards, data, and time spent waiting to send.
    Essential,
}

impl Counters {
    pub fn includes(self, counter: Counter) -> bool {
        use Signal::{Discards, PauseTime, ReceivedData, SendWait, SentData};
        let signal = counter.signal();
        self == Counters::All
            || signal.is_of_the_link()
            || matches!(signal, Discards | SentData | ReceivedData | SendWait | PauseTime)
    }
}
