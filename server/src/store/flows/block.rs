//! One row of rollups: postcard, in zstd. Each port's part has its length, so that a reader can skip it.

use std::collections::BTreeMap;

use anyhow::Context;
use fabricwatch_core::fabric::{Flow, FlowTotal, PortId};
use zstd::bulk::{Compressor, Decompressor};

use crate::store::Result;

/// By port, then by the bucket's place in the block.
pub type Block = BTreeMap<PortId, BTreeMap<u8, FlowTotal>>;

/// The place, the sum, and the peak where it is not the sum.
type Bucket = (u8, Flow, Option<Flow>);

pub fn encode(block: &Block, compressor: &mut Compressor) -> Result<Vec<u8>> {
    let bucket =
        |(place, total): (&u8, &FlowTotal)| (*place, total.sum, Some(total.peak).filter(|it| *it != total.sum));
    let ports = block.iter().map(|(port, buckets)| {
        Ok((port.0.to_le_bytes(), postcard::to_stdvec(&buckets.iter().map(bucket).collect::<Vec<Bucket>>())?))
    });
    Ok(compressor.compress(&postcard::to_stdvec(&ports.collect::<Result<Vec<_>>>()?)?)?)
}

pub fn decode(
    packed: &[u8],
    decompressor: &mut Decompressor,
    is_wanted: impl Fn(PortId) -> bool,
    mut visit: impl FnMut(PortId, u8, FlowTotal),
) -> Result<()> {
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().context("a row of flows is damaged")?;
    let bytes = decompressor.decompress(packed, size as usize)?;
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
