//! What `mlxlink` and `mstlink` say of one port.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Ber, Counts, Fec, Levels, Measurement, Medium, Module, line_rate};
use crate::model::{LinkLayer, Rate};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// As printed, such as `Active` or `Polling`.
    pub state: String,
    pub rate: Option<Rate>,
    pub layer: LinkLayer,
    /// Its rates are coarse means since the counters were cleared.
    pub measurement: Measurement,
    /// Absent if the counters were not asked for.
    pub counts: Option<Counts>,
    pub link_downs: Option<u64>,
    /// What the firmware advises, if it sees a problem.
    pub recommendation: Option<String>,
}

/// Each value by its section and key, as the text form prints it: lanes have commas between them.
pub type Fields = BTreeMap<(String, String), String>;

/// Reads the output of `--json`. Text may come before and after it. The error is a clause.
pub fn read_json(text: &str) -> Result<Report, String> {
    let json = &text[text.find('{').ok_or("it holds no JSON")?..];
    let answer = serde_json::Deserializer::from_str(json).into_iter::<Value>().next().ok_or("it holds no JSON")?;
    let answer = answer.map_err(|error| format!("its JSON is malformed ({error})"))?;
    let Some(sections) = answer["result"]["output"].as_object() else {
        return Err(match answer["status"]["message"].as_str() {
            Some(message) => format!("mlxlink failed: {:.200}", message.trim()),
            None => "its JSON is not that of mlxlink".to_owned(),
        });
    };
    let text = |value: &Value| match value["values"].as_array() {
        Some(lanes) => Vec::from_iter(lanes.iter().filter_map(Value::as_str)).join(","),
        None => value.as_str().unwrap_or_default().to_owned(),
    };
    let fields = sections.iter().flat_map(|(section, fields)| {
        fields.as_object().into_iter().flatten().map(move |(key, value)| ((section.clone(), key.clone()), text(value)))
    });
    Report::of(&fields.collect())
}

impl Report {
    pub fn of(fields: &Fields) -> Result<Report, String> {
        let field =
            |section: &str, key: &str| fields.get(&(section.to_owned(), key.to_owned())).map_or("", |it| it.trim());
        let (link, counter) =
            (|key| field("Operational Info", key), |key| field("Physical Counters and BER Info", key));
        if link("State").is_empty() {
            return Err("it has no port's state".to_owned());
        }
        let (speed, lanes) =
            (link("Speed"), link("Width").trim_end_matches(['x', 'X']).parse::<u8>().ok().filter(|it| *it > 0));
        let (layer, rate) = match speed.strip_prefix("IB-") {
            Some(generation) => (LinkLayer::InfiniBand, lanes.and_then(|lanes| Rate::from_lanes(lanes, generation))),
            None => match speed.split_once('G').and_then(|(gigabits, _)| gigabits.parse::<u16>().ok()) {
                Some(gigabits) => {
                    (LinkLayer::Ethernet, Some(Rate { mbps: u32::from(gigabits) * 1000, lanes, generation: None }))
                }
                None => (LinkLayer::Unknown, None),
            },
        };
        // A bin may stand for a range of counts, and such a histogram predicts nothing.
        let bin = |bin| {
            field("Histogram of FEC Errors", &format!("Bin {bin}"))
                .strip_prefix(&format!("[{bin}]"))?
                .trim_matches([',', ' ', '\t'])
                .parse()
                .ok()
        };
        let minutes =
            counter("Time Since Last Clear [Min]").parse::<f64>().ok().filter(|it| it.is_finite() && *it > 0.0);
        let in_use = usize::from(lanes.unwrap_or(u8::MAX)).min(Module::MOST_LANES);
        let counts = Counts {
            seconds: 60.0 * minutes.unwrap_or(0.0),
            raw_by_lane: counter("Raw Physical Errors Per Lane")
                .split(',')
                .take(in_use)
                .map_while(|it| it.trim().parse().ok())
                .collect(),
            effective: counter("Effective Physical Errors").parse().ok(),
            symbol: counter("Symbol Errors").parse().ok(),
            histogram: (0..32).map_while(bin).collect(),
        };
        let ber = Ber {
            raw: Ber::parse(counter("Raw Physical BER")),
            raw_by_lane: counter("Raw Physical BER Per Lane").split(',').take(in_use).map_while(Ber::parse).collect(),
            effective: Ber::parse(counter("Effective Physical BER")),
            symbol: Ber::parse(counter("Symbol BER")),
            bits: rate.as_ref().map(|rate| line_rate(rate) * counts.seconds),
        };
        let module = module(&|key| field("Module Info", key));
        let has_advice = !["", "0"].contains(&field("Troubleshooting Info", "Status Opcode"));
        Ok(Report {
            state: link("State").chars().take(40).collect(),
            measurement: Measurement { ber, fec: Fec::named(link("FEC")), histogram: counts.histogram.clone(), module }
                .checked(),
            counts: minutes.map(|_| counts),
            link_downs: counter("Link Down Counter").parse().ok(),
            recommendation: has_advice
                .then(|| field("Troubleshooting Info", "Recommendation").chars().take(200).collect()),
            rate,
            layer,
        })
    }

    pub fn is_up(&self) -> bool {
        self.state.eq_ignore_ascii_case("active")
    }

    /// The measurement of the time since `earlier`. It has no rates if there is no such difference.
    pub fn since(&self, earlier: Option<&Report>) -> Measurement {
        // A link that trains counts errors that say nothing of its cable.
        let earlier = earlier
            .filter(|it| it.is_up() && self.is_up() && (it.link_downs, &it.rate) == (self.link_downs, &self.rate));
        let counts = earlier.and_then(|earlier| self.counts.as_ref()?.since(earlier.counts.as_ref()?));
        let ber = counts.as_ref().zip(self.rate.as_ref()).map(|(counts, rate)| counts.rates(line_rate(rate)));
        Measurement {
            ber: ber.unwrap_or_default(),
            histogram: counts.unwrap_or_default().histogram,
            ..self.measurement.clone()
        }
    }
}

fn module<'a>(field: &dyn Fn(&str) -> &'a str) -> Option<Module> {
    // Such as `3.608,3.292 [-9.914..6.999]`.
    let levels = |key| {
        let (values, limits) = field(key).split_once('[').unwrap_or((field(key), ""));
        let (low, high) = limits.trim_end_matches(']').split_once("..").unwrap_or_default();
        let number = |text: &str| text.trim().parse().ok();
        // A module with no such sensor shows a bare 0 on every lane.
        let is_read = values.split(',').any(|value| value.trim() != "0");
        Levels::new(values.split(',').filter(|_| is_read).map(number), number(low), number(high))
    };
    let kind = field("Cable Type").to_lowercase();
    let medium = match () {
        _ if kind.contains("separated") => Medium::Optical,
        _ if field("Cable Technology").to_lowercase().contains("copper") || kind.starts_with("passive") => {
            Medium::Copper
        }
        _ if kind.starts_with("active") => Medium::ActiveOptical,
        _ => Medium::Unknown,
    };
    let module = Module {
        vendor: field("Vendor Name").to_owned(),
        part: field("Vendor Part Number").to_owned(),
        serial: field("Vendor Serial Number").to_owned(),
        medium,
        length: field("Transfer Distance [m]").parse().ok(),
        temperature: levels("Temperature [C]"),
        rx_power: levels("Rx Power Current [dBm]"),
        tx_power: levels("Tx Power Current [dBm]"),
        bias: levels("Bias Current [mA]"),
    };
    Some(module.checked()).filter(|module| *module != Module::default())
}
