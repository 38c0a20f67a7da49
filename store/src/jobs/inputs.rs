//! What diagnoses read of their jobs, for many jobs at once.

use std::collections::HashMap;

use fabricwatch_core::model::{Activity, FailureRecord, Time};
use sqlx::Row;

use super::records::{listed, once};
use crate::output::excerpts::piece;
use crate::{JobKey, KeptPiece, Result, Store};

#[derive(Default)]
pub struct JobInputs {
    /// In the order of arrival.
    pub log: Vec<KeptPiece>,
    /// An agent has read a file of the job, with or without finding anything in it.
    pub is_followed: bool,
    pub has_line_ups: bool,
    /// The files that could not be read, each with the reason.
    pub unread: Vec<(String, String)>,
    pub last: Option<LastDiagnosis>,
}

#[derive(Clone)]
pub struct LastDiagnosis {
    pub computed: Time,
    pub activity: Option<Activity>,
    pub failure_record: Option<FailureRecord>,
}

impl Store {
    /// One for each of `jobs`, of which there must be some.
    pub async fn job_inputs(&self, jobs: &[JobKey]) -> Result<Vec<JobInputs>> {
        let (keys, mut connection) = (listed(jobs.iter().copied()), self.readers.acquire().await?);
        let mut all: HashMap<i64, JobInputs> = HashMap::new();
        let has = |table| format!("(SELECT job FROM {table} WHERE job = jobs.key LIMIT 1)");
        let outlines = once(format!(
            "SELECT key, {}, {}, computed, activity, imprint FROM jobs LEFT JOIN diagnoses ON job = key WHERE key IN ({keys})",
            has("log_files"),
            has("line_ups")
        ));
        for row in outlines.fetch_all(&mut *connection).await? {
            let (number, text) = (|at| row.try_get::<Option<i64>, _>(at), |at| row.try_get::<Option<String>, _>(at));
            let activity = text(4_usize)?.as_deref().map(serde_json::from_str).transpose()?;
            let failure_record = text(5)?.as_deref().map(serde_json::from_str).transpose()?;
            let last = number(3_usize)?.map(|time| LastDiagnosis { computed: Time(time), activity, failure_record });
            let (is_followed, has_line_ups) = (number(1)?.is_some(), number(2)?.is_some());
            all.insert(row.try_get(0)?, JobInputs { is_followed, has_line_ups, last, ..JobInputs::default() });
        }
        let pieces = format!(
            "SELECT job, source, start, lines_before, text, arrived FROM log_excerpts WHERE job IN ({keys}) ORDER BY id"
        );
        for row in once(pieces).fetch_all(&mut *connection).await? {
            let piece = piece((row.try_get(2)?, row.try_get(3)?, row.try_get(4)?));
            let kept =
                KeptPiece { source: row.try_get(1)?, piece, arrived: row.try_get::<Option<i64>, _>(5)?.map(Time) };
            all.entry(row.try_get(0)?).or_default().log.push(kept);
        }
        let unread = format!("SELECT job, path, reason FROM unread_logs WHERE job IN ({keys}) ORDER BY path");
        for row in once(unread).fetch_all(&mut *connection).await? {
            all.entry(row.try_get(0)?).or_default().unread.push((row.try_get(1)?, row.try_get(2)?));
        }
        Ok(jobs.iter().map(|job| all.remove(&job.0).unwrap_or_default()).collect())
    }
}
