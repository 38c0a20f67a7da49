//! A link's congestion rates. They are not link errors, and do not change its health.

use serde::Serialize;
use utoipa::ToSchema;

use crate::links::Link;
use crate::model::{Signal, Span};
use crate::telemetry::{Flow, Observations, PortHistory, PortId};

/// Each figure is that of the end where it is higher, and absent where neither end counts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Congestion {
    /// Of the link's speed, from 0 to 1.
    pub utilisation: Option<f64>,
    pub wait_ticks_per_second: Option<f64>,
    /// Of the time, from 0 to 1.
    pub paused_share: Option<f64>,
    pub pause_frames_per_second: Option<f64>,
    /// ECN marks and CNPs.
    pub notices_per_second: Option<f64>,
    pub discards_per_second: Option<f64>,
    /// Retransmissions, and the gaps that call for them.
    pub retransmits_per_second: Option<f64>,
}

/// A link's counters over a window, as rates.
pub struct Rates<'a> {
    pub link: &'a Link,
    pub seen: &'a Observations,
    pub window: Span,
    /// A port's flow in the window.
    pub flow: &'a dyn Fn(PortId) -> Option<Flow>,
    /// Whether a port has an unsaturated counter for this signal.
    pub counts: &'a dyn Fn(PortId, Signal) -> bool,
}

impl Rates<'_> {
    pub fn congestion(&self) -> Congestion {
        let sent = self.of_flow(Signal::SentData, |flow| flow.sent_bytes);
        let received = self.of_flow(Signal::ReceivedData, |flow| flow.received_bytes);
        let bytes = sent.into_iter().chain(received).reduce(f64::max);
        let capacity = self.link.rate.as_ref().map(|rate| f64::from(rate.mbps.max(1)) * 125_000.0);
        let paused = [Signal::PauseTime, Signal::PausingTime].map(|signal| self.of_flow(signal, |flow| flow.paused_us));
        Congestion {
            utilisation: bytes.zip(capacity).map(|(bytes, capacity)| (bytes / capacity).min(1.0)),
            wait_ticks_per_second: self.of_flow(Signal::SendWait, |flow| flow.wait_ticks),
            paused_share: paused.into_iter().flatten().reduce(f64::max).map(|micros| (micros / 1e6).min(1.0)),
            pause_frames_per_second: self.of_flow(Signal::PauseFrames, |flow| flow.pause_frames),
            notices_per_second: self.of_flow(Signal::CongestionNotices, |flow| flow.congestion_notices),
            discards_per_second: self.of_rises(Signal::Discards),
            retransmits_per_second: self.of_rises(Signal::Loss),
        }
    }

    /// Bits per second that FEC corrected.
    pub fn corrected_per_second(&self) -> Option<f64> {
        self.of_flow(Signal::CorrectedErrors, |flow| flow.corrected_errors)
    }

    fn of_flow(&self, signal: Signal, amount: impl Fn(&Flow) -> u64) -> Option<f64> {
        self.highest(signal, |id, _| (self.flow)(id).map(|flow| (amount(&flow) as f64, flow.watched_ms as f64)))
    }

    /// A driver may count one thing under several names, so the largest stands for the signal.
    fn of_rises(&self, signal: Signal) -> Option<f64> {
        self.highest(signal, |_, port| {
            let watched = self.seen.reporters.get(&port.reporter)?.coverage.within(self.window);
            let mut totals = std::collections::BTreeMap::new();
            for rise in port.rises_in(self.window).filter(|rise| rise.counter.signal() == signal) {
                let before = (self.window.from - rise.span.from).max(0) as f64 / rise.span.length().max(1) as f64;
                *totals.entry(rise.counter).or_insert(0.0) += rise.amount as f64 * (1.0 - before);
            }
            Some((totals.into_values().fold(0.0, f64::max), watched.map(Span::length).sum::<i64>() as f64))
        })
    }

    /// `measure` gives an amount and the milliseconds that it took.
    fn highest(&self, signal: Signal, measure: impl Fn(PortId, &PortHistory) -> Option<(f64, f64)>) -> Option<f64> {
        let ports = self.link.ports_that_count(matches!(signal, Signal::SentData | Signal::ReceivedData));
        let measured =
            ports.filter(|id| (self.counts)(*id, signal)).filter_map(|id| measure(id, self.seen.ports.get(&id)?));
        measured.filter(|(_, millis)| *millis > 0.0).map(|(amount, millis)| amount * 1000.0 / millis).reduce(f64::max)
    }
}
