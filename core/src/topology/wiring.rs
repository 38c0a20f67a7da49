//! Ethernet cables, which are known by names where InfiniBand has GUIDs.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::formats::pattern;
use super::{Cable, CableEnd, Cabling, NodeKind};
use crate::model::{Guid, PortInfo, PortName, short_name};

/// One end of a cable, as a cabling list or LLDP names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WireEnd {
    pub node: String,
    pub interface: String,
    /// Host or switch, if the file says which.
    #[serde(deserialize_with = "crate::model::newer::if_known", skip_serializing_if = "Option::is_none")]
    pub kind: Option<NodeKind>,
    /// The file says so. Otherwise the cable is taken for Ethernet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_infiniband: bool,
    /// The port's MAC address, if LLDP gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<String>,
}

pub type Wire = [WireEnd; 2];

static HOST_INTERFACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:eth\d+(?:\.\d+)?$|(?i:en[opsx]\w|em\d|p\d+p\d|bond|mlx|roce|rdma|rxe|siw|irdma|bnxt|ionic|ib[p\d]|hsn|nic|rail))",
    )
});
static SWITCH_INTERFACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:(?i:swp|ethernet|port) ?\d|Eth?\d|\d+$|.*\d/\d)"));
static MANAGEMENT_INTERFACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:eth0$|(?i:mgmt|management|ma\d|fxp\d|me\d|em\d|vme))"));

/// What an interface's name says of its node.
pub(crate) fn kind_by_interface(interface: &str) -> Option<NodeKind> {
    let is_host = HOST_INTERFACE.is_match(interface).then_some(NodeKind::Adapter);
    is_host.or_else(|| SWITCH_INTERFACE.is_match(interface).then_some(NodeKind::Switch))
}

/// Whether a switch has this interface for its management, and not for the fabric.
pub fn is_management_port(interface: &str) -> bool {
    MANAGEMENT_INTERFACE.is_match(interface)
}

/// Whether the name is that of a port on a switch's front panel: no port channel, VLAN, subinterface or host's device.
pub fn is_front_port(interface: &str) -> bool {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i:etp\d|[\w-]*gig)"));
    let is_named_so = kind_by_interface(interface) == Some(NodeKind::Switch) || NAMED.is_match(interface);
    is_named_so && !interface.contains('.') && !is_management_port(interface)
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty())
}

