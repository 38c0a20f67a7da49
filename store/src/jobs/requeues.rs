//! The jobs that may be requeued.

use crate::Lock;
use fabricwatch_core::model::{MINUTE, Millis, Outcome, Time};
use sqlx::{AssertSqlSafe, query};

use super::announcements::SETTLED_AFTER;
use super::outcomes::has_outcome;
use super::records::stored_job;
use crate::{JobKey, Result, Store, StoredJob};

/// By default Slurm forgets a job five minutes after its end.
const REQUEUED_WITHIN: Millis = 10 * MINUTE;

impl Store {
    /// A cluster's jobs whose first attempt the fabric or a node has just killed.
    pub async fn jobs_to_requeue(&self, cluster: &str, now: Time, most: u32) -> Result<Vec<StoredJob>> {
        let due = query(AssertSqlSafe(format!(
            "SELECT jobs.* FROM jobs JOIN diagnoses ON job = key
             WHERE ended >= $1 AND ended <= $2 AND computed >= ended AND cluster IN ('', $3) AND attempt = 1 AND workload IS NULL
               AND simulated = 0 AND ruling IS NULL AND requeue_considered IS NULL AND verdict IN ('fabric', 'node') AND {} LIMIT $4",
            has_outcome(|outcome| matches!(outcome, Outcome::Failed | Outcome::NodeFailed))
        )));
        let due = due.bind((now - REQUEUED_WITHIN).0).bind((now - SETTLED_AFTER).0).bind(cluster).bind(i64::from(most));
        due.fetch_all(&self.readers).await?.iter().map(stored_job).collect()
    }

    /// Returns true only to the first caller.
    pub async fn consider_requeue(&self, job: JobKey, now: Time) -> Result<bool> {
        let mut writing = self.write_under(Lock::Job(job)).await?;
        let mark = query("UPDATE jobs SET requeue_considered = $2 WHERE key = $1 AND requeue_considered IS NULL");
        let is_first = mark.bind(job.0).bind(now.0).execute(&mut *writing.0).await?.rows_affected() == 1;
        writing.commit().await.map(|()| is_first)
    }
}
