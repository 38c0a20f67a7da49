//! OpenSM's `opensm-subnet.lst` and ibdiagnet's `.lst`: a line for each link, with its numbers in hex.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Listing, is_assigned, pattern, rate_of};
use crate::model::Guid;
use crate::topology::{CableEnd, NodeKind};

const GROUPS_OF_AN_END: usize = 8;

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let hex = "([0-9a-fA-F]+)";
    let guids = format!("SystemGUID:{hex} +NodeGUID:{hex} +PortGUID:{hex}");
    let end = format!(
        r"\{{ *([A-Za-z]+)(?:-SM)? +Ports:[^ ]+ +{guids} +VenID:[^ ]+ +DevID:{hex} +Rev:[^ ]+ +\{{(.*?)\}} +LID:{hex} +PN:{hex} *\}}"
    );
    pattern(&format!(r"^{end} +{end} +PHY=([^ ]*) +LOG=[^ ]*(?: +SPD=([^ ]*))?"))
});

pub(super) fn read(line: &str) -> Option<Listing> {
    let found = line.starts_with('{').then(|| LINE.captures(line))??;
    let [width, speed] = [1, 2].map(|at| found.get(2 * GROUPS_OF_AN_END + at).map_or("", |text| text.as_str()));
    Some(Listing { near: end(&found, 1)?, far: end(&found, 1 + GROUPS_OF_AN_END)?, rate: rate_of(width, speed) })
}

fn end(found: &Captures<'_>, first: usize) -> Option<CableEnd> {
    let [kind, system, node, port_guid, model, description, lid, port] = std::array::from_fn(|at| &found[first + at]);
    let number = |digits| u32::from_str_radix(digits, 16).ok();
    let kind = match &*kind.to_ascii_uppercase() {
        "SW" => NodeKind::Switch,
        "CA" => NodeKind::of_adapter(description),
        _ => NodeKind::Router,
    };
    let (node, is_switch) = (node.parse().ok()?, kind == NodeKind::Switch);
    Some(CableEnd {
        lid: number(lid).filter(is_assigned),
        // Some versions print four zeros after the device's id.
        model: number(model).map(|model| if model > 0xffff { model >> 16 } else { model }),
        system: system.parse().ok().filter(|guid: &Guid| guid.0 != 0),
        node_guid: (!is_switch).then_some(node),
        ..CableEnd::new(kind, if is_switch { node } else { port_guid.parse().ok()? }, number(port)?, description)
    })
}
