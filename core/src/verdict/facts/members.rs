//! The job's processes as agents saw them: where each rank ran, and who ended first.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Process, SECOND, Span, Suspect};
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

pub struct Members<'a>(pub Vec<Member<'a>>);

impl<'a> Members<'a> {
    /// If no scheduler marks the job's processes, they are those that its user started on its hosts while it ran.
    pub fn of(case: &Case<'a>, hosts: &BTreeSet<String>, run: Span) -> Members<'a> {
        let reporters = hosts.iter().filter_map(|host| case.seen.reporters.get_key_value(host.as_str()));
        let mut members: Vec<Member> = reporters
            .flat_map(|(host, reporter)| reporter.processes.iter().map(move |process| Member { host, process }))
            .filter(|member| run.widened(2 * SECOND, 0).contains(member.process.started))
            .collect();
        let is_marked = |member: &Member| member.process.job.as_deref() == Some(case.id);
        if members.iter().any(is_marked) {
            members.retain(is_marked);
        } else {
            let is_users = |user: &String| case.job.user.is_empty() || *user == case.job.user;
            members.retain(|member| member.process.job.is_none() && member.process.user.as_ref().is_none_or(is_users));
        }
        Members(members)
    }

    /// Each step of a job numbers its ranks anew, so take the last step, which is the one that failed.
    pub fn of_rank(&self, rank: u32) -> Option<Member<'a>> {
        self.0
            .iter()
            .filter(|member| member.process.rank == Some(rank))
            .max_by_key(|member| member.process.started)
            .copied()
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
