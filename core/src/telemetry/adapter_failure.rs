//! Signs that an adapter failed, from what its host's agent saw. A job's output is never one.

use super::{Observations, PortHistory, Reporter};
use crate::logs::{Fault, Reader};
use crate::model::Event;
use crate::model::{AsyncEvent, DAY, Millis, SECOND, Span, Time};

/// A host that stops may unload its drivers this long before its agent's last report.
const STOPPING: Millis = 30 * SECOND;
/// An adapter that has been absent for longer than this is taken to have been removed.
const LONGEST_ABSENCE: Millis = DAY;

pub struct AdapterFailure {
    pub sign: FailureSign,
    /// The RDMA device, or the PCI address that a line of the kernel's log gives.
    pub adapter: String,
    pub span: Span,
    /// A sentence.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureSign {
    Event,
    KernelLine,
    /// It has left its host, and is still away.
    Absence,
}

/// The adapter that a driver gives up on in this line of the kernel's log.
pub fn failed_adapter(line: &str) -> Option<String> {
    let mut reader = Reader::default();
    reader.feed(format!("{line}\n").as_bytes());
    reader.finish().errors.into_iter().filter(|error| error.fault == Fault::Hardware).find_map(|error| error.device)
}

impl Observations {
    /// The events in `window`, the kernel's newest line in it, and the adapters that are absent at `now`.
    ///
    /// Signs from a host's shutdown are left out. Earlier ones count, since they may be the reason for the shutdown.
    pub fn adapter_failures(&self, host: &str, window: Span, now: Time) -> Vec<AdapterFailure> {
        let Some(agent) = self.reporters.get(host) else { return Vec::new() };
        let ports: Vec<_> = self.ports_of(host).map(|(_, port)| port).collect();
        let absent = ports.iter().filter_map(|port| absence(agent, port, &ports, now));
        let is_shutdown = |span: Span| agent.restarts().any(|restart| restart.widened(STOPPING, 0).contains(span.to));
        let all = events(agent, window, &ports).chain(logged(agent, window, &ports)).chain(absent);
        all.filter(|failure| !is_shutdown(failure.span)).collect()
    }
}

impl PortHistory {
    /// Whether its device moved into a container just after `time`. To the host that first looks like its removal.
    pub fn was_given_to_container(&self, time: Time) -> bool {
        let moves = self.versions.windows(2).filter(|pair| pair[1].info.in_container && !pair[0].info.in_container);
        moves.into_iter().any(|pair| Span::at(time).widened(SECOND, STOPPING).contains(pair[1].time))
    }
}

fn is_virtual(port: &PortHistory) -> bool {
    port.versions.iter().any(|version| version.info.physical_device.is_some())
}

fn events<'a>(
    agent: &'a Reporter,
    window: Span,
    ports: &'a [&PortHistory],
) -> impl Iterator<Item = AdapterFailure> + 'a {
    let fatal = agent.events_in(window).iter().filter(|event| event.kind == AsyncEvent::DEVICE_FATAL);
    let is_handover = |event: &Event| {
        let mut own = ports.iter().filter(|port| port.name.device == event.device);
        own.any(|port| is_virtual(port) || port.was_given_to_container(event.time))
    };
    fatal.filter(move |event| !is_handover(event)).map(|event| {
        let text = format!("{} raised {} at {}.", event.device, event.kind, event.time.time_of_day());
        AdapterFailure { sign: FailureSign::Event, adapter: event.device.clone(), span: Span::at(event.time), text }
    })
}

fn logged(agent: &Reporter, window: Span, ports: &[&PortHistory]) -> Option<AdapterFailure> {
    agent.kernel_lines.iter().rev().take_while(|line| line.time >= window.from).find_map(|line| {
        // Ignore virtual functions: they are reset whenever they are reassigned.
        let functions = ports.iter().filter(|port| is_virtual(port)).flat_map(|port| &port.versions);
        if functions
            .filter_map(|version| version.info.pci_address.as_deref())
            .any(|address| line.text.contains(address))
        {
            return None;
        }
        let (adapter, text) = (failed_adapter(&line.text)?, format!("The kernel logged: {}", line.text));
        Some(AdapterFailure { sign: FailureSign::KernelLine, adapter, span: Span::at(line.time), text })
    })
}

/// Detects a vanished adapter. Ignores virtual functions and the members of a bond, which come and go, and renamed
/// adapters, which keep their GUID.
fn absence(agent: &Reporter, port: &PortHistory, siblings: &[&PortHistory], now: Time) -> Option<AdapterFailure> {
    let gone = port.versions.last().filter(|last| last.info.gone && now - last.time < LONGEST_ABSENCE)?;
    let guid = port.versions.iter().rev().find_map(|version| version.info.guid);
    let mut present = siblings.iter().filter_map(|port| port.versions.last()).filter(|version| !version.info.gone);
    let is_renamed = guid.is_some() && present.any(|version| version.info.guid == guid);
    (port.was_ever_up && !is_virtual(port) && port.bond().is_none() && !is_renamed).then(|| AdapterFailure {
        sign: FailureSign::Absence,
        adapter: port.name.device.clone(),
        span: Span::at(gone.time).widened(agent.interval(), 0),
        text: format!("{} left its host at {}.", port.name.device, gone.time.time_of_day()),
    })
}
