//! The line-up of the job's ranks, with the hosts and processes that agents saw.

use crate::model::Time;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::members::Member;
use super::pairs::Resolver;
use super::run_of;
use crate::collectives::{Culprit, LineUp};

use crate::verdict::{Case, ranks};

/// What agents asked of RAS counts only from the start of `silence` on.
pub fn line_up(case: &Case, silence: Option<Time>) -> Option<LineUp> {
    let given = case.log.line_ups.iter().filter(|it| it.asked().is_none());
    let mut all: Vec<LineUp> = given.chain(silence.and_then(|since| best_answer(case, since))).cloned().collect();
    if all.is_empty() {
        return None;
    }
    let resolver = Resolver::new(*case, run_of(case));
    // Each step numbers its ranks anew, and the last is the one that failed.
    let mut members: Vec<&Member> = resolver.members.0.iter().filter(|member| member.process.rank.is_some()).collect();
    members.sort_by_key(|member| member.process.started);
    let step = members.last().map(|last| &last.process.step);
    members.retain(|member| Some(&member.process.step) == step);
    let hosts: BTreeMap<u32, &str> = members.iter().filter_map(|it| Some((it.process.rank?, it.host))).collect();

    all.iter_mut().flat_map(|line_up| &mut line_up.culprits).for_each(|culprit| identify(&resolver, &members, culprit));
    let only_host = || resolver.hosts.first().filter(|_| case.has_all_hosts && resolver.hosts.len() == 1).cloned();
    let host_of = |rank: u32| {
        let seen = hosts.get(&rank).map(|host| (*host).to_owned());
        seen.or_else(|| resolver.host(Some(case.log.rank_hosts.get(&rank)?), None)).or_else(only_host)
    };
    ranks::combine(&all, &hosts.keys().copied().collect(), &host_of)
}

/// A host that is cut off finds all the others unresponsive, so the answer that blames the fewest is believed.
fn best_answer<'a>(case: &Case<'a>, since: Time) -> Option<&'a LineUp> {
    let answers = case.log.line_ups.iter().filter(|it| it.asked() >= Some(since));
    answers.min_by_key(|it| (it.culprits.is_empty(), it.blamed().len().max(it.culprits.len()), Reverse(it.asked())))
}

/// RAS knows a process by its host's address and its pid.
fn identify(resolver: &Resolver, members: &[&Member], culprit: &mut Culprit) {
    for host in &mut culprit.hosts {
        resolver.by_address(host).and_then(|side| side.host).into_iter().for_each(|name| *host = name);
    }
    let is_it =
        |member: &&&Member| Some(member.process.pid) == culprit.pid && culprit.hosts.iter().any(|it| it == member.host);
    if let Some(member) = members.iter().find(is_it) {
        culprit.ranks = member.process.rank.into_iter().collect();
    }
}
