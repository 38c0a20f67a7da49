//! Stores many job reports to a statement, since the tasks of an array end by the thousand.

use std::collections::{BTreeSet, HashMap};

use anyhow::Context;
use fabricwatch_core::model::{Job, JobReport, JobUpdate, Time};
use sqlx::{AssertSqlSafe, query};

use super::records::{JOB_COLUMNS, stored_job};
use crate::database::rows::{ROWS_PER_STATEMENT, Values};
use crate::{Result, StoredJob, WriteTransaction};

const COLUMNS: &str = "cluster, id, attempt, name, username, nodes, started, ended, exit_code, simulated, review_at,
    state, array_task, steps, gpus, workload";

const UPDATE: &str =
    "ON CONFLICT (id, cluster, attempt) DO UPDATE SET name = excluded.name, username = excluded.username,
    started = excluded.started, ended = COALESCE(excluded.ended, jobs.ended),
    nodes = CASE WHEN excluded.state IS NULL AND jobs.state IS NOT NULL THEN jobs.nodes ELSE excluded.nodes END,
    exit_code = COALESCE(excluded.exit_code, jobs.exit_code), simulated = excluded.simulated,
    state = COALESCE(excluded.state, jobs.state), array_task = COALESCE(excluded.array_task, jobs.array_task),
    steps = CASE WHEN excluded.steps = '[]' OR (excluded.ended IS NULL AND jobs.ended IS NOT NULL)
        THEN jobs.steps ELSE excluded.steps END,
    gpus = COALESCE(excluded.gpus, jobs.gpus), workload = COALESCE(excluded.workload, jobs.workload),
    review_at = excluded.review_at, revision = jobs.revision + 1";

pub(super) struct Attempt<'a> {
    pub cluster: &'a str,
    pub id: &'a str,
    pub number: u32,
    pub run: &'a JobUpdate,
}

/// The job's id, and its name as an array task or else its id again.
pub(super) fn names<'a>(id: &'a str, run: &'a JobUpdate) -> [&'a str; 2] {
    [id, run.array_task.as_deref().unwrap_or(id)]
}

/// The attempt to write, if the report changes no other: it is of a known attempt, or nothing is known of its job.
pub(super) fn sole_attempt<'a>(
    cluster: &'a str,
    id: &'a str,
    run: &'a JobUpdate,
    known: &[StoredJob],
) -> Option<Attempt<'a>> {
    let is_own = |job: &Job| !job.is_unreported_by_scheduler() && job.cluster == cluster && job.id == id;
    let holds_output = |job: &Job| {
        let is_named = |name: &str| job.id.starts_with(name) || job.run.array_task.as_deref() == Some(name);
        job.is_unreported_by_scheduler() && names(id, run).into_iter().any(is_named)
    };
    let mut jobs = known.iter().map(|it| &it.job);
    let number = match jobs.clone().find(|job| is_own(job) && job.run.started == run.started) {
        Some(same) => same.attempt,
        None if jobs.any(|job| is_own(job) || holds_output(job)) => return None,
        None => 1,
    };
    Some(Attempt { cluster, id, number, run })
}

/// How many of the first reports fit in a statement. Two reports of one job do not.
fn group_length(reports: &[JobReport]) -> usize {
    let mut taken = BTreeSet::new();
    let is_new = |report: &&JobReport| {
        BTreeSet::from(names(&report.id, &report.run)).into_iter().all(|name| taken.insert(name.to_owned()))
    };
    reports.iter().take(ROWS_PER_STATEMENT).take_while(is_new).count()
}

/// Each name is bound with the first and last id of its namesakes. SQLite would scan the table for many terms
/// joined by OR, and also for `attempt = 0`.
fn select_named(names: usize) -> String {
    let rows = Vec::from_iter((0..names).map(|at| format!("(${}, ${}, ${})", 3 * at + 1, 3 * at + 2, 3 * at + 3)));
    let keys = ["id = named", "array_task = named", "id BETWEEN least_id AND most_id AND attempt < 1"]
        .map(|condition| format!("SELECT key FROM wanted CROSS JOIN jobs WHERE {condition}"));
    format!(
        "WITH wanted (named, least_id, most_id) AS (VALUES {})
         SELECT {JOB_COLUMNS} FROM jobs WHERE key IN ({}) ORDER BY started DESC, attempt DESC",
        rows.join(", "),
        keys.join(" UNION ALL ")
    )
}

impl WriteTransaction {
    /// As [`WriteTransaction::put_job`] for each report in turn.
    pub async fn put_jobs(&mut self, mut reports: &[JobReport], now: Time) -> Result<Vec<StoredJob>> {
        let mut stored = Vec::with_capacity(reports.len());
        while let Some(group) = reports.split_off(..group_length(reports)).filter(|group| !group.is_empty()) {
            let known = self.jobs_named(&Vec::from_iter(group.iter().flat_map(|it| names(&it.id, &it.run)))).await?;
            let sole = Vec::from_iter(group.iter().map(|it| sole_attempt(&it.cluster, &it.id, &it.run, &known)));
            let is_sole = Vec::from_iter(sole.iter().map(Option::is_some));
            let mut written = self.write_attempts(&Vec::from_iter(sole.into_iter().flatten()), now).await?.into_iter();
            for (JobReport { cluster, id, run }, is_sole) in group.iter().zip(is_sole) {
                match is_sole {
                    true => stored.extend(written.next()),
                    false => stored.push(self.put_job(cluster, id, run, now).await?),
                }
            }
        }
        Ok(stored)
    }

