//! The shape of a fabric: its subnets, tiers, chassis and rails.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Fabric, Link, LinkEnd, LinkIndex};
use crate::model::{End, Guid, LinkLayer};
use crate::topology::{NodeId, NodeKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Layout {
    /// The largest first.
    pub subnets: Vec<Subnet>,
    pub chassis: Vec<Chassis>,
    pub rails: Vec<Rail>,
    /// As in [`Fabric::unmatched_ports`].
    pub unmatched_ports: Vec<End>,
    /// By subnet, tier and name.
    #[serde(skip)]
    pub switches: Vec<Switch>,
}

/// Switches that cables join. An adapter's ports can be in several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Subnet {
    pub link_layer: LinkLayer,
    /// How many switches each tier has, from the leaves up.
    pub tiers: Vec<usize>,
    pub hosts: usize,
    pub adapter_ports: usize,
    /// Adapter ports whose description is the maker's, and which no agent has claimed.
    pub unnamed_ports: usize,
    pub sharp_nodes: usize,
    pub links: usize,
    pub forwarding_tables: usize,
    pub adaptive: bool,
}

/// Switch chips in one enclosure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Chassis {
    pub name: String,
    pub switches: usize,
}

/// The leaves that take the same adapter of each host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rail {
    /// What most hosts call that adapter.
    pub device: String,
    pub switches: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Switch {
    pub id: NodeId,
    pub name: String,
    pub lid: Option<u32>,
    /// `subnet`, `chassis` and `rail` are positions in the layout's lists.
    pub subnet: usize,
    pub chassis: Option<usize>,
    pub rail: Option<usize>,
    /// 1 for a leaf.
    pub tier: usize,
    pub adapter_ports: usize,
    /// Links to other switches.
    pub trunks: usize,
    pub has_forwarding_table: bool,
    pub simulated: bool,
}

/// A switch while the layout is worked out.
struct Node<'a> {
    id: NodeId,
    end: &'a LinkEnd,
    host_links: Vec<&'a Link>,
    neighbours: BTreeSet<usize>,
    trunks: usize,
}

impl Layout {
    pub fn of(fabric: &Fabric) -> Layout {
        let nodes = nodes(fabric);
        let (tiers, groups) = (tiers(&nodes), subnets(&nodes));
        let ((chassis, chassis_of), (rails, rail_of)) = (chassis(&nodes), rails(fabric, &nodes));
        let mut layout =
            Layout { chassis, rails, unmatched_ports: fabric.unmatched_ports.clone(), ..Layout::default() };
        for (subnet, members) in groups.iter().enumerate() {
            layout.subnets.push(Subnet::of(fabric, members.iter().map(|at| (&nodes[*at], tiers[*at]))));
            layout.switches.extend(members.iter().map(|at| {
                let Node { id, end, host_links, trunks, .. } = &nodes[*at];
                Switch {
                    id: *id,
                    name: end.end.node.clone(),
                    lid: end.lid,
                    subnet,
                    chassis: chassis_of.get(at).copied(),
                    rail: rail_of.get(at).copied(),
                    tier: tiers[*at],
                    adapter_ports: host_links.len(),
                    trunks: *trunks,
                    has_forwarding_table: fabric.routes().has_table(*id),
                    simulated: fabric.links_of_switch(*id).iter().any(|link| fabric.links[*link].simulated),
                }
            }));
        }
        layout.switches.sort_by(|a, b| (a.subnet, a.tier).cmp(&(b.subnet, b.tier)).then(by_name(&a.name, &b.name)));
        layout
    }

    /// How many named hosts have a link. A host in several subnets counts once.
    pub fn hosts(fabric: &Fabric) -> usize {
        let adapters = fabric.links.iter().flat_map(|link| &link.ends).filter(|end| end.kind == NodeKind::Adapter);
        adapters.filter_map(|end| end.host()).collect::<foldhash::HashSet<_>>().len()
    }
}

