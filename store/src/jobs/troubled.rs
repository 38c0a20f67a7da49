//! The jobs that want someone's attention.

use crate::WriteTransaction;
use fabricwatch_core::model::{JobSummary, Time, Verdict};
use sqlx::{Row, query, query_as};

use super::records::job_summary;
use crate::{JobKey, Result, Store, from_name};

pub struct TroubledRow {
    pub key: JobKey,
    pub listed: JobSummary,
    pub computed: Time,
    /// The alert rules have yet to judge its failure.
    pub is_pending: bool,
    /// When its failure raised or joined an incident.
    pub alerted: Option<Time>,
}

impl WriteTransaction {
    /// Records that the rules have judged a pending failure, and when it `alerted` if it did. One that did not stays
    /// pending if it has been diagnosed again since `computed`.
    pub async fn settle_alert(&mut self, job: JobKey, computed: Time, alerted: Option<Time>) -> Result<()> {
        let update = match alerted {
            Some(_) => {
                "UPDATE diagnoses SET alert_pending = 0, alerted = $2, troubled_at = CASE WHEN troubled_at < $2 THEN $2 ELSE troubled_at END WHERE job = $1"
            }
            None => "UPDATE diagnoses SET alert_pending = 0 WHERE job = $1 AND computed = $2",
        };
        query(update).bind(job.0).bind(alerted.unwrap_or(computed).0).execute(&mut *self.0).await?;
        Ok(())
    }
}

impl Store {
    /// The jobs that are stalled or hung, those whose alert is pending, and those with the verdict `fabric` or `node` that
    /// ended or alerted since `time`. Past `most`, the earliest failures that are not pending are left out.
    pub async fn troubled_jobs(&self, time: Time, most: usize) -> Result<Vec<TroubledRow>> {
        let troubled = query(
            "SELECT jobs.*, verdict, confidence, summary, activity, computed, alert_pending, alerted
             FROM jobs JOIN diagnoses ON job = key WHERE key IN (
                 SELECT job FROM (SELECT job FROM diagnoses WHERE alert_pending = 1 LIMIT $2) pending UNION
                 SELECT job FROM (SELECT job FROM diagnoses WHERE troubled_at >= $1 ORDER BY troubled_at DESC LIMIT $2) recent)",
        );
        let read = |row: &sqlx::any::AnyRow| {
            Ok(TroubledRow {
                key: JobKey(row.try_get("key")?),
                listed: job_summary(row)?,
                computed: Time(row.try_get("computed")?),
                is_pending: row.try_get::<i64, _>("alert_pending")? != 0,
                alerted: row.try_get::<Option<i64>, _>("alerted")?.map(Time),
            })
        };
        troubled.bind(time.0).bind(most as i64).fetch_all(&self.readers).await?.iter().map(read).collect()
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
