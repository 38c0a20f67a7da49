//! Keeps the ranking of the links for a second, since every view needs it, and judges again the links that change.

use fabricwatch_core::model::Millis;
use std::collections::HashSet;
use std::sync::Arc;

use fabricwatch_core::links::{RankedLinks, Thresholds, health};
use fabricwatch_core::model::{SECOND, Time};
use fabricwatch_core::telemetry::{Observations, PortId};
use fabricwatch_core::wire::Batch;

use super::Cache;
use fabricwatch_core::links::Link;

/// A larger fabric takes longer to rank, so its ranking is kept for longer: 10 s for a million links.
const LINKS_PER_MILLI: Millis = 100;

/// How current the last ranking is.
pub struct Ranking {
    as_of: Time,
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

/// It judges the links with no lock on the cache, since readings and alerts would wait.
pub fn ranked(cache: &Cache, thresholds: &Thresholds) -> Arc<RankedLinks> {
    let mut held = cache.ranked.lock();
    let (fabric, seen, now, changed) = {
        let (live, now) = (cache.read(), cache.clock.now());
        let (fabric, mut news) = (live.fabric(now), live.last_ranking.lock());
        let lasts = SECOND.max(fabric.links.len() as Millis / LINKS_PER_MILLI);
        // A port whose state changes rebuilds the fabric.
        held.take_if(|last| {
            !Arc::ptr_eq(&last.fabric, &fabric)
                || news.as_ref().is_none_or(|it| !(0..lasts).contains(&(now - it.as_of)))
        });
        news.take_if(|_| held.is_none());
        let changed =
            std::mem::take(&mut news.get_or_insert_with(|| Ranking { as_of: now, changed: HashSet::new() }).changed);
        (fabric, live.seen.clone(), now, changed)
    };
    let judge = |link: &Link| health(link, &seen, now, thresholds);
    let ranked = held.get_or_insert_with(|| RankedLinks::by(fabric.clone(), judge).into());
    let changed: HashSet<_> = changed.into_iter().filter_map(|port| fabric.link_of_port(port)).collect();
    if !changed.is_empty() {
        Arc::make_mut(ranked).update(&changed, judge);
    }
    ranked.clone()
}
