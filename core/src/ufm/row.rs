//! Reads one port's values from their text. A value that is missing or makes no sense is absent.

use super::fields::{Field, Sensor};
use super::{PortSample, Socket};
use crate::model::{Counter, CounterMap, Guid, LinkLayer, PortInfo, PortState, Rate, Signal, Time};
use crate::physical::{Ber, Fec, Levels, Measurement, Medium, Module};

/// With fewer bins, each stands for a range of errors that UFM does not state.
const BINS: u8 = 16;
const LONGEST_DESCRIPTION: usize = 64;
const PHYSICAL_STATES: [(&str, &str); 3] = [("2", "Polling"), ("3", "Disabled"), ("5", "LinkUp")];

#[derive(Default)]
pub struct Row(pub Vec<(Field, String)>);

impl Row {
    /// Empty if there is none.
    pub fn text(&self, field: Field) -> &str {
        self.0.iter().find(|(held, text)| *held == field && !text.is_empty()).map_or("", |(_, text)| text.trim())
    }

    fn guid(&self, field: Field) -> Option<Guid> {
        self.text(field).parse().ok().filter(|guid: &Guid| guid.0 != 0)
    }

    fn port(&self, field: Field) -> Option<u32> {
        count(self.text(field)).filter(|number| (1..255).contains(number)).map(|number| number as u32)
    }

    pub fn socket(&self) -> Option<Socket> {
        self.guid(Field::NodeGuid).or(self.guid(Field::PortGuid)).zip(self.port(Field::Port))
    }

    /// Light with no unit may be in mW or in dBm, and only dBm can be negative. -999 means no reading in either.
    pub fn has_negative_light(&self) -> bool {
        self.0.iter().any(|(field, text)| {
            let (Field::Lane(sensor, _) | Field::Low(sensor)) = field else { return false };
            matches!(sensor, Sensor::RxPower | Sensor::TxPower)
                && text.parse().is_ok_and(|dbm: f32| (-40.0..0.0).contains(&dbm))
        })
    }

    pub fn sample(&self, is_light_in_dbm: bool) -> Option<PortSample> {
        let info = self.info();
        let (counters, wide) = self.counters(info.rate.as_ref().and_then(|rate| rate.lanes));
        let [raw, effective, symbol] =
            [Field::RawBer, Field::EffectiveBer, Field::SymbolBer].map(|it| Ber::parse(self.text(it)));
        let measurement = Measurement {
            ber: Ber { raw, effective, symbol, ..Ber::default() },
            // The numbers of FEC modes differ by where UFM read them.
            fec: Some(self.text(Field::Fec)).filter(|text| count(text).is_none()).map(Fec::named).unwrap_or_default(),
            histogram: (0..BINS)
                .map(|bin| count(self.text(Field::Bin(bin))))
                .collect::<Option<_>>()
                .unwrap_or_default(),
            module: self.module(is_light_in_dbm),
        };
        Some(PortSample {
            socket: self.socket()?,
            port_guid: self.guid(Field::PortGuid),
            time: count(self.text(Field::Timestamp)).and_then(time),
            description: self
                .text(Field::Description)
                .chars()
                .filter(|c| !c.is_control())
                .take(LONGEST_DESCRIPTION)
                .collect(),
            model: count(self.text(Field::DeviceId)).and_then(|id| id.try_into().ok()),
            partner: self.guid(Field::PartnerGuid).zip(self.port(Field::PartnerPort)),
            info,
            counters,
            wide,
            measurement: measurement.checked(),
        })
    }

    fn info(&self) -> PortInfo {
        let word = |field| self.text(field).to_ascii_lowercase().replace([' ', '_'], "");
        let physical = word(Field::PhysicalState);
        let physical =
            PHYSICAL_STATES.iter().find(|(number, name)| physical == *number || name.eq_ignore_ascii_case(&physical));
        let state = match &*word(Field::State) {
            "down" => PortState::Down,
            "init" | "initialize" => PortState::Init,
            "arm" | "armed" => PortState::Armed,
            "active" => PortState::Active,
            "" if physical.is_some_and(|(_, name)| *name != "LinkUp") => PortState::Down,
            number => number.parse().map_or(PortState::Unknown, PortState::from_number),
        };
        // A bare number could be a count of lanes or InfiniBand's code for a width, so only `4x` is read.
        let lanes = word(Field::Width)
            .strip_suffix('x')
            .and_then(|lanes| lanes.parse().ok())
            .filter(|lanes| (1..=12).contains(lanes));
        let mut generations = self.text(Field::Speed).split(|c: char| !c.is_ascii_alphanumeric());
        PortInfo {
            state,
            physical_state: physical.map(|(_, name)| (*name).into()),
            link_layer: LinkLayer::InfiniBand,
            rate: generations.find_map(|name| Rate::from_lanes(lanes?, name)).filter(|_| state != PortState::Down),
            lid: count(self.text(Field::Lid)).filter(|lid| (1..0xc000).contains(lid)).map(|lid| lid as u32),
            ..PortInfo::default()
        }
    }

