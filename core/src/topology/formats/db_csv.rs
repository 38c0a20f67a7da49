//! The cabling in ibdiagnet's `db_csv`, and which of its switches route adaptively.

use std::collections::{HashMap, HashSet};

use super::cabling_csv::is_date;
use super::sections::{Row, Sections};
use super::{Import, ImportError, MOST_CABLES, assigned_lid};
use crate::model::{Guid, PortState, Rate};
use crate::topology::{Cable, CableEnd, NodeKind};

/// The nodes and ports of a `db_csv`, by the node GUIDs that its other sections use.
#[derive(Default)]
pub(crate) struct Ports {
    nodes: HashMap<Guid, CableEnd>,
    ports: HashMap<(Guid, u32), Port>,
}

#[derive(Clone, Default)]
struct Port {
    guid: Option<Guid>,
    lid: Option<u32>,
    lmc: u8,
    rate: Option<Rate>,
    label: String,
    has_link: bool,
}

impl Ports {
    pub fn of(sections: &Sections<'_>) -> Ports {
        let mut all = Ports::default();
        sections.for_each_row("NODES", |row| all.nodes.extend(row.guid("nodeguid").zip(node(row))));
        sections.for_each_row("PORTS", |row| {
            let Some((node, number)) = row.guid("nodeguid").zip(row.port()) else { return };
            let state = PortState::from_number(row.number("portstate").unwrap_or(0));
            let port = Port {
                guid: row.guid("portguid"),
                lid: assigned_lid(row.text("lid")),
                lmc: row.number("lmc").filter(|lmc| *lmc < 8).unwrap_or(0),
                rate: rate(row),
                label: String::new(),
                has_link: number > 0 && !matches!(state, PortState::Down | PortState::Unknown),
            };
            all.ports.insert((node, number), port);
        });
        sections.for_each_row("PORT_HIERARCHY_INFO", |row| {
            if let Some(socket) = row.guid("nodeguid").zip(row.port()) {
                all.ports.entry(socket).or_default().label = label(row);
            }
        });
        all
    }

    pub fn end(&self, node: Guid, number: u32) -> Option<CableEnd> {
        let mut end = CableEnd { port: number, ..self.nodes.get(&node)?.clone() };
        let port = |number| self.ports.get(&(node, number)).cloned().unwrap_or_default();
        if end.kind == NodeKind::Switch {
            end.lid = port(0).lid;
        } else {
            let own = port(number);
            (end.node, end.lid, end.lmc) = (own.guid.unwrap_or(node), own.lid, own.lmc);
        }
        Some(end.labelled(&port(number).label))
    }
}

fn node(row: &Row<'_>) -> Option<CableEnd> {
    let (guid, description) = (row.guid("nodeguid")?, row.text("nodedesc"));
    let kind = match row.number::<u8>("nodetype")? {
        1 => NodeKind::of_adapter(description),
        2 => NodeKind::Switch,
        3 => NodeKind::Router,
        _ => return None,
    };
    Some(CableEnd {
        model: row.number("deviceid"),
        system: row.guid("systemimageguid"),
        node_guid: (kind != NodeKind::Switch).then_some(guid),
        ..CableEnd::new(kind, guid, 0, description)
    })
}

/// A spreadsheet turns the label `1/2/1` into a date, and leaves its parts in their own columns.
fn label(row: &Row<'_>) -> String {
    if !is_date(row.text("label")) {
        return row.text("label").to_owned();
    }
    let parts = ["asic", "cage", "port", "split"].into_iter().filter_map(|part| row.number::<u32>(part));
    Vec::from_iter(parts.map(|part| part.to_string())).join("/")
}

/// ibdiagnet packs PortInfo's speed, its extended speed and the vendor's speed into a byte each.
fn rate(row: &Row<'_>) -> Option<Rate> {
    let lanes = match row.number::<u8>("linkwidthactv")? {
        1 => 1,
        2 => 4,
        4 => 8,
        8 => 12,
        16 => 2,
        _ => return None,
    };
    let generation = match row.number::<u32>("linkspeedactv")?.to_le_bytes() {
        [_, 8, _, 0] => "NDR",
        [_, 4, _, 0] => "HDR",
        [_, 2, _, 0] => "EDR",
        [_, 1, _, 0] => "FDR",
        [_, 0, 1, 0] => "FDR10",
        [4, 0, 0, 0] => "QDR",
        [2, 0, 0, 0] => "DDR",
        [1, 0, 0, 0] => "SDR",
        _ => return None,
    };
    Rate::from_lanes(lanes, generation)
}

pub(crate) fn read(sections: &Sections<'_>, ports: &Ports) -> Result<Import, ImportError> {
    let (mut import, mut cabled) = (Import::default(), HashSet::new());
    sections.for_each_row("LINKS", |row| {
        let end = |node, port| {
            let (node, number) = row.guid(node).zip(row.number(port))?;
            Some(((node, number), ports.end(node, number)?))
        };
        let Some(((a, near), (b, far))) = end("nodeguid1", "portnum1").zip(end("nodeguid2", "portnum2")) else {
            return import.unknown.add_link(row.line, "a link of LINKS does not join two nodes of NODES");
        };
        if import.cables.len() <= MOST_CABLES && cabled.insert(a) && cabled.insert(b) {
            let rate = [a, b].iter().find_map(|socket| ports.ports.get(socket)?.rate.clone());
            import.cables.push(Cable::new([near, far], rate));
        }
    });
    if import.cables.len() > MOST_CABLES {
        return Err(ImportError::TooManyCables);
    }
    import.unknown.check_against(import.cables.len())?;
    import.cables.sort_by_key(Cable::sockets);
    // A run that was limited to a part of the fabric has ports whose links lead out of it.
    import.complete = ["PORTS", "LINKS"].iter().all(|name| sections.has_all_of(name))
        && import.unknown.count == 0
        && ports.ports.iter().all(|(socket, port)| !port.has_link || cabled.contains(socket));
    import.adaptive = adaptive(sections, ports);
    Ok(import)
}

/// `AR_INFO` leaves out the switches that have adaptive routing off, and those that did not answer.
fn adaptive(sections: &Sections<'_>, ports: &Ports) -> Vec<(Guid, bool)> {
    let mut listed = HashMap::new();
    sections.for_each_row("AR_INFO", |row| {
        listed.extend(row.guid("nodeguid").map(|switch| (switch, row.number("e") != Some(0_u8))));
    });
    let has_gaps = !sections.has_all_of("AR_INFO") || sections.names().any(|name| name.contains("_AR_INFO"));
    let switches = ports.nodes.values().filter(|node| node.kind == NodeKind::Switch).map(|node| node.node);
    let stated = |switch| Some((switch, listed.get(&switch).copied().or((!has_gaps).then_some(false))?));
    let mut adaptive = Vec::from_iter(switches.filter_map(stated));
    adaptive.sort();
    adaptive
}
