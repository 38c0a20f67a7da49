//! The usual raw error rate of links of one speed and kind of cable.

/// Fewer ports show no usual rate.
const LEAST_PEERS: usize = 8;
/// In powers of ten. Sound links differ a hundredfold.
const LEAST_DISTANCE: f64 = 2.0;
/// In median absolute deviations, which is about three standard deviations.
const LEAST_DEVIATIONS: f64 = 4.5;
/// A rate of zero counts as this.
const FLOOR: f64 = 1e-16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Peers {
    pub median: f64,
    /// A port with a higher rate stands out.
    pub outlier: f64,
    pub count: usize,
}

impl Peers {
    pub fn of(raw_rates: impl IntoIterator<Item = f64>) -> Option<Peers> {
        let median = |values: &mut Vec<f64>| {
            let middle = values.len() / 2;
            *values.select_nth_unstable_by(middle, f64::total_cmp).1
        };
        let logs = Vec::from_iter(raw_rates.into_iter().map(|rate| rate.max(FLOOR).log10()));
        let mut logs = Some(logs).filter(|logs| logs.len() >= LEAST_PEERS)?;
        let middle = median(&mut logs);
        let deviation = median(&mut logs.iter().map(|log| (log - middle).abs()).collect());
        let outlier = 10_f64.powf(middle + LEAST_DISTANCE.max(LEAST_DEVIATIONS * deviation));
        Some(Peers { median: 10_f64.powf(middle), outlier, count: logs.len() })
    }
}
