//! Every counter that fabricwatch reads, and what a change in one means.

mod failures;
mod map;
mod reset;
mod table;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize, Serializer};

use super::WcStatus;

pub use failures::failed_requests;
pub use map::CounterMap;

/// A row of the counter table. Counters sort in table order, which is also the order to read them in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter(u16);

#[derive(Debug)]
pub struct Spec {
    /// The file's name in sysfs, or the statistic's in ethtool.
    pub name: &'static str,
    pub unit: Unit,
    pub width: Width,
    pub signal: Signal,
    pub meaning: &'static str,
    /// A counter that counts the same events. Where a port has both, only that one is read.
    pub part_of: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Events,
    Packets,
    Bytes,
    /// Four bytes, whatever the link's width.
    Words,
    /// Ticks of a clock whose period depends on the device.
    Ticks,
    Microseconds,
}

/// A counter's size in bits, and what it does at its maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// Stops at its maximum. Adapters with extended counters show more bits under the same name, so only the exact
    /// maximum counts as saturated.
    Stops(u8),
    Wraps(u8),
}

/// Which end of a reliable connection counted an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Requester,
    Responder,
}

/// What a rise means, in terms that all drivers share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// Bit errors on a lane.
    SymbolErrors,
    /// Packets that arrived corrupted over this link.
    BadPackets,
    /// The link retrained and stayed up.
    Retrains,
    /// The port's own error threshold or its buffers were overrun.
    IntegrityFaults,
    LinkDowns,
    /// Packets that were corrupted somewhere on their path, not necessarily on this link.
    PathCorruption,
    Discards,
    Misrouted,
    PartitionDrops,
    ManagementDrops,
    /// An acknowledgement did not come in time.
    Timeouts,
    /// Gaps, duplicates and retransmissions.
    Loss,
    /// A receiver had no buffer posted; the sender may still succeed.
    NotReady,
    /// A work request failed, with the status that it mirrors where there is one.
    Failures(Side, Option<WcStatus>),
    /// All failed work requests, which includes the flushes and each of [`Signal::Failures`].
    AllFailures(Side),
    Flushes(Side),
    AdapterFaults,
    /// A setting is at odds with the network, as when congestion notices are ignored.
    Misconfiguration,
    SendWait,
    CongestionNotices,
    /// The other end stopped this port from sending.
    PauseTime,
    /// This port stopped the other end from sending.
    PausingTime,
    PauseFrames,
    /// As [`Signal::PauseTime`], where it is only known in a storm. That is rare, so each rise is kept.
    StormPaused,
    /// The same for [`Signal::PausingTime`].
    StormPausing,
    /// Bit errors that FEC corrected. A healthy fast link has them all the time.
    CorrectedErrors,
    /// The same on one lane, numbered from 0.
    LaneErrors(u8),
    /// Errors that FEC left, which the link may still send again before anything is lost.
    UncorrectedErrors,
    /// Bits on the wire, with or without traffic.
    ReceivedBits,
    SentData,
    ReceivedData,
    ReceivedPackets,
    /// Other packets and operations.
    Activity,
}

impl Signal {
    /// A work request that ended in error.
    pub fn is_failed_request(self) -> bool {
        matches!(self, Signal::Failures(..) | Signal::AllFailures(_))
    }

    /// Whether it rises all the time on a working port. Such counters are summed over time, not stored change by
    /// change.
    pub fn is_flow(self) -> bool {
        use Signal::*;
        self.is_congestion() || self.is_of_fec() || matches!(self, SentData | ReceivedData | ReceivedPackets | Activity)
    }

    /// Whether bit error rates are worked out from it.
    pub fn is_of_fec(self) -> bool {
        matches!(
            self,
            Signal::CorrectedErrors | Signal::LaneErrors(_) | Signal::UncorrectedErrors | Signal::ReceivedBits
        )
    }

    fn is_congestion(self) -> bool {
        use Signal::*;
        matches!(self, SendWait | CongestionNotices | PauseTime | PausingTime | PauseFrames)
    }

    /// Whether it counts physical errors on this link itself.
    pub fn is_link_error(self) -> bool {
        matches!(self, Signal::SymbolErrors | Signal::BadPackets | Signal::Retrains | Signal::IntegrityFaults)
    }

    /// Whether it counts link errors or link downs.
    pub fn is_link_error_or_down(self) -> bool {
        self.is_link_error() || self == Signal::LinkDowns
    }

