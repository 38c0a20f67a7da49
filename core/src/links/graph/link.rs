//! One cable, or one watched port whose far end is unknown.

use std::fmt;
use std::sync::Arc;

use crate::model::{End, Guid, Rate, Time};
use crate::telemetry::{Observations, PortHistory, PortId};
use crate::topology::{NodeId, NodeKind};

/// A link's id. It stays the same while a cable joins the same two ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct LinkId(pub u64);

impl fmt::Display for LinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl std::str::FromStr for LinkId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<LinkId, Self::Err> {
        u64::from_str_radix(text, 16).map(LinkId)
    }
}

/// A position in [`crate::links::Fabric::links`].
pub type LinkIndex = usize;

#[derive(Clone, Debug)]
pub struct LinkEnd {
    pub end: End,
    /// On a member of a bond, the RDMA port above it. That has the transport counters and the events.
    pub bond: Option<PortId>,
    pub kind: NodeKind,
    /// Absent on a port that no topology lists.
    pub node: Option<NodeId>,
    pub lid: Option<u32>,
    pub lmc: u8,
    /// The ids under which this port has been watched: agents' before sweepers', and the current one first.
    pub watchers: Vec<PortId>,
    /// The hardware model, as far as it decides the port's speed.
    pub(in crate::links) model: Option<Arc<str>>,
    /// Whether this end is on a switch model that can route adaptively.
    pub(in crate::links) can_adapt: bool,
    pub(in crate::links) is_on_ethernet_switch: bool,
    /// The system image GUID, which the chips of one chassis share.
    pub(in crate::links) system: Option<Guid>,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub id: LinkId,
    /// The ids of the same cable in other imported lists.
    pub former_ids: Vec<LinkId>,
    /// Two ends, or one if the far end is unknown. An adapter's end comes first.
    pub ends: Vec<LinkEnd>,
    pub rate: Option<Rate>,
    /// The rate of the link's peers, if that is faster than its own.
    pub peers_rate: Option<Box<Rate>>,
    /// Empty until [`crate::links::Expectations`] are applied.
    pub remarks: crate::links::LinkAnnotations,
    pub missing_since: Option<Time>,
    /// Absent on Ethernet, where leaves may be joined by cables that no import listed.
    pub subnet: Option<usize>,
    pub simulated: bool,
}

impl LinkEnd {
    /// The host's name. `None` for a switch, and for an adapter that is known only by its GUID.
    pub fn host(&self) -> Option<&str> {
        let is_unnamed = self.end.node.starts_with("0x") && self.end.node.parse().ok() == self.node;
        (self.kind == NodeKind::Adapter && !is_unnamed).then_some(&self.end.node)
    }

    /// This end's port history from each of its watchers.
    pub fn ports<'a>(&'a self, seen: &'a Observations) -> impl Iterator<Item = &'a PortHistory> {
        self.watchers.iter().filter_map(|id| seen.ports.get(id))
    }
}

impl Link {
    pub fn public_ends(&self) -> Vec<End> {
        self.ends.iter().map(|end| end.end.clone()).collect()
    }

    /// The ports of both ends, as each of their watchers knows them, and the RDMA port of a bond's member.
    pub fn port_ids(&self) -> impl Iterator<Item = PortId> + '_ {
        self.ends.iter().flat_map(|end| end.watchers.iter().chain(&end.bond)).copied()
    }

    /// [`Link::port_ids`], less a bond's RDMA port if `is_traffic`: its traffic is that of all members together.
    pub fn ports_that_count(&self, is_traffic: bool) -> impl Iterator<Item = PortId> + '_ {
        self.port_ids().filter(move |id| !is_traffic || self.ends.iter().all(|end| end.bond != Some(*id)))
    }

    /// Every id that this cable's records may be stored under. A port has its own id until its far end is known.
    pub fn ids(&self) -> impl Iterator<Item = LinkId> + '_ {
        let of_ports =
            self.ends.iter().flat_map(|end| &end.watchers).map(|port| LinkId(port.0)).filter(|id| *id != self.id);
        [self.id].into_iter().chain(self.former_ids.iter().copied()).chain(of_ports)
    }

    pub fn is_watched(&self) -> bool {
        self.port_ids().next().is_some()
    }

    pub fn name(&self) -> String {
        End::join(&self.public_ends())
    }

    pub fn host(&self) -> Option<&str> {
        self.ends.iter().find(|end| end.kind == NodeKind::Adapter).map(|end| end.end.node.as_str())
    }

    pub fn switches(&self) -> impl Iterator<Item = (NodeId, &LinkEnd)> {
        self.ends.iter().filter(|end| end.kind == NodeKind::Switch).filter_map(|end| Some((end.node?, end)))
    }
}

impl Link {
    /// For an admin to run, on a link between InfiniBand switches. fabricwatch never disables a port itself.
    pub fn disable_command(&self) -> Option<String> {
        // Only a discovery gives a LID, and with it a real GUID.
        let is_discovered = |end: &&LinkEnd| end.kind == NodeKind::Switch && end.lid.is_some_and(|lid| lid != 0);
        let end = self.ends.iter().find(is_discovered).filter(|_| self.host().is_none())?;
        Some(format!("ibportstate -G {:#018x} {} disable", end.node?.0, end.end.port))
    }
}
