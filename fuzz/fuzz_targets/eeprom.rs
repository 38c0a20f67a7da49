//! A module's memory: the lower half, and then the upper halves of the pages that are read.
#![no_main]

use fabricwatch_core::physical::{EndSignal, LinkSignal, Measurement, eeprom};

const PAGES: [u8; 5] = [0, 1, 2, 3, 0x11];

libfuzzer_sys::fuzz_target!(|memory: &[u8]| {
    let read = eeprom::read(&mut |page, offset, length| {
        let (from, length) = (usize::from(offset), usize::from(length));
        assert!(from + length <= if from < 128 { 128 } else { 256 }, "a read stays within one half");
        let half = if from < 128 { 0 } else { PAGES.iter().position(|known| *known == page)? };
        Some(memory.get(half * 128 + from..)?.iter().copied().take(length).collect())
    });
    let Ok(module) = read else { return };
    fabricwatch_fuzz::assert_survives_json(&module);
    let measurement = Measurement { module: Some(module), ..Measurement::default() };
    LinkSignal { ends: vec![EndSignal { measurement, ..EndSignal::default() }], ..LinkSignal::default() }.judge();
});
