//! Turns cables into links, by finding the watched ports at each end.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Watched;
use super::bonds::Bonds;
use crate::links::{Link, LinkEnd, LinkId};
use crate::model::{End, Guid, HostNames, Time};
use crate::telemetry::{Observations, PortId};
use crate::topology::wiring::port_number;
use crate::topology::{Cable, CableEnd, NodeKind};

/// The first word of a description that no host has set: the adapter's model, maker or device, or a default name.
static NAMES_NO_HOST: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"MT\d{4,5}|ConnectX\S*|Mellanox|NVIDIA|QLogic|Intel|Cornelis|HCA-\d+|(mlx\d|hfi1)_\d+|\(none\)|localhost(\.\S*)?";
    Regex::new(&format!("^({words})$")).expect("the pattern is valid")
});

pub(super) struct Joiner<'a> {
    by_guid: HashMap<Guid, Vec<Watched<'a>>>,
    by_mac: HashMap<&'a str, Vec<Watched<'a>>>,
    bonds: Bonds,
    seen: &'a Observations,
    time: Time,
}

impl<'a> Joiner<'a> {
    pub(super) fn new(watched: &[Watched<'a>], seen: &'a Observations, time: Time) -> Joiner<'a> {
        let mut by_guid: HashMap<Guid, Vec<Watched<'a>>> = HashMap::new();
        let mut by_mac: HashMap<&str, Vec<Watched<'a>>> = HashMap::new();
        // Nearly every address is of one port, and an empty list would grow to four.
        let room_for_one = || Vec::with_capacity(1);
        for port in watched {
            if let Some(mac) = &port.version.info.mac {
                by_mac.entry(mac).or_insert_with(room_for_one).push(*port);
            }
            if let Some(guid) = port.version.info.guid {
                by_guid.entry(guid).or_insert_with(room_for_one).push(*port);
            }
        }
        Joiner { by_guid, by_mac, bonds: Bonds::of(watched, seen, time), seen, time }
    }

    /// Whether the port is a link even if no topology lists it. A member of a bond that is in use should be up too.
    pub(super) fn is_in_use(&self, port: &Watched<'_>) -> bool {
        let bond = self.bonds.rdma_port_of(port.id).and_then(|id| self.seen.ports.get(&id));
        let was_up = port.history.was_ever_up || bond.is_some_and(|bond| bond.was_ever_up);
        was_up && !port.version.info.gone && self.bonds.takes_a_cable(port)
    }

    fn is_present(&self, port: &Watched<'_>) -> bool {
        let is_heard =
            self.seen.reporters.get(&port.history.reporter).is_some_and(|agent| agent.is_reporting(self.time));
        is_heard && !port.version.info.gone && port.version.time <= self.time
    }