    /// As [`PortSample::counters`] and [`PortSample::wide`]. Of two names for one register, the higher count stands.
    fn counters(&self, lanes: Option<u8>) -> (CounterMap<u64>, CounterMap<u64>) {
        let [mut counters, mut wide]: [CounterMap<u64>; 2] = Default::default();
        for (field, text) in &self.0 {
            let (values, counter, unit) = match *field {
                Field::Count(counter) => (&mut counters, counter, 1),
                Field::WideCount(counter) => (&mut wide, counter, 1),
                Field::Bytes(counter) => (&mut wide, counter, 4),
                _ => continue,
            };
            if let Some(value) = count(text.trim()) {
                let held = values.get(counter).copied().unwrap_or(0);
                values.insert(counter, held.max(value / unit));
            }
        }
        // Narrow traffic counters saturate within seconds.
        for (counter, value) in wide.iter().filter(|(counter, _)| counter.signal().is_flow()) {
            counters.insert(counter, *value);
        }
        wide.retain(|counter, _| !counter.signal().is_flow());
        let is_unused = |counter: Counter| matches!(counter.signal(), Signal::LaneErrors(lane) if lanes.is_some_and(|lanes| lane >= lanes));
        counters.retain(|counter, value| {
            *value < 1 << 63 && !is_unused(counter) || counter.signal() == Signal::ReceivedBits
        });
        let of_lanes = counters.iter().filter(|(counter, _)| matches!(counter.signal(), Signal::LaneErrors(_)));
        let total = Counter::named("phy_corrected_bits").filter(|total| counters.get(*total).is_none());
        if let Some((total, sum)) = total.zip(of_lanes.map(|(_, value)| *value).reduce(u64::saturating_add)) {
            counters.insert(total, sum);
        }
        (counters, wide)
    }

    fn module(&self, is_light_in_dbm: bool) -> Option<Module> {
        let levels = |sensor| {
            let level = |field| {
                let (value, unit) = quantity(self.text(field))?;
                match (sensor, &*unit.to_ascii_lowercase()) {
                    (Sensor::Temperature | Sensor::Bias, _) | (_, "dbm") => Some(value),
                    (_, "mw") => Some(10.0 * value.log10()),
                    (_, "") if is_light_in_dbm => Some(value),
                    _ => None,
                }
            };
            let mut values: Vec<_> =
                (0..Module::MOST_LANES as u8).map(|lane| level(Field::Lane(sensor, lane))).collect();
            while values.pop_if(|value| value.is_none()).is_some() {}
            Levels::new(values, level(Field::Low(sensor)), level(Field::High(sensor)))
        };
        let kind = format!("{} {}", self.text(Field::CableType), self.text(Field::CableTechnology)).to_lowercase();
        let medium = match () {
            _ if kind.contains("separated") => Medium::Optical,
            _ if kind.starts_with("passive") || self.text(Field::CableTechnology).to_lowercase().contains("copper") => {
                Medium::Copper
            }
            _ if kind.starts_with("active") => Medium::ActiveOptical,
            _ => Medium::Unknown,
        };
        let module = Module {
            vendor: self.text(Field::Vendor).into(),
            part: self.text(Field::Part).into(),
            serial: self.text(Field::Serial).into(),
            medium,
            length: quantity(self.text(Field::Length)).map(|(metres, _)| metres),
            temperature: levels(Sensor::Temperature),
            rx_power: levels(Sensor::RxPower),
            tx_power: levels(Sensor::TxPower),
            bias: levels(Sensor::Bias),
        };
        Some(module.checked()).filter(|module| *module != Module { medium, ..Module::default() })
    }
}

/// In decimal, in hexadecimal after `0x`, or as Prometheus writes a large number.
fn count(text: &str) -> Option<u64> {
    let whole =
        |number: f64| (number >= 0.0 && number < u64::MAX as f64 && number.fract() == 0.0).then_some(number as u64);
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok().or_else(|| whole(text.parse().ok()?)),
    }
}

/// A number and its unit, from `45C` or `-1.2 dBm`.
fn quantity(text: &str) -> Option<(f32, &str)> {
    let number = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    Some((number.parse().ok()?, text[number.len()..].trim()))
}

/// UFM gives seconds, milliseconds or microseconds. Only one of them is a date between 2001 and 2286.
fn time(number: u64) -> Option<Time> {
    let millis = [number.saturating_mul(1000), number, number / 1000];
    millis
        .into_iter()
        .find(|millis| (1_000_000_000_000..10_000_000_000_000).contains(millis))
        .map(|millis| Time(millis as i64))
}
