//! The attempts of a job, which the scheduler may report in any order, and after their output has arrived.

use std::collections::{BTreeSet, HashMap};

use fabricwatch_core::model::{JobUpdate, MINUTE, Time};
use sea_query::{Expr, ExprTrait};
use sqlx::{FromRow, query, query_scalar};

use super::records::{IDS_PER_STATEMENT, stored_job};
use super::reports::{Attempt, names, sole_attempt};
use crate::database::rows::{fetch, select};
use crate::{JobKey, Result, Store, StoredJob, WriteTransaction};

const ATTEMPTS: &str = "SELECT * FROM jobs WHERE id = $1 OR array_task = $1 ORDER BY started DESC, attempt DESC";

impl Store {
    /// The attempts that have this id or are this array task, the latest first.
    pub async fn attempts(&self, id: &str) -> Result<Vec<StoredJob>> {
        query(ATTEMPTS).bind(id).fetch_all(&self.readers).await?.iter().map(stored_job).collect()
    }

    /// The number of each attempt but the first of the jobs with these ids, by cluster, id and start.
    pub async fn later_attempts(&self, ids: BTreeSet<&String>) -> Result<HashMap<(String, String, Time), u32>> {
        let mut numbers = HashMap::new();
        for ids in Vec::from_iter(ids).chunks(IDS_PER_STATEMENT) {
            let mut later = select("cluster, id, started, attempt", "jobs");
            later.and_where(Expr::col("id").is_in(ids.iter().copied())).and_where(Expr::col("attempt").gt(1i64));
            for row in fetch(&mut *self.readers.acquire().await?, &later).await? {
                let (cluster, id, started, attempt): (String, String, i64, i64) = FromRow::from_row(&row)?;
                numbers.insert((cluster, id, Time(started)), attempt as u32);
            }
        }
        Ok(numbers)
    }
}

impl WriteTransaction {
    /// As [`Store::attempts`]. They stay as they are until the commit.
    pub async fn attempts(&mut self, id: &str) -> Result<Vec<StoredJob>> {
        self.lock_attempts(&[id]).await?;
        query(ATTEMPTS).bind(id).fetch_all(&mut *self.0).await?.iter().map(stored_job).collect()
    }

    /// Stores a job report. A different `started` begins a new attempt. A late "running" does not reopen an ended
    /// attempt.
    pub async fn put_job(&mut self, cluster: &str, id: &str, run: &JobUpdate, now: Time) -> Result<StoredJob> {
        let [_, task] = names(id, run);
        let mut others = self.jobs_named(&[id, task]).await?;
        if let Some(attempt) = sole_attempt(cluster, id, run, &others) {
            return Ok(self.write_attempts(&[attempt], now).await?.remove(0));
        }
        others.sort_by_key(|other| (other.job.id != id, other.job.id != task));
        let (unreported, mut others): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|it| it.job.is_unreported_by_scheduler());
        others.retain(|other| other.job.cluster == cluster && other.job.id == id);
        let (later, earlier) = others.split_at(others.partition_point(|other| other.job.run.started > run.started));
        for other in later {
            query("UPDATE jobs SET attempt = attempt + 1 WHERE key = $1")
                .bind(other.key.0)
                .execute(&mut *self.0)
                .await?;
        }
        // An attempt cannot outlast its successor's start, even if its end was never reported.
        let next_start = later.last().map(|next| next.job.run.started);
        let run = JobUpdate { ended: run.ended.or(next_start), ..run.clone() };
        let previous = earlier.first();
        if let Some(previous) = previous.filter(|previous| previous.job.run.ended.is_none()) {
            let ended = JobUpdate { ended: Some(run.started), ..previous.job.run.clone() };
            self.write_job(cluster, id, previous.job.attempt, &ended, now).await?;
        }
        let attempt = previous.map_or(1, |previous| previous.job.attempt + 1);
        let key = self.write_job(cluster, id, attempt, &run, now).await?.key;

