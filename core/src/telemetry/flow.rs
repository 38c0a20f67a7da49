//! A port's traffic and congestion, summed over time.

use super::Observations;
use crate::model::Counter;
use crate::model::Rate;
use crate::physical::line_rate;
use std::collections::BTreeSet;
use std::collections::HashMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::PortId;
use crate::model::{Change, CounterMap, Millis, Signal, Span};

/// Traffic and congestion, summed over some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    /// How much of that time was watched. Divide by this to get a rate.
    pub watched_ms: u64,
    pub sent_bytes: u64,
    pub received_bytes: u64,
    pub wait_ticks: u64,
    pub congestion_notices: u64,
    /// How long the port was paused, in the direction and priority that was paused longest.
    pub paused_us: u64,
    /// Packets and operations, for drivers that count no bytes.
    pub activity: u64,
    pub received_packets: u64,
    /// How long this port paused the other end, as the source of a pause storm does.
    pub pausing_us: u64,
    pub pause_frames: u64,
    pub corrected_errors: u64,
}

/// Gives each field a metric id: its position in the list.
macro_rules! metrics {
    ($($field:ident),* $(,)?) => {
        impl Flow {
            pub const METRICS: usize = [$(stringify!($field)),*].len();

            /// The values by metric id.
            pub fn values(self) -> [u64; Flow::METRICS] {
                [$(self.$field),*]
            }

            pub fn from_values([$($field),*]: [u64; Flow::METRICS]) -> Flow {
                Flow { $($field),* }
            }
        }
    };
}

// Stored rows name their metrics by id, so add new ones only at the end.
metrics![
    watched_ms,
    sent_bytes,
    received_bytes,
    wait_ticks,
    congestion_notices,
    paused_us,
    activity,
    received_packets,
    pausing_us,
    pause_frames,
    corrected_errors
];

impl Flow {
    pub fn from_changes(changes: &CounterMap<Change>, watched: Millis) -> Flow {
        let mut flow = Flow { watched_ms: watched.max(0) as u64, ..Flow::default() };
        changes.iter().for_each(|(counter, change)| flow.note_rise(counter, counter.rise(*change)));
        flow
    }

    /// A driver may count one thing under several names, so the largest of each signal stands for it.
    pub fn note_rise(&mut self, counter: Counter, rise: u64) {
        if let Some(field) = self.field(counter.signal()) {
            *field = (*field).max(counter.in_base_units(rise));
        }
        self.paused_us = self.paused_us.max(self.pausing_us);
    }

    pub(super) fn field(&mut self, signal: Signal) -> Option<&mut u64> {
        Some(match signal {
            Signal::SentData => &mut self.sent_bytes,
            Signal::ReceivedData => &mut self.received_bytes,
            Signal::SendWait => &mut self.wait_ticks,
            Signal::CongestionNotices => &mut self.congestion_notices,
            Signal::PauseTime | Signal::StormPaused => &mut self.paused_us,
            Signal::PausingTime | Signal::StormPausing => &mut self.pausing_us,
            Signal::PauseFrames => &mut self.pause_frames,
            Signal::CorrectedErrors => &mut self.corrected_errors,
            Signal::ReceivedPackets => &mut self.received_packets,
            Signal::Activity => &mut self.activity,
            _ => return None,
        })
    }

    /// The mean raw bit error rate on a link of this rate. `None` if FEC counted nothing.
    pub fn raw_ber(&self, rate: &Rate) -> Option<f64> {
        let bits = line_rate(rate) * self.watched_ms as f64 / 1000.0;
        Some(self.corrected_errors as f64 / bits).filter(|rate| *rate > 0.0 && *rate <= 0.5)
    }

    /// The share of this flow that belongs to `part` of its `whole` time.
    pub fn share(self, part: Millis, whole: Millis) -> Flow {
        let scale = |amount: u64| (u128::from(amount) * part.max(0) as u128 / whole.max(1) as u128) as u64;
        if part >= whole { self } else { self.combine(self, |amount, _| scale(amount)) }
    }

