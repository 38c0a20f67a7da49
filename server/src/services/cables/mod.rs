//! The cable worklist: which links cost jobs, and whether replacing them helped.

mod blame;
pub mod probation;
pub mod sheet;
mod worklist;

use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::links::{Fabric, Link};
use fabricwatch_core::model::{MINUTE, Millis, Span};
use fabricwatch_core::telemetry::{Observations, PortId};
pub use worklist::{Cable, Worklist};

use crate::services::App;

/// The longest period over which errors are summed, so that ignoring a restart's errors drops few others.
pub const COARSEST_GRAIN: Millis = 5 * MINUTE;

pub async fn current_fabric(app: &Arc<App>) -> anyhow::Result<Arc<Fabric>> {
    app.cache.catch_up().await?;
    let app = app.clone();
    Ok(tokio::task::spawn_blocking(move || app.cache.read().fabric(app.clock.now())).await?)
}

pub fn ports_of<'a>(links: impl IntoIterator<Item = &'a Link>) -> BTreeSet<PortId> {
    links.into_iter().flat_map(|link| &link.ends).flat_map(|end| &end.watchers).copied().collect()
}

/// Loads the observations of these ports only, which is cheap even for a month.
pub async fn seen_at(app: &App, ports: &BTreeSet<PortId>, window: Span, grain: Millis) -> anyhow::Result<Observations> {
    // Read the pending coverage first: a checkpoint may move it to the database meanwhile.
    let pending: Vec<_> = app.cache.read().generations().map(|generation| generation.coverage.clone()).collect();
    let mut seen = app.store.read().await?.digest(ports, window, grain).await?;
    for (host, spans) in pending.iter().flatten() {
        if let Some(reporter) = seen.reporters.get_mut(&**host) {
            reporter.coverage.extend(spans.iter());
        }
    }
    Ok(seen)
}
