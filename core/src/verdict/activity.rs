//! Many failures print nothing. Tells a job that hangs on the network from one that has merely gone quiet.

use std::collections::{BTreeMap, BTreeSet};

use super::moment::last_burst;
use super::witnesses::has_given_up;
use crate::fabric::{Flow, PortHistory};
use crate::model::{Activity, ActivityState, MINUTE, Millis, SECOND, Signal, Span, Time};

/// Traffic has stopped once it is under this part of its peak: retransmissions and a host's own chatter go on.
const STOPPED: f64 = 0.05;
/// Packets a second and port that an idle host exchanges with its subnet manager and its file systems.
const CHATTER: f64 = 5.0;
/// A shorter look says too little.
const LEAST_WATCHED: Millis = 10 * SECOND;
const RECENT: Millis = 2 * MINUTE;

/// As of the end of `run`. `ports` are those of the job's hosts.
pub fn of(run: Span, ports: &[&PortHistory]) -> Activity {
    let plain = |state, since| Activity { state, since, hosts: Vec::new() };
    let rates = arrival_rates(run, ports);
    let Some(&(_, latest)) = rates.last().filter(|(span, _)| run.to - span.to < RECENT) else {
        return plain(ActivityState::Unobserved, None);
    };
    let level = rates.iter().map(|(_, rate)| rate * STOPPED).fold(CHATTER, f64::max);
    if latest > level {
        return plain(ActivityState::Active, None);
    }
    let last_busy = rates.iter().rev().find(|(_, rate)| *rate > level).map_or(Span::at(run.from), |(span, _)| *span);
    let retrying: Vec<_> = ports.iter().filter_map(|port| Some((port, retries(port, run, last_busy.from)?))).collect();
    match retrying.iter().map(|(_, burst)| burst.from.max(last_busy.from)).min() {
        Some(since) => {
            let hosts: BTreeSet<String> = retrying.iter().map(|(port, _)| port.reporter.to_string()).collect();
            Activity { state: ActivityState::Stalled, since: Some(since), hosts: hosts.into_iter().collect() }
        }
        None => plain(ActivityState::Quiet, Some(last_busy.to)),
    }
}

/// When a port retried, if it still does or gave up after `traffic_stopped`.
pub fn retries(port: &PortHistory, run: Span, traffic_stopped: Time) -> Option<Span> {
    let window = Span::new(traffic_stopped.max(run.from), run.to);
    let timeouts = || port.rises_in(window).filter(|rise| rise.counter.signal() == Signal::Timeouts);
    let is_climbing = timeouts().filter(|rise| run.to - rise.span.to < RECENT).count() >= 2;
    last_burst(timeouts()).filter(|_| is_climbing || port.rises_in(window).any(|rise| has_given_up(port, rise)))
}

/// What arrives shows progress; what is sent may be the same packets again.
pub fn arrivals(flow: &Flow) -> u64 {
    const LARGEST_PACKET: u64 = 4096;
    flow.received_packets.max(flow.received_bytes / LARGEST_PACKET)
}

/// Packets a second and port, for each stretch of the run that was watched.
fn arrival_rates(run: Span, ports: &[&PortHistory]) -> Vec<(Span, f64)> {
    let counts_traffic = |port: &&&PortHistory| {
        let is_counted = port.version_at(run.to).is_some_and(|version| version.reads_traffic);
        is_counted || port.flows.iter().any(|(_, flow)| arrivals(flow) > 0)
    };
    let mut stretches: BTreeMap<Span, (Flow, u64)> = BTreeMap::new();
    for (span, flow) in ports.iter().filter(counts_traffic).flat_map(|port| &port.flows) {
        if let Some(span) = span.intersection(run) {
            let (total, longest) = stretches.entry(span).or_default();
            *total += *flow;
            *longest = flow.watched_ms.max(*longest);
        }
    }
    let watched = stretches.into_iter().filter(|(_, (_, longest))| *longest >= LEAST_WATCHED as u64);
    watched.map(|(span, (flow, _))| (span, arrivals(&flow) as f64 * 1000.0 / flow.watched_ms as f64)).collect()
}
