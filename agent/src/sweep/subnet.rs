//! A subnet as one discovery found it, and the check for whether it has changed.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::ControlFlow;

use fabricwatch_core::model::{PortInfo, PortState};
use fabricwatch_core::topology::{Cable, CableEnd, NodeId, NodeKind};

use super::attributes::{self, NodeInfo, Speeds};
use super::datagram::{Data, Hops, Request, SubnetAttribute};
use super::exchange::{Exchange, Transport};

/// A position in [`Subnet::nodes`], and a port's number.
pub type Socket = (usize, u8);

/// A switch, or one port of an adapter.
#[derive(Debug)]
pub struct Node {
    pub info: NodeInfo,
    pub hops: Hops,
    /// Another route to the node, for when the first loses datagrams.
    pub detour: Option<Hops>,
    pub description: Option<String>,
    pub speeds: Speeds,
    /// For a switch, these include port 0.
    pub ports: BTreeMap<u8, Port>,
}

#[derive(Debug, Default)]
pub struct Port {
    /// Absent if it did not answer.
    pub info: Option<PortInfo>,
    pub peer: Option<Socket>,
}

/// A request that discovery got no answer to.
#[derive(Debug)]
pub struct Gap {
    pub request: Request,
    pub at: Socket,
    pub is_beyond: bool,
}

#[derive(Debug, Default)]
pub struct Subnet {
    /// The nearest first, from our own port on.
    pub nodes: Vec<Node>,
    pub gaps: Vec<Gap>,
    /// Ports that lead to a node with another's GUID.
    pub duplicates: Vec<Socket>,
}

impl Node {
    pub fn new(info: NodeInfo, hops: Hops) -> Node {
        let numbers = if info.kind == NodeKind::Switch { 0..=info.ports } else { info.entry..=info.entry };
        let ports = numbers.map(|number| (number, Port::default())).collect();
        Node { info, hops, detour: None, description: None, speeds: Speeds::default(), ports }
    }

    pub fn is_switch(&self) -> bool {
        self.info.kind == NodeKind::Switch
    }

    /// The port that holds the node's LID and capabilities.
    pub fn own_port(&self) -> u8 {
        if self.is_switch() { 0 } else { self.info.entry }
    }

    pub fn own_info(&self) -> Option<&PortInfo> {
        self.ports[&self.own_port()].info.as_ref()
    }

    /// Where to ask for its counters. An adapter takes no such request until its port is active.
    fn lid(&self) -> Option<u16> {
        self.own_info().filter(|info| self.is_switch() || info.state.is_up())?.lid.map(|lid| lid as u16)
    }

    /// The ports that can take a cable.
    pub fn outer_ports(&self) -> impl Iterator<Item = (u8, &Port)> {
        self.ports.range(1..).map(|(number, port)| (*number, port))
    }

    pub fn request(&self, attribute: SubnetAttribute) -> Request {
        Request::Subnet(self.hops.clone(), attribute)
    }

    pub fn decode_port(&self, number: u8, data: &Data) -> PortInfo {
        attributes::port_info(data, self.speeds, number == self.own_port())
    }

    pub fn name(&self) -> String {
        self.description.clone().filter(|text| !text.trim().is_empty()).unwrap_or_else(|| self.info.id.to_string())
    }

    fn plug(&self, port: u8) -> Option<CableEnd> {
        let (description, own) = (self.description.as_deref()?, self.own_info()?);
        let kind = if self.info.kind == NodeKind::Adapter { NodeKind::of_adapter(description) } else { self.info.kind };
        let plug = CableEnd::new(kind, self.info.id, port.into(), description);
        Some(CableEnd { lid: own.lid, lmc: own.lmc, model: Some(self.info.model), system: self.info.system, ..plug })
    }
}

/// A port with a bad cable, or whose far end is off, goes between these two states for ever.
fn is_seeking_a_link(info: &PortInfo) -> bool {
    info.state == PortState::Down
        && matches!(info.physical_state.as_deref(), Some("Polling" | "PortConfigurationTraining"))
}

