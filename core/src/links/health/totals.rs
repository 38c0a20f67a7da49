//! One series of errors for a port that an agent and a sweep both read.
//!
//! The two read the same errors at different times. The higher of their totals would count some twice in adjacent
//! ranges, so the first watcher's readings stand, and a later watcher adds only what the others missed. The one
//! exception is a reading after a pause: what a later watcher saw meanwhile keeps its own times.

use crate::links::{Link, LinkEnd};
use crate::model::{CLOCK_SLACK, MINUTE, Millis, Span, Spans};
use crate::telemetry::Reporter;
use crate::telemetry::{Observations, PortHistory, Rise};

/// How far back two watchers' readings are compared. A view must load this much before its range.
pub const COMPARED: Millis = 10 * MINUTE;

impl LinkEnd {
    /// The rises that were read in `window`, oldest first, with each error in only one.
    pub fn rises_read_in(&self, seen: &Observations, window: Span) -> Vec<Rise> {
        let watchers: Vec<Watcher> = self
            .ports(seen)
            .filter_map(|port| Some(Watcher { port, reporter: seen.reporters.get(&port.reporter)? }))
            .collect();
        let mut rises = Vec::new();
        for (place, watcher) in watchers.iter().enumerate() {
            for rise in watcher.port.rises_read_in(window) {
                if watchers[place + 1..].iter().any(|later| watcher.yields(rise, later)) {
                    continue;
                }
                let amount = watchers[..place]
                    .iter()
                    .fold(rise.amount, |left, earlier| left.saturating_sub(earlier.has_counted(rise, watcher)));
                rises.extend((amount > 0).then_some(Rise { amount, ..*rise }));
            }
        }
        rises.sort_by_key(|rise| rise.span.to);
        rises
    }
}

/// One agent's or sweeper's view of the port.
struct Watcher<'a> {
    port: &'a PortHistory,
    reporter: &'a Reporter,
}

impl Watcher<'_> {
    fn can_count(&self, rise: &Rise) -> bool {
        self.port.version_at(rise.span.to).is_some_and(|version| {
            version.reads_counters
                && !version.info.gone
                && !version.saturated.iter().any(|name| name == rise.counter.name())
        })
    }

    fn rises_like(&self, rise: &Rise, span: Span) -> impl Iterator<Item = &Rise> {
        let later = self.port.rises[self.port.rises.partition_point(|it| it.span.to < span.from)..].iter();
        let counter = rise.counter;
        later.take_while(move |it| it.span.from <= span.to).filter(move |it| it.counter == counter)
    }

    fn follows_pause(&self, rise: &Rise) -> bool {
        rise.span.length() > self.reporter.patience()
    }

    fn watched_through(&self, span: Span) -> bool {
        self.reporter.coverage.iter().any(|watched| watched.from <= span.from && span.to <= watched.to)
    }

    /// Whether its own `rise` follows a pause that `other` read all through.
    fn yields(&self, rise: &Rise, other: &Watcher) -> bool {
        let until_last_reading =
            Span::new(rise.span.from, rise.span.from.max(rise.span.to - other.reporter.patience()));
        self.follows_pause(rise)
            && rise.counter.signal().is_link_error_or_down()
            && other.can_count(rise)
            && other.watched_through(until_last_reading)
            && other.reporter.is_reporting(rise.span.to)
            && !other.rises_like(rise, rise.span).any(|its| other.follows_pause(its))
    }

    /// How much of `other`'s `rise` this watcher has counted, or is about to.
    fn has_counted(&self, rise: &Rise, other: &Watcher) -> u64 {
        let is_awaited = self.reporter.last_heard() < Some(rise.span.to)
            && other.reporter.last_heard().is_some_and(|now| self.reporter.is_reporting(now));
        let was_watching =
            self.watched_through(rise.span) && !self.rises_like(rise, rise.span).any(|own| self.yields(own, other));
        if self.can_count(rise) && (is_awaited || was_watching && rise.span.length() > COMPARED) {
            return rise.amount;
        }
        // Where this watcher stopped or began, a reading that reaches beyond `rise` counts by the time that they share.
        let share = |own: &Rise| match own.span.intersection(rise.span) {
            _ if was_watching || own.span.length() == 0 => own.amount,
            shared => {
                (u128::from(own.amount) * shared.map_or(0, Span::length) as u128 / own.span.length() as u128) as u64
            }
        };
        let around = self.rises_like(rise, rise.span.widened(CLOCK_SLACK, CLOCK_SLACK));
        around.filter(|own| !self.yields(own, other)).map(share).fold(0, u64::saturating_add)
    }
}

impl Link {
    /// When its host was off or starting. Errors from then are not held against the link.
    pub fn host_off(&self, seen: &Observations) -> Spans {
        super::restarts::host_off(self, seen)
    }
}
