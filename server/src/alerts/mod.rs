//! Turns what the rules find into alerts that fire once, hold, and resolve after a quiet time.

mod announce;
mod burst;
mod incident;
mod silence;

pub use announce::announce;
use fabricwatch_core::model::{MINUTE, Millis, SECOND, Span};
pub use incident::{Acknowledgement, AffectedJob, Alert, Incident, Scope};
pub use silence::{Hush, Silence};

use crate::app::App;

const QUIET_TIME: Millis = 5 * MINUTE;
/// A burst that goes on is written down at most this often.
const REFRESH: Millis = 10 * SECOND;

/// Evaluates the rules once.
pub async fn evaluate(app: &App) -> anyhow::Result<()> {
    let now = app.clock.now();
    let found: Vec<(Alert, Span)> = burst::find(&app.cache.read(), now);
    let firing = app.store.firing_alerts().await?;
    let held = |alert: &Alert| firing.iter().find(|stored| stored.alert.labels == alert.labels);
    let changed: Vec<_> = found
        .iter()
        .filter(|(alert, span)| held(alert).is_none_or(|held| span.to - held.last_seen >= REFRESH))
        .collect();
    let is_quiet = |stored: &&Incident| now - stored.last_seen > QUIET_TIME;
    let quiet: Vec<_> = firing
        .iter()
        .filter(is_quiet)
        .filter(|stored| found.iter().all(|(alert, _)| alert.labels != stored.alert.labels))
        .collect();
    if changed.is_empty() && quiet.is_empty() {
        return Ok(());
    }
    let mut writing = app.store.write().await?;
    for (alert, span) in changed {
        if let Some(held) = held(alert) {
            writing.see_again(held.id, alert, span.to).await?;
        } else {
            writing.fire(alert, span.from, span.to).await?;
        }
    }
    for stored in quiet {
        writing.resolve(stored.id, now).await?;
    }
    writing.commit().await
}
