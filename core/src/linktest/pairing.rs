//! Sorts ports into rails, and pairs each port with both its neighbours on its rail.

use std::collections::{BTreeMap, BTreeSet};

use super::PairResult;
use super::judge::Comparison;
use crate::model::{PortInfo, PortName};

/// Two positions in [`Plan::ports`].
pub type Pair = [usize; 2];

#[derive(Clone, Debug)]
pub struct TestPort {
    pub host: String,
    pub name: PortName,
    pub info: PortInfo,
    /// Why its host cannot drive it.
    pub obstacle: Option<String>,
}

impl TestPort {
    pub(super) fn label(&self) -> String {
        format!("{} {}", self.host, self.name)
    }

    fn is_ready(&self) -> bool {
        self.obstacle.is_none() && self.info.state.is_up()
    }
}

pub struct Plan {
    pub ports: Vec<TestPort>,
    /// The ports that reach each other, at most one of each host. Rails that are not in use are left out.
    pub(super) rails: Vec<Vec<usize>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RailKey<'a> {
    Name(&'a PortName),
    /// For a port whose name no other host has: its position among those of its host.
    Position(usize),
}

impl Plan {
    /// `ports` holds each host's together. Hosts that follow each other are paired, since they often share a switch.
    pub fn new(ports: Vec<TestPort>) -> Plan {
        let layer = |port: &TestPort| port.info.link_layer as u8;
        let mut names = BTreeMap::<_, usize>::new();
        ports.iter().for_each(|port| *names.entry((layer(port), &port.name)).or_default() += 1);
        let (mut rails, mut positions) = (BTreeMap::<_, Vec<usize>>::new(), BTreeMap::<_, usize>::new());
        for (index, port) in ports.iter().enumerate() {
            let key = if names[&(layer(port), &port.name)] > 1 {
                RailKey::Name(&port.name)
            } else {
                let position = positions.entry((layer(port), &port.host)).or_default();
                *position += 1;
                RailKey::Position(*position)
            };
            rails.entry((layer(port), key)).or_default().push(index);
        }
        let mut rails = Vec::from_iter(rails.into_values());
        for rail in &mut rails {
            // A port that is down on most hosts has no cable.
            let is_down = |index: &usize| ports[*index].info.state.is_down();
            if rail.iter().filter(|index| is_down(index)).count() * 2 > rail.len() {
                rail.retain(|index| !is_down(index));
            }
        }
        Plan { ports, rails }
    }

    fn ready(&self, rail: &[usize]) -> Vec<usize> {
        rail.iter().copied().filter(|index| self.ports[*index].is_ready()).collect()
    }

    /// The pairs that run at the same time. Each port is in two rounds, and in at most one pair of each.
    pub fn rounds(&self) -> Vec<Vec<Pair>> {
        let mut rounds = vec![Vec::new(); 3];
        for ring in self.rails.iter().map(|rail| self.ready(rail)).filter(|ring| ring.len() > 1) {
            for at in 0..ring.len() {
                // In a ring of odd length, the last pair would meet the first in one round.
                let round = if at + 1 == ring.len() && at % 2 == 0 { 2 } else { at % 2 };
                rounds[round].push([ring[at], ring[(at + 1) % ring.len()]]);
            }
        }
        rounds.retain(|round| !round.is_empty());
        rounds
    }

    /// One more round, in which each port with no good result meets one that has had one, if possible a new one.
    pub fn follow_up(&self, results: &[PairResult]) -> Vec<Pair> {
        let comparison = Comparison::of(self, results);
        let met: BTreeSet<Pair> = results.iter().flat_map(|it| [it.pair, [it.pair[1], it.pair[0]]]).collect();
        let mut pairs = Vec::new();
        for rail in &self.rails {
            let (mut good, open): (Vec<_>, Vec<_>) =
                self.ready(rail).into_iter().partition(|it| comparison.is_proven(*it));
            for port in open {
                let rank = |at: &usize| (met.contains(&[port, good[*at]]), port.abs_diff(good[*at]));
                let nearest = (0..good.len()).min_by_key(rank);
                pairs.extend(nearest.map(|at| [port, good.remove(at)]));
            }
        }
        pairs
    }
}
