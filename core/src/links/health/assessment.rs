//! A few figures for one link over a time range. Pages compute them for every link, so a clean link has a fast path.

use crate::links::{Condition, Link, Thresholds};
use crate::model::{Millis, Span, Time};
use crate::telemetry::Observations;
use crate::topology::NodeKind;

#[derive(Default)]
pub struct LinkAssessment {
    /// The worst rise of an error counter, as a multiple of its threshold.
    pub error_level: f64,
    pub errors: u64,
    pub flaps: u64,
    pub was_down: bool,
    /// The link was down when it was last seen in the range.
    pub ended_down: bool,
    pub is_saturated: bool,
    /// An error counter is saturated, or the link has no error counters.
    pub may_hide_errors: bool,
    pub watched: Millis,
}

impl LinkAssessment {
    pub fn of(link: &Link, seen: &Observations, window: Span, thresholds: &Thresholds) -> LinkAssessment {
        if let Some(watched) = watched_if_uneventful(link, seen, window) {
            return LinkAssessment { watched, ..LinkAssessment::default() };
        }
        let condition = Condition::read_in(link, seen, window, thresholds);
        let is_missing = link.is_missing(seen, window.to);
        let last_watched = condition.watched.iter().next_back().map(|span| span.to);
        LinkAssessment {
            error_level: condition.error_level,
            errors: condition.errors(),
            flaps: condition.flaps(),
            was_down: is_missing || !condition.down.is_empty(),
            ended_down: is_missing || condition.down.iter().any(|down| Some(down.to) >= last_watched),
            is_saturated: condition.saturated_link_counters().next().is_some(),
            may_hide_errors: condition.may_hide_errors(),
            watched: condition.watched.iter().map(Span::length).sum(),
        }
    }

    pub fn severity(&self) -> f64 {
        severity(self.error_level, self.flaps)
    }
}

/// Orders links of one health: higher is worse. `error_level` is a multiple of the link's threshold.
pub(super) fn severity(error_level: f64, flaps: u64) -> f64 {
    error_level + 10.0 * flaps as f64
}

impl Link {
    /// Whether the link was missing from the topology by `time`. A silent agent explains that, as its host may be off.
    pub fn is_missing(&self, seen: &Observations, time: Time) -> bool {
        let has_agent = self.ends.iter().any(|end| end.kind == NodeKind::Adapter && !end.watchers.is_empty());
        self.missing_since.is_some() && !has_agent && self.down_at(seen, time).is_some()
    }
}

/// The longest time that any source monitored the link. `None` if a source saw an error, an event or an unusual state.
fn watched_if_uneventful(link: &Link, seen: &Observations, window: Span) -> Option<Millis> {
    let mut longest = link.missing_since.is_none().then_some(0)?;
    for port in link.ends.iter().flat_map(|end| end.ports(seen)) {
        let reporter = seen.reporters.get(&port.reporter)?;
        let has_risen = port.rises_read_in(window).iter().any(|rise| rise.counter.signal().is_link_error_or_down());
        if !port.was_up_and_counting()
            || has_risen
            || reporter.events_in(window).iter().any(|event| event.device == port.name.device)
        {
            return None;
        }
        let known = port.versions.first()?.time;
        let watched = reporter.coverage.within(window).map(|span| (span.to - span.from.max(known)).max(0));
        longest = longest.max(watched.sum());
    }
    Some(longest)
}
