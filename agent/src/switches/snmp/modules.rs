//! ENTITY-MIB and its sensors: the module in each port, and its light. Only a part's description names its port.

use std::collections::BTreeMap;

use fabricwatch_core::physical::{Levels, Medium, Module};

use super::vendors::{SENSORS, Sensors};
use super::{Agent, Value, column, get_each, name};

const PARTS: &str = "1.3.6.1.2.1.47.1.1.1.1";
const WATTS: i128 = 6;
const AMPERES: i128 = 5;
const SENSOR_IS_OK: i128 = 1;

type Quantity = fn(&mut Module) -> &mut Levels;

/// The words in a sensor's description, in lower case.
const QUANTITIES: [(&str, Quantity); 6] = [
    ("rx power", |module| &mut module.rx_power),
    ("receive power", |module| &mut module.rx_power),
    ("tx power", |module| &mut module.tx_power),
    ("transmit power", |module| &mut module.tx_power),
    ("bias", |module| &mut module.bias),
    ("temperature", |module| &mut module.temperature),
];

/// The modules in `ports`, by the port's name.
pub fn read(agent: &mut dyn Agent, ports: &[String]) -> anyhow::Result<BTreeMap<String, Module>> {
    let (mut sensors, mut parts, mut modules) = (Vec::new(), Vec::new(), BTreeMap::<String, Module>::new());
    for (index, description) in column(agent, PARTS, 2)? {
        let (description, lower) = (description.text(), description.text().to_lowercase());
        let Some(port) = description.split([' ', ',', '(', ')']).find_map(|word| port_named(ports, word)) else {
            continue;
        };
        match QUANTITIES.iter().find(|(words, _)| lower.contains(words)) {
            Some((_, quantity)) => sensors.push((index, port, *quantity)),
            None if lower.contains("sensor") => {}
            None => parts.push((index, port, lower.contains("copper"))),
        }
    }
    let asked = parts.iter().flat_map(|(index, ..)| [11, 12, 13].map(|column| name(PARTS, &[column, *index])));
    for ((_, port, is_copper), row) in parts.iter().zip(get_each(agent, asked)?.chunks(3)) {
        let [serial, vendor, part] = [0, 1, 2].map(|at| row[at].as_ref().map(Value::text).unwrap_or_default());
        if !serial.is_empty() || *is_copper {
            let medium = if *is_copper { Medium::Copper } else { Medium::Unknown };
            modules.entry((*port).clone()).or_insert(Module { serial, vendor, part, medium, ..Module::default() });
        }
    }
    let tables = agent.has(&Vec::from_iter(SENSORS.iter().map(|table| name(table.oid, &[]))))?;
    // A switch that has Cisco's table beside the standard one keeps its modules in Cisco's.
    if let Some((table, _)) = SENSORS.iter().zip(tables).rfind(|(_, is_present)| *is_present) {
        let values = get_each(agent, sensors.iter().flat_map(|(index, ..)| names_of_sensor(table, *index)))?;
        for ((_, port, quantity), row) in sensors.iter().zip(values.chunks(names_of_sensor(table, 0).len())) {
            add_lane(quantity(modules.entry((*port).clone()).or_default()), row);
        }
    }
    let checked = modules.into_iter().map(|(port, module)| (port, module.checked()));
    Ok(checked.filter(|(_, module)| *module != Module::default()).collect())
}

/// `Ethernet52/3` is a port, or else lane 3 of `Ethernet52` or of `Ethernet52/1`.
fn port_named<'a>(ports: &'a [String], word: &str) -> Option<&'a String> {
    let find = |name: &str| ports.iter().find(|port| *port == name);
    find(word).or_else(|| {
        let (cage, _) = word
            .rsplit_once('/')
            .filter(|(_, lane)| lane.parse::<usize>().is_ok_and(|lane| lane <= Module::MOST_LANES))?;
        find(cage).or_else(|| find(&format!("{cage}/1")))
    })
}

fn names_of_sensor(table: &Sensors, sensor: u64) -> Vec<Vec<u64>> {
    let limits = (table.limit_indexes)(sensor).into_iter().map(|index| name(table.limits, &index));
    (1..=5).map(|column| name(table.oid, &[column, sensor])).chain(limits).collect()
}

/// Light goes to dBm and current to mA.
fn add_lane(levels: &mut Levels, row: &[Option<Value>]) {
    let number = |at: usize| if let Some(Value::Number(number)) = row[at] { Some(number) } else { None };
    let level = |at: usize| {
        let exponent = 3 * (number(1)? - 9) - number(2)?;
        let value = number(at)? as f64 * 10_f64.powf(exponent as f64);
        Some(match number(0)? {
            WATTS if value < 0.0 => return None,
            WATTS => (10.0 * (1000.0 * value).log10()).max(-40.0),
            AMPERES => 1000.0 * value,
            _ => value,
        } as f32)
    };
    levels.values.push(level(3).filter(|_| number(4).is_none_or(|status| status == SENSOR_IS_OK)));
    let limits = || (5..row.len()).filter_map(level);
    (levels.low, levels.high) = (levels.low.or(limits().reduce(f32::min)), levels.high.or(limits().reduce(f32::max)));
}
