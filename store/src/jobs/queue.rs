//! The queue of reviews, which every server takes from.
//!
//! Whatever changes a job raises its revision. The job is then ranked, and after that one server claims it for a time.
//! Ranking and claiming are single statements that wait for no lock, so a frozen server holds up neither.

use fabricwatch_core::model::{MINUTE, Millis, Outcome, Span, Time};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query, query_scalar};

use super::outcomes::has_outcome;
use super::records::{JOB_COLUMNS, listed, once, stored_job};
use super::reviews::Schedule;
use crate::{JobKey, Result, Store, StoredJob};

/// How soon a review is needed, the most urgent first. The database holds the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// It has just failed or may have stalled, and one of its hosts shows trouble.
    Suspect = 0,
    /// It has just failed, and needed the network.
    Parallel = 1,
    Running = 2,
    Failed = 3,
    Routine = 4,
}

impl Urgency {
    pub const ALL: [Urgency; 5] =
        [Urgency::Suspect, Urgency::Parallel, Urgency::Running, Urgency::Failed, Urgency::Routine];
}

pub struct QueueState {
    pub has_changed_jobs: bool,
    /// Each urgency that has a job to claim, with the time since when its oldest has been due.
    pub due: Vec<(Urgency, Time)>,
}

/// A job that has changed since it was last ranked.
pub struct ChangedJob {
    pub stored: StoredJob,
    pub is_backfilled: bool,
}

pub struct Rank {
    pub job: JobKey,
    pub revision: i64,
    pub urgency: Urgency,
    /// The review may raise an alert, however late it is done. That holds until it has been saved.
    pub is_news: bool,
}

pub struct ClaimedJob {
    pub stored: StoredJob,
    pub schedule: Schedule,
    pub(super) claim: i64,
}

const IS_CHANGED: &str = "review_at IS NOT NULL AND ranked_revision <> revision";

/// `$1` is now. A claim that ends after `$2` was made before the clock stepped back.
const IS_CLAIMABLE: &str = "review_at IS NOT NULL AND ranked_revision = revision AND review_at <= $1
    AND (claimed_until IS NULL OR claimed_until <= $1 OR claimed_until > $2)";
const LONGEST_CLAIM: Millis = 2 * MINUTE;

fn claimed_job(row: &AnyRow, urgency: Urgency) -> Result<ClaimedJob> {
    let time = |column| anyhow::Ok(row.try_get::<Option<i64>, _>(column)?.map(Time));
    let schedule = Schedule {
        at: time("review_at")?,
        urgency,
        is_news: row.try_get::<i64, _>("is_news")? != 0,
        healthy: time("healthy_since")?.zip(time("healthy_until")?).map(|(since, until)| Span::new(since, until)),
    };
    Ok(ClaimedJob { stored: stored_job(row)?, schedule, claim: row.try_get("claim")? })
}

/// The condition that a job ran from `$1` to `$2`, and failed or may have. A running job that is only slowed or hung
/// waits for its next review.
fn may_have_failed() -> String {
    format!(
        "(ended >= $1 OR ended IS NULL) AND started <= $2 AND ({} OR EXISTS (SELECT 1 FROM diagnoses WHERE job = jobs.key
             AND verdict <> 'no_fault_found' AND (jobs.ended IS NOT NULL OR imprint IS NOT NULL)))",
        has_outcome(|outcome| !matches!(outcome, Outcome::Running | Outcome::Succeeded))
    )
}

