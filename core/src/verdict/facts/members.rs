//! The job's processes as agents saw them: where each rank ran, and who ended first.

use std::collections::HashMap;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::logs::Library;
use crate::model::{Process, SECOND, Span, Suspect, short_name};
use crate::verdict::Case;

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub host: &'a str,
    pub process: &'a Process,
}

impl Member<'_> {
    /// "rank 3 on n4", or "process 4187 on n4".
    pub fn name(&self) -> String {
        match self.process.rank {
            Some(rank) => format!("rank {rank} on {}", self.host),
            None => format!("process {} on {}", self.process.pid, self.host),
        }
    }

    pub fn suspects(&self) -> impl Iterator<Item = Suspect> + use<> {
        let rank = self.process.rank.map(|rank| Suspect::Rank { name: rank.to_string() });
        rank.into_iter().chain([Suspect::Host { name: self.host.to_owned() }])
    }
}

/// Ordered by host, with an index by rank.
pub struct Members<'a>(pub Vec<Member<'a>>, HashMap<u32, Member<'a>>);

/// Those of `members`, which are ordered by host, that ran on this one.
pub fn on_host<'m, 'a>(members: &'m [Member<'a>], host: &str) -> &'m [Member<'a>] {
    &members[members.partition_point(|it| it.host < host)..members.partition_point(|it| it.host <= host)]
}

impl<'a> Members<'a> {
    /// If no scheduler marks the job's processes, they are those that its user started on its hosts while it ran.
    /// A job with no user is the work of whoever ran a process that its log names.
    pub fn of(case: &Case<'a>, hosts: &BTreeSet<String>, run: Span) -> Members<'a> {
        let reporters = hosts.iter().filter_map(|host| case.seen.reporters.get_key_value(host.as_str()));
        let mut members: Vec<Member> = reporters
            .flat_map(|(host, reporter)| reporter.processes.iter().map(move |process| Member { host, process }))
            .filter(|member| run.widened(2 * SECOND, 0).contains(member.process.started))
            .collect();
        let is_marked = |member: &Member| member.process.job.as_deref() == Some(case.id);
        let pods: HashSet<&String> = case.log.pods.iter().map(|run| &run.uid).collect();
        if !pods.is_empty() {
            members.retain(|member| member.process.pod.as_ref().is_some_and(|uid| pods.contains(uid)));
        } else if members.iter().any(is_marked) {
            members.retain(is_marked);
        } else {
            members.retain(|member| member.process.job.is_none());
            if case.job.user.is_empty() {
                let printed: HashSet<_> = (case.log.errors.iter().filter(|error| error.library != Library::Kernel))
                    .filter_map(|error| Some((short_name(error.host.as_deref()?), error.pid?)))
                    .collect();
                let is_named = |member: &Member| printed.contains(&(short_name(member.host), member.process.pid));
                let users: HashSet<_> =
                    members.iter().filter(|it| is_named(it)).filter_map(|it| it.process.user.as_ref()).collect();
                members.retain(|it| is_named(it) || it.process.user.as_ref().is_some_and(|user| users.contains(user)));
            } else {
                members.retain(|member| member.process.user.as_ref().is_none_or(|user| *user == case.job.user));
            }
        }
        let mut by_rank: HashMap<u32, Member> = HashMap::new();
        for (rank, member) in members.iter().filter_map(|member| Some((member.process.rank?, *member))) {
            let held = by_rank.entry(rank).or_insert(member);
            if member.process.started >= held.process.started {
                *held = member;
            }
        }
        Members(members, by_rank)
    }

    pub fn on(&self, host: &str) -> &[Member<'a>] {
        on_host(&self.0, host)
    }

    /// Each step of a job numbers its ranks anew, so take the last step, which is the one that failed.
    pub fn of_rank(&self, rank: u32) -> Option<Member<'a>> {
        self.1.get(&rank).copied()
    }

    /// The executable that most of them ran.
    pub fn program(&self) -> Option<&'a str> {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        self.0
            .iter()
            .filter_map(|member| member.process.program.as_deref())
            .for_each(|name| *counts.entry(name).or_default() += 1);
        counts.into_iter().max_by_key(|(_, count)| *count).map(|(name, _)| name)
    }
}
