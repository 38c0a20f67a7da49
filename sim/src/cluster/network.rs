//! The cabling. Link `n` joins port `2n` to port `2n + 1` a tier above it, and the hosts' links come first.

use std::ops::Range;

use fabricwatch_core::model::{End, Guid};

use super::FatTree;

pub type LinkIndex = usize;
pub type PortIndex = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Host { host: usize, rail: usize },
    Switch(usize),
}

pub struct Network {
    pub tree: FatTree,
    /// Each switch's ports, in the order of their numbers.
    pub switches: Vec<Vec<PortIndex>>,
    /// Each port's owner, and its number there.
    ports: Vec<(Owner, u32)>,
}

pub fn link_of(port: PortIndex) -> LinkIndex {
    port / 2
}

pub fn ports_of(link: LinkIndex) -> [PortIndex; 2] {
    [2 * link, 2 * link + 1]
}

pub fn facing(port: PortIndex) -> PortIndex {
    port ^ 1
}

impl Network {
    pub fn new(tree: FatTree) -> Network {
        let mut network = Network { tree, switches: vec![Vec::new(); tree.switches()], ports: Vec::new() };
        for (host, rail) in (0..tree.hosts).flat_map(|host| (0..tree.rails).map(move |rail| (host, rail))) {
            network.ports.push((Owner::Host { host, rail }, 1));
            network.plug_into(tree.leaf_of(host, rail));
        }
        for lower in 0..tree.switches() {
            for upper in tree.above(lower) {
                network.plug_into(lower);
                network.plug_into(upper);
            }
        }
        network
    }

    fn plug_into(&mut self, switch: usize) {
        self.switches[switch].push(self.ports.len());
        self.ports.push((Owner::Switch(switch), self.switches[switch].len() as u32));
    }

    pub fn ports(&self) -> Range<PortIndex> {
        0..self.ports.len()
    }

    pub fn links(&self) -> Range<LinkIndex> {
        0..self.ports.len() / 2
    }

    /// Those that join two switches.
    pub fn trunks(&self) -> Range<LinkIndex> {
        self.tree.hosts * self.tree.rails..self.links().end
    }

    pub fn adapter(&self, host: usize, rail: usize) -> PortIndex {
        2 * (host * self.tree.rails + rail)
    }

    pub fn adapters(&self, host: usize) -> Vec<PortIndex> {
        (0..self.tree.rails).map(|rail| self.adapter(host, rail)).collect()
    }

    pub fn owner(&self, port: PortIndex) -> Owner {
        self.ports[port].0
    }

    pub fn host_of(&self, port: PortIndex) -> Option<usize> {
        if let Owner::Host { host, .. } = self.owner(port) { Some(host) } else { None }
    }

    pub fn switch_of(&self, port: PortIndex) -> Option<usize> {
        if let Owner::Switch(switch) = self.owner(port) { Some(switch) } else { None }
    }

    pub(super) fn number(&self, port: PortIndex) -> u32 {
        self.ports[port].1
    }

    pub(crate) fn guid(&self, port: PortIndex) -> Guid {
        match self.owner(port) {
            Owner::Host { host, rail } => self.tree.guid(host, rail),
            Owner::Switch(switch) => self.tree.switch_guid(switch),
        }
    }

    pub(super) fn lid(&self, port: PortIndex) -> u32 {
        match self.owner(port) {
            Owner::Host { host, rail } => self.tree.lid(host, rail),
            Owner::Switch(switch) => switch as u32 + 1,
        }
    }

    pub fn end(&self, port: PortIndex) -> End {
        let (node, device) = match self.owner(port) {
            Owner::Host { host, rail } => (self.tree.host_name(host), Some(FatTree::device(rail))),
            Owner::Switch(switch) => (self.tree.switch_name(switch), None),
        };
        End { node, device, port: self.number(port), ..End::default() }
    }

    pub fn ends(&self, link: LinkIndex) -> Vec<End> {
        ports_of(link).map(|port| self.end(port)).into()
    }
}
