//! Keeps the ranking of the links for a second, since every view needs it, and judges again the links that change.

use std::collections::HashSet;
use std::sync::Arc;

use fabricwatch_core::links::{RankedLinks, Thresholds, health};
use fabricwatch_core::model::{SECOND, Time};
use fabricwatch_core::telemetry::{Observations, PortId};
use fabricwatch_core::wire::Batch;

use super::Cache;
use fabricwatch_core::links::Link;

pub struct Ranking {
    as_of: Time,
    ranked: Arc<RankedLinks>,
    /// The ports with news since.
    changed: HashSet<PortId>,
}

impl Ranking {
    /// `seen` must not hold the batch yet.
    pub(super) fn add_batch(&mut self, host: &str, batch: &Batch, seen: &Observations) {
        let was_reporting = seen.reporters.get(host).is_some_and(|reporter| reporter.is_reporting(self.as_of));
        if !was_reporting || !batch.events.is_empty() {
            self.changed.extend(seen.ports_of(host).map(|(port, _)| port));
        }
        let with_errors = batch.ports.iter().filter(|reading| batch.error_changes(reading).next().is_some());
        self.changed.extend(with_errors.map(|reading| PortId::of(host, &reading.device, reading.port)));
    }
}

pub fn ranked(cache: &Cache, thresholds: &Thresholds) -> Arc<RankedLinks> {
    let (live, now) = (cache.read(), cache.clock.now());
    let (fabric, mut held) = (live.fabric(now), live.last_ranking.lock());
    // A port whose state changes rebuilds the fabric.
    held.take_if(|last| !(0..SECOND).contains(&(now - last.as_of)) || !Arc::ptr_eq(&last.ranked.fabric, &fabric));
    let judge = |link: &Link| health(link, &live.seen, now, thresholds);
    let ranking = held.get_or_insert_with(|| Ranking {
        as_of: now,
        ranked: RankedLinks::by(fabric.clone(), judge).into(),
        changed: HashSet::new(),
    });
    let changed: HashSet<_> = ranking.changed.drain().filter_map(|port| fabric.link_of_port(port)).collect();
    if !changed.is_empty() {
        Arc::make_mut(&mut ranking.ranked).update(&changed, judge);
    }
    ranking.ranked.clone()
}
