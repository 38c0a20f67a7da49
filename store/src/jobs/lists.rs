//! Lists of jobs, filtered.

use std::collections::{HashMap, HashSet};

use fabricwatch_core::model::Owner;
use fabricwatch_core::model::{Hostlist, JobSummary, Outcome, Span, Verdict, short_name};
use sea_query::{Expr, ExprTrait, NullOrdering, Order, SelectStatement};
use serde::Deserialize;
use sqlx::Row;
use utoipa::ToSchema;

use super::arrays::is_task_of;
use super::outcomes::has_outcome;
use super::records::{JOB_COLUMNS, job_summary};
use crate::database::rows::{fetch, select};
use crate::{JobKey, Listing, Page, Result, Store};

/// A job must meet every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct JobFilter {
    pub owner: Option<Owner>,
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
    Hung,
    Slowed,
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
            JobState::Hung => r#"ended IS NULL AND activity LIKE '%"state":"hung"%'"#.into(),
            JobState::Slowed => "slowed IS NOT NULL".into(),
            JobState::Failed => has_outcome(Outcome::is_failure),
            JobState::Completed => is(Outcome::Succeeded),
            JobState::Cancelled => is(Outcome::Cancelled),
            JobState::Preempted => is(Outcome::Preempted),
            JobState::Requeued => is(Outcome::Requeued),
            JobState::Ended => "ended IS NOT NULL".into(),
        }
    }
}

fn summary_columns() -> String {
    format!("{JOB_COLUMNS}, verdict, confidence, summary, activity")
}

/// Every job with its diagnosis, running jobs first, and then by their end, newest first.
fn all_jobs(columns: &str) -> SelectStatement {
    let mut jobs = select(columns.to_owned(), "jobs");
    jobs.left_join("diagnoses", Expr::col("job").equals("key"));
    jobs.order_by_with_nulls("ended", Order::Desc, NullOrdering::First).order_by("key", Order::Desc).take()
}

/// `Owner::owns` in SQL.
fn is_owned_by(owner: &Owner) -> Expr {
    let is_any = |names: &[String]| Expr::col("username").is_in(names.iter().filter(|name| !name.is_empty()).cloned());
    let of_user = Expr::col("workload").is_null().and(is_any(owner.user.as_slice()));
    let of_user = owner.cluster.iter().fold(of_user, |own, cluster| own.and(Expr::col("cluster").eq(cluster)));
    of_user.or(Expr::col("workload").is_not_null().and(is_any(&owner.namespaces)))
}

impl JobFilter {
    /// Has every condition except `hosts`, since SQL cannot expand a hostlist.
    fn select(&self, columns: &str) -> SelectStatement {
        let name_has = |part: &String| {
            Expr::cust_with_values("REPLACE(LOWER(name), $1, '') <> LOWER(name)", [part.to_ascii_lowercase()])
        };
        let ran_in = |span: Span| {
            Expr::col("ended")
                .gte(span.from.0)
                .or(Expr::col("ended").is_null())
                .and(Expr::col("started").lte(span.to.0))
        };
        all_jobs(columns)
            .and_where_option(
                self.verdict.map(|verdict| Expr::cust("COALESCE(ruled_verdict, verdict)").eq(verdict.as_str())),
            )
            .and_where_option(
                self.user.as_ref().map(|user| Expr::cust("LOWER(username)").eq(user.to_ascii_lowercase())),
            )
            .and_where_option(self.owner.as_ref().map(is_owned_by))
            .and_where_option(self.program.as_ref().map(name_has))
            .and_where_option(self.during.map(ran_in))
            .and_where_option(self.state.map(|state| Expr::cust(state.condition())))
            .and_where_option(self.array.map(|array| Expr::cust(is_task_of(array))))
            .take()
    }
}

impl Store {
    pub async fn job_summaries(&self, keys: &[JobKey]) -> Result<Vec<JobSummary>> {
        // The keys are written out, since there may be more of them than parameters are allowed.
        let chosen = all_jobs(&summary_columns())
            .and_where(Expr::col("key").is_in(keys.iter().map(|key| Expr::Constant(key.0.into()))))
            .take();
        fetch(&mut *self.readers.acquire().await?, &chosen).await?.iter().map(job_summary).collect()
    }

    /// Running jobs first, and then by their end, newest first.
    pub async fn jobs_where(&self, filter: &JobFilter, page: Page) -> Result<Listing<JobSummary>> {
        let Some(hosts) = filter.hosts.clone() else {
            return self.list(filter.select(&summary_columns()), page, job_summary).await;
        };
        let all = fetch(&mut *self.readers.acquire().await?, &filter.select("key, nodes")).await?;
        let all = all.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect::<Result<_>>()?;
        let Listing { total, items } =
            page.of(tokio::task::spawn_blocking(move || keys_on(&hosts, all)).await?, JobKey);
        Ok(Listing { total, items: self.job_summaries(&items).await? })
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
