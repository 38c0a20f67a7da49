//! Cuts a fabric into nested blocks of switches, such as a core over its pods, and its links into their bundles.

use fabricwatch_core::model::LinkLayer;
use std::collections::{BTreeMap, HashMap};

use fabricwatch_core::links::{Fabric, Layout, Link, LinkIndex, Switch};
use fabricwatch_core::topology::{NodeId, NodeKind};

/// The key of the bundle of links that reach no known switch.
pub const LOOSE: &str = "loose";
/// With at most this many leaves, each leaf is drawn as its own block.
const FEW_LEAVES: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Up,
    Within,
    /// Inside a switch, to its aggregation node.
    Sharp,
    Hosts,
}

/// Switches of one tier. `switches` and `below` are positions in the layout's and in [`Blocks::all`].
pub struct Block {
    pub tier: usize,
    pub switches: Vec<usize>,
    pub below: Vec<usize>,
}

pub struct Blocks<'a> {
    pub layout: &'a Layout,
    pub all: Vec<Block>,
    /// The top block of each subnet.
    pub tops: Vec<usize>,
    numbers: HashMap<NodeId, usize>,
    block_of: Vec<usize>,
}

impl Reach {
    pub const ALL: [Reach; 4] = [Reach::Up, Reach::Within, Reach::Sharp, Reach::Hosts];

    /// The suffix of a bundle's key, and the noun for one of its links.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Reach::Up => ("up", "uplink"),
            Reach::Within => ("within", "side link"),
            Reach::Sharp => ("sharp", "SHARP link"),
            Reach::Hosts => ("hosts", "host link"),
        }
    }
}

impl<'a> Blocks<'a> {
    pub fn of(fabric: &Fabric, layout: &'a Layout) -> Blocks<'a> {
        let numbers: HashMap<NodeId, usize> = layout.switches.iter().map(|switch| switch.id).zip(0..).collect();
        let mut neighbours = vec![Vec::new(); numbers.len()];
        for link in &fabric.links {
            let mut ends = link.switches().map(|(id, _)| numbers[&id]);
            if let Some((a, b)) = ends.next().zip(ends.next()) {
                neighbours[a].push(b);
                neighbours[b].push(a);
            }
        }
        let block_of = vec![0; numbers.len()];
        let mut blocks = Blocks { layout, all: Vec::new(), tops: Vec::new(), numbers, block_of };
        let everything: Vec<usize> = (0..layout.switches.len()).collect();
        blocks.tops = islands(&everything, &neighbours).iter().map(|subnet| blocks.add(subnet, &neighbours)).collect();
        blocks
    }

    /// Adds a block for the top tier of `members`, and child blocks for the connected parts below. Many leaves share
    /// one.
    fn add(&mut self, members: &[usize], neighbours: &[Vec<usize>]) -> usize {
        let layout = self.layout;
        let tier = members.iter().map(|at| layout.switches[*at].tier).max().unwrap_or(1);
        let (switches, rest): (Vec<usize>, Vec<usize>) =
            members.iter().partition(|at| layout.switches[**at].tier == tier);
        let has_many_leaves = || layout.switches.iter().filter(|switch| switch.tier == 1).nth(FEW_LEAVES).is_some();
        let parts = if tier == 2 && rest.iter().any(|at| rail(layout, &layout.switches[*at]).is_some()) {
            let mut rails: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
            rest.iter()
                .for_each(|at| rails.entry(layout.switches[*at].rail.unwrap_or(usize::MAX)).or_default().push(*at));
            rails.into_values().collect()
        } else if tier == 2 && !rest.is_empty() && has_many_leaves() {
            vec![rest]
        } else {
            islands(&rest, neighbours)
        };
        let below = parts.iter().map(|part| self.add(part, neighbours)).collect();
        switches.iter().for_each(|at: &usize| self.block_of[*at] = self.all.len());
        self.all.push(Block { tier, switches, below });
        self.all.len() - 1
    }

    /// A link belongs to the block of its lower switch.
    pub fn bundle_of(&self, link: &Link) -> Option<(usize, Reach)> {
        let mut ends = link.switches().map(|(id, _)| self.numbers[&id]);
        let (near, tier) = (ends.next()?, |at: usize| self.layout.switches[at].tier);
        Some(match ends.next() {
            None if link.host().is_some() => (self.block_of[near], Reach::Hosts),
            None if link.ends.iter().any(|end| end.kind == NodeKind::Sharp) => (self.block_of[near], Reach::Sharp),
            Some(far) if tier(far) > tier(near) => (self.block_of[near], Reach::Up),
            Some(far) if tier(far) < tier(near) => (self.block_of[far], Reach::Up),
            _ => (self.block_of[near], Reach::Within),
        })
    }

    /// A bundle's key in URLs. It uses a switch's GUID, so that it survives changes elsewhere in the fabric.
    pub fn key(&self, block: usize, reach: Reach) -> String {
        format!("{}-{}", self.layout.switches[self.all[block].switches[0]].id, reach.names().0)
    }

    pub fn find(&self, key: &str) -> Option<(usize, Reach)> {
        let (id, reach) = key.rsplit_once('-')?;
        let at = self.layout.switches.iter().position(|switch| switch.id.to_string() == id)?;
        Some((self.block_of[at], Reach::ALL.into_iter().find(|known| known.names().0 == reach)?))
    }

    pub fn switches(&self, block: usize) -> impl Iterator<Item = &'a Switch> {
        self.all[block].switches.iter().map(|at| &self.layout.switches[*at])
    }
}

