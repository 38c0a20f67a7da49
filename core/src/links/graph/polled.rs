//! Joins the ports that pollers read on Ethernet switches to the cables' ends, by their names.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Watched;
use super::joiner::described_end;
use crate::links::{Fabric, HEALTH_WINDOW, Link, LinkEnd, LinkId};
use crate::model::{CLOCK_SLACK, LinkLayer, Span, Time, short_name};
use crate::telemetry::{Observations, PortHistory, PortId, Reporter};
use crate::topology::wiring::plug;
use crate::topology::{NodeKind, canonical_port};

/// A switch's ports by their canonical names. Several pollers may read one.
type Ports<'a> = BTreeMap<String, Vec<(Watched<'a>, &'a Reporter)>>;

pub(super) struct PolledPorts<'a> {
    /// By the switch's short name, and then its whole name in lower case.
    switches: BTreeMap<String, BTreeMap<String, Ports<'a>>>,
    /// The ports that have a known cable, be that a link or not.
    cabled: HashSet<PortId>,
    time: Time,
}

impl<'a> PolledPorts<'a> {
    pub fn of(pollers: impl Iterator<Item = &'a Reporter>, seen: &'a Observations, time: Time) -> PolledPorts<'a> {
        let mut polled = PolledPorts { switches: BTreeMap::new(), cabled: HashSet::new(), time };
        for poller in pollers {
            for port in Watched::by(poller, seen, time) {
                if let Some((switch, interface)) = port.history.name.switch_and_interface() {
                    let ports = polled
                        .switches
                        .entry(short_name(switch))
                        .or_default()
                        .entry(switch.to_lowercase())
                        .or_default();
                    ports.entry(canonical_port(interface)).or_default().push((port, poller));
                }
            }
        }
        polled
    }

    /// `leaf1` is `leaf1.example.org`, but `leaf1.east` is not `leaf1.west`.
    fn ports_of(&self, switch: &str) -> Option<&Ports<'a>> {
        let namesakes = self.switches.get(&short_name(switch))?;
        let is_same = |name: &str| namesakes.len() == 1 && !(name.contains('.') && switch.contains('.'));
        namesakes.get(&switch.to_lowercase()).or_else(|| Some(namesakes.iter().find(|(name, _)| is_same(name))?.1))
    }

    pub fn added_to(&mut self, mut link: Link) -> Link {
        let mut polled = Vec::new();
        for end in link.ends.iter_mut().filter(|end| end.is_on_ethernet_switch) {
            let found = || self.ports_of(&end.end.node)?.get(&canonical_port(end.end.port_name.as_ref()?));
            let ports = found().cloned().unwrap_or_default();
            end.watchers.extend(ports.iter().map(|(port, _)| port.id));
            polled.extend(ports);
        }
        if polled.is_empty() {
            return link;
        }
        self.cabled.extend(polled.iter().map(|(port, _)| port.id));
        link.simulated |= polled.iter().any(|(_, poller)| poller.simulated);
        let current = || polled.iter().filter(|(_, poller)| poller.is_reporting(self.time)).map(|(port, _)| port);
        let rate =
            || current().filter(|port| port.version.info.state.is_up()).find_map(|port| port.version.info.rate.clone());
        link.rate = link.rate.take().or_else(rate);
        // ECMP stops using a link that is down, as a subnet manager does one that has left the topology.
        if link.switches().count() == 2 && !current().any(|port| port.version.info.state.is_up()) {
            link.missing_since = current().filter_map(|port| down_since(port.history, self.time)).min();
        }
        // One switch may serve storage and management too, so only cables to the same kind of place are peers.
        for end in &mut link.ends {
            match end.kind {
                NodeKind::Adapter => end.model = end.end.device.as_deref().map(Into::into),
                _ if end.watchers.is_empty() => end.model = Some(end.end.node.as_str().into()),
                _ => {}
            }
        }
        link
    }

    /// Links for the ports in use on which LLDP has never heard a neighbour.
    pub fn links_to_unknown_nodes(&self, fabric: &Fabric) -> Vec<Link> {
        if self.switches.is_empty() {
            return Vec::new();
        }
        let cabled_ends = fabric.links.iter().flat_map(|link| &link.ends).filter(|end| end.is_on_ethernet_switch);
        let spellings: HashMap<PortId, &str> =
            cabled_ends.filter_map(|end| Some((*end.watchers.first()?, &*end.end.node))).collect();
        let mut links = Vec::new();
        for ports in self.switches.values().flat_map(BTreeMap::values) {
            let spelling = ports.values().find_map(|watchers| spellings.get(&watchers[0].0.id).copied());
            for watchers in ports.values().filter(|it| !self.cabled.contains(&it[0].0.id) && self.is_in_use(&it[0].0)) {
                let (port, poller) = watchers[0];
                let Some((switch, interface)) = port.history.name.switch_and_interface() else { continue };
                let rate = port.version.info.rate.clone();
                let end = LinkEnd {
                    watchers: watchers.iter().map(|(port, _)| port.id).collect(),
                    // With an unknown far end, no speed is too low.
                    model: rate.as_ref().map(|rate| rate.to_string().into()),
                    ..described_end(&plug(NodeKind::Switch, spelling.unwrap_or(switch), interface), &fabric.hosts)
                };
                links.push(Link {
                    id: LinkId(port.id.0),
                    former_ids: Vec::new(),
                    ends: vec![end],
                    rate,
                    peers_rate: None,
                    remarks: Default::default(),
                    missing_since: None,
                    subnet: None,
                    simulated: poller.simulated,
                });
            }
        }
        links
    }

    /// A port that stays down is taken to be free, since its cable may have been moved.
    fn is_in_use(&self, port: &Watched<'_>) -> bool {
        let recent = Span::at(self.time).widened(HEALTH_WINDOW, 0);
        let was_up = || port.history.versions_in(recent).any(|(_, version)| version.info.state.is_up());
        let info = &port.version.info;
        port.history.was_ever_up && !info.gone && (!info.state.is_down() || was_up())
    }
}

