//! The bit error rates that a link may have. `docs/cables.md` gives their sources.

use super::{Fec, Medium};
use crate::model::{LinkLayer, Rate};

/// Where the cable or the FEC mode is not known, each is the most lenient that could apply.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BerLimits {
    pub raw: Option<f64>,
    pub effective: Option<f64>,
    pub symbol: Option<f64>,
}

impl BerLimits {
    pub fn of(rate: Option<&Rate>, layer: LinkLayer, medium: Medium, fec: Fec) -> BerLimits {
        let lane = rate.map_or(0, |rate| rate.mbps / u32::from(rate.lanes.unwrap_or(4).max(1)));
        let (is_copper, is_without_plr) = (medium == Medium::Copper, fec == Fec::Rs544);
        let (raw, effective, symbol) = match lane {
            // Nobody has published a limit for these lanes, so this is where RS(544,514) itself gives out.
            200_000.. => (2.4e-4, 1e-11, 1e-13),
            _ if layer == LinkLayer::Ethernet => (1e-5, 1e-12, 1e-12),
            100_000.. if is_without_plr => (if is_copper { 1e-7 } else { 1e-5 }, 1e-13, 1e-13),
            100_000.. if fec == Fec::WithPlr => (if is_copper { 1e-6 } else { 1e-5 }, 1e-11, 1e-14),
            100_000.. => (if is_copper { 1e-6 } else { 1e-5 }, 1e-11, 1e-13),
            50_000.. => (1e-5, 1e-13, 1e-13),
            25_000.. => (1e-9, 1e-13, 1e-13),
            0 => (1e-5, 1e-11, 1e-12),
            // Before EDR there is no FEC, and InfiniBand's own limit holds.
            _ => return BerLimits { symbol: Some(1e-12), ..BerLimits::default() },
        };
        BerLimits { raw: Some(raw), effective: Some(effective), symbol: Some(symbol) }
    }
}

/// The bits a second on the wire, with those of the coding and of FEC.
pub fn line_rate(rate: &Rate) -> f64 {
    let overhead = match rate.mbps / u32::from(rate.lanes.unwrap_or(4).max(1)) {
        50_000.. => 1.0625,
        25_000.. => 1.031_25,
        _ => 1.0,
    };
    f64::from(rate.mbps) * 1e6 * overhead
}
