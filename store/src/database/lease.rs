//! The lease that picks one server to evaluate alerts and write checkpoints.

use fabricwatch_core::model::Time;
use sqlx::query;

use crate::{Result, Store};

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
}
