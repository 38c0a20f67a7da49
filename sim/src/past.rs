//! Days of ordinary jobs on a cluster, and the mishaps that end some of them.

use std::collections::BTreeSet;
use std::ops::Range;

use fabricwatch_core::model::{ExitKind, HOUR, MINUTE, Millis, SECOND, Span, Time, WcStatus};
use fastrand::Rng;

use crate::cluster::{ErrorRates, HostEffect, Library, Monitoring, Program, Run, Script, link_of};

const ORDINARY: [(&str, &str, Library); 6] = [
    ("lattice-qcd", "user1", Library::Openib),
    ("protein-md", "user2", Library::Ucx),
    ("seismic", "user3", Library::Mvapich),
    ("finetune", "user6", Library::Nccl),
    ("wind-tunnel", "user7", Library::Ucx),
    ("n-body", "user8", Library::Libfabric),
];
const SHORTEST_JOB: Millis = 30 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The host's first cable loses bits, and then the link.
    Cable,
    /// The kernel kills a rank on the host, and its peers retry until they give up.
    Memory,
    /// A rank writes outside what its peer on the host has registered.
    Bug,
}

/// The end of one job.
#[derive(Clone, Copy, Debug)]
pub struct Mishap {
    pub time: Time,
    pub host: usize,
    pub cause: Cause,
    pub program: &'static str,
    pub user: &'static str,
    pub after_hours: i64,
}

pub struct Past<'a> {
    script: &'a mut Script,
    monitoring: &'a Monitoring,
    span: Span,
    ids: BTreeSet<u64>,
    rng: Rng,
}

impl<'a> Past<'a> {
    pub fn new(script: &'a mut Script, monitoring: &'a Monitoring, span: Span) -> Past<'a> {
        Past { script, monitoring, span, ids: BTreeSet::new(), rng: Rng::with_seed(2) }
    }

    /// Keeps each `width` hosts busy with one job after another. `mishaps` are in order of time.
    pub fn fill(mut self, width: usize, longest_job: Millis, mishaps: &[Mishap]) {
        let all = self.script.network.tree.hosts;
        for hosts in (0..all).step_by(width).map(|first| first..all.min(first + width)) {
            let mut free = self.span.from + MINUTE;
            for mishap in mishaps.iter().filter(|mishap| hosts.contains(&mishap.host)) {
                let started = mishap.time - mishap.after_hours * HOUR;
                if free <= started && mishap.time + 5 * MINUTE < self.span.to {
                    self.run_ordinary_jobs(&hosts, free, started, longest_job);
                    self.run_doomed_job(&hosts, started, mishap);
                    free = mishap.time + 20 * MINUTE;
                }
            }
            self.run_ordinary_jobs(&hosts, free, self.span.to, longest_job);
        }
    }

    fn run_ordinary_jobs(&mut self, hosts: &Range<usize>, mut free: Time, until: Time, longest: Millis) {
        loop {
            let from = free + self.rng.i64(MINUTE..longest / 8);
            let to = (from + self.rng.i64(SHORTEST_JOB..longest)).min(until - 2 * MINUTE);
            if to - from < SHORTEST_JOB {
                return;
            }
            let (name, user, library) = ORDINARY[self.rng.usize(..ORDINARY.len())];
            self.start(name, user, library, hosts, Span::new(from, to)).finish(self.script, None);
            free = to;
        }
    }

    fn run_doomed_job(&mut self, hosts: &Range<usize>, started: Time, mishap: &Mishap) {
        let Mishap { time, host, cause, program, user, .. } = *mishap;
        let mut run = self.start(program, user, Library::Openib, hosts, Span::new(started, time));
        let victim = run.first_rank_on(host).expect("the job has the host");
        let senders: Vec<_> = run.peers_of(&victim).take(3).cloned().collect();
        match cause {
            Cause::Cable => {
                let rates = ErrorRates { first: 10.0, last: 900.0, spoils: 0.07 };
                self.script.link_errors(Span::new(time - 12 * MINUTE, time), victim.port, rates);
                self.script.take_down(Span::new(time, time + 95 * SECOND), link_of(victim.port));
            }
            Cause::Memory => {
                let line = format!("Memory cgroup out of memory: Killed process {} ({program})", victim.pid);
                self.script.at_host(time, host, HostEffect::Kernel(line));
                run.kill(time, &victim, ExitKind::OutOfMemory);
            }
            Cause::Bug => {}
        }
        for sender in &senders {
            match cause {
                Cause::Bug => run.fail_request(self.script, time, sender, &victim, WcStatus::REMOTE_ACCESS),
                Cause::Cable | Cause::Memory => run.time_out(self.script, time, sender, &victim),
            }
        }
        run.finish(self.script, None);
    }

    fn start(
        &mut self,
        name: &'static str,
        user: &'static str,
        library: Library,
        on: &Range<usize>,
        span: Span,
    ) -> Run {
        let mut id = job_id(span.from);
        while !self.ids.insert(id) {
            id += 1;
        }
        let program = Program { name, user, library, ranks_per_host: 2, uses_srun: true };
        Run::new(self.script, self.monitoring, id, program, &Vec::from_iter(on.clone()), span)
    }
}

/// From the clock, so that a later simulation's ids differ from an earlier one's.
pub fn job_id(time: Time) -> u64 {
    (time.0 / SECOND % 10_000_000) as u64
}
