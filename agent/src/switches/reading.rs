//! What one switch says of itself at one time, by either protocol.

use std::collections::BTreeMap;

use fabricwatch_core::model::{Counter, CounterMap, Millis, PortState, Time};
use fabricwatch_core::physical::Measurement;

pub const PRIORITIES: usize = 8;
/// The server's names have 255 bytes, and a port's holds two of these.
const LONGEST_NAME: usize = 120;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub time: Time,
    pub name: Option<String>,
    /// As its neighbours know it.
    pub chassis: Option<String>,
    /// How long the switch's agent, or the subscription, has run.
    pub uptime: Option<Millis>,
    /// The ports of the front panel, by name.
    pub ports: BTreeMap<String, Port>,
    /// What could not be read.
    pub shortfall: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Port {
    pub state: PortState,
    pub is_disabled: bool,
    pub mbps: Option<u32>,
    /// When its state last changed, on any clock of the switch's.
    pub last_change: Option<Millis>,
    /// Every queue's drops are among the lossless ones here.
    pub counters: CounterMap<u64>,
    /// Another name by which gNMI may know it.
    pub alias: Option<String>,
    /// As its neighbour knows it.
    pub lldp_id: Option<String>,
    pub neighbours: Vec<Neighbour>,
    pub measurement: Option<Box<Measurement>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Neighbour {
    pub name: String,
    pub chassis: String,
    /// A name, a number or a MAC address.
    pub port_id: String,
    pub port_description: String,
}

/// Where a count that a switch gives belongs, by the name of its row in the counter table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    Whole(&'static str),
    /// The name ends in the priority.
    OfPriority(&'static str),
    /// The port's queues are added up.
    OfQueues(&'static str),
}

pub const PFC_RECEIVED: Count = Count::OfPriority("switch_rx_pfc_prio");
pub const PFC_SENT: Count = Count::OfPriority("switch_tx_pfc_prio");
/// A queue is taken to carry the priority with its number, as it does unless a site maps them otherwise.
pub const QUEUE_DROPS: Count = Count::OfPriority("switch_lossless_drops_prio");
pub const ECN_MARKS: Count = Count::OfQueues("switch_ecn_marks");
pub const WATCHDOG: Count = Count::OfQueues("switch_pfc_watchdog_events");

impl Count {
    /// `None` if the count needs a priority, and there is no such.
    pub fn counter(self, priority: Option<usize>) -> Option<Counter> {
        match self {
            Count::Whole(name) | Count::OfQueues(name) => Counter::named(name),
            Count::OfPriority(stem) => Counter::named(&format!("{stem}{}", priority?)),
        }
    }
}

impl Port {
    /// Of several values for one counter the first stands, unless they are the queues' shares.
    pub fn add(&mut self, count: Count, counter: Counter, value: u64) {
        match (self.counters.get(counter), count) {
            (Some(sum), Count::OfQueues(_)) => _ = self.counters.insert(counter, sum.wrapping_add(value)),
            (Some(_), _) => {}
            (None, _) => _ = self.counters.insert(counter, value),
        }
    }
}

/// Text from a switch or its neighbours, short and printable. Some pad it with zero bytes.
pub fn printable(bytes: &[u8]) -> String {
    let text: String = String::from_utf8_lossy(bytes).chars().filter(|c| !c.is_control()).collect();
    text[..text.floor_char_boundary(LONGEST_NAME)].trim().to_owned()
}

/// A MAC address in lower case with colons, from any common spelling.
pub fn mac(text: &str) -> Option<String> {
    let digits = text.replace([':', '-', '.'], "").to_ascii_lowercase();
    let is_mac = digits.len() == 12 && text.len() >= 14 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_mac.then(|| Vec::from_iter((0..6).map(|at| &digits[2 * at..2 * at + 2])).join(":"))
}
