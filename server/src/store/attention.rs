//! The jobs that want someone's attention.

use fabricwatch_core::model::{Time, Verdict};
use sqlx::query_as;

use super::{Result, Store, from_name};

impl Store {
    /// Of the jobs that have run since `time`, with `None` for those not yet judged.
    pub async fn verdicts_since(&self, time: Time) -> Result<Vec<(Option<Verdict>, i64)>> {
        let counts = query_as(
            "SELECT COALESCE(ruled_verdict, verdict), COUNT(*) FROM jobs LEFT JOIN diagnoses ON job = key
             WHERE ended >= $1 OR ended IS NULL GROUP BY 1",
        );
        let counts: Vec<(Option<String>, i64)> = counts.bind(time.0).fetch_all(&self.readers).await?;
        counts.into_iter().map(|(verdict, count)| Ok((verdict.map(from_name).transpose()?, count))).collect()
    }
}
