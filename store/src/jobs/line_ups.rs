//! The line-ups of jobs' ranks that agents and epilogs have sent.

use anyhow::Context;
use fabricwatch_core::collectives::{LineUp, Origin, Source};
use sqlx::{query, query_scalar};

use super::records::stored_job;
use crate::{JobKey, Result, Store, StoredJob, WriteTransaction};

/// Of one job and source, the latest are kept.
const MOST_PLACES: i64 = 32;

impl WriteTransaction {
    /// Replaces an earlier one from the same place. Dumps also replace those of other folders.
    pub async fn put_line_up(&mut self, job: JobKey, line_up: &LineUp) -> Result<()> {
        let (origin, source) = (line_up.origin.as_ref().context("a line-up has no origin")?, line_up.source.as_str());
        let put = query(
            "INSERT INTO line_ups (job, source, place, time, line_up) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (job, source, place) DO UPDATE SET time = $4, line_up = $5 WHERE line_ups.time <= $4",
        );
        let put = put.bind(job.0).bind(source).bind(&origin.place).bind(origin.time.0);
        put.bind(serde_json::to_string(line_up)?).execute(&mut *self.0).await?;
        let trim = query(
            "DELETE FROM line_ups WHERE job = $1 AND source = $2 AND place NOT IN
             (SELECT place FROM line_ups WHERE job = $1 AND source = $2 ORDER BY time DESC, place LIMIT $3)",
        );
        let kept = if line_up.source == Source::Ras { MOST_PLACES } else { 1 };
        trim.bind(job.0).bind(source).bind(kept).execute(&mut *self.0).await?;
        Ok(())
    }

    /// As [`Store::jobs_with_dumps`].
    pub async fn jobs_with_dumps(&mut self, origin: &Origin) -> Result<Vec<StoredJob>> {
        let rows = query(WITH_DUMPS).bind(origin.time.0).bind(&origin.place).fetch_all(&mut *self.0).await?;
        rows.iter().map(stored_job).collect()
    }

    /// The latest job for which this file was followed.
    pub async fn job_of_file(&mut self, path: &str, inode: u64) -> Result<Option<JobKey>> {
        let latest = query_scalar("SELECT MAX(job) FROM log_files WHERE path = $1 AND inode = $2");
        let latest: Option<i64> = latest.bind(path).bind(inode.cast_signed()).fetch_one(&mut *self.0).await?;
        Ok(latest.map(JobKey))
    }
}

const WITH_DUMPS: &str = "SELECT jobs.* FROM line_ups JOIN jobs ON jobs.key = line_ups.job
     WHERE line_ups.time = $1 AND line_ups.place = $2 AND line_ups.source = 'dumps' ORDER BY jobs.key";

impl Store {
    pub async fn line_ups(&self, job: JobKey) -> Result<Vec<LineUp>> {
        let all = query_scalar("SELECT line_up FROM line_ups WHERE job = $1 ORDER BY source, place").bind(job.0);
        let all: Vec<String> = all.fetch_all(&self.readers).await?;
        all.iter().map(|line_up| Ok(serde_json::from_str(line_up)?)).collect()
    }

    /// The jobs beside which these same dumps were found.
    pub async fn jobs_with_dumps(&self, origin: &Origin) -> Result<Vec<StoredJob>> {
        let rows = query(WITH_DUMPS).bind(origin.time.0).bind(&origin.place).fetch_all(&self.readers).await?;
        rows.iter().map(stored_job).collect()
    }
}
