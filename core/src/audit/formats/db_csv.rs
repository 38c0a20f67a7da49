//! ibdiagnet's `db_csv`: its cabling, counters, uptimes, modules and bit error rates.

use std::collections::{BTreeMap, HashMap};

use super::{Format, cabling, module_fields};
use crate::audit::counters::{Counters, Field};
use crate::audit::snapshot::{LinkState, PortKey, Reading, Snapshot};
use crate::model::{LinkLayer, PortState, SECOND};
use crate::physical::{Ber, Fec};
use crate::topology::formats::db_csv::{self, Ports};
use crate::topology::formats::sections::{Row, Sections};
use crate::topology::{CableEnd, NodeKind};

/// A link receives this many bits in under a second, so a lower figure is no count of them.
const LEAST_BITS: f64 = 1e9;

struct Readings<'a> {
    sections: &'a Sections<'a>,
    ports: &'a Ports,
    by_port: BTreeMap<PortKey, Reading>,
    /// The rows that name no port.
    lost: usize,
}

impl Readings<'_> {
    fn for_each(&mut self, section: &str, mut take: impl FnMut(&Row<'_>, &mut Reading)) {
        self.sections.for_each_row(section, |row| {
            let unlisted = |port| {
                let guid = row.guid("portguid").or(row.guid("nodeguid"))?;
                Some(CableEnd::new(NodeKind::Router, guid, port, ""))
            };
            let end =
                |port| row.guid("nodeguid").and_then(|node| self.ports.end(node, port)).or_else(|| unlisted(port));
            match row.port().and_then(end) {
                // A switch's port 0 is its management port.
                Some(end) if end.port == 0 => {}
                Some(end) => {
                    let key = PortKey::Socket(end.node, end.port);
                    take(row, self.by_port.entry(key).or_insert_with(|| Reading::of(&end).1));
                }
                None => self.lost += 1,
            }
        });
    }

    fn for_each_counters(&mut self, section: &str, mut take: impl FnMut(&Row<'_>, &mut Reading, Counters)) {
        let mut fields: Option<Vec<(Field, String)>> = None;
        self.for_each(section, |row, reading| {
            let field = |title: &str| Some((Field::named(title)?, title.to_owned()));
            let fields = fields.get_or_insert_with(|| row.titles().filter_map(field).collect());
            take(row, reading, fields.iter().filter_map(|(field, title)| Some((*field, row.number(title)?))).collect());
        });
    }
}

pub(super) fn read(text: &str) -> Result<Snapshot, String> {
    let sections = Sections::of(text);
    let ports = Ports::of(&sections);
    let import = db_csv::read(&sections, &ports).map_err(cabling::describe)?;
    let mut uptimes = HashMap::new();
    sections.for_each_row("NODES_INFO", |row| {
        let seconds = row.number::<u32>("hwinfouptime").filter(|seconds| (1..u32::MAX).contains(seconds));
        uptimes.extend(row.guid("nodeguid").zip(seconds.map(|seconds| i64::from(seconds) * SECOND)));
    });
    let mut readings = Readings { sections: &sections, ports: &ports, by_port: BTreeMap::new(), lost: 0 };
    readings.for_each("PORTS", |row, reading| {
        (reading.state, reading.measurement.fec) = (Some(state(row)), fec(row));
    });
    readings.for_each_counters("PM_INFO", |row, reading, counters| {
        reading.counters = counters;
        reading.uptime = row.guid("nodeguid").and_then(|node| uptimes.get(&node).copied());
    });
    readings.for_each_counters("PM_DELTA", |_, reading, counters| reading.during_run = counters);
    readings
        .for_each("CABLE_INFO", |row, reading| reading.measurement.module = module_fields::module(&|it| row.text(it)));
    readings.for_each("PHY_DB16", |row, reading| reading.measurement.ber = ber(row));
    if import.cables.is_empty() && readings.by_port.is_empty() {
        return Err("it lists no link and no port".to_owned());
    }
    let gaps = [
        sections.cut().map(|section| format!("is cut short in its section {section:.40}")),
        cabling::unread_links(&import.unknown),
        (readings.lost > 0).then(|| format!("has {} rows that name no port", readings.lost)),
    ];
    Ok(Snapshot {
        cables: import.cables,
        is_complete: import.complete,
        gaps: gaps.into_iter().flatten().collect(),
        ..Snapshot::new(Format::DbCsv, readings.by_port.into_iter().collect())
    })
}

fn state(row: &Row<'_>) -> LinkState {
    const PHYSICAL: [&str; 7] =
        ["", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery"];
    let physical = row.number("portphystate").and_then(|number: usize| PHYSICAL.get(number));
    LinkState {
        logical: PortState::from_number(row.number("portstate").unwrap_or(0)),
        physical: physical.copied().unwrap_or_default().to_owned(),
        layer: LinkLayer::InfiniBand,
        ..LinkState::default()
    }
}

fn fec(row: &Row<'_>) -> Fec {
    match row.number::<u8>("fecactv") {
        None => Fec::Unknown,
        Some(0) => Fec::None,
        Some(4) => Fec::Rs544,
        Some(13 | 14) => Fec::WithPlr,
        Some(_) => Fec::Other,
    }
}

/// The fields are those of the port's register of physical statistics, in its order.
fn ber(row: &Row<'_>) -> Ber {
    let rate = |coefficient, exponent| {
        let exponent = row.number::<u8>(exponent).filter(|exponent| *exponent > 0)?;
        Ber::parse(&format!("{}E-{exponent}", row.number::<u8>(coefficient)?))
    };
    let ber = Ber {
        raw: rate("field12", "field13"),
        effective: rate("field14", "field15"),
        symbol: rate("field16", "field17"),
        ..Ber::default()
    };
    let bits = row.number::<u64>("field1").map(|bits| bits as f64).filter(|bits| *bits >= LEAST_BITS);
    Ber { bits: bits.filter(|_| ber != Ber::default()), ..ber }.checked()
}
