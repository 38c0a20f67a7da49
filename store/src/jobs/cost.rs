//! The jobs that a report of costs counts.

use fabricwatch_core::cost::{EndedJob, Tally};
use fabricwatch_core::model::{Outcome, Span};
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Row, query};

use super::outcomes::has_outcome;
use super::records::stored_job;
use crate::{Result, Store, from_name, unpack};

impl Store {
    /// Sums the jobs that ended in `range`, and were cut short or have a ruling.
    pub async fn tally_losses(&self, range: Span) -> Result<Tally> {
        let chosen = format!(
            "SELECT jobs.*, verdict, slowed, CASE WHEN COALESCE(ruled_verdict, verdict) IN ('fabric', 'node') THEN diagnosis END AS of_hardware
             FROM jobs LEFT JOIN diagnoses ON job = key
             WHERE ended >= $1 AND ended <= $2 AND attempt > 0 AND (ruling IS NOT NULL OR {}) ORDER BY ended DESC",
            has_outcome(Outcome::is_cut_short)
        );
        let mut rows = query(AssertSqlSafe(chosen)).bind(range.from.0).bind(range.to.0).fetch(&self.readers);
        let mut tally = Tally::default();
        while let Some(row) = rows.try_next().await? {
            let stored = stored_job(&row)?;
            tally.add(&EndedJob {
                job: stored.job,
                computed: row.try_get::<Option<String>, _>("verdict")?.map(from_name).transpose()?,
                ruled: stored.ruling.map(|ruling| ruling.verdict),
                was_only_slowed: row.try_get::<Option<String>, _>("slowed")?.as_deref() == Some("only"),
                diagnosis: row.try_get::<Option<Vec<u8>>, _>("of_hardware")?.as_deref().map(unpack).transpose()?,
            });
        }
        Ok(tally)
    }
}