impl Subnet {
    fn of<'a>(fabric: &Fabric, members: impl Iterator<Item = (&'a Node<'a>, usize)>) -> Subnet {
        let (mut subnet, mut links, mut hosts) = (Subnet::default(), BTreeSet::<LinkIndex>::new(), BTreeSet::new());
        for (node, tier) in members {
            subnet.tiers.resize(subnet.tiers.len().max(tier), 0);
            subnet.tiers[tier - 1] += 1;
            subnet.forwarding_tables += usize::from(fabric.routes().has_table(node.id));
            subnet.adaptive |= fabric.is_adaptive(node.id) || fabric.may_be_adaptive(node.id);
            subnet.link_layer =
                if node.end.is_on_ethernet_switch { LinkLayer::Ethernet } else { LinkLayer::InfiniBand };
            links.extend(fabric.links_of_switch(node.id));
        }
        for end in links.iter().flat_map(|link| &fabric.links[*link].ends) {
            subnet.sharp_nodes += usize::from(end.kind == NodeKind::Sharp);
            if end.kind == NodeKind::Adapter {
                subnet.adapter_ports += 1;
                subnet.unnamed_ports += usize::from(end.host().is_none());
                hosts.extend(end.host());
            }
        }
        Subnet { hosts: hosts.len(), links: links.len(), ..subnet }
    }
}

fn by_name(a: &str, b: &str) -> std::cmp::Ordering {
    natord::compare(a, b)
}

fn nodes(fabric: &Fabric) -> Vec<Node<'_>> {
    let ends: BTreeMap<NodeId, &LinkEnd> = fabric.links.iter().flat_map(Link::switches).collect();
    let numbers: HashMap<NodeId, usize> = ends.keys().copied().zip(0..).collect();
    let node = |(id, end)| {
        let links = || fabric.links_of_switch(id).iter().map(|link| &fabric.links[*link]);
        let far = links().flat_map(Link::switches).filter(|(far, _)| *far != id).map(|(far, _)| numbers[&far]);
        let far: Vec<usize> = far.collect();
        let host_links = links().filter(|link| link.host().is_some()).collect();
        Node { id, end, host_links, trunks: far.len(), neighbours: far.into_iter().collect() }
    };
    ends.into_iter().map(node).collect()
}

