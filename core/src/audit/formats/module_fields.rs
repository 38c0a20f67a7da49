//! A module as ibdiagnet describes it, in `.cables` and in `CABLE_INFO`.

use crate::physical::{Levels, Medium, Module};

/// The number at the start of `58C`, `2 m` or `7.242 mA`.
fn number(text: &str) -> Option<f32> {
    let end = text.find(|it: char| !it.is_ascii_digit() && !matches!(it, '-' | '.')).unwrap_or(text.len());
    text[..end].parse().ok()
}

/// From `1.585 mW, 2.000 dBm`. What ibdiagnet could not read is `-999.999 mW, 0.000 dBm` or `inf mW, 65496.000 dBm`.
fn light(text: &str) -> Option<f32> {
    let with_unit = |unit| text.split(',').find(|part| part.contains(unit)).map(|part| number(part.trim()));
    match (with_unit("mW"), with_unit("dBm")) {
        (Some(None | Some(..0.0)), _) => None,
        (Some(Some(0.0)), _) => Some(-40.0),
        (_, Some(decibels)) => decibels,
        (milliwatts, None) => Some(10.0 * milliwatts??.log10()),
    }
}

/// A limit with no unit is in dBm, as a 16-bit number: 65530 is -6.
fn light_limit(text: &str) -> Option<f32> {
    text.parse::<u16>().map_or_else(|_| light(text).or(text.parse().ok()), |limit| Some(limit.cast_signed().into()))
}

/// A limit with no unit is in steps of 2 µA, as in the module's memory.
fn bias_limit(text: &str) -> Option<f32> {
    if text.contains("mA") { number(text) } else { Some(f32::from(text.parse::<u16>().ok()?) * 0.002) }
}

/// `field` takes a name as [`crate::text::letters`] spells it.
pub(super) fn module<'a>(field: &dyn Fn(&str) -> &'a str) -> Option<Module> {
    let first = |names: &[&str]| names.iter().map(|name| field(name)).find(|it| !it.is_empty()).unwrap_or_default();
    let levels = |side: &str, what: &str, value: fn(&str) -> Option<f32>, limit: fn(&str) -> Option<f32>| {
        let lanes = (1..=Module::MOST_LANES).map(|lane| field(&format!("{side}{lane}{what}")));
        let [low, high] = ["low", "high"].map(|bound| limit(field(&format!("{side}{what}{bound}thresh"))));
        Levels::new(lanes.take_while(|text| !text.is_empty()).map(value), low, high)
    };
    let kind = first(&["typedesc", "type"]).to_lowercase();
    let length = number(first(&["lengthcopperoractive", "lengthdesc", "length"])).filter(|metres| *metres > 0.0);
    let medium = match () {
        _ if kind.contains("copper") => Medium::Copper,
        _ if !kind.contains("nm") => Medium::Unknown,
        _ if length.is_some() => Medium::ActiveOptical,
        _ => Medium::Optical,
    };
    let [low, high] = ["alarmtemperaturelowthresh", "alarmtemperaturehighthresh"].map(|name| number(field(name)));
    let module = Module {
        vendor: field("vendor").to_owned(),
        part: field("pn").to_owned(),
        serial: field("sn").to_owned(),
        medium,
        length,
        temperature: Levels::new([number(field("temperature"))], low, high),
        rx_power: levels("rx", "power", light, light_limit),
        tx_power: levels("tx", "power", light, light_limit),
        bias: levels("tx", "bias", |text| number(text).filter(|_| text.contains("mA")), bias_limit),
    };
    Some(module.checked()).filter(|module| *module != Module::default())
}
