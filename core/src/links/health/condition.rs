//! What happened to one link in one window of time, from both its ends.

use std::collections::BTreeMap;
use std::fmt;
use std::mem::discriminant;

use crate::links::{CounterIncrease, Link, Thresholds};
use crate::model::{AsyncEvent, CLOCK_SLACK, Counter, EvidenceKind, PortState, Signal, Span, Spans};
use crate::telemetry::{Observations, PortHistory, Reporter, Rise};

/// The link left the active state.
#[derive(Clone, Debug, PartialEq)]
pub struct DownEvent {
    pub end: usize,
    /// When the link went down, as closely as is known.
    pub span: Span,
    pub count: u64,
    pub witness: EvidenceKind,
    pub sign: DownSign,
}

/// What showed that a link went down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DownSign {
    PortError,
    /// The counter, and its rise.
    Counter(Counter, u64),
    State(PortState),
}

impl DownSign {
    /// Whether both come from the same counter, or are of the same other kind.
    pub fn is_like(self, other: DownSign) -> bool {
        match (self, other) {
            (DownSign::Counter(own, _), DownSign::Counter(its, _)) => own == its,
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

impl fmt::Display for DownSign {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            DownSign::PortError => AsyncEvent::PORT_ERR.fmt(out),
            DownSign::Counter(counter, rise) => write!(out, "{counter} rose by {rise}"),
            DownSign::State(state) => write!(out, "its state went to {}", state.as_str()),
        }
    }
}

impl DownEvent {
    /// Whether both come from the same kind of sign at the same end.
    pub fn is_like(&self, other: &DownEvent) -> bool {
        self.end == other.end && self.sign.is_like(other.sign)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Condition {
    pub rises: Vec<CounterIncrease>,
    /// The worst link error counter, as a multiple of its threshold. At 1 or more the link is degraded.
    pub error_level: f64,
    /// Each time the link went down, once for each source that saw it. Host restarts are left out.
    pub down_events: Vec<DownEvent>,
    /// When an end was seen to be down, outside a restart.
    pub down: Spans,
    /// When counters were read from at least one end.
    pub watched: Spans,
    /// The ends that had a readable, unsaturated link error counter.
    pub ends_with_error_counters: Vec<usize>,
    /// The error counters that were saturated, each with its end.
    pub saturated: Vec<(usize, String)>,
    /// When the link's host was off or starting, in the window or not. Errors and downs in that time are ignored.
    pub host_off: Spans,
}

/// Which readings a window holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    /// Every change that may have happened in it.
    Possible,
    /// What each watcher read in it. The highest total stands, so that health waits for none of them.
    ReadByEach,
    /// What was read in it, once however many watchers read it.
    ReadOnce,
}

impl Condition {
    /// All that may have happened in `window`: a change that a reading shows happened at some time since the last.
    pub fn of(link: &Link, seen: &Observations, window: Span, thresholds: &Thresholds) -> Condition {
        Condition::excusing(link.host_off(seen), link, seen, window, thresholds, Counting::Possible)
    }

    /// What was read in `window`. Views count in this way, so that the totals of adjacent ranges add up.
    pub fn read_in(link: &Link, seen: &Observations, window: Span, thresholds: &Thresholds) -> Condition {
        Condition::excusing(link.host_off(seen), link, seen, window, thresholds, Counting::ReadOnce)
    }

