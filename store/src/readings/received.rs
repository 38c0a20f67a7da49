//! Which sequence numbers of a stream have arrived.

use serde::{Deserialize, Serialize};

/// Ordered ranges that do not touch, both ends included. In the usual case there is one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Received(Vec<(u64, u64)>);

impl Received {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn highest(&self) -> Option<u64> {
        self.0.last().map(|range| range.1)
    }

    /// Records the number, and returns whether it is new.
    pub fn insert(&mut self, seq: u64) -> bool {
        let is_new = self.0.get(self.0.partition_point(|range| range.1 < seq)).is_none_or(|range| range.0 > seq);
        self.cover(seq, seq);
        is_new
    }

    /// Closes the gaps that dropped batches left below `oldest`.
    pub fn mark_received_below(&mut self, oldest: u64) {
        if let Some(last) = oldest.checked_sub(1) {
            self.cover(0, last);
        }
    }

    fn cover(&mut self, from: u64, to: u64) {
        let first = self.0.partition_point(|range| range.1.saturating_add(1) < from);
        let past = self.0.partition_point(|range| range.0 <= to.saturating_add(1));
        let merged = self.0[first..past].iter().fold((from, to), |all, range| (all.0.min(range.0), all.1.max(range.1)));
        self.0.splice(first..past, [merged]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_is_new_once_in_any_order() {
        let mut received = Received::default();
        assert_eq!([9, 1, 2, 9, 5, 2].map(|seq| received.insert(seq)), [true, true, true, false, true, false]);
        received.mark_received_below(8);
        assert_eq!([3, 8].map(|seq| received.insert(seq)), [false, true]);
        assert_eq!(received, Received(vec![(0, 9)]));
    }
}
