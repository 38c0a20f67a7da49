//! Saves what came of claimed reviews, many to a commit.

use std::collections::HashSet;

use fabricwatch_core::model::{Activity, Span, Time, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::verdict::account::Account;
use fabricwatch_core::verdict::array::Signature;
use sqlx::Row;

use super::records::once;
use crate::database::rows::Rows;
use crate::{ClaimedJob, JobKey, Result, Store, Urgency, pack, storable};

/// A job's next review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub at: Option<Time>,
    pub urgency: Urgency,
    /// As [`crate::Rank::is_news`].
    pub is_news: bool,
    /// From when the job was found running and healthy, until when its reviews may be skipped at most.
    pub healthy: Option<Span>,
}

/// The end of one claim.
pub struct Review {
    job: JobKey,
    revision: i64,
    claim: i64,
    hosts: usize,
    next: Schedule,
    row: Option<DiagnosisRow>,
}

struct DiagnosisRow {
    verdict: &'static str,
    confidence: &'static str,
    summary: String,
    computed: Time,
    packed: Vec<u8>,
    activity: Option<String>,
    failure_record: Option<String>,
    account: Option<Vec<u8>>,
    signature: Option<String>,
    slowed: Option<&'static str>,
    troubled_at: Option<Time>,
    may_alert: bool,
}

impl Review {
    /// Keeps the stored diagnosis.
    pub fn skipped(job: &ClaimedJob, next: Schedule) -> Review {
        let stored = &job.stored;
        Review {
            job: stored.key,
            revision: stored.revision,
            claim: job.claim,
            hosts: stored.job.run.nodes.len(),
            next,
            row: None,
        }
    }

    /// With `may_alert`, a failure that blames the fabric or a node waits for the alert rules, however long they take.
    pub fn of(
        job: &ClaimedJob,
        (diagnosis, account): (&Diagnosis, Option<&Account>),
        computed: Time,
        may_alert: bool,
        next: Schedule,
    ) -> Result<Review> {
        let run = &job.stored.job.run;
        let is_only_slowed = diagnosis.is_of_a_slowdown() && !run.failed();
        let signature = (diagnosis.verdict != Verdict::NoFaultFound).then(|| Signature::of(diagnosis));
        let blamed_at = run.ended.filter(|_| matches!(diagnosis.verdict, Verdict::Fabric | Verdict::Node));
        let is_stuck = diagnosis.activity.as_ref().is_some_and(Activity::is_stalled_or_hung);
        let row = DiagnosisRow {
            verdict: diagnosis.verdict.as_str(),
            confidence: diagnosis.confidence.as_str(),
            summary: storable(&diagnosis.summary),
            computed,
            packed: pack(diagnosis)?,
            activity: diagnosis.activity.as_ref().map(serde_json::to_string).transpose()?,
            failure_record: diagnosis.failure_record.as_ref().map(serde_json::to_string).transpose()?,
            account: account.map(pack).transpose()?,
            signature: signature.as_ref().map(serde_json::to_string).transpose()?,
            slowed: diagnosis.slowdown.as_ref().map(|_| if is_only_slowed { "only" } else { "also" }),
            troubled_at: blamed_at.or(is_stuck.then_some(Time(i64::MAX))),
            may_alert: may_alert && blamed_at.is_some(),
        };
        Ok(Review { row: Some(row), ..Review::skipped(job, next) })
    }

    fn values(&self) -> String {
        let number = |number: Option<i64>| number.map_or("CAST(NULL AS BIGINT)".into(), |number| number.to_string());
        let Schedule { at, urgency, is_news, healthy } = self.next;
        let values = [
            Some(self.job.0),
            Some(self.revision),
            Some(self.claim),
            self.row.as_ref().map(|_| self.claim),
            at.map(|at| at.0),
            Some(urgency as i64),
            Some(is_news.into()),
            healthy.map(|_| self.hosts as i64),
            healthy.map(|span| span.from.0),
            healthy.map(|span| span.to.0),
        ];
        format!("({})", values.map(number).join(", "))
    }
}

const SCHEDULE: [&str; 6] = ["review_at", "urgency", "is_news", "healthy_hosts", "healthy_since", "healthy_until"];

const COLUMNS: &str = "job, verdict, confidence, summary, computed, diagnosis, activity, imprint, account, signature, slowed, troubled_at, alert_pending";

/// A failure alerts once. One that is pending stays so while its verdict still blames the fabric or a node.
const REPLACE: &str = "ON CONFLICT (job) DO UPDATE SET verdict = excluded.verdict, confidence = excluded.confidence,
    summary = excluded.summary, computed = excluded.computed, diagnosis = excluded.diagnosis, activity = excluded.activity,
    imprint = excluded.imprint, account = excluded.account, signature = excluded.signature, slowed = excluded.slowed,
    troubled_at = CASE WHEN diagnoses.alerted > excluded.troubled_at THEN diagnoses.alerted ELSE excluded.troubled_at END,
    alert_pending = CASE WHEN excluded.troubled_at IS NULL OR diagnoses.alerted IS NOT NULL THEN 0
        WHEN excluded.alert_pending = 1 THEN 1 ELSE diagnoses.alert_pending END";

impl Store {
    /// Drops a review if that of a later claim has been saved. A job that has changed, or been claimed again, keeps its
    /// schedule, and so stays due.
    pub async fn save_reviews(&self, reviews: Vec<Review>) -> Result<()> {
        if reviews.is_empty() {
            return Ok(());
        }
        let set = |column| {
            format!("{column} = CASE WHEN revision = seen AND claim = own THEN new_{column} ELSE {column} END")
        };
        let end_claims = once(format!(
            "WITH done (job, seen, own, saved, {}) AS (VALUES {})
             UPDATE jobs SET {}, saved_claim = COALESCE(saved, saved_claim),
                 claimed_until = CASE WHEN claim = own THEN NULL ELSE claimed_until END
             FROM done WHERE key = job AND saved_claim < own RETURNING key",
            SCHEDULE.map(|column| format!("new_{column}")).join(", "),
            Vec::from_iter(reviews.iter().map(Review::values)).join(", "),
            SCHEDULE.map(set).join(", "),
        ));
        let mut writing = self.write_under(crate::Lock::SOME_JOBS).await?;
        let current = end_claims.fetch_all(&mut *writing.0).await?;
        let current = current.iter().map(|row| row.try_get(0)).collect::<sqlx::Result<HashSet<i64>>>()?;
        let mut rows = Rows::new("diagnoses", COLUMNS, REPLACE);
        for (job, it) in
            reviews.into_iter().filter_map(|it| Some((it.job.0, it.row?))).filter(|it| current.contains(&it.0))
        {
            let row = rows.row().add(job).add(it.verdict).add(it.confidence).add(it.summary).add(it.computed.0);
            row.add(it.packed).add(it.activity).add(it.failure_record).add(it.account).add(it.signature);
            row.add(it.slowed.map(String::from)).add(it.troubled_at.map(|time| time.0)).add(i64::from(it.may_alert));
        }
        writing.insert_all(rows).await?;
        writing.commit().await
    }
}
