//! The cables that UFM's link partners show.

use std::collections::{BTreeMap, HashSet};

use super::{PortSample, Socket};
use crate::topology::{Cable, CableEnd, NodeKind};

/// An adapter has at most two ports, or a port for each of four planes.
const MOST_ADAPTER_PORTS: u32 = 4;

/// Only cables that are known in full, since each replaces what an import said of it. `ports` is one endpoint's sample.
pub fn cables<'a>(ports: impl Iterator<Item = &'a PortSample>) -> Vec<Cable> {
    let ports: BTreeMap<Socket, &PortSample> = ports.map(|port| (port.socket, port)).collect();
    // SwitchX, Switch-IB, Switch-IB 2 and Quantum. A SHARP node has an id of its own.
    let is_switch = |port: &&&PortSample| {
        port.socket.1 > MOST_ADAPTER_PORTS || matches!(port.model, Some(0xc738 | 0xcb20 | 0xcf08 | 0xd2f0..=0xd2ff))
    };
    let switches: HashSet<_> = ports.values().filter(is_switch).map(|port| port.socket.0).collect();
    let end = |port: &PortSample| {
        let ((node, number), description) = (port.socket, Some(&port.description).filter(|text| !text.is_empty())?);
        let end = match switches.contains(&node) {
            true => CableEnd::new(NodeKind::Switch, node, number, description),
            false => {
                let end = CableEnd::new(NodeKind::of_adapter(description), port.port_guid?, number, description);
                CableEnd { node_guid: Some(node), ..end }
            }
        };
        Some(CableEnd { lid: port.info.lid, model: port.model, ..end })
    };
    let cable = |near: &&PortSample| {
        let far =
            ports.get(&near.partner?).filter(|far| far.partner == Some(near.socket) && far.socket > near.socket)?;
        let is_up = !near.info.state.is_down() && !far.info.state.is_down();
        let has_switch = switches.contains(&near.socket.0) || switches.contains(&far.socket.0);
        (is_up && has_switch).then_some(Cable::new([end(near)?, end(far)?], Some(near.info.rate.clone()?)))
    };
    ports.values().filter_map(cable).collect()
}
