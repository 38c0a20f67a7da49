//! Decides what is wrong. A port counts only with evidence that it should be up.

use std::collections::BTreeSet;
use std::process::ExitCode;

use fabricwatch_core::model::PortName;
use fabricwatch_core::wire::{FailedAdapter, PortStatus};

use super::history::History;
use super::link;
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
    logged: &[FailedAdapter],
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
            Ok(Some(port)) => judge_port(port, links, history, &mut findings),
            Ok(None) => {}
            Err(missing) => findings.add(Level::Critical, missing),
        }
    }
    for device in devices {
        if expected.is_empty() || needed.iter().any(|name| name.device == device.name) {
            judge_device(device, &mut findings);
        }
    }
    let reported = node_status.map_or(&[][..], |status| &status.failed_adapters);
    // The server's agent reads the same log.
    let unreported = logged.iter().filter(|failed| reported.iter().all(|known| known.adapter != failed.adapter));
    for FailedAdapter { adapter, reason } in reported.iter().chain(unreported) {
        let device = devices.iter().find(|device| is_named(device, adapter));
        // An adapter that is no longer listed, or does not answer, cannot be shown to be unused.
        let is_needed = match device {
            Some(device) if needed.iter().any(|name| name.device == device.name) => true,
            Some(device) => expected.is_empty() && matches!(device.look, ReadOutcome::Unanswered),
            None => {
                expected.is_empty()
                    && (adapter.contains(':') || filter.wants(adapter))
                    && !filter.is_only_about_unwatched(adapter)
            }
        };
        if is_needed {
            let name = device.map_or(adapter, |device| &device.name);
            findings.add(Level::Critical, format!("adapter {name} failed: {}", reason.trim_end_matches('.')));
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

/// Whether `adapter` is the device's name, or the PCI address of it or of a member of its bond.
fn is_named(device: &Device, adapter: &str) -> bool {
    let mut ports = device.reading().into_iter().flat_map(|reading| &reading.ports).flat_map(Sample::with_members);
    device.name == adapter || ports.any(|port| port.info.pci_address.as_deref() == Some(adapter))
}

/// How a port that is not up is named: `mlx5_0:1 is down (Polling)`.
fn describe_state(name: &str, port: &Sample) -> String {
    let physical = port.info.physical_state.as_ref().map(|physical| format!(" ({physical})")).unwrap_or_default();
    format!("{name} is {}{physical}", port.info.state.as_str())
}

fn judge_port(port: &Sample, links: &[PortStatus], history: &History, findings: &mut Findings) {
    let (name, state) = (&port.name, port.info.state);
    if state.is_down() {
        return findings.add(Level::Critical, describe_state(&name.to_string(), port));
    }
    if !state.is_up() {
        return findings.add(Level::Unknown, format!("the state of {name} cannot be read"));
    }
    if port.members.is_empty() {
        for (level, why) in link::faults(port, &[], links, history) {
            findings.add(level, format!("{name} is degraded: {why}"));
        }
    }
    for member in &port.members {
        let name = format!("{name} ({})", member.name.device);
        // Jobs still run on the other members. Restarting one of a pair of switches must not drain a rack.
        if member.info.state.is_down() {
            let is_unnoticed = member.info.bond.as_ref().is_some_and(|bond| bond.in_use);
            findings.add(if is_unnoticed { Level::Critical } else { Level::Warning }, describe_state(&name, member));
            continue;
        }
        let worst =
            if member.info.bond.as_ref().is_some_and(|bond| bond.in_use) { Level::Critical } else { Level::Warning };
        for (level, why) in link::faults(member, &port.members, links, history) {
            findings.add(level.min(worst), format!("{name} is degraded: {why}"));
        }
    }
    let mut errors = port.counters.iter().filter(|(counter, _)| !counter.signal().is_flow());
    if port.with_members().all(|port| port.counters.is_empty()) {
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
