//! An admin's ruling on a job's verdict.

use fabricwatch_core::model::{Ruling, Verdict};
use fabricwatch_store::Lock;
use fabricwatch_store::StoredJob;

use super::{Choice, require};
use crate::services::{App, ServiceError, ServiceResult, check_text};

pub async fn overrule(app: &App, id: &str, choice: &Choice, verdict: Verdict, note: &str) -> ServiceResult<StoredJob> {
    check_text("note", note)?;
    if note.trim().is_empty() {
        return Err(ServiceError::invalid("the note is empty: say why the verdict is overruled"));
    }
    let ruling = Ruling { verdict, note: note.trim().into(), time: app.clock.now() };
    set(app, StoredJob { ruling: Some(ruling), ..require(&app.store, id, choice).await? }).await
}

pub async fn withdraw(app: &App, id: &str, choice: &Choice) -> ServiceResult<StoredJob> {
    let mut job = require(&app.store, id, choice).await?;
    job.ruling.take().ok_or_else(|| ServiceError::not_found(format!("the verdict on job {id:?} is not overruled")))?;
    set(app, job).await
}

async fn set(app: &App, job: StoredJob) -> ServiceResult<StoredJob> {
    let mut writing = app.store.write_under(Lock::Job(job.key)).await?;
    writing.set_ruling(job.key, job.ruling.as_ref()).await?;
    writing.commit().await?;
    Ok(job)
}
