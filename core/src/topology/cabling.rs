//! Which port is cabled to which, according to the imports.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Guid, Rate, Time};

/// A switch's GUID, or the GUID of an adapter's port: `ibnetdiscover -p` does not give an adapter's own.
/// Ethernet has no GUIDs, so `wiring` makes ids from hashes of names.
pub type NodeId = Guid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Adapter,
    /// A switch's aggregation engine. It looks like an adapter and is no host.
    Sharp,
    Router,
    Switch,
}

impl NodeKind {
    pub fn of_adapter(description: &str) -> NodeKind {
        if description.contains("Aggregation Node") { NodeKind::Sharp } else { NodeKind::Adapter }
    }
}

/// An unknown kind from a newer sweeper is read as a router, which is neither a host nor a switch.
fn kind_or_router<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<NodeKind, D::Error> {
    Ok(crate::model::newer::if_known(deserializer)?.unwrap_or(NodeKind::Router))
}

/// One end of a cable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CableEnd {
    #[serde(deserialize_with = "kind_or_router")]
    pub kind: NodeKind,
    pub node: NodeId,
    pub port: u32,
    pub description: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lid: Option<u32>,
    #[serde(default)]
    pub lmc: u8,
    /// The PCI device id, which tells a slower model from a slow link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<u32>,
    /// The system image GUID, which the chips of one chassis share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<Guid>,
    /// An adapter's own GUID, by which a node-name map knows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_guid: Option<Guid>,
    /// On Ethernet, the port's name. `node`, and a switch's `port`, are then generated from the names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<Arc<str>>,
    /// The MAC address of a host's port, if LLDP gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mac: Option<Arc<str>>,
    /// The cable is known by names as on Ethernet, since it comes from a list, but it is InfiniBand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_listed_as_infiniband: bool,
    /// What is printed beside an InfiniBand switch's port, such as `1/2/1`, unless that is its number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Arc<str>>,
}

impl CableEnd {
    /// Whether it is on a switch that can route adaptively: Switch-IB, Switch-IB 2, or any Quantum.
    pub(crate) fn can_adapt(&self) -> bool {
        self.kind == NodeKind::Switch && matches!(self.model, Some(0xcb20 | 0xcf08 | 0xd2f0..=0xd2ff))
    }

    pub fn new(kind: NodeKind, node: NodeId, port: u32, description: &str) -> CableEnd {
        CableEnd {
            kind,
            node,
            port,
            description: description.trim().into(),
            lid: None,
            lmc: 0,
            model: None,
            system: None,
            node_guid: None,
            interface: None,
            mac: None,
            is_listed_as_infiniband: false,
            label: None,
        }
    }

    /// An adapter's label is its PCI address, which is printed nowhere, so only a switch's is kept.
    pub(crate) fn labelled(self, label: &str) -> CableEnd {
        const LONGEST: usize = 32;
        let is_plain =
            label.len() <= LONGEST && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"/-_.".contains(&it));
        let says_more = label.contains(|it: char| it.is_ascii_digit()) && label.parse() != Ok(self.port);
        CableEnd { label: (self.kind == NodeKind::Switch && is_plain && says_more).then(|| label.into()), ..self }
    }

    /// Sweeps and most layouts give fewer details of a port than ibdiagnet does, so keep those already known.
    fn keep_details_of(&mut self, known: &CableEnd) {
        self.node_guid = self.node_guid.or(known.node_guid);
        self.mac = self.mac.take().or_else(|| known.mac.clone());
        self.label = self.label.take().or_else(|| known.label.clone());
        if self.model.is_none() && known.model.is_some() {
            (self.model, self.system) = (known.model, known.system);
            self.lmc = if self.lid == known.lid { known.lmc } else { self.lmc };
        }
    }

    pub fn socket(&self) -> (NodeId, u32) {
        (self.node, self.port)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cable {
    /// An adapter's end comes first.
    pub ends: [CableEnd; 2],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// When the cable was first absent from a complete view of its subnet. Discovery leaves out a link that is down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_since: Option<Time>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
}

impl Cable {
    pub fn new(mut ends: [CableEnd; 2], rate: Option<Rate>) -> Cable {
        ends.sort_by_key(|plug| (plug.kind, plug.socket()));
        Cable { ends, rate, missing_since: None, simulated: false }
    }

    pub fn sockets(&self) -> [(NodeId, u32); 2] {
        [self.ends[0].socket(), self.ends[1].socket()]
    }
}

/// Every known cable of a site, whichever subnet it is in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cabling {
    pub cables: Vec<Cable>,
}

