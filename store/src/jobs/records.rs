//! Jobs and their diagnoses.

use fabricwatch_core::model::Activity;
use fabricwatch_core::model::{Job, JobSummary, JobUpdate, Outcome, Ruling, Span, Time, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::verdict::account::Account;
use fabricwatch_core::verdict::array::Signature;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query, query_scalar};

use super::outcomes::has_outcome;
use crate::{Result, Store, WriteTransaction, from_name, pack, storable, unpack};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobKey(pub(crate) i64);

#[derive(Clone, Debug)]
pub struct StoredJob {
    pub key: JobKey,
    pub job: Job,
    pub revision: i64,
    pub log_bytes_kept: u64,
    pub log_bytes_dropped: u64,
    pub ruling: Option<Ruling>,
}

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

    /// Sets the time of the next review, unless the job has changed since it was read: then it stays due.
    pub async fn review_next(&mut self, job: &StoredJob, time: Option<Time>) -> Result<()> {
        let put = query("UPDATE jobs SET review_at = $1 WHERE key = $2 AND revision = $3");
        put.bind(time.map(|time| time.0)).bind(job.key.0).bind(job.revision).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Schedules a new diagnosis for the jobs that ran during `span` and failed, or may have. A running job that is
    /// only slowed or hung waits for its next review.
    pub async fn review_jobs_during(&mut self, span: Span, now: Time) -> Result<()> {
        query(AssertSqlSafe(format!(
            "UPDATE jobs SET review_at = $3, revision = revision + 1
             WHERE (ended >= $1 OR ended IS NULL) AND started <= $2
                 AND ({} OR EXISTS (SELECT 1 FROM diagnoses WHERE job = jobs.key AND verdict <> 'no_fault_found'
                 AND (jobs.ended IS NOT NULL OR imprint IS NOT NULL)))",
            has_outcome(|outcome| !matches!(outcome, Outcome::Running | Outcome::Succeeded))
        )))
        .bind(span.from.0)
        .bind(span.to.0)
        .bind(now.0)
        .execute(&mut *self.0)
        .await?;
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

    pub async fn jobs_to_review(&self, now: Time, limit: i64) -> Result<Vec<StoredJob>> {
        let due = query("SELECT * FROM jobs WHERE review_at <= $1 ORDER BY review_at LIMIT $2").bind(now.0).bind(limit);
        due.fetch_all(&self.readers).await?.iter().map(stored_job).collect()
    }

    pub async fn save_diagnosis(
        &self,
        job: &StoredJob,
        diagnosis: &Diagnosis,
        account: Option<&Account>,
        now: Time,
        review_at: Option<Time>,
    ) -> Result<()> {
        let (packed, account) = (pack(diagnosis)?, account.map(pack).transpose()?);
        let is_only_slowed = diagnosis.is_of_a_slowdown() && !job.job.run.failed();
        let signature = (diagnosis.verdict != Verdict::NoFaultFound).then(|| Signature::of(diagnosis));
        let mut writing = self.write().await?;
        query(
            "INSERT INTO diagnoses (job, verdict, confidence, summary, computed, diagnosis, activity, imprint, account, signature, slowed)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
             ON CONFLICT (job) DO UPDATE SET verdict = $2, confidence = $3, summary = $4, computed = $5, diagnosis = $6, activity = $7, imprint = $8, account = $9, signature = $10, slowed = $11",
        )
        .bind(job.key.0)
        .bind(diagnosis.verdict.as_str())
        .bind(diagnosis.confidence.as_str())
        .bind(storable(&diagnosis.summary))
        .bind(now.0)
        .bind(packed)
        .bind(diagnosis.activity.as_ref().map(serde_json::to_string).transpose()?)
        .bind(diagnosis.failure_record.as_ref().map(serde_json::to_string).transpose()?)
        .bind(account).bind(signature.as_ref().map(serde_json::to_string).transpose()?)
        .bind(diagnosis.slowdown.as_ref().map(|_| if is_only_slowed { "only" } else { "also" }))
        .execute(&mut *writing.0)
        .await?;
        writing.review_next(job, review_at).await?;
        writing.commit().await
    }

    /// The stored diagnosis with its account, if it has one, was made after `since`, and no review is due.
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

    /// When a running job was last diagnosed, and its activity then.
    pub async fn last_activity(&self, job: JobKey) -> Result<Option<(Time, Activity)>> {
        let stored = sqlx::query_as("SELECT computed, activity FROM diagnoses WHERE job = $1 AND activity IS NOT NULL");
        let stored: Option<(i64, String)> = stored.bind(job.0).fetch_optional(&self.readers).await?;
        stored.map(|(computed, activity)| Ok((Time(computed), serde_json::from_str(&activity)?))).transpose()
    }

    pub async fn diagnosed_at(&self, job: JobKey) -> Result<Option<Time>> {
        let computed = query_scalar("SELECT computed FROM diagnoses WHERE job = $1").bind(job.0);
        Ok(computed.fetch_optional(&self.readers).await?.map(Time))
    }

    pub async fn diagnosis(&self, job: JobKey) -> Result<Option<Diagnosis>> {
        let packed = query_scalar("SELECT diagnosis FROM diagnoses WHERE job = $1").bind(job.0);
        packed.fetch_optional(&self.readers).await?.map(|packed: Vec<u8>| unpack(&packed)).transpose()
    }
}
