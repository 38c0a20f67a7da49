//! The links of a site at one time: the cabling, joined with the ports that agents watch.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::paths::Routing;
use super::swept::Swept;
use super::wiring::port_number;
use super::{Cable, Cabling, NodeId, NodeKind, Observations, Plug, PortHistory, PortId, PortVersion, Reporter};
use crate::model::{End, Guid, HostNames, Rate, Time};

/// The same for as long as a cable joins the same two ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct LinkId(pub u64);

impl fmt::Display for LinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// A position in [`Fabric::links`].
pub type LinkIndex = usize;

#[derive(Clone, Debug)]
pub struct LinkEnd {
    pub end: End,
    pub kind: NodeKind,
    /// Absent on a port that no topology lists.
    pub node: Option<NodeId>,
    pub lid: Option<u32>,
    pub lmc: u8,
    /// The names under which this port has been watched: agents' before sweepers', and the present one first.
    pub watchers: Vec<PortId>,
    /// What its hardware is, as far as that decides its speed.
    pub(super) model: Option<Arc<str>>,
    /// What the chips of one chassis share.
    pub(super) system: Option<Guid>,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub id: LinkId,
    /// One where the far end is unknown. An adapter's end comes first.
    pub ends: Vec<LinkEnd>,
    pub rate: Option<Rate>,
    /// What its peers run at, where that is faster.
    pub peers_rate: Option<Rate>,
    /// Empty until [`super::Expectations`] are applied.
    pub remarks: super::Remarks,
    pub missing_since: Option<Time>,
    /// Absent on Ethernet, where leaves may be joined by cables that no import listed.
    pub subnet: Option<usize>,
    pub simulated: bool,
}

impl LinkEnd {
    /// Its port, as each of its watchers saw it.
    pub fn ports<'a>(&'a self, seen: &'a Observations) -> impl Iterator<Item = &'a PortHistory> {
        self.watchers.iter().filter_map(|id| seen.ports.get(id))
    }
}

impl Link {
    pub fn public_ends(&self) -> Vec<End> {
        self.ends.iter().map(|end| end.end.clone()).collect()
    }

    pub fn name(&self) -> String {
        End::join(&self.public_ends())
    }

    pub fn host(&self) -> Option<&str> {
        self.ends.iter().find(|end| end.kind == NodeKind::Adapter).map(|end| end.end.node.as_str())
    }

    pub fn switches(&self) -> impl Iterator<Item = (NodeId, &LinkEnd)> {
        self.ends.iter().filter(|end| end.kind == NodeKind::Switch).filter_map(|end| Some((end.node?, end)))
    }
}

#[derive(Debug, Default)]
pub struct Fabric {
    pub links: Vec<Link>,
    /// Every host with an agent or an adapter in the topology.
    pub hosts: HostNames,
    /// Hosts' ends of Ethernet cables that are no links, since the host's agent has no such RDMA port.
    pub unmatched_ports: Vec<End>,
    pub(super) routing: Routing,
    by_host: HashMap<String, Vec<LinkIndex>>,
    by_switch: HashMap<NodeId, Vec<LinkIndex>>,
    by_watcher: HashMap<PortId, LinkIndex>,
}

/// A watched port as it was at the fabric's time.
#[derive(Clone, Copy)]
pub(super) struct Watched<'a> {
    pub id: PortId,
    pub history: &'a PortHistory,
    pub version: &'a PortVersion,
}

impl<'a> Watched<'a> {
    /// A virtual function is no port of its own.
    pub(super) fn by(reporter: &'a Reporter, seen: &'a Observations, time: Time) -> impl Iterator<Item = Watched<'a>> {
        let watched = move |id: &PortId| {
            let history = seen.ports.get(id)?;
            Some(Watched { id: *id, history, version: history.version_at(time)? })
        };
        reporter.ports.iter().filter_map(watched).filter(|port| port.version.info.physical_device.is_none())
    }
}

