//! Which verdicts have yet to be passed on to a job's scheduler.

use crate::Lock;
use fabricwatch_core::model::{DAY, JobSummary, Millis, Outcome, SECOND, Time};
use sqlx::{AssertSqlSafe, Row, query};

use super::outcomes::has_outcome;
use super::records::job_summary;
use crate::{JobKey, Result, Store};

/// By then a job's last lines and readings have arrived, so that its owner is not told two verdicts.
pub(super) const SETTLED_AFTER: Millis = 20 * SECOND;

/// Changes when a verdict is worth telling again. A running job's summary changes at every review.
const VERSION: &str =
    "COALESCE(ruled_verdict, verdict || ' ' || confidence) || CASE WHEN ended IS NULL THEN '' ELSE '.' END";

pub struct Announcement {
    pub key: JobKey,
    pub job: JobSummary,
    pub version: String,
}

impl Store {
    /// The last day's jobs that did not succeed or have a fault, and whose verdict has not been passed on as it stands.
    /// They are those of a batch scheduler's `cluster`, or with none, those of Kubernetes.
    pub async fn announcements(&self, cluster: Option<&str>, now: Time, most: u32) -> Result<Vec<Announcement>> {
        let due = query(AssertSqlSafe(format!(
            "SELECT jobs.*, verdict, confidence, summary, activity, {VERSION} AS version FROM jobs JOIN diagnoses ON job = key
             WHERE (ended IS NULL OR ended >= $1 AND ended <= $2 AND computed >= ended) AND attempt > 0 AND simulated = 0
               AND workload IS {} NULL AND cluster IN ('', $5) AND (review_at IS NULL OR review_at > $3)
               AND (verdict <> 'no_fault_found' OR announced IS NOT NULL OR ruling IS NOT NULL OR {})
               AND COALESCE(announced, '') <> {VERSION}
             ORDER BY key DESC LIMIT $4",
            if cluster.is_none() { "NOT" } else { "" },
            has_outcome(|outcome| outcome.is_failure() || outcome == Outcome::Preempted),
        )));
        let due = due
            .bind((now - DAY).0)
            .bind((now - SETTLED_AFTER).0)
            .bind(now.0)
            .bind(i64::from(most))
            .bind(cluster.unwrap_or_default());
        let read = |row: &sqlx::any::AnyRow| {
            Ok(Announcement {
                job: job_summary(row)?,
                key: JobKey(row.try_get("key")?),
                version: row.try_get("version")?,
            })
        };
        due.fetch_all(&self.readers).await?.iter().map(read).collect()
    }

    pub async fn mark_announced(&self, job: JobKey, version: &str) -> Result<()> {
        let mut writing = self.write_under(Lock::Job(job)).await?;
        query("UPDATE jobs SET announced = $2 WHERE key = $1")
            .bind(job.0)
            .bind(version)
            .execute(&mut *writing.0)
            .await?;
        writing.commit().await
    }
}
