//! `lldpctl` in its plain, `keyvalue`, `json` and `json0` formats, of one node or as `pdsh` and `clush` gather it.

mod json;
mod lines;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{ImportError, MOST_CABLES, MOST_LLDP_LINES, Unknown, lines, pattern};
use crate::topology::wiring::kind_by_interface;
use crate::topology::{Wire, WireEnd};

/// A line that only `lldpctl` prints, and the node's name that `pdsh` puts before it.
static SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let sign = r#"LLDP neighbors:|Interface:\s+\S+, via:|lldp\.\S+=|\{?\s*"lldp"\s*:"#;
    pattern(&format!(r"(?im)^[ \t]*(?:([\w.-]+): +)?(?:{sign})"))
});

#[derive(Debug, Default, PartialEq)]
struct Neighbour {
    line: usize,
    interface: String,
    name: Option<String>,
    chassis_id: Option<String>,
    /// Its type, such as `ifname` or `mac`, and its value.
    port_id: Option<(String, String)>,
    port_description: Option<String>,
}

impl Neighbour {
    /// The port's name. Its description is used only if its id is not a name: otherwise that is an admin's note.
    fn port(&self) -> Option<&str> {
        let (kind, id) = self.port_id.as_ref()?;
        let is_name = |text: &&str| !text.contains(' ') && kind_by_interface(text).is_some();
        let is_opaque = kind == "mac" || (kind != "ifname" && id.parse::<u32>().is_ok());
        Some(self.port_description.as_deref().filter(|_| is_opaque).filter(is_name).unwrap_or(id))
    }

    fn far_end(&self) -> Option<WireEnd> {
        let node = self.name.as_ref().filter(|name| !name.is_empty()).or(self.chassis_id.as_ref())?;
        Some(WireEnd { node: node.clone(), interface: self.port()?.to_owned(), ..WireEnd::default() })
    }
}

/// Each cable with its line. `None` if the text is not `lldpctl`'s.
pub(super) fn read(
    text: &str,
    host: Option<&str>,
    unknown: &mut Unknown,
) -> Result<Option<Vec<(usize, Wire)>>, ImportError> {
    let Some(sign) = SIGN.captures(&text[..text.floor_char_boundary(1 << 20)]) else { return Ok(None) };
    let mut by_node: BTreeMap<&str, Vec<(usize, &str)>> = BTreeMap::new();
    for (number, line) in lines(text).filter(|(_, line)| !line.trim().is_empty()) {
        let labelled = || line.split_once(':').filter(|(node, _)| !node.contains([' ', '@']));
        let entry = match sign.get(1) {
            Some(_) => labelled().map(|(node, rest)| (node, rest.strip_prefix(' ').unwrap_or(rest))),
            None => Some((host.ok_or(ImportError::WhoseNeighbours)?, line)),
        };
        match entry {
            Some((node, line)) => {
                let lines = by_node.entry(node).or_default();
                lines.push((number, line));
                if lines.len() > MOST_LLDP_LINES {
                    return Err(ImportError::TooManyLldpLines(node.into()));
                }
            }
            None => unknown.add(number, line),
        }
    }
    let mut wires = Vec::new();
    for (node, lines) in by_node {
        let neighbours = match lines.iter().position(|(_, line)| line.trim_start().starts_with('{')) {
            Some(start) => {
                lines[..start].iter().for_each(|(number, line)| unknown.add(*number, line));
                json::read(&lines[start..], unknown)?
            }
            None => lines::read(&lines, unknown),
        };
        wires.extend(wires_of(node, neighbours, unknown));
        if wires.len() > MOST_CABLES {
            return Err(ImportError::TooManyCables);
        }
    }
    Ok(Some(wires))
}

fn wires_of(node: &str, mut neighbours: Vec<Neighbour>, unknown: &mut Unknown) -> Vec<(usize, Wire)> {
    neighbours.sort_by(|a, b| a.interface.cmp(&b.interface));
    let mut wires = Vec::new();
    for heard in neighbours.chunk_by(|a, b| a.interface == b.interface) {
        // An adapter's firmware can announce itself beside its host, with no name.
        let any_is_named = heard.iter().any(|neighbour| neighbour.name.is_some());
        let named = heard.iter().filter(|neighbour| neighbour.name.is_some() == any_is_named);
        let mut ends: Vec<WireEnd> = named.filter_map(Neighbour::far_end).collect();
        ends.dedup();
        let Neighbour { line, interface, .. } = &heard[0];
        match &ends[..] {
            [far] => {
                let near = WireEnd { node: node.into(), interface: interface.clone(), ..WireEnd::default() };
                wires.push((*line, [near, far.clone()]));
            }
            [] => unknown.add_link(*line, &format!("the neighbour of {node} {interface} names no chassis or no port")),
            _ => unknown.add(*line, &format!("{node} {interface} has several neighbours, so its far end is unknown")),
        }
    }
    wires
}