impl Store {
    /// SQLite has one writer, and so needs no lock on a row.
    fn skip_locked(&self) -> &'static str {
        if self.file.is_some() { "" } else { "FOR NO KEY UPDATE SKIP LOCKED" }
    }

    pub async fn review_queue(&self, now: Time) -> Result<QueueState> {
        let oldest = Urgency::ALL.map(|urgency| {
            format!(
                "(SELECT review_at FROM jobs WHERE urgency = {} AND {IS_CLAIMABLE} ORDER BY review_at LIMIT 1)",
                urgency as i64
            )
        });
        let sql = format!(
            "SELECT {}, (SELECT review_at FROM jobs WHERE {IS_CHANGED} ORDER BY review_at LIMIT 1)",
            oldest.join(", ")
        );
        let row = query(AssertSqlSafe(sql)).bind(now.0).bind((now + LONGEST_CLAIM).0).fetch_one(&self.readers).await?;
        let mut due = Vec::new();
        for urgency in Urgency::ALL {
            due.extend(row.try_get::<Option<i64>, _>(urgency as usize)?.map(|since| (urgency, Time(since))));
        }
        Ok(QueueState { due, has_changed_jobs: row.try_get::<Option<i64>, _>(Urgency::ALL.len())?.is_some() })
    }

    /// The latest changes first.
    pub async fn changed_jobs(&self, most: usize) -> Result<Vec<ChangedJob>> {
        let changed = query(AssertSqlSafe(format!(
            "SELECT {JOB_COLUMNS}, backfilled FROM jobs WHERE {IS_CHANGED} ORDER BY review_at DESC LIMIT $1"
        )));
        let read = |row: &AnyRow| {
            Ok(ChangedJob { stored: stored_job(row)?, is_backfilled: row.try_get::<i64, _>("backfilled")? != 0 })
        };
        changed.bind(most as i64).fetch_all(&self.readers).await?.iter().map(read).collect()
    }

    /// Leaves out a job that has changed again, or is being changed. Returns how many were ranked.
    pub async fn rank_reviews(&self, ranks: &[Rank]) -> Result<usize> {
        if ranks.is_empty() {
            return Ok(0);
        }
        let row =
            |it: &Rank| format!("({}, {}, {}, {})", it.job.0, it.revision, it.urgency as i64, u8::from(it.is_news));
        let update = once(format!(
            "WITH ranked (job, seen, new_urgency, new_is_news) AS (VALUES {}),
                 free AS (SELECT key FROM jobs WHERE key IN (SELECT job FROM ranked) {})
             UPDATE jobs SET ranked_revision = seen, urgency = new_urgency,
                 is_news = CASE WHEN new_is_news = 1 THEN 1 ELSE is_news END,
                 healthy_hosts = NULL, healthy_since = NULL, healthy_until = NULL
             FROM ranked WHERE key = job AND revision = seen AND ranked_revision <> seen AND {}",
            Vec::from_iter(ranks.iter().map(row)).join(", "),
            self.skip_locked(),
            if self.file.is_some() { "1 = 1" } else { "key IN (SELECT key FROM free)" },
        ));
        Ok(update.execute(&self.writer).await?.rows_affected() as usize)
    }

    /// Claims due jobs of one urgency for `during`: those that have waited longest, or else the newest.
    pub async fn claim_reviews(
        &self,
        urgency: Urgency,
        takes_newest: bool,
        most: usize,
        during: Span,
    ) -> Result<Vec<ClaimedJob>> {
        let order = if takes_newest { "DESC" } else { "ASC" };
        let claim = query(AssertSqlSafe(format!(
            "WITH due AS (SELECT key FROM jobs WHERE urgency = {} AND {IS_CLAIMABLE} ORDER BY review_at {order}, key {order} LIMIT $3 {})
             UPDATE jobs SET claim = claim + 1, claimed_until = $4 WHERE key IN (SELECT key FROM due)
             RETURNING {JOB_COLUMNS}, review_at, is_news, healthy_since, healthy_until, claim",
            urgency as i64,
            self.skip_locked()
        )));
        let claim = claim.bind(during.from.0).bind((during.from + LONGEST_CLAIM).0).bind(most as i64).bind(during.to.0);
        let mut rows = claim.fetch_all(&self.writer).await?;
        rows.sort_by_key(|row| row.get::<i64, _>("key"));
        rows.iter().map(|row| claimed_job(row, urgency)).collect()
    }

    /// Extends those of the claims that no other reviewer has taken over.
    pub async fn extend_claims(&self, jobs: &[ClaimedJob], until: Time) -> Result<()> {
        let own = Vec::from_iter(jobs.iter().map(|job| format!("({}, {})", job.stored.key.0, job.claim)));
        let extend = once(format!(
            "UPDATE jobs SET claimed_until = {} WHERE key IN (SELECT key FROM jobs
                 WHERE claimed_until IS NOT NULL AND (key, claim) IN (VALUES {}) {})",
            until.0,
            own.join(", "),
            self.skip_locked()
        ));
        extend.execute(&self.writer).await?;
        Ok(())
    }

    /// Ends every claim. It is for a server that has its database to itself, as it starts.
    pub async fn end_claims(&self) -> Result<()> {
        query("UPDATE jobs SET claimed_until = NULL WHERE claimed_until IS NOT NULL").execute(&self.writer).await?;
        Ok(())
    }

    /// The hosts of the running jobs that were found healthy, summed.
    pub async fn healthy_hosts(&self) -> Result<i64> {
        let sum = "SELECT CAST(COALESCE(SUM(healthy_hosts), 0) AS BIGINT) FROM jobs WHERE healthy_hosts IS NOT NULL";
        Ok(query_scalar(sum).fetch_one(&self.readers).await?)
    }

    /// The jobs that ran during `span` and failed, or may have, each with its hostlist and whether it has ended.
    pub async fn failures_during(&self, span: Span) -> Result<Vec<(JobKey, String, bool)>> {
        let failures = query(AssertSqlSafe(format!("SELECT key, nodes, ended FROM jobs WHERE {}", may_have_failed())));
        let read =
            |row: &AnyRow| Ok((JobKey(row.try_get(0)?), row.try_get(1)?, row.try_get::<Option<i64>, _>(2)?.is_some()));
        failures.bind(span.from.0).bind(span.to.0).fetch_all(&self.readers).await?.iter().map(read).collect()
    }

    /// Has these jobs diagnosed again. Those that another writer holds come last, so that they hold up no other.
    pub async fn review_again(&self, jobs: &[JobKey], now: Time) -> Result<()> {
        let mut left = std::collections::HashSet::<JobKey>::from_iter(jobs.iter().copied());
        for locking in [self.skip_locked(), ""] {
            // On SQLite, uploads wait for each transaction.
            for jobs in Vec::from_iter(left.iter().copied()).chunks(1000) {
                let mut writing = self.write_under(crate::Lock::SOME_JOBS).await?;
                let ask = once(format!(
                    "UPDATE jobs SET review_at = {}, revision = revision + 1
                 WHERE key IN (SELECT key FROM jobs WHERE key IN ({}) {locking}) RETURNING key",
                    now.0,
                    listed(jobs.iter().copied())
                ));
                ask.fetch_all(&mut *writing.0).await?.iter().for_each(|row| _ = left.remove(&JobKey(row.get(0))));
                writing.commit().await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
pub(super) mod tests;
