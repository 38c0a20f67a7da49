//! When a degraded link is bad enough to take its node out of service. The server and `check` both ask here.

use super::LinkHealth;
use crate::links::{CounterIncrease, Link, Thresholds};
use crate::model::{Health, Rate};

/// Reseating a cable or restarting a switch takes a link down once or twice.
const FLAPS: u64 = 3;
/// As a multiple of the threshold. Connections usually survive fewer errors.
const ERROR_LEVEL: f64 = 10.0;

impl Thresholds {
    /// Whether a link that went down so often in an hour is unfit for jobs.
    pub fn are_too_many_flaps(&self, flaps: u64) -> bool {
        flaps >= FLAPS.max(self.flaps.get())
    }

    pub fn are_too_many_errors(&self, increase: &CounterIncrease, rate: Option<&Rate>) -> bool {
        increase.level(self, rate) >= ERROR_LEVEL
    }
}

impl LinkHealth {
    /// Whether the link is degraded by flaps, heavy errors, its speed or a failed test. `self` must be the health of `link`.
    pub fn is_unfit_for_jobs(&self, link: &Link, thresholds: &Thresholds) -> bool {
        let has_errors = self.error_rises.iter().any(|rise| thresholds.are_too_many_errors(rise, link.rate.as_ref()));
        self.health == Health::Degraded
            && (has_errors
                || thresholds.are_too_many_flaps(self.flaps)
                || link.is_slow()
                || link.remarks.failed_test.is_some())
    }
}
