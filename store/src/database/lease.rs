//! The lease that picks one server to evaluate alerts and write checkpoints, and which servers are running.

use fabricwatch_core::model::{HOUR, Millis, SECOND, Time};
use sqlx::{query, query_scalar};

use crate::{Result, Store};

/// How long a server that froze or died is remembered.
const LOST_FOR: Millis = HOUR;

impl Store {
    /// Releases the lease, so that the next holder need not wait for it to expire.
    pub async fn release_lease(&self, holder: &str) -> Result<()> {
        query("DELETE FROM leases WHERE holder = $1").bind(holder).execute(&self.writer).await?;
        Ok(())
    }

    /// Takes or renews the lease, unless another holder's is still running.
    pub async fn hold_lease(&self, holder: &str, now: Time, until: Time) -> Result<bool> {
        let taken = query(
            "INSERT INTO leases (name, holder, expires) VALUES ('leader', $1, $2)
             ON CONFLICT (name) DO UPDATE SET holder = $1, expires = $2 WHERE leases.holder = $1 OR leases.expires < $3",
        );
        Ok(taken.bind(holder).bind(until.0).bind(now.0).execute(&self.writer).await?.rows_affected() == 1)
    }

    /// Each server of a shared database calls this every two seconds. Releasing its lease ends that.
    pub async fn note_running(&self, holder: &str, now: Time) -> Result<()> {
        let note = "WITH gone AS (DELETE FROM leases WHERE name <> 'leader' AND name <> $1 AND expires < $3)
            INSERT INTO leases (name, holder, expires) VALUES ($1, $1, $2) ON CONFLICT (name) DO UPDATE SET expires = $2";
        if self.file.is_none() {
            query(note).bind(holder).bind(now.0).bind((now - LOST_FOR).0).execute(&self.writer).await?;
        }
        Ok(())
    }

    /// When each server froze or died that has not come back.
    pub async fn servers_lost_at(&self, now: Time) -> Result<Vec<Time>> {
        if self.file.is_some() {
            return Ok(Vec::new());
        }
        let lost = query_scalar("SELECT expires FROM leases WHERE name <> 'leader' AND expires BETWEEN $1 AND $2");
        let lost: Vec<i64> = lost.bind((now - LOST_FOR).0).bind((now - 3 * SECOND).0).fetch_all(&self.readers).await?;
        Ok(lost.into_iter().map(Time).collect())
    }
}
