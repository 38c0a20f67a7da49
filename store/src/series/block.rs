//! One row of rollups: postcard, in zstd. Each port's part has its length, so that a reader can skip it.

use std::collections::BTreeMap;

use anyhow::Context;
use fabricwatch_core::telemetry::{FlowTotal, PortId};
use zstd::bulk::{Compressor, Decompressor};

use super::encoding::{Metrics, encode_buckets};
use crate::Result;

const MOST_PLACES: usize = 10;
const DAMAGED: &str = "a row of flows is corrupt";

/// Each port's buckets, still encoded: most rows are rewritten for a few of their ports.
#[derive(Default)]
pub struct Block(BTreeMap<[u8; 8], Vec<u8>>);

impl Block {
    /// Converts a row that holds other metrics than this release writes.
    pub fn open(packed: &[u8], metrics: Metrics, decompressor: &mut Decompressor) -> Result<Block> {
        let bytes = inflate(packed, decompressor)?;
        let current = |(id, encoded): ([u8; 8], &[u8])| {
            if metrics == Metrics::CURRENT {
                return Ok((id, encoded.to_vec()));
            }
            let mut buckets = Vec::new();
            metrics.decode_buckets(encoded, |place, total| buckets.push((place, total)))?;
            Ok((id, encode_buckets(buckets.into_iter())?))
        };
        Ok(Block(
            postcard::from_bytes::<Vec<([u8; 8], &[u8])>>(&bytes)?.into_iter().map(current).collect::<Result<_>>()?,
        ))
    }

    /// `change` gets the port's buckets by their place in the block.
    pub fn change(&mut self, port: PortId, change: impl FnOnce(&mut [Option<FlowTotal>; MOST_PLACES])) -> Result<()> {
        let (mut totals, encoded) = ([None; MOST_PLACES], self.0.entry(port.0.to_le_bytes()).or_default());
        if !encoded.is_empty() {
            let mut is_whole = true;
            Metrics::CURRENT.decode_buckets(encoded, |place, total| match totals.get_mut(usize::from(place)) {
                Some(slot) => *slot = Some(total),
                None => is_whole = false,
            })?;
            anyhow::ensure!(is_whole, DAMAGED);
        }
        change(&mut totals);
        *encoded = encode_buckets((0..).zip(totals).filter_map(|(place, total)| Some((place, total?))))?;
        Ok(())
    }

    pub fn pack(&self, compressor: &mut Compressor) -> Result<Vec<u8>> {
        let mut bytes = postcard::to_stdvec(&self.0.len())?;
        for (id, buckets) in &self.0 {
            // Writes the same bytes as serde would for the pair, but in one copy.
            postcard::to_io(&(id, buckets.len()), &mut bytes)?.extend_from_slice(buckets);
        }
        Ok(compressor.compress(&bytes)?)
    }
}

fn inflate(packed: &[u8], decompressor: &mut Decompressor) -> Result<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().context(DAMAGED)?;
    Ok(decompressor.decompress(packed, size as usize)?)
}

pub fn decode(
    packed: &[u8],
    metrics: Metrics,
    decompressor: &mut Decompressor,
    is_wanted: impl Fn(PortId) -> bool,
    mut visit: impl FnMut(PortId, u8, FlowTotal),
) -> Result<()> {
    let bytes = inflate(packed, decompressor)?;
    for (id, buckets) in postcard::from_bytes::<Vec<([u8; 8], &[u8])>>(&bytes)? {
        let port = PortId(u64::from_le_bytes(id));
        if is_wanted(port) {
            metrics.decode_buckets(buckets, |place, total| visit(port, place, total))?;
        }
    }
    Ok(())
}