    pub(super) fn excusing(
        host_off: Spans,
        link: &Link,
        seen: &Observations,
        window: Span,
        thresholds: &Thresholds,
        counting: Counting,
    ) -> Condition {
        let mut condition = Condition::default();
        let excused = |span: Span| host_off.within(span).next().is_some();
        for (end, port, reporter) in link.watchers(seen) {
            let known = condition.down_events.len();
            let is_counted = |rise: &Rise| !excused(rise.span);
            match counting {
                Counting::Possible => condition.add_rises(end, port.rises_in(window).copied().filter(is_counted)),
                Counting::ReadByEach => {
                    condition.add_rises(end, port.rises_read_in(window).iter().copied().filter(is_counted))
                }
                Counting::ReadOnce if link.ends[end].ports(seen).next().is_some_and(|first| first.id == port.id) => {
                    condition.add_rises(end, link.ends[end].rises_read_in(seen, window).into_iter().filter(is_counted));
                }
                Counting::ReadOnce => {}
            }
            condition.add_versions(end, port, reporter, window, &host_off);
            let port_errors = reporter.events_in(window).iter().filter(|event| {
                let is_here =
                    event.device == port.name.device && event.port.is_none_or(|number| number == port.name.port);
                event.kind == AsyncEvent::PORT_ERR && is_here && !excused(Span::at(event.time))
            });
            condition.down_events.extend(port_errors.map(|event| DownEvent {
                end,
                span: Span::at(event.time),
                count: event.count.into(),
                witness: EvidenceKind::Events,
                sign: DownSign::PortError,
            }));
            condition.drop_repeats_from(known);
        }
        condition
            .down_events
            .retain(|down_event| counting == Counting::Possible || window.contains(down_event.span.to));
        condition.down_events.sort_by_key(|down_event| down_event.span.to);
        condition.error_level =
            condition.rises.iter().map(|increase| increase.level(thresholds, link.rate.as_ref())).fold(0.0, f64::max);
        Condition { host_off, ..condition }
    }

    /// An agent and a sweep can read the same port, and one link down must not count twice.
    fn drop_repeats_from(&mut self, first_new: usize) {
        let (known, new) = self.down_events.split_at_mut(first_new);
        for down_event in new {
            let around = down_event.span.widened(CLOCK_SLACK, CLOCK_SLACK);
            let same = known.iter().filter(|held| held.is_like(down_event) && held.span.overlaps(around));
            down_event.count = same.fold(down_event.count, |left, held| left.saturating_sub(held.count));
        }
        self.down_events.retain(|down_event| down_event.count > 0);
    }

    fn add_rises(&mut self, end: usize, rises: impl Iterator<Item = Rise>) {
        let mut by_counter: BTreeMap<Counter, Vec<(Span, u64)>> = BTreeMap::new();
        for Rise { counter, amount, span } in rises {
            if counter.signal() == Signal::LinkDowns {
                let sign = DownSign::Counter(counter, amount);
                self.down_events.push(DownEvent { end, span, count: amount, witness: EvidenceKind::Counters, sign });
            }
            by_counter.entry(counter).or_default().push((span, amount));
        }
        // Two watchers of one port see the same errors.
        for total in by_counter.iter().filter_map(|(counter, rises)| CounterIncrease::of(end, *counter, rises)) {
            match self.rises.iter_mut().find(|held| (held.end, held.counter) == (end, total.counter)) {
                Some(held) => {
                    (held.amount, held.per_hour) = (held.amount.max(total.amount), held.per_hour.max(total.per_hour));
                    held.per_minute = held.per_minute.max(total.per_minute);
                }
                None => self.rises.push(total),
            }
        }
    }

    fn add_versions(&mut self, end: usize, port: &PortHistory, reporter: &Reporter, window: Span, excused: &Spans) {
        for (held, version) in port.versions_in(window).filter(|(_, version)| !version.info.gone) {
            for watched in reporter.coverage.within(held) {
                if version.reads_counters {
                    self.watched.insert(watched);
                }
                if version.reads_damage && !self.ends_with_error_counters.contains(&end) {
                    self.ends_with_error_counters.push(end);
                }
                if version.info.state.is_down() {
                    self.down.extend(excused.gaps(watched));
                }
                for name in &version.saturated {
                    if !self.saturated.iter().any(|known| (known.0, &known.1) == (end, name)) {
                        self.saturated.push((end, name.clone()));
                    }
                }
            }
        }
        for pair in port.versions.windows(2) {
            let (before, after) = (&pair[0], &pair[1]);
            // A reading shows the state up to an interval after it changed.
            let interval = reporter.info_at(after.time).map_or(0, |info| info.interval_ms);
            let span = Span::new((after.time - interval).max(before.time), after.time);
            let went_down = before.info.state.is_up() && after.info.state.is_down() && !after.info.gone;
            if went_down && span.overlaps(window) && excused.within(span).next().is_none() {
                let sign = DownSign::State(after.info.state);
                self.down_events.push(DownEvent { end, span, count: 1, witness: EvidenceKind::Counters, sign });
            }
        }
    }

    pub fn exceeds_error_threshold(&self) -> bool {
        self.error_level >= 1.0
    }

    pub fn link_error_rises(&self) -> impl Iterator<Item = &CounterIncrease> {
        self.rises.iter().filter(|increase| increase.counter.signal().is_link_error())
    }

