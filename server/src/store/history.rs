//! How the jobs around one job fared.

use fabricwatch_core::model::{DAY, JobUpdate, Millis, Outcome, PastJob, Time};
use sqlx::query_as;

use super::outcomes::has_outcome;
use super::{Result, Store};

const BEFORE: Millis = 14 * DAY;
const AFTER: Millis = DAY;
/// On each side, the nearest.
const MOST_JOBS: i64 = 2000;

impl Store {
    /// By their end. A job that was cancelled, or whose failure is not diagnosed yet, says nothing and is left out.
    pub async fn history(&self, id: &str, run: &JobUpdate, now: Time) -> Result<Vec<PastJob>> {
        let (ended, mut jobs) = (run.span(now).to, Vec::new());
        let succeeded = has_outcome(|outcome| outcome == Outcome::Succeeded);
        for (from, to, order) in [(ended - BEFORE, ended, "DESC"), (ended + 1, ended + AFTER, "ASC")] {
            let nearest = format!(
                "SELECT name, nodes, ended, imprint FROM jobs LEFT JOIN diagnoses ON job = key
                 WHERE ended >= $1 AND ended <= $2 AND attempt > 0 AND simulated = $3 AND NOT (id = $4 AND started = $5)
                     AND (imprint IS NOT NULL OR {succeeded})
                 ORDER BY ended {order} LIMIT $6"
            );
            let rows = query_as(sqlx::AssertSqlSafe(nearest)).bind(from.0).bind(to.0).bind(i64::from(run.simulated));
            let rows = rows.bind(id).bind(run.started.0).bind(MOST_JOBS).fetch_all(&self.readers).await?;
            for (name, nodes, ended, imprint) in rows as Vec<(String, String, i64, Option<String>)> {
                let failure = imprint.as_deref().map(serde_json::from_str).transpose()?;
                jobs.push(PastJob { name, hosts: nodes.parse()?, ended: Time(ended), failure });
            }
        }
        jobs.sort_by_key(|job| job.ended);
        Ok(jobs)
    }
}
