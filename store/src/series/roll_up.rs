//! Moves the minutes that checkpoints wrote into the rollups of every width.

use std::collections::BTreeMap;

use fabricwatch_core::model::Time;
use fabricwatch_core::telemetry::{FlowTotal, PortId};
use sqlx::{AssertSqlSafe, query_as, query_scalar};
use zstd::bulk::{Compressor, Decompressor};

use super::block::Block;
use super::encoding::Metrics;
use super::levels::{LEVELS, Level};
use super::{ROLLUP_SHARDS, listed, shard_of};
use crate::database::rows::Rows;
use crate::{Result, Store, WriteTransaction};

/// Keeps each transaction short, since uploads wait for it.
const BYTES_AT_ONCE: i64 = 1 << 20;
const MOST_ROWS_AT_ONCE: i64 = 2048;

/// What one port gained in one minute.
struct Gain {
    port: PortId,
    minute: Time,
    /// The peak is the whole minute's total so far, since a minute can arrive in parts, and late.
    total: FlowTotal,
}

impl Store {
    /// Each row is deleted by the transaction that adds it up, so it counts once whenever the server is stopped.
    pub async fn roll_up_flows(&self) -> Result<()> {
        let next_size = "SELECT CAST(LENGTH(ports) AS BIGINT) FROM flows ORDER BY shard, start LIMIT 1";
        while let Some(size) = query_scalar::<_, i64>(next_size).fetch_optional(&self.readers).await? {
            let mut writing = self.write_under(crate::Lock::Upkeep).await?;
            let mut gains =
                writing.take_waiting_flows((BYTES_AT_ONCE / size.max(1)).clamp(8, MOST_ROWS_AT_ONCE)).await?;
            gains.sort_unstable_by_key(|gain| (gain.port, gain.minute));
            for level in LEVELS {
                writing.add_to_level(level, &mut gains).await?;
            }
            writing.commit().await?;
        }
        Ok(())
    }
}

impl WriteTransaction {
    async fn take_waiting_flows(&mut self, most: i64) -> Result<Vec<Gain>> {
        let take = "DELETE FROM flows WHERE id IN (SELECT id FROM flows ORDER BY shard, start LIMIT $1) RETURNING start, metrics, ports";
        let rows: Vec<(i64, i64, Vec<u8>)> = query_as(take).bind(most).fetch_all(&mut *self.0).await?;
        let mut gains = Vec::new();
        for (start, metrics, packed) in rows {
            let gain = |port, flow| Gain { port, minute: Time(start), total: FlowTotal::of_minute(flow) };
            Metrics(metrics).decode_minute(&packed, |port, flow| gains.push(gain(port, flow)))?;
        }
        Ok(gains)
    }

    /// `gains` are in order of their ports.
    async fn add_to_level(&mut self, level: Level, gains: &mut [Gain]) -> Result<()> {
        let mut by_row: BTreeMap<Time, BTreeMap<i64, Vec<&mut Gain>>> = BTreeMap::new();
        for gain in gains {
            let shards = by_row.entry(gain.minute.floor(level.block)).or_default();
            shards.entry(shard_of(gain.port, ROLLUP_SHARDS)).or_default().push(gain);
        }
        let (mut compressor, mut decompressor) = (Compressor::new(1)?, Decompressor::new()?);
        let replace =
            "ON CONFLICT (width, start, shard) DO UPDATE SET metrics = excluded.metrics, ports = excluded.ports";
        let mut rows = Rows::new("flow_rollups", "width, start, shard, metrics, ports", replace);
        for (start, shards) in by_row {
            let held = self.blocks(level, start, listed(shards.keys().copied())).await?;
            for (shard, mut gains) in shards {
                let block = held.get(&shard).map(|(metrics, packed)| Block::open(packed, *metrics, &mut decompressor));
                let mut block = block.transpose()?.unwrap_or_default();
                for gains in gains.chunk_by_mut(|one, next| one.port == next.port) {
                    block.change(gains[0].port, |buckets| {
                        for gain in gains {
                            let bucket =
                                buckets[((gain.minute - start) / level.width) as usize].get_or_insert_default();
                            *bucket += gain.total;
                            if level == LEVELS[0] {
                                (bucket.peak, gain.total.peak) = (bucket.sum, bucket.sum);
                            }
                        }
                    })?;
                }
                rows.row()
                    .add(level.width)
                    .add(start.0)
                    .add(shard)
                    .add(Metrics::CURRENT.0)
                    .add(block.pack(&mut compressor)?);
            }
        }
        self.insert_all(rows).await
    }

    async fn blocks(&mut self, level: Level, start: Time, shards: String) -> Result<BTreeMap<i64, (Metrics, Vec<u8>)>> {
        let sql = format!(
            "SELECT shard, metrics, ports FROM flow_rollups WHERE width = $1 AND start = $2 AND shard IN ({shards})"
        );
        let rows = query_as::<_, (i64, i64, Vec<u8>)>(AssertSqlSafe(sql)).bind(level.width).bind(start.0);
        Ok(rows
            .fetch_all(&mut *self.0)
            .await?
            .into_iter()
            .map(|(shard, metrics, ports)| (shard, (Metrics(metrics), ports)))
            .collect())
    }
}
