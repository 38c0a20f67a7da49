//! `lldpctl`'s plain and `keyvalue` formats.

use std::sync::LazyLock;

use regex::Regex;

use super::Neighbour;
use crate::topology::formats::{Unknown, pattern};

/// An interface's name can hold dots, so the key is found by its known sections.
static KEY_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let section = "via|rid|age|chassis|port|vlan|ppvid|pi|lldp-med|unknown-tlvs";
    pattern(&format!(r"^lldp\.([^=]+?)\.({section})(?:\.([^=]*))?=(.*)"))
});

pub(super) fn read(lines: &[(usize, &str)], unknown: &mut Unknown) -> Vec<Neighbour> {
    let (mut neighbours, mut is_in_block) = (Vec::new(), false);
    for (number, indented) in lines.iter().copied() {
        let line = indented.trim();
        if let Some(found) = KEY_VALUE.captures(line) {
            let key = (&found[2], found.get(3).map_or("", |key| key.as_str()));
            read_key(&mut neighbours, number, &found[1], key, found[4].trim());
        } else if let Some(rest) = line.strip_prefix("Interface:") {
            let interface = rest.split(',').next().unwrap_or(rest).trim().to_owned();
            neighbours.push(Neighbour { line: number, interface, ..Neighbour::default() });
            is_in_block = true;
        } else if line.starts_with("-----") || line == "LLDP neighbors:" {
            is_in_block = false;
        } else if let Some(neighbour) = neighbours.last_mut().filter(|_| is_in_block) {
            line.split_once(':').into_iter().for_each(|(label, value)| neighbour.read_field(label, value.trim()));
        } else if !line.is_empty() && !line.starts_with('#') {
            unknown.add(number, line);
        }
    }
    neighbours
}

fn read_key(neighbours: &mut Vec<Neighbour>, line: usize, interface: &str, key: (&str, &str), value: &str) {
    if key.0 == "via" || neighbours.last().is_none_or(|last| last.interface != interface) {
        neighbours.push(Neighbour { line, interface: interface.into(), ..Neighbour::default() });
    }
    let Some(neighbour) = neighbours.last_mut() else { return };
    match key {
        ("chassis", "name") => neighbour.name = Some(value.into()),
        ("chassis", "mac" | "local" | "ip" | "ifname" | "ifalias") => neighbour.chassis_id = Some(value.into()),
        ("port", "descr") => neighbour.port_description = Some(value.into()),
        ("port", kind @ ("ifname" | "mac" | "local" | "ip" | "ifalias")) => {
            neighbour.port_id = Some((kind.into(), value.into()));
        }
        _ => {}
    }
}

impl Neighbour {
    fn read_field(&mut self, label: &str, value: &str) {
        let typed = || value.split_once(' ').map(|(kind, id)| (kind.to_owned(), id.trim().to_owned()));
        match label {
            "SysName" if value != "Not received" => self.name = Some(value.into()),
            "ChassisID" => self.chassis_id = typed().map(|(_, id)| id),
            "PortID" => self.port_id = typed(),
            "PortDescr" => self.port_description = Some(value.into()),
            _ => {}
        }
    }
}
