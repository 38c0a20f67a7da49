//! Follows the waiting back through all groups: a rank that is absent from one collective may be waiting in another.

use super::group::Blocked;
use super::{Culprit, Group, Lapse, LineUp, Ranks};

const MOST_WAITS: usize = 12;
const MOST_CULPRITS: usize = 8;
/// A host has up to this many ranks, so this many can be absent for one reason in a job of any size.
pub const RANKS_OF_A_HOST: usize = 8;

/// The waits and the culprits. The caller adds what only it knows, such as the source and the job's ranks.
pub fn line_up(groups: &[Group]) -> LineUp {
    let mut all: Vec<Blocked> = groups.iter().flat_map(Group::blocked).collect();
    let waiting: Ranks = all.iter().flat_map(|it| it.wait.waiting.iter()).collect();
    let beginning = wrong_calls(&all, &waiting)
        .or_else(|| absent_and_idle(&all, &waiting))
        .or_else(|| all_arrived(&all))
        .or_else(|| circle(&all));
    let Some(Beginning { index, mut culprits }) = beginning else { return LineUp::default() };
    culprits.retain(|culprit| !culprit.ranks.is_empty());
    culprits.truncate(MOST_CULPRITS);

    let mut line_up = LineUp { culprits, waits_omitted: all.len().saturating_sub(MOST_WAITS), ..LineUp::default() };
    let (blamed, first) = (line_up.blamed(), all.swap_remove(index).wait);
    all.sort_by_cached_key(|it| (!it.wait.absent.overlaps(&blamed), it.wait.waiting.len(), it.wait.waiting.first()));
    line_up.waits = [first].into_iter().chain(all.into_iter().map(|it| it.wait)).take(MOST_WAITS).collect();
    line_up.waiting = waiting.without(&blamed);
    line_up
}

/// The wait in which it all began, by its index, and who is to blame for it.
struct Beginning {
    index: usize,
    culprits: Vec<Culprit>,
}

fn culprit(lapse: Lapse, ranks: Ranks) -> Culprit {
    Culprit { lapse, ranks, ..Culprit::default() }
}

/// Calls that do not match can never complete, so they explain every other wait.
fn wrong_calls(all: &[Blocked], waiting: &Ranks) -> Option<Beginning> {
    let odd = all.iter().position(|it| !it.odd.is_empty());
    let index = odd.or_else(|| all.iter().position(|it| !it.wait.disputed.is_empty()))?;
    // A rank that did not come at all is a second fault.
    let absent = absent_and_idle(&all[index..=index], waiting).into_iter().flat_map(|it| it.culprits);
    let absent = absent.filter(|it| it.lapse != Lapse::CameAlone && !all[index].odd.is_empty());
    Some(Beginning { index, culprits: all[index].odd.iter().cloned().chain(absent).collect() })
}

/// The ranks that others wait for, and that wait for nobody. A wait that lacks few of them is the surest guide, since
/// many ranks may be waiting where the source does not show it.
fn absent_and_idle(all: &[Blocked], waiting: &Ranks) -> Option<Beginning> {
    let idle: Vec<Ranks> = all.iter().map(|it| it.wait.absent.without(waiting)).collect();
    let holding_up = || (0..all.len()).filter(|index| !idle[*index].is_empty());
    let index = holding_up().min_by_key(|index| (idle[*index].len(), all[*index].wait.waiting.len()))?;
    let (first, fewest) = (&all[index], idle[index].len());
    if fewest > 2 * waiting.len() && holding_up().count() == 1 && first.silent.is_empty() {
        return Some(Beginning { index, culprits: vec![culprit(Lapse::CameAlone, first.wait.waiting.clone())] });
    }
    if fewest > RANKS_OF_A_HOST.max(waiting.len() / 4) {
        return Some(Beginning { index, culprits: Vec::new() });
    }
    let surest = || holding_up().filter(|index| idle[*index].len() == fewest);
    let with = |lapse: Lapse| -> Ranks {
        let lapse_of = |it: &Blocked, rank| match () {
            _ if it.silent.contains(rank) => Lapse::Silent,
            _ if it.queued.contains(rank) => Lapse::NeverStarted,
            _ => Lapse::NeverArrived,
        };
        let ranks = surest().flat_map(|index| idle[index].iter().map(move |rank| (index, rank)));
        ranks.filter(|(index, rank)| lapse_of(&all[*index], *rank) == lapse).map(|(_, rank)| rank).collect()
    };
    let unstarted = with(Lapse::NeverStarted);
    let behind = with(Lapse::NeverArrived).without(&unstarted);
    // A rank that is known to be behind explains the wait. One that is only silent may have lost its report.
    let silent = if behind.is_empty() && unstarted.is_empty() { with(Lapse::Silent) } else { Ranks::default() };
    let culprits = [(Lapse::NeverArrived, behind), (Lapse::NeverStarted, unstarted), (Lapse::Silent, silent)];
    let named = culprits.iter().map(|(_, ranks)| ranks).find(|ranks| !ranks.is_empty());
    let for_named = surest().filter(|index| named.is_some_and(|it| idle[*index].overlaps(it)));
    let index = for_named.min_by_key(|index| all[*index].wait.waiting.len()).unwrap_or(index);
    Some(Beginning { index, culprits: culprits.map(|(lapse, ranks)| culprit(lapse, ranks)).into() })
}

/// A collective that lacks nobody. Of several, one whose ranks are missed elsewhere came first.
fn all_arrived(all: &[Blocked]) -> Option<Beginning> {
    let missed: Ranks = all.iter().flat_map(|it| it.wait.absent.iter()).collect();
    let full = all.iter().enumerate().filter(|(_, it)| it.wait.absent.is_empty());
    let (index, first) = full.min_by_key(|(_, it)| (!it.wait.waiting.overlaps(&missed), it.wait.waiting.len()))?;
    let is_left_behind = first.wait.completed >= 3 * first.wait.waiting.len();
    let culprits = is_left_behind.then(|| culprit(Lapse::NeverFinished, first.wait.waiting.clone()));
    Some(Beginning { index, culprits: Vec::from_iter(culprits) })
}

/// Every absent rank waits elsewhere, so the ranks wait for each other. The fewest that are missed are out of order.
fn circle(all: &[Blocked]) -> Option<Beginning> {
    let size = |it: &Blocked| (it.wait.absent.len(), std::cmp::Reverse(it.wait.waiting.len()));
    let (index, first) = all.iter().enumerate().min_by_key(|(_, it)| size(it))?;
    let is_tied = all.iter().any(|it| size(it) == size(first) && it.wait.absent != first.wait.absent);
    let culprits = (!is_tied).then(|| culprit(Lapse::OtherOrder, first.wait.absent.clone()));
    Some(Beginning { index, culprits: Vec::from_iter(culprits) })
}