    fn combine(self, other: Flow, with: impl Fn(u64, u64) -> u64) -> Flow {
        let (own, other) = (self.values(), other.values());
        Flow::from_values(std::array::from_fn(|metric| with(own[metric], other[metric])))
    }
}

impl AddAssign for Flow {
    fn add_assign(&mut self, other: Flow) {
        *self = self.combine(other, u64::saturating_add);
    }
}

/// A flow summed over many minutes. It keeps its worst minute, so that the sum does not hide a short peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FlowTotal {
    pub sum: Flow,
    /// The most of each field in any one minute. As with any flow, divide by its `watched_ms` for a rate.
    pub peak: Flow,
}

impl FlowTotal {
    pub fn of_minute(flow: Flow) -> FlowTotal {
        FlowTotal { sum: flow, peak: flow }
    }

    /// Raises the peak to at least the mean: a minute that was watched only in part understates its rate.
    pub fn with_peak_at_least_mean(self) -> FlowTotal {
        let mean = self.sum.share(self.peak.watched_ms.cast_signed(), self.sum.watched_ms.cast_signed());
        FlowTotal { sum: self.sum, peak: self.peak.combine(mean, u64::max) }
    }
}

impl AddAssign for FlowTotal {
    fn add_assign(&mut self, other: FlowTotal) {
        self.sum += other.sum;
        self.peak = self.peak.combine(other.peak, u64::max);
    }
}

/// Some ports' traffic, in buckets of time. It is apart from the observations, which every reader shares.
#[derive(Clone, Debug, Default)]
pub struct PortFlows<T = Flow>(HashMap<PortId, Vec<(Span, T)>>);

impl<T: Copy + Default + AddAssign> PortFlows<T> {
    pub fn of(&self, port: PortId) -> &[(Span, T)] {
        self.0.get(&port).map_or(&[], Vec::as_slice)
    }

    /// A copy of these ports' buckets that `window` touches.
    pub fn part(&self, ports: impl IntoIterator<Item = PortId>, window: Span) -> PortFlows<T> {
        let of_port = |port| {
            let all = self.0.get(&port)?;
            let first = all.partition_point(|(bucket, _)| bucket.to < window.from);
            Some((port, all[first..all.partition_point(|(bucket, _)| bucket.from <= window.to)].to_vec()))
        };
        PortFlows(ports.into_iter().filter_map(of_port).collect())
    }

    /// The sum of the buckets that `window` touches.
    pub fn total(&self, port: PortId, window: Span) -> T {
        let mut total = T::default();
        self.of(port).iter().filter(|(bucket, _)| bucket.overlaps(window)).for_each(|(_, flow)| total += *flow);
        total
    }
}

impl PortFlows {
    /// Whether over a fifth of the time for which these ports were read in `minutes` has no traffic on record.
    pub fn lacks_much(&self, seen: &Observations, ports: &BTreeSet<PortId>, minutes: Span) -> bool {
        let (mut read, mut held) = (0, 0);
        for port in ports.iter().filter_map(|id| seen.ports.get(id)) {
            let counted = port.versions_in(minutes).filter(|(_, it)| it.reads_counters && !it.info.gone);
            read += counted
                .flat_map(|(span, _)| seen.reporters[&port.reporter].coverage.within(span))
                .map(Span::length)
                .sum::<Millis>();
            held += self.total(port.id, Span::new(minutes.from, minutes.to - 1)).watched_ms.cast_signed();
        }
        5 * held < 4 * read
    }
}

/// Each port's buckets must come oldest first.
impl<T> Extend<(PortId, Span, T)> for PortFlows<T> {
    fn extend<I: IntoIterator<Item = (PortId, Span, T)>>(&mut self, buckets: I) {
        buckets.into_iter().for_each(|(port, bucket, flow)| self.0.entry(port).or_default().push((bucket, flow)));
    }
}
