//! Whether a link's errors are rising or falling.

use serde::Serialize;
use utoipa::ToSchema;

use super::condition::Condition;
use crate::model::{MINUTE, Millis, Span, Time};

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
    pub fn of(harms: &[(Time, u64)], condition: &Condition, until: Time) -> Trend {
        let Some(first) = harms.iter().map(|harm| harm.0).min() else { return Trend::Unknown };
        if until - first < Trend::YOUNG {
            return Trend::New;
        }
        let middle = first + (until - first) / 2;
        let rate = |half: Span| {
            let watched: Millis = condition.watched.within(half).map(Span::length).sum();
            let amount: f64 = harms.iter().filter(|harm| half.contains(harm.0)).map(|harm| harm.1 as f64).sum();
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