    /// Adds or updates each attempt, and returns them in the same order.
    pub(super) async fn write_attempts(&mut self, attempts: &[Attempt<'_>], now: Time) -> Result<Vec<StoredJob>> {
        let mut rows = Vec::new();
        for &Attempt { cluster, id, number, run } in attempts {
            let row = rows.push_mut(Values::default()).add(cluster).add(id).add(i64::from(number));
            row.add(&run.name).add(&run.user).add(run.nodes.to_string()).add(run.started.0);
            row.add(run.ended.map(|time| time.0)).add(run.exit_code.map(i64::from)).add(i64::from(run.simulated));
            row.add(now.0).add(run.state.clone()).add(run.array_task.clone()).add(serde_json::to_string(&run.steps)?);
            row.add(run.gpus.map(i64::from)).add(run.kubernetes.as_ref().map(serde_json::to_string).transpose()?);
        }
        let mut by_name = HashMap::new();
        for row in self.insert("jobs", COLUMNS, rows, &format!("{UPDATE} RETURNING {JOB_COLUMNS}")).await? {
            let stored = stored_job(&row)?;
            by_name.insert(stored.job.id.clone(), stored);
        }
        let written = attempts.iter().map(|attempt| by_name.remove(attempt.id).context("a job was not stored"));
        let written = written.collect::<Result<Vec<_>>>()?;
        self.index_hosts(&written).await?;
        Ok(written)
    }

    /// Locks and returns the attempts that have one of these ids or are one of these tasks, the latest first. With them
    /// come the jobs of other files whose names gave one, as [`Job::namesake_id`] names them.
    pub(super) async fn jobs_named(&mut self, names: &[&str]) -> Result<Vec<StoredJob>> {
        let names = Vec::from_iter(BTreeSet::from_iter(names.iter().copied()));
        self.lock_attempts(&names).await?;
        let mut named = query(AssertSqlSafe(select_named(names.len())));
        for name in names {
            let tagged = |tag| if Job::is_number(name) { Job::namesake_id(name, tag) } else { name.to_owned() };
            named = named.bind(name).bind(tagged(0)).bind(tagged(u32::MAX));
        }
        named.fetch_all(&mut *self.0).await?.iter().map(stored_job).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;

    /// Few ids and starts, so that repeats, requeues, late reports and output from before the report all occur.
    fn report(random: &mut fastrand::Rng) -> JobReport {
        let (id, started) = (random.u32(1..60), Time(1000 * random.i64(1..4)));
        let run = JobUpdate {
            nodes: format!("n{}", random.u8(1..4)).parse().unwrap(),
            started,
            ended: random.bool().then_some(started + 500),
            state: random.bool().then(|| "FAILED".into()),
            array_task: (id % 2 == 0).then(|| format!("100_{id}")),
            ..JobUpdate::default()
        };
        JobReport { cluster: ["", "a"][random.usize(..2)].into(), id: id.to_string(), run }
    }

    async fn all_jobs(reports: &[JobReport], at_once: bool) -> (Vec<Job>, Vec<Job>, Vec<(String, i64, String)>) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&crate::testing::fresh(folder.path()).await).await.unwrap();
        let (mut writing, mut answers, now) = (store.write().await.unwrap(), Vec::new(), Time(5000));
        for id in ["3", "100_4", "5~0000002a", "41"] {
            let run = JobUpdate { started: Time(1100), ended: Some(Time(1200)), ..JobUpdate::default() };
            writing.put_unreported(id, &run, now).await.unwrap();
        }
        if at_once {
            answers = writing.put_jobs(reports, now).await.unwrap();
        }
        for JobReport { cluster, id, run } in reports.iter().filter(|_| !at_once) {
            answers.push(writing.put_job(cluster, id, run, now).await.unwrap());
        }
        let jobs = sqlx::query("SELECT * FROM jobs ORDER BY id, cluster, attempt").fetch_all(&mut *writing.0).await;
        let hosts = sqlx::query_as("SELECT id, attempt, host FROM job_hosts JOIN jobs ON job = key ORDER BY 1, 2, 3");
        (
            answers.into_iter().map(|it| it.job).collect(),
            jobs.unwrap().iter().map(|row| stored_job(row).unwrap().job).collect(),
            hosts.fetch_all(&mut *writing.0).await.unwrap(),
        )
    }

    #[tokio::test]
    async fn sqlite_finds_a_groups_jobs_by_index() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&format!("sqlite://{}/jobs.db", folder.path().display())).await.unwrap();
        let explain = query(AssertSqlSafe(format!("EXPLAIN QUERY PLAN {}", select_named(2 * ROWS_PER_STATEMENT))));
        let steps = explain.fetch_all(&store.readers).await.unwrap();
        let mut steps = Vec::from_iter(steps.iter().map(|row| sqlx::Row::get::<String, _>(row, "detail")));
        steps.retain(|step| step.contains(" jobs"));
        assert!(
            steps.len() == 4 && steps.iter().all(|it| it.starts_with("SEARCH") && !it.contains("AUTO")),
            "{steps:?}"
        );
    }

    #[tokio::test]
    async fn many_reports_at_once_are_stored_as_they_would_be_in_turn() {
        for seed in 0..3 {
            let mut random = fastrand::Rng::with_seed(seed);
            let reports = Vec::from_iter((0..200).map(|_| report(&mut random)));
            let in_turn = all_jobs(&reports, false).await;
            assert!(
                in_turn.1.iter().any(|job| job.attempt == 2)
                    && in_turn.1.iter().all(|job| job.id != "3" || job.attempt > 0)
            );
            assert_eq!(all_jobs(&reports, true).await, in_turn, "seed {seed}");
        }
    }
}
