//! Reads a module's memory, in the layouts of SFF-8636 and CMIS.
//!
//! Reading a latched flag clears it for other readers, so only the bytes that are needed are asked for.

use super::{Levels, Medium, Module};

/// Gives `length` bytes from `offset` of a page. Offsets under 128 are the same in every page.
pub type Fetch<'a> = dyn FnMut(u8, u8, u8) -> Option<Vec<u8>> + 'a;

/// Where a layout has each thing, as a page and an offset.
struct Layout {
    lanes: u8,
    temperature: u8,
    /// Vendor, part and serial, in page 0.
    texts: [u8; 3],
    /// Received light, sent light and bias.
    readings: [(u8, u8); 3],
    /// Of temperature, and then as `readings`.
    limits: [(u8, u8); 4],
}

const SFF_8636: Layout = Layout {
    lanes: 4,
    temperature: 22,
    texts: [148, 168, 196],
    readings: [(0, 34), (0, 50), (0, 42)],
    limits: [(3, 128), (3, 176), (3, 192), (3, 184)],
};

const CMIS: Layout = Layout {
    lanes: 8,
    temperature: 14,
    texts: [129, 148, 166],
    readings: [(0x11, 186), (0x11, 154), (0x11, 170)],
    limits: [(2, 128), (2, 192), (2, 176), (2, 184)],
};

/// `fetch` takes a page, an offset and a length. The error is a clause that says why the module cannot be read.
pub fn read(fetch: &mut Fetch) -> Result<Module, String> {
    let mut bytes = |page, offset, length: u8| fetch(page, offset, length).filter(|it| it.len() == usize::from(length));
    let (head, page) = bytes(0, 0, 3).zip(bytes(0, 128, 128)).ok_or("its first page cannot be read")?;
    let at = |offset: u8| page[usize::from(offset - 128)];
    // From 10 on, the transmitter's technology is a kind of copper. Connector 0x23 is one that cannot be separated.
    let (layout, is_flat, is_copper, is_one_piece, length) = match head[0] {
        0x0c | 0x0d | 0x11 => (SFF_8636, head[2] & 0x04 != 0, at(147) >> 4 >= 10, at(130) == 0x23, f32::from(at(146))),
        0x18 | 0x19 | 0x1e => {
            let length = f32::from(at(202) & 0x3f) * [0.1, 1.0, 10.0, 100.0][usize::from(at(202) >> 6)];
            // Not every cable fills in its technology, but its type of media says passive copper (3) or active (4).
            let media = bytes(0, 85, 1).map(|it| it[0]);
            let is_copper = (10..=15).contains(&at(212)) || media == Some(3);
            (CMIS, head[2] & 0x80 != 0, is_copper, at(203) == 0x23 || media == Some(4), length)
        }
        other => return Err(format!("its identifier {other:#04x} is not that of a QSFP or OSFP module")),
    };
    let medium = match () {
        _ if is_copper => Medium::Copper,
        _ if is_one_piece => Medium::ActiveOptical,
        _ => Medium::Optical,
    };
    let scale: Option<u8> = if layout.lanes == CMIS.lanes && !is_flat {
        bytes(1, 160, 1).and_then(|it| [1, 2, 4].get(usize::from(it[0] >> 3 & 3)).copied())
    } else {
        Some(1)
    };
    let mut words = |(page, offset): (u8, u8), count: u8| -> Vec<u16> {
        let read = (page == 0 || !is_flat).then(|| bytes(page, offset, 2 * count)).flatten().unwrap_or_default();
        read.as_chunks().0.iter().map(|word| u16::from_be_bytes(*word)).collect()
    };
    let mut levels = |reading, count, limits, unit: &dyn Fn(u16) -> Option<f32>| {
        let limits = words(limits, 2);
        Levels::new(
            words(reading, count).into_iter().map(unit),
            limits.get(1).and_then(|it| unit(*it)),
            limits.first().and_then(|it| unit(*it)),
        )
    };
    // In 0.1 µW. A module with no such sensor reads 0, and a failed read all ones.
    let dbm = |word: u16| (word != 0 && word != u16::MAX).then(|| 10.0 * (f32::from(word) / 10_000.0).log10());
    let milliamps = |word: u16| Some(f32::from(word) * 0.002 * f32::from(scale?)).filter(|_| word != u16::MAX);
    let celsius = |word: u16| (word != u16::MAX).then(|| f32::from(word.cast_signed()) / 256.0);
    let [vendor, part, serial] = layout.texts.map(|from| {
        // These fields are ASCII, and a byte that was never written reads as 0xff.
        page[usize::from(from - 128)..][..16]
            .iter()
            .filter(|byte| byte.is_ascii())
            .map(|byte| char::from(*byte))
            .collect()
    });
    let module = Module {
        vendor,
        part,
        serial,
        medium,
        length: (medium != Medium::Optical).then_some(length),
        temperature: levels((0, layout.temperature), 1, layout.limits[0], &celsius),
        rx_power: levels(layout.readings[0], layout.lanes, layout.limits[1], &dbm),
        tx_power: levels(layout.readings[1], layout.lanes, layout.limits[2], &dbm),
        bias: levels(layout.readings[2], layout.lanes, layout.limits[3], &milliamps),
    };
    Ok(module.checked())
}
