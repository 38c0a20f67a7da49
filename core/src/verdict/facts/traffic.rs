//! Whether a job was moving data, minute by minute: a hang, a quiet phase and progress after a fault all show here.

use std::collections::BTreeMap;

use super::usage::JobPort;
use crate::model::{MINUTE, Millis, SECOND, Span, Time};
use crate::telemetry::{Flow, PortHistory};
use crate::verdict::PortFlows;

/// A port is busy above this share of its peak.
const BUSY: f64 = 0.05;
/// Packets per second and port that an idle host exchanges with its subnet manager and its file systems.
const IDLE_PACKET_RATE: f64 = 5.0;
/// Packets per second and port, about 4 MB/s. Above this a job still moves data, however fast it was before.
pub const MOVING: f64 = 1000.0;
/// The share of a job's ports that are busy while it works. A collective that hangs stops them all.
const MOST_PORTS: f64 = 0.6;
/// A shorter observation than this is too little to judge by.
const LEAST_WATCHED: Millis = 10 * SECOND;
pub const LARGEST_PACKET: u64 = 4096;
pub const RECENT: Millis = 2 * MINUTE;

pub struct Traffic {
    /// The minutes in which most of the job's own ports were busy, oldest first.
    working: Vec<Span>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Unobserved,
    Flowing,
    /// Next to nothing has arrived since the span, which is the last minute with traffic or else the job's start.
    Quiet {
        since: Span,
        was_busy: bool,
    },
}

impl Traffic {
    /// The traffic up to the end of `run`. An ended job's last partial minute is left out: it holds the next job's
    /// traffic.
    pub fn of(run: Span, has_ended: bool, ports: &[JobPort], flows: &PortFlows) -> Traffic {
        let own: Vec<&PortHistory> = ports.iter().filter(|port| !port.is_shared).map(|port| port.history).collect();
        let all: Vec<&PortHistory> = ports.iter().map(|port| port.history).collect();
        let rates_of = |ports: &[&PortHistory]| -> Vec<Vec<(Span, f64)>> {
            ports
                .iter()
                .map(|port| rates(port, flows.of(port.id), run, has_ended))
                .filter(|rates| !rates.is_empty())
                .collect()
        };
        let own_rates = rates_of(&own);
        let state = if own_rates.is_empty() { state(run, &rates_of(&all)) } else { state(run, &own_rates) };
        Traffic { working: working_minutes(run, &own_rates), state }
    }

    /// The last minute of work that began within `span`.
    pub fn last_work_in(&self, span: Span) -> Option<Span> {
        self.working.iter().rev().copied().find(|minute| span.contains(minute.from))
    }

    pub fn worked_after(&self, time: Time) -> bool {
        self.working.last().is_some_and(|minute| minute.from >= time)
    }

    /// The minute in which traffic that had been flowing stopped for good.
    pub fn stopped(&self) -> Option<Span> {
        match self.state {
            State::Quiet { since, was_busy: true } => Some(since),
            _ => None,
        }
    }
}

/// Only received traffic shows progress: sent traffic may be retransmissions.
pub fn arrivals(flow: &Flow) -> u64 {
    flow.received_packets.max(flow.received_bytes / LARGEST_PACKET)
}

/// Whether a port carried a job's data, and not only a file system's pings.
pub fn is_moving_data(flow: &Flow) -> bool {
    per_second(arrivals(flow), flow) > MOVING
}

/// The buckets of the run in which the port's traffic was counted.
pub fn counted<'f>(
    port: &PortHistory,
    flows: &'f [(Span, Flow)],
    run: Span,
    has_ended: bool,
) -> impl Iterator<Item = &'f (Span, Flow)> + use<'f> {
    let is_counted = port.version_at(run.to).is_some_and(|version| version.reads_traffic)
        || flows.iter().any(|(_, flow)| arrivals(flow) > 0);
    flows.iter().filter(move |(span, flow)| {
        is_counted && span.overlaps(run) && (!has_ended || span.to <= run.to) && flow.watched_ms >= LEAST_WATCHED as u64
    })
}

pub fn per_second(amount: u64, flow: &Flow) -> f64 {
    amount as f64 * 1000.0 / flow.watched_ms.max(1) as f64
}

/// Bytes a second in the port's busier direction. Where a driver counts only packets, they are taken to be full.
pub fn byte_rate(flow: &Flow) -> f64 {
    match flow.sent_bytes.max(flow.received_bytes) {
        0 => per_second(flow.received_packets.saturating_mul(LARGEST_PACKET), flow),
        bytes => per_second(bytes, flow),
    }
}

/// The packet rate at or under which a job with these rates is quiet.
pub fn quiet_level(rates: impl Iterator<Item = f64>) -> f64 {
    rates.map(|rate| rate * BUSY).fold(IDLE_PACKET_RATE, f64::max).min(MOVING)
}

/// Packets a second, for each minute of the run in which the port was watched.
fn rates(port: &PortHistory, flows: &[(Span, Flow)], run: Span, has_ended: bool) -> Vec<(Span, f64)> {
    counted(port, flows, run, has_ended).map(|(span, flow)| (*span, per_second(arrivals(flow), flow))).collect()
}

fn state(run: Span, ports: &[Vec<(Span, f64)>]) -> State {
    let mut minutes: BTreeMap<Span, (f64, f64)> = BTreeMap::new();
    for (span, rate) in ports.iter().flatten() {
        let (sum, count) = minutes.entry(*span).or_default();
        (*sum, *count) = (*sum + rate, *count + 1.0);
    }
    let mut means: Vec<(Span, f64)> = minutes.into_iter().map(|(span, (sum, count))| (span, sum / count)).collect();
    // Of a large job, a few hosts may be read by the minute and the others by the hour. The minute sorts first.
    means.dedup_by_key(|(span, _)| span.from);
    let Some(&(_, latest)) = means.last().filter(|(span, _)| run.to - span.to < RECENT) else {
        return State::Unobserved;
    };
    let level = quiet_level(means.iter().map(|(_, rate)| *rate));
    match means.iter().rev().find(|(_, rate)| *rate > level) {
        _ if latest > level => State::Flowing,
        // The job's first minute may hold the traffic of the job before it.
        Some((span, _)) => {
            State::Quiet { since: span.intersection(run).unwrap_or(*span), was_busy: span.from >= run.from }
        }
        None => State::Quiet { since: Span::at(run.from), was_busy: false },
    }
}

fn working_minutes(run: Span, ports: &[Vec<(Span, f64)>]) -> Vec<Span> {
    let mut minutes: BTreeMap<Span, (f64, f64)> = BTreeMap::new();
    for rates in ports {
        let rates = || rates.iter().filter(|(span, _)| span.from >= run.from);
        let peak = rates().map(|(_, rate)| *rate).fold(0.0, f64::max);
        for (span, rate) in rates().filter(|_| peak > IDLE_PACKET_RATE) {
            let (busy, all) = minutes.entry(*span).or_default();
            (*busy, *all) = (*busy + f64::from(*rate > IDLE_PACKET_RATE.max(peak * BUSY)), *all + 1.0);
        }
    }
    minutes.into_iter().filter(|(_, (busy, all))| *busy >= all * MOST_PORTS).map(|(span, _)| span).collect()
}
