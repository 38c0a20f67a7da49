//! The forms that were sent lately, each known by a hash, so that every server can tell a repeat.

use fabricwatch_core::model::Time;
use sqlx::{query, query_scalar};

use crate::{Result, Store};

impl Store {
    /// Whether the caller is the first to send this form, and so the one to save it.
    pub async fn claim_submission(&self, hash: &str, now: Time, expires: Time) -> Result<bool> {
        query("DELETE FROM submissions WHERE expires < $1").bind(now.0).execute(&self.writer).await?;
        let insert = query("INSERT INTO submissions (hash, expires) VALUES ($1, $2) ON CONFLICT (hash) DO NOTHING");
        Ok(insert.bind(hash).bind(expires.0).execute(&self.writer).await?.rows_affected() == 1)
    }

    /// `None` until the form has been saved.
    pub async fn submission_outcome(&self, hash: &str) -> Result<Option<String>> {
        let outcome = query_scalar("SELECT outcome FROM submissions WHERE hash = $1 AND outcome IS NOT NULL");
        Ok(outcome.bind(hash).fetch_optional(&self.readers).await?)
    }

    /// With no outcome the claim is given up, and the form can be sent again.
    pub async fn end_submission(&self, hash: &str, outcome: Option<&str>) -> Result<()> {
        let statement = match outcome {
            Some(outcome) => query("UPDATE submissions SET outcome = $2 WHERE hash = $1").bind(hash).bind(outcome),
            None => query("DELETE FROM submissions WHERE hash = $1").bind(hash),
        };
        statement.execute(&self.writer).await?;
        Ok(())
    }
}
