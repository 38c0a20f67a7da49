//! Lists of cable labels.

#![no_main]

use std::sync::LazyLock;

use fabricwatch_core::links::{Fabric, labels};
use fabricwatch_core::telemetry::Observations;

static FABRIC: LazyLock<Fabric> = LazyLock::new(|| fabricwatch_fuzz::site::small(&Observations::default()));

fabricwatch_fuzz::target!(check);

fn check(bytes: &[u8]) {
    let found = |bytes: &[u8]| labels::read(bytes, &FABRIC, &Default::default()).map(|labels| labels.found).ok();
    let clean = found(bytes);
    // A line end within quotes is part of a label.
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains(['"', '\r', '\u{feff}'])) {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(found(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), clean);
    }
}
