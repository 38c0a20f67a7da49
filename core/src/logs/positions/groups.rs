//! Sorts what the ranks printed into process groups, and decides whose silence is suspect.

use crate::collectives::WIDEST_SPREAD;
use std::collections::BTreeMap;

use super::{Positions, Said};
use crate::collectives::{self, Call, Group, LineUp, Position, Ranks, Source};
use crate::logs::{CallSite, Library, LogFacts};

/// Among this many ranks that reported, one more may be silent and still be suspected.
const REPORTS_PER_SILENT_RANK: usize = 16;

/// A group as the log shows it.
#[derive(Default)]
struct Heard {
    group: Group,
    /// The job's rank for each rank within the group.
    members: BTreeMap<u32, u32>,
    size: Option<u32>,
    /// One name stands for several groups, as in PyTorch 2.3.
    is_several: bool,
}

/// `None` if no rank is known to have waited.
pub fn line_up(positions: &Positions, facts: &LogFacts) -> Option<LineUp> {
    let said: BTreeMap<u32, &Said> = positions.ranks.iter().map(|((_, rank), said)| (*rank, said)).collect();
    let sites: BTreeMap<u32, &CallSite> =
        facts.backtraces.iter().filter_map(|it| Some((it.site.rank?, &it.site))).collect();
    // With no label, a rank's number counts within its group, so the same number can be several processes.
    let is_unlabelled = positions.ranks.keys().any(|(is_global, _)| !is_global);
    if is_unlabelled && are_of_several_groups(&said) {
        return None;
    }
    let mut heard = numbered(&said);
    for (name, ranks) in &positions.desync {
        heard.entry(name.clone()).or_default().add_desync(name, ranks);
    }
    let size = heard.get("").and_then(|default| default.size);
    let mut groups: Vec<Group> = heard.into_iter().filter_map(|(name, heard)| heard.finish(name)).collect();
    groups.extend(fingerprints(positions));
    groups.extend(unnumbered(positions, &said, &groups));

    let all = || groups.iter().flat_map(|group| &group.positions);
    let waiting: Ranks = all().filter(|(_, it)| it.waits_in.is_some()).map(|(rank, _)| *rank).collect();
    let reported: Ranks = all().map(|(rank, _)| *rank).chain(said.keys().copied()).collect();
    let launched =
        facts.errors.iter().filter(|it| it.library == Library::PyTorch && it.pid.is_some()).filter_map(|it| it.rank);
    let known = reported.last().into_iter().chain(launched).chain(facts.rank_hosts.keys().copied());
    let highest = known.chain(size.and_then(|size| size.checked_sub(1))).filter(|rank| *rank < Ranks::MOST).max()?;
    let ranks: Ranks = (0..=highest).collect();
    suspect_the_silent(&mut groups, &ranks, &waiting, &sites);
    for (rank, position) in groups.iter_mut().flat_map(|group| &mut group.positions) {
        position.site = sites.get(rank).and_then(|site| site.frame.clone());
    }

    let line_up = collectives::line_up(&groups);
    let (unreported, is_size_known) = (ranks.without(&reported), size.is_some());
    let is_stuck = !line_up.waits.is_empty();
    is_stuck.then_some(LineUp { source: Source::Log, ranks, is_size_known, unreported, is_stuck, ..line_up })
}

fn are_of_several_groups(said: &BTreeMap<u32, &Said>) -> bool {
    let sequences = || said.values().flat_map(|said| &said.timeouts).map(|timeout| timeout.sequence);
    let is_twice = |said: &&Said| said.timeouts.iter().skip(1).any(|later| later.sequence == said.timeouts[0].sequence);
    sequences().max().zip(sequences().min()).is_some_and(|(most, least)| most - least > WIDEST_SPREAD)
        || said.values().any(|said| is_twice(said) || said.statuses.iter().any(|status| !status.group.is_empty()))
}

fn numbered(said: &BTreeMap<u32, &Said>) -> BTreeMap<String, Heard> {
    let mut groups: BTreeMap<String, Heard> = BTreeMap::new();
    // Where no line names a group, ranks that all count as in the whole job are in the default group.
    let unnamed = said.iter().filter(|(_, said)| said.statuses.is_empty());
    let unnamed: Vec<_> = unnamed.flat_map(|(rank, said)| said.timeouts.first().map(|it| (*rank, it))).collect();
    let sequences = || unnamed.iter().map(|(_, timeout)| timeout.sequence);
    let is_default = unnamed.iter().all(|(rank, timeout)| *rank == timeout.local)
        && sequences().max().zip(sequences().min()).is_some_and(|(most, least)| most - least <= WIDEST_SPREAD);

    for (rank, said) in said {
        for status in &said.statuses {
            let pending = status.completed.saturating_add(1)..=status.entered;
            let timeouts = said.timeouts.iter().filter(|it| it.local == status.local && pending.contains(&it.sequence));
            let (heard, timeout) =
                (groups.entry(status.group.clone()).or_default(), timeouts.min_by_key(|it| it.sequence));
            heard.size = heard.size.or(timeout.and_then(|it| it.group_size));
            let position = match timeout {
                Some(timeout) => Position::waiting(timeout.sequence, timeout.call.clone()),
                // These may count sends and receives, which each rank numbers for itself.
                None if said.has_waited => continue,
                None if pending.is_empty() => Position::past(status.entered),
                None => Position::waiting(*pending.start(), None),
            };
            heard.add(*rank, status.local, position);
        }
        if let Some(timeout) = said.timeouts.first().filter(|_| is_default && said.statuses.is_empty()) {
            let heard = groups.entry(String::new()).or_default();
            heard.size = heard.size.or(timeout.group_size);
            heard.add(*rank, timeout.local, Position::waiting(timeout.sequence, timeout.call.clone()));
        }
    }
    groups
}

