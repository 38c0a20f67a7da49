//! Tells a counter that was cleared from one that read zero for a moment, as when firmware is busy.

use serde::{Deserialize, Serialize};

use super::{Change, Counter, CounterMap, MINUTE, Millis, Span, Time};

/// A counter that reads zero for longer than this was cleared.
const LONGEST_DIP: Millis = MINUTE;

/// The counters that read zero, each with its total before and the time of its first zero.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Dips(CounterMap<(u64, Time)>);

impl Dips {
    /// Treats a return from zero to the old total or above as a change from that total. `span` joins the two readings.
    pub fn correct(&mut self, counter: Counter, change: Change, span: Span) -> Change {
        let dip = self.0.get(counter).copied();
        self.0.retain(|held, _| held != counter);
        match (change, dip) {
            (Change(total, 0), _) => _ = self.0.insert(counter, (total, span.to)),
            (Change(0, to), Some((total, began))) if to >= total && span.from - began <= LONGEST_DIP => {
                return Change(total, to);
            }
            _ => {}
        }
        change
    }
}
