//! Every link with its health now, worst first. Every view takes this order.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use super::{LinkHealth, health};
use crate::links::{Fabric, Link, LinkIndex, Thresholds};
use crate::model::{Health, Time};
use crate::telemetry::Observations;

#[derive(Clone)]
pub struct RankedLinks {
    pub fabric: Arc<Fabric>,
    pub links: Vec<(LinkIndex, LinkHealth)>,
    /// The retired links, which are not in `links`.
    pub retired: Vec<(LinkIndex, LinkHealth)>,
}

impl RankedLinks {
    pub fn of(fabric: Arc<Fabric>, seen: &Observations, now: Time, thresholds: &Thresholds) -> RankedLinks {
        RankedLinks::by(fabric, |link| health(link, seen, now, thresholds))
    }

    pub fn by(fabric: Arc<Fabric>, judge: impl Fn(&Link) -> LinkHealth) -> RankedLinks {
        let judged = fabric.links.iter().map(judge).enumerate();
        let (retired, links) = judged.partition(|(index, _)| fabric.links[*index].remarks.retired);
        let mut ranked = RankedLinks { fabric, links, retired };
        ranked.sort();
        ranked
    }

    /// Judges these links again, and leaves the others as they were.
    pub fn update(&mut self, changed: &HashSet<LinkIndex>, judge: impl Fn(&Link) -> LinkHealth) {
        let stale = self.links.iter_mut().chain(&mut self.retired).filter(|(index, _)| changed.contains(index));
        stale.for_each(|(index, judged)| *judged = judge(&self.fabric.links[*index]));
        self.sort();
    }

    fn sort(&mut self) {
        let fabric = &self.fabric;
        for links in [&mut self.links, &mut self.retired] {
            links.sort_by(|(a, its), (b, other)| {
                let by_name = || if its.is_faulty() { fabric.links[*a].by_name(&fabric.links[*b]) } else { a.cmp(b) };
                its.health.cmp(&other.health).then(other.severity.total_cmp(&its.severity)).then_with(by_name)
            });
        }
    }

    /// The links that are down or degraded, worst first.
    pub fn faulty(&self) -> impl Iterator<Item = (&Link, &LinkHealth)> {
        let faulty = self.links.iter().take_while(|(_, judged)| judged.is_faulty());
        faulty.map(|(index, judged)| (&self.fabric.links[*index], judged))
    }
}

impl LinkHealth {
    /// Whether the link is down or degraded.
    pub fn is_faulty(&self) -> bool {
        self.health < Health::Unobserved
    }
}

impl Link {
    /// Orders links as people count: `n2` before `n10`.
    pub fn by_name(&self, other: &Link) -> Ordering {
        let (near, far) = (&self.ends[0].end, &other.ends[0].end);
        natord::compare(&near.node, &far.node).then_with(|| {
            (&near.device, near.port, &near.port_name, self.id).cmp(&(&far.device, far.port, &far.port_name, other.id))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::testing::Site;

    #[test]
    fn down_links_come_first_then_the_most_errors_and_ties_go_by_name() {
        let mut site = Site::new(12, 1);
        for (host, errors) in [("n10", 5000), ("n2", 5000), ("n7", 90_000)] {
            site.count(host, 0, &[("symbol_error", errors)]);
        }
        site.pull_cable("n12", 0);
        let ranked = RankedLinks::of(site.fabric().into(), &site.seen, site.now, &Thresholds::default());
        assert_eq!(Vec::from_iter(ranked.faulty().filter_map(|(link, _)| link.host())), ["n12", "n7", "n2", "n10"]);
    }
}
