//! Jobs and their diagnoses.

use fabricwatch_core::model::{Job, JobSummary, JobUpdate, Ruling, Time, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::verdict::account::Account;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query, query_scalar};

use crate::{Result, Store, WriteTransaction, from_name, unpack};

pub(super) const IDS_PER_STATEMENT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobKey(pub(crate) i64);

/// The keys as SQL text, since there may be more of them than parameters are allowed.
pub(super) fn listed(keys: impl IntoIterator<Item = JobKey>) -> String {
    crate::database::rows::listed(keys.into_iter().map(|key| key.0))
}

/// A statement that holds its values in its text, and so is of no use to the cache of prepared statements.
pub(super) fn once<'q>(sql: String) -> sqlx::query::Query<'q, sqlx::Any, sqlx::any::AnyArguments> {
    query(AssertSqlSafe(sql)).persistent(false)
}

#[derive(Clone, Debug)]
pub struct StoredJob {
    pub key: JobKey,
    pub job: Job,
    pub revision: i64,
    pub log_bytes_kept: u64,
    pub log_bytes_dropped: u64,
    pub ruling: Option<Ruling>,
}

/// What [`stored_job`] reads. The queries that return thousands of jobs name these, since every column costs a copy.
pub(super) const JOB_COLUMNS: &str =
    "key, cluster, id, attempt, name, username, nodes, started, ended, exit_code, simulated,
    state, array_task, gpus, steps, workload, revision, ruling, log_bytes_kept, log_bytes_dropped";

pub(crate) fn stored_job(row: &AnyRow) -> Result<StoredJob> {
    let run = JobUpdate {
        name: row.try_get("name")?,
        user: row.try_get("username")?,
        nodes: row.try_get::<String, _>("nodes")?.parse()?,
        started: Time(row.try_get("started")?),
        ended: row.try_get::<Option<i64>, _>("ended")?.map(Time),
        exit_code: row.try_get::<Option<i64>, _>("exit_code")?.map(|code| code as i32),
        simulated: row.try_get::<i64, _>("simulated")? != 0,
        state: row.try_get("state")?,
        array_task: row.try_get("array_task")?,
        gpus: row.try_get::<Option<i64>, _>("gpus")?.map(|gpus| gpus as u32),
        steps: serde_json::from_str(&row.try_get::<String, _>("steps")?)?,
        kubernetes: row.try_get::<Option<String>, _>("workload")?.as_deref().map(serde_json::from_str).transpose()?,
    };
    let attempt = row.try_get::<i64, _>("attempt")? as u32;
    Ok(StoredJob {
        key: JobKey(row.try_get("key")?),
        job: Job { cluster: row.try_get("cluster")?, id: row.try_get("id")?, attempt, run },
        revision: row.try_get("revision")?,
        ruling: row.try_get::<Option<String>, _>("ruling")?.as_deref().map(serde_json::from_str).transpose()?,
        log_bytes_kept: row.try_get::<i64, _>("log_bytes_kept")? as u64,
        log_bytes_dropped: row.try_get::<i64, _>("log_bytes_dropped")? as u64,
    })
}

pub(crate) fn job_summary(row: &AnyRow) -> Result<JobSummary> {
    let StoredJob { job, ruling, .. } = stored_job(row)?;
    let computed = JobSummary {
        job,
        overruled: None,
        verdict: row.try_get::<Option<String>, _>("verdict")?.map(from_name).transpose()?,
        confidence: row.try_get::<Option<String>, _>("confidence")?.map(from_name).transpose()?,
        summary: row.try_get("summary")?,
        activity: row.try_get::<Option<String>, _>("activity")?.as_deref().map(serde_json::from_str).transpose()?,
    };
    Ok(computed.under(ruling))
}

impl WriteTransaction {
    /// Locks the job until the commit, and has it diagnosed again.
    pub async fn touch_job(&mut self, key: JobKey, now: Time) -> Result<StoredJob> {
        let touch = query("UPDATE jobs SET revision = revision + 1, review_at = $2 WHERE key = $1 RETURNING *");
        stored_job(&touch.bind(key.0).bind(now.0).fetch_one(&mut *self.0).await?)
    }

    /// Marks a job as history, which raises no alert.
    pub async fn mark_backfilled(&mut self, job: JobKey) -> Result<()> {
        query("UPDATE jobs SET backfilled = 1 WHERE key = $1").bind(job.0).execute(&mut *self.0).await?;
        Ok(())
    }
}

impl Store {
    /// Leaves out the jobs that were only slowed, since sites page on a rise in these counts.
    pub async fn verdict_counts(&self) -> Result<Vec<(Verdict, i64)>> {
        let counts = sqlx::query_as(
            "SELECT COALESCE(ruled_verdict, verdict), COUNT(*) FROM diagnoses JOIN jobs ON job = key
             WHERE slowed IS NULL OR slowed <> 'only' GROUP BY 1",
        );
        let counts: Vec<(String, i64)> = counts.fetch_all(&self.readers).await?;
        counts.into_iter().map(|(verdict, count)| Ok((from_name(verdict)?, count))).collect()
    }

    /// The stored diagnosis with its account, if it has one, was made after `since`, and no review is due. It
    /// unpacks on the caller's thread.
    pub async fn reviewed_account(&self, job: JobKey, since: Time, now: Time) -> Result<Option<(Diagnosis, Account)>> {
        let stored = sqlx::query_as(
            "SELECT diagnosis, account FROM diagnoses JOIN jobs ON job = key
             WHERE job = $1 AND account IS NOT NULL AND computed > $3 AND review_pending = 0
                 AND (review_at IS NULL OR review_at > $2)",
        );
        let stored: Option<(Vec<u8>, Vec<u8>)> =
            stored.bind(job.0).bind(now.0).bind(since.0).fetch_optional(&self.readers).await?;
        stored.map(|(diagnosis, account)| Ok((unpack(&diagnosis)?, unpack(&account)?))).transpose()
    }

    pub async fn diagnosis(&self, job: JobKey) -> Result<Option<Diagnosis>> {
        let packed = query_scalar("SELECT diagnosis FROM diagnoses WHERE job = $1").bind(job.0);
        packed.fetch_optional(&self.readers).await?.map(|packed: Vec<u8>| unpack(&packed)).transpose()
    }
}
