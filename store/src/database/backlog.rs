//! How much work is waiting in the database.

use fabricwatch_core::model::Time;
use sqlx::{AssertSqlSafe, query_as};

use crate::{JobState, Result, Store};

#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    pub journal_head: i64,
    pub checkpoint: i64,
    pub deliveries: i64,
    pub oldest_delivery: Option<Time>,
    pub reviews_due: i64,
    pub stalled_jobs: i64,
    pub hung_jobs: i64,
    /// Stored jobs to which nothing happened but a slowdown.
    pub slowed_jobs: i64,
}

impl Store {
    pub async fn backlog(&self, now: Time) -> Result<Backlog> {
        let sql = format!(
            "SELECT COUNT(*), MIN(created), (SELECT COUNT(*) FROM jobs WHERE review_at <= $1),
                 (SELECT COUNT(*) FROM jobs JOIN diagnoses ON job = key WHERE {}),
                 (SELECT COUNT(*) FROM jobs JOIN diagnoses ON job = key WHERE {}),
                 (SELECT COUNT(*) FROM diagnoses WHERE slowed = 'only')
             FROM outbox WHERE next_attempt IS NOT NULL",
            JobState::Stalled.condition(),
            JobState::Hung.condition()
        );
        let mut reading = self.read().await?;
        let (deliveries, oldest, reviews_due, stalled_jobs, hung_jobs, slowed_jobs): (_, Option<i64>, _, _, _, _) =
            query_as(AssertSqlSafe(sql)).bind(now.0).fetch_one(&mut *reading.0).await?;
        let (checkpoint, journal_head) = reading.positions().await?;
        Ok(Backlog {
            journal_head,
            checkpoint,
            deliveries,
            oldest_delivery: oldest.map(Time),
            reviews_due,
            stalled_jobs,
            hung_jobs,
            slowed_jobs,
        })
    }
}
