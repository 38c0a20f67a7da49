//! Moves the minutes that checkpoints wrote into the rollups of every width.

use std::collections::BTreeMap;

use fabricwatch_core::fabric::{Flow, FlowTotal, PortId};
use fabricwatch_core::model::Time;
use sqlx::{AssertSqlSafe, query, query_as, query_scalar};
use zstd::bulk::{Compressor, Decompressor};

use super::block::{self, Block};
use super::levels::{LEVELS, Level};
use super::{ROLLUP_SHARDS, listed, shard_of};
use crate::store::{Result, Store, Writing};

/// Uploads wait while a transaction lasts.
const ROWS_AT_ONCE: i64 = 128;

/// What one port gained in one minute.
struct Gain {
    port: PortId,
    minute: Time,
    /// Its peak is all that the minute now holds: a minute can come in parts, and late.
    total: FlowTotal,
}

impl Store {
    /// Each row is deleted by the transaction that adds it up, so it counts once whenever the server is stopped.
    pub async fn roll_up_flows(&self) -> Result<()> {
        let any_waiting = "SELECT id FROM flows LIMIT 1";
        while query_scalar::<_, i64>(any_waiting).fetch_optional(&self.readers).await?.is_some() {
            let mut writing = self.write().await?;
            let mut gains = writing.take_waiting_flows().await?;
            for level in LEVELS {
                writing.add_to_level(level, &mut gains).await?;
            }
            writing.commit().await?;
        }
        Ok(())
    }
}

impl Writing {
    async fn take_waiting_flows(&mut self) -> Result<Vec<Gain>> {
        // Two servers must not rewrite one block at once.
        query("UPDATE positions SET position = position WHERE name = 'checkpoint'").execute(&mut *self.0).await?;
        let take = "DELETE FROM flows WHERE id IN (SELECT id FROM flows ORDER BY shard, start LIMIT $1) RETURNING start, ports";
        let rows: Vec<(i64, Vec<u8>)> = query_as(take).bind(ROWS_AT_ONCE).fetch_all(&mut *self.0).await?;
        let mut gains = Vec::new();
        for (start, packed) in rows {
            let gain = |(port, flow)| Gain { port, minute: Time(start), total: FlowTotal::of_minute(flow) };
            gains.extend(postcard::from_bytes::<Vec<(PortId, Flow)>>(&packed)?.into_iter().map(gain));
        }
        Ok(gains)
    }

    async fn add_to_level(&mut self, level: Level, gains: &mut [Gain]) -> Result<()> {
        let mut by_row: BTreeMap<Time, BTreeMap<i64, Vec<&mut Gain>>> = BTreeMap::new();
        for gain in gains {
            let shards = by_row.entry(gain.minute.floor(level.block)).or_default();
            shards.entry(shard_of(gain.port, ROLLUP_SHARDS)).or_default().push(gain);
        }
        let (mut compressor, mut decompressor) = (Compressor::new(1)?, Decompressor::new()?);
        for (start, shards) in by_row {
            let held = self.blocks(level, start, listed(shards.keys().copied())).await?;
            for (shard, gains) in shards {
                let mut block = Block::new();
                if let Some(packed) = held.get(&shard) {
                    let keep = |port, place, total| _ = block.entry(port).or_default().insert(place, total);
                    block::decode(packed, &mut decompressor, |_| true, keep)?;
                }
                for gain in gains {
                    let place = ((gain.minute - start) / level.width) as u8;
                    let bucket = block.entry(gain.port).or_default().entry(place).or_default();
                    *bucket += gain.total;
                    if level == LEVELS[0] {
                        (bucket.peak, gain.total.peak) = (bucket.sum, bucket.sum);
                    }
                }
                let put = "INSERT INTO flow_rollups (width, start, shard, ports) VALUES ($1, $2, $3, $4)
                    ON CONFLICT (width, start, shard) DO UPDATE SET ports = $4";
                let packed = block::encode(&block, &mut compressor)?;
                query(put).bind(level.width).bind(start.0).bind(shard).bind(packed).execute(&mut *self.0).await?;
            }
        }
        Ok(())
    }

    async fn blocks(&mut self, level: Level, start: Time, shards: String) -> Result<BTreeMap<i64, Vec<u8>>> {
        let sql =
            format!("SELECT shard, ports FROM flow_rollups WHERE width = $1 AND start = $2 AND shard IN ({shards})");
        let rows = query_as::<_, (i64, Vec<u8>)>(AssertSqlSafe(sql)).bind(level.width).bind(start.0);
        Ok(rows.fetch_all(&mut *self.0).await?.into_iter().collect())
    }
}
