//! Finds links that negotiated less than links like them did.

use std::collections::HashMap;
use std::sync::Arc;

use crate::links::Link;
use crate::model::Rate;
use crate::topology::{NodeId, NodeKind};

/// Links between the same kinds and models of hardware in one subnet.
type Class = (Option<usize>, Vec<(NodeKind, Option<Arc<str>>)>);

pub(in crate::links) fn mark_slow_links(links: &mut [Link]) {
    let classes: Vec<Class> = links.iter().map(class_of).collect();
    let mut in_class: HashMap<&Class, Tally> = HashMap::new();
    let mut on_switch: HashMap<(&Class, NodeId), Tally> = HashMap::new();
    for (link, class) in links.iter().zip(&classes) {
        let Some(rate) = link.rate.as_ref().filter(|_| link.missing_since.is_none() && !link.remarks.retired) else {
            continue;
        };
        in_class.entry(class).or_default().add(rate);
        link.switches().for_each(|(switch, _)| on_switch.entry((class, switch)).or_default().add(rate));
    }
    for (link, class) in links.iter_mut().zip(&classes) {
        link.peers_rate = None;
        let (Some(rate), Some(peers)) = (&link.rate, in_class.get(class)) else { continue };
        let neighbours = || link.switches().filter_map(|(switch, _)| on_switch.get(&(class, switch)));
        // Three or more links at this rate, and a quarter of their switch's, are by design: split cables, storage.
        let is_by_design =
            neighbours().any(|tally| tally.count_at(rate) >= 3 && tally.count_at(rate) * 4 >= tally.total);
        let usual = neighbours().chain([peers]).find_map(|tally| tally.usual_rate_above(rate));
        let is_sharp = link.ends[0].kind == NodeKind::Sharp;
        link.peers_rate = usual.filter(|_| !is_by_design && !is_sharp).cloned().map(Box::new);
    }
}

/// Whether `count` is at least two, and at least three quarters of the others (`total` less the one compared).
pub(crate) fn is_usual(count: usize, total: usize) -> bool {
    count >= 2 && count * 4 >= (total - 1) * 3
}

fn class_of(link: &Link) -> Class {
    let mut hardware: Vec<_> = link.ends.iter().map(|end| (end.kind, end.model.clone())).collect();
    hardware.sort();
    (link.subnet, hardware)
}

#[derive(Default)]
struct Tally {
    rates: Vec<(Rate, usize)>,
    total: usize,
}

impl Tally {
    fn add(&mut self, rate: &Rate) {
        self.total += 1;
        match self.rates.iter_mut().find(|(known, _)| known.mbps == rate.mbps) {
            Some((_, count)) => *count += 1,
            None => self.rates.push((rate.clone(), 1)),
        }
    }

    fn count_at(&self, rate: &Rate) -> usize {
        self.rates.iter().find(|(known, _)| known.mbps == rate.mbps).map_or(0, |(_, count)| *count)
    }

    fn usual_rate_above(&self, rate: &Rate) -> Option<&Rate> {
        self.rates
            .iter()
            .find(|(usual, count)| usual.mbps > rate.mbps && is_usual(*count, self.total))
            .map(|(usual, _)| usual)
    }
}

#[cfg(test)]
mod tests {
    use crate::links::testing::Site;
    use crate::model::Rate;

    fn slow_hosts(slowed: &[usize]) -> Vec<String> {
        let site = Site::with_ports(24, 1, |host, _, info| {
            if slowed.contains(&host) {
                info.rate = Rate::from_lanes(2, "HDR");
            }
        });
        let fabric = site.fabric();
        fabric.links.iter().filter(|link| link.peers_rate.is_some()).map(|link| link.host().unwrap().into()).collect()
    }

    #[test]
    fn a_narrow_link_stands_out_but_a_leaf_of_them_is_a_design() {
        assert_eq!(slow_hosts(&[5]), ["n5"]);
        assert_eq!(slow_hosts(&[4, 5, 6]), [""; 0]);
    }
}