impl Fabric {
    pub fn build(cabling: &Cabling, seen: &Observations, time: Time) -> Fabric {
        let mut reporters: Vec<_> = seen.reporters.iter().collect();
        reporters.sort_unstable_by_key(|(name, _)| *name);
        let (mut sweepers, agents): (Vec<_>, Vec<_>) = reporters.into_iter().partition(|(_, it)| it.sweeps());
        sweepers.sort_by_key(|(_, sweeper)| !sweeper.is_reporting(time));
        let mut watched = Vec::new();
        for (_, agent) in agents {
            let first = watched.len();
            watched.extend(Watched::by(agent, seen, time));
            watched[first..].sort_unstable_by_key(|port| &port.history.name);
        }
        let swept = Swept::of(sweepers.into_iter().map(|(_, sweeper)| sweeper), seen, time);
        let hosts = seen.reporters.iter().filter(|(_, reporter)| !reporter.sweeps()).map(|(name, _)| &**name).collect();
        let (links, by_watcher) = (Vec::with_capacity(cabling.cables.len()), HashMap::with_capacity(seen.ports.len()));
        let mut fabric = Fabric { hosts, links, by_watcher, ..Fabric::default() };
        let joiner = Joiner::new(&watched, seen, time);
        fabric.routing = Routing::at(time);
        let subnets = cabling.subnets();
        let (wired, discovered): (Vec<_>, Vec<_>) =
            cabling.cables.iter().partition(|it| it.ends[0].interface.is_some());
        for cable in discovered {
            let link = joiner.cabled_link(cable, &fabric.hosts, subnets[&cable.ends[0].node]);
            fabric.add(swept.added_to(link));
        }
        for link in swept.links_to_unknown_nodes(&fabric) {
            fabric.add(link);
        }
        for cable in wired {
            fabric.add_wired(Link { subnet: None, ..joiner.cabled_link(cable, &fabric.hosts, 0) }, seen);
        }
        for port in &watched {
            let is_in_use = port.history.was_ever_up && !port.version.info.gone;
            if is_in_use && !fabric.by_watcher.contains_key(&port.id) {
                fabric.add(joiner.one_ended_link(port));
            }
        }
        for host in fabric.by_host.keys() {
            fabric.hosts.insert(host);
        }
        super::peers::mark_slow_links(&mut fabric.links);
        fabric
    }

    /// Lists and LLDP also name management ports, and ports that another cable has under another name.
    fn add_wired(&mut self, link: Link, seen: &Observations) {
        let has_agent = |end: &LinkEnd| seen.ports_of(&end.end.node).next().is_some();
        let is_unmatched = |end: &&LinkEnd| end.kind == NodeKind::Adapter && end.watchers.is_empty() && has_agent(end);
        if let Some(end) = link.ends.iter().find(is_unmatched) {
            self.unmatched_ports.push(end.end.clone());
        } else if !link.ends.iter().flat_map(|end| &end.watchers).any(|id| self.by_watcher.contains_key(id)) {
            self.add(link);
        }
    }

    fn add(&mut self, link: Link) {
        let index = self.links.len();
        for end in &link.ends {
            self.by_watcher.extend(end.watchers.iter().map(|watcher| (*watcher, index)));
            match (end.kind, end.node) {
                (NodeKind::Adapter, _) => self.by_host.entry(end.end.node.clone()).or_default().push(index),
                (NodeKind::Switch, Some(node)) => self.by_switch.entry(node).or_default().push(index),
                _ => {}
            }
        }
        self.links.push(link);
    }

    /// `host` as [`Fabric::hosts`] resolves it.
    pub fn links_of_host(&self, host: &str) -> &[LinkIndex] {
        self.by_host.get(host).map_or(&[], Vec::as_slice)
    }

    pub fn links_of_switch(&self, switch: NodeId) -> &[LinkIndex] {
        self.by_switch.get(&switch).map_or(&[], Vec::as_slice)
    }

    pub fn link_of_port(&self, port: PortId) -> Option<LinkIndex> {
        self.by_watcher.get(&port).copied()
    }
}

/// Finds the watchers of each plug.
struct Joiner<'a> {
    by_guid: HashMap<Guid, Vec<Watched<'a>>>,
    seen: &'a Observations,
    time: Time,
}

impl<'a> Joiner<'a> {
    fn new(watched: &[Watched<'a>], seen: &'a Observations, time: Time) -> Joiner<'a> {
        let mut by_guid: HashMap<Guid, Vec<Watched<'a>>> = HashMap::new();
        for port in watched {
            if let Some(guid) = port.version.info.guid {
                by_guid.entry(guid).or_default().push(*port);
            }
        }
        Joiner { by_guid, seen, time }
    }

    fn is_present(&self, port: &Watched<'_>) -> bool {
        let is_heard =
            self.seen.reporters.get(&port.history.reporter).is_some_and(|agent| agent.is_reporting(self.time));
        is_heard && !port.version.info.gone && port.version.time <= self.time
    }

    fn watchers_of(&self, plug: &Plug, hosts: &HostNames) -> Vec<Watched<'a>> {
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

