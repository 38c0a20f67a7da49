//! Who reported errors about whom. A full column is a bad peer, and a full row a bad reporter.

use std::collections::BTreeMap;

use askama::Template;
use fabricwatch_core::verdict::account::PairCounts;

use crate::words;

const MOST_HOSTS: usize = 12;

#[derive(Template)]
#[template(path = "job/matrix.html")]
pub(super) struct Matrix {
    peers: Vec<String>,
    rows: Vec<(String, Vec<u64>)>,
    most: u64,
    uncounted: u64,
}

/// The hosts with the most errors, and one more place for all the rest.
struct Axis<'a> {
    named: Vec<&'a Option<String>>,
    others: usize,
}

impl<'a> Axis<'a> {
    fn of(counts: impl Iterator<Item = (&'a Option<String>, u64)>) -> Axis<'a> {
        let mut totals = BTreeMap::new();
        counts.for_each(|(host, count)| *totals.entry(host).or_insert(0) += count);
        let mut totals = Vec::from_iter(totals);
        totals.sort_by_key(|(_, total)| std::cmp::Reverse(*total));
        let named = Vec::from_iter(totals.iter().take(MOST_HOSTS).map(|(host, _)| *host));
        Axis { others: totals.len() - named.len(), named }
    }

    fn place(&self, host: &Option<String>) -> usize {
        self.named.iter().position(|named| *named == host).unwrap_or(self.named.len())
    }

    fn labels(&self) -> Vec<String> {
        let named = self.named.iter().map(|host| host.as_deref().unwrap_or("not named").to_owned());
        named.chain((self.others > 0).then(|| words::counted(self.others, "other"))).collect()
    }
}

impl Matrix {
    pub fn of(PairCounts(counts): &PairCounts, uncounted: u64) -> Option<Matrix> {
        counts.keys().find(|(own, peer)| own.is_some() || peer.is_some())?;
        let reporters = Axis::of(counts.iter().map(|((own, _), count)| (own, *count)));
        let peer_axis = Axis::of(counts.iter().map(|((_, peer), count)| (peer, *count)));
        let peers = peer_axis.labels();
        let mut rows: Vec<_> = reporters.labels().into_iter().map(|label| (label, vec![0; peers.len()])).collect();
        for ((own, peer), count) in counts {
            rows[reporters.place(own)].1[peer_axis.place(peer)] += count;
        }
        Some(Matrix { peers, rows, most: counts.values().copied().max()?, uncounted })
    }

    /// The shade of a cell, from 1 to 3, by its count relative to the highest count.
    fn shade(&self, count: &u64) -> u64 {
        (3 * count).div_ceil(self.most).min(3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_reporters_fit_and_every_error_is_counted() {
        let pair = |number: u64| ((Some(format!("n{number}")), Some("bad".to_owned())), 1 + u64::from(number == 777));
        let matrix = Matrix::of(&PairCounts((0..1000).map(pair).collect()), 0).unwrap();
        assert_eq!((&matrix.rows[0], &matrix.rows[12]), (&("n777".into(), vec![2]), &("988 others".into(), vec![988])));
        assert_eq!(matrix.rows.iter().map(|row| row.1[0]).sum::<u64>(), 1001);
    }
}
