//! How the earlier attempts of a requeued job ended.

use fabricwatch_core::model::{Job, JobSummary, Outcome};
use fabricwatch_store::StoredJob;

use super::diagnosis;
use crate::services::App;

const MOST_ATTEMPTS: usize = 10;

pub struct Earlier {
    /// The latest few, oldest first. Each has a verdict.
    pub listed: Vec<JobSummary>,
    pub omitted: usize,
    /// A later attempt of the same job has started.
    pub was_rerun: bool,
}

/// `attempts` are the jobs that share an id with `job`, the latest first.
pub async fn earlier(app: &std::sync::Arc<App>, job: &Job, attempts: &[StoredJob]) -> anyhow::Result<Earlier> {
    let is_before = |other: &&StoredJob| {
        (&other.job.cluster, &other.job.id) == (&job.cluster, &job.id) && (1..job.attempt).contains(&other.job.attempt)
    };
    let all: Vec<_> = attempts.iter().filter(is_before).take_while(|other| is_same_work(&other.job, job)).collect();
    let shown = &all[..all.len().min(MOST_ATTEMPTS)];
    let mut listed = app.store.job_summaries(&Vec::from_iter(shown.iter().map(|stored| stored.key))).await?;
    listed.sort_by_key(|listed| listed.job.attempt);
    for listed in listed.iter_mut().filter(|listed| listed.confidence.is_none()) {
        let Some(stored) = shown.iter().find(|stored| stored.job.attempt == listed.job.attempt) else { continue };
        let found = diagnosis(app, stored).await?;
        (listed.verdict, listed.confidence) = (Some(found.verdict), Some(found.confidence));
        listed.summary = Some(found.summary);
    }
    let is_next = |other: &Job| (&other.cluster, &other.id, other.attempt) == (&job.cluster, &job.id, job.attempt + 1);
    let was_rerun = attempts.iter().any(|other| is_next(&other.job) && is_same_work(job, &other.job));
    Ok(Earlier { was_rerun, listed, omitted: all.len() - shown.len() })
}

/// Whether both are attempts of one job. Ids are reused, and a ticket must not show another user's job. An interrupted
/// job may have been renamed.
fn is_same_work(earlier: &Job, job: &Job) -> bool {
    let was_interrupted = matches!(earlier.run.outcome(), Outcome::Requeued | Outcome::Preempted | Outcome::NodeFailed);
    earlier.run.user == job.run.user
        && (earlier.run.name == job.run.name || was_interrupted && !job.run.user.is_empty())
}