        // Output that ended long before this start is from an older job with the same id.
        let is_this_job = |it: &&StoredJob| it.job.run.span(now).to >= run.started - MINUTE;
        let mut joining = Vec::new();
        for found in &unreported {
            let task = run.array_task.as_deref().filter(|task| found.job.id.split('~').next() == Some(task));
            let name = task.unwrap_or(id);
            if self.may_join(found, name, &run.user).await? {
                joining.extend(Some(found).filter(is_this_job));
            } else if found.job.id == name {
                self.give_own_id(found, now).await?;
            }
        }
        for found in &joining {
            // What its files held before the first attempt began is not this job's.
            let earliest = earlier.last().map_or(run.started, |first| first.job.run.started) - MINUTE;
            self.merge_job(found, key, earliest, now).await?;
        }
        if let Some(neighbour) = previous.or(later.last()).filter(|_| joining.is_empty()) {
            let from = previous.map_or(Time(i64::MIN), |_| run.started);
            self.move_log(neighbour.key, key, Some(from..next_start.unwrap_or(Time(i64::MAX))), now).await?;
        }
        self.touch_job(key, now).await
    }

    /// Creates or extends the job that holds output for which the scheduler has reported no job.
    pub async fn put_unreported(&mut self, id: &str, run: &JobUpdate, now: Time) -> Result<StoredJob> {
        self.write_job("", id, 0, run, now).await
    }

    async fn write_job(
        &mut self,
        cluster: &str,
        id: &str,
        attempt: u32,
        run: &JobUpdate,
        now: Time,
    ) -> Result<StoredJob> {
        Ok(self.write_attempts(&[Attempt { cluster, id, number: attempt, run }], now).await?.remove(0))
    }

    /// Moves a job's output to the job `into`. Text that was written before `earliest` stays where it is.
    async fn merge_job(&mut self, from: &StoredJob, into: JobKey, earliest: Time, now: Time) -> Result<()> {
        self.carry_ruling(from, into, earliest).await?;
        let last = query_scalar("SELECT MAX(written) FROM log_excerpts WHERE job = $1 AND written < $2");
        let last: Option<i64> = last.bind(from.key.0).bind(earliest.0).fetch_one(&mut *self.0).await?;
        let Some(last) = last else {
            self.move_log(from.key, into, None, now).await?;
            return self.delete_job(from.key).await;
        };
        self.move_log(from.key, into, Some(earliest..Time(i64::MAX)), now).await?;
        self.put_unreported(&from.job.id, &JobUpdate { ended: Some(Time(last)), ..from.job.run.clone() }, now).await?;
        Ok(())
    }

    /// Gives `into` the ruling on `from`, if that was made since `earliest` and `into` has none.
    pub(crate) async fn carry_ruling(&mut self, from: &StoredJob, into: JobKey, earliest: Time) -> Result<()> {
        let has_none = query("SELECT 1 FROM jobs WHERE key = $1 AND ruling IS NULL")
            .bind(into.0)
            .fetch_optional(&mut *self.0)
            .await?;
        match from.ruling.as_ref().filter(|ruling| ruling.time >= earliest && has_none.is_some()) {
            Some(ruling) => self.set_ruling(into, Some(ruling)).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn delete_job(&mut self, job: JobKey) -> Result<()> {
        for delete in [
            "DELETE FROM log_excerpts WHERE job = $1",
            "DELETE FROM earlier_output WHERE job = $1",
            "DELETE FROM line_ups WHERE job = $1",
            "DELETE FROM log_files WHERE job = $1",
            "DELETE FROM unread_logs WHERE job = $1",
            "DELETE FROM job_hosts WHERE job = $1",
            "DELETE FROM pods WHERE job = $1",
            "DELETE FROM pod_aliases WHERE job = $1",
            "DELETE FROM diagnoses WHERE job = $1",
            "DELETE FROM jobs WHERE key = $1",
        ] {
            query(delete).bind(job.0).execute(&mut *self.0).await?;
        }
        Ok(())
    }
}
