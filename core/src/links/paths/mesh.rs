//! The switches and the trunks between them, indexed for walking.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::OnceLock;

use super::Crossing;
use crate::links::{Fabric, HEALTH_WINDOW, LinkIndex};
use crate::topology::NodeId;

const UNREACHED: u32 = u32::MAX;

/// A link between two switches, as one of them sees it.
#[derive(Clone, Copy, Debug)]
pub struct Trunk {
    pub link: LinkIndex,
    pub port: u32,
    pub far: usize,
    /// The trunk went missing only recently, so it may still be the cause of a failure.
    pub is_lost: bool,
}

#[derive(Debug, Default)]
pub struct Mesh {
    pub switches: Vec<NodeId>,
    pub numbers: HashMap<NodeId, usize>,
    pub trunks: Vec<Vec<Trunk>>,
    pub has_lost_trunks: bool,
    /// Subnets with a table that still sends over a missing trunk: the subnet manager has rerouted since.
    pub stale_subnets: HashSet<Option<usize>>,
    /// Every switch's hops to each one, without lost trunks and with them.
    distances: Vec<[OnceLock<Vec<u32>>; 2]>,
}

impl Mesh {
    pub fn of(fabric: &Fabric) -> Mesh {
        let (mut mesh, time) = (Mesh::default(), fabric.routing.time);
        let missing_since = |index: LinkIndex| fabric.links[index].missing_since.filter(|since| *since <= time);
        for (index, link) in fabric.links.iter().enumerate() {
            let ends: Vec<_> = link.switches().map(|(node, end)| (mesh.number(node), end.end.port)).collect();
            let [a, b] = ends[..] else { continue };
            let missing = missing_since(index);
            for ((near, port), (far, _)) in [(a, b), (b, a)].into_iter().filter(|_| a.0 != b.0) {
                let switch = mesh.switches[near];
                // A dead switch's table can never be read again, so it does not show that the subnet's tables are
                // stale.
                let is_alive = || fabric.links_of_switch(switch).iter().any(|link| missing_since(*link).is_none());
                if missing.is_some() && fabric.routes().uses_port(switch, port) && is_alive() {
                    mesh.stale_subnets.insert(link.subnet);
                }
                if missing.is_none_or(|since| time - since <= HEALTH_WINDOW) {
                    mesh.trunks[near].push(Trunk { link: index, port, far, is_lost: missing.is_some() });
                    mesh.has_lost_trunks |= missing.is_some();
                }
            }
        }
        mesh
    }

    fn number(&mut self, switch: NodeId) -> usize {
        *self.numbers.entry(switch).or_insert_with(|| {
            self.switches.push(switch);
            self.trunks.push(Vec::new());
            self.distances.push(Default::default());
            self.switches.len() - 1
        })
    }

    fn distances_to(&self, target: usize, with_lost: bool) -> &[u32] {
        self.distances[target][usize::from(with_lost)].get_or_init(|| {
            let (mut distances, mut frontier) = (vec![UNREACHED; self.switches.len()], VecDeque::from([target]));
            distances[target] = 0;
            while let Some(switch) = frontier.pop_front() {
                for trunk in &self.trunks[switch] {
                    if distances[trunk.far] == UNREACHED && (with_lost || !trunk.is_lost) {
                        distances[trunk.far] = distances[switch] + 1;
                        frontier.push_back(trunk.far);
                    }
                }
            }
            distances
        })
    }

    /// Gives `visit` each trunk on a shortest way from any of `sources` to `to`, with its share of their traffic.
    pub fn spread(&self, sources: &[usize], to: usize, with_lost: bool, mut visit: impl FnMut(LinkIndex, f64)) {
        let (distances, mut shares) = (self.distances_to(to, with_lost), vec![0.0; self.switches.len()]);
        let mut by_distance: Vec<Vec<usize>> = Vec::new();
        for source in sources.iter().filter(|source| distances[**source] != UNREACHED) {
            let distance = distances[*source] as usize;
            by_distance.resize(by_distance.len().max(distance + 1), Vec::new());
            by_distance[distance].push(*source);
            shares[*source] = 1.0 / sources.len() as f64;
        }
        for distance in (1..by_distance.len()).rev() {
            for switch in std::mem::take(&mut by_distance[distance]) {
                let leads_nearer =
                    |trunk: &&Trunk| distances[trunk.far] as usize == distance - 1 && (with_lost || !trunk.is_lost);
                let share = shares[switch] / self.trunks[switch].iter().filter(leads_nearer).count() as f64;
                for trunk in self.trunks[switch].iter().filter(leads_nearer) {
                    if shares[trunk.far] == 0.0 {
                        by_distance[distance - 1].push(trunk.far);
                    }
                    shares[trunk.far] += share;
                    visit(trunk.link, share);
                }
            }
        }
    }

    /// Every trunk on a shortest way, as if each switch chose evenly among those that lead nearer.
    pub fn shortest(&self, from: usize, to: usize, with_lost: bool) -> Option<Vec<Crossing>> {
        let distances = self.distances_to(to, with_lost);
        let length = Some(distances[from]).filter(|length| *length != UNREACHED)?;
        let (mut crossings, mut shares, mut layer) = (Vec::new(), vec![0.0; self.switches.len()], vec![from]);
        let mut nearer: Vec<&Trunk> = Vec::new();
        shares[from] = 1.0;
        for (hop, remaining) in (0..length).rev().enumerate() {
            for switch in std::mem::take(&mut layer) {
                let leads_nearer = |trunk: &&Trunk| distances[trunk.far] == remaining && (with_lost || !trunk.is_lost);
                nearer.extend(self.trunks[switch].iter().filter(leads_nearer));
                let chance = shares[switch] / nearer.len() as f64;
                for trunk in nearer.drain(..) {
                    if shares[trunk.far] == 0.0 {
                        layer.push(trunk.far);
                    }
                    shares[trunk.far] += chance;
                    crossings.push(Crossing { link: trunk.link, hop, from: self.switches[switch], chance });
                }
            }
        }
        Some(crossings)
    }
}
