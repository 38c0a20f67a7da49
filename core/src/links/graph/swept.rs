//! Joins the ports that sweepers watch to the cables' ends.

use std::collections::HashMap;

use super::Watched;
use crate::links::{Fabric, Link, LinkEnd, LinkId};
use crate::model::{End, Time};
use crate::telemetry::{Observations, Reporter};
use crate::topology::NodeId;

pub(super) struct SweptPorts<'a> {
    /// The swept ports by node and port number, in sweeper order, each with its sweeper.
    by_socket: HashMap<(NodeId, u32), Vec<(Watched<'a>, &'a Reporter)>>,
    time: Time,
}

impl<'a> SweptPorts<'a> {
    pub fn of(sweepers: impl Iterator<Item = &'a Reporter>, seen: &'a Observations, time: Time) -> SweptPorts<'a> {
        let mut by_socket: HashMap<_, Vec<_>> = HashMap::new();
        for sweeper in sweepers {
            by_socket.reserve(sweeper.ports.len());
            for port in Watched::by(sweeper, seen, time) {
                if let Ok(node) = port.history.name.device.parse() {
                    let ports = by_socket.entry((node, port.history.name.port));
                    ports.or_insert_with(|| Vec::with_capacity(1)).push((port, sweeper));
                }
            }
        }
        SweptPorts { by_socket, time }
    }

    pub fn added_to(&self, mut link: Link) -> Link {
        // An agent reads a rate sooner than a sweeper does, and a sweeper sooner than the next import.
        let has_agent = link.ends.iter().any(|end| !end.watchers.is_empty());
        let mut swept_rate = None;
        for end in &mut link.ends {
            let ports = end.node.and_then(|node| self.by_socket.get(&(node, end.end.port)));
            for (port, sweeper) in ports.into_iter().flatten() {
                end.watchers.push(port.id);
                link.simulated |= sweeper.simulated;
                let info = &port.version.info;
                swept_rate =
                    swept_rate.or(info.rate.as_ref().filter(|_| info.state.is_up() && sweeper.is_reporting(self.time)));
            }
        }
        link.rate = swept_rate.filter(|_| !has_agent).cloned().or(link.rate);
        link
    }

    /// Links for the active switch ports that have no known cable, because the far node has never answered.
    pub fn links_to_unknown_nodes(&self, fabric: &Fabric) -> Vec<Link> {
        let firsts = self.by_socket.iter().filter_map(|(socket, ports)| Some((socket, &ports.first()?.0)));
        let is_loose = |port: &Watched<'_>| port.version.info.state.is_up() && fabric.link_of_port(port.id).is_none();
        let mut loose: Vec<_> = firsts.filter(|(_, port)| is_loose(port)).collect();
        loose.sort_unstable_by_key(|(socket, _)| *socket);
        let link = |((node, number), port): (&(NodeId, u32), &Watched<'_>)| {
            let sibling = &fabric.links[*fabric.links_of_switch(*node).first()?];
            let (_, switch) = sibling.switches().find(|(id, _)| id == node)?;
            let end = LinkEnd {
                end: End { port: *number, ..switch.end.unlabelled() },
                watchers: Vec::new(),
                ..switch.clone()
            };
            Some(self.added_to(Link {
                id: LinkId(port.id.0),
                former_ids: Vec::new(),
                ends: vec![end],
                rate: port.version.info.rate.clone(),
                missing_since: None,
                ..sibling.clone()
            }))
        };
        loose.into_iter().filter_map(link).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::links::testing::Site;
    use crate::model::{Guid, HostInfo, PortInfo, PortState, Rate};
    use crate::telemetry::PortId;
    use crate::wire::{Batch, PortReading, Snapshot};

    #[test]
    fn a_sweeper_adds_watchers_and_is_no_host() {
        let mut site = Site::new(2, 1);
        let port = |(guid, port, state)| {
            let snapshot = Snapshot { info: PortInfo { state, ..PortInfo::default() }, ..Snapshot::default() };
            let (device, snapshot) = (Guid(guid).to_string(), Some(Box::new(snapshot)));
            PortReading { device, port, since: None, changes: Default::default(), snapshot }
        };
        let (up, down) = (PortState::Active, PortState::Down);
        let ports = [(0x110, 1, up), (0xa001, 1, up), (0xa001, 7, down), (0xa001, 8, up)].map(port).into();
        let host = Some(HostInfo { sweeps: true, ..HostInfo::default() });
        site.seen.add_batch("n1.sweep", &Batch { time: site.now, host, ports, ..Batch::default() });
        let fabric = site.fabric();
        let swept = |guid| PortId::of("n1.sweep", &Guid(guid).to_string(), 1);
        let link = &fabric.links[fabric.links_of_host(fabric.hosts.resolve("n1.local").unwrap())[0]];
        assert_eq!(link.name(), "n1 mlx5_0:1 ↔ leaf1 port 1");
        assert_eq!(link.ends[0].watchers, [PortId::of("n1", "mlx5_0", 1), swept(0x110)]);
        assert_eq!(link.ends[1].watchers, [swept(0xa001)]);
        let one_ended = fabric.links.iter().filter(|link| link.ends.len() == 1);
        assert_eq!(one_ended.map(|link| link.name()).collect::<Vec<_>>(), ["leaf1 port 8"]);
    }

    #[test]
    fn a_link_between_switches_has_the_rate_that_a_running_sweeper_read() {
        let mut site = Site::new(8, 1);
        let trunk = site.fabric().links.into_iter().find(|link| link.host().is_none()).unwrap();
        let (node, end) = trunk.switches().next().unwrap();
        let info = PortInfo { state: PortState::Active, rate: Rate::from_lanes(1, "HDR"), ..PortInfo::default() };
        let (device, snapshot) = (node.to_string(), Some(Box::new(Snapshot { info, ..Snapshot::default() })));
        let ports =
            vec![PortReading { device, port: end.end.port, since: None, changes: Default::default(), snapshot }];
        let host = Some(HostInfo { sweeps: true, ..HostInfo::default() });
        site.seen.add_batch("n1.sweep", &Batch { time: site.now, host, ports, ..Batch::default() });
        assert_eq!(site.fabric().link_with_id(trunk.id).unwrap().rate, Rate::from_lanes(1, "HDR"));
        site.pass(crate::model::HOUR);
        assert_eq!(site.fabric().link_with_id(trunk.id).unwrap().rate, trunk.rate);
    }
}
