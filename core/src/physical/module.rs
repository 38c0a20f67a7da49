//! What is plugged into a port. Modules and tools give impossible values for what they do not know, and those are absent.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Module {
    pub vendor: String,
    pub part: String,
    pub serial: String,
    pub medium: Medium,
    /// In metres. A module that takes a separate fibre has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<f32>,
    /// In °C.
    pub temperature: Levels,
    /// Received light, in dBm.
    pub rx_power: Levels,
    /// Sent light, in dBm.
    pub tx_power: Levels,
    /// The lasers' current, in mA.
    pub bias: Levels,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Medium {
    Copper,
    /// A fibre with its modules fixed to it.
    ActiveOptical,
    /// A module that takes a separate fibre.
    Optical,
    #[default]
    #[serde(other)]
    Unknown,
}

/// A reading for each lane, with the module's own alarm limits. Empty if the module gives none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Levels {
    pub values: Vec<Option<f32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub low: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub high: Option<f32>,
}

impl Module {
    pub const MOST_LANES: usize = 8;
    /// A lane with less light than this, in dBm, is off. A link that is up does not use it.
    pub const DARK: f32 = -30.0;
    const LONGEST_TEXT: usize = 32;

    /// Drops what no working sensor reads, and text that only says that there is none. Every reader ends with this.
    pub fn checked(self) -> Module {
        let text = |text: &str| {
            let text: String = text.chars().filter(|c| !c.is_control()).take(Module::LONGEST_TEXT).collect();
            let is_blank = text.chars().all(|c| !c.is_ascii_alphanumeric() || c == '0');
            let is_absent = is_blank || ["n/a", "na", "none", "unknown"].contains(&&*text.trim().to_lowercase());
            if is_absent { String::new() } else { text.trim().to_owned() }
        };
        let of_optics = |levels: Levels, range| match self.medium {
            Medium::Copper => Levels::default(),
            _ => levels.within(range),
        };
        // Copper has no sensor, and reads 0.
        let has_sensor = self.temperature.values != [Some(0.0)];
        Module {
            vendor: text(&self.vendor),
            part: text(&self.part),
            serial: text(&self.serial),
            medium: self.medium,
            length: self.length.filter(|metres| *metres > 0.0 && *metres < 200_000.0),
            temperature: if has_sensor { self.temperature.within(-40.0..=125.0) } else { Levels::default() },
            rx_power: of_optics(self.rx_power, -40.0..=15.0),
            tx_power: of_optics(self.tx_power, -40.0..=15.0),
            bias: of_optics(self.bias, 0.001..=1000.0),
        }
    }

    /// A lane that the link needs and that has no light in one direction, numbered from 1: first what the module receives,
    /// and then what it sends. A lane that is dark both ways does not exist, and a module that is dark on all was down.
    pub fn dark_lanes(&self, width: Option<u8>) -> [Option<usize>; 2] {
        let is_dark = |levels: &Levels, lane: usize| {
            levels.values.get(lane).is_some_and(|it| it.is_some_and(|it| it <= Module::DARK))
        };
        [(&self.rx_power, &self.tx_power), (&self.tx_power, &self.rx_power)].map(|(own, other)| {
            own.lowest().and(other.lowest())?;
            let lanes = Vec::from_iter((0..own.values.len()).filter(|lane| !is_dark(other, *lane)));
            let dark = Vec::from_iter(lanes.iter().filter(|lane| is_dark(own, **lane)));
            // A split cable leaves lanes dark in pairs.
            let is_needed = width.map_or(dark.len() == 1, |width| lanes.len() - dark.len() < usize::from(width));
            dark.first().filter(|_| is_needed).map(|lane| **lane + 1)
        })
    }

    /// Whether every lane's received light can be held against an alarm. The lanes after the fourth may not exist.
    pub fn is_light_known(&self) -> bool {
        let light = &self.rx_power;
        light.low.is_some() && light.lowest().is_some() && light.values.iter().take(4).all(Option::is_some)
    }

    /// For a sentence: "Acme X1, serial 77".
    pub fn describe(&self) -> String {
        let name = format!("{} {}", self.vendor, self.part).trim().to_owned();
        let serial = (!self.serial.is_empty()).then(|| format!("serial {}", self.serial));
        Vec::from_iter(Some(name).filter(|name| !name.is_empty()).into_iter().chain(serial)).join(", ")
    }
}

impl Levels {
    pub fn new(values: impl IntoIterator<Item = Option<f32>>, low: Option<f32>, high: Option<f32>) -> Levels {
        Levels { values: values.into_iter().take(Module::MOST_LANES).collect(), low, high }
    }

    fn within(self, range: RangeInclusive<f32>) -> Levels {
        let check = |value: Option<f32>| value.filter(|value| range.contains(value));
        let (low, high) = (check(self.low), check(self.high));
        let (low, high) = if low.zip(high).is_some_and(|(low, high)| low >= high) { (None, None) } else { (low, high) };
        let levels = Levels::new(self.values.into_iter().map(check), low, high);
        if levels.values.iter().all(Option::is_none) { Levels::default() } else { levels }
    }

    /// Each lane that is read and not dark, numbered from 1.
    pub fn lanes(&self) -> impl Iterator<Item = (usize, f32)> + '_ {
        (1..).zip(&self.values).filter_map(|(lane, value)| Some((lane, value.filter(|it| *it > Module::DARK)?)))
    }

    pub fn lowest(&self) -> Option<(usize, f32)> {
        self.lanes().min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn highest(&self) -> Option<(usize, f32)> {
        self.lanes().max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
