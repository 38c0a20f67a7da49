//! One row of rollups: postcard, in zstd. Each port's part has its length, so that a reader can skip it.

use std::collections::BTreeMap;

use anyhow::Context;
use fabricwatch_core::telemetry::{Flow, FlowTotal, PortId};
use zstd::bulk::{Compressor, Decompressor};

use crate::Result;

const MOST_PLACES: usize = 10;
const DAMAGED: &str = "a row of flows is corrupt";

/// A bucket's index in the block, its sum, and its peak if that differs from the sum.
type Bucket = (u8, Flow, Option<Flow>);

/// Each port's buckets, still encoded: most rows are rewritten for a few of their ports.
#[derive(Default)]
pub struct Block(BTreeMap<[u8; 8], Vec<u8>>);

impl Block {
    pub fn open(packed: &[u8], decompressor: &mut Decompressor) -> Result<Block> {
        let bytes = inflate(packed, decompressor)?;
        let ports = postcard::from_bytes::<Vec<([u8; 8], &[u8])>>(&bytes)?;
        Ok(Block(ports.into_iter().map(|(id, buckets)| (id, buckets.to_vec())).collect()))
    }

    /// `change` gets the port's buckets by their place in the block.
    pub fn change(&mut self, port: PortId, change: impl FnOnce(&mut [Option<FlowTotal>; MOST_PLACES])) -> Result<()> {
        let (mut totals, encoded) = ([None; MOST_PLACES], self.0.entry(port.0.to_le_bytes()).or_default());
        if !encoded.is_empty() {
            for (place, sum, peak) in postcard::from_bytes::<Vec<Bucket>>(encoded)? {
                *totals.get_mut(usize::from(place)).context(DAMAGED)? =
                    Some(FlowTotal { sum, peak: peak.unwrap_or(sum) });
            }
        }
        change(&mut totals);
        let bucket = |(place, total): (u8, Option<FlowTotal>)| {
            total.map(|total| (place, total.sum, Some(total.peak).filter(|peak| *peak != total.sum)))
        };
        encoded.clear();
        postcard::to_io(&(0..).zip(totals).filter_map(bucket).collect::<Vec<Bucket>>(), encoded)?;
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
    decompressor: &mut Decompressor,
    is_wanted: impl Fn(PortId) -> bool,
    mut visit: impl FnMut(PortId, u8, FlowTotal),
) -> Result<()> {
    let bytes = inflate(packed, decompressor)?;
    for (id, buckets) in postcard::from_bytes::<Vec<([u8; 8], &[u8])>>(&bytes)? {
        let port = PortId(u64::from_le_bytes(id));
        if is_wanted(port) {
            for (place, sum, peak) in postcard::from_bytes::<Vec<Bucket>>(buckets)? {
                visit(port, place, FlowTotal { sum, peak: peak.unwrap_or(sum) });
            }
        }
    }
    Ok(())
}