/// The connected components of `members`, each sorted.
fn islands(members: &[usize], neighbours: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut is_left = vec![false; neighbours.len()];
    members.iter().for_each(|at| is_left[*at] = true);
    let mut found = Vec::new();
    for start in members {
        let (mut island, mut frontier) = (Vec::new(), vec![*start]);
        while let Some(at) = frontier.pop() {
            if std::mem::take(&mut is_left[at]) {
                island.push(at);
                frontier.extend(neighbours[at].iter().filter(|far| is_left[**far]));
            }
        }
        island.sort_unstable();
        found.extend((!island.is_empty()).then_some(island));
    }
    found
}

/// The device by which hosts reach this leaf, in a rail-optimised Ethernet pod.
pub fn rail<'a>(layout: &'a Layout, switch: &Switch) -> Option<&'a str> {
    let is_ethernet = layout.subnets[switch.subnet].link_layer == LinkLayer::Ethernet;
    Some(&layout.rails[switch.rail.filter(|_| is_ethernet && switch.tier == 1)?].device)
}

/// Groups switches by chassis. Those in no chassis come first.
pub fn by_chassis<'a>(
    layout: &'a Layout,
    switches: impl Iterator<Item = &'a Switch>,
) -> impl Iterator<Item = (Option<String>, Vec<&'a Switch>)> {
    let mut groups: BTreeMap<Option<usize>, Vec<&Switch>> = BTreeMap::new();
    switches.for_each(|switch| groups.entry(switch.chassis).or_default().push(switch));
    groups.into_iter().map(|(chassis, members)| (chassis.map(|at| layout.chassis[at].name.clone()), members))
}

/// A switch's links, each once, even if both of its ends are on this switch.
pub fn links_of(fabric: &Fabric, switch: NodeId) -> Vec<LinkIndex> {
    let mut links = fabric.links_of_switch(switch).to_vec();
    links.dedup();
    links
}

/// A chip is known by its place in its chassis, such as `L11/U2`.
pub fn label(fabric: &Fabric, switch: &Switch, chassis: Option<&str>) -> String {
    let place = chassis.and_then(|chassis| switch.name.strip_prefix(chassis)?.get(1..));
    place.filter(|place| !place.is_empty()).unwrap_or_else(|| fabric.switch_label(switch.id)).into()
}

pub fn tier_name(tier: usize, count: usize) -> String {
    match (tier, count) {
        (1, 1) => "leaf".into(),
        (1, _) => "leaves".into(),
        (2, 1) => "spine".into(),
        (2, _) => "spines".into(),
        (3, 1) => "core switch".into(),
        (3, _) => "core switches".into(),
        _ => format!("in tier {tier}"),
    }
}
