//! Decides what is wrong. A port counts only with evidence that it should be up.

use std::collections::BTreeSet;
use std::process::ExitCode;

use fabricwatch_core::model::{Health, PortName, describe_duration};
use fabricwatch_core::wire::PortStatus;

use super::history::History;
use crate::commands::node::device::{Device, ReadOutcome};
use crate::commands::node::server::Answer;
use crate::platform::Devices;
use crate::sources::Sample;

/// The mildest first. A known fault outranks an unknown, though its exit status is lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Ok,
    Warning,
    Unknown,
    Critical,
}

impl Level {
    pub fn word(self) -> &'static str {
        match self {
            Level::Ok => "OK",
            Level::Warning => "WARNING",
            Level::Critical => "CRITICAL",
            Level::Unknown => "UNKNOWN",
        }
    }

    pub fn exit_code(self) -> ExitCode {
        ExitCode::from(match self {
            Level::Ok => 0,
            Level::Warning => 1,
            Level::Critical => 2,
            Level::Unknown => 3,
        })
    }
}

/// Worst first.
#[derive(Default)]
pub struct Findings(Vec<(Level, String)>);

impl Findings {
    pub fn add(&mut self, level: Level, text: String) {
        self.0.insert(self.0.partition_point(|(held, _)| *held >= level), (level, text));
    }

    pub fn level(&self) -> Level {
        self.0.first().map_or(Level::Ok, |(level, _)| *level)
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("; ")
    }
}

pub fn judge(
    filter: &Devices,
    devices: &[Device],
    expected: &[PortName],
    history: &History,
    answer: &Answer,
) -> Findings {
    let mut findings = Findings::default();
    findings.add(Level::Ok, ports_summary(filter, devices));
    let node_status = answer.node_status();
    let links = node_status.map_or(&[][..], |node_status| &node_status.ports);
    let mut needed: BTreeSet<&PortName> = expected.iter().collect();
    if expected.is_empty() {
        // A device that only the server remembers may have been renamed or taken out.
        let cabled = links.iter().map(|link| &link.name).filter(|name| devices.iter().any(|it| it.name == name.device));
        needed.extend(history.used_ports().chain(cabled).filter(|name| filter.wants(&name.device)));
    }
    for name in &needed {
        match find_port(devices, name) {
            Ok(Some(port)) => {
                // If the server no longer gets the agent's reports, the local history is more accurate.
                let link = links.iter().find(|link| link.name == port.name && link.health != Health::Unobserved);
                judge_port(port, link, history, &mut findings);
            }
            Ok(None) => {}
            Err(missing) => findings.add(Level::Critical, missing),
        }
    }
    for device in devices {
        if expected.is_empty() || needed.iter().any(|name| name.device == device.name) {
            judge_device(device, &mut findings);
        }
    }
    if let Some(trouble) = answer.trouble() {
        findings.add(Level::Ok, format!("judged on this node alone, since {trouble}"));
    } else if node_status.is_some_and(|node_status| !node_status.reporting) {
        findings.add(Level::Ok, "the server gets no reports from this node's agent".into());
    }
    findings
}

fn ports_summary(filter: &Devices, devices: &[Device]) -> String {
    if devices.iter().all(|device| matches!(device.look, ReadOutcome::Excluded)) {
        return filter.why_none().1;
    }
    let ports = || devices.iter().filter_map(Device::reading).flat_map(|reading| &reading.ports);
    format!("{} of {} ports up", ports().filter(|port| port.info.state.is_up()).count(), ports().count())
}

/// `None` if the port's device did not answer. That is reported once for the device.
fn find_port<'a>(devices: &'a [Device], name: &PortName) -> Result<Option<&'a Sample>, String> {
    let missing = || format!("{name} is missing");
    let device = devices.iter().find(|device| device.name == name.device).ok_or_else(missing)?;
    device.reading().map(|reading| reading.ports.iter().find(|port| port.name == *name).ok_or_else(missing)).transpose()
}

fn judge_port(port: &Sample, link: Option<&PortStatus>, history: &History, findings: &mut Findings) {
    let (name, state) = (&port.name, port.info.state);
    if state.is_down() {
        let physical = port.info.physical_state.as_ref().map(|physical| format!(" ({physical})")).unwrap_or_default();
        return findings.add(Level::Critical, format!("{name} is {}{physical}", state.as_str()));
    }
    if !state.is_up() {
        return findings.add(Level::Unknown, format!("the state of {name} cannot be read"));
    }
    match link {
        Some(link) if link.health == Health::Degraded => {
            findings.add(Level::Warning, format!("{name} is degraded: {}", link.reasons.join(", ")));
        }
        // Trust the server's verdict, since it uses the site's own thresholds.
        Some(link) if link.health == Health::Ok => {}
        _ => {
            for increase in history.excess_errors(name, port.info.rate.as_ref()) {
                let within = describe_duration(increase.span.length());
                findings.add(
                    Level::Warning,
                    format!("{name} is degraded: {} rose by {} in {within}", increase.counter, increase.amount),
                );
            }
        }
    }
    let mut errors = port.counters.iter().filter(|(counter, _)| !counter.signal().is_flow());
    if port.counters.is_empty() {
        findings.add(Level::Ok, format!("{name} shows no counters"));
    } else if errors.any(|(counter, value)| counter.is_saturated(*value)) {
        findings.add(Level::Ok, format!("{name} has saturated counters"));
    }
}

fn judge_device(device: &Device, findings: &mut Findings) {
    match &device.look {
        ReadOutcome::Excluded => {}
        ReadOutcome::Unanswered => findings.add(Level::Unknown, format!("{} does not answer", device.name)),
        ReadOutcome::Read(reading) => {
            // A slot may be wired narrower than it says, so only a link that also holds its ports back counts.
            let limiting = reading.pcie.as_ref().filter(|link| link.current.mbps() < reading.demand_mbps());
            if let Some(shortfall) = limiting.and_then(|link| link.shortfall()) {
                findings.add(Level::Warning, format!("{}: {shortfall}", device.name));
            }
        }
    }
}