fn down_since(port: &PortHistory, time: Time) -> Option<Time> {
    let known = port.versions.iter().rev().skip_while(|version| version.time > time);
    known.take_while(|version| version.info.state.is_down()).last().map(|version| version.time)
}

impl LinkEnd {
    /// Whether a poller reads this end, or once did.
    pub fn is_polled(&self) -> bool {
        self.is_on_ethernet_switch && !self.watchers.is_empty()
    }

    /// Whether this is a polled port, and some of `window` was not followed by a poll that gave its error counters.
    pub fn was_unread(&self, seen: &Observations, window: Span, now: Time) -> bool {
        let was_read = |port: &PortHistory| {
            let Some(poller) = seen.reporters.get(&port.reporter) else { return false };
            // A poller gives a switch up only some time after its last answer.
            let until_answer = window.widened(0, 2 * poller.interval() + CLOCK_SLACK);
            let has_gap = !poller.silences(window, now).is_empty();
            let is_known = port.versions.first().is_some_and(|first| first.time <= window.to);
            is_known && !has_gap && port.versions_in(until_answer).all(|(_, version)| version.reads_damage)
        };
        self.is_polled() && !self.ports(seen).any(was_read)
    }
}

impl Link {
    pub fn is_on_ethernet_switch(&self) -> bool {
        self.ends.iter().any(|end| end.is_on_ethernet_switch)
    }

    pub fn is_ethernet(&self, seen: &Observations) -> bool {
        let mut versions = self.ends[0].ports(seen).filter_map(|port| port.versions.last());
        self.is_on_ethernet_switch() || versions.any(|version| version.info.link_layer == LinkLayer::Ethernet)
    }
}
