//! Saves a form once, however often it is sent, and to whichever server.

use std::time::Duration;

use fabricwatch_core::model::{MINUTE, Millis};

use crate::services::{App, ServiceError, ServiceResult};

/// How long a repeat is recognised.
const REMEMBERED: Millis = 10 * MINUTE;
const PAUSE: Duration = Duration::from_millis(200);
/// Enough for the slowest form, a test of a receiver that does not answer.
const MOST_PAUSES: usize = 150;

/// What came of this form when it was first sent, waiting for that if need be. `None` means that the caller is the
/// first: it saves the form, and then calls [`end`].
pub async fn begin(app: &App, hash: &str) -> ServiceResult<Option<String>> {
    for _ in 0..MOST_PAUSES {
        let now = app.clock.now();
        if app.store.claim_submission(hash, now, now + REMEMBERED).await? {
            return Ok(None);
        }
        if let Some(outcome) = app.store.submission_outcome(hash).await? {
            return Ok(Some(outcome));
        }
        tokio::time::sleep(PAUSE).await;
    }
    Err(ServiceError::Conflict(
        "this form was sent before, and may have been saved: check before you send it again".into(),
    ))
}

/// `outcome` is `None` if the form may be sent again.
pub async fn end(app: &App, hash: &str, outcome: Option<&str>) {
    // The form itself has been saved or refused by now, and its sender must hear which.
    if let Err(error) = app.store.end_submission(hash, outcome).await {
        tracing::warn!("cannot record that a form was saved: {error:#}");
    }
}