    pub fn points_at(self) -> &'static str {
        use Signal::*;
        match self {
            SymbolErrors | BadPackets | Retrains | IntegrityFaults => "this link: its cable, optics or ports",
            LinkDowns => "this link, once a restart of either end is ruled out",
            PathCorruption => "a link with errors upstream of this port",
            Discards => "congestion, or a link that was down",
            Misrouted => "routing, or a target that vanished",
            PartitionDrops => "partition keys",
            ManagementDrops => "management load; weak evidence",
            Timeouts | Failures(_, Some(WcStatus::RETRY_EXCEEDED)) => "loss on the path, or a peer that is gone",
            Loss => "loss or reordering on the path",
            NotReady => "the receiving program, which was slow to post buffers",
            Failures(..) => "the program or its library",
            AllFailures(_) | Flushes(_) => "nothing by itself: it follows another error",
            AdapterFaults => "the adapter, its firmware or its PCIe slot",
            Misconfiguration => "this host's settings",
            SendWait | CongestionNotices | PauseTime | PausingTime | PauseFrames => {
                "congestion, which is common and is not a link fault"
            }
            StormPaused | StormPausing => "a pause storm, which may start at another port",
            CorrectedErrors | LaneErrors(_) => "this link's margin: no data was lost",
            UncorrectedErrors => "this link's margin: data is lost unless the link sends it again",
            ReceivedBits => "nothing: it is the divisor of bit error rates",
            SentData | ReceivedData | ReceivedPackets | Activity => "nothing: it is traffic",
        }
    }
}

impl Counter {
    pub fn all() -> impl Iterator<Item = Counter> {
        (0..table::TABLE.len() as u16).map(Counter)
    }

    pub fn named(name: &str) -> Option<Counter> {
        static BY_NAME: LazyLock<foldhash::HashMap<&str, Counter>> =
            LazyLock::new(|| Counter::all().map(|counter| (counter.name(), counter)).collect());
        BY_NAME.get(name).copied()
    }

    pub fn spec(self) -> &'static Spec {
        table::TABLE[usize::from(self.0)]
    }

    pub fn name(self) -> &'static str {
        self.spec().name
    }

    pub fn signal(self) -> Signal {
        self.spec().signal
    }

    /// Whether the counter belongs to the network device behind a RoCE port, and not to the RDMA device.
    pub fn is_of_netdev(self) -> bool {
        usize::from(self.0) >= table::TABLE.len() - table::NETDEV_ROWS
    }

    /// Whether the counter belongs to a port of an Ethernet switch.
    pub fn is_of_switch(self) -> bool {
        self.name().starts_with("switch_")
    }

    /// The priority, if this counts drops on one that PFC should keep from dropping.
    pub fn lossless_priority(self) -> Option<usize> {
        self.name().strip_prefix("switch_lossless_drops_prio")?.parse().ok()
    }

    /// Whether it counts link errors on a port of this link layer. A RoCE port can list InfiniBand's counters, but
    /// only its network device sees the wire.
    pub fn counts_link_errors_on(self, layer: super::LinkLayer) -> bool {
        self.signal().is_link_error()
            && (layer != super::LinkLayer::Ethernet || self.is_of_netdev() || self.is_of_switch())
    }

    /// A saturated counter cannot rise, so no change does not mean no errors.
    pub fn is_saturated(self, value: u64) -> bool {
        matches!(self.spec().width, Width::Stops(bits) if value == max_value(bits))
    }

    /// How much was counted between two readings. After a reset that is a lower bound.
    pub fn rise(self, Change(from, to): Change) -> u64 {
        if to >= from {
            return to - from;
        }
        // Only a drop from near the maximum to near zero is a wrap: a reset read as a wrap would be a huge spike.
        match self.spec().width {
            Width::Wraps(bits) if from <= max_value(bits) && max_value(bits) - from < max_value(bits) / 16 => {
                if to < max_value(bits) / 16 { max_value(bits) - from + 1 + to } else { to }
            }
            _ => to,
        }
    }

    /// Whether the count of data sent was reset, as when the host restarts. A port that is up has always sent
    /// something.
    pub fn shows_reset(self, Change(from, to): Change) -> bool {
        self.signal() == Signal::SentData && 0 < to && to < from
    }

    /// Data in bytes; any other amount as it is.
    pub fn in_base_units(self, amount: u64) -> u64 {
        if self.spec().unit == Unit::Words { amount.saturating_mul(4) } else { amount }
    }
}

fn max_value(bits: u8) -> u64 {
    u64::MAX >> (64 - bits)
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Counter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Two successive readings of a counter, the earlier first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change(pub u64, pub u64);
