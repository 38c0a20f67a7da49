//! LLDP-MIB: who is at the far end of each port.

use std::collections::BTreeMap;

use super::{Agent, Names, Value, column, find_interface, name};
use crate::switches::reading::{Neighbour, mac};

const OWN_CHASSIS: &str = "1.0.8802.1.1.2.1.3.2.0";
const OWN_PORTS: &str = "1.0.8802.1.1.2.1.3.7.1";
const NEIGHBOURS: &str = "1.0.8802.1.1.2.1.4.1.1";
const PORT_ID_IS_MAC: u64 = 3;

/// Ports are known by their ifIndex.
#[derive(Default)]
pub struct Lldp {
    pub chassis: Option<String>,
    pub own_ids: BTreeMap<u64, String>,
    pub neighbours: BTreeMap<u64, Vec<Neighbour>>,
}

pub fn read(agent: &mut dyn Agent, names: &Names) -> anyhow::Result<Lldp> {
    let chassis = agent.get(&[name(OWN_CHASSIS, &[])])?.remove(0).map(|it| id(&it, true)).filter(|it| !it.is_empty());
    let own_ids: BTreeMap<u64, String> =
        column(agent, OWN_PORTS, 3)?.into_iter().map(|(number, it)| (number, id(&it, false))).collect();
    // LLDP numbers the ports in its own way, which is often but not always by ifIndex.
    let index_of = |number: u64| {
        let by_name = own_ids.get(&number).filter(|id| mac(id).is_none()).and_then(|id| find_interface(names, id));
        by_name.or(names.contains_key(&number).then_some(number))
    };
    // A row's index starts with a time mark, which changes between walks.
    let mut walk = |number| {
        let rows = agent.walk(&name(NEIGHBOURS, &[number]))?.into_iter();
        anyhow::Ok(BTreeMap::from_iter(
            rows.filter_map(|(index, value)| Some(((*index.get(1)?, *index.get(2)?), value))),
        ))
    };
    // Every neighbour has the first and the last of these, so one that came or went meanwhile is left out whole.
    let (kinds, system_names, descriptions, chassis_ids, port_ids) = (walk(6)?, walk(9)?, walk(8)?, walk(5)?, walk(7)?);
    let mut neighbours: BTreeMap<u64, Vec<Neighbour>> = BTreeMap::new();
    for (row, kind) in &kinds {
        let Some((index, port_id)) = index_of(row.0).zip(port_ids.get(row)) else { continue };
        neighbours.entry(index).or_default().push(Neighbour {
            name: system_names.get(row).map(Value::text).unwrap_or_default(),
            chassis: chassis_ids.get(row).map(|it| id(it, true)).unwrap_or_default(),
            port_id: id(port_id, kind.count() == Some(PORT_ID_IS_MAC)),
            port_description: descriptions.get(row).map(Value::text).unwrap_or_default(),
        });
    }
    let own_ids = own_ids.iter().filter_map(|(number, id)| Some((index_of(*number)?, id.clone()))).collect();
    Ok(Lldp { chassis, own_ids, neighbours })
}

/// A MAC address comes as six bytes, or as text. Six bytes of ASCII are a name, unless a MAC address is expected.
fn id(value: &Value, expects_mac: bool) -> String {
    match value {
        Value::Bytes(bytes) if bytes.len() == 6 && (expects_mac || !bytes.is_ascii()) => {
            Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(":")
        }
        _ => mac(&value.text()).unwrap_or_else(|| value.text()),
    }
}
