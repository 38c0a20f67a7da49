//! An adapter failed, or left its host, and the host stayed up.

use super::{AlertContext, Finding, Rule, Stage};
use crate::logs::{Fault, Reader};
use crate::model::{AsyncEvent, DAY, Length, MINUTE, Millis, SECOND, Span, Verdict};
use crate::telemetry::{PortHistory, Reporter};

/// A host that stops may unload its drivers this long before its agent's last report.
const STOPPING: Millis = 30 * SECOND;
/// An adapter that has been absent for longer than this is taken to have been removed.
const LONGEST_ABSENCE: Millis = DAY;

settings! {
    Critical,
    quiet: 5 * MINUTE,
    /// How long to wait to see that the host stays up: unloading a driver raises the same event.
    wait: Length = Length(2 * SECOND),
    /// Whether to alert when an active adapter disappears from its host.
    vanished: bool = true,
}

struct FailureEvidence {
    /// `None` if only the adapter's PCI address is known.
    device: Option<String>,
    span: Span,
    text: String,
}

pub fn find(context: &AlertContext, (host, agent): (&str, &Reporter)) -> Option<Finding> {
    let settings = &context.rules.adapter_fatal;
    let window = Span::at(context.now).widened(settings.quiet.0.max(super::MAX_EVENT_AGE), MINUTE);
    let ports: Vec<_> = context.seen.ports_of(host).map(|(_, port)| port).collect();
    let absent: Vec<_> =
        ports.iter().filter(|_| settings.vanished).filter_map(|port| absence(context, agent, port, &ports)).collect();
    let is_absent = !absent.is_empty();
    let mut signs: Vec<FailureEvidence> =
        events(agent, window, &ports).chain(logged(agent, window, &ports)).chain(absent).collect();
    // Ignore evidence from a host's shutdown. Earlier evidence counts, since it may be the reason for the shutdown.
    let is_shutdown =
        |sign: &FailureEvidence| agent.restarts().any(|restart| restart.widened(STOPPING, 0).contains(sign.span.to));
    signs.retain(|sign| !is_shutdown(sign));
    let onset = signs.iter().map(|sign| sign.span).max_by_key(|span| span.from)?;
    let first = signs.iter().map(|sign| sign.span).filter(|span| context.is_news(*span, super::interval(agent))).min();
    let summary = match signs.iter().find_map(|sign| sign.device.as_ref()) {
        Some(device) => format!("Adapter {device} of {host} failed"),
        None => format!("An adapter of {host} failed"),
    };
    let mut finding = Finding::new(Rule::AdapterFatal, host, first.unwrap_or(onset), summary).on_host(host);
    finding.scope.exclude.insert(host.into());
    finding.scope.verdict = Some(Verdict::Node);
    Some(Finding {
        stage: first.map_or(Stage::KeepOpen, |first| context.stage_after(first, settings.wait.0, &[agent])),
        last_seen: if is_absent { context.now } else { onset.to },
        detail: signs.iter().take(4).map(|sign| &*sign.text).collect::<Vec<_>>().join(" "),
        simulated: agent.simulated,
        ..finding
    })
}

fn is_virtual(port: &PortHistory) -> bool {
    port.versions.iter().any(|version| version.info.physical_device.is_some())
}

fn events<'a>(
    agent: &'a Reporter,
    window: Span,
    ports: &'a [&PortHistory],
) -> impl Iterator<Item = FailureEvidence> + 'a {
    let fatal = agent.events_in(window).iter().filter(|event| event.kind == AsyncEvent::DEVICE_FATAL);
    fatal.filter(|event| !ports.iter().any(|port| port.name.device == event.device && is_virtual(port))).map(|event| {
        let text = format!("{} raised {} at {}.", event.device, event.kind, event.time.time_of_day());
        FailureEvidence { device: Some(event.device.clone()), span: Span::at(event.time), text }
    })
}

/// The newest line of the kernel's log in which a driver gives up on its adapter.
fn logged(agent: &Reporter, window: Span, ports: &[&PortHistory]) -> Option<FailureEvidence> {
    agent.kernel_lines.iter().rev().take_while(|line| line.time >= window.from).find_map(|line| {
        // Ignore virtual functions: they are reset whenever they are reassigned.
        let functions = ports.iter().filter(|port| is_virtual(port)).flat_map(|port| &port.versions);
        if functions
            .filter_map(|version| version.info.pci_address.as_deref())
            .any(|address| line.text.contains(address))
        {
            return None;
        }
        let mut reader = Reader::default();
        reader.feed(format!("{}\n", line.text).as_bytes());
        reader.finish().errors.iter().find(|error| error.fault == Fault::Hardware && error.device.is_some())?;
        Some(FailureEvidence {
            device: None,
            span: Span::at(line.time),
            text: format!("The kernel logged: {}", line.text),
        })
    })
}

/// Detects a vanished adapter. Ignores virtual functions, which come and go, and renamed adapters, which keep their
/// GUID.
fn absence(
    context: &AlertContext,
    agent: &Reporter,
    port: &PortHistory,
    siblings: &[&PortHistory],
) -> Option<FailureEvidence> {
    let gone = port.versions.last().filter(|last| last.info.gone && context.now - last.time < LONGEST_ABSENCE)?;
    let guid = port.versions.iter().rev().find_map(|version| version.info.guid);
    let mut present = siblings.iter().filter_map(|port| port.versions.last()).filter(|version| !version.info.gone);
    let is_renamed = guid.is_some() && present.any(|version| version.info.guid == guid);
    (port.was_ever_up && !is_virtual(port) && !is_renamed).then(|| FailureEvidence {
        device: Some(port.name.device.clone()),
        span: Span::at(gone.time).widened(super::interval(agent), 0),
        text: format!("{} left its host at {}.", port.name.device, gone.time.time_of_day()),
    })
}
