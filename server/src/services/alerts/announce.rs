//! Queues notifications for new, changed and resolved incidents, unless a silence covers them.

use fabricwatch_core::alerts::{ActiveSilences, Incident};
use fabricwatch_store::{NotifiedState, PendingNotification};

use crate::services::App;

/// Commits each notification with the record that it was queued, so a restart neither loses nor repeats one.
pub async fn announce(app: &App) -> anyhow::Result<()> {
    let pending = app.store.pending_notifications().await?;
    if pending.is_empty() {
        return Ok(());
    }
    let now = app.clock.now();
    let earliest = pending.iter().map(|it| it.incident.last_seen).min().unwrap_or(now).min(now);
    let silences = app.store.silences_since(earliest).await?;
    let fabric = if silences.is_empty() { Default::default() } else { app.cache.read().fabric(now) };
    let active_silences = ActiveSilences::of(silences.iter().filter(|silence| silence.holds_at(now)), &fabric);
    // An incident stays open for a quiet time after its fault. Do not notify if a silence ends during that time.
    let ended_in_silence = |incident: &Incident| {
        let mut past = silences.iter().filter(|it| it.until <= now && it.holds_at(incident.last_seen)).peekable();
        past.peek().is_some() && ActiveSilences::of(past, &fabric).covers(&incident.alert)
    };
    let is_silenced = |incident: &Incident| active_silences.covers(&incident.alert) || ended_in_silence(incident);
    let news =
        |PendingNotification { incident, was_notified }: &PendingNotification| match (incident.ended, was_notified) {
            (Some(_), true) => Some(NotifiedState::Resolved),
            (Some(_), false) => Some(NotifiedState::Nothing),
            (None, true) if incident.acknowledged.is_some() => None,
            (None, _) => (!is_silenced(incident)).then_some(NotifiedState::Firing),
        };
    let due: Vec<_> = pending.iter().filter_map(|pending| Some((pending, news(pending)?))).collect();
    if due.is_empty() {
        return Ok(());
    }
    let mut writing = app.store.write().await?;
    for (pending, told) in due {
        if writing.record_notification(pending, told).await? && told != NotifiedState::Nothing {
            crate::services::notify::enqueue(app, &mut writing, &pending.incident).await?;
        }
    }
    writing.commit().await?;
    app.enqueued.notify_waiters();
    Ok(())
}