    fn watchers_of(&self, plug: &CableEnd, hosts: &HostNames) -> Vec<Watched<'a>> {
        if plug.interface.is_some() {
            return self.watchers_by_interface(plug, hosts);
        }
        let mut claims = self.by_guid.get(&plug.node).cloned().unwrap_or_default();
        if claims.is_empty() || claims.iter().filter(|port| self.is_present(port)).count() > 1 {
            // The GUID is missing or duplicated, so only the description can say whose port this is.
            return self.watcher_by_description(plug, hosts, !claims.is_empty()).into_iter().collect();
        }
        claims.sort_by_key(|port| std::cmp::Reverse((self.is_present(port), port.version.time)));
        claims
    }

    fn watchers_by_interface(&self, plug: &CableEnd, hosts: &HostNames) -> Vec<Watched<'a>> {
        let ports = hosts.resolve(&plug.description).into_iter().flat_map(|host| self.seen.ports_of(host));
        let mut named: Vec<Watched<'a>> = ports
            .filter_map(|(id, history)| Some(Watched { id, history, version: history.version_at(self.time)? }))
            .filter(|port| port.version.info.physical_device.is_none() && self.bonds.takes_a_cable(port))
            .filter(|port| plug.names_port(&port.history.name, &port.version.info))
            .collect();
        // An adapter's firmware announces no host's name, and a host may announce another than its agent reports.
        if named.is_empty() {
            let owners = plug.mac.as_deref().and_then(|mac| self.by_mac.get(mac)).into_iter().flatten();
            named.extend(owners.filter(|port| self.bonds.takes_a_cable(port)));
            if named.iter().filter(|port| self.is_present(port)).count() > 1 {
                named.clear();
            }
        }
        named.sort_by_key(|port| std::cmp::Reverse((self.is_present(port), port.version.time)));
        named
    }

    fn watcher_by_description(&self, plug: &CableEnd, hosts: &HostNames, is_duplicate: bool) -> Option<Watched<'a>> {
        let mut words = plug.description.split_whitespace();
        let id = PortId::of(hosts.resolve(words.next()?)?, words.next()?, plug.port);
        let history = self.seen.ports.get(&id)?;
        let version = history.version_at(self.time)?;
        (is_duplicate || version.info.guid.is_none()).then_some(Watched { id, history, version })
    }

    pub(super) fn cabled_link(&self, cable: &Cable, hosts: &HostNames, subnet: usize) -> Link {
        let (mut rate, mut simulated) = (cable.rate.clone(), cable.simulated);
        let ends = cable.ends.iter().map(|plug| {
            let mut end = described_end(plug, hosts);
            let watchers = if plug.kind == NodeKind::Adapter { self.watchers_of(plug, hosts) } else { Vec::new() };
            if let Some(port) = watchers.first() {
                let info = &port.version.info;
                (end.end, end.bond) = (agents_end(port), self.bonds.rdma_port_of(port.id));
                (end.lid, end.lmc) = info.lid.map_or((end.lid, end.lmc), |lid| (Some(lid), info.lmc));
                rate = info.rate.clone().filter(|_| info.state.is_up()).or(rate.take());
                simulated |= self.is_simulated(port);
            }
            end.watchers = watchers.iter().map(|port| port.id).collect();
            end
        });
        let ends = ends.collect();
        let [(a, a_port), (b, b_port)] = cable.sockets();
        let id = crate::topology::stable_hash(&[
            &a.0.to_le_bytes(),
            &a_port.to_le_bytes(),
            &b.0.to_le_bytes(),
            &b_port.to_le_bytes(),
        ]);
        let missing_since = cable.missing_since;
        Link {
            id: LinkId(id),
            former_ids: Vec::new(),
            ends,
            rate,
            peers_rate: None,
            remarks: Default::default(),
            missing_since,
            subnet: Some(subnet),
            simulated,
        }
    }

    pub(super) fn one_ended_link(&self, port: &Watched<'_>, models: &mut HashMap<String, Arc<str>>) -> Link {
        let info = &port.version.info;
        // With no topology, only the same slot of the same model is a peer: a management port may well be slower.
        let model = format!("{} {} {:?}", info.model.as_deref().unwrap_or(""), port.history.name, info.link_layer);
        let end = LinkEnd {
            end: agents_end(port),
            bond: self.bonds.rdma_port_of(port.id),
            kind: NodeKind::Adapter,
            node: None,
            lid: info.lid,
            lmc: info.lmc,
            watchers: vec![port.id],
            model: Some(models.entry(model).or_insert_with_key(|model| model.as_str().into()).clone()),
            can_adapt: false,
            is_on_ethernet_switch: false,
            system: None,
        };
        Link {
            id: LinkId(port.id.0),
            former_ids: Vec::new(),
            ends: vec![end],
            rate: info.rate.clone().filter(|_| info.state.is_up()),
            peers_rate: None,
            remarks: Default::default(),
            missing_since: None,
            subnet: None,
            simulated: self.is_simulated(port),
        }
    }

    fn is_simulated(&self, port: &Watched<'_>) -> bool {
        self.seen.reporters.get(&port.history.reporter).is_some_and(|reporter| reporter.simulated)
    }
}

fn agents_end(port: &Watched<'_>) -> End {
    let (own, bond) = (&*port.history.name, port.version.info.bond.as_ref());
    let (name, port_name) = bond.map_or((own, None), |bond| (&bond.rdma_port, Some(own.device.clone())));
    End {
        node: port.history.reporter.to_string(),
        device: Some(name.device.clone()),
        port: name.port,
        port_name,
        port_label: None,
    }
}

impl CableEnd {
    /// This end as users see it where no agent names its host.
    pub(crate) fn described(&self) -> End {
        described_end(self, &HostNames::default()).end
    }
}

pub(super) fn described_end(plug: &CableEnd, hosts: &HostNames) -> LinkEnd {
    let mut words = plug.description.split_whitespace();
    let interface = plug.interface.as_deref().map(String::from);
    let (node, device) = match (plug.kind, words.next()) {
        (_, None) => (plug.node.to_string(), None),
        (NodeKind::Adapter, _) if interface.is_some() => {
            (hosts.resolve(&plug.description).unwrap_or(&plug.description).to_owned(), interface.clone())
        }
        (NodeKind::Adapter, Some(word)) if NAMES_NO_HOST.is_match(word) && hosts.resolve(word).is_none() => {
            (plug.node.to_string(), Some(word.to_owned()))
        }
        (NodeKind::Adapter, Some(host)) => {
            let device = words.next().filter(|_| words.next().is_none());
            (hosts.resolve(host).unwrap_or(host).to_owned(), device.map(String::from))
        }
        _ => (plug.description.to_string(), None),
    };
    let port_name = interface.filter(|_| plug.kind == NodeKind::Switch);
    let is_on_ethernet_switch = port_name.is_some() && !plug.is_listed_as_infiniband;
    let port_label = plug.label.as_deref().map(String::from);
    LinkEnd {
        end: End { node, device, port: port_name.as_deref().map_or(plug.port, port_number), port_name, port_label },
        is_on_ethernet_switch,
        system: plug.system,
        kind: plug.kind,
        node: Some(plug.node),
        lid: plug.lid,
        lmc: plug.lmc,
        watchers: Vec::new(),
        model: plug.model.map(|model| model.to_string().into()),
        can_adapt: plug.can_adapt(),
        bond: None,
    }
}
