//! The pods of jobs that Kubernetes ran.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_core::model::{PodLog, PodRun, Span, Time};
use sea_query::{Expr, ExprTrait};
use sqlx::{Row, query, query_scalar};

use super::records::stored_job;
use crate::database::rows::{Rows, fetch, select};
use crate::{JobKey, Result, Store, StoredJob, WriteTransaction};

impl Store {
    /// An attempt's runs, by their start.
    pub async fn pods(&self, job: JobKey) -> Result<Vec<PodRun>> {
        let runs = query_scalar("SELECT run FROM pods WHERE job = $1 ORDER BY uid, container, restarts").bind(job.0);
        let runs: Vec<String> = runs.fetch_all(&self.readers).await?;
        let mut runs = runs.iter().map(|run| Ok(serde_json::from_str(run)?)).collect::<Result<Vec<PodRun>>>()?;
        runs.sort_by_key(|run| run.started);
        Ok(runs)
    }

    /// By UID, the id of the job of each of these pods that has one.
    pub async fn jobs_of_pods(&self, uids: &[String]) -> Result<BTreeMap<String, String>> {
        let mut found = select("uid, id", "pods");
        found.distinct().inner_join("jobs", Expr::col("job").equals("key")).and_where(Expr::col("uid").is_in(uids));
        let rows = fetch(&mut *self.readers.acquire().await?, &found).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    /// The latest attempts that ran in `span` and had a pod with this name or address.
    pub async fn jobs_with_pod(&self, alias: &str, span: Span, most: u32) -> Result<Vec<StoredJob>> {
        let found = query(
            "SELECT jobs.* FROM pod_aliases JOIN jobs ON job = key
             WHERE alias = $1 AND (ended IS NULL OR ended >= $2) AND started <= $3 ORDER BY job DESC LIMIT $4",
        );
        let found = found.bind(alias).bind(span.from.0).bind(span.to.0).bind(i64::from(most));
        found.fetch_all(&self.readers).await?.iter().map(stored_job).collect()
    }

    pub async fn running_kubernetes_jobs(&self) -> Result<Vec<StoredJob>> {
        let running = query("SELECT * FROM jobs WHERE ended IS NULL AND workload IS NOT NULL");
        running.fetch_all(&self.readers).await?.iter().map(stored_job).collect()
    }

    /// The paths of the files that agents have followed for a job.
    pub async fn followed_paths(&self, job: JobKey) -> Result<Vec<String>> {
        Ok(query_scalar("SELECT DISTINCT path FROM log_files WHERE job = $1")
            .bind(job.0)
            .fetch_all(&self.readers)
            .await?)
    }
}

impl WriteTransaction {
    /// Makes `runs` the attempt's runs, where `stored` were.
    pub async fn put_pods(&mut self, job: JobKey, stored: &[PodRun], runs: &[PodRun]) -> Result<()> {
        let mut stale: BTreeMap<_, _> = stored.iter().map(|run| (run.key(), run)).collect();
        let update = "ON CONFLICT (job, uid, container, restarts) DO UPDATE SET run = excluded.run";
        let (mut rows, mut aliases) =
            (Rows::new("pods", "job, uid, container, restarts, run", update), BTreeSet::new());
        for run in runs.iter().filter(|run| stale.remove(&run.key()) != Some(run)) {
            let json = serde_json::to_string(run)?;
            rows.row().add(job.0).add(&run.uid).add(&run.container).add(i64::from(run.restarts)).add(json);
            aliases.extend(run.aliases());
        }
        self.insert_all(rows).await?;
        let mut rows = Rows::new("pod_aliases", "job, alias", "ON CONFLICT DO NOTHING");
        aliases.into_iter().for_each(|alias| _ = rows.row().add(job.0).add(alias));
        self.insert_all(rows).await?;
        for (uid, container, restarts) in stale.into_keys() {
            let delete = query("DELETE FROM pods WHERE job = $1 AND uid = $2 AND container = $3 AND restarts = $4");
            delete.bind(job.0).bind(uid).bind(container).bind(i64::from(restarts)).execute(&mut *self.0).await?;
        }
        Ok(())
    }

    /// The latest attempt that has this run or, if none has yet, this pod.
    pub async fn job_of_pod_log(&mut self, log: PodLog<'_>) -> Result<Option<StoredJob>> {
        let found = query(
            "SELECT jobs.* FROM pods JOIN jobs ON job = key WHERE uid = $1
             ORDER BY CASE WHEN container = $2 AND restarts = $3 THEN 0 ELSE 1 END, started DESC LIMIT 1",
        );
        let found = found.bind(log.uid).bind(log.container).bind(i64::from(log.restarts));
        found.fetch_optional(&mut *self.0).await?.as_ref().map(stored_job).transpose()
    }

    /// Gives the attempt `to` the logs that `from` has of runs for which `has_moved` holds.
    pub async fn move_pod_logs(
        &mut self,
        from: JobKey,
        to: JobKey,
        has_moved: impl Fn(PodLog) -> bool,
        now: Time,
    ) -> Result<()> {
        let sources = query_scalar("SELECT DISTINCT source FROM log_files WHERE job = $1").bind(from.0);
        let sources: Vec<String> = sources.fetch_all(&mut *self.0).await?;
        for source in sources.iter().filter(|source| PodLog::parse(source).is_some_and(&has_moved)) {
            for update in [
                "UPDATE log_excerpts SET job = $2 WHERE job = $1 AND source = $3",
                "UPDATE log_files SET job = $2 WHERE job = $1 AND source = $3",
            ] {
                query(update).bind(from.0).bind(to.0).bind(source).execute(&mut *self.0).await?;
            }
        }
        self.recount_logs(from, to, false, now).await
    }
}
