//! The links of a site at one time: the cabling, joined with the ports that agents watch.

mod backfilled;
mod bonds;
mod joiner;
pub mod link;
mod link_names;
mod listed;
pub mod lookup;
mod polled;
mod steady;
mod swept;
pub mod switch_names;

use crate::topology::Cable;
use std::collections::HashMap;
use std::sync::OnceLock;

use joiner::Joiner;
use listed::DiscoveredNames;
use polled::PolledPorts;
use swept::SweptPorts;

use super::paths::Routing;
use super::{Link, LinkEnd, LinkIndex};
use crate::links::LinkId;
use crate::model::{End, HostNames, Time};
use crate::telemetry::{Observations, PortHistory, PortId, PortMap, PortVersion, Reporter};
use crate::topology::{Cabling, NodeId, NodeKind};

#[derive(Debug, Default)]
pub struct Fabric {
    pub links: Vec<Link>,
    /// Every host with an agent or an adapter in the topology.
    pub hosts: HostNames,
    /// Host ends of Ethernet cables that are not links, because the host's agent reports no such RDMA port.
    pub unmatched_ports: Vec<End>,
    pub(in crate::links) routing: Routing,
    by_host: HashMap<String, Vec<LinkIndex>>,
    by_switch: HashMap<NodeId, Vec<LinkIndex>>,
    by_watcher: PortMap<LinkIndex>,
    switch_labels: OnceLock<HashMap<NodeId, String>>,
    /// Each LID of an adapter, with its link and its position in that link's ends. Sorted.
    lids: OnceLock<Vec<(u32, LinkIndex, usize)>>,
    /// The members' links, by their RDMA port.
    by_bond: HashMap<PortId, Vec<LinkIndex>>,
}

/// A watched port as it was at the fabric's time.
#[derive(Clone, Copy)]
pub(in crate::links) struct Watched<'a> {
    pub id: PortId,
    pub history: &'a PortHistory,
    pub version: &'a PortVersion,
}

