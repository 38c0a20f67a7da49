//! Joins a host's backfilled history to its links. node_exporter gives no GUID, so ports are matched by name.

use super::Watched;
use crate::links::{Fabric, Link, LinkEnd, LinkId};
use crate::model::{End, PortName, Time};
use crate::telemetry::{Observations, PortId, Reporter};
use crate::topology::NodeKind;

impl Fabric {
    pub(super) fn add_history(&mut self, name: &str, history: &Reporter, seen: &Observations, time: Time) {
        let Some(host) = crate::backfill::host_of(name) else { return };
        let host = self.hosts.resolve(host).unwrap_or(host).to_owned();
        let mut ports: Vec<Watched<'_>> =
            Watched::by(history, seen, time).filter(|it| it.history.was_ever_up).collect();
        ports.sort_unstable_by_key(|port| &port.history.name);
        let links = self.links_of_host(&host).to_vec();
        let has_agent =
            links.iter().any(|index| self.links[*index].watchers(seen).any(|(_, port, _)| *port.reporter == host));
        for port in &ports {
            let name = &*port.history.name;
            // A description such as `n01 HCA-1` names no device, but one port and one cable must belong together.
            let is_only = ports.len() == 1 && links.len() == 1 && !has_agent;
            let is_it = |at: &LinkEnd| {
                at.host() == Some(host.as_str())
                    && (is_only || at.end.device.as_ref() == Some(&name.device) && at.end.port == name.port)
            };
            match links.iter().find_map(|index| Some((*index, self.links[*index].ends.iter().position(is_it)?))) {
                Some((index, end)) => {
                    self.links[index].ends[end].watchers.push(port.id);
                    self.by_watcher.insert(port.id, index);
                }
                // An agent knows which of its host's ports are cables, and which are virtual functions.
                None if has_agent => {}
                None => {
                    let rate = port.version.info.rate.clone().filter(|_| history.is_reporting(time));
                    self.add(Link { rate, ..link_of(&host, name, port.id) });
                    self.hosts.insert(&host);
                }
            }
        }
    }
}

/// It has the id that it will have once the host's agent reports the port.
fn link_of(host: &str, name: &PortName, watcher: PortId) -> Link {
    let end = LinkEnd {
        end: End { node: host.into(), device: Some(name.device.clone()), port: name.port, ..End::default() },
        bond: None,
        kind: NodeKind::Adapter,
        node: None,
        lid: None,
        lmc: 0,
        watchers: vec![watcher],
        model: None,
        can_adapt: false,
        is_on_ethernet_switch: false,
        system: None,
    };
    Link {
        id: LinkId(PortId::of(host, &name.device, name.port).0),
        former_ids: Vec::new(),
        ends: vec![end],
        rate: None,
        peers_rate: None,
        remarks: Default::default(),
        missing_since: None,
        subnet: None,
        simulated: false,
    }
}
