//! Traffic and congestion in a window: what the database holds, with what is still only in the journal, and what is in
//! the series store. Each reading went one way or the other, so a site that changes over keeps its history.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fabricwatch_core::model::{DAY, HOUR, Millis, Span, Time};
use fabricwatch_core::telemetry::{FLOW_BUCKET, Flow, FlowTotal, PortFlows, PortId, PortMap};
use fabricwatch_store::{FlowTally, Level, Ports, Run, Store};

use crate::state::Cache;

/// The most per-minute traffic buckets that one diagnosis loads, over all of its ports.
const MOST_MINUTES: usize = 300_000;
/// The most that one page has a series store sum up, in ports and in minutes over all of them.
const MOST_SUMMED_PORTS: usize = 10_000;
const MOST_SUMMED_MINUTES: usize = 3_000_000;

/// These ports' flows in each bucket that the window touches, by port and then by time.
/// The buckets are the finest of which the window has at most about 360.
pub async fn flows(
    cache: &Arc<Cache>,
    ports: &BTreeSet<PortId>,
    window: Span,
) -> anyhow::Result<Vec<(PortId, Span, Flow)>> {
    flows_by(cache, ports, window, Level::for_window(window).width).await
}

/// As [`flows`], in the coarsest buckets that divide `step`, or else by the minute.
/// Where those are no longer kept, the buckets are coarser.
pub async fn flows_by(
    cache: &Arc<Cache>,
    ports: &BTreeSet<PortId>,
    window: Span,
    step: Millis,
) -> anyhow::Result<Vec<(PortId, Span, Flow)>> {
    if ports.is_empty() {
        return Ok(Vec::new());
    }
    let run = kept(cache, Level::dividing(step), window).await?;
    let totals = buckets(cache, ports, &[run]).await?;
    Ok(totals.into_iter().map(|(port, bucket, total)| (port, bucket, total.sum)).collect())
}

/// As [`flows_by`], with each bucket's peak, and with only the window's own minutes in the first and last buckets.
pub async fn totals_by(
    cache: &Arc<Cache>,
    ports: &BTreeSet<PortId>,
    window: Span,
    step: Millis,
) -> anyhow::Result<PortFlows<FlowTotal>> {
    let mut totals = PortFlows::default();
    if !ports.is_empty() {
        totals.extend(buckets(cache, ports, &runs(cache, Level::dividing(step), window).await?).await?);
    }
    Ok(totals)
}

/// A job's ports by the minute, without the minutes that have expired. If there are too many, the earlier part is by
/// the hour, but for the ports of `sample`, and the end of that part is returned too.
pub async fn flows_of_job(
    cache: &Arc<Cache>,
    ports: &BTreeSet<PortId>,
    sample: &BTreeSet<PortId>,
    window: Span,
) -> anyhow::Result<(PortFlows, Option<Time>)> {
    let (kept, mut flows) =
        (Span::new(cache.store.read().await?.horizons().await?.minutes, Time(i64::MAX)), PortFlows::default());
    let Some(window) = window.intersection(kept) else { return Ok((flows, None)) };
    let fitting = (MOST_MINUTES / ports.len().max(1)) as Millis * FLOW_BUCKET;
    let split = Some((window.to - fitting.max(HOUR / 2)).floor(HOUR)).filter(|split| *split > window.from);
    if let Some(split) = split {
        let (earlier, others) = (Span::new(window.from, split - 1), ports - sample);
        flows.extend(flows_by(cache, &others, earlier, HOUR).await?);
        flows.extend(flows_by(cache, sample, earlier, FLOW_BUCKET).await?);
    }
    flows.extend(flows_by(cache, ports, Span::new(split.unwrap_or(window.from), window.to), FLOW_BUCKET).await?);
    Ok((flows, split))
}

/// The buckets have the width of the coarsest of `runs`.
async fn buckets(
    cache: &Arc<Cache>,
    ports: &BTreeSet<PortId>,
    runs: &[Run],
) -> anyhow::Result<Vec<(PortId, Span, FlowTotal)>> {
    let width = runs.iter().map(|run| run.level.width).max().unwrap_or(FLOW_BUCKET);
    let empty = || Buckets { width, by_port: BTreeMap::new() };
    let mut buckets = tally(cache, &cache.store, Ports::Only(Arc::new(ports.clone())), runs, empty).await?;
    if let Some(series) = &cache.series {
        for Run { level, time } in runs {
            for ((port, start), total) in series.store.flows(ports, time.clone(), level.width, cache.clock.now()).await
            {
                buckets.add(port, start, total);
            }
        }
    }
    let of_port = |(port, totals): (PortId, Vec<(Time, FlowTotal)>)| {
        totals.into_iter().map(move |(start, total)| (port, Span::new(start, start + (width - 1)), total))
    };
    Ok(buckets.by_port.into_iter().flat_map(of_port).collect())
}