impl Heard {
    fn add(&mut self, rank: u32, local: u32, position: Position) {
        self.is_several |= self.members.insert(local, rank).is_some_and(|other| other != rank);
        self.group.positions.entry(rank).or_insert(position);
    }

    /// The job's rank for one within the group. A group's ranks are evenly spaced, unless those that reported are not.
    fn rank_of(&self) -> impl Fn(u32) -> Option<u32> + use<> {
        let spacing = || {
            let ((first, low), (last, high)) = self.members.first_key_value().zip(self.members.last_key_value())?;
            let step = high.checked_sub(*low)?.checked_div(last - first)?;
            Some((low.checked_sub(first.checked_mul(step)?)?, step))
        };
        let at = |(base, step): (u32, u32), local: u32| base.checked_add(local.checked_mul(step)?);
        let even = spacing().filter(|even| self.members.iter().all(|(local, rank)| at(*even, *local) == Some(*rank)));
        move |local| at(even?, local).filter(|rank| *rank < Ranks::MOST)
    }

    fn add_desync(&mut self, name: &str, ranks: &BTreeMap<u32, (u64, bool)>) {
        let rank_of = self.rank_of();
        for (local, (sequence, has_finished)) in ranks {
            let position = if *has_finished { Position::past(*sequence) } else { Position::waiting(*sequence, None) };
            if let Some(rank) = if name.is_empty() { Some(*local) } else { rank_of(*local) } {
                self.add(rank, *local, position);
            }
        }
    }

    fn finish(mut self, name: String) -> Option<Group> {
        let size = self.members.last_key_value()?.0.saturating_add(1).max(self.size.unwrap_or(0));
        // The default group's silent ranks are the whole job's, and are judged later.
        if !name.is_empty() && size as usize == self.members.len() + 1 {
            let local = (0..size).find(|local| !self.members.contains_key(local));
            self.group.silent = local.and_then(self.rank_of()).into_iter().collect();
        }
        (!self.is_several).then_some(Group { name, is_numbered: true, ..self.group })
    }
}

fn fingerprints(positions: &Positions) -> Option<Group> {
    let agreeing = (0..positions.agreeing).filter_map(|rank| Some((rank, positions.fingerprints.get(&0)?)));
    let calls = agreeing.chain(positions.fingerprints.iter().map(|(rank, call)| (*rank, call)));
    let positions: BTreeMap<_, _> =
        calls.map(|(rank, call)| (rank, Position::waiting(1, Some(call.clone())))).collect();
    (!positions.is_empty()).then(|| Group { positions, ..Group::default() })
}

/// The ranks that waited in a collective with no number, or in a group that cannot be told from others.
fn unnumbered(positions: &Positions, said: &BTreeMap<u32, &Said>, groups: &[Group]) -> Option<Group> {
    let placed = groups.iter().flat_map(|group| &group.positions).filter(|(_, position)| position.waits_in.is_some());
    let placed: Ranks = placed.map(|(rank, _)| *rank).collect();
    let waiting =
        said.iter().filter(|(rank, said)| !placed.contains(**rank) && (said.has_waited || !said.timeouts.is_empty()));
    let absent = positions.missed_barrier.iter().map(|rank| (rank, Position::past(0)));
    let positions: BTreeMap<_, _> =
        absent.chain(waiting.map(|(rank, _)| (*rank, Position::waiting(1, None)))).collect();
    (!positions.is_empty()).then(|| Group { positions, ..Group::default() })
}

/// One rank that reported no wait, among ranks that all did, is suspect. A run of them may be a host whose output is
/// not in the log.
fn suspect_the_silent(groups: &mut [Group], ranks: &Ranks, waiting: &Ranks, sites: &BTreeMap<u32, &CallSite>) {
    // A log that begins at a higher rank is that of a later host.
    let first = waiting.first().filter(|first| *first > 1).unwrap_or(0);
    let silent: Ranks = ranks.iter().filter(|rank| *rank >= first && !waiting.contains(*rank)).collect();
    let is_few =
        silent.len() <= (waiting.len() / REPORTS_PER_SILENT_RANK).max(1) && silent.runs().len() == silent.len();
    let has_waits = |group: &&mut Group| group.positions.values().any(|position| position.waits_in.is_some());
    let Some(group) = groups.iter_mut().filter(has_waits).min_by_key(|it| (!it.name.is_empty(), it.positions.len()))
    else {
        return;
    };
    if is_few && waiting.len() > 1 && group.silent.is_empty() {
        group.silent = silent.iter().filter(|rank| !group.positions.contains_key(rank)).collect();
    }
    // A traceback names its collective. Calls that differ may be of several groups, unless every rank is in one.
    if !group.is_numbered {
        let call = |rank: &u32| sites.get(rank)?.call.as_deref()?.strip_prefix("torch.distributed.");
        let calls: Vec<_> =
            group.positions.iter().filter(|(_, it)| it.waits_in.is_some()).map(|(rank, _)| call(rank)).collect();
        let odd = calls
            .iter()
            .filter(|it| **it != calls[0])
            .count()
            .min(calls.iter().filter(|it| **it != calls[calls.len() - 1]).count());
        let is_told = odd == 0 || odd == 1 && calls.len() > 2 && waiting == ranks && calls.iter().all(Option::is_some);
        for (rank, position) in group.positions.iter_mut().filter(|(_, it)| is_told && it.call.is_none()) {
            position.call = call(rank).map(|name| Call { operation: name.to_owned(), input: String::new() });
        }
    }
}
