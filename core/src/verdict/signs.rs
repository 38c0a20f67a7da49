//! A quick look at a job's hosts. It decides only how soon the job is diagnosed, and never its verdict.

use crate::links::Fabric;
use crate::model::{AsyncEvent, Signal, Span, Time};
use crate::telemetry::{Observations, PortHistory};

/// Whether something happened to a host or its links in `span` that could end a job.
pub fn has_trouble(fabric: &Fabric, seen: &Observations, host: &str, span: Span, now: Time) -> bool {
    let Some(host) = fabric.hosts.resolve(host) else { return false };
    let of_agent = seen.reporters.get(host).is_some_and(|agent| {
        agent.events_in(span).iter().any(|event| matches!(event.kind, AsyncEvent::PORT_ERR | AsyncEvent::DEVICE_FATAL))
            || agent
                .kernel_lines
                .iter()
                .rev()
                .take_while(|line| line.time >= span.from)
                .any(|line| line.time <= span.to)
            || agent.restarts().any(|restart| restart.overlaps(span))
            || !agent.is_reporting(now) && agent.last_heard().is_some_and(|heard| span.contains(heard))
    });
    let has_changed = |port: &PortHistory| {
        port.versions.iter().skip(1).any(|version| span.contains(version.time))
            || port
                .rises_in(span)
                .map(|rise| rise.counter.signal())
                .any(|it| it.is_link_error_or_down() || is_retry(it))
    };
    of_agent
        || fabric.links_of_host(host).iter().map(|index| &fabric.links[*index]).any(|link| {
            link.missing_since.is_some_and(|since| span.contains(since))
                || link.port_ids().filter_map(|port| seen.ports.get(&port)).any(has_changed)
        })
}

/// Whether a host's requests timed out or failed in `span`. A job cannot stall without that.
pub fn has_retried(fabric: &Fabric, seen: &Observations, host: &str, span: Span) -> bool {
    let ports = fabric.hosts.resolve(host).into_iter().flat_map(|host| seen.ports_of(host));
    ports.flat_map(|(_, port)| port.rises_in(span)).any(|rise| is_retry(rise.counter.signal()))
}

fn is_retry(signal: Signal) -> bool {
    signal == Signal::Timeouts || signal.is_failed_request()
}
