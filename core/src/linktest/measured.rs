//! What two ports measured while they wrote to each other.

use serde::{Deserialize, Serialize};

use super::Pair;
use crate::model::{Change, Counter, CounterMap, LinkLayer, Signal};

pub const MESSAGE_BYTES: u64 = 65_536;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sent {
    /// So many messages were acknowledged.
    Messages(u64),
    /// The retries ran out.
    Unanswered,
    NotRun(String),
}

/// What a port counted between two readings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counted {
    pub rises: CounterMap<u64>,
    /// A link error counter was in both readings.
    pub reads_errors: bool,
    /// The name of a link error counter that is saturated.
    pub saturated: Option<String>,
}

impl Counted {
    /// Call it once for a port, and once for each member of its bond.
    pub fn add(&mut self, before: &CounterMap<u64>, after: &CounterMap<u64>, layer: LinkLayer) {
        for (counter, to) in after.iter() {
            let Some(from) = before.get(counter) else { continue };
            let is_error = counter.counts_link_errors_on(layer);
            self.reads_errors |= is_error;
            if is_error && counter.is_saturated(*to) {
                self.saturated = Some(counter.name().into());
            }
            let rise = counter.rise(Change(*from, *to));
            if rise > 0 && (is_error || counter.signal() == Signal::LinkDowns || counts_loss(counter)) {
                add_rise(&mut self.rises, counter, rise);
            }
        }
    }
}

pub(super) fn add_rise(rises: &mut CounterMap<u64>, counter: Counter, rise: u64) {
    rises.insert(counter, rises.get(counter).map_or(rise, |held| held.saturating_add(rise)));
}

pub(super) fn counts_loss(counter: Counter) -> bool {
    matches!(counter.signal(), Signal::Loss | Signal::Timeouts)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PortResult {
    pub sent: Sent,
    pub counted: Counted,
}

impl PortResult {
    pub fn not_run(reason: impl Into<String>) -> PortResult {
        PortResult { sent: Sent::NotRun(reason.into()), counted: Counted::default() }
    }

    pub(super) fn messages(&self) -> u64 {
        if let Sent::Messages(count) = self.sent { count } else { 0 }
    }
}

#[derive(Clone, Debug)]
pub struct PairResult {
    pub pair: Pair,
    pub seconds: u32,
    /// One for each port of `pair`.
    pub sides: [PortResult; 2],
}

impl PairResult {
    /// The slower direction. `None` if either did not run, since a partner that is gone looks like a dead link.
    pub(super) fn mbps(&self) -> Option<f64> {
        let has_run = self.sides.iter().all(|side| !matches!(side.sent, Sent::NotRun(_)));
        let messages = self.sides[0].messages().min(self.sides[1].messages());
        has_run.then(|| messages as f64 * MESSAGE_BYTES as f64 * 8e-6 / f64::from(self.seconds.max(1)))
    }
}
