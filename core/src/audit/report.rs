//! The result of an audit.

use serde::Serialize;

use super::links::{AuditedEnd, counted};
use super::snapshot::PortKey;
use crate::model::{End, Health, Rate, Time};
use crate::physical::{Levels, Measurement, Medium, scientific};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Audit {
    /// The links that are in use. A port whose far end is unknown counts as one.
    pub links: usize,
    /// Those whose errors were read at one end at least, and the others. Links with no cable are in neither.
    pub observed: usize,
    pub unobserved: usize,
    /// The ports in which ibqueryerrors found no errors, and that no cabling names.
    pub unlisted_ports: usize,
    /// A file was cut or left something out, or some counters are older than the last run.
    pub is_partial: bool,
    /// The links that need a visit, the worst first.
    pub findings: Vec<Finding>,
    pub changes: Vec<Change>,
    /// What was seen and is too small for a visit, a sentence for each link.
    pub minor: Vec<String>,
    /// The counts that say nothing of a cable, in sentences.
    pub explained: Vec<String>,
    /// What the files do not show, in sentences.
    pub unseen: Vec<String>,
    /// What mlxlink or a module's memory says of each port that no cabling has.
    pub ports: Vec<PortDetails>,
    pub files: Vec<FileRead>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Both ends, with the GUID of a switch whose description others share.
    pub name: String,
    pub ends: Vec<End>,
    pub severity: Severity,
    /// As the server would show the link: one that is only at risk is not degraded.
    pub health: Health,
    /// Clauses, the worst first.
    pub reasons: Vec<String>,
    pub advice: String,
    /// Reads the counters of the worse end again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_ber: Option<f64>,
    /// What is plugged in at each end where that was read.
    pub modules: Vec<String>,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Down,
    Degraded,
    AtRisk,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub ends: Vec<End>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Gone,
    Slower,
    ModuleSwapped,
    CountersRose,
    Faster,
    New,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PortDetails {
    pub name: String,
    pub text: String,
    #[serde(flatten)]
    pub measurement: Measurement,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FileRead {
    pub name: String,
    pub format: String,
    /// When its run began, if it says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
}

impl Severity {
    pub fn words(self) -> &'static str {
        match self {
            Severity::Down => "down",
            Severity::Degraded => "degraded",
            Severity::AtRisk => "at risk",
        }
    }
}

impl Audit {
    /// One or two sentences.
    pub fn summary(&self) -> String {
        let of = |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        let counts = [Severity::Down, Severity::Degraded, Severity::AtRisk].into_iter().filter(|it| of(*it) > 0);
        let counts = Vec::from_iter(counts.map(|severity| format!("{} {}", of(severity), severity.words()))).join(", ");
        let found = match self.findings.len() {
            0 if self.links == 0 && self.unlisted_ports > 0 => {
                format!("ibqueryerrors found no errors on {}.", counted(self.unlisted_ports, "port"))
            }
            0 if self.links == 0 => "The files list no link that is in use.".to_owned(),
            0 if self.observed == 0 => {
                return format!(
                    "Nothing is amiss in what was read of {}, but that includes no error counters.",
                    counted(self.links, "link")
                );
            }
            0 => format!("Of {}, none needs a visit.", counted(self.links, "link")),
            count => {
                let [need, are] = [(count, "needs", "need"), (self.links, "is", "are")].map(|(count, one, many)| {
                    format!("{} {}", counted(count, "link"), if count == 1 { one } else { many })
                });
                format!("{need} a visit: {counts}. {are} in use.")
            }
        };
        match self.unobserved {
            0 if self.is_partial => format!("{found} The files do not show everything."),
            0 => found,
            count => format!("{found} The errors of {} were not read.", counted(count, "link")),
        }
    }

    /// Each list of sentences that is not empty, with its heading.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let file = |file: &FileRead| {
            let time = file.time.map(|time| time.timestamp().strftime(", %F %T UTC").to_string()).unwrap_or_default();
            format!("{} ({}{time})", file.name, file.format)
        };
        let sections = [
            ("Changed since the earlier run", self.changes.iter().map(|change| change.text.clone()).collect()),
            ("Ports", self.ports.iter().map(|port| format!("{}: {}.", port.name, port.text)).collect()),
            ("Too small for a visit", self.minor.clone()),
            ("No sign of a bad cable", self.explained.clone()),
            ("Not seen", self.unseen.clone()),
            ("Read", self.files.iter().map(file).collect::<Vec<String>>()),
        ];
        sections.into_iter().filter(|(_, sentences)| !sentences.is_empty()).collect()
    }
}

impl PortDetails {
    pub(super) fn of(end: &AuditedEnd<'_>) -> Option<PortDetails> {
        let measurement =
            &end.reading().filter(|_| matches!(end.key, PortKey::Anonymous(..) | PortKey::Device(..)))?.measurement;
        let mut parts = Vec::from_iter(end.state.and_then(|state| Some(state.rate.as_ref()?.to_string())));
        let rates = [
            ("raw", measurement.ber.raw),
            ("effective", measurement.ber.effective),
            ("symbol", measurement.ber.symbol),
        ];
        parts.extend(
            rates.into_iter().filter_map(|(kind, rate)| Some(format!("{kind} bit error rate {}", scientific(rate?)))),
        );
        if let Some(module) = &measurement.module {
            let range = |verb, levels: &Levels| {
                Some(format!("{verb} {:.1} to {:.1} dBm", levels.lowest()?.1, levels.highest()?.1))
            };
            let medium = match module.medium {
                Medium::Copper => Some("copper"),
                Medium::ActiveOptical => Some("an active cable"),
                Medium::Optical => Some("an optical module"),
                Medium::Unknown => None,
            };
            let known = [
                Some(module.describe()).filter(|name| !name.is_empty()),
                medium.map(String::from),
                module.length.map(|metres| format!("{metres:.1} m")),
                module.temperature.highest().map(|(_, celsius)| format!("{celsius:.0} °C")),
                range("receives", &module.rx_power),
                range("sends", &module.tx_power),
            ];
            parts.extend(known.into_iter().flatten());
        }
        (!parts.is_empty()).then(|| PortDetails {
            name: end.name.clone(),
            text: parts.join("; "),
            measurement: measurement.clone(),
        })
    }
}
