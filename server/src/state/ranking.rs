//! Keeps the ranking of the links for a moment, since every view needs it.

use std::sync::Arc;

use fabricwatch_core::links::{RankedLinks, Thresholds};
use fabricwatch_core::model::{SECOND, Time};

use super::Cache;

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
    last.insert(Ranking { as_of, ranked: RankedLinks::of(fabric, &live.seen, now, thresholds) }).ranked.clone()
}
