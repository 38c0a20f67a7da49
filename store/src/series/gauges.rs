//! Gauges, by name. A checkpoint adds their readings straight to the rollups of each width.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_core::model::{Gauge, GaugeTotal, Time};
use fabricwatch_core::telemetry::{GAUGE_BUCKET, Generation, PortId};
use sqlx::{AssertSqlSafe, query_as};

use super::{LEVELS, Run, listed, shard_of};
use crate::database::rows::Rows;
use crate::{ReadTransaction, Result, WriteTransaction};

const SHARDS: u64 = 64;

type Totals = BTreeMap<PortId, GaugeTotal>;

impl WriteTransaction {
    pub(crate) async fn add_gauges(&mut self, generation: &Generation) -> Result<()> {
        let mut added: BTreeMap<(i64, Time, &str), BTreeMap<i64, Totals>> = BTreeMap::new();
        for ((gauge, start), ports) in &generation.gauges {
            for width in LEVELS.map(|level| level.width).into_iter().filter(|width| *width >= GAUGE_BUCKET) {
                let shards = added.entry((width, start.floor(width), gauge)).or_default();
                for (port, total) in ports {
                    let shard = shards.entry(shard_of(*port, SHARDS)).or_default();
                    shard.entry(*port).or_insert(GaugeTotal::EMPTY).add(*total);
                }
            }
        }
        let replace = "ON CONFLICT (width, start, gauge, shard) DO UPDATE SET ports = excluded.ports";
        let mut rows = Rows::new("gauge_rollups", "width, start, gauge, shard, ports", replace);
        for ((width, start, gauge), mut shards) in added {
            let held =
                query_as("SELECT shard, ports FROM gauge_rollups WHERE width = $1 AND start = $2 AND gauge = $3");
            let held: Vec<(i64, Vec<u8>)> = held.bind(width).bind(start.0).bind(gauge).fetch_all(&mut *self.0).await?;
            for (shard, stored) in held {
                let Some(totals) = shards.get_mut(&shard) else { continue };
                for (port, total) in postcard::from_bytes::<Totals>(&stored)? {
                    totals.entry(port).or_insert(GaugeTotal::EMPTY).add(total);
                }
            }
            for (shard, totals) in shards {
                rows.row().add(width).add(start.0).add(gauge).add(shard).add(postcard::to_stdvec(&totals)?);
            }
        }
        self.insert_all(rows).await
    }
}

impl ReadTransaction {
    /// These ports' buckets of one gauge, each with its start.
    pub async fn gauge(
        &mut self,
        gauge: &Gauge,
        ports: &BTreeSet<PortId>,
        run: &Run,
    ) -> Result<Vec<(PortId, Time, GaugeTotal)>> {
        let mut buckets = Vec::new();
        if ports.is_empty() {
            return Ok(buckets);
        }
        let sql = format!(
            "SELECT start, ports FROM gauge_rollups WHERE width = $1 AND start >= $2 AND start < $3 AND gauge = $4
             AND shard IN ({})",
            listed(BTreeSet::from_iter(ports.iter().map(|port| shard_of(*port, SHARDS))))
        );
        let rows = query_as(AssertSqlSafe(sql)).bind(run.level.width).bind(run.time.start.0).bind(run.time.end.0);
        let rows: Vec<(i64, Vec<u8>)> = rows.bind(gauge.name).fetch_all(&mut *self.0).await?;
        for (start, stored) in rows {
            let wanted = postcard::from_bytes::<Totals>(&stored)?.into_iter().filter(|(port, _)| ports.contains(port));
            buckets.extend(wanted.map(|(port, total)| (port, Time(start), total)));
        }
        Ok(buckets)
    }
}
