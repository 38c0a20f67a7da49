//! Hands receivers what they have not been told of incidents, unless a silence covers it.

use super::{Hush, Incident};
use crate::app::App;
use crate::store::{Told, Untold};

/// What is told and the record of it are committed together, so a restart neither loses nor repeats a notification.
pub async fn announce(app: &App) -> anyhow::Result<()> {
    let untold = app.store.untold_incidents().await?;
    if untold.is_empty() {
        return Ok(());
    }
    let now = app.clock.now();
    let earliest = untold.iter().map(|it| it.incident.last_seen).min().unwrap_or(now).min(now);
    let silences = app.store.silences_since(earliest).await?;
    let fabric = if silences.is_empty() { Default::default() } else { app.cache.read().fabric(now) };
    let hush = Hush::of(silences.iter().filter(|silence| silence.holds_at(now)), &fabric);
    // An incident stays open for a quiet time after its fault, and that must not outlast the silence.
    let ended_in_silence = |incident: &Incident| {
        let mut past = silences.iter().filter(|it| it.until <= now && it.holds_at(incident.last_seen)).peekable();
        past.peek().is_some() && Hush::of(past, &fabric).covers(&incident.alert)
    };
    let is_hushed = |incident: &Incident| hush.covers(&incident.alert) || ended_in_silence(incident);
    let news = |Untold { incident, was_told }: &Untold| match (incident.ended, was_told) {
        (Some(_), true) => Some(Told::Resolved),
        (Some(_), false) => Some(Told::Nothing),
        (None, true) if incident.acknowledged.is_some() => None,
        (None, _) => (!is_hushed(incident)).then_some(Told::Firing),
    };
    let due: Vec<_> = untold.iter().filter_map(|untold| Some((untold, news(untold)?))).collect();
    if due.is_empty() {
        return Ok(());
    }
    let mut writing = app.store.write().await?;
    for (untold, told) in due {
        if writing.record_telling(untold, told).await? && told != Told::Nothing {
            crate::notify::enqueue(app, &mut writing, &untold.incident).await?;
        }
    }
    writing.commit().await?;
    app.enqueued.notify_waiters();
    Ok(())
}
