//! Lines up the ranks of one process group by the numbers of their collectives.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Call, Culprit, Lapse, Ranks, Wait};
use crate::model::StackFrame;

#[derive(Clone, Debug, Default)]
pub struct Group {
    /// Empty for the default group, or if unknown.
    pub name: String,
    /// False where the source numbers no collective. The ranks then wait in number 1, or have entered none.
    pub is_numbered: bool,
    pub positions: BTreeMap<u32, Position>,
    /// The members that are suspected because the source says nothing of them.
    pub silent: Ranks,
}

/// How far one rank got in one group.
#[derive(Clone, Debug, Default)]
pub struct Position {
    /// The number of the last collective that it entered.
    pub entered: u64,
    /// The first collective that it entered and did not complete.
    pub waits_in: Option<u64>,
    /// Its call of that one, and the program's line that made it.
    pub call: Option<Call>,
    pub site: Option<StackFrame>,
    /// It has queued the next collective, and its GPU has not started it.
    pub is_queued: bool,
}

/// A wait, with what is known of each rank that held it up.
pub(super) struct Blocked {
    pub wait: Wait,
    /// Of the absent ranks, those that are only silent, and those that had queued the collective.
    pub silent: Ranks,
    pub queued: Ranks,
    /// The ranks that made another call than the majority.
    pub odd: Vec<Culprit>,
}

impl Position {
    pub fn waiting(sequence: u64, call: Option<Call>) -> Position {
        Position { entered: sequence, waits_in: Some(sequence), call, ..Position::default() }
    }

    pub fn past(sequence: u64) -> Position {
        Position { entered: sequence, ..Position::default() }
    }
}

impl Group {
    /// The group's earliest unfinished collective. If nobody is absent from that, also the next one in which ranks wait.
    pub(super) fn blocked(&self) -> Vec<Blocked> {
        let waits = || self.positions.values().filter_map(|position| position.waits_in);
        let Some(first) = waits().min() else { return Vec::new() };
        let mut earliest = self.blocked_in(first);
        match waits().filter(|sequence| *sequence > first).min() {
            Some(next) if earliest.wait.absent.is_empty() && earliest.odd.is_empty() => {
                earliest.wait.waiting = self.those(|position| position.waits_in == Some(first));
                vec![earliest, self.blocked_in(next)]
            }
            _ => vec![earliest],
        }
    }

    fn those(&self, is_wanted: impl Fn(&Position) -> bool) -> Ranks {
        self.positions.iter().filter(|(_, position)| is_wanted(position)).map(|(rank, _)| *rank).collect()
    }

    fn blocked_in(&self, sequence: u64) -> Blocked {
        let is_behind = |position: &Position| position.waits_in.unwrap_or(position.entered) < sequence;
        let mut wait = Wait {
            group: self.name.clone(),
            sequence: self.is_numbered.then_some(sequence),
            waiting: self.those(|position| position.waits_in >= Some(sequence)),
            absent: self.those(is_behind).iter().chain(self.silent.iter()).collect(),
            completed: self.those(|position| !is_behind(position) && position.waits_in != Some(sequence)).len(),
            ..Wait::default()
        };
        let (calls, mut odd) = (self.calls_of(sequence), Vec::new());
        match &calls[..] {
            [(_, most), (_, next), ..] if most.len() == next.len() => {
                wait.disputed = calls.iter().take(4).map(|(call, _)| (*call).clone()).collect();
            }
            [(call, ranks), others @ ..] => {
                (wait.call, wait.site) = (Some((*call).clone()), self.site_of(ranks));
                odd.extend(others.iter().map(|(call, ranks)| Culprit {
                    lapse: Lapse::OtherCollective,
                    ranks: ranks.iter().copied().collect(),
                    call: Some((*call).clone()),
                    site: self.site_of(ranks),
                    ..Culprit::default()
                }));
            }
            [] => {}
        }
        Blocked { wait, silent: self.silent.clone(), queued: self.those(|position| position.is_queued), odd }
    }

    /// Each call that was made as this collective, with its ranks. The commonest comes first.
    fn calls_of(&self, sequence: u64) -> Vec<(&Call, Vec<u32>)> {
        let mut calls: BTreeMap<&Call, Vec<u32>> = BTreeMap::new();
        for (rank, position) in self.positions.iter().filter(|(_, position)| position.waits_in == Some(sequence)) {
            position.call.iter().for_each(|call| calls.entry(call).or_default().push(*rank));
        }
        let mut calls = Vec::from_iter(calls);
        calls.sort_by_key(|(_, ranks)| Reverse(ranks.len()));
        calls
    }

    fn site_of(&self, ranks: &[u32]) -> Option<StackFrame> {
        ranks.iter().find_map(|rank| self.positions[rank].site.clone())
    }
}
