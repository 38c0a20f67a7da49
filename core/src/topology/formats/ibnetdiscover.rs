//! `ibnetdiscover`'s default and `-g` layouts: a block for each node, with a row for each cabled port.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Listing, Unknown, assigned_lid, pattern};
use crate::model::{Guid, Rate};
use crate::topology::{CableEnd, NodeKind};

/// A label that is a number has no more digits than this.
const LONGEST_NUMBER: usize = 3;

static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i)(vendid|devid|sysimgguid|switchguid|caguid|rtguid)=(0x[0-9a-f]+)"));
static NODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^(?i:(Switch|H?Ca|Rt)) *\t*[0-9]+[ \t]*"([^"]+)"(?:[ \t]*#[ \t]*"(.*)"(?:.* lid ([0-9]+))?)?"#)
});
static PORT: LazyLock<Regex> = LazyLock::new(|| {
    // ibdiagnet puts a label before the GUID. A label can be a number, and is then told from a GUID by its place.
    let socket = r#"\[([0-9]+)\](?:\[ext [0-9]+\])?(?:\(([^()"]*)\))??(?:\(([0-9a-fA-F]+)\))?"#;
    pattern(&format!(r#"^{socket}[ \t]*"([^"]+)"{socket}(?:[ \t#]|$)"#))
});
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(Non-Chassis Nodes|Chassis [0-9]+|Hostname:)"));

#[derive(Default)]
pub(super) struct Blocks {
    model: Option<u32>,
    system: Option<Guid>,
    guid: Option<Guid>,
    /// Each node as a cable end with no port, by the name that rows use for it.
    nodes: HashMap<String, CableEnd>,
    current: Option<CableEnd>,
    rows: Vec<Row>,
}

struct Row {
    line: usize,
    near: CableEnd,
    far_name: String,
    far_port: u32,
    far_guid: Option<Guid>,
    far_description: String,
    far_lid: Option<u32>,
    rate: Option<Rate>,
}

impl Blocks {
    /// Whether the line belongs to this layout.
    pub(super) fn read(&mut self, number: usize, line: &str) -> bool {
        if line.starts_with('[') {
            return self.read_port(number, line).is_some();
        }
        if let Some(found) = ATTRIBUTE.captures(line) {
            let value = found[2].parse::<Guid>().ok();
            match found[1].to_ascii_lowercase().as_str() {
                "vendid" => {}
                "devid" => self.model = value.and_then(|value| value.0.try_into().ok()),
                "sysimgguid" => self.system = value.filter(|guid| guid.0 != 0),
                _ => self.guid = value,
            }
            // Should this block's heading be unreadable, its rows must not be given to the node before it.
            self.current = None;
            return true;
        }
        self.read_node(line).is_some() || HEADING.is_match(line)
    }

    /// The number of nodes or of rows, whichever is larger.
    pub(super) fn len(&self) -> usize {
        self.nodes.len().max(self.rows.len())
    }

    fn read_node(&mut self, line: &str) -> Option<()> {
        let found = NODE.captures(line)?;
        let (name, description) = (&found[2], found.get(3).map_or(&found[2], |text| text.as_str()));
        let kind = match found[1].to_ascii_lowercase().as_str() {
            "switch" => NodeKind::Switch,
            "rt" => NodeKind::Router,
            _ => NodeKind::of_adapter(description),
        };
        let stated_guid = self.guid.take();
        let mut node = CableEnd::new(kind, guid_in_name(name).or(stated_guid)?, 0, description);
        node.lid = found.get(4).and_then(|lid| assigned_lid(lid.as_str()));
        (node.model, node.system) = (self.model.take(), self.system.take());
        node.node_guid = (kind != NodeKind::Switch).then_some(node.node);
        self.nodes.insert(name.to_owned(), node.clone());
        self.current = Some(node);
        Some(())
    }

    fn read_port(&mut self, number: usize, line: &str) -> Option<()> {
        let found = PORT.captures(line)?;
        let guid = |group: usize| found.get(group).and_then(|digits| digits.as_str().parse::<Guid>().ok());
        let mut near = CableEnd { port: found[1].parse().ok()?, ..self.current.clone()? };
        // The comment: [lid L lmc M] "far description" lid L 4xHDR
        let comment = &line[found.get(0)?.end()..];
        let (before, rest) = comment.split_once('"').unwrap_or((comment, ""));
        let (far_description, after) = rest.rsplit_once('"').unwrap_or(("", ""));
        if near.kind == NodeKind::Switch {
            let label = found.get(2).or(found.get(3).filter(|digits| digits.len() <= LONGEST_NUMBER));
            near = near.labelled(label.map_or("", |label| label.as_str()));
        } else {
            near.node = guid(3).unwrap_or(near.node);
            near.lid = word_after(before, "lid").and_then(assigned_lid);
            near.lmc = word_after(before, "lmc").and_then(|lmc| lmc.parse().ok()).unwrap_or(0);
        }
        let rate = after.split_whitespace().find_map(|word| {
            let (lanes, generation) = word.split_once(['x', 'X'])?;
            Rate::from_lanes(lanes.parse().ok()?, generation)
        });
        self.rows.push(Row {
            line: number,
            near,
            far_name: found[4].to_owned(),
            far_port: found[5].parse().ok()?,
            far_guid: guid(7),
            far_description: far_description.to_owned(),
            far_lid: word_after(after, "lid").and_then(assigned_lid),
            rate,
        });
        Some(())
    }

    pub(super) fn into_listings(self, unknown: &mut Unknown) -> impl Iterator<Item = Listing> {
        self.rows.into_iter().filter_map(move |row| {
            let Some(mut far) = self.nodes.get(&row.far_name).cloned().or_else(|| row.undescribed_far_node()) else {
                unknown.add_link(row.line, &format!("the node {} is not described", row.far_name));
                return None;
            };
            far.port = row.far_port;
            if far.kind != NodeKind::Switch {
                (far.node, far.lid) = (row.far_guid.unwrap_or(far.node), row.far_lid);
            }
            Some(Listing { near: row.near, far, rate: row.rate })
        })
    }
}

impl Row {
    /// A truncated file names nodes whose own blocks are missing.
    fn undescribed_far_node(&self) -> Option<CableEnd> {
        let kind = match self.far_name.get(..1)? {
            "S" => NodeKind::Switch,
            "R" => NodeKind::Router,
            _ => NodeKind::of_adapter(&self.far_description),
        };
        Some(CableEnd {
            lid: self.far_lid,
            ..CableEnd::new(kind, guid_in_name(&self.far_name)?, 0, &self.far_description)
        })
    }
}

/// `S-0002c90300200001`
fn guid_in_name(name: &str) -> Option<Guid> {
    name.get(1..)?.strip_prefix('-').filter(|digits| digits.len() == 16)?.parse().ok()
}

fn word_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split([' ', '\t', '#']).filter(|word| !word.is_empty()).skip_while(|word| *word != key).nth(1)
}
