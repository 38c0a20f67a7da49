//! Gauges in a window: what the database holds, with what is still only in the journal.

use fabricwatch_core::model::GaugeTotal;
use std::collections::{BTreeSet, HashMap};

use fabricwatch_core::model::{Gauge, Millis, Span};
use fabricwatch_core::telemetry::{GAUGE_BUCKET, PortId};
use fabricwatch_store::Level;

use crate::state::Cache;

/// Each port's readings in each bucket that the window touches. A bucket can come twice.
pub async fn gauge_totals(
    cache: &Cache,
    gauge: &Gauge,
    ports: &BTreeSet<PortId>,
    window: Span,
    step: Millis,
) -> anyhow::Result<HashMap<PortId, Vec<(Span, GaugeTotal)>>> {
    let mut buckets: HashMap<PortId, Vec<(Span, GaugeTotal)>> = HashMap::new();
    // Read memory first: a checkpoint meanwhile then repeats a bucket, which changes no extreme, and loses none.
    for ((name, start), totals) in cache.read().generations().flat_map(|generation| &generation.gauges) {
        let bucket = Span::new(*start, *start + (GAUGE_BUCKET - 1));
        let wanted = ports.iter().filter(|_| *name == gauge.name && bucket.overlaps(window));
        for (port, total) in wanted.filter_map(|port| totals.get_key_value(port)) {
            buckets.entry(*port).or_default().push((bucket, *total));
        }
    }
    let mut reading = cache.store.read().await?;
    let level =
        Level::dividing((step / GAUGE_BUCKET).max(1) * GAUGE_BUCKET).or_kept(&reading.horizons().await?, window);
    let run = level.touching(window);
    let mut stored = reading.gauge(gauge, ports, &run).await?;
    drop(reading);
    if let Some(series) = &cache.series {
        let sent = series.store.gauge(gauge, ports, run.time, level.width, cache.clock.now()).await;
        stored.extend(sent.into_iter().map(|((port, start), total)| (port, start, total)));
    }
    for (port, start, total) in stored {
        buckets.entry(port).or_default().push((Span::new(start, start + (level.width - 1)), total));
    }
    Ok(buckets)
}