impl Cabling {
    /// This cabling with `seen` merged in. Only a `complete` view marks cables as missing, and only in its own
    /// subnets.
    pub fn updated(&self, mut seen: Vec<Cable>, complete: bool, time: Time) -> Cabling {
        let known: HashMap<_, _> = self.cables.iter().flat_map(|it| &it.ends).map(|it| (it.socket(), it)).collect();
        for plug in seen.iter_mut().flat_map(|cable| &mut cable.ends) {
            known.get(&plug.socket()).into_iter().for_each(|known| plug.keep_details_of(known));
        }
        let taken: HashSet<_> = seen.iter().flat_map(Cable::sockets).collect();
        let subnets = self.subnets();
        // An adapter that moved to another subnet says nothing of the one that it left.
        let switches = seen.iter().flat_map(|cable| &cable.ends).filter(|plug| plug.kind == NodeKind::Switch);
        let viewed: HashSet<usize> = switches.filter_map(|plug| subnets.get(&plug.node).copied()).collect();
        let unseen = self.cables.iter().filter(|cable| !cable.sockets().iter().any(|socket| taken.contains(socket)));
        let remembered = unseen.cloned().map(|mut cable| {
            if complete && viewed.contains(&subnets[&cable.ends[1].node]) {
                cable.missing_since.get_or_insert(time);
            }
            cable
        });
        let mut cables: Vec<Cable> = remembered.chain(seen).collect();
        cables.sort_by_key(Cable::sockets);
        Cabling { cables }
    }

    /// Marks as missing the cables that are missing in `later`.
    pub fn note_losses(&mut self, later: &Cabling) {
        let lost: HashMap<_, _> =
            later.cables.iter().filter_map(|it| Some((it.sockets(), it.missing_since?))).collect();
        for cable in &mut self.cables {
            cable.missing_since = cable.missing_since.or(lost.get(&cable.sockets()).copied());
        }
    }

    /// Whether this cabling has every cable of `earlier` just as it was.
    pub fn only_adds_to(&self, earlier: &Cabling) -> bool {
        let now: HashMap<_, _> = self.cables.iter().map(|cable| (cable.sockets(), cable)).collect();
        earlier.cables.iter().all(|cable| now.get(&cable.sockets()) == Some(&cable))
    }

    /// Numbers each node's subnet: the nodes that cables join.
    pub fn subnets(&self) -> HashMap<NodeId, usize> {
        let mut neighbours: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        for Cable { ends: [a, b], .. } in &self.cables {
            neighbours.entry(a.node).or_default().push(b.node);
            neighbours.entry(b.node).or_default().push(a.node);
        }
        let (mut subnets, mut count) = (HashMap::with_capacity(neighbours.len()), 0);
        for cable in &self.cables {
            if subnets.contains_key(&cable.ends[0].node) {
                continue;
            }
            let mut frontier = vec![cable.ends[0].node];
            while let Some(node) = frontier.pop() {
                if subnets.insert(node, count).is_none() {
                    frontier.extend(&neighbours[&node]);
                }
            }
            count += 1;
        }
        subnets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cable(adapter: u64, switch: u64, port: u32) -> Cable {
        let plug = |kind, guid, port| CableEnd::new(kind, Guid(guid), port, "x");
        Cable::new([plug(NodeKind::Switch, switch, port), plug(NodeKind::Adapter, adapter, 1)], None)
    }

    fn missing(cabling: &Cabling) -> Vec<u64> {
        cabling.cables.iter().filter(|cable| cable.missing_since.is_some()).map(|cable| cable.ends[0].node.0).collect()
    }

    #[test]
    fn only_a_complete_view_of_its_own_subnet_marks_a_cable_missing() {
        let site =
            Cabling::default().updated(vec![cable(1, 100, 1), cable(2, 100, 2), cable(3, 200, 1)], true, Time(0));
        assert_eq!(site.updated(vec![cable(1, 100, 1)], false, Time(1)), site);
        let pulled = site.updated(vec![cable(1, 100, 1)], true, Time(1));
        assert_eq!(missing(&pulled), [2]);
        assert_eq!(pulled.updated(vec![cable(1, 100, 1)], true, Time(2)), pulled);
        assert_eq!(pulled.updated(vec![cable(1, 100, 1), cable(2, 100, 2)], true, Time(3)), site);
    }

    #[test]
    fn a_moved_cable_replaces_its_old_self() {
        let site = Cabling::default().updated(vec![cable(1, 100, 1)], true, Time(0));
        assert_eq!(site.updated(vec![cable(1, 100, 9)], true, Time(1)).cables, [cable(1, 100, 9)]);
    }
}