impl Subnet {
    /// Every port that can take a cable.
    pub fn ports(&self) -> impl Iterator<Item = (Socket, &Node, &Port)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.flat_map(|(index, node)| node.outer_ports().map(move |(number, port)| ((index, number), node, port)))
    }

    /// A cable with an end that did not answer is left out, so that the server keeps what it knew of it.
    pub fn cables(&self) -> Vec<Cable> {
        let cable = |(socket, node, port): (Socket, &Node, &Port)| {
            let (far, far_port) = port.peer.filter(|peer| *peer > socket)?;
            let ends = [node.plug(socket.1)?, self.nodes[far].plug(far_port)?];
            Some(Cable::new(ends, port.info.as_ref()?.rate.clone()))
        };
        let mut cables: Vec<Cable> = self.ports().filter_map(cable).collect();
        cables.sort_by_key(Cable::sockets);
        cables
    }

    /// The ports that report no link.
    pub fn unplugged(&self) -> Vec<(NodeId, u32)> {
        let is_down = |port: &Port| port.info.as_ref().is_some_and(|info| info.state == PortState::Down);
        let down = self.ports().filter(|(.., port)| is_down(port));
        let mut sockets: Vec<_> = down.map(|((_, number), node, _)| (node.info.id, number.into())).collect();
        sockets.sort_unstable();
        sockets
    }

    /// The nodes that a LID leads to for certain. Two that claim one LID could answer for each other.
    pub fn addressable(&self) -> Vec<(&Node, u16)> {
        let mut claims: HashMap<u16, usize> = HashMap::new();
        let mut nodes: Vec<_> = self.nodes.iter().filter_map(|node| Some((node, node.lid()?))).collect();
        nodes.iter().for_each(|(_, lid)| *claims.entry(*lid).or_default() += 1);
        nodes.retain(|(_, lid)| claims[lid] == 1);
        nodes
    }

    pub fn name_of(&self, (node, port): Socket) -> String {
        format!("{} port {port}", self.nodes[node].name())
    }

    /// Asks each node for its LID, one end of each cable and each empty port for its state, and each gap once more.
    /// An adapter's port that `is_quiet` has just shown by its counters that it is up and where it was.
    /// A switch does flag a change of its ports, but the subnet manager clears that flag before we could see it.
    pub fn has_changed(
        &self,
        exchange: &mut Exchange<impl Transport>,
        is_quiet: impl Fn((NodeId, u8)) -> bool,
    ) -> io::Result<bool> {
        let mut watched = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            if index > 0 && !node.is_switch() && is_quiet((node.info.id, node.own_port())) {
                continue;
            }
            let is_asked_elsewhere = |peer: Socket| !self.nodes[peer.0].is_switch() || peer.0 < index;
            for (number, port) in &node.ports {
                let is_needed = *number == node.own_port() || !port.peer.is_some_and(is_asked_elsewhere);
                watched.extend(port.info.as_ref().filter(|_| is_needed).map(|info| (node, *number, info)));
            }
        }
        // Our own node first, and then a port of every switch before the next of any, to spread the load.
        watched.sort_by_key(|(node, number, _)| if *number == node.own_port() { 0 } else { *number });
        let requests = watched.iter().map(|(node, number, _)| node.request(SubnetAttribute::PortInfo(*number)));
        let requests: Vec<Request> = requests.chain(self.gaps.iter().map(|gap| gap.request.clone())).collect();
        exchange.ask_until(&requests, |index, answer| {
            let is_same = match watched.get(index) {
                Some((node, number, info)) => answer.is_ok_and(|data| {
                    let now = node.decode_port(*number, &data);
                    now == **info || is_seeking_a_link(&now) && is_seeking_a_link(info) && now.lid == info.lid
                }),
                None => answer.is_err(),
            };
            if is_same { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    }
}
