//! A link's physical layer on its page: what was found, each end's rates and module, and where its modules have been.

use askama::Template;
use fabricwatch_core::links::DatedFinding;
use fabricwatch_core::model::Time;
use fabricwatch_core::physical::{BerLimits, Levels, Measurement, Medium, Module, scientific};

use crate::words;

#[derive(Template)]
#[template(path = "physical.html")]
pub struct PhysicalPanel {
    pub finding: Option<DatedFinding>,
    /// Each end's name.
    pub ends: Vec<(String, Measurement)>,
    pub limits: BerLimits,
    /// The latest first. Empty while no module has moved.
    pub stays: Vec<StayLine>,
}

/// A module's stay in a port, with that link's page over that time.
pub struct StayLine {
    pub module: String,
    pub place: String,
    pub url: String,
    pub since: Time,
    pub until: Option<Time>,
}

impl PhysicalPanel {
    /// Each figure that either end has: its name, and its value at each end.
    fn rows(&self) -> Vec<(String, Vec<Option<String>>)> {
        let row = |name: &str, value: &dyn Fn(&Measurement) -> Option<String>| {
            (
                name.to_owned(),
                self.ends.iter().map(|(_, end)| value(end).filter(|text| !text.is_empty())).collect::<Vec<_>>(),
            )
        };
        let limited = |name: &str, limit: Option<f64>| {
            limit.map_or(name.to_owned(), |it| format!("{name} (limit {})", scientific(it)))
        };
        let of_module = |name, value: &dyn Fn(&Module) -> String| row(name, &|end| end.module.as_ref().map(value));
        let lanes = |end: &Measurement| Vec::from_iter(end.ber.raw_by_lane.iter().copied().map(scientific)).join(", ");
        let rows = [
            row(&limited("Raw BER", self.limits.raw), &|end| end.ber.raw.map(scientific)),
            row("Raw BER by lane", &|end| Some(lanes(end))),
            row(&limited("Effective BER", self.limits.effective), &|end| end.ber.effective.map(scientific)),
            row("Symbol BER", &|end| end.ber.symbol.map(scientific)),
            row("Most symbols repaired in a codeword", &|end| {
                end.histogram.iter().rposition(|it| *it > 0).map(|it| it.to_string())
            }),
            of_module("Module", &Module::describe),
            of_module("Kind", &kind),
            of_module("Temperature", &|module| levels(&module.temperature, "°C")),
            of_module("Received light", &|module| levels(&module.rx_power, "dBm")),
            of_module("Sent light", &|module| levels(&module.tx_power, "dBm")),
            of_module("Laser bias", &|module| levels(&module.bias, "mA")),
        ];
        rows.into_iter().filter(|(_, values)| values.iter().any(Option::is_some)).collect()
    }
}

fn kind(module: &Module) -> String {
    let medium = match module.medium {
        Medium::Copper => "Copper",
        Medium::ActiveOptical => "Active optical cable",
        Medium::Optical => "Optical, with a separate fibre",
        Medium::Unknown => "",
    };
    let length = module.length.map(|metres| format!("{metres} m"));
    Vec::from_iter(Some(medium).filter(|it| !it.is_empty()).into_iter().chain(length.as_deref())).join(", ")
}

fn levels(levels: &Levels, unit: &str) -> String {
    let lane = |value: &Option<f32>| {
        value.map_or("?".to_owned(), |it| if it > Module::DARK { format!("{it:.1}") } else { "off".to_owned() })
    };
    let alarms = levels.low.zip(levels.high).map(|(low, high)| format!(" (alarms at {low:.1} and {high:.1})"));
    match Vec::from_iter(levels.values.iter().map(lane)).join(", ") {
        values if values.is_empty() => values,
        values => format!("{values} {unit}{}", alarms.unwrap_or_default()),
    }
}
