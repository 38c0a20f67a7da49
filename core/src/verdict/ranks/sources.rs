//! Makes one line-up of those from the log, the dumps and RAS.

use crate::collectives::WIDEST_SPREAD;
use std::cmp::Reverse;

use crate::collectives::{Culprit, Lapse, LineUp, Ranks, Source};

const MOST_HOSTS: usize = 8;

/// The line-up that says most, checked against the others. `host_of` gives a rank's host, and `known` are ranks that
/// the job is known to have had, such as those whose processes agents saw.
pub fn combine(all: &[LineUp], known: &Ranks, host_of: &dyn Fn(u32) -> Option<String>) -> Option<LineUp> {
    let (stale, all): (Vec<&LineUp>, Vec<&LineUp>) =
        all.iter().partition(|it| all.iter().any(|log| is_of_another_run(it, log)));
    let waiting: Ranks = all.iter().flat_map(|it| it.waiting.iter()).collect();
    let ranks: Ranks = all.iter().flat_map(|it| it.ranks.iter()).chain(known.iter()).collect();
    let checked = all.iter().copied().cloned().map(|mut line_up| {
        suspect_the_last_rank(&mut line_up, &ranks);
        // A rank that is silent in one source, and waits in another, has only lost its report.
        let silent = line_up.culprits.iter_mut().filter(|culprit| culprit.lapse == Lapse::Silent);
        silent.for_each(|culprit| culprit.ranks = culprit.ranks.without(&waiting));
        line_up.culprits.retain(|culprit| culprit.lapse != Lapse::Silent || !culprit.ranks.is_empty());
        line_up
    });
    let mut best = checked.max_by_key(|it| {
        let lapse = it.culprits.first().map(|culprit| Reverse(culprit.lapse));
        (it.is_misuse(), lapse, !it.waits.is_empty(), Reverse(it.source))
    })?;
    best.is_stuck = all.iter().any(|it| it.is_stuck) && (!best.waits.is_empty() || !best.culprits.is_empty());
    for other in all.iter().filter(|other| other.source != best.source) {
        best.missing.extend(other.missing.iter().cloned());
        if other.source == Source::Dumps {
            (best.stragglers, best.lateness) = (other.stragglers.clone(), other.lateness.clone());
        }
    }
    let note = "This run's flight recorder dumps: those that were given end at another collective than the log, and were left out.";
    best.missing.extend(stale.first().map(|_| note.to_owned()));
    for culprit in &mut best.culprits {
        let hosts = std::collections::BTreeSet::from_iter(culprit.ranks.iter().filter_map(host_of));
        if !hosts.is_empty() {
            culprit.hosts = hosts.into_iter().take(MOST_HOSTS).collect();
        }
    }
    best.stragglers.iter_mut().for_each(|straggler| straggler.host = host_of(straggler.rank));
    Some(best)
}

/// Whether the dumps and the log both wait in one group, but far apart.
fn is_of_another_run(dumps: &LineUp, log: &LineUp) -> bool {
    let pairs =
        dumps.waits.iter().flat_map(|own| log.waits.iter().filter(|it| it.group == own.group).map(move |it| (own, it)));
    let nearest = pairs.filter_map(|(own, logged)| Some(own.sequence?.abs_diff(logged.sequence?))).min();
    (dumps.source, log.source) == (Source::Dumps, Source::Log)
        && nearest.is_some_and(|distance| distance > WIDEST_SPREAD)
}

/// A log cannot show that its highest rank is silent, unless something else says how many there were.
fn suspect_the_last_rank(line_up: &mut LineUp, ranks: &Ranks) {
    let unknown = ranks.without(&line_up.ranks);
    if line_up.source == Source::Ras || unknown.is_empty() {
        return;
    }
    let is_all_but_one = unknown.len() == 1 && line_up.waiting == line_up.ranks && line_up.waiting.len() > 1;
    if let Some(wait) = line_up.waits.first_mut().filter(|wait| is_all_but_one && wait.disputed.is_empty()) {
        wait.absent = unknown.clone();
        line_up.culprits.push(Culprit { lapse: Lapse::Silent, ranks: unknown.clone(), ..Culprit::default() });
    }
    line_up.unreported = line_up.unreported.iter().chain(unknown.iter()).collect();
    line_up.ranks = ranks.clone();
}
