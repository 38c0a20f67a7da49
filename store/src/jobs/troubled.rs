//! The jobs that want someone's attention.

use fabricwatch_core::model::{JobSummary, Time, Verdict};
use sqlx::{Row, query, query_as};

use super::records::job_summary;
use crate::{JobKey, Result, Store, from_name};

impl Store {
    /// The jobs that are stalled or hung, and those that ended since `time` with the verdict `fabric` or `node`.
    pub async fn troubled_jobs(&self, time: Time) -> Result<Vec<(JobKey, JobSummary)>> {
        let troubled = query(
            r#"SELECT jobs.*, verdict, confidence, summary, activity FROM jobs JOIN diagnoses ON job = key
               WHERE (ended >= $1 OR ended IS NULL) AND (activity LIKE '%"state":"stalled"%' OR activity LIKE '%"state":"hung"%'
                   OR verdict IN ('fabric', 'node') AND (ended IS NOT NULL OR attempt = 0))"#,
        );
        let rows = troubled.bind(time.0).fetch_all(&self.readers).await?;
        rows.iter().map(|row| Ok((JobKey(row.try_get("key")?), job_summary(row)?))).collect()
    }

    /// Counts the jobs that have run since `time` by verdict, with `None` for those not yet diagnosed.
    pub async fn verdicts_since(&self, time: Time) -> Result<Vec<(Option<Verdict>, i64)>> {
        let counts = query_as(
            "SELECT COALESCE(ruled_verdict, verdict), COUNT(*) FROM jobs LEFT JOIN diagnoses ON job = key
             WHERE ended >= $1 OR ended IS NULL GROUP BY 1",
        );
        let counts: Vec<(Option<String>, i64)> = counts.bind(time.0).fetch_all(&self.readers).await?;
        counts.into_iter().map(|(verdict, count)| Ok((verdict.map(from_name).transpose()?, count))).collect()
    }
}
