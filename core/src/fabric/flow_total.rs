//! A port's flow over many minutes, with its worst minute, so that summing up hides no bad spell.

use std::ops::AddAssign;

use super::Flow;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FlowTotal {
    pub sum: Flow,
    /// The most of each field in any one minute. As with any flow, divide by its `watched_ms` for a rate.
    pub peak: Flow,
}

impl FlowTotal {
    pub fn of_minute(flow: Flow) -> FlowTotal {
        FlowTotal { sum: flow, peak: flow }
    }

    /// Minutes that were watched only in part hold less than their rate, but no peak is below the mean.
    pub fn with_peak_at_least_mean(self) -> FlowTotal {
        let mean = self.sum.share(self.peak.watched_ms.cast_signed(), self.sum.watched_ms.cast_signed());
        FlowTotal { sum: self.sum, peak: self.peak.combine(mean, u64::max) }
    }
}

impl AddAssign for FlowTotal {
    fn add_assign(&mut self, other: FlowTotal) {
        self.sum += other.sum;
        self.peak = self.peak.combine(other.peak, u64::max);
    }
}
