//! How many work requests failed, from counters that overlap.

use super::{Side, Signal};

/// `rise` sums the counters whose signals match its predicate. Each side's total includes its flushes, which only
/// follow an error, and its specific errors; a driver may lack either kind of counter.
pub fn failed_requests(rise: impl Fn(&dyn Fn(Signal) -> bool) -> u64) -> u64 {
    let of_side = |side: Side| {
        let all = rise(&|signal| signal == Signal::AllFailures(side));
        let unflushed = all.saturating_sub(rise(&|signal| signal == Signal::Flushes(side)));
        unflushed.max(rise(&|signal| matches!(signal, Signal::Failures(counted, _) if counted == side)))
    };
    of_side(Side::Requester).saturating_add(of_side(Side::Responder))
}
