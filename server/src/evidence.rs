//! Gathers what was seen in a window of time, from the cache where it reaches and else from the database.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use fabricwatch_core::fabric::FlowTotal;
use fabricwatch_core::fabric::{Cabling, Fabric, Flow, Observations, PortId, Routes};
use fabricwatch_core::model::{HOUR, Millis, Span, Time};

use crate::app::App;
use crate::live::FLOW_BUCKET;

/// The fabric as it was at the end of a window, and what was seen of it in that window.
pub struct Scene {
    pub fabric: Arc<Fabric>,
    pub seen: Arc<Observations>,
}

impl Scene {
    pub async fn load(app: &App, window: Span) -> anyhow::Result<Scene> {
        Scene::load_as_of(app, window, window.to).await
    }

    /// With the cabling and routes of `time`. A link that went missing later in the window says since when.
    pub async fn load_as_of(app: &App, window: Span, time: Time) -> anyhow::Result<Scene> {
        app.cache.catch_up().await?;
        let (cached, pending_coverage) = {
            let live = app.cache.read();
            let cached = (window.from >= live.horizon).then(|| live.seen.clone());
            let pending = live.generations().filter(|_| cached.is_none()).map(|generation| generation.coverage.clone());
            let pending: Vec<_> = pending.collect();
            (cached, pending)
        };
        let mut seen = match cached {
            Some(seen) => seen,
            // What follows the window can explain it: a host that was silent comes back with a new boot id.
            None => app.store.read().await?.observations(window.widened(0, HOUR)).await?,
        };
        for (host, spans) in pending_coverage.iter().flatten() {
            seen.reporter_mut(host).coverage.extend(spans.iter());
        }
        let (mut cabling, routes) = (cabling_at(app, time).await?, routes_at(app, time).await?);
        if time < window.to {
            let later = cabling_at(app, window.to).await?;
            if !Arc::ptr_eq(&later, &cabling) {
                Arc::make_mut(&mut cabling).note_losses(&later);
            }
        }
        let is_adaptive = app.settings.adaptive_routing;
        let expectations = app.cache.read().expectations.clone();
        let build = move || {
            let fabric = Fabric::build(&cabling, &seen, time).with_routes(routes, is_adaptive);
            Scene { fabric: expectations.applied_to(fabric, &seen, time).into(), seen: seen.into() }
        };
        Ok(tokio::task::spawn_blocking(build).await?)
    }

    /// Adds these ports' traffic and congestion, which are too many to load for all.
    pub async fn add_flows(&mut self, app: &App, ports: &BTreeSet<PortId>, window: Span) -> anyhow::Result<()> {
        for (port, bucket, flow) in flows(app, ports, window).await? {
            if let Some(history) = Arc::make_mut(&mut self.seen).ports.get_mut(&port) {
                history.flows.push((bucket, flow));
            }
        }
        Ok(())
    }
}

/// These ports' flows in each bucket that the window touches.
pub async fn flows(app: &App, ports: &BTreeSet<PortId>, window: Span) -> anyhow::Result<Vec<(PortId, Span, Flow)>> {
    let (mut flows, checkpoint) = {
        let live = app.cache.read();
        let buckets = live
            .generations()
            .flat_map(|generation| generation.flows.range(window.from.floor(FLOW_BUCKET)..=window.to));
        let flows = buckets.flat_map(|(start, flows)| {
            let bucket = Span::new(*start, *start + (FLOW_BUCKET - 1));
            ports.iter().filter_map(move |port| Some((*port, bucket, *flows.get(port)?)))
        });
        (flows.collect::<Vec<_>>(), live.checkpoint)
    };
    flows.extend(app.store.flows(ports, window, checkpoint).await?);
    Ok(flows)
}

/// As [`flows`], in buckets that divide `step`, or else by the minute: for a heatmap's columns.
pub async fn flows_by(
    app: &App,
    ports: &BTreeSet<PortId>,
    window: Span,
    _step: Millis,
) -> anyhow::Result<Vec<(PortId, Span, Flow)>> {
    flows(app, ports, window).await
}

/// Every port's flow in the buckets that the window touches. A port that was not watched is absent.
pub async fn flow_totals(app: &App, window: Span) -> anyhow::Result<HashMap<PortId, FlowTotal>> {
    let ports = app.cache.read().seen.ports.keys().copied().collect();
    let mut totals: HashMap<PortId, FlowTotal> = HashMap::new();
    for (port, _, flow) in flows(app, &ports, window).await? {
        *totals.entry(port).or_default() += FlowTotal::of_minute(flow);
    }
    totals.values_mut().for_each(|total| *total = total.with_peak_at_least_mean());
    Ok(totals)
}

async fn cabling_at(app: &App, time: Time) -> anyhow::Result<Arc<Cabling>> {
    let cached = Some(app.cache.read()).filter(|live| time >= live.cabled_at).map(|live| live.cabling.clone());
    match cached {
        Some(cabling) => Ok(cabling),
        None => Ok(app.store.read().await?.cabling_at(time).await?.1.into()),
    }
}

async fn routes_at(app: &App, time: Time) -> anyhow::Result<Arc<Routes>> {
    let cached = Some(app.cache.read()).filter(|live| time >= live.routed_at).map(|live| live.routes.clone());
    match cached {
        Some(routes) => Ok(routes),
        None => Ok(app.store.read().await?.routes_at(time).await?.1.into()),
    }
}
