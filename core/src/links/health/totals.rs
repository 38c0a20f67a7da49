//! One series of errors for a port that an agent and a sweep both read.
//!
//! The two read the same errors at different times. The higher of their totals would count some twice in adjacent
//! ranges, so the first watcher's readings stand, and a later watcher adds only what the others missed.

use crate::links::{Link, LinkEnd};
use crate::model::{CLOCK_SLACK, MINUTE, Millis, Span, Spans};
use crate::telemetry::{Observations, PortHistory, Rise};

/// How far back two watchers' readings are compared. A view must load this much before its range.
pub const COMPARED: Millis = 10 * MINUTE;

impl LinkEnd {
    /// The rises that were read in `window`, oldest first, with each error in only one.
    pub fn rises_read_in(&self, seen: &Observations, window: Span) -> Vec<Rise> {
        let mut rises = Vec::new();
        for (place, port) in self.ports(seen).enumerate() {
            for rise in port.rises_read_in(window) {
                let earlier = self.ports(seen).take(place);
                let amount =
                    earlier.fold(rise.amount, |left, other| left.saturating_sub(counted_by(other, port, rise, seen)));
                rises.extend((amount > 0).then_some(Rise { amount, ..*rise }));
            }
        }
        rises.sort_by_key(|rise| rise.span.to);
        rises
    }
}

/// How much of `port`'s `rise` the watcher of `other` has counted, or is about to.
fn counted_by(other: &PortHistory, port: &PortHistory, rise: &Rise, seen: &Observations) -> u64 {
    let Some((watcher, own)) = seen.reporters.get(&other.reporter).zip(seen.reporters.get(&port.reporter)) else {
        return 0;
    };
    let can_count = other.version_at(rise.span.to).is_some_and(|version| {
        version.reads_counters
            && !version.info.gone
            && !version.saturated.iter().any(|name| name == rise.counter.name())
    });
    let is_awaited =
        watcher.last_heard() < Some(rise.span.to) && own.last_heard().is_some_and(|now| watcher.is_reporting(now));
    let was_watching = rise.span.length() > COMPARED && watcher.is_reporting(rise.span.to);
    if can_count && (is_awaited || was_watching) {
        return rise.amount;
    }
    let around = rise.span.widened(CLOCK_SLACK, CLOCK_SLACK);
    let overlapping = other.rises[other.rises.partition_point(|it| it.span.to < around.from)..].iter();
    let same = overlapping.take_while(|it| it.span.from <= around.to).filter(|it| it.counter == rise.counter);
    same.fold(0, |sum, it| sum.saturating_add(it.amount))
}

impl Link {
    /// When its host was off or starting. Errors from then are not held against the link.
    pub fn host_off(&self, seen: &Observations) -> Spans {
        super::restarts::host_off(self, seen)
    }
}
