//! Polls one switch over SNMP.

mod modules;
mod neighbours;
mod session;
mod vendors;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use fabricwatch_core::model::{Millis, PortState, Time};
use fabricwatch_core::topology::{canonical_port, is_front_port, is_management_port};

pub use self::modules::read as read_modules;
pub use self::session::{Protocols, Session};
use super::reading::{Count, PRIORITIES, Port, Reading, printable};

pub const PORT: u16 = 161;
const SYSTEM: &str = "1.3.6.1.2.1.1";
const INTERFACES: &str = "1.3.6.1.2.1.2.2.1";
const MORE_OF_INTERFACES: &str = "1.3.6.1.2.1.31.1.1.1";
/// ethernetCsmacd, and the types that it has replaced.
const ETHERNET: [u64; 4] = [6, 62, 69, 117];
const MILLIS_PER_TICK: Millis = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(i128),
    Bytes(Vec<u8>),
    Other,
}

/// A switch's SNMP agent.
pub trait Agent {
    /// One answer for each name.
    fn get(&mut self, names: &[Vec<u64>]) -> anyhow::Result<Vec<Option<Value>>>;
    /// Whether there is any value below each of these.
    fn has(&mut self, columns: &[Vec<u64>]) -> anyhow::Result<Vec<bool>>;
    /// Each value with its index.
    fn walk(&mut self, column: &[u64]) -> anyhow::Result<Vec<(Vec<u64>, Value)>>;
}

impl Value {
    fn count(&self) -> Option<u64> {
        if let Value::Number(number) = self { (*number).try_into().ok() } else { None }
    }

    fn text(&self) -> String {
        if let Value::Bytes(bytes) = self { printable(bytes) } else { String::new() }
    }
}

pub fn name(oid: &str, index: &[u64]) -> Vec<u64> {
    oid.split('.').filter_map(|arc| arc.parse().ok()).chain(index.iter().copied()).collect()
}

/// One answer for each name. Hundreds of switches are read at once, so the names are made only as they are sent.
fn get_each(agent: &mut dyn Agent, mut names: impl Iterator<Item = Vec<u64>>) -> anyhow::Result<Vec<Option<Value>>> {
    let mut values = Vec::new();
    loop {
        match Vec::from_iter(names.by_ref().take(session::VALUES_PER_REQUEST)) {
            some if some.is_empty() => return Ok(values),
            some => values.extend(agent.get(&some)?),
        }
    }
}

/// A column whose rows have one number for an index.
fn column(agent: &mut dyn Agent, table: &str, number: u64) -> anyhow::Result<BTreeMap<u64, Value>> {
    let rows = agent.walk(&name(table, &[number]))?;
    Ok(rows.into_iter().filter_map(|(index, value)| Some((*index.first()?, value))).collect())
}

/// Interfaces' names, by ifIndex.
type Names = BTreeMap<u64, String>;

#[derive(Default)]
pub struct Poller {
    /// The interfaces that have had a neighbour, which shows a cable whatever their names.
    have_had_neighbours: BTreeSet<String>,
}

impl Poller {
    /// `now` is asked just before the counters are read.
    pub fn poll(&mut self, agent: &mut dyn Agent, now: &dyn Fn() -> Time) -> anyhow::Result<Reading> {
        let system = agent.get(&[name(SYSTEM, &[1, 0]), name(SYSTEM, &[5, 0])])?;
        let [description, own_name] =
            [0, 1].map(|at| system[at].as_ref().map(Value::text).filter(|text| !text.is_empty()));
        let description = description.unwrap_or_default();
        let mut names = column(agent, MORE_OF_INTERFACES, 1)?;
        if names.is_empty() {
            names = column(agent, INTERFACES, 2)?;
        }
        let mut names: Names = names.into_iter().map(|(index, name)| (index, name.text())).collect();
        let (mut lldp, shortfall) = match neighbours::read(agent, &names) {
            Ok(lldp) => (lldp, None),
            Err(error) => (Default::default(), Some(format!("its neighbours cannot be read: {error:#}"))),
        };
        self.have_had_neighbours.extend(lldp.neighbours.keys().filter_map(|index| names.get(index).cloned()));
        // Linux calls bonds, bridges and VLANs Ethernet too.
        let is_cabled =
            |name: &str| self.have_had_neighbours.contains(name) && !is_management_port(name) && !name.contains('.');
        names.retain(|_, name| !name.is_empty() && (is_front_port(name) || is_cabled(name)));
        let mut ports = states(agent, &names)?;
        ensure!(!ports.is_empty(), "it lists no Ethernet port: check the SNMP view");
        let time = now();
        count(agent, &description, &mut ports)?;
        // Read last, so that a restart during the poll shows.
        let uptime = agent.get(&[name(SYSTEM, &[3, 0])])?.remove(0).and_then(|it| ticks(&it));
        let ports = ports.into_iter().map(|(index, port)| {
            let alias = description.contains(vendors::SONIC).then(|| format!("Ethernet{}", index.saturating_sub(1)));
            let (lldp_id, neighbours) =
                (lldp.own_ids.remove(&index), lldp.neighbours.remove(&index).unwrap_or_default());
            (names[&index].clone(), Port { alias, lldp_id, neighbours, ..port })
        });
        let ports = ports.collect();
        Ok(Reading { time, name: own_name, chassis: lldp.chassis, uptime, ports, shortfall })
    }
}

