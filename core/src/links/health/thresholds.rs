//! The error counts at which a link is degraded. `docs/configure.md` gives the defaults' sources.

use std::num::NonZeroU64;

use serde::Deserialize;

use crate::model::{Rate, Signal};

/// Errors an hour on a link that is older than EDR, or of unknown speed. No default is higher.
const MOST_ERRORS: u64 = 120;
const RETRAINS: u64 = 5;
/// One disturbance can cause a handful of errors, so fewer than this in a minute are not a burst.
const SMALLEST_BURST: u64 = 20;
const SMALLEST_BURST_OF_RETRAINS: u64 = 3;
/// How many times an error counts in a burst.
pub(super) const BURST_WEIGHT: u64 = 2;

/// Each threshold is a count per hour at one end of a link. If one is absent, the default for the link's speed
/// applies.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    pub symbol_errors: Option<NonZeroU64>,
    pub bad_packets: Option<NonZeroU64>,
    pub retrains: Option<NonZeroU64>,
    pub integrity_faults: NonZeroU64,
    pub flaps: NonZeroU64,
    /// This one is a rate, and no count.
    pub raw_ber: Option<BerLimit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct BerLimit(f64);

impl TryFrom<f64> for BerLimit {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<BerLimit, Self::Error> {
        (1e-15..=1e-2).contains(&rate).then_some(BerLimit(rate)).ok_or("a bit error rate must be from 1e-15 to 1e-2")
    }
}

impl From<BerLimit> for f64 {
    fn from(limit: BerLimit) -> f64 {
        limit.0
    }
}

impl Default for Thresholds {
    fn default() -> Self {
        let one = NonZeroU64::MIN;
        Thresholds {
            symbol_errors: None,
            bad_packets: None,
            retrains: None,
            integrity_faults: one,
            flaps: one,
            raw_ber: None,
        }
    }
}

/// The threshold for one kind of link error on one link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub per_hour: u64,
    /// This many errors in a minute are a burst.
    pub burst: u64,
}

impl Thresholds {
    /// `None` for a signal that is not a link error.
    pub fn of(&self, signal: Signal, rate: Option<&Rate>) -> Option<Limit> {
        let (setting, default, smallest_burst) = match signal {
            Signal::SymbolErrors => (self.symbol_errors, errors_allowed(rate), SMALLEST_BURST),
            Signal::BadPackets => (self.bad_packets, errors_allowed(rate), SMALLEST_BURST),
            Signal::Retrains => (self.retrains, RETRAINS, SMALLEST_BURST_OF_RETRAINS),
            Signal::IntegrityFaults => (Some(self.integrity_faults), 1, SMALLEST_BURST),
            _ => return None,
        };
        // If the site has set a threshold, a burst below it never degrades a link.
        let (per_hour, burst) = setting.map_or((default, default.div_ceil(BURST_WEIGHT)), |set| (set.get(), set.get()));
        Some(Limit { per_hour, burst: burst.max(smallest_burst) })
    }
}

/// An hour's errors at the bit error rate that the link's generation allows after correction.
fn errors_allowed(rate: Option<&Rate>) -> u64 {
    let Some(rate) = rate else { return MOST_ERRORS };
    let bit_error_rate = match rate.mbps / u32::from(rate.lanes.unwrap_or(4).max(1)) {
        100_000.. => 1e-14,
        25_000.. => 1e-13,
        _ => return MOST_ERRORS,
    };
    ((f64::from(rate.mbps) * 1e6 * 3600.0 * bit_error_rate).round() as u64).min(MOST_ERRORS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_follow_the_speed_and_a_setting_holds_at_every_speed() {
        let limits = |thresholds: Thresholds| {
            let rates = ["QDR", "FDR", "EDR", "HDR", "NDR", "XDR", "unknown"].map(|name| Rate::from_lanes(4, name));
            rates.map(|rate| thresholds.of(Signal::SymbolErrors, rate.as_ref()).unwrap().per_hour)
        };
        assert_eq!(limits(Thresholds::default()), [120, 120, 36, 72, 14, 29, 120]);
        assert_eq!(limits(Thresholds { symbol_errors: NonZeroU64::new(500), ..Thresholds::default() }), [500; 7]);
    }
}
