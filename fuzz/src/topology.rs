//! What must hold of an import, whatever its format.

use fabricwatch_core::links::Fabric;
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::topology::formats::{self, Import};
use fabricwatch_core::topology::{Cabling, Routes};

use crate::assert_survives_json;
use crate::site::{self, NOW};

fn parse(bytes: &[u8]) -> Option<Import> {
    formats::parse(bytes, Some("n1")).inspect_err(|error| _ = error.to_string()).ok()
}

pub fn check(bytes: &[u8]) {
    let import = parse(bytes);
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains(['\r', '\u{feff}'])) {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let resaved = parse(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_eq!(format!("{resaved:?}"), format!("{import:?}"), "as Windows saves it");
    }
    let Some(import) = import else { return };
    let take = |held: &Cabling| {
        held.updated([import.cables.clone(), held.cables_of(&import.wires)].concat(), import.complete, NOW)
    };
    let (cabling, routes) = (take(&Cabling::default()), Routes::default().updated(&import.routes, NOW));
    assert_survives_json(&cabling);
    assert_survives_json(&routes);
    assert_eq!(routes.updated(&import.routes, NOW + 1), routes, "the same tables again");
    if import.wires.is_empty() {
        assert_eq!(take(&cabling).cables.len(), cabling.cables.len(), "the same cables again");
    }
    take(&site::SMALL.0);
    let seen = Observations::default();
    site::survey(&Fabric::build(&cabling.named(&import.names), &seen, NOW).with_routes(routes.into(), None), &seen);
}
