//! Queues notifications for new, changed and resolved incidents, unless a silence covers them.

use fabricwatch_store::Lock;
use fabricwatch_store::{NotifiedState, PendingNotification};

use crate::services::App;
use crate::services::incidents::silences_of;

/// Commits each notification with the record that it was queued, so a restart neither loses nor repeats one.
pub async fn announce(app: &App) -> anyhow::Result<()> {
    let pending = app.store.pending_notifications().await?;
    if pending.is_empty() {
        return Ok(());
    }
    let now = app.clock.now();
    let silences = silences_of(app, &Vec::from_iter(pending.iter().map(|it| &it.incident))).await?;
    let news = |PendingNotification { incident, was_notified, is_update }: &PendingNotification| match (
        incident.ended,
        was_notified,
    ) {
        (Some(_), true) => Some(NotifiedState::Resolved),
        (Some(_), false) => Some(NotifiedState::Nothing),
        // An acknowledgement is of the fault as it was, so it does not hold back a worse one.
        (None, true) if incident.acknowledged.is_some() && !is_update => None,
        (None, _) => (!incident.is_silenced(&silences, now)).then_some(NotifiedState::Firing),
    };
    let due: Vec<_> = pending.iter().filter_map(|pending| Some((pending, news(pending)?))).collect();
    if due.is_empty() {
        return Ok(());
    }
    let mut writing = app.store.write_under(Lock::Alerts).await?;
    for (pending, state) in due {
        if writing.record_notification(pending, state).await? && state != NotifiedState::Nothing {
            crate::services::notify::enqueue(app, &mut writing, &pending.incident, pending.is_update).await?;
        }
    }
    writing.commit().await?;
    app.enqueued.notify_waiters();
    Ok(())
}