/// Gives each node that has no level yet its hops from the nearest of `starts`, plus 1. Returns those that it reached.
fn spread(nodes: &[Node<'_>], starts: impl Iterator<Item = usize>, levels: &mut [usize]) -> Vec<usize> {
    let mut frontier: VecDeque<usize> = starts.collect();
    frontier.iter().for_each(|start| levels[*start] = 1);
    let mut reached = Vec::new();
    while let Some(at) = frontier.pop_front() {
        reached.push(at);
        for far in &nodes[at].neighbours {
            if levels[*far] == 0 {
                levels[*far] = levels[at] + 1;
                frontier.push_back(*far);
            }
        }
    }
    reached
}

fn subnets(nodes: &[Node<'_>]) -> Vec<Vec<usize>> {
    let (mut levels, mut groups) = (vec![0; nodes.len()], Vec::new());
    for at in 0..nodes.len() {
        if levels[at] == 0 {
            groups.push(spread(nodes, [at].into_iter(), &mut levels));
        }
    }
    groups.sort_by_key(|members| Reverse(members.len()));
    groups
}

fn tiers(nodes: &[Node<'_>]) -> Vec<usize> {
    let hosts = |at: &usize| nodes[*at].host_links.len();
    // A manager or a file server on a spine does not make it a leaf.
    let is_leaf = |at: &usize| {
        let node = &nodes[*at];
        let fuller = node.neighbours.iter().filter(|far| hosts(far) >= 3 * hosts(at)).count();
        hosts(at) > 0 && (fuller < 2 || node.trunks < 3 * hosts(at))
    };
    let mut leaves: BTreeSet<usize> = (0..nodes.len()).filter(is_leaf).collect();
    // A leaf with no host yet is a dead end below one spine, or is cabled as another leaf is.
    let is_empty_leaf = |at: &usize| {
        let above = &nodes[*at].neighbours;
        let mut siblings = above.first().into_iter().flat_map(|spine| &nodes[*spine].neighbours);
        above.is_disjoint(&leaves)
            && (above.len() == 1 || siblings.any(|it| leaves.contains(it) && above.is_subset(&nodes[*it].neighbours)))
    };
    let empty: Vec<usize> = (0..nodes.len()).filter(is_empty_leaf).collect();
    leaves.extend(empty);
    let mut tiers = vec![0; nodes.len()];
    spread(nodes, leaves.into_iter(), &mut tiers);
    tiers.into_iter().map(|tier| tier.max(1)).collect()
}

fn chassis(nodes: &[Node<'_>]) -> (Vec<Chassis>, HashMap<usize, usize>) {
    let mut systems: BTreeMap<Guid, Vec<usize>> = BTreeMap::new();
    for (at, node) in nodes.iter().enumerate() {
        node.end.system.into_iter().for_each(|system| systems.entry(system).or_default().push(at));
    }
    let name = |system: Guid, members: &[usize]| {
        let names: Vec<&str> = members.iter().map(|at| &*nodes[*at].end.end.node).collect();
        // The common prefix of the chips' names, up to the slot in which they differ.
        let cuts = names[0].rmatch_indices(['/', ' ', '-', '_']).map(|(cut, _)| cut);
        let mut stems = cuts.filter(|cut| names.iter().all(|name| name.starts_with(&names[0][..=*cut])));
        stems.next().map_or_else(|| system.to_string(), |cut| names[0][..cut].to_owned())
    };
    let shared = systems.into_iter().filter(|(_, members)| members.len() > 1);
    let mut found: Vec<_> = shared.map(|(system, members)| (name(system, &members), members)).collect();
    found.sort_by(|(a, _), (b, _)| by_name(a, b));
    let places = found.iter().enumerate().flat_map(|(place, (_, members))| members.iter().map(move |at| (*at, place)));
    let places = places.collect();
    (found.into_iter().map(|(name, members)| Chassis { name, switches: members.len() }).collect(), places)
}

/// A leaf is on rail R if most of its hosts reach it by their Rth adapter: device names differ between hosts.
fn rails(fabric: &Fabric, nodes: &[Node<'_>]) -> (Vec<Rail>, HashMap<usize, usize>) {
    fn place<'a>(fabric: &'a Fabric, link: &'a Link) -> Option<(usize, &'a str)> {
        let own = &link.ends[0].end;
        let (device, all) = (own.device.as_deref()?, fabric.links_of_host(&own.node));
        let others = all.iter().map(|link| &fabric.links[*link]).filter(|link| link.ends.len() == 2);
        let earlier = others.map(|link| &link.ends[0].end).filter(|other| {
            by_name(other.device.as_deref().unwrap_or(""), device).then(other.port.cmp(&own.port)).is_lt()
        });
        ((2..=MOST_RAILS).contains(&all.len()) && link.ends[0].host().is_some()).then(|| (earlier.count(), device))
    }
    let mut by_place: BTreeMap<usize, (Vec<usize>, Vec<&str>)> = BTreeMap::new();
    for (at, node) in nodes.iter().enumerate() {
        let votes: Vec<(usize, &str)> = node.host_links.iter().filter_map(|link| place(fabric, link)).collect();
        let Some((place, count)) = commonest(votes.iter().map(|(place, _)| *place)) else { continue };
        if count >= 2 && count * 3 >= votes.len() * 2 && votes.len() * 2 >= node.host_links.len() {
            let (leaves, devices) = by_place.entry(place).or_default();
            leaves.push(at);
            devices.extend(votes.iter().filter(|vote| vote.0 == place).map(|vote| vote.1));
        }
    }
    let (mut rails, mut places) = (Vec::new(), HashMap::new());
    for (leaves, devices) in by_place.values().filter(|_| by_place.len() > 1) {
        places.extend(leaves.iter().map(|at| (*at, rails.len())));
        let device = commonest(devices.iter()).map_or("", |(device, _)| device).to_owned();
        rails.push(Rail { device, switches: leaves.len() });
    }
    (rails, places)
}

/// More adapters than this under one name are many hosts that share a description.
const MOST_RAILS: usize = 64;

fn commonest<T: Ord>(items: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_iter().max_by_key(|(_, count)| *count)
}

#[cfg(test)]
mod tests;
