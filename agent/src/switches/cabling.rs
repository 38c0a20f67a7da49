//! Turns the switches' LLDP neighbours into cables. The server keeps those, so a neighbour that vanishes is remembered.

use std::collections::{HashMap, HashSet};

use fabricwatch_core::topology::{NodeKind, Wire, WireEnd, canonical_port, is_front_port, is_management_port};

use super::reading::{Neighbour, Reading, mac};
use super::switch::Switch;

/// Linux allows a network device no longer name.
const LONGEST_DEVICE: usize = 15;

#[derive(Default)]
pub struct Cabling {
    /// Each port's far end as the server was last told it.
    reported: HashMap<(String, String), WireEnd>,
    /// The ports whose neighbour has vanished since. Its cable may have been elsewhere meanwhile.
    vanished: HashSet<(String, String)>,
}

impl Cabling {
    pub fn report_all_again(&mut self) {
        self.reported.clear();
    }

    /// The cables that are new, or that lead elsewhere now.
    pub fn changes(&mut self, switches: &[Switch]) -> Vec<Wire> {
        let answering = || {
            switches.iter().filter(|it| it.failure.is_none()).filter_map(|it| it.name.as_ref().zip(it.last.as_ref()))
        };
        let known = switches.iter().filter_map(|it| it.name.as_ref().zip(it.last.as_ref()));
        let by_chassis: HashMap<&str, (&String, &Reading)> =
            known.filter_map(|it| Some((it.1.chassis.as_deref()?, it))).collect();
        let mut wires = Vec::new();
        for (switch, reading) in answering() {
            for (interface, port) in &reading.ports {
                let key = (switch.clone(), interface.clone());
                let known = self.reported.get(&key);
                // A switch may list a neighbour for minutes after its cable was pulled.
                let heard =
                    only_far_end(&port.neighbours, &by_chassis).filter(|_| known.is_none() || !port.state.is_down());
                let Some(heard) = heard else {
                    self.vanished.extend(known.map(|_| key));
                    continue;
                };
                // While a host starts, only its adapter's firmware announces it.
                let is_firmware_of =
                    |known: &&WireEnd| heard.mac.is_some() && known.mac == heard.mac && mac(&heard.node).is_some();
                let far = known.filter(is_firmware_of).unwrap_or(&heard).clone();
                if self.vanished.remove(&key) || known != Some(&far) {
                    let near = WireEnd {
                        node: switch.clone(),
                        interface: interface.clone(),
                        kind: Some(NodeKind::Switch),
                        ..WireEnd::default()
                    };
                    self.reported.insert(key, far.clone());
                    wires.push([near, far]);
                }
            }
        }
        wires
    }
}

/// `None` if several nodes are heard, as through a switch that passes LLDP on.
pub fn only_far_end(neighbours: &[Neighbour], polled: &HashMap<&str, (&String, &Reading)>) -> Option<WireEnd> {
    let mut ends = Vec::from_iter(neighbours.iter().filter_map(|neighbour| far_end(neighbour, polled)));
    // An adapter's firmware can announce itself beside its host.
    if ends.iter().any(|end| mac(&end.node).is_none()) {
        ends.retain(|end| mac(&end.node).is_none());
    }
    ends.dedup();
    ends.pop().filter(|_| ends.is_empty())
}

fn far_end(neighbour: &Neighbour, polled: &HashMap<&str, (&String, &Reading)>) -> Option<WireEnd> {
    let (interface, own_mac) = (interface(neighbour), mac(&neighbour.port_id));
    if let Some((name, reading)) = polled.get(&*neighbour.chassis) {
        // The far switch's own name for its port is whole, where the neighbour's may be cut or be a MAC address.
        let mut by_id = reading.ports.iter().filter(|(_, port)| port.lldp_id.as_ref() == Some(&neighbour.port_id));
        let by_id = by_id.next().filter(|_| by_id.next().is_none());
        let by_name = || reading.ports.iter().find(|(name, _)| canonical_port(name) == canonical_port(interface));
        let interface = by_id.or_else(by_name).map_or(interface, |(name, _)| name).into();
        return Some(WireEnd { node: (*name).clone(), interface, kind: Some(NodeKind::Switch), ..WireEnd::default() });
    }
    // Firmware gives its product's name, and a host with no name of its own is `localhost`.
    let is_shared = neighbour.name.starts_with("localhost") || own_mac.is_some() && neighbour.name.contains(' ');
    let names = [Some(&neighbour.name).filter(|_| !is_shared), Some(&neighbour.chassis), own_mac.as_ref()];
    let node = names.into_iter().flatten().find(|name| !name.is_empty())?.clone();
    // A Linux host says that it bridges and routes as a switch does, so only the port's name tells them apart.
    let is_switch = is_front_port(interface) || is_management_port(interface) && !interface.starts_with('e');
    let kind = is_switch.then_some(NodeKind::Switch);
    (!interface.is_empty()).then(|| WireEnd {
        node,
        interface: interface.into(),
        kind,
        mac: own_mac,
        ..WireEnd::default()
    })
}

/// The port's id, unless its description is a better name. Otherwise a description is an admin's note.
fn interface(Neighbour { port_id, port_description, .. }: &Neighbour) -> &str {
    let first_word = port_description.split(' ').next().unwrap_or_default();
    let is_device = first_word == port_description && (1..=LONGEST_DEVICE).contains(&first_word.len());
    let is_better = match mac(port_id) {
        Some(_) => is_device || is_front_port(first_word) && first_word.contains(char::is_alphabetic),
        None if port_id.parse::<u32>().is_ok() => first_word == port_description && is_front_port(first_word),
        // Some switches keep only the first 16 bytes of an id.
        None => port_id.len() == 16 && first_word.starts_with(port_id.as_str()),
    };
    if is_better { first_word } else { port_id }
}
