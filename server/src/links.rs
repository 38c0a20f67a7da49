//! Every link with its health now, worst first.

use std::sync::Arc;

use fabricwatch_core::fabric::{Fabric, LinkHealth, LinkIndex, health};
use fabricwatch_core::model::{SECOND, Time};

use crate::app::App;

#[derive(Clone)]
pub struct RankedLinks {
    pub fabric: Arc<Fabric>,
    pub links: Vec<(LinkIndex, LinkHealth)>,
    /// These are not among `links`.
    pub retired: Vec<(LinkIndex, LinkHealth)>,
}

/// It holds for as long as the journal, the fabric and the second are the same.
pub struct Ranking {
    as_of: (i64, Time),
    ranked: RankedLinks,
}

pub fn ranked(app: &App) -> RankedLinks {
    let (live, now) = (app.cache.read(), app.clock.now());
    let fabric = live.fabric(now);
    let (as_of, mut last) = ((live.position, now.floor(SECOND)), live.last_ranking.lock());
    if let Some(last) = last.as_ref().filter(|last| last.as_of == as_of && Arc::ptr_eq(&last.ranked.fabric, &fabric)) {
        return last.ranked.clone();
    }
    let judged = fabric.links.iter().map(|link| health(link, &live.seen, now, &app.config().thresholds));
    let mut links: Vec<_> = judged.enumerate().collect();
    links.sort_by(|(_, a), (_, b)| a.health.cmp(&b.health).then(b.severity.total_cmp(&a.severity)));
    let (retired, links) = links.into_iter().partition(|(index, _)| fabric.links[*index].remarks.retired);
    last.insert(Ranking { as_of, ranked: RankedLinks { fabric, links, retired } }).ranked.clone()
}
