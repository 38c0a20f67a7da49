//! When each rank came to each collective, beside the others of its group.

use std::collections::BTreeMap;

use super::RankDump;
use super::positions::{Records, by_group};
use crate::model::{Millis, Time};

/// Ranks that come within this of each other came together.
pub const LEAST_DELAY: Millis = 10;
/// A watchdog looks for completions every 100 ms, so they cannot show a smaller difference between clocks.
const LEAST_CLOCK_LEAD: Millis = 100;

pub struct Delays<'a> {
    groups: Vec<GroupTimes<'a>>,
    /// For each rank, its groups and its place in each.
    of_rank: BTreeMap<u32, Vec<(usize, usize)>>,
    /// Times of completion were there to set the hosts' clocks by.
    pub are_clocks_checked: bool,
}

/// The collectives that the dumps of all of a group's ranks still hold.
struct GroupTimes<'a> {
    /// Each rank's arrivals, and the time that they count from.
    ranks: Vec<(&'a [i32], Time)>,
    /// For each collective, when its median rank and its last rank came.
    collectives: Vec<(Time, Time)>,
}

/// One rank at one collective.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub own: Time,
    pub median: Time,
    pub last: Time,
}

impl Arrival {
    pub fn delay(self) -> Millis {
        self.own - self.median
    }

    pub fn wait(self) -> Millis {
        self.last - self.own
    }

    /// Whether it came well after most, and about as late as the last.
    pub fn is_late(self) -> bool {
        self.delay() >= LEAST_DELAY && self.delay() >= self.wait()
    }
}

/// The lower of two middle values, so that in a group of two the later rank is the late one.
pub fn median<T: Ord + Copy>(values: &mut [T]) -> Option<T> {
    (!values.is_empty()).then(|| *values.select_nth_unstable((values.len() - 1) / 2).1)
}

impl<'a> Delays<'a> {
    pub fn of(dumps: &'a BTreeMap<u32, RankDump>) -> Delays<'a> {
        let mut groups: Vec<Records> = by_group(dumps).into_values().collect();
        groups.iter_mut().for_each(|records| records.retain(|(_, it)| !it.arrivals.is_empty() && !it.is_misnumbered));
        groups.retain(|records| records.len() > 1);
        // The largest group compares the most clocks, so it comes last and overrides the others.
        groups.sort_by_key(Vec::len);
        let leads: BTreeMap<u32, Millis> = groups.iter().flat_map(clock_leads).collect();

        let mut delays = Delays { groups: Vec::new(), of_rank: BTreeMap::new(), are_clocks_checked: !leads.is_empty() };
        for records in &groups {
            for (place, (dump, _)) in records.iter().enumerate() {
                delays.of_rank.entry(dump.rank).or_default().push((delays.groups.len(), place));
            }
            delays.groups.push(GroupTimes::of(records, &leads));
        }
        delays
    }

    pub fn ranks(&self) -> impl Iterator<Item = u32> + '_ {
        self.of_rank.keys().copied()
    }

    /// A group at a time, and so not in order of time.
    pub fn arrivals(&self, rank: u32) -> impl Iterator<Item = Arrival> + '_ {
        self.of_rank.get(&rank).into_iter().flatten().flat_map(|(group, place)| {
            let GroupTimes { ranks, collectives } = &self.groups[*group];
            let (arrivals, start) = ranks[*place];
            let arrival =
                move |(own, &(median, last)): (&i32, _)| Arrival { own: start + Millis::from(*own), median, last };
            arrivals.iter().zip(collectives).map(arrival)
        })
    }
}

/// How far each rank's clock is ahead. A collective completes on all its ranks at once.
fn clock_leads(records: &Records) -> Vec<(u32, Millis)> {
    let mut completions: BTreeMap<u64, Vec<Time>> = BTreeMap::new();
    for (sequence, time) in records.iter().flat_map(|(_, record)| &record.completions) {
        completions.entry(*sequence).or_default().push(*time);
    }
    let usual: BTreeMap<u64, Option<Time>> =
        completions.into_iter().map(|(at, mut all)| (at, median(&mut all))).collect();
    let lead = |(dump, record): &(&RankDump, &super::rank::GroupRecord)| {
        let leads = record.completions.iter().filter_map(|(sequence, time)| Some(*time - usual[sequence]?));
        let lead = median(&mut Vec::from_iter(leads))?;
        Some((dump.rank, if lead.abs() >= LEAST_CLOCK_LEAD { lead } else { 0 }))
    };
    records.iter().filter_map(lead).collect()
}

impl<'a> GroupTimes<'a> {
    fn of(records: &Records<'a>, leads: &BTreeMap<u32, Millis>) -> GroupTimes<'a> {
        let first_of =
            |record: &super::rank::GroupRecord| record.entered.saturating_sub(record.arrivals.len() as u64 - 1);
        // Ranks start far apart, so a group's first collective says nothing of their speed.
        let first = records.iter().map(|(_, record)| first_of(record)).fold(2, u64::max);
        let last = records.iter().map(|(_, record)| record.entered).min().unwrap_or(0);
        let count = last.checked_sub(first).map_or(0, |more| more as usize + 1);
        let ranks: Vec<(&[i32], Time)> = records
            .iter()
            .map(|(dump, record)| {
                let arrivals = record.arrivals.get((first - first_of(record)) as usize..).unwrap_or_default();
                let start = dump.span.unwrap_or_default().from - leads.get(&dump.rank).copied().unwrap_or(0);
                (&arrivals[..count.min(arrivals.len())], start)
            })
            .collect();
        let mut times = Vec::new();
        let collective = |index: usize| {
            times.clear();
            times.extend(
                ranks.iter().filter_map(|(arrivals, start)| Some(*start + Millis::from(*arrivals.get(index)?))),
            );
            median(&mut times).zip(times.iter().copied().max()).unwrap_or_default()
        };
        GroupTimes { collectives: (0..count).map(collective).collect(), ranks }
    }
}
