//! Predicts lost frames from the FEC histogram, whose tail is nearly a straight line on a log scale.

use super::trend::Line;

/// RS(544,514) repairs this many symbols of a codeword.
const REPAIRED: usize = 15;
/// A bin with fewer codewords is mostly chance.
const LEAST_COUNT: u64 = 10;
const LEAST_BINS: usize = 4;
const LEAST_FIT: f64 = 0.9;
/// A lost codeword takes a little more than one frame with it.
const FRAMES_PER_CODEWORD: f64 = 1.125;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The share of frames that will be lost.
    pub frame_loss: f64,
    /// How well a line fits the tail, from 0 to 1.
    pub fit: f64,
    pub highest_bin: usize,
}

impl Prediction {
    /// What IEEE 802.3 allows a link of 200 or 400 Gb/s.
    pub const LIMIT: f64 = 6.2e-11;

    /// `None` unless the histogram is of RS(544,514), and a line fits it.
    pub fn of(histogram: &[u64]) -> Option<Prediction> {
        let bins = histogram.get(..=REPAIRED)?;
        let total: f64 = bins.iter().map(|count| *count as f64).sum();
        let filled = bins.iter().enumerate().skip(1).filter(|(_, count)| **count >= LEAST_COUNT);
        let points = Vec::from_iter(filled.map(|(bin, count)| (bin as f64, (*count as f64 / total).log10())));
        let line =
            Line::through(&points).filter(|it| points.len() >= LEAST_BINS && it.fit >= LEAST_FIT && it.slope < 0.0)?;
        let lost: f64 = (1..=5).map(|past| 10_f64.powf(line.intercept + line.slope * (REPAIRED + past) as f64)).sum();
        let highest_bin = bins.iter().rposition(|count| *count > 0)?;
        Some(Prediction { frame_loss: (lost * FRAMES_PER_CODEWORD).min(1.0), fit: line.fit, highest_bin })
    }
}
