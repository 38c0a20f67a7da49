//! Traffic and congestion. A checkpoint writes minutes to `flows`, where they wait to be moved to `flow_rollups`.

mod block;
mod encoding;
mod gauges;
mod levels;
mod roll_up;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use fabricwatch_core::model::Time;
use fabricwatch_core::telemetry::{FLOW_BUCKET, Flow, FlowTotal, Generation, PortId, PortMap};
pub(crate) use levels::LEVELS;
pub use levels::{Level, Run};
use sqlx::{AssertSqlSafe, query_as};
use tokio::task::spawn_blocking;

use self::encoding::{Metrics, encode_minute};
use crate::database::rows::{Rows, listed};
use crate::{ReadTransaction, Result, WriteTransaction};

/// One port's history is read from one shard, and the whole fabric's from few rows.
const WAITING_SHARDS: u64 = 64;
const ROLLUP_SHARDS: u64 = 512;
/// Bounds the memory of a read, whatever its window.
const ROWS_PER_READ: usize = 512;

/// Takes each port's buckets, by their start. A bucket may come in parts.
pub trait FlowTally: Send + 'static {
    fn add(&mut self, port: PortId, start: Time, total: FlowTotal);
}

impl FlowTally for PortMap<FlowTotal> {
    fn add(&mut self, port: PortId, _: Time, total: FlowTotal) {
        *self.entry(port).or_default() += total;
    }
}

#[derive(Clone)]
pub enum Ports {
    /// The ports whose id is even (0) or odd (1).
    Half(u64),
    Only(Arc<BTreeSet<PortId>>),
}

impl Ports {
    pub fn contains(&self, port: PortId) -> bool {
        match self {
            Ports::Half(parity) => port.0 % 2 == *parity,
            Ports::Only(ports) => ports.contains(&port),
        }
    }

    fn shards(&self, count: u64) -> BTreeSet<i64> {
        match self {
            Ports::Half(parity) => (parity.cast_signed()..count.cast_signed()).step_by(2).collect(),
            Ports::Only(ports) => ports.iter().map(|port| shard_of(*port, count)).collect(),
        }
    }
}

fn shard_of(port: PortId, count: u64) -> i64 {
    (port.0 % count).cast_signed()
}

impl WriteTransaction {
    pub(crate) async fn add_flows(&mut self, position: i64, generation: &Generation) -> Result<()> {
        let mut rows = Rows::new("flows", "generation, start, width, shard, metrics, ports", "");
        for (start, flows) in &generation.flows {
            let mut shards: BTreeMap<i64, Vec<(&PortId, &Flow)>> = BTreeMap::new();
            for (port, flow) in flows {
                shards.entry(shard_of(*port, WAITING_SHARDS)).or_default().push((port, flow));
            }
            for (shard, flows) in shards {
                let row = rows.row().add(position).add(start.0).add(FLOW_BUCKET);
                row.add(shard).add(Metrics::CURRENT.0).add(encode_minute(&flows)?);
            }
        }
        self.insert_all(rows).await
    }
}

impl ReadTransaction {
    /// The minutes that are in a checkpoint and not yet in the rollups.
    pub async fn tally_waiting<T: FlowTally>(&mut self, ports: &Ports, time: Range<Time>, mut tally: T) -> Result<T> {
        let sql = format!(
            "SELECT id, start, metrics, ports FROM flows WHERE id IN (SELECT id FROM flows
             WHERE shard IN ({}) AND start >= $1 AND start < $2 AND id > $3 ORDER BY id LIMIT {ROWS_PER_READ}) ORDER BY id",
            listed(ports.shards(WAITING_SHARDS))
        );
        let mut after = Some(i64::MIN);
        while let Some(id) = after {
            let rows = query_as(AssertSqlSafe(&*sql)).bind(time.start.0).bind(time.end.0).bind(id);
            let rows: Vec<(i64, i64, i64, Vec<u8>)> = rows.fetch_all(&mut *self.0).await?;
            after = rows.get(ROWS_PER_READ - 1).map(|(id, ..)| *id);
            let ports = ports.clone();
            let add = move || -> Result<T> {
                for (_, start, metrics, packed) in rows {
                    Metrics(metrics).decode_minute(&packed, |port, flow| {
                        if ports.contains(port) {
                            tally.add(port, Time(start), FlowTotal::of_minute(flow));
                        }
                    })?;
                }
                Ok(tally)
            };
            tally = spawn_blocking(add).await??;
        }
        Ok(tally)
    }

    pub async fn tally_rollups<T: FlowTally>(&mut self, ports: &Ports, run: &Run, mut tally: T) -> Result<T> {
        let sql = format!(
            "SELECT start, shard, metrics, ports FROM flow_rollups
             WHERE width = $1 AND (start, shard) > ($2, $3) AND start < $4 AND shard + 0 IN ({})
             ORDER BY start, shard LIMIT {ROWS_PER_READ}",
            listed(ports.shards(ROLLUP_SHARDS))
        );
        let mut after = Some((run.time.start.floor(run.level.block).0, -1_i64));
        while let Some((start, shard)) = after {
            let rows =
                query_as(AssertSqlSafe(&*sql)).bind(run.level.width).bind(start).bind(shard).bind(run.time.end.0);
            let rows: Vec<(i64, i64, i64, Vec<u8>)> = rows.fetch_all(&mut *self.0).await?;
            after = rows.get(ROWS_PER_READ - 1).map(|(start, shard, ..)| (*start, *shard));
            let (ports, run) = (ports.clone(), run.clone());
            let add = move || -> Result<T> {
                let mut decompressor = zstd::bulk::Decompressor::new()?;
                for (block_start, _, metrics, packed) in rows {
                    let add = |port: PortId, place: u8, total: FlowTotal| {
                        let start = Time(block_start) + i64::from(place) * run.level.width;
                        if run.time.contains(&start) {
                            tally.add(port, start, total);
                        }
                    };
                    block::decode(&packed, Metrics(metrics), &mut decompressor, |port| ports.contains(port), add)?;
                }
                Ok(tally)
            };
            tally = spawn_blocking(add).await??;
        }
        Ok(tally)
    }
}