    fn watchers_by_interface(&self, plug: &Plug, hosts: &HostNames) -> Vec<Watched<'a>> {
        let ports = hosts.resolve(&plug.description).into_iter().flat_map(|host| self.seen.ports_of(host));
        let mut named: Vec<Watched<'a>> = ports
            .filter_map(|(id, history)| Some(Watched { id, history, version: history.version_at(self.time)? }))
            .filter(|port| port.version.info.physical_device.is_none())
            .filter(|port| plug.names_port(&port.history.name, &port.version.info))
            .collect();
        named.sort_by_key(|port| std::cmp::Reverse((self.is_present(port), port.version.time)));
        named
    }

    fn watcher_by_description(&self, plug: &Plug, hosts: &HostNames, is_duplicate: bool) -> Option<Watched<'a>> {
        let mut words = plug.description.split_whitespace();
        let id = PortId::of(hosts.resolve(words.next()?)?, words.next()?, plug.port);
        let history = self.seen.ports.get(&id)?;
        let version = history.version_at(self.time)?;
        (is_duplicate || version.info.guid.is_none()).then_some(Watched { id, history, version })
    }

    fn cabled_link(&self, cable: &Cable, hosts: &HostNames, subnet: usize) -> Link {
        let (mut rate, mut simulated) = (cable.rate.clone(), cable.simulated);
        let ends = cable.ends.iter().map(|plug| {
            let mut end = described_end(plug, hosts);
            let watchers = if plug.kind == NodeKind::Adapter { self.watchers_of(plug, hosts) } else { Vec::new() };
            if let Some(port) = watchers.first() {
                let info = &port.version.info;
                end.end = agents_end(port);
                (end.lid, end.lmc) = info.lid.map_or((end.lid, end.lmc), |lid| (Some(lid), info.lmc));
                rate = info.rate.clone().filter(|_| info.state.is_up()).or(rate.take());
                simulated |= self.is_simulated(port);
            }
            end.watchers = watchers.iter().map(|port| port.id).collect();
            end
        });
        let ends = ends.collect();
        let [(a, a_port), (b, b_port)] = cable.sockets();
        let id =
            super::stable_hash(&[&a.0.to_le_bytes(), &a_port.to_le_bytes(), &b.0.to_le_bytes(), &b_port.to_le_bytes()]);
        let missing_since = cable.missing_since;
        Link {
            id: LinkId(id),
            ends,
            rate,
            peers_rate: None,
            remarks: Default::default(),
            missing_since,
            subnet: Some(subnet),
            simulated,
        }
    }

    fn one_ended_link(&self, port: &Watched<'_>) -> Link {
        let info = &port.version.info;
        // With no topology, only the same slot of the same model is a peer: a management port may well be slower.
        let model = format!("{} {} {:?}", info.model.as_deref().unwrap_or(""), port.history.name, info.link_layer);
        let end = LinkEnd {
            end: agents_end(port),
            kind: NodeKind::Adapter,
            node: None,
            lid: info.lid,
            lmc: info.lmc,
            watchers: vec![port.id],
            model: Some(model.into()),
            system: None,
        };
        Link {
            id: LinkId(port.id.0),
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
    let name = &port.history.name;
    End { node: port.history.reporter.to_string(), device: Some(name.device.clone()), port: name.port, port_name: None }
}

fn described_end(plug: &Plug, hosts: &HostNames) -> LinkEnd {
    let mut words = plug.description.split_whitespace();
    let interface = plug.interface.as_deref().map(String::from);
    let (node, device) = match (plug.kind, words.next()) {
        (_, None) => (plug.node.to_string(), None),
        (NodeKind::Adapter, _) if interface.is_some() => {
            (hosts.resolve(&plug.description).unwrap_or(&plug.description).to_owned(), interface.clone())
        }
        (NodeKind::Adapter, Some(host)) => {
            // A factory description such as "MT4119 ConnectX5 Mellanox Technologies" names no device.
            let device = words.next().filter(|_| words.next().is_none());
            (hosts.resolve(host).unwrap_or(host).to_owned(), device.map(String::from))
        }
        _ => (plug.description.to_string(), None),
    };
    let port_name = interface.filter(|_| plug.kind == NodeKind::Switch);
    LinkEnd {
        end: End { node, device, port: port_name.as_deref().map_or(plug.port, port_number), port_name },
        system: plug.system,
        kind: plug.kind,
        node: Some(plug.node),
        lid: plug.lid,
        lmc: plug.lmc,
        watchers: Vec::new(),
        model: plug.model.map(|model| model.to_string().into()),
    }
}

#[cfg(test)]
mod tests {
    use crate::fabric::testing::Site;
    use crate::model::{Guid, PortState};

    fn names(site: &Site) -> Vec<String> {
        site.fabric().links.iter().filter(|link| link.host().is_some()).map(|link| link.name()).collect()
    }

    #[test]
    fn an_agents_name_replaces_a_factory_description() {
        let mut site = Site::new(2, 1);
        site.cabling.cables[0].ends[0].description = "MT4119 ConnectX5 Mellanox Technologies".into();
        assert_eq!(names(&site), ["n1 mlx5_0:1 ↔ leaf1 port 1", "n2 mlx5_0:1 ↔ leaf1 port 2"]);
    }

    #[test]
    fn a_duplicated_guid_falls_back_to_the_description() {
        let mut site = Site::new(2, 1);
        site.change("n2", 0, |info| info.guid = Some(Guid(0x110)));
        assert_eq!(names(&site)[0], "n1 mlx5_0:1 ↔ leaf1 port 1");
        assert_eq!(site.fabric().links[0].ends[0].watchers.len(), 1);
    }

    #[test]
    fn without_a_topology_each_used_port_is_a_link_with_one_end() {
        let mut site = Site::with_ports(1, 2, |_, rail, info| info.state = [PortState::Active, PortState::Down][rail]);
        site.cabling.cables.clear();
        assert_eq!(names(&site), ["n1 mlx5_0:1"]);
    }
}
