//! The ports that are paused for most of the time, reading by reading. The alert rules cannot wait for minutes' totals.

use crate::wire::PortReading;
use std::collections::HashMap;

use super::{Flow, PortId, Rise};
use crate::model::{MINUTE, Millis, SECOND, Signal, Span, Time};
use crate::wire::Batch;

/// The share of the time paused that slows every job on a link. Ordinary flow control takes a few percent.
pub const MOSTLY_PAUSED: f64 = 0.5;
/// A storm that comes back within this has not ended.
const LULL: Millis = 15 * SECOND;

/// A port's latest run of readings in which it was mostly paused.
#[derive(Clone, Copy, Debug)]
pub struct PauseStorm {
    pub span: Span,
    /// The sum of those readings.
    flow: Flow,
}

#[derive(Debug, Default)]
pub struct PauseStorms(HashMap<PortId, PauseStorm>);

/// The shares of some time, from 0 to 1, in which a port's link was paused.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PauseShares {
    /// In the direction that was paused longer.
    pub either: f64,
    /// By this port.
    pub pausing: f64,
}

impl PauseShares {
    pub fn of(flow: &Flow) -> PauseShares {
        PauseShares { either: share(flow.paused_us, flow), pausing: share(flow.pausing_us, flow) }
    }

    /// `None` unless the counter is a switch's estimate of a storm.
    pub fn of_rise(rise: &Rise) -> Option<PauseShares> {
        let either = (rise.amount as f64 / 1000.0 / rise.span.length().max(1) as f64).min(1.0);
        match rise.counter.signal() {
            Signal::StormPaused => Some(PauseShares { either, pausing: 0.0 }),
            Signal::StormPausing => Some(PauseShares { either, pausing: either }),
            _ => None,
        }
    }

    pub fn max(self, other: PauseShares) -> PauseShares {
        PauseShares { either: self.either.max(other.either), pausing: self.pausing.max(other.pausing) }
    }
}

impl PauseStorm {
    pub fn paused_share(&self) -> f64 {
        share(self.flow.paused_us, &self.flow)
    }

    pub fn shares(&self) -> PauseShares {
        PauseShares::of(&self.flow)
    }
}

fn share(micros: u64, flow: &Flow) -> f64 {
    (micros as f64 / 1000.0 / flow.watched_ms.max(1) as f64).min(1.0)
}

/// The reading's flow, if it is that of a storm.
pub(super) fn mostly_paused(batch: &Batch, reading: &PortReading) -> Option<Flow> {
    let mut signals = reading.changes.iter().map(|(counter, _)| counter.signal());
    signals.find(|it| {
        matches!(it, Signal::PauseTime | Signal::PausingTime | Signal::StormPaused | Signal::StormPausing)
    })?;
    let flow = Flow::from_changes(&reading.changes, batch.span_of(reading).length());
    (share(flow.paused_us, &flow) >= MOSTLY_PAUSED).then_some(flow)
}

impl PauseStorms {
    /// Returns the ports that the batch shows in a storm.
    pub fn add_batch(&mut self, host: &str, batch: &Batch) -> Vec<PortId> {
        let mut paused = Vec::new();
        for reading in &batch.ports {
            let Some(flow) = mostly_paused(batch, reading) else { continue };
            let span = batch.span_of(reading);
            let port = PortId::of(host, &reading.device, reading.port);
            let storm = self.0.entry(port).or_insert(PauseStorm { span, flow: Flow::default() });
            if span.overlaps(storm.span.widened(LULL, LULL)) {
                storm.span = storm.span.hull(span);
                storm.flow += flow;
            } else if span.from > storm.span.to {
                *storm = PauseStorm { span, flow };
            }
            paused.push(port);
        }
        paused
    }

    pub fn of(&self, port: PortId) -> Option<&PauseStorm> {
        self.0.get(&port)
    }

    /// How many ports were in a storm in the last minute.
    pub fn count_at(&self, now: Time) -> usize {
        self.0.values().filter(|storm| now - storm.span.to <= MINUTE).count()
    }

    pub fn forget_before(&mut self, horizon: Time) {
        self.0.retain(|_, storm| storm.span.to >= horizon);
    }
}
