//! Finds the ranks that the others keep waiting for.

use super::delays::{Arrival, Delays, median};
use crate::collectives::{Ranks, Straggler};
use crate::model::{Millis, SECOND, Span};

const LEAST_TIMES_LATE: usize = 4;
/// A rank that is late less often than one time in this many, and so few times in all, only writes checkpoints.
const LATE_ONE_IN: usize = 10;
const MOST_CHECKPOINTS: usize = 20;
const LEAST_TIME_LOST: Millis = SECOND;
const LEAST_PERCENT_LOST: Millis = 15;
const MOST_STRAGGLERS: usize = 16;

/// The stragglers, the worst first, and a note for ranks that may only seem late.
pub fn find(delays: &Delays) -> (Vec<Straggler>, Vec<String>) {
    let mut found: Vec<Straggler> = delays.ranks().filter_map(|rank| straggler(delays, rank)).collect();
    // A clock that is ahead makes all the ranks of its host seem late, at every collective.
    let doubted: Ranks = found.iter().filter(|it| it.may_be_clock).map(|it| it.rank).collect();
    let of_one_host: Ranks = doubted.runs().iter().filter(|run| run.start() < run.end()).cloned().flatten().collect();
    found.retain(|it| !of_one_host.contains(it.rank));
    found.sort_by_key(|it| std::cmp::Reverse((it.percent_lost, it.delay_ms)));
    found.truncate(MOST_STRAGGLERS);
    let note = format!(
        "Whether {} are slow: they come late to every collective, as they also would if their host's clock were ahead.",
        of_one_host.describe()
    );
    (found, Vec::from_iter((!of_one_host.is_empty()).then_some(note)))
}

fn straggler(delays: &Delays, rank: u32) -> Option<Straggler> {
    let mut late: Vec<Millis> = delays.arrivals(rank).filter(|it| it.is_late()).map(Arrival::delay).collect();
    // The delay that most of the lost time comes in. Many small delays must not hide a few large ones, nor one huge
    // delay, such as a checkpoint, stand for the rest.
    late.sort_unstable_by(|a, b| b.cmp(a));
    let typical =
        late.iter().zip(1..).skip(LEAST_TIMES_LATE - 1).max_by_key(|(delay, count)| delay.saturating_mul(*count));
    let typical = *typical?.0;
    let counted: Vec<Arrival> = delays.arrivals(rank).filter(|it| it.is_late() && 2 * it.delay() >= typical).collect();
    let delay = median(&mut Vec::from_iter(counted.iter().map(|it| it.delay())))?;
    let since = counted.iter().map(|it| it.median).min()?;
    let after = || delays.arrivals(rank).filter(move |it| it.median >= since);
    let span = Span::new(since, after().map(|it| it.last).max()?);

    let lost = delay.saturating_mul(counted.len() as Millis);
    // A rank that waits as long as it is waited for only passes on another's delay.
    let waited = after().fold(0, |sum: Millis, it| sum.saturating_add(it.wait().min(delay)));
    let percent = (lost.saturating_mul(100) / span.length().max(1)).min(100);
    let may_be_clock = !delays.are_clocks_checked && delays.arrivals(rank).all(|it| 2 * it.delay() >= delay);
    // Nobody can wait for longer than the time between two collectives.
    let is_clock = may_be_clock && lost > span.length().saturating_add(delay);
    let is_habit = counted.len() * LATE_ONE_IN >= after().count() || counted.len() > MOST_CHECKPOINTS;
    (is_habit && lost >= LEAST_TIME_LOST && waited <= lost / 2 && percent >= LEAST_PERCENT_LOST && !is_clock).then(
        || Straggler {
            rank,
            host: None,
            late: counted.len(),
            collectives: after().count(),
            delay_ms: delay,
            span,
            percent_lost: percent as u8,
            may_be_clock,
        },
    )
}
