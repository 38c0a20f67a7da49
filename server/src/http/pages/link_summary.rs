//! A few figures for one link over a time range. Pages compute them for every link, so a clean link has a fast path.

use fabricwatch_core::links::{Condition, Link, Thresholds};
use fabricwatch_core::model::{Millis, Span};
use fabricwatch_core::telemetry::Observations;

use super::cells;

#[derive(Default)]
pub struct LinkSummary {
    /// The worst rise of an error counter, as a multiple of its threshold.
    pub damage: f64,
    pub errors: u64,
    pub flaps: u64,
    pub was_down: bool,
    /// The link was down when it was last seen in the range.
    pub ended_down: bool,
    pub is_saturated: bool,
    /// An error counter is saturated, or the link has no error counters.
    pub is_blind: bool,
    pub watched: Millis,
}

impl LinkSummary {
    pub fn of(link: &Link, seen: &Observations, window: Span, thresholds: &Thresholds) -> LinkSummary {
        if let Some(watched) = watched_if_uneventful(link, seen, window) {
            return LinkSummary { watched, ..LinkSummary::default() };
        }
        let condition = Condition::of(link, seen, window, thresholds);
        let is_missing = cells::is_missing(link, &condition, window);
        let last_watched = condition.watched.iter().next_back().map(|span| span.to);
        LinkSummary {
            damage: condition.damage,
            errors: condition.link_error_rises().fold(0, |sum, harm| sum.saturating_add(harm.amount)),
            flaps: condition.flaps(),
            was_down: is_missing || !condition.down.is_empty(),
            ended_down: is_missing || condition.down.iter().any(|down| Some(down.to) >= last_watched),
            is_saturated: condition.saturated_link_counters().next().is_some(),
            is_blind: cells::is_blind(&condition),
            watched: condition.watched.iter().map(Span::length).sum(),
        }
    }

    pub fn harm(&self) -> f64 {
        self.damage + 10.0 * self.flaps as f64
    }
}

/// The longest time that any source monitored the link. `None` if a source saw an error, an event or an unusual state.
fn watched_if_uneventful(link: &Link, seen: &Observations, window: Span) -> Option<Millis> {
    let mut longest = link.missing_since.is_none().then_some(0)?;
    for port in link.ends.iter().flat_map(|end| end.ports(seen)) {
        let reporter = seen.reporters.get(&port.reporter)?;
        let is_plain = port.versions.iter().all(|version| {
            version.info.state.is_up() && !version.info.gone && version.reads_damage && version.saturated.is_empty()
        });
        let has_risen = port.rises_in(window).any(|rise| rise.counter.signal().is_link_error_or_down());
        if !is_plain || has_risen || reporter.events_in(window).iter().any(|event| event.device == port.name.device) {
            return None;
        }
        let known = port.versions.first()?.time;
        let watched = reporter.coverage.within(window).map(|span| (span.to - span.from.max(known)).max(0));
        longest = longest.max(watched.sum());
    }
    Some(longest)
}