impl<'a> Watched<'a> {
    /// The ports that `reporter` watches. Virtual functions are left out.
    pub(in crate::links) fn by(
        reporter: &'a Reporter,
        seen: &'a Observations,
        time: Time,
    ) -> impl Iterator<Item = Watched<'a>> {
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
        sweepers.sort_by_key(|(_, sweeper)| (!sweeper.is_reporting(time), sweeper.is_backfilled()));
        let histories: Vec<_> = sweepers.extract_if(.., |(name, _)| crate::backfill::host_of(name).is_some()).collect();
        let mut watched = Vec::new();
        for (_, agent) in agents {
            let first = watched.len();
            watched.extend(Watched::by(agent, seen, time));
            watched[first..].sort_unstable_by_key(|port| &port.history.name);
        }
        let mut polled = PolledPorts::of(sweepers.iter().map(|(_, poller)| *poller), seen, time);
        let swept = SweptPorts::of(sweepers.into_iter().map(|(_, sweeper)| sweeper), seen, time);
        let hosts = seen.reporters.iter().filter(|(_, reporter)| !reporter.sweeps()).map(|(name, _)| &**name).collect();
        let links = Vec::with_capacity(cabling.cables.len().max(watched.len()));
        let by_watcher = PortMap::with_capacity_and_hasher(seen.ports.len(), Default::default());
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
        let is_infiniband = |cable: &Cable| cable.ends[0].is_listed_as_infiniband;
        let names = wired.iter().any(|it| is_infiniband(it)).then(|| DiscoveredNames::of(&fabric.links));
        for cable in wired {
            let link = polled.added_to(Link { subnet: None, ..joiner.cabled_link(cable, &fabric.hosts, 0) });
            match names.as_ref().filter(|_| is_infiniband(cable)).and_then(|names| names.find(&link)) {
                Some(known) => fabric.links[known].former_ids.push(link.id),
                None => fabric.add_wired(link, seen),
            }
        }
        for link in polled.links_to_unknown_nodes(&fabric) {
            fabric.add(link);
        }
        let mut models = HashMap::new();
        for port in &watched {
            if joiner.is_in_use(port) && !fabric.by_watcher.contains_key(&port.id) {
                fabric.add(joiner.one_ended_link(port, &mut models));
            }
        }
        // A server's memory peaks here, while it still holds the last graph.
        drop((joiner, watched));
        for host in fabric.by_host.keys() {
            fabric.hosts.insert(host);
        }
        for (name, history) in histories {
            fabric.add_history(name, history, seen, time);
        }
        super::expected::peers::mark_slow_links(&mut fabric.links);
        fabric
    }

    /// Lists and LLDP also name management ports, and ports that another cable has under another name.
    fn add_wired(&mut self, link: Link, seen: &Observations) {
        let has_agent = |end: &LinkEnd| seen.ports_of(&end.end.node).next().is_some();
        let is_unmatched = |end: &&LinkEnd| end.kind == NodeKind::Adapter && end.watchers.is_empty() && has_agent(end);
        if let Some(end) = link.ends.iter().find(is_unmatched) {
            self.unmatched_ports.push(end.end.clone());
        } else if let Some(known) = link.ends.iter().flat_map(|end| &end.watchers).find_map(|id| self.link_of_port(*id))
        {
            self.links[known].former_ids.push(link.id);
        } else {
            self.add(link);
        }
    }

    fn add(&mut self, link: Link) {
        let index = self.links.len();
        for end in &link.ends {
            self.by_watcher.extend(end.watchers.iter().map(|watcher| (*watcher, index)));
            if let Some(bond) = end.bond {
                self.by_bond.entry(bond).or_default().push(index);
            }
            match (end.kind, end.node) {
                (NodeKind::Adapter, _) if end.host().is_some() => {
                    self.by_host.entry(end.end.node.clone()).or_default().push(index)
                }
                (NodeKind::Switch, Some(node)) => self.by_switch.entry(node).or_default().push(index),
                _ => {}
            }
        }
        self.links.push(link);
    }

    /// The links of a host. `host` must be spelt as [`Fabric::hosts`] resolves it.
    pub fn links_of_host(&self, host: &str) -> &[LinkIndex] {
        self.by_host.get(host).map_or(&[], Vec::as_slice)
    }

    /// The links between switches that run slower than they should.
    pub fn slow_trunks(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| link.is_slow() && link.host().is_none())
    }

    pub fn links_of_switch(&self, switch: NodeId) -> &[LinkIndex] {
        self.by_switch.get(&switch).map_or(&[], Vec::as_slice)
    }

    /// The link that has this id, or had it before an import.
    pub fn link_with_id(&self, id: LinkId) -> Option<&Link> {
        let by_former_id = || self.links.iter().find(|link| link.ids().any(|own| own == id));
        self.links.iter().find(|link| link.id == id).or_else(by_former_id)
    }

    /// The adapters that answer to a LID, in any subnet: each one's link, and its position in that link's ends.
    pub fn adapters_with_lid(&self, lid: u32) -> impl Iterator<Item = (LinkIndex, usize)> {
        let lids = self.lids.get_or_init(|| {
            let mut lids = Vec::new();
            for (link, position, end) in self.each_end().filter(|(.., end)| end.kind == NodeKind::Adapter) {
                let Some(first) = end.lid.filter(|first| *first != 0) else { continue };
                lids.extend((first..first.saturating_add(1 << end.lmc.min(7))).map(|lid| (lid, link, position)));
            }
            lids.sort_unstable();
            lids
        });
        let from_first = lids[lids.partition_point(|(held, ..)| *held < lid)..].iter();
        from_first.take_while(move |(held, ..)| *held == lid).map(|(_, link, end)| (*link, *end))
    }

    pub fn link_of_port(&self, port: PortId) -> Option<LinkIndex> {
        self.by_watcher.get(&port).copied()
    }
}

#[cfg(test)]
mod tests {
    use crate::links::testing::Site;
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
