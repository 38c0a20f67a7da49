//! Whether a link's errors are rising or falling.

use serde::Serialize;
use utoipa::ToSchema;

use super::condition::Condition;
use crate::links::{Link, Thresholds};
use crate::model::{MINUTE, Millis, Span, Time};
use crate::telemetry::Observations;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Trend {
    New,
    Rising,
    Steady,
    Falling,
    Quiet,
    Unknown,
}

impl Trend {
    /// Errors that began less than this long ago are too recent to show a trend.
    const YOUNG: Millis = 30 * MINUTE;

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Compares the error rates in the two halves of the time since the first error or link down.
    pub fn of(faults: &[(Time, u64)], condition: &Condition, until: Time) -> Trend {
        let Some(first) = faults.iter().map(|fault| fault.0).min() else { return Trend::Unknown };
        if until - first < Trend::YOUNG {
            return Trend::New;
        }
        let middle = first + (until - first) / 2;
        let rate = |half: Span| {
            let watched: Millis = condition.watched.within(half).map(Span::length).sum();
            let amount: f64 = faults.iter().filter(|fault| half.contains(fault.0)).map(|fault| fault.1 as f64).sum();
            (watched > 0).then(|| amount / watched as f64)
        };
        // A saturated counter or a down link counts no errors, which must not be read as an improvement.
        let is_hidden = condition.saturated_link_counters().next().is_some()
            || condition.down.within(Span::new(middle, until)).next().is_some();
        match rate(Span::new(first, middle)).zip(rate(Span::new(middle + 1, until))) {
            Some((earlier, later)) if later > 2.0 * earlier => Trend::Rising,
            Some((earlier, later)) if 2.0 * later >= earlier => Trend::Steady,
            Some((_, later)) if !is_hidden && later > 0.0 => Trend::Falling,
            Some(_) if !is_hidden => Trend::Quiet,
            _ => Trend::Unknown,
        }
    }
}

/// A cable's errors and downs over a long time.
pub struct CableHistory {
    /// One for each end. Absent where errors could not be counted.
    pub errors: Vec<Option<u64>>,
    pub flaps: u64,
    /// Its worst hour, as a multiple of the limit.
    pub error_level: f64,
    /// From its first error or down to its last.
    pub troubled: Option<Span>,
    pub trend: Trend,
}

impl CableHistory {
    pub fn of(link: &Link, seen: &Observations, window: Span, thresholds: &Thresholds) -> CableHistory {
        let condition = Condition::read_in(link, seen, window, thresholds);
        let rises = link.ends.iter().flat_map(|end| end.rises_read_in(seen, window));
        let errors = rises.filter(|rise| {
            rise.counter.signal().is_link_error() && condition.host_off.within(rise.span).next().is_none()
        });
        let downs = condition.counted_downs().map(|down| (down.span.to, down.count));
        let faults: Vec<(Time, u64)> = errors.map(|rise| (rise.span.to, rise.amount)).chain(downs).collect();
        CableHistory {
            errors: (0..link.ends.len()).map(|end| condition.errors_at(end)).collect(),
            flaps: condition.flaps(),
            error_level: condition.error_level,
            troubled: faults.iter().map(|(time, _)| Span::at(*time)).reduce(Span::hull),
            trend: Trend::of(&faults, &condition, window.to),
        }
    }

    /// Orders cables that cost the same job time: higher is worse.
    pub fn weight(&self) -> f64 {
        self.error_level + self.flaps as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HOUR;

    #[test]
    fn the_two_halves_are_compared_and_a_hidden_half_is_unknown() {
        let (end, day) = (Time(24 * HOUR), Span::new(Time(0), Time(24 * HOUR)));
        let watched = Condition { watched: [day].into_iter().collect(), ..Condition::default() };
        let trend = |condition, early, late| Trend::of(&[(Time(0), early), (Time(20 * HOUR), late)], condition, end);
        let trends = [(10, 100), (10, 10), (100, 10), (100, 0)].map(|(early, late)| trend(&watched, early, late));
        assert_eq!(trends, [Trend::Rising, Trend::Steady, Trend::Falling, Trend::Quiet]);
        let saturated = Condition { saturated: vec![(0, "symbol_error".into())], ..watched.clone() };
        assert_eq!(trend(&saturated, 100, 0), Trend::Unknown);
        assert_eq!(Trend::of(&[(end - MINUTE, 5)], &watched, end), Trend::New);
    }
}
