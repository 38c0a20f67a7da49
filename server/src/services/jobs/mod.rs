//! Jobs: finding one, keeping its output, and diagnosing it.

pub mod arrays;
mod attempts;
pub mod bug_report;
mod diagnose;
pub mod dropped_files;
mod evidence;
pub mod loose_log;
pub mod pods;
mod report_queue;
pub mod reports;
mod review;
pub mod ruling;
mod sources;
mod urgency;
mod views;
mod visible;

pub use attempts::earlier;
pub use diagnose::Findings;
pub use evidence::{UnaskedEvidence, follow_evidence};
use fabricwatch_store::{Store, StoredJob};
pub use report_queue::ReportQueue;
use serde::Deserialize;
pub use urgency::{NEWS_WITHIN, note_uptime};
use utoipa::IntoParams;
pub use views::{HostLinks, Views, diagnosis, view};
pub use visible::Visible;

use crate::services::{ServiceError, ServiceResult};
pub use review::{Reviewer, review};

/// Chooses among the jobs that share an id.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Choice {
    /// The cluster, where several use the same job ids. If absent, `attempt` prefers a job with no cluster.
    pub cluster: Option<String>,
    /// Which attempt of a job that was requeued; the latest if absent.
    pub attempt: Option<u32>,
}

impl Choice {
    /// The latest attempt that fits. The address of a job with no cluster gives its attempt alone, so that job comes first.
    fn among(&self, attempts: impl IntoIterator<Item = StoredJob>) -> Option<StoredJob> {
        let fitting = attempts.into_iter().filter(|stored| {
            let is_cluster = self.cluster.as_ref().is_none_or(|cluster| *cluster == stored.job.cluster);
            is_cluster && self.attempt.is_none_or(|attempt| attempt == stored.job.attempt)
        });
        fitting.min_by_key(|stored| self.attempt.is_some() && !stored.job.cluster.is_empty())
    }
}

pub async fn find(store: &Store, id: &str, choice: &Choice) -> anyhow::Result<Option<StoredJob>> {
    Ok(choice.among(store.attempts(id).await?))
}

pub async fn require(store: &Store, id: &str, choice: &Choice) -> ServiceResult<StoredJob> {
    match find(store, id, choice).await? {
        Some(job) => Ok(job),
        None if store.attempts(id).await?.is_empty() => {
            Err(ServiceError::not_found(format!("there is no job {id:?}: nothing has reported it")))
        }
        None => Err(ServiceError::not_found(format!("job {id:?} has no such cluster or attempt"))),
    }
}
