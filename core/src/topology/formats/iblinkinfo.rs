//! `iblinkinfo`: a row for each port, under its node's heading or, with `-l`, after its node's GUID and name.

use std::sync::LazyLock;

use regex::Regex;

use super::port_rows::{FarEnd, PortRow};
use super::{assigned_lid, pattern, rate_of};
use crate::model::Guid;
use crate::topology::{CableEnd, NodeKind};

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:Switch:? +(0x[0-9a-fA-F]+) |(?:CA|(Router)): )(.*):$"));
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    let near = r#"(?:(0x[0-9a-fA-F]+)\s+(?:"(.*)"\s+)?)?([0-9]+)\s+([0-9]+)\[[^\]]*\]"#;
    let far = r#"(?:(0x[0-9a-fA-F]+)\s+)?(?:([0-9]+)\s+([0-9]+))?\s*\[[^\]]*\]\s*"(.*)"\s*(?:\((.*)\))?"#;
    pattern(&format!(r"^{near}\s*==\((.*?)\)\s*(?:\(HOQ[^)]*\))?==>\s*{far}$"))
});

#[derive(Default)]
pub(super) struct LinkInfo {
    /// The node of the last heading. An adapter's GUIDs are on its rows.
    node: Option<CableEnd>,
}

impl LinkInfo {
    /// Whether the line belongs to this layout.
    pub(super) fn read(&mut self, number: usize, line: &str, rows: &mut Vec<PortRow>) -> bool {
        if line.contains("==(") {
            return row(number, line, self.node.as_ref()).map(|row| rows.push(row)).is_some();
        }
        let Some(found) = line.ends_with(':').then(|| HEADING.captures(line)).flatten() else { return false };
        let switch = found.get(1).and_then(|guid| guid.as_str().parse().ok());
        let kind = match (switch, found.get(2)) {
            (Some(_), _) => NodeKind::Switch,
            (_, Some(_)) => NodeKind::Router,
            _ => NodeKind::of_adapter(&found[3]),
        };
        self.node = Some(CableEnd::new(kind, switch.unwrap_or(Guid(0)), 0, &found[3]));
        true
    }
}

/// `ibqueryerrors -r` prints these rows too. `node` is the one that the row is listed under.
pub(crate) fn row(number: usize, line: &str, node: Option<&CableEnd>) -> Option<PortRow> {
    let found = ROW.captures(line)?;
    let text = |group| found.get(group).map_or("", |text| text.as_str().trim());
    let guid = |group| text(group).parse::<Guid>().ok();
    let mut near = match found.get(2) {
        Some(_) => CableEnd::new(NodeKind::Adapter, guid(1)?, 0, text(2)),
        // A row with a GUID under a switch's heading is of an adapter whose own heading was lost.
        None => node.filter(|node| node.kind != NodeKind::Switch || guid(1).is_none())?.clone(),
    };
    near.node = Some(guid(1).unwrap_or(near.node)).filter(|guid| guid.0 != 0)?;
    (near.lid, near.port) = (assigned_lid(text(3)), text(4).parse().ok()?);
    // Such as `4X 10.0 Gbps (FDR10) Active/ LinkUp`.
    let (link, physical_state) = text(5).rsplit_once('/')?;
    let words = Vec::from_iter(link.split_whitespace());
    let rate = match words[..] {
        [width, ..] if link.contains("FDR10") => rate_of(width, "FDR10"),
        [width, speed, ..] => rate_of(width, speed),
        _ => None,
    };
    let far = FarEnd { guid: guid(6), lid: assigned_lid(text(7)), name: text(8).into(), description: text(9).into() };
    let could_be = Vec::from_iter(text(10).split("Could be").skip(1).take(2).map(str::trim)).join(" at ");
    Some(PortRow {
        rate,
        far: Some(far).filter(|far| !far.name.is_empty()),
        could_be: could_be.chars().take(40).collect(),
        ..PortRow::new(number, near, found.get(2).is_none(), (words.last()?, physical_state))
    })
}