/// The port's number on its card: 7 of `swp7`, `swp7s1` and `Ethernet1/7`.
pub(crate) fn port_number(interface: &str) -> u32 {
    let on_card = interface.split('/').nth(1).filter(|_| interface.matches('/').count() == 1);
    let last = || interface.rsplit('/').next().unwrap_or(interface);
    numbers(on_card.unwrap_or_else(last)).next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

/// One spelling for `Ethernet1/7`, `Eth1/7` and `1/7`, and for `swp7` and `7`. `Gi1/7` and `Te1/7` stay apart.
pub fn canonical_port(interface: &str) -> String {
    let lower = interface.to_lowercase();
    let prefix = lower.split(|c: char| c.is_ascii_digit()).next().unwrap_or("");
    let numbers: Vec<&str> = numbers(&lower).map(|digits| digits.trim_start_matches('0')).collect();
    // The parts of a split port may differ only in a letter, as `etp1a` and `etp1b` do.
    let part = lower
        .rsplit(|c: char| c.is_ascii_digit())
        .next()
        .filter(|rest| rest.len() == 1 && rest.contains(char::is_alphabetic));
    let path = numbers.join("/") + part.unwrap_or_default();
    match prefix.trim_end_matches([' ', '-']) {
        _ if numbers.is_empty() => lower.clone(),
        "" | "swp" | "port" | "e" | "et" | "eth" | "ethernet" => path,
        family => family.chars().take(2).collect::<String>() + &path,
    }
}

/// `mlx5_0:2` and `mlx5_0/2` name a device's second port.
pub(crate) fn device_and_port(interface: &str) -> (&str, Option<u32>) {
    let split = interface.rsplit_once([':', '/']).and_then(|(device, port)| Some((device, Some(port.parse().ok()?))));
    let is_mac = interface.matches(':').count() == 5;
    split.filter(|_| !is_mac).unwrap_or((interface, None))
}

impl CableEnd {
    /// Whether this host's end of an Ethernet cable names a watched port, by RDMA device or by network device.
    pub(crate) fn names_port(&self, name: &PortName, info: &PortInfo) -> bool {
        let Some(interface) = self.interface.as_deref() else { return false };
        let is_netdev = |netdev: &str| {
            // RoCE often runs on a VLAN of the cabled device.
            netdev.eq_ignore_ascii_case(interface) || netdev.split('.').next() == Some(interface)
        };
        (name.device.eq_ignore_ascii_case(interface) && name.port == self.port)
            || info.netdev.as_deref().is_some_and(is_netdev)
    }
}

/// Gives each node one spelling. `leaf1` is `leaf1.example.org`, but `leaf1.east` is not `leaf1.west`.
#[derive(Default)]
struct Nodes {
    by_short_name: HashMap<String, Vec<(Arc<str>, usize)>>,
    /// For each node: its kind where that is stated, and how many of its interfaces look like a switch's.
    kinds: Vec<(Option<NodeKind>, i64)>,
}

impl Nodes {
    fn find(&mut self, name: &str) -> (Arc<str>, usize) {
        let namesakes = self.by_short_name.entry(short_name(name)).or_default();
        let same = namesakes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let is_bare = |name: &str| !name.contains('.');
        let only = namesakes.first().filter(|(known, _)| namesakes.len() == 1 && (is_bare(known) || is_bare(name)));
        same.or(only).cloned().unwrap_or_else(|| {
            let node = (Arc::from(name), self.kinds.len());
            namesakes.push(node.clone());
            self.kinds.push((None, 0));
            node
        })
    }

    fn kind(&self, node: usize) -> Option<NodeKind> {
        let (stated, lean) = self.kinds[node];
        stated.or((lean != 0).then_some(if lean > 0 { NodeKind::Switch } else { NodeKind::Adapter }))
    }
}

impl Cabling {
    /// These wires as cables, between the nodes of this cabling where the names are the same. Switches' management
    /// ports are left out: they carry no RDMA, and would make a spine of the management switch.
    pub fn cables_of(&self, wires: &[Wire]) -> Vec<Cable> {
        let mut nodes = Nodes::default();
        for plug in self.cables.iter().flat_map(|cable| &cable.ends).filter(|plug| plug.interface.is_some()) {
            let (_, node) = nodes.find(&plug.description);
            nodes.kinds[node].1 += if plug.kind == NodeKind::Switch { 1 } else { -1 };
        }
        let mut find = |jack: &WireEnd| {
            let (name, node) = nodes.find(&jack.node);
            let (stated, lean) = &mut nodes.kinds[node];
            // A list of hosts and their switches may have the switches' uplinks among the hosts.
            *stated = jack.kind.max(*stated);
            *lean += kind_by_interface(&jack.interface).map_or(0, |kind| if kind == NodeKind::Switch { 2 } else { -1 });
            (name, node)
        };
        let found: Vec<_> = wires.iter().map(|wire| wire.each_ref().map(&mut find)).collect();
        let mut cables = Vec::new();
        for (wire, ends) in wires.iter().zip(found) {
            let plugs = [0, 1].map(|side| {
                // With no other hint, assume that a host's far end is a switch, and that a list names the host first.
                let otherwise = match (nodes.kind(ends[1 - side].1), side) {
                    (Some(NodeKind::Adapter), _) | (None, 1) => NodeKind::Switch,
                    _ => NodeKind::Adapter,
                };
                let plug = plug(nodes.kind(ends[side].1).unwrap_or(otherwise), &ends[side].0, &wire[side].interface);
                let mac = wire[side].mac.as_deref().filter(|_| plug.kind == NodeKind::Adapter).map(Arc::from);
                CableEnd { is_listed_as_infiniband: wire[side].is_infiniband, mac, ..plug }
            });
            let is_management =
                |side: usize| plugs[side].kind == NodeKind::Switch && is_management_port(&wire[side].interface);
            if !is_management(0) && !is_management(1) {
                cables.push(Cable::new(plugs, None));
            }
        }
        cables.sort_by_key(Cable::sockets);
        cables.dedup_by_key(|cable| cable.sockets());
        cables
    }
}

/// Ids are derived from the names, so that the same list always gives the same links.
pub(crate) fn plug(kind: NodeKind, node: &str, interface: &str) -> CableEnd {
    let id = |parts: &[&str]| {
        let parts: Vec<String> = parts.iter().map(|part| part.to_lowercase()).collect();
        super::stable_hash(&parts.iter().map(String::as_bytes).collect::<Vec<_>>())
    };
    let (node_id, port, interface) = match kind {
        NodeKind::Switch => (id(&[node]), id(&[&canonical_port(interface)]) as u32, interface),
        _ => {
            let (device, port) = device_and_port(interface);
            (id(&[node, device]), port.unwrap_or(1), device)
        }
    };
    CableEnd { interface: Some(interface.into()), ..CableEnd::new(kind, Guid(node_id), port, node) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::testing::Site;
    use crate::model::{LinkLayer, Time};

    fn wired(cabling: &Cabling, rows: &[[&str; 4]]) -> Cabling {
        let jack = |node: &str, interface: &str| WireEnd {
            node: node.into(),
            interface: interface.into(),
            ..WireEnd::default()
        };
        let wires: Vec<Wire> = rows.iter().map(|[a, a_port, b, b_port]| [jack(a, a_port), jack(b, b_port)]).collect();
        cabling.updated(cabling.cables_of(&wires), false, Time(0))
    }

    fn roce_site() -> Site {
        let mut site = Site::with_ports(2, 1, |_, _, info| {
            (info.link_layer, info.lid, info.netdev) = (LinkLayer::Ethernet, None, Some("ens1f0.100".into()));
        });
        site.cabling = Cabling::default();
        site
    }

    fn names(site: &Site) -> Vec<String> {
        let mut names: Vec<String> = site.fabric().links.iter().map(|link| link.name()).collect();
        names.sort();
        names
    }

    #[test]
    fn agents_ports_are_joined_by_device_or_netdev_and_management_ports_are_left_out() {
        let mut site = roce_site();
        let rows = [
            ["N1.cluster", "mlx5_0", "leaf1", "swp1"],
            ["leaf1", "Ethernet1/2", "n2", "ens1f0"],
            ["n2", "eno1", "office", "7"],
            ["leaf1", "eth0", "office", "8"],
            ["n3", "ens1f0", "leaf1", "3"],
        ];
        site.cabling = wired(&site.cabling, &rows);
        assert_eq!(
            names(&site),
            ["n1 mlx5_0:1 ↔ leaf1 swp1", "n2 mlx5_0:1 ↔ leaf1 Ethernet1/2", "n3 ens1f0:1 ↔ leaf1 port 3"]
        );
        assert_eq!(site.fabric().links.iter().filter(|link| !link.ends[0].watchers.is_empty()).count(), 2);
    }

    #[test]
    fn a_list_and_lldp_that_spell_a_cable_differently_give_one_link() {
        let mut site = roce_site();
        site.cabling = wired(&site.cabling, &[["n1", "mlx5_0", "leaf1", "1/7"], ["n2", "mlx5_0", "leaf1", "1/8"]]);
        site.cabling = wired(&site.cabling, &[["n1", "ens1f0", "Leaf1.example.org", "Ethernet1/7"]]);
        assert_eq!(names(&site), ["n1 mlx5_0:1 ↔ leaf1 Ethernet1/7", "n2 mlx5_0:1 ↔ leaf1 1/8"]);
    }

    #[test]
    fn namesakes_in_two_domains_are_two_switches() {
        let rows = [["n1", "ens1", "leaf1.east", "swp1"], ["n2", "ens1", "leaf1.west", "swp1"]];
        let cables = wired(&Cabling::default(), &rows).cables;
        assert_ne!(cables[0].ends[1].node, cables[1].ends[1].node);
    }

    #[test]
    fn ports_are_numbered_and_told_apart() {
        assert_eq!(["swp7", "swp7s1", "Ethernet1/7", "et-0/0/7", "7"].map(port_number), [7; 5]);
        assert_eq!(canonical_port("GigabitEthernet1/07"), canonical_port("Gi1/7"));
        assert_ne!(canonical_port("Gi1/7"), canonical_port("Te1/7"));
        assert_ne!(canonical_port("swp7s0"), canonical_port("swp7"));
    }
}
