//! A few ports over any length of time, without a copy of the whole fabric.

use crate::state::Live;
use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::links::HEALTH_WINDOW;
use fabricwatch_core::model::{HOUR, MINUTE, Millis, Span};
use fabricwatch_core::telemetry::{Observations, PortId};
use tokio::task::spawn_blocking;

use crate::state::Cache;
use crate::state::past::cut_ports;

/// The longest period over which errors are summed, so that ignoring a restart's errors drops few others.
pub const COARSEST_GRAIN: Millis = 5 * MINUTE;

/// What was seen of these ports in `window`, with the time around it that explains it. Beyond the cache's reach, each
/// counter's rises within a `grain` of time are summed.
pub async fn of_ports(
    cache: &Arc<Cache>,
    ports: &BTreeSet<PortId>,
    window: Span,
    grain: Millis,
) -> anyhow::Result<Observations> {
    cache.catch_up().await?;
    let loaded = window.widened(HEALTH_WINDOW, HOUR);
    // The ports of replaced hosts are only in the database.
    let has_all =
        |live: &Live| loaded.from >= live.past.horizon && ports.iter().all(|it| live.past.seen.ports.contains_key(it));
    let past = Some(cache.read()).filter(|live| has_all(live)).map(|live| live.past.seen.clone());
    if let Some(past) = past {
        let ports = ports.clone();
        return Ok(spawn_blocking(move || cut_ports(&past, &ports, loaded)).await?);
    }
    // Read the pending coverage first: a checkpoint may move it to the database meanwhile.
    let pending: Vec<_> = cache.read().generations().map(|generation| generation.coverage.clone()).collect();
    let mut seen = cache.store.read().await?.digest(ports, loaded, window, grain).await?;
    for (host, spans) in pending.iter().flatten() {
        if let Some(reporter) = seen.reporters.get_mut(&**host) {
            reporter.coverage.extend(spans.iter());
        }
    }
    Ok(seen)
}
