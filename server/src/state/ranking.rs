//! Every link with its health now, worst first.

use std::sync::Arc;

use fabricwatch_core::links::{Fabric, LinkHealth, LinkIndex, Thresholds, health};
use fabricwatch_core::model::{SECOND, Time};

use super::Cache;

#[derive(Clone)]
pub struct RankedLinks {
    pub fabric: Arc<Fabric>,
    pub links: Vec<(LinkIndex, LinkHealth)>,
    /// The retired links, which are not in `links`.
    pub retired: Vec<(LinkIndex, LinkHealth)>,
}

/// With more links than this, the journal changes constantly and ranking is slow, so a cached ranking is reused.
const MANY_LINKS: usize = 4000;

/// A cached ranking. It is valid for up to a second, while the fabric and (in a small fabric) the journal are
/// unchanged.
pub struct Ranking {
    as_of: (i64, Time),
    ranked: RankedLinks,
}

pub fn ranked(cache: &Cache, thresholds: &Thresholds) -> RankedLinks {
    let (live, now) = (cache.read(), cache.clock.now());
    let fabric = live.fabric(now);
    let (as_of, mut last) = ((live.position, now), live.last_ranking.lock());
    let is_fresh = |(position, time): (i64, Time)| {
        (0..SECOND).contains(&(now - time)) && (position == live.position || fabric.links.len() > MANY_LINKS)
    };
    if let Some(last) = last.as_ref().filter(|last| is_fresh(last.as_of) && Arc::ptr_eq(&last.ranked.fabric, &fabric)) {
        return last.ranked.clone();
    }
    let judged = fabric.links.iter().map(|link| health(link, &live.seen, now, thresholds));
    let mut links: Vec<_> = judged.enumerate().collect();
    links.sort_by(|(_, a), (_, b)| a.health.cmp(&b.health).then(b.severity.total_cmp(&a.severity)));
    let (retired, links) = links.into_iter().partition(|(index, _)| fabric.links[*index].remarks.retired);
    last.insert(Ranking { as_of, ranked: RankedLinks { fabric, links, retired } }).ranked.clone()
}
