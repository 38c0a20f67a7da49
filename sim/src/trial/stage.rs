//! A site while its script is being written: the jobs of the present round, and who can see what.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use fabricwatch_core::model::{MINUTE, SECOND, Span, Time};
use fastrand::Rng;

use super::site::Code;
use super::{Cause, Routing, Site, Truth, chance};
use crate::cluster::{Cut, HostEffect, LinkIndex, Network, PortIndex, ProcessSight, Rank, Run, Script};

const CUT_LOGS: f64 = 0.06;
/// The launcher ends a job before more ranks than this have printed an error.
const MOST_FAILING_PAIRS: usize = 4;

pub(super) struct Stage<'a> {
    pub site: &'a Site,
    pub network: Arc<Network>,
    pub script: Script,
    pub rng: Rng,
    pub runs: Vec<Run>,
    /// By their place in `runs`.
    pub causes: BTreeMap<usize, Cause>,
    /// Their error counters are at their ceilings.
    pub saturated: BTreeSet<PortIndex>,
    pub bystanders: Vec<(Span, String)>,
    /// Hosts that will not run a job again.
    pub dead: BTreeSet<usize>,
    /// Jobs that wait for another attempt: the id, the program, the name and the number of hosts.
    pub requeued: Vec<(u64, Code, String, usize)>,
    pub last_id: u64,
}

impl<'a> Stage<'a> {
    pub fn new(site: &'a Site, script: Script, last_id: u64, rng: Rng) -> Stage<'a> {
        let (runs, causes, saturated, bystanders, dead, requeued) = Default::default();
        Stage {
            site,
            network: script.network.clone(),
            script,
            rng,
            runs,
            causes,
            saturated,
            bystanders,
            dead,
            requeued,
            last_id,
        }
    }

    pub fn pick<T>(&mut self, among: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(among.into_iter().collect::<Vec<_>>())
    }

    /// Each sender and peer of a run, with the links that their packets cross at this time.
    pub fn conversations(&self, run: usize, time: Time) -> Vec<(Rank, Rank, BTreeSet<LinkIndex>)> {
        let (subnet, run) = (self.script.subnet_at(&self.network, time), &self.runs[run]);
        let pairs = run.ranks.iter().flat_map(|sender| run.partners_of(sender).map(move |peer| (sender, peer)));
        let links = |sender: &Rank, peer: &Rank| subnet.round_trip(sender.port, peer.port, self.is_adaptive());
        pairs.map(|(sender, peer)| (sender.clone(), peer.clone(), links(sender, peer))).collect()
    }

    /// The runs that are still making progress, in the order of `runs`.
    pub fn working(&self, time: Time) -> Vec<usize> {
        (0..self.runs.len())
            .filter(|run| self.runs[*run].broke.is_none() && self.runs[*run].span.contains(time))
            .collect()
    }

    /// Whether two jobs have the adapter.
    pub fn is_shared(&self, port: PortIndex) -> bool {
        self.runs.iter().filter(|run| run.uses(port)).count() > 1
    }

    pub fn is_adaptive(&self) -> bool {
        self.site.routing == Routing::Adaptive
    }

    /// A few of these pairs were in mid-exchange, and their senders time out.
    pub fn time_out(&mut self, run: usize, time: Time, mut pairs: Vec<(Rank, Rank)>) {
        self.rng.shuffle(&mut pairs);
        let mut room = self.rng.usize(1..=MOST_FAILING_PAIRS);
        for (sender, peer) in pairs {
            if room > 0 && self.runs[run].is_alive(&sender) {
                self.runs[run].time_out(&mut self.script, time, &sender, &peer);
                room -= 1;
            }
        }
    }

    /// The rank answers no more.
    pub fn time_out_on(&mut self, run: usize, time: Time, silent: &Rank) {
        let pairs = self.runs[run].partners_of(silent).map(|sender| (sender.clone(), silent.clone())).collect();
        self.time_out(run, time, pairs);
    }

    /// Whether a change in the port's error counters at this time reaches the server.
    pub fn sees_counters(&self, port: PortIndex, time: Time) -> bool {
        !self.saturated.contains(&port) && self.sees_port(port, time)
    }

    pub fn sees_port(&self, port: PortIndex, time: Time) -> bool {
        self.site.monitoring.sweep.is_some()
            || self.network.host_of(port).is_some_and(|host| self.sees_host(host, time))
    }

    pub fn sees_host(&self, host: usize, time: Time) -> bool {
        self.script.is_watched(host, time)
    }

    /// And the kernel's log.
    pub fn sees_processes(&self, host: usize, time: Time) -> bool {
        self.site.monitoring.agents[host].processes != ProcessSight::Off && self.sees_host(host, time)
    }

    pub fn finish_jobs(&mut self) -> Vec<Truth> {
        let truths =
            mem::take(&mut self.runs).into_iter().enumerate().map(|(place, run)| self.finish(place, run)).collect();
        self.bystanders.retain(|(during, _)| during.length() > super::ROUND);
        truths
    }

    pub fn read_each_minute(&mut self, hosts: &[usize], during: Span) {
        let first = during.from.floor(MINUTE);
        for minute in 0..=(during.to - first) / MINUTE {
            for host in hosts {
                self.script.at_host(first + minute * MINUTE, *host, HostEffect::Look);
            }
        }
    }

    fn finish(&mut self, place: usize, mut run: Run) -> Truth {
        let cut = match self.site.code_of(run.program).is_redirected {
            true => Some(Cut::LauncherOnly),
            false if chance(&mut self.rng, CUT_LOGS) => self.pick([Cut::EndLost, Cut::StartLost, Cut::AllLost]),
            false => None,
        };
        if let Some(broke) = run.broke {
            run.output.disown_causes_before(broke - 30 * SECOND);
            self.read_each_minute(&run.placement.hosts, Span::new(broke - 3 * MINUTE, run.span.to));
        }
        let ends = |(sender, peer): &(Rank, Rank)| [sender.port, peer.port].map(|port| self.network.end(port));
        let nearby = self.bystanders.iter().filter(|(during, _)| during.overlaps(run.span.widened(0, 5 * MINUTE)));
        let describe = |(during, what): &(Span, String)| {
            format!("{} to {}: {what}", during.from.time_of_day(), during.to.time_of_day())
        };
        let mut truth = Truth {
            id: run.id.to_string(),
            name: run.name.clone(),
            state: run.state,
            program: run.program,
            hosts: run.ranks.iter().step_by(run.program.ranks_per_host).map(|rank| rank.host_name.clone()).collect(),
            run: run.span,
            cause: self.causes.remove(&place),
            failed_pairs: run.failed_pairs.iter().map(ends).collect(),
            cut,
            bystanders: nearby.map(describe).collect(),
        };
        let log_shows_cause = run.finish(&mut self.script, cut);
        if let Some(cause) = &mut truth.cause {
            cause.left_a_trace |= log_shows_cause && cause.kind != super::faults::DISGUISED;
        }
        truth
    }
}
