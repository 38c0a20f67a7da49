//! Finds the hosts, switches and ports that a word from a log, a label or a command line could mean.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr};

use crate::links::{Fabric, LinkEnd, LinkIndex};
use crate::model::{Guid, Hostlist, PortInfo};
use crate::telemetry::Observations;
use crate::topology::{NodeId, NodeKind};

/// Fewer hex digits are far more often a job's id or a LID.
const SHORTEST_GUID: usize = 12;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Matches {
    pub hosts: BTreeSet<String>,
    /// The members of a hostlist that are no known host.
    pub unknown_hosts: Vec<String>,
    /// The matching switches, each with its name.
    pub switches: BTreeMap<NodeId, String>,
    /// A link, with the position of the end that has this GUID, LID or address.
    pub ports: Vec<(LinkIndex, usize)>,
}

impl Matches {
    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.unknown_hosts.is_empty() && self.switches.is_empty() && self.ports.is_empty()
    }
}

/// The ways in which a word can be parsed as an address.
struct Address {
    guid: Option<Guid>,
    lid: Option<u32>,
    gid: Option<Ipv6Addr>,
}

/// `text` is in lower case.
pub(super) fn guid(text: &str) -> Option<Guid> {
    // ibnetdiscover writes a GUID as S-… or H-….
    let digits = ["s-", "h-", "guid "].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    digits.parse().ok().filter(|_| digits.len() >= SHORTEST_GUID)
}

impl Address {
    fn of(text: &str) -> Address {
        let number = text.strip_prefix("lid").unwrap_or(text).trim_start_matches([' ', '=', ':']);
        Address {
            guid: guid(text),
            lid: number.strip_prefix("0x").map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16)).ok(),
            gid: text.parse().ok().map(|address| match address {
                IpAddr::V4(address) => address.to_ipv6_mapped(),
                IpAddr::V6(address) => address,
            }),
        }
    }

    fn is_any(&self) -> bool {
        self.guid.is_some() || self.lid.is_some() || self.gid.is_some()
    }

    fn is_among(&self, first: Option<u32>, lmc: u8) -> bool {
        self.lid.zip(first).is_some_and(|(lid, first)| lid >= first && u64::from(lid - first) < 1 << lmc.min(7))
    }

    fn is_of_end(&self, end: &LinkEnd) -> bool {
        self.guid.is_some() && end.node == self.guid || self.is_among(end.lid, end.lmc)
    }

    fn is_of_port(&self, port: &PortInfo) -> bool {
        self.guid.is_some() && [port.guid, port.node_guid].contains(&self.guid)
            || self.gid.is_some_and(|gid| port.gids.contains(&gid))
    }
}

impl Fabric {
    /// Everything that has `text` as its whole name or as an address.
    pub fn look_up(&self, seen: &Observations, text: &str) -> Matches {
        let lower = text.trim().to_lowercase();
        let (mut found, address) = (Matches::default(), Address::of(&lower));
        if let Ok(list) = text.trim().parse::<Hostlist>() {
            for name in list.iter() {
                match self.hosts.resolve(&name) {
                    Some(host) => _ = found.hosts.insert(host.into()),
                    None if list.len() > 1 => found.unknown_hosts.push(name),
                    None => {}
                }
            }
        }
        for (index, position, end) in self.each_end() {
            let mut ports = end.ports(seen).filter_map(|port| port.versions.last());
            if let (NodeKind::Switch, Some(node)) = (end.kind, end.node) {
                let names = [end.end.node.as_str(), self.switch_label(node)];
                let is_meant = address.is_of_end(end) || names.iter().any(|name| name.eq_ignore_ascii_case(&lower));
                found.switches.extend(is_meant.then(|| (node, end.end.node.clone())));
            } else if address.is_any() && (address.is_of_end(end) || ports.any(|it| address.is_of_port(&it.info))) {
                found.ports.push((index, position));
            }
        }
        // "lid 26" also reads as a list of two hosts.
        if !found.ports.is_empty() || !found.switches.is_empty() {
            found.unknown_hosts.clear();
        }
        found
    }

    /// The hosts and switches whose names contain `text`.
    pub fn names_with(&self, text: &str) -> Matches {
        let (mut found, part) = (Matches::default(), text.trim().to_lowercase());
        for (.., end) in self.each_end().filter(|(.., end)| end.end.node.to_lowercase().contains(&part)) {
            match (end.kind, end.node) {
                (NodeKind::Switch, Some(node)) => _ = found.switches.insert(node, end.end.node.clone()),
                (NodeKind::Adapter, _) => _ = found.hosts.insert(end.end.node.clone()),
                _ => {}
            }
        }
        found
    }

    pub(super) fn each_end(&self) -> impl Iterator<Item = (LinkIndex, usize, &LinkEnd)> {
        let links = self.links.iter().enumerate();
        links.flat_map(|(index, link)| link.ends.iter().enumerate().map(move |(position, end)| (index, position, end)))
    }
}

#[cfg(test)]
mod tests {
    use crate::links::testing::Site;

    fn found(text: &str) -> Vec<String> {
        let site = Site::with_ports(4, 2, |host, rail, info| {
            info.gids = vec![std::net::Ipv4Addr::new(10, rail as u8, 0, host as u8).to_ipv6_mapped()];
        });
        let fabric = site.fabric();
        let found = fabric.look_up(&site.seen, text);
        let ports = found.ports.iter().map(|(link, end)| fabric.links[*link].ends[*end].end.to_string());
        let unknown = found.unknown_hosts.iter().map(|host| format!("no {host}"));
        found.hosts.iter().chain(found.switches.values()).cloned().chain(ports).chain(unknown).collect()
    }

    #[test]
    fn each_spelling_of_an_address_finds_its_port() {
        for text in ["203", "LID 203", "lid=0xcb", "0x0000000000000131", "0000:0000:0000:0131", "10.1.0.3"] {
            assert_eq!(found(text), ["n3 mlx5_1:1"], "{text}");
        }
        assert_eq!(found("S-000000000000a002"), ["leaf2"]);
        assert_eq!(found("a002"), [""; 0], "too short to be a GUID");
    }

    #[test]
    fn a_hostlist_gives_the_known_and_the_unknown() {
        assert_eq!(found("n[3-5]"), ["n3", "n4", "no n5"]);
        assert_eq!(found(" N1.cluster "), ["n1"]);
        assert_eq!(found("SPINE1"), ["spine1"]);
    }

    #[test]
    fn part_of_a_name_finds_all_that_hold_it() {
        let found = Site::new(4, 1).fabric().names_with("Leaf");
        assert_eq!(Vec::from_iter(found.switches.into_values()), ["leaf1", "leaf2"]);
    }
}
