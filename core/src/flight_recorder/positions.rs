//! Says from the dumps which rank waits in which collective.

use crate::collectives::RANKS_OF_A_HOST;
use std::collections::{BTreeMap, BTreeSet};

use super::RankDump;
use super::rank::{Called, GroupRecord};
use crate::collectives::{Group, Position, Ranks};

/// A group's record in the dump of each rank that has one.
pub type Records<'a> = Vec<(&'a RankDump, &'a GroupRecord)>;

pub fn by_group(dumps: &BTreeMap<u32, RankDump>) -> BTreeMap<&str, Records<'_>> {
    let mut groups: BTreeMap<&str, Records> = BTreeMap::new();
    for dump in dumps.values() {
        dump.groups.iter().for_each(|(name, record)| groups.entry(name).or_default().push((dump, record)));
    }
    groups
}

/// `unreported` are the ranks with no dump, and `silent` those of them that left no file at all.
pub fn groups(dumps: &BTreeMap<u32, RankDump>, world: &Ranks, silent: &Ranks, unreported: &Ranks) -> Vec<Group> {
    // A host that dies takes all its ranks' dumps with it. If more are absent, somebody has not collected them.
    let silent = Some(silent).filter(|it| it.len() < dumps.len() && it.len() <= RANKS_OF_A_HOST.max(dumps.len() / 16));
    let has_starts = dumps.values().any(|dump| dump.has_starts);
    let mut groups = Vec::new();
    for (name, records) in by_group(dumps) {
        let is_default = records.iter().any(|(_, record)| record.is_default());
        let listed = records.iter().map(|(_, record)| &record.members).find(|members| !members.is_empty());
        let recorded = || records.iter().map(|(dump, _)| dump.rank).collect();
        let members = if is_default { world.clone() } else { listed.cloned().unwrap_or_else(recorded) };
        let description =
            records.iter().map(|(_, record)| &*record.description).find(|it| !["", "undefined"].contains(it));
        let name = match description {
            _ if is_default => String::new(),
            Some(description) => format!("{name} ({description})"),
            None => name.to_owned(),
        };
        let silent: Ranks = members.iter().filter(|rank| silent.is_some_and(|it| it.contains(*rank))).collect();
        groups.extend(transfers(&name, &records, &members, &silent, unreported));
        if records.iter().all(|(_, record)| !record.is_misnumbered) {
            let positions = positions(&records, &members.without(unreported), !silent.is_empty(), has_starts);
            groups.push(Group { name, is_numbered: true, positions, silent });
        }
    }
    groups
}

/// `members` are those with a dump.
fn positions(records: &Records, members: &Ranks, lacks_one: bool, has_starts: bool) -> BTreeMap<u32, Position> {
    let active: Records = records.iter().copied().filter(|(_, record)| record.entered > 0).collect();
    let Some(earliest) = active.iter().map(|(_, record)| record.stopped_at()).min() else { return BTreeMap::new() };
    // A member with no entry in the group has not come to the collective at which the others stopped.
    let mut positions: BTreeMap<u32, Position> =
        members.iter().map(|rank| (rank, Position::past(earliest.saturating_sub(1)))).collect();
    let lowest = if active.len() < members.len() { earliest.saturating_sub(1) } else { earliest };
    let is_anybody_ahead = active.iter().any(|(_, record)| record.entered > lowest);

    let calls: BTreeSet<_> = active.iter().filter_map(|(_, it)| Some(&it.calls.get(&earliest)?.call)).collect();
    let has_passed = |(_, record): &(_, &GroupRecord)| record.shows_completion && record.unfinished.is_none();
    let is_mismatched = calls.len() > 1 && !active.iter().all(has_passed);

    for (dump, record) in active {
        let is_last =
            dump.last_group.as_ref().and_then(|name| dump.groups.get(name)).is_some_and(|it| std::ptr::eq(it, record));
        // Gloo does not show whether a last collective completed. It cannot have if a member never came to it.
        let is_held =
            is_last && !record.shows_completion && (record.entered > lowest || lacks_one && !is_anybody_ahead);
        let position = match record.unfinished {
            _ if is_mismatched && record.calls.contains_key(&earliest) => {
                waiting(earliest, record.calls.get(&earliest))
            }
            Some((sequence, false)) if has_starts => {
                Position { is_queued: true, ..Position::past(sequence.saturating_sub(1)) }
            }
            Some((sequence, _)) => waiting(sequence, record.calls.get(&sequence)),
            None if is_held => waiting(record.entered, record.calls.get(&record.entered)),
            None => Position::past(record.entered),
        };
        positions.insert(dump.rank, position);
    }
    positions
}

fn waiting(sequence: u64, called: Option<&Called>) -> Position {
    Position {
        site: called.and_then(|it| it.site.clone()),
        ..Position::waiting(sequence, called.map(|it| it.call.clone()))
    }
}

/// A send or a receive that has not completed is a wait in a group of two.
fn transfers(name: &str, records: &Records, members: &Ranks, silent: &Ranks, unreported: &Ranks) -> Vec<Group> {
    let pending = records.iter().flat_map(|(dump, record)| record.transfers.iter().map(|it| (dump.rank, it)));
    let members: Vec<u32> = if pending.clone().next().is_some() { members.iter().collect() } else { Vec::new() };
    let pending: BTreeMap<(u32, u32), &Called> =
        pending.filter_map(|(rank, it)| Some(((rank, *members.get(it.peer)?), &it.called))).collect();
    let group = |(&(rank, peer), called): (&(u32, u32), &&Called)| {
        let mut group = Group { name: name.to_owned(), ..Group::default() };
        group.positions.insert(rank, waiting(1, Some(called)));
        match pending.get(&(peer, rank)).filter(|its| its.call != called.call) {
            Some(_) if peer < rank => return None,
            Some(_) => _ = group.positions.insert(peer, Position::waiting(1, None)),
            None if silent.contains(peer) => group.silent = Ranks::from_iter([peer]),
            None if unreported.contains(peer) => {}
            None => _ = group.positions.insert(peer, Position::past(0)),
        }
        Some(group)
    };
    pending.iter().filter_map(group).collect()
}
