//! `ibnetdiscover -p`: a line for each port, cabled or not.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Listing, assigned_lid, pattern};
use crate::model::{Guid, Rate};
use crate::topology::{CableEnd, NodeKind, stable_hash};

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let port = r"(SW|CA|RT)\s+([0-9]+)\s+([0-9]+)\s+(0x[0-9a-f]+)";
    let cabled = format!(r"\s+-\s+{port}\s+\(\s*'(.*)'\s+-\s+'(.*)'\s*\)");
    pattern(&format!(r"(?i)^{port}\s+(\S+)\s+(\S+)(?:{cabled}|\s+[^-\s].*$|$)"))
});

/// A director's chips name their chassis: `MF0;core1:MCS8500/L20/U2`, `QLogic 12800-180 GUID=0x00066a00e8001310 L101`.
static CHASSIS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(MF0;[^:]+:[^/]+)/[LS]\d+/U\d|(GUID=0x[0-9a-f]{16}) \w"));

#[derive(Default)]
pub(super) struct Ports {
    pub listings: Vec<Listing>,
    pub empty: usize,
}

impl Ports {
    /// Whether the line belongs to this layout.
    pub(super) fn read(&mut self, line: &str) -> bool {
        let Some(found) = LINE.captures(line) else { return line.starts_with("DR path slid") };
        match plug(&found, 1, 11).zip(plug(&found, 7, 12)) {
            Some((near, far)) => {
                let lanes = found[5].trim_end_matches(['x', 'X']).parse().ok();
                let rate = lanes.and_then(|lanes| Rate::from_lanes(lanes, &found[6]));
                self.listings.push(Listing { near, far, rate });
            }
            None => self.empty += 1,
        }
        true
    }
}

/// This layout has no system GUID, so one is generated from the chassis name.
fn chassis(description: &str) -> Option<Guid> {
    let found = CHASSIS.captures(description)?;
    Some(Guid(stable_hash(&[found.get(1).or(found.get(2))?.as_str().as_bytes()])))
}

fn plug(found: &Captures<'_>, first_group: usize, description_group: usize) -> Option<CableEnd> {
    let field = |index: usize| found.get(first_group + index).map(|text| text.as_str());
    let description = found.get(description_group)?.as_str();
    let kind = match field(0)?.to_ascii_uppercase().as_str() {
        "SW" => NodeKind::Switch,
        "RT" => NodeKind::Router,
        _ => NodeKind::of_adapter(description),
    };
    let plug = CableEnd::new(kind, field(3)?.parse().ok()?, field(2)?.parse().ok()?, description);
    Some(CableEnd { lid: assigned_lid(field(1)?), system: chassis(description), ..plug })
}
