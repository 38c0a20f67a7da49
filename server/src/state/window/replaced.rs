//! Windows that hold replaced hosts, which the cache does not.

use std::sync::Arc;

use fabricwatch_core::model::{Span, Time};
use fabricwatch_core::telemetry::{Observations, REPLACED_AFTER, Succession};
use fabricwatch_store::ReplacedFilter;
use tokio::task::spawn_blocking;

use super::{FabricWindow, older_observations, with_aftermath};
use crate::state::Cache;

impl FabricWindow {
    /// The fabric at `time`, with these replaced hosts beside the present ones. Only their state at that time is loaded.
    pub async fn with_replaced(cache: &Arc<Cache>, hosts: &[Succession], time: Time) -> anyhow::Result<FabricWindow> {
        let (replaced, present) = (load(cache, hosts, Span::at(time)).await?, cache.read().seen.clone());
        let join = move || {
            let mut seen = Arc::unwrap_or_clone(present);
            seen.include(replaced);
            Arc::new(seen)
        };
        FabricWindow::build(cache, spawn_blocking(join).await?, Span::at(time), time).await
    }
}

async fn load(cache: &Cache, hosts: &[Succession], window: Span) -> anyhow::Result<Observations> {
    // Read the pending coverage first: a checkpoint may move it to the database meanwhile.
    let pending = |host: &Succession| {
        let live = cache.read();
        Vec::from_iter(live.generations().filter_map(|it| it.coverage.get(&host.host)).flat_map(|spans| spans.iter()))
    };
    let pending = Vec::from_iter(hosts.iter().map(pending));
    let mut seen = cache.store.read().await?.observations_of(hosts, window).await?;
    for (host, spans) in hosts.iter().zip(pending) {
        seen.reporter_mut(&host.host).coverage.extend(spans);
    }
    Ok(seen)
}

/// [`older_observations`], with the replaced hosts that were heard in `heard`, or still counted as silent then.
pub(super) async fn older_with(cache: &Arc<Cache>, window: Span, heard: Span) -> anyhow::Result<Observations> {
    let mut seen = older_observations(cache, window).await?;
    let hosts = cache.store.replaced_hosts(ReplacedFilter::During(heard.widened(REPLACED_AFTER, 0))).await?;
    if !hosts.is_empty() {
        seen.include(load(cache, &hosts, with_aftermath(window)).await?);
    }
    Ok(seen)
}

/// A page shows the fabric as it was at the end of its range.
pub(super) async fn older_with_those_at_the_end(cache: &Arc<Cache>, window: Span) -> anyhow::Result<Observations> {
    older_with(cache, window, Span::at(window.to)).await
}
