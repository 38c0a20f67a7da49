//! How flows are stored. Each row names the metrics that it holds, so a release can add one and still read older rows.

use fabricwatch_core::telemetry::{Flow, FlowTotal, PortId};
use postcard::de_flavors::Slice;
use serde::Deserialize;

use crate::Result;

/// A row's `metrics` column: bit N is set if the row holds the metric with id N.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Metrics(pub i64);

type Decoder<'a> = postcard::Deserializer<'a, Slice<'a>>;

impl Metrics {
    /// The metrics that this release writes.
    pub const CURRENT: Metrics = Metrics((1 << Flow::METRICS) - 1);

    /// Skips a metric that this release does not know.
    fn flow(self, decoder: &mut Decoder) -> Result<Flow> {
        if self == Metrics::CURRENT {
            return Ok(Flow::from_values(Deserialize::deserialize(decoder)?));
        }
        let (mut values, mut left) = ([0; Flow::METRICS], self.0.cast_unsigned());
        while left != 0 {
            let value = u64::deserialize(&mut *decoder)?;
            values.get_mut(left.trailing_zeros() as usize).into_iter().for_each(|slot| *slot = value);
            left &= left - 1;
        }
        Ok(Flow::from_values(values))
    }

    /// Reads what [`encode_minute`] wrote.
    pub fn decode_minute(self, bytes: &[u8], mut visit: impl FnMut(PortId, Flow)) -> Result<()> {
        let decoder = &mut Decoder::from_bytes(bytes);
        for _ in 0..usize::deserialize(&mut *decoder)? {
            visit(PortId::deserialize(&mut *decoder)?, self.flow(decoder)?);
        }
        Ok(())
    }

    /// Reads what [`encode_buckets`] wrote.
    pub fn decode_buckets(self, bytes: &[u8], mut visit: impl FnMut(u8, FlowTotal)) -> Result<()> {
        let decoder = &mut Decoder::from_bytes(bytes);
        for _ in 0..usize::deserialize(&mut *decoder)? {
            let (place, sum) = (u8::deserialize(&mut *decoder)?, self.flow(decoder)?);
            let peak = if bool::deserialize(&mut *decoder)? { self.flow(decoder)? } else { sum };
            visit(place, FlowTotal { sum, peak });
        }
        Ok(())
    }
}

/// Several ports' flows in one minute.
pub fn encode_minute(flows: &[(&PortId, &Flow)]) -> Result<Vec<u8>> {
    Ok(postcard::to_stdvec(&Vec::from_iter(flows.iter().map(|(port, flow)| (port, flow.values()))))?)
}

/// One port's buckets, each with its place in the row. A peak that equals the sum is left out.
pub fn encode_buckets(buckets: impl Iterator<Item = (u8, FlowTotal)>) -> Result<Vec<u8>> {
    let encoded = |(place, FlowTotal { sum, peak })| (place, sum.values(), (peak != sum).then(|| peak.values()));
    Ok(postcard::to_stdvec(&Vec::from_iter(buckets.map(encoded)))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(metrics: i64, bytes: &[u8]) -> Vec<(u8, FlowTotal)> {
        let mut buckets = Vec::new();
        Metrics(metrics).decode_buckets(bytes, |place, total| buckets.push((place, total))).unwrap();
        buckets
    }

    #[test]
    fn a_row_is_read_by_the_metrics_that_it_names() {
        let flow = Flow { watched_ms: 60_000, wait_ticks: 7, ..Flow::default() };
        let buckets = [(2, FlowTotal::of_minute(flow)), (3, FlowTotal { sum: flow, peak: Flow::default() })];
        assert_eq!(decoded(Metrics::CURRENT.0, &encode_buckets(buckets.into_iter()).unwrap()), buckets);
        // This row lacks most metrics, and holds one with id 40 that this release does not know.
        let other = vec![(2_u8, [60_000_u64, 7, 999], None), (3, [60_000, 7, 999], Some([0_u64, 0, 5]))];
        assert_eq!(decoded(0b1001 | 1 << 40, &postcard::to_stdvec(&other).unwrap()), buckets);
    }
}
