//! What a subnet manager makes of the links that are up: shortest paths, spread over the ports by destination.

use std::cell::OnceCell;
use std::collections::{BTreeSet, VecDeque};

use super::network::{LinkIndex, Network, PortIndex, facing, link_of};

pub struct Subnet<'a> {
    pub(super) network: &'a Network,
    down: BTreeSet<LinkIndex>,
    /// By destination switch and then by switch, the ports that lead a hop closer.
    exits: Vec<OnceCell<Vec<Vec<PortIndex>>>>,
}

impl<'a> Subnet<'a> {
    pub fn new(network: &'a Network, down: BTreeSet<LinkIndex>) -> Subnet<'a> {
        Subnet { network, down, exits: vec![OnceCell::new(); network.switches.len()] }
    }

    pub(super) fn is_up(&self, port: PortIndex) -> bool {
        !self.down.contains(&link_of(port))
    }

    pub(super) fn live_ports(&self, switch: usize) -> impl Iterator<Item = PortIndex> {
        self.network.switches[switch].iter().copied().filter(|port| self.is_up(*port))
    }

    pub(super) fn exits(&self, switch: usize, destination: usize) -> &[PortIndex] {
        &self.exits[destination].get_or_init(|| self.search_from(destination))[switch]
    }

    fn search_from(&self, destination: usize) -> Vec<Vec<PortIndex>> {
        let mut exits = vec![Vec::new(); self.network.switches.len()];
        let mut hops = vec![None; exits.len()];
        hops[destination] = Some(0);
        let mut queue = VecDeque::from([(destination, 0)]);
        while let Some((switch, distance)) = queue.pop_front() {
            for exit in self.live_ports(switch).map(facing) {
                let Some(neighbour) = self.network.switch_of(exit) else { continue };
                if hops[neighbour].is_none() {
                    hops[neighbour] = Some(distance + 1);
                    queue.push_back((neighbour, distance + 1));
                }
                if hops[neighbour] == Some(distance + 1) {
                    exits[neighbour].push(exit);
                }
            }
        }
        exits
    }

    /// The forwarding table's entry. A link that goes down moves only the routes that it carried.
    pub(super) fn exit(&self, switch: usize, destination: usize, lid: u32) -> Option<PortIndex> {
        let lot = |port: &PortIndex| fastrand::Rng::with_seed((*port as u64) << 32 | u64::from(lid)).u64(..);
        self.exits(switch, destination).iter().copied().max_by_key(lot)
    }

    /// The links that packets from one adapter to another cross. With adaptive routing, that is every shortest path.
    pub fn way(&self, from: PortIndex, to: PortIndex, is_adaptive: bool) -> BTreeSet<LinkIndex> {
        let beyond = |port| self.network.switch_of(facing(port));
        let mut links = BTreeSet::from([link_of(from), link_of(to)]);
        let Some(destination) = beyond(to) else { return links };
        // Ethernet switches hash the source too.
        let source = if self.network.tree.is_ethernet() { self.network.lid(from) << 16 } else { 0 };
        let mut switches = Vec::from_iter(beyond(from));
        while let Some(switch) = switches.pop() {
            let exits = match is_adaptive {
                true => self.exits(switch, destination).to_vec(),
                false => Vec::from_iter(self.exit(switch, destination, source | self.network.lid(to))),
            };
            switches.extend(exits.into_iter().filter(|exit| links.insert(link_of(*exit))).filter_map(beyond));
        }
        links
    }

    /// A request's way and its acknowledgement's, which can differ.
    pub fn round_trip(&self, from: PortIndex, to: PortIndex, is_adaptive: bool) -> BTreeSet<LinkIndex> {
        &self.way(from, to, is_adaptive) | &self.way(to, from, is_adaptive)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{FatTree, Pods};

    #[test]
    fn routes_are_shortest_and_only_those_on_a_down_link_move() {
        let pods = Some(Pods { leaves: 2, cores_per_spine: 2 });
        let network = Network::new(FatTree { pods, ..FatTree::plain("n", 1, 8, 2, 2) });
        let whole = Subnet::new(&network, BTreeSet::new());
        let way = |subnet: &Subnet, from, to| subnet.way(network.adapter(from, 0), network.adapter(to, 0), false);
        assert_eq!([1, 2, 4].map(|to| way(&whole, 0, to).len()), [2, 4, 6]);
        assert_eq!(whole.way(0, network.adapter(4, 0), true).len(), 2 + 2 + 4 + 4 + 2);

        let down = *way(&whole, 0, 4).last().unwrap();
        let broken = Subnet::new(&network, [down].into());
        for (from, to) in (0..8).flat_map(|from| (0..8).map(move |to| (from, to))) {
            let (before, after) = (way(&whole, from, to), way(&broken, from, to));
            assert!(!after.contains(&down) && after.len() == before.len());
            assert_eq!(before == after, !before.contains(&down), "{from} to {to}");
        }
    }
}