    /// The link's error total, which every view shows.
    pub fn errors(&self) -> u64 {
        self.link_error_rises().fold(0, |sum, rise| sum.saturating_add(rise.amount))
    }

    /// One end's part of [`Condition::errors`]. `None` if errors could not be counted there.
    pub fn errors_at(&self, end: usize) -> Option<u64> {
        let rises = self.link_error_rises().filter(|rise| rise.end == end);
        let sum = rises.fold(0, |sum: u64, rise| sum.saturating_add(rise.amount));
        (sum > 0 || self.ends_with_error_counters.contains(&end)).then_some(sum)
    }

    /// Whether errors could go unseen, because no end counts them or a counter is saturated.
    pub fn may_hide_errors(&self) -> bool {
        self.ends_with_error_counters.is_empty() || self.saturated_link_counters().next().is_some()
    }

    pub fn total(&self, signal: Signal) -> u64 {
        self.rises
            .iter()
            .filter(|increase| increase.counter.signal() == signal)
            .fold(0, |sum, increase| sum.saturating_add(increase.amount))
    }

    /// How often the link went down.
    pub fn flaps(&self) -> u64 {
        self.counted_downs().fold(0, |sum, down_event| sum.saturating_add(down_event.count))
    }

    /// Each time the link went down, once. Several ends and sources see the same downs, so these are from the one that
    /// counted the most.
    pub fn counted_downs(&self) -> impl Iterator<Item = &DownEvent> {
        let mut witnesses: Vec<(&DownEvent, u64)> = Vec::new();
        for down_event in &self.down_events {
            match witnesses.iter_mut().find(|(first, _)| first.is_like(down_event)) {
                Some((_, count)) => *count = count.saturating_add(down_event.count),
                None => witnesses.push((down_event, down_event.count)),
            }
        }
        let best = witnesses.into_iter().rev().max_by_key(|(_, count)| *count);
        self.down_events.iter().filter(move |down_event| best.is_some_and(|(first, _)| first.is_like(down_event)))
    }

    /// The saturated counters that count link errors or link downs.
    pub fn saturated_link_counters(&self) -> impl Iterator<Item = &(usize, String)> {
        self.saturated
            .iter()
            .filter(|(_, name)| Counter::named(name).is_some_and(|counter| counter.signal().is_link_error_or_down()))
    }
}

impl Link {
    /// A quick test of whether [`Condition::of`] could find errors or a change of state.
    pub fn has_changed(&self, seen: &Observations, window: Span) -> bool {
        self.watchers(seen).any(|(_, port, reporter)| {
            port.rises_in(window).any(|rise| rise.counter.signal().is_link_error_or_down())
                || port.versions.iter().skip(1).any(|version| version.time >= window.from)
                || reporter.events_in(window).iter().any(|event| event.kind == AsyncEvent::PORT_ERR)
        })
    }

    /// Each port that is watched, with its position in [`Link::ends`] and its watcher.
    pub fn watchers<'a>(&self, seen: &'a Observations) -> impl Iterator<Item = (usize, &'a PortHistory, &'a Reporter)> {
        let ids = self.ends.iter().enumerate().flat_map(|(end, at)| at.watchers.iter().map(move |id| (end, id)));
        ids.filter_map(|(end, id)| {
            let port = seen.ports.get(id)?;
            Some((end, port, seen.reporters.get(&port.reporter)?))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::testing::Site;
    use crate::model::{HOUR, MINUTE};
    use crate::telemetry::PortId;

    #[test]
    fn a_link_down_that_two_watchers_of_one_end_saw_counts_once() {
        let mut site = Site::new(2, 1);
        for _ in 0..2 {
            site.count("n1", 0, &[("link_downed", 1)]);
            site.pass(MINUTE);
        }
        let fabric = site.fabric();
        let mut link = fabric.links[fabric.links_of_host("n1")[0]].clone();
        let own = link.ends[0].watchers[0];
        let twin = site.seen.ports[&own].clone();
        site.seen.ports.insert(PortId(1), twin);
        link.ends[0].watchers.push(PortId(1));
        let window = Span::new(site.now - HOUR, site.now);
        assert_eq!(Condition::of(&link, &site.seen, window, &Thresholds::default()).flaps(), 2);
    }
}
