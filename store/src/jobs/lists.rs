//! Lists of jobs, filtered.

use std::collections::{HashMap, HashSet};

use fabricwatch_core::model::{Hostlist, JobSummary, Outcome, Span, Verdict, short_name};
use serde::Deserialize;
use sqlx::any::AnyArguments;
use sqlx::query;
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe, Row};
use utoipa::ToSchema;

use super::arrays::is_task_of;
use super::outcomes::has_outcome;
use super::records::job_summary;
use crate::{JobKey, Listing, Page, Result, Store};

/// A job must meet every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    /// The verdict, after any admin's ruling.
    pub verdict: Option<Verdict>,
    /// The user's name, in any letter case.
    pub user: Option<String>,
    /// A part of the job's name, whatever the letter case.
    pub program: Option<String>,
    /// The job ran on any of these hosts.
    pub hosts: Option<Hostlist>,
    pub state: Option<JobState>,
    /// The job is a task of this array.
    pub array: Option<u64>,
    /// The job ran at some time in this span.
    pub during: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running,
    Stalled,
    Failed,
    Completed,
    Cancelled,
    Preempted,
    Requeued,
    Ended,
}

impl JobState {
    pub(crate) fn condition(self) -> String {
        let is = |wanted| has_outcome(|outcome| outcome == wanted);
        match self {
            // `ended IS NULL` is there so that an index can be used.
            JobState::Running => format!("ended IS NULL AND {}", is(Outcome::Running)),
            JobState::Stalled => r#"ended IS NULL AND activity LIKE '%"state":"stalled"%'"#.into(),
            JobState::Failed => has_outcome(Outcome::is_failure),
            JobState::Completed => is(Outcome::Succeeded),
            JobState::Cancelled => is(Outcome::Cancelled),
            JobState::Preempted => is(Outcome::Preempted),
            JobState::Requeued => is(Outcome::Requeued),
            JobState::Ended => "ended IS NOT NULL".into(),
        }
    }
}

const JOBS: &str = "jobs LEFT JOIN diagnoses ON job = key";
const SUMMARY: &str = "jobs.*, verdict, confidence, summary, activity";
const ORDER: &str = "ORDER BY ended DESC NULLS FIRST, key DESC";

impl JobFilter {
    /// Builds a query with every condition except `hosts`, since SQL cannot expand a hostlist.
    fn select(&self, columns: &str, tail: &str) -> Query<'static, Any, AnyArguments> {
        let state = self.state.map_or("1 = 1".into(), JobState::condition);
        let array = self.array.map_or("1 = 1".into(), is_task_of);
        let sql = format!(
            "SELECT {columns} FROM {JOBS}
             WHERE ($1 = '' OR COALESCE(ruled_verdict, verdict) = $1) AND ($2 = '' OR LOWER(username) = $2)
                 AND ($3 = '' OR REPLACE(LOWER(name), $3, '') <> LOWER(name))
                 AND (ended >= $4 OR ended IS NULL) AND started <= $5 AND {state} AND {array} {tail}"
        );
        query(AssertSqlSafe(sql))
            .bind(self.verdict.map_or("", Verdict::as_str))
            .bind(self.user.as_deref().unwrap_or_default().to_ascii_lowercase())
            .bind(self.program.as_deref().unwrap_or_default().to_ascii_lowercase())
            .bind(self.during.map_or(i64::MIN, |span| span.from.0))
            .bind(self.during.map_or(i64::MAX, |span| span.to.0))
    }
}

impl Store {
    pub async fn job_summaries(&self, keys: &[JobKey]) -> Result<Vec<JobSummary>> {
        let keys: String = keys.iter().map(|key| format!(", {}", key.0)).collect();
        let sql = format!("SELECT {SUMMARY} FROM {JOBS} WHERE key IN (NULL{keys}) {ORDER}");
        query(AssertSqlSafe(sql)).fetch_all(&self.readers).await?.iter().map(job_summary).collect()
    }

    /// Running jobs first, and then by their end, newest first.
    pub async fn jobs_where(&self, filter: &JobFilter, page: Page) -> Result<Listing<JobSummary>> {
        let mut reading = self.read().await?;
        let (total, rows) = match filter.hosts.clone() {
            None => {
                let total: i64 = filter.select("COUNT(*)", "").fetch_one(&mut *reading.0).await?.try_get(0)?;
                let tail = format!("{ORDER} LIMIT {} OFFSET {}", page.limit, page.offset);
                (total as usize, filter.select(SUMMARY, &tail).fetch_all(&mut *reading.0).await?)
            }
            Some(hosts) => {
                let all = filter.select("key, nodes", ORDER).fetch_all(&mut *reading.0).await?;
                let all = all.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect::<Result<_>>()?;
                let keys = tokio::task::spawn_blocking(move || keys_on(&hosts, all)).await?;
                let Listing { total, items } = page.of(keys, |key| format!(", {key}"));
                let sql = format!("SELECT {SUMMARY} FROM {JOBS} WHERE key IN (NULL{}) {ORDER}", items.concat());
                (total, query(AssertSqlSafe(sql)).fetch_all(&mut *reading.0).await?)
            }
        };
        Ok(Listing { total, items: rows.iter().map(job_summary).collect::<Result<_>>()? })
    }
}

/// The keys of the jobs whose hostlist has any of `hosts`, with or without a domain.
fn keys_on(hosts: &Hostlist, jobs: Vec<(i64, String)>) -> Vec<i64> {
    let wanted: HashSet<String> = hosts.iter().map(|host| short_name(&host)).collect();
    let has_any = |text: &String| {
        text.parse::<Hostlist>().is_ok_and(|nodes| {
            match text.contains('.') || nodes.len() < wanted.len() * text.len() {
                true => nodes.iter().any(|node| wanted.contains(&short_name(&node))),
                false => wanted.iter().any(|host| nodes.contains(host)),
            }
        })
    };
    let mut known = HashMap::new();
    jobs.into_iter().filter_map(|(key, nodes)| known.entry(nodes).or_insert_with_key(has_any).then_some(key)).collect()
}
