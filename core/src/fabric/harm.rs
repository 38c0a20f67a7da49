//! An error counter's rises, as a total and as a rate.

use super::{Link, Thresholds};
use crate::model::{Counter, HOUR, Span, describe_duration};

/// One error counter's total rise at one end.
#[derive(Clone, Debug, PartialEq)]
pub struct Harm {
    /// A position in [`Link::ends`].
    pub end: usize,
    pub counter: Counter,
    pub amount: u64,
    /// From the reading before its first rise to the reading of its last.
    pub span: Span,
    /// The reading that found its first rise.
    pub first_reading: Span,
    /// The most in any one hour. What one reading found is spread evenly over the time since the reading before.
    pub per_hour: f64,
}

impl Harm {
    /// `rises` are in order of time. `None` if there are none.
    pub fn of(end: usize, counter: Counter, rises: &[(Span, u64)]) -> Option<Harm> {
        let span = rises.iter().map(|rise| rise.0).reduce(Span::hull)?;
        let (mut per_hour, mut oldest, mut held) = (0.0, 0, 0_u128);
        for (latest, amount) in rises {
            let hour_ago = latest.to - HOUR;
            held += u128::from(*amount);
            while rises[oldest].0.to < hour_ago {
                held -= u128::from(rises[oldest].1);
                oldest += 1;
            }
            let (first, first_amount) = rises[oldest];
            let earlier_share = (hour_ago - first.from).max(0) as f64 / first.length().max(1) as f64;
            per_hour = f64::max(per_hour, held as f64 - first_amount as f64 * earlier_share);
        }
        let amount = rises.iter().fold(0, |sum: u64, rise| sum.saturating_add(rise.1));
        Some(Harm { end, counter, amount, span, first_reading: rises[0].0, per_hour })
    }

    /// As a multiple of its threshold.
    pub fn level(&self, thresholds: &Thresholds) -> f64 {
        thresholds.of(self.counter.signal()).map_or(0.0, |limit| self.per_hour / limit as f64)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{MINUTE, Time};

    fn per_hour(rises: &[(i64, i64, u64)]) -> f64 {
        let span = |from: i64, to: i64| Span::new(Time(from * MINUTE), Time(to * MINUTE));
        let rises: Vec<_> = rises.iter().map(|(from, to, amount)| (span(*from, *to), *amount)).collect();
        Harm::of(0, Counter::named("symbol_error").unwrap(), &rises).unwrap().per_hour.round()
    }

    #[test]
    fn a_long_gap_is_a_rate_and_does_not_dilute_a_burst_after_it() {
        assert_eq!(per_hour(&[(0, 6000, 2000)]), 20.0);
        assert_eq!(per_hour(&[(0, 6000, 2000), (6029, 6030, 500)]), 510.0);
        assert_eq!(per_hour(&[(0, 0, 70), (59, 60, 70), (200, 201, 100)]), 140.0);
    }
}