async fn runs(cache: &Arc<Cache>, coarsest: Level, window: Span) -> anyhow::Result<Vec<Run>> {
    Ok(coarsest.covering(window, &cache.store.read().await?.horizons().await?, cache.clock.now()))
}

/// Without the series store, every port's total over the minutes that the window touches. Unmonitored ports are absent. A minute that a
/// checkpoint split counts as one peak only once both parts are rolled up.
pub async fn flow_totals(cache: &Arc<Cache>, window: Span) -> anyhow::Result<PortMap<FlowTotal>> {
    let runs = runs(cache, Level::dividing(DAY), window).await?;
    let ports = if cache.series.is_some() { 0 } else { cache.read().seen.ports.len() };
    // Even and odd ports are stored in separate rows, so two cores can share the work.
    let [even, odd] = [0, 1].map(|parity| {
        let (cache, store, runs) = (cache.clone(), cache.store.clone(), runs.clone());
        let empty =
            move || PortMap::with_capacity_and_hasher(if parity == 0 { ports } else { ports / 2 }, Default::default());
        tokio::spawn(async move { tally(&cache, &store, Ports::Half(parity), &runs, empty).await })
    });
    let mut totals = even.await??;
    totals.extend(odd.await??);
    totals.values_mut().for_each(|total: &mut FlowTotal| *total = total.with_peak_at_least_mean());
    Ok(totals)
}

/// Adds these ports' traffic in the series store to [`flow_totals`]. Returns false, and adds none, if that is more than
/// the store can sum while a page waits.
pub async fn add_series_totals(
    cache: &Cache,
    ports: impl Iterator<Item = PortId>,
    window: Span,
    totals: &mut PortMap<FlowTotal>,
) -> bool {
    let Some(series) = &cache.series else { return true };
    let time = Level::dividing(FLOW_BUCKET).touching(window).time;
    let most = MOST_SUMMED_PORTS.min(MOST_SUMMED_MINUTES / ((time.end - time.start) / FLOW_BUCKET) as usize);
    let ports = BTreeSet::from_iter(ports.take(most + 1));
    if ports.len() > most {
        return false;
    }
    for (port, total) in series.store.flow_totals(&ports, time, cache.clock.now()).await {
        let held = totals.entry(port).or_default();
        *held += total;
        *held = held.with_peak_at_least_mean();
    }
    true
}

async fn kept(cache: &Arc<Cache>, wanted: Level, window: Span) -> anyhow::Result<Run> {
    Ok(wanted.or_kept(&cache.store.read().await?.horizons().await?, window).touching(window))
}

struct Buckets {
    width: Millis,
    /// Oldest first.
    by_port: BTreeMap<PortId, Vec<(Time, FlowTotal)>>,
}

impl FlowTally for Buckets {
    fn add(&mut self, port: PortId, start: Time, total: FlowTotal) {
        let (flows, start) = (self.by_port.entry(port).or_default(), start.floor(self.width));
        match flows.binary_search_by_key(&start, |(start, _)| *start) {
            Ok(held) => flows[held].1 += total,
            Err(place) => flows.insert(place, (start, total)),
        }
    }
}

/// `runs` follow each other with no gap.
async fn tally<T: FlowTally>(
    cache: &Cache,
    store: &Store,
    ports: Ports,
    runs: &[Run],
    empty: impl Fn() -> T,
) -> anyhow::Result<T> {
    let Some((first, last)) = runs.first().zip(runs.last()) else { return Ok(empty()) };
    let time = first.time.start..last.time.end;
    loop {
        cache.catch_up().await?;
        let mut tally = empty();
        let checkpoint = {
            let live = cache.read();
            for (start, flows) in live.generations().flat_map(|generation| generation.flows.range(time.clone())) {
                let add = |(port, flow): (&PortId, &Flow)| tally.add(*port, *start, FlowTotal::of_minute(*flow));
                match &ports {
                    Ports::Half(_) => flows.iter().filter(|(port, _)| ports.contains(**port)).for_each(add),
                    Ports::Only(ports) => ports.iter().filter_map(|port| flows.get_key_value(port)).for_each(add),
                }
            }
            live.checkpoint
        };
        let mut reading = store.read().await?;
        // If a checkpoint was written meanwhile, the database now holds what was just counted from the cache: start
        // again.
        if reading.positions().await?.0 == checkpoint {
            for run in runs {
                tally = reading.tally_rollups(&ports, run, tally).await?;
            }
            return reading.tally_waiting(&ports, time, tally).await;
        }
    }
}
