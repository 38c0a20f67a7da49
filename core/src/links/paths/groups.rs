//! The links between switches that traffic between two groups of ports can cross.

use std::collections::{BTreeMap, BTreeSet};

use super::Mesh;
use crate::links::{Fabric, LinkIndex};
use crate::topology::NodeId;

/// Up to this many pairs are traced one by one. With more, all shortest paths between their switches are used.
const MOST_PAIRS: usize = 4096;

impl Fabric {
    /// Each link with the chance that one connection, from a host link of `from` to one of `to`, crosses it.
    /// Libraries pair devices of the same name, so rails are kept apart where both groups have them.
    pub fn between(&self, from: &[LinkIndex], to: &[LinkIndex]) -> Vec<(LinkIndex, f64)> {
        let device = |link: &LinkIndex| self.links[*link].ends[0].end.device.as_deref();
        let mut rails: BTreeMap<Option<&str>, (Vec<LinkIndex>, Vec<LinkIndex>)> = BTreeMap::new();
        from.iter().for_each(|link| rails.entry(device(link)).or_default().0.push(*link));
        to.iter().for_each(|link| rails.entry(device(link)).or_default().1.push(*link));
        let has_partner =
            |(from, to): &(Vec<LinkIndex>, Vec<LinkIndex>)| from.iter().any(|a| to.iter().any(|b| a != b));
        let mut rails: Vec<_> = rails.into_values().collect();
        if !rails.iter().filter(|(from, _)| !from.is_empty()).all(has_partner) {
            rails = vec![(from.to_vec(), to.to_vec())];
        }
        rails.retain(has_partner);
        let pairs: usize = rails.iter().map(|(from, to)| from.len() * to.len()).sum();
        let mut sums: BTreeMap<LinkIndex, f64> = BTreeMap::new();
        for (from, to) in &rails {
            let crossed = if pairs <= MOST_PAIRS { self.of_each_pair(from, to) } else { self.of_switches(from, to) };
            crossed
                .into_iter()
                .for_each(|(link, chance)| *sums.entry(link).or_default() += chance / rails.len() as f64);
        }
        sums.into_iter().collect()
    }

    fn of_each_pair(&self, from: &[LinkIndex], to: &[LinkIndex]) -> Vec<(LinkIndex, f64)> {
        let pairs = from.iter().flat_map(|a| to.iter().map(move |b| (*a, *b)));
        let pairs: BTreeSet<_> = pairs.filter(|(a, b)| a != b).map(|(a, b)| (a.min(b), a.max(b))).collect();
        let mut sums = vec![0.0; self.links.len()];
        for (link, chance) in pairs.iter().filter_map(|(a, b)| self.path(*a, *b)).flat_map(|path| path.links) {
            sums[link] += chance / pairs.len() as f64;
        }
        sums.into_iter().enumerate().filter(|(_, chance)| *chance > 0.0).collect()
    }

    fn of_switches(&self, from: &[LinkIndex], to: &[LinkIndex]) -> Vec<(LinkIndex, f64)> {
        let mesh = self.routing.mesh.get_or_init(|| Mesh::of(self));
        let leaves = |links: &[LinkIndex]| -> Vec<usize> {
            let switches: BTreeSet<NodeId> =
                links.iter().filter_map(|link| Some(self.links[*link].switches().next()?.0)).collect();
            switches.iter().map(|switch| mesh.numbers[switch]).collect()
        };
        let (sources, targets) = (leaves(from), leaves(to));
        let mut sums = vec![0.0; self.links.len()];
        // A connection crosses links on its way there and on its way back.
        let weight = 2.0 / targets.len() as f64;
        for with_lost in [false, true].into_iter().filter(|with_lost| !with_lost || mesh.has_lost_trunks) {
            let weight = if mesh.has_lost_trunks { weight / 2.0 } else { weight };
            for target in &targets {
                mesh.spread(&sources, *target, with_lost, |link, share| sums[link] += share * weight);
            }
        }
        sums.into_iter()
            .enumerate()
            .filter(|(_, chance)| *chance > 0.0)
            .map(|(link, sum)| (link, sum.min(1.0)))
            .collect()
    }
}
