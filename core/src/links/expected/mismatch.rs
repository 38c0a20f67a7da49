//! Finds the ports that are set up unlike their peers.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::links::{Link, LinkIndex};
use crate::model::{LinkLayer, PortInfo, Time};
use crate::telemetry::Observations;
use crate::topology::NodeKind;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatch {
    /// `MTU`, `subnet`, `PCIe link` or `firmware`.
    pub setting: String,
    pub value: String,
    pub usual: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its {} is {} where its peers have {}", self.setting, self.value, self.usual)
    }
}

/// A host's port on a link, as its agent describes it.
struct Port<'a> {
    index: LinkIndex,
    link: &'a Link,
    info: &'a PortInfo,
}

impl Link {
    /// The host's port on this link, as that host's agent described it.
    pub(in crate::links) fn adapter_info<'a>(&self, seen: &'a Observations, time: Time) -> Option<&'a PortInfo> {
        let end = self.ends.first().filter(|end| end.kind == NodeKind::Adapter)?;
        let port = seen.ports.get(end.watchers.first()?).filter(|port| *port.reporter == *end.end.node)?;
        Some(&port.version_at(time)?.info).filter(|info| !info.gone)
    }
}

fn ports<'a>(links: &'a [Link], seen: &'a Observations, time: Time) -> impl Iterator<Item = Port<'a>> {
    let in_use = links.iter().enumerate().filter(|(_, link)| link.missing_since.is_none() && !link.remarks.retired);
    in_use.filter_map(move |(index, link)| Some(Port { index, link, info: link.adapter_info(seen, time)? }))
}

pub(in crate::links) fn mark_mismatches(links: &mut [Link], seen: &Observations, time: Time) {
    let is_roce = |port: &Port| port.info.link_layer == LinkLayer::Ethernet && port.info.state.is_up();
    let roce: Vec<Port> = ports(links, seen, time).filter(is_roce).collect();
    // A management port may differ from the rails, and each rail from the next.
    let slot =
        |port: &Port| (port.info.model.clone(), port.link.ends[0].end.device.clone(), port.link.ends[0].end.port);
    let mtus = odd_ones(&roce, "MTU", slot, |info| Some(info.mtu?.to_string()), |a, b| a.path_mtu() != b.path_mtu());
    // A routed fabric has a subnet for each switch.
    let subnets = odd_ones(
        &roce,
        "subnet",
        |port| (slot(port), port.link.switches().next().map(|(switch, _)| switch)),
        |info| (!info.subnets.is_empty()).then(|| info.subnets.join(" ")),
        |a, b| !a.subnets.iter().any(|subnet| b.subnets.contains(subnet)),
    );
    let on_pcie: Vec<Port> =
        ports(links, seen, time).filter(|port| port.info.pcie.is_some() && port.info.state.is_up()).collect();
    let is_slower = |a: &PortInfo, b: &PortInfo| a.pcie.zip(b.pcie).is_some_and(|(a, b)| a.is_slower_than(b));
    let card = |port: &Port| (slot(port), port.info.board.clone());
    let pcie = odd_ones(&on_pcie, "PCIe link", card, |info| Some(info.pcie?.to_string()), is_slower);
    for (index, mismatch) in mtus.into_iter().chain(subnets).chain(pcie) {
        links[index].remarks.mismatches.push(mismatch);
    }
}

/// Finds firmware that differs from the peers'. It is reported, but is not a fault of the link.
pub(in crate::links) fn odd_firmware(links: &[Link], seen: &Observations, time: Time) -> Vec<(LinkIndex, Mismatch)> {
    let ports: Vec<Port> = ports(links, seen, time).collect();
    let board = |port: &Port| (port.info.model.clone(), port.info.board.clone());
    odd_ones(&ports, "firmware", board, |info| info.firmware.clone(), |a, b| a.firmware != b.firmware)
}

/// The ports whose value clashes with one that at least two, and at least three quarters, of their peers share.
fn odd_ones<Class: Eq + Hash>(
    ports: &[Port],
    setting: &str,
    class_of: impl Fn(&Port) -> Class,
    value_of: impl Fn(&PortInfo) -> Option<String>,
    clash: impl Fn(&PortInfo, &PortInfo) -> bool,
) -> Vec<(LinkIndex, Mismatch)> {
    let mut classes: HashMap<Class, BTreeMap<String, Vec<&Port>>> = HashMap::new();
    for (port, value) in ports.iter().filter_map(|port| Some((port, value_of(port.info)?))) {
        classes.entry(class_of(port)).or_default().entry(value).or_default().push(port);
    }
    let mut odd = Vec::new();
    for by_value in classes.values() {
        let total = by_value.values().map(Vec::len).sum();
        let Some((usual, alike)) = by_value.iter().find(|(_, alike)| super::peers::is_usual(alike.len(), total)) else {
            continue;
        };
        for (value, unlike) in by_value.iter().filter(|(_, others)| clash(others[0].info, alike[0].info)) {
            let mismatch = Mismatch { setting: setting.into(), value: value.clone(), usual: usual.clone() };
            odd.extend(unlike.iter().map(|port| (port.index, mismatch.clone())));
        }
    }
    odd
}
