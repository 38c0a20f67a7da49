//! One port's physical layer over some time.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Module;

/// What is known of one port. Its error rates are of what it receives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Measurement {
    pub ber: Ber,
    pub fec: Fec,
    /// Codewords by how many of their symbols were wrong, from none on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub histogram: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<Module>,
}

/// Bit error rates. One that was not measured is absent, and 0 means no error in `bits`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Ber {
    /// Before FEC. Sound fast links have these all the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub raw_by_lane: Vec<f64>,
    /// What FEC left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effective: Option<f64>,
    /// What FEC and the link's own retransmission left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<f64>,
    /// How many bits were received meanwhile, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bits: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fec {
    None,
    /// RS(544,514) alone.
    Rs544,
    /// Any code, with retransmission by the physical layer.
    WithPlr,
    Other,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Fec {
    /// From a name as mlxlink, ibdiagnet or UFM prints it, such as `RS_FEC_544_514` or `Standard_RS-FEC - (544,514)`.
    pub fn named(name: &str) -> Fec {
        let name = name.to_uppercase().replace(['_', '-', ' '], "");
        match &*name {
            "" | "N/A" | "NA" => Fec::Unknown,
            _ if name.contains("PLR") => Fec::WithPlr,
            _ if name.contains("544") || name.contains("KP4") => Fec::Rs544,
            _ if name.contains("NOFEC") => Fec::None,
            _ => Fec::Other,
        }
    }
}

/// A port's errors since its counters were cleared, or between two readings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    pub seconds: f64,
    pub raw_by_lane: Vec<u64>,
    pub effective: Option<u64>,
    pub symbol: Option<u64>,
    pub histogram: Vec<u64>,
}

impl Counts {
    /// What was counted since `earlier`. `None` if the counters were cleared in between.
    pub fn since(&self, earlier: &Counts) -> Option<Counts> {
        let each = |now: &[u64], then: &[u64]| {
            now.iter().zip(then).map(|(now, then)| now.checked_sub(*then)).collect::<Option<_>>()
        };
        let one =
            |now: Option<u64>, then: Option<u64>| now.zip(then).map_or(Some(None), |(a, b)| a.checked_sub(b).map(Some));
        Some(Counts {
            seconds: Some(self.seconds - earlier.seconds).filter(|seconds| *seconds > 0.0)?,
            raw_by_lane: each(&self.raw_by_lane, &earlier.raw_by_lane)?,
            effective: one(self.effective, earlier.effective)?,
            symbol: one(self.symbol, earlier.symbol)?,
            histogram: each(&self.histogram, &earlier.histogram)?,
        })
    }

    /// `line_rate` is in bits a second. A link sends at that rate whatever its traffic.
    pub fn rates(&self, line_rate: f64) -> Ber {
        let (bits, lanes) = (self.seconds * line_rate, self.raw_by_lane.len() as f64);
        let raw_by_lane: Vec<f64> = self.raw_by_lane.iter().map(|errors| *errors as f64 * lanes / bits).collect();
        let raw = (lanes > 0.0).then(|| raw_by_lane.iter().sum::<f64>() / lanes);
        let [effective, symbol] = [self.effective, self.symbol].map(|errors| Some(errors? as f64 / bits));
        Ber { raw, raw_by_lane, effective, symbol, bits: Some(bits) }.checked()
    }
}

impl Ber {
    /// From a rate as NVIDIA's tools print it. `15E-255` is their way to say that there was no error.
    pub fn parse(text: &str) -> Option<f64> {
        let rate = text.trim().parse::<f64>().ok().filter(|rate| (0.0..=1.0).contains(rate))?;
        Some(if rate < 1e-40 { 0.0 } else { rate })
    }

    /// Drops the rates that no link can have, as from a counter that jumped.
    pub fn checked(self) -> Ber {
        let check = |rate: Option<f64>| rate.filter(|rate| (0.0..=0.5).contains(rate));
        let lanes = self.raw_by_lane.into_iter().take(Module::MOST_LANES).map(|rate| check(Some(rate)));
        Ber {
            raw: check(self.raw),
            raw_by_lane: lanes.collect::<Option<_>>().unwrap_or_default(),
            effective: check(self.effective),
            symbol: check(self.symbol),
            bits: self.bits.filter(|bits| bits.is_finite() && *bits > 0.0),
        }
    }
}

impl Measurement {
    const MOST_BINS: usize = 32;

    /// Fills in what this one lacks from another of the same port.
    pub fn or(self, other: Measurement) -> Measurement {
        Measurement {
            ber: if self.ber.raw.is_some() { self.ber } else { other.ber },
            fec: if self.fec == Fec::Unknown { other.fec } else { self.fec },
            histogram: if self.histogram.is_empty() { other.histogram } else { self.histogram },
            module: self.module.or(other.module),
        }
    }

    pub fn checked(mut self) -> Measurement {
        self.histogram.truncate(Measurement::MOST_BINS);
        Measurement { ber: self.ber.checked(), module: self.module.map(Module::checked), ..self }
    }
}

/// A rate for a sentence: `9.4e-4`, `1e-5` or `0`.
pub fn scientific(rate: f64) -> String {
    if rate == 0.0 { "0".to_owned() } else { format!("{rate:.1e}").replace(".0e", "e") }
}
