//! The tasks of job arrays.

use std::collections::{BTreeSet, HashMap};

use fabricwatch_core::model::{ArrayTask, Job, JobUpdate, MINUTE, Ruling, Time, Verdict, short_name};
use fabricwatch_core::verdict::array::Signature;
use sea_query::{Expr, ExprTrait};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, FromRow, Row, query};

use super::records::{IDS_PER_STATEMENT, stored_job};
use crate::database::rows::{fetch, select};
use crate::{JobKey, Result, Store, from_name, unpack};

/// One attempt of a task, with no more than an array's summary needs.
#[derive(Debug)]
pub struct TaskAttempt {
    pub key: JobKey,
    pub index: u64,
    pub attempt: u32,
    /// Only the times, exit code and state are filled in.
    pub run: JobUpdate,
    /// The verdict, after any admin's ruling.
    pub verdict: Option<Verdict>,
    /// Absent where no fault was found, since that is most of an array.
    pub summary: Option<String>,
    /// Present with `summary`.
    pub signature: Option<Signature>,
    pub ruling: Option<Ruling>,
}

/// The condition that a row of `jobs` is a task of this array. Both halves can use an index.
pub(crate) fn is_task_of(array: u64) -> String {
    // `:` sorts just after `9`, so this range matches every task index.
    let is_task = |column| format!("{column} >= '{array}_0' AND {column} < '{array}_:'");
    format!("({} OR array_task IS NULL AND {})", is_task("array_task"), is_task("id"))
}

fn task_attempt(row: &AnyRow) -> Result<Option<TaskAttempt>> {
    let Some(task) = ArrayTask::parse(&row.try_get::<String, _>(1)?) else { return Ok(None) };
    let signature = match (row.try_get::<Option<String>, _>(10)?, row.try_get::<Option<Vec<u8>>, _>(11)?) {
        (Some(json), _) => Some(serde_json::from_str(&json)?),
        // Schema 8 stored no signature, but the diagnosis has the facts.
        (None, Some(packed)) => Some(Signature::of(&unpack(&packed)?)),
        (None, None) => None,
    };
    Ok(Some(TaskAttempt {
        signature,
        key: JobKey(row.try_get(0)?),
        index: task.index,
        attempt: row.try_get::<i64, _>(2)? as u32,
        run: JobUpdate {
            started: Time(row.try_get(3)?),
            ended: row.try_get::<Option<i64>, _>(4)?.map(Time),
            exit_code: row.try_get::<Option<i64>, _>(5)?.map(|code| code as i32),
            state: row.try_get(6)?,
            ..JobUpdate::default()
        },
        verdict: row.try_get::<Option<String>, _>(7)?.map(from_name).transpose()?,
        summary: row.try_get(8)?,
        ruling: row.try_get::<Option<String>, _>(9)?.as_deref().map(serde_json::from_str).transpose()?,
    }))
}

impl Store {
    /// The task that started last. One that a scheduler reported is preferred, since it has a cluster and a user.
    pub async fn latest_task(&self, array: u64, cluster: Option<&str>) -> Result<Option<Job>> {
        let sql = format!(
            "SELECT * FROM jobs WHERE key = (SELECT key FROM jobs WHERE {} AND ($1 = 0 OR cluster = $2)
                 ORDER BY attempt = 0, started DESC LIMIT 1)",
            is_task_of(array)
        );
        let latest = query(AssertSqlSafe(sql)).bind(i64::from(cluster.is_some())).bind(cluster.unwrap_or_default());
        latest.fetch_optional(&self.readers).await?.map(|row| Ok(stored_job(&row)?.job)).transpose()
    }

    /// Every attempt of every task, in no order. Output that no scheduler reported has no cluster, and is included.
    pub async fn task_attempts(&self, array: u64, cluster: &str) -> Result<Vec<TaskAttempt>> {
        let sql = format!(
            "SELECT key, COALESCE(array_task, id), attempt, started, ended, exit_code, state,
                 COALESCE(ruled_verdict, verdict), CASE WHEN verdict <> 'no_fault_found' THEN summary END, ruling,
                    signature, CASE WHEN verdict <> 'no_fault_found' AND signature IS NULL THEN diagnosis END
             FROM jobs LEFT JOIN diagnoses ON job = key WHERE {} AND (cluster = $1 OR attempt = 0)",
            is_task_of(array)
        );
        let rows = query(AssertSqlSafe(sql)).bind(cluster).fetch_all(&self.readers).await?;
        tokio::task::spawn_blocking(move || rows.iter().filter_map(|row| task_attempt(row).transpose()).collect())
            .await?
    }

    /// The labels of the array tasks among these raw ids.
    pub async fn task_labels(&self, ids: BTreeSet<String>) -> Result<TaskLabels> {
        let mut labels = TaskLabels::default();
        for ids in Vec::from_iter(ids).chunks(IDS_PER_STATEMENT) {
            let mut tasks = select("id, array_task, nodes, started, ended", "jobs");
            tasks.and_where(Expr::col("id").is_in(ids)).and_where(Expr::col("array_task").is_not_null());
            for row in fetch(&mut *self.readers.acquire().await?, &tasks).await? {
                let (id, label, nodes, started, ended): (String, String, String, i64, Option<i64>) =
                    FromRow::from_row(&row)?;
                let (nodes, started, ended) = (nodes.parse()?, Time(started), ended.map(Time));
                let run = JobUpdate { array_task: Some(label), nodes, started, ended, ..JobUpdate::default() };
                labels.0.entry(id).or_default().push(run);
            }
        }
        Ok(labels)
    }
}

/// Maps raw job ids to array task labels, since agents know a process's job only by its raw id.
#[derive(Default)]
pub struct TaskLabels(HashMap<String, Vec<JobUpdate>>);

impl TaskLabels {
    /// Ids repeat across clusters and over time, so the task must have run on that host then.
    pub fn of(&self, id: Option<&str>, host: &str, time: Time) -> Option<String> {
        let ran_there = |run: &&JobUpdate| {
            let is_on_host = run.nodes.iter().any(|node| short_name(&node) == short_name(host));
            is_on_host && run.span(time).widened(MINUTE, MINUTE).contains(time)
        };
        self.0.get(id?)?.iter().find(ran_there)?.array_task.clone()
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::{Confidence, Suspect};
    use fabricwatch_core::verdict::Diagnosis;

    use super::*;

    #[tokio::test]
    async fn a_diagnosis_that_was_stored_with_no_signature_gets_the_same_one() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&crate::testing::fresh(folder.path()).await).await.unwrap();
        let mut writing = store.write().await.unwrap();
        writing.put_job("", "9_1", &JobUpdate::default(), Time(0)).await.unwrap();
        writing.commit().await.unwrap();
        let mut diagnosis = Diagnosis::new(Verdict::Node, Confidence::High, "");
        diagnosis.suspects.push(Suspect::Host { name: "n1".into() });
        let job = crate::jobs::queue::tests::claim(&store, Time(0)).await.remove(0);
        let review = crate::Review::of(&job, (&diagnosis, None), Time(0), false, job.schedule).unwrap();
        store.save_reviews(vec![review]).await.unwrap();
        let stored = async || store.task_attempts(9, "").await.unwrap().remove(0).signature;
        assert_eq!(stored().await, Some(Signature::of(&diagnosis)));

        let mut writing = store.write().await.unwrap();
        query("UPDATE diagnoses SET signature = NULL").execute(&mut *writing.0).await.unwrap();
        writing.commit().await.unwrap();
        assert_eq!(stored().await, Some(Signature::of(&diagnosis)));
    }
}
