//! The jobs that a caller may see. Every route that the `user` role can reach gets its jobs here.

use fabricwatch_core::model::{Job, JobSummary, Owner};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_store::{JobFilter, Listing, Page, StoredJob};

use super::Choice;
use crate::services::access::Caller;
use crate::services::{App, ServiceError, ServiceResult};

pub struct Visible {
    /// `None` if all jobs are visible.
    owner: Option<Owner>,
}

impl From<&Caller> for Visible {
    fn from(caller: &Caller) -> Visible {
        Visible { owner: caller.owner.clone() }
    }
}

impl Visible {
    pub fn is_limited(&self) -> bool {
        self.owner.is_some()
    }

    /// Another's job gets the same answer as one that does not exist.
    pub async fn job(&self, app: &App, id: &str, choice: &Choice) -> ServiceResult<StoredJob> {
        let Some(owner) = &self.owner else { return super::require(&app.store, id, choice).await };
        let own = app.store.attempts(id).await?.into_iter().filter(|stored| owner.owns(&stored.job));
        choice.among(own).ok_or_else(|| ServiceError::not_found(format!("no job {id:?} of yours is known")))
    }

    pub async fn list(&self, app: &App, filter: &JobFilter, page: Page) -> anyhow::Result<Listing<JobSummary>> {
        app.store.jobs_where(&JobFilter { owner: self.owner.clone(), ..filter.clone() }, page).await
    }

    pub fn diagnosis(&self, job: &Job, diagnosis: Diagnosis) -> Diagnosis {
        if self.is_limited() { diagnosis.for_owner(&job.run.name) } else { diagnosis }
    }
}
