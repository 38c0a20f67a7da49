//! An error counter's rises, as a total and as a rate.

use super::thresholds::BURST_WEIGHT;
use crate::links::{Link, Thresholds};
use crate::model::{Counter, HOUR, MINUTE, Millis, Rate, Span, describe_duration};

/// One error counter's total rise at one end.
#[derive(Clone, Debug, PartialEq)]
pub struct CounterIncrease {
    /// A position in [`Link::ends`].
    pub end: usize,
    pub counter: Counter,
    pub amount: u64,
    /// From the reading before its first rise to the reading of its last.
    pub span: Span,
    /// The reading that found its first rise.
    pub first_reading: Span,
    /// The largest increase in any hour. Each reading's increase is spread evenly over the time since the previous
    /// one.
    pub per_hour: f64,
    /// The largest increase in any minute, spread in the same way.
    pub per_minute: f64,
}

impl CounterIncrease {
    /// `rises` are in order of time. `None` if there are none.
    pub fn of(end: usize, counter: Counter, rises: &[(Span, u64)]) -> Option<CounterIncrease> {
        let span = rises.iter().map(|rise| rise.0).reduce(Span::hull)?;
        let (per_hour, per_minute) = (most_within(HOUR, rises), most_within(MINUTE, rises));
        let amount = rises.iter().fold(0, |sum: u64, rise| sum.saturating_add(rise.1));
        Some(CounterIncrease { end, counter, amount, span, first_reading: rises[0].0, per_hour, per_minute })
    }

    /// The increase as a multiple of its threshold at that link speed: the higher of its worst hour and worst burst.
    pub fn level(&self, thresholds: &Thresholds, rate: Option<&Rate>) -> f64 {
        thresholds.of(self.counter.signal(), rate).map_or(0.0, |limit| {
            let burst = if self.per_minute >= limit.burst as f64 { self.per_minute * BURST_WEIGHT as f64 } else { 0.0 };
            self.per_hour.max(burst) / limit.per_hour as f64
        })
    }

    /// Describes the increase and the limit that it exceeded. `None` if it exceeded none.
    pub fn describe_excess(&self, link: &Link, thresholds: &Thresholds) -> Option<String> {
        let rate = link.rate.as_ref();
        let limit = thresholds.of(self.counter.signal(), rate).filter(|_| self.level(thresholds, rate) >= 1.0)?;
        Some(if self.per_hour >= limit.per_hour as f64 {
            format!("{} (limit: {} an hour)", self.describe(link), limit.per_hour)
        } else {
            format!("{} (limit: {} in a minute)", self.describe(link), limit.burst)
        })
    }

    /// `symbol_error rose by 4200 at n04 mlx5_0:1`
    pub fn describe(&self, link: &Link) -> String {
        let rise = format!("{} rose by {} at {}", self.counter, self.amount, link.ends[self.end].end);
        if self.span.length() > 2 * HOUR {
            format!("{rise} over {}", describe_duration(self.span.length()))
        } else {
            rise
        }
    }
}

/// The largest sum of `rises` in any period of that length.
fn most_within(length: Millis, rises: &[(Span, u64)]) -> f64 {
    let (mut most, mut oldest, mut held) = (0.0, 0, 0_u128);
    for (latest, amount) in rises {
        let start = latest.to - length;
        held += u128::from(*amount);
        while rises[oldest].0.to < start {
            held -= u128::from(rises[oldest].1);
            oldest += 1;
        }
        let (first, first_amount) = rises[oldest];
        let earlier_share = (start - first.from).max(0) as f64 / first.length().max(1) as f64;
        most = f64::max(most, held as f64 - first_amount as f64 * earlier_share);
    }
    most
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Time;

    fn per_hour(rises: &[(i64, i64, u64)]) -> f64 {
        let span = |from: i64, to: i64| Span::new(Time(from * MINUTE), Time(to * MINUTE));
        let rises: Vec<_> = rises.iter().map(|(from, to, amount)| (span(*from, *to), *amount)).collect();
        CounterIncrease::of(0, Counter::named("symbol_error").unwrap(), &rises).unwrap().per_hour.round()
    }

    #[test]
    fn a_long_gap_is_a_rate_and_does_not_dilute_a_burst_after_it() {
        assert_eq!(per_hour(&[(0, 6000, 2000)]), 20.0);
        assert_eq!(per_hour(&[(0, 6000, 2000), (6029, 6030, 500)]), 510.0);
        assert_eq!(per_hour(&[(0, 0, 70), (59, 60, 70), (200, 201, 100)]), 140.0);
    }
}
