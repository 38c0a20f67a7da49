//! How much data a job moved in each minute of its run. Hangs and slowdowns are judged against this.

use std::collections::BTreeMap;

use super::traffic::{self, arrivals, byte_rate, per_second};
use super::usage::JobPort;
use crate::model::{MINUTE, Span};
use crate::telemetry::{PortFlows, PortId};

/// Ranks send about as much as they receive. Traffic that is more lopsided than this reads or writes files.
const ONE_WAY: f64 = 0.1;

pub struct Pace {
    /// The whole minutes of the run in which traffic was counted, oldest first.
    pub minutes: Vec<Minute>,
    /// The ports that were counted.
    pub ports: Vec<PortId>,
    /// Other jobs held all of those ports too, so the traffic may be theirs.
    pub is_shared: bool,
}

/// Each rate is a second's, and the mean of the job's ports.
#[derive(Clone, Copy, Default)]
pub struct Minute {
    pub span: Span,
    pub packets: f64,
    pub bytes: f64,
    /// In the less busy direction. Zero where the driver does not count both.
    pub return_bytes: f64,
    pub is_working: bool,
}

impl Minute {
    pub fn is_exchange(&self) -> bool {
        self.is_working && (self.return_bytes == 0.0 || self.return_bytes >= ONE_WAY * self.bytes)
    }
}

impl Pace {
    pub fn of(run: Span, has_ended: bool, ports: &[JobPort], flows: &PortFlows) -> Pace {
        let is_shared = ports.iter().all(|port| port.is_shared);
        let ports = Vec::from_iter(ports.iter().filter(|port| is_shared || !port.is_shared).map(|port| port.history));
        let mut sums: BTreeMap<Span, [f64; 4]> = BTreeMap::new();
        let counted = ports.iter().flat_map(|port| traffic::counted(port, flows.of(port.id), run, has_ended));
        for (span, flow) in counted.filter(|(span, _)| span.from >= run.from && span.length() <= MINUTE) {
            let [count, packets, bytes, return_bytes] = sums.entry(*span).or_default();
            *count += 1.0;
            *packets += per_second(arrivals(flow), flow);
            *bytes += byte_rate(flow);
            *return_bytes += per_second(flow.sent_bytes.min(flow.received_bytes), flow);
        }
        let level = traffic::quiet_level(sums.values().map(|[count, packets, ..]| packets / count));
        let minute = |(span, [count, packets, bytes, return_bytes]): (Span, [f64; 4])| Minute {
            span,
            packets: packets / count,
            bytes: bytes / count,
            return_bytes: return_bytes / count,
            is_working: packets / count > level,
        };
        let ports = ports.iter().map(|port| port.id).collect();
        Pace { minutes: sums.into_iter().map(minute).collect(), ports, is_shared }
    }

    pub fn working(&self) -> impl DoubleEndedIterator<Item = &Minute> {
        self.minutes.iter().filter(|minute| minute.is_working)
    }
}

/// The value that has this share of the others under it. `None` of no values.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let place = ((values.len() as f64 * share) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(place, f64::total_cmp).1)
}

/// Of two middle values, the higher.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}
