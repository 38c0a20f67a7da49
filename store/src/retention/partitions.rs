//! On PostgreSQL, the tables that grow with time have a partition for each week, so that an old week is dropped whole.
//!
//! A row that fits none goes to `TABLE_other`, and is deleted row by row. So no upload ever needs a partition to exist.

use fabricwatch_core::model::{DAY, Millis, Time};
use sqlx::{AssertSqlSafe, Executor, query_scalar};

use crate::{Result, Store, is_contention};

const TABLES: [&str; 3] = ["counter_changes", "events", "kernel_lines"];
const WIDTH: Millis = 7 * DAY;

impl Store {
    /// Makes the partitions of this week and the next.
    pub async fn add_partitions(&self, now: Time) -> Result<()> {
        for table in TABLES.into_iter().filter(|_| self.file.is_none()) {
            let reached = self.partition_ends(table).await?.into_iter().max().unwrap_or_default();
            for from in [now, now + WIDTH].map(|time| time.floor(WIDTH)).into_iter().filter(|from| *from >= reached) {
                let (from, to) = (from.0, from.0 + WIDTH);
                let name = format!("{table}_until_{to}");
                self.alter(format!(
                    "LOCK TABLE {table}; CREATE TABLE {name} (LIKE {table});
                     WITH early AS (DELETE FROM {table}_other WHERE time >= {from} AND time < {to} RETURNING *)
                     INSERT INTO {name} SELECT * FROM early;
                     ALTER TABLE {table} ATTACH PARTITION {name} FOR VALUES FROM ({from}) TO ({to})"
                ))
                .await?;
            }
        }
        Ok(())
    }

    pub(super) async fn drop_partitions(&self, horizon: Time) -> Result<()> {
        for table in TABLES.into_iter().filter(|_| self.file.is_none()) {
            for Time(end) in self.partition_ends(table).await?.into_iter().filter(|end| *end <= horizon) {
                self.alter(format!("DROP TABLE {table}_until_{end}")).await?;
            }
        }
        Ok(())
    }

    async fn partition_ends(&self, table: &str) -> Result<Vec<Time>> {
        let names = "SELECT relname::text FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = $1::text::regclass";
        let names: Vec<String> = query_scalar(names).bind(table).fetch_all(&self.readers).await?;
        Ok(names.iter().filter_map(|name| name.rsplit_once("_until_")?.1.parse().ok()).map(Time).collect())
    }

    /// Uploads wait behind this, so it gives up quickly on a table that is in use, and the next turn tries again. One
    /// message is one transaction, which a frozen server cannot leave open.
    async fn alter(&self, sql: String) -> Result<()> {
        let altered = self.writer.execute(AssertSqlSafe(format!("SET LOCAL lock_timeout = 50; {sql}"))).await;
        altered
            .map(drop)
            .map_err(anyhow::Error::from)
            .or_else(|error| if is_contention(&error) { Ok(()) } else { Err(error) })
    }
}
