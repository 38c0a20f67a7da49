//! What one tool saw at one time.

use super::counters::Counters;
use super::formats::Format;
use crate::model::{End, LinkLayer, Millis, PortState, Rate, Time};
use crate::physical::{Ber, Fec, Measurement, mlxlink};
use crate::topology::{Cable, CableEnd, NodeId, NodeKind};

/// How a tool identifies a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum PortKey {
    Socket(NodeId, u32),
    Lid(u32, u32),
    /// A host and one of its devices.
    Device(String, String),
    /// The output does not say which port it is of, so only its file and its place there identify it.
    Anonymous(String, usize, usize),
}

pub(super) struct Snapshot {
    pub format: Format,
    pub time: Option<Time>,
    /// The folder of its file.
    pub folder: String,
    pub cables: Vec<Cable>,
    /// It has every cable of its subnet.
    pub is_complete: bool,
    pub ports: Vec<(PortKey, Reading)>,
    /// For a tool that lists only the ports with errors: how many it read, and what the others therefore counted.
    pub unlisted: Option<(usize, Counters)>,
    /// What the file lacks, each as a predicate of its name.
    pub gaps: Vec<String>,
}

impl Snapshot {
    pub fn new(format: Format, ports: Vec<(PortKey, Reading)>) -> Snapshot {
        Snapshot {
            format,
            time: None,
            folder: String::new(),
            cables: Vec::new(),
            is_complete: false,
            ports,
            unlisted: None,
            gaps: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Reading {
    /// The port's name, for when no cabling has it.
    pub end: End,
    pub kind: Option<NodeKind>,
    pub lid: Option<u32>,
    pub state: Option<LinkState>,
    pub counters: Counters,
    /// Their rises while the tool ran.
    pub during_run: Counters,
    /// The counters cover this time at most.
    pub uptime: Option<Millis>,
    pub measurement: Measurement,
    /// Set if the reading is from mlxlink.
    pub report: Option<Box<mlxlink::Report>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct LinkState {
    pub logical: PortState,
    /// As the tool prints it.
    pub physical: String,
    pub rate: Option<Rate>,
    pub layer: LinkLayer,
    /// The width or speed that both ports allow, if the link runs at less.
    pub could_be: String,
    /// The adapter's model.
    pub model: String,
}

impl Reading {
    pub fn of(end: &CableEnd) -> (PortKey, Reading) {
        let reading = Reading { end: end.described(), kind: Some(end.kind), lid: end.lid, ..Reading::default() };
        (PortKey::Socket(end.node, end.port), reading)
    }

    /// Takes in what `other` has, which is of the same run or a later one.
    pub fn add(&mut self, other: Reading, is_same_run: bool) {
        if self.end.node.is_empty() || (other.state.is_some() && other.kind.is_some()) {
            self.end = other.end;
        }
        (self.kind, self.lid) = (self.kind.or(other.kind), other.lid.or(self.lid));
        if !is_same_run && !other.counters.is_empty() {
            (self.during_run, self.uptime) = Default::default();
        }
        self.counters.add(&other.counters);
        self.during_run.add(&other.during_run);
        self.uptime = other.uptime.or(self.uptime);
        self.state = other.state.or(self.state.take());
        self.report = other.report.or(self.report.take());
        let (own, other) = (&mut self.measurement, other.measurement);
        if other.ber != Ber::default() {
            (own.ber, own.histogram) = (other.ber, other.histogram);
        }
        own.fec = if other.fec == Fec::Unknown { own.fec } else { other.fec };
        own.module = other.module.or(own.module.take());
    }
}
