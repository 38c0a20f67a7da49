//! Gathers what was seen in a window of time, from the cache where it reaches and else from the database.

mod flows;
mod gauges;
mod ports;
mod replaced;
mod shared;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use fabricwatch_core::links::Fabric;
use fabricwatch_core::model::{HOUR, Millis, SECOND, Span, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::topology::{Cabling, Routes};
use tokio::task::spawn_blocking;

use crate::state::fabric::FabricInputs;
use crate::state::{Cache, cut};

pub use fabricwatch_core::telemetry::FlowTotal;
pub use flows::{add_series_totals, flow_totals, flows, flows_by, flows_of_job, totals_by};
pub use gauges::gauge_totals;
pub use ports::{COARSEST_GRAIN, of_ports};
pub use shared::SharedWindows;

/// A window that ends this close to now counts as the present: a page reads the clock just before it loads.
const MOMENT: Millis = 2 * SECOND;

/// The fabric as it was at the end of a window, and what was seen of it in that window and perhaps beyond.
#[derive(Clone)]
pub struct FabricWindow {
    pub fabric: Arc<Fabric>,
    pub seen: Arc<Observations>,
}

impl FabricWindow {
    /// Loads a window for a page. One that reaches the present shares the cache's data without copying. One that
    /// begins over two hours ago may lack processes: they are many, and only a diagnosis needs them.
    pub async fn load(cache: &Arc<Cache>, window: Span) -> anyhow::Result<FabricWindow> {
        cache.catch_up().await?;
        let now = cache.clock.now();
        let (is_present, shared) = {
            let live = cache.read();
            let is_present = window.to >= (now - MOMENT).max(live.cabled_at).max(live.routed_at);
            let is_shared = window.from >= live.horizon || (is_present && window.from >= live.past.horizon);
            let seen = if window.from >= live.horizon { &live.seen } else { &live.past.seen };
            (is_present, is_shared.then(|| seen.clone()))
        };
        let seen = match shared {
            Some(seen) => seen,
            None if is_present => Arc::new(older_observations(cache, window).await?),
            None => Arc::new(replaced::older_with_those_at_the_end(cache, window).await?),
        };
        if is_present {
            return Ok(FabricWindow { fabric: cache.read().fabric(now), seen });
        }
        FabricWindow::build(cache, seen, window, window.to).await
    }

    async fn build(
        cache: &Arc<Cache>,
        seen: Arc<Observations>,
        window: Span,
        time: Time,
    ) -> anyhow::Result<FabricWindow> {
        let (mut cabling, routes) = (cabling_at(cache, time).await?, routes_at(cache, time).await?);
        if time < window.to {
            let later = cabling_at(cache, window.to).await?;
            if !Arc::ptr_eq(&later, &cabling) {
                Arc::make_mut(&mut cabling).note_losses(&later);
            }
        }
        let is_adaptive = cache.read().adaptive_routing;
        let expectations = cache.read().expectations.clone();
        let findings = cache.store.read().await?.cable_findings_at(time).await?;
        let failed_tests = cache.store.read().await?.failed_tests_at(time).await?;
        let inputs =
            FabricInputs { seen: seen.clone(), cabling, routes, findings, failed_tests, expectations, is_adaptive };
        Ok(FabricWindow { fabric: spawn_blocking(move || inputs.build(time)).await?.into(), seen })
    }
}

/// Extends a window, since later data can explain it: a silent host may come back with a new boot id.
fn with_aftermath(window: Span) -> Span {
    window.widened(0, HOUR)
}

/// Loads the observations, without processes and flows, of a window that begins over two hours ago.
async fn older_observations(cache: &Arc<Cache>, window: Span) -> anyhow::Result<Observations> {
    let (past, pending_coverage) = {
        let live = cache.read();
        let pending: Vec<_> = live.generations().map(|generation| generation.coverage.clone()).collect();
        ((window.from >= live.past.horizon).then(|| live.past.seen.clone()), pending)
    };
    let window = with_aftermath(window);
    let mut seen = match past {
        Some(past) => spawn_blocking(move || cut(&past, window)).await?,
        None => cache.store.read().await?.observations(window).await?,
    };
    for (host, spans) in pending_coverage.iter().flatten() {
        seen.reporter_mut(host).coverage.extend(spans.iter());
    }
    Ok(seen)
}

async fn cabling_at(cache: &Arc<Cache>, time: Time) -> anyhow::Result<Arc<Cabling>> {
    let cached = Some(cache.read()).filter(|live| time >= live.cabled_at).map(|live| live.cabling.clone());
    match cached {
        Some(cabling) => Ok(cabling),
        None => Ok(cache.store.read().await?.cabling_at(time).await?.1.into()),
    }
}

async fn routes_at(cache: &Arc<Cache>, time: Time) -> anyhow::Result<Arc<Routes>> {
    let cached = Some(cache.read()).filter(|live| time >= live.routed_at).map(|live| live.routes.clone());
    match cached {
        Some(routes) => Ok(routes),
        None => Ok(cache.store.read().await?.routes_at(time).await?.1.into()),
    }
}