fn ticks(value: &Value) -> Option<Millis> {
    Some(Millis::from(u32::try_from(value.count()?).ok()?) * MILLIS_PER_TICK)
}

/// Those of the interfaces that are Ethernet ports, by ifIndex.
fn states(agent: &mut dyn Agent, names: &Names) -> anyhow::Result<BTreeMap<u64, Port>> {
    let columns = [
        name(INTERFACES, &[3]),
        name(INTERFACES, &[7]),
        name(INTERFACES, &[8]),
        name(INTERFACES, &[9]),
        name(MORE_OF_INTERFACES, &[15]),
    ];
    let asked = names.keys().flat_map(|index| columns.iter().map(|column| [column, &[*index][..]].concat()));
    let values = get_each(agent, asked)?;
    let port = |(index, row): (&u64, &[Option<Value>])| {
        let [kind, wanted, actual, _, mbps] = [0, 1, 2, 3, 4].map(|at| row[at].as_ref().and_then(Value::count));
        let state = match actual {
            Some(1) => PortState::Active,
            // Dormant: it waits for something, such as LACP or a login.
            Some(5) => PortState::Init,
            Some(2 | 3 | 6 | 7) => PortState::Down,
            _ => PortState::Unknown,
        };
        let (last_change, mbps) = (row[3].as_ref().and_then(ticks), mbps.and_then(|mbps| mbps.try_into().ok()));
        ETHERNET
            .contains(&kind?)
            .then(|| (*index, Port { state, is_disabled: wanted == Some(2), mbps, last_change, ..Port::default() }))
    };
    Ok(names.keys().zip(values.chunks(columns.len())).filter_map(port).collect())
}

fn count(agent: &mut dyn Agent, description: &str, ports: &mut BTreeMap<u64, Port>) -> anyhow::Result<()> {
    let columns = Vec::from_iter(vendors::COUNTERS.iter().filter(|column| description.contains(column.only_on)));
    let oids = Vec::from_iter(columns.iter().map(|column| name(column.oid, &[])));
    let present = columns.iter().zip(&oids).zip(agent.has(&oids)?).filter(|(_, is_present)| *is_present);
    let mut places = Vec::new();
    for ((column, oid), _) in present {
        let priorities = if matches!(column.count, Count::Whole(_)) { 1 } else { PRIORITIES };
        places
            .extend((0..priorities).filter_map(|it| Some((*column, oid, it as u64, column.count.counter(Some(it))?))));
    }
    let asked = places.iter().flat_map(|(column, oid, priority, _)| {
        ports.keys().map(move |port| [&oid[..], &(column.index)(*port, *priority)].concat())
    });
    let values = get_each(agent, asked)?;
    for ((column, .., counter), values) in places.into_iter().zip(values.chunks(ports.len())) {
        for (port, value) in ports.values_mut().zip(values) {
            value.iter().filter_map(Value::count).for_each(|value| port.add(column.count, counter, value));
        }
    }
    Ok(())
}

/// The ifIndex of the interface with this name, in any of its spellings.
fn find_interface(names: &Names, wanted: &str) -> Option<u64> {
    let by_other_spelling = || {
        let canonical = canonical_port(wanted);
        names.iter().find(|(_, name)| canonical_port(name) == canonical)
    };
    Some(*names.iter().find(|(_, name)| *name == wanted).or_else(by_other_spelling)?.0)
}
