//! A job array: how its tasks ended, and the way to those that failed.

use askama::Template;
use fabricwatch_core::model::{Job, Outcome, Span, Verdict};

use crate::{Frame, JobRow, Paging, words};

/// Scattered failures in a large array take tens of kilobytes to list.
const LONGEST_RANGES: usize = 60;

#[derive(Template)]
#[template(path = "array.html")]
pub struct ArrayPage {
    pub frame: Frame,
    pub id: u64,
    /// The last task to start.
    pub latest: Job,
    pub span: Span,
    /// How many tasks have each outcome that occurs.
    pub outcomes: Vec<(Outcome, usize)>,
    /// How many tasks ran more than once.
    pub requeued: usize,
    /// The first few of `cause_count`.
    pub causes: Vec<CauseRow>,
    pub cause_count: usize,
    /// Says which tasks `jobs` is a page of.
    pub title: String,
    pub jobs: Vec<JobRow>,
    pub paging: Paging,
}

/// Tasks that ended alike.
pub struct CauseRow {
    pub verdict: Option<Verdict>,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    /// The summary of the task with the index `first`.
    pub summary: Option<String>,
    pub tasks: usize,
    pub first: u64,
    pub first_attempt: u32,
    /// Their indexes, as `3,7-9`.
    pub ranges: String,
}

impl CauseRow {
    fn ending(&self) -> String {
        words::ending(self.outcome, self.exit_code)
    }

    /// Cut between two ranges, so that no index is shown in part.
    fn short_ranges(&self) -> String {
        let start = self.ranges.get(..LONGEST_RANGES).and_then(|start| start.rsplit_once(','));
        start.map_or_else(|| self.ranges.clone(), |(whole, _)| format!("{whole},…"))
    }
}

impl ArrayPage {
    fn task_count(&self) -> usize {
        self.outcomes.iter().map(|(_, count)| count).sum()
    }

    fn tone(&self, outcome: &Outcome) -> &'static str {
        match outcome {
            Outcome::Succeeded => "ok",
            _ if outcome.is_failure() => "failed",
            _ => "none",
        }
    }

    fn list_url(&self, tasks: &str) -> String {
        self.frame.with(&[("tasks", tasks), ("like", ""), ("page", "")]) + "#tasks"
    }

    fn cause_url(&self, cause: &CauseRow) -> String {
        self.frame.with(&[("like", &cause.first.to_string()), ("tasks", ""), ("page", "")]) + "#tasks"
    }

    fn first_task_url(&self, cause: &CauseRow) -> String {
        // A task that no scheduler reported is attempt 0, and has no cluster.
        let cluster = if cause.first_attempt == 0 { "" } else { &self.latest.cluster };
        self.frame.attempt_url(&format!("{}_{}", self.id, cause.first), cluster, cause.first_attempt)
    }

    fn user_url(&self) -> String {
        self.frame.url("/jobs", &[("user", &self.latest.run.user), ("range", "30d")])
    }
}
