//! One run of a job: its ranks, what goes wrong among them, and the marks that this leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::ops::Range;

use fabricwatch_core::model::{
    AsyncEvent, ExitKind, Hostlist, JobUpdate, Millis, Process, SECOND, Span, Time, WcStatus,
};
use fastrand::Rng;

use super::output::{Cut, Library, Output};
use super::port::BUSY;
use super::{FatTree, HostEffect, Monitoring, PortEffect, PortIndex, Script, facing};

/// Requests that were queued behind one that failed.
const FLUSHES_PER_FAILURE: u64 = 2;
const RETRIES: i64 = 7;
/// In a job of more hosts than this, a rank talks to only a few others.
const MOST_HOSTS_ALL_TO_ALL: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub name: &'static str,
    pub user: &'static str,
    pub library: Library,
    pub ranks_per_host: usize,
    /// Started by `srun`, which lets the other ranks run on when one dies, rather than by its library's launcher.
    pub uses_srun: bool,
}

/// The hosts of a job, and the adapters that it has on each.
#[derive(Clone, Debug)]
pub struct Placement {
    pub hosts: Vec<usize>,
    pub rails: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Rank {
    pub number: usize,
    pub host: usize,
    pub host_name: String,
    pub rail: usize,
    pub port: PortIndex,
    pub pid: u32,
    pub memlock_limit: u64,
    pub(super) lid: u32,
    pub(super) address: Ipv4Addr,
    /// Its port's address, on RoCE.
    pub(super) rail_address: Option<Ipv4Addr>,
    pub(super) skew: Millis,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EndedJob {
    pub id: String,
    pub record: JobUpdate,
    /// Empty if it was lost.
    pub output: String,
}

pub struct Run {
    pub id: u64,
    pub program: Program,
    /// What the scheduler calls it.
    pub name: String,
    pub array_task: Option<String>,
    pub placement: Placement,
    pub ranks: Vec<Rank>,
    /// The share of its links' rate that its traffic takes.
    pub load: f64,
    /// It sends nothing while it writes a checkpoint.
    pub checkpoint: Option<Span>,
    /// How long PyTorch lets a collective wait.
    pub watchdog: Millis,
    /// A request that is never answered does not end it: it hangs until its watchdog does.
    pub hangs_on_loss: bool,
    /// Ranks whose watchdogs have nothing to report, since they never joined the last collective.
    pub absent: BTreeSet<usize>,
    /// A rank that called another collective than the rest.
    pub mismatched: Option<usize>,
    hung: Option<Time>,
    /// As planned, until it fails.
    pub span: Span,
    /// When it stopped making progress.
    pub broke: Option<Time>,
    /// The sender and the peer of each request that failed.
    pub failed_pairs: Vec<(Rank, Rank)>,
    pub output: Output,
    /// Slurm's word for how it ended, if more than that it failed.
    pub state: Option<&'static str>,
    deaths: BTreeMap<usize, (Time, ExitKind)>,
    rng: Rng,
}

impl Run {
    /// On whole hosts.
    pub fn new(script: &Script, site: &Monitoring, id: u64, program: Program, hosts: &[usize], span: Span) -> Run {
        let placement = Placement { hosts: hosts.into(), rails: 0..script.network.tree.rails };
        Run::placed(script, site, id, program, placement, span)
    }

    /// Ranks fill the hosts in order, and take the job's rails in turn.
    pub fn placed(
        script: &Script,
        site: &Monitoring,
        id: u64,
        program: Program,
        placement: Placement,
        span: Span,
    ) -> Run {
        let Placement { hosts, rails } = &placement;
        let (network, mut rng) = (&script.network, Rng::with_seed(id ^ span.from.0 as u64));
        let first_pid = rng.u32(2000..3_000_000);
        let rank = |number: usize| {
            let (host, rail) =
                (hosts[number / program.ranks_per_host], rails.start + number % program.ranks_per_host % rails.len());
            let port = network.adapter(host, rail);
            Rank {
                number,
                host,
                host_name: network.tree.host_name(host),
                rail,
                port,
                pid: first_pid + 7 * number as u32,
                memlock_limit: Process::UNLIMITED,
                lid: network.lid(port),
                address: network.tree.address(host),
                rail_address: network.tree.is_ethernet().then(|| network.tree.rail_address(host, rail)),
                skew: site.agents[host].skew,
            }
        };
        let ranks: Vec<Rank> = (0..hosts.len() * program.ranks_per_host).map(rank).collect();
        let output = Output::new(program, id, span.from, rng.fork());
        Run {
            id,
            program,
            name: program.name.into(),
            array_task: None,
            placement,
            ranks,
            load: BUSY,
            checkpoint: None,
            watchdog: 600 * SECOND,
            hangs_on_loss: false,
            absent: BTreeSet::new(),
            mismatched: None,
            hung: None,
            span,
            broke: None,
            failed_pairs: Vec::new(),
            output,
            state: None,
            deaths: BTreeMap::new(),
            rng,
        }
    }

    pub fn first_rank_on(&self, host: usize) -> Option<Rank> {
        self.ranks.iter().find(|rank| rank.host == host).cloned()
    }

    /// The ranks that this one exchanges data with: those in its place on the other hosts.
    pub fn peers_of(&self, rank: &Rank) -> impl Iterator<Item = &Rank> + use<'_> {
        let (each, host) = (self.program.ranks_per_host, rank.host);
        self.ranks.iter().skip(rank.number % each).step_by(each).filter(move |peer| peer.host != host)
    }

    /// The peers that it is ever in mid-exchange with. A large job's collectives run along a ring and a tree.
    pub fn partners_of(&self, rank: &Rank) -> impl Iterator<Item = &Rank> + use<'_> {
        let (each, hosts, own) = (self.program.ranks_per_host, self.placement.hosts.len(), rank.number);
        let distances = match hosts <= MOST_HOSTS_ALL_TO_ALL {
            true => (1..hosts).collect(),
            false => vec![1, hosts / 3, hosts - hosts / 3, hosts - 1],
        };
        distances.into_iter().map(move |distance| &self.ranks[(own + distance * each) % self.ranks.len()])
    }

    pub fn is_on_one_host(&self) -> bool {
        self.placement.hosts.len() == 1
    }

    pub fn uses(&self, port: PortIndex) -> bool {
        self.ranks.iter().any(|rank| rank.port == port)
    }

    /// It has started, and is making progress.
    pub fn is_working(&self, time: Time) -> bool {
        self.span.contains(time) && self.broke.is_none_or(|broke| time < broke)
    }

    /// A collective never completes, and the watchdogs of the ranks that wait in it end the job.
    pub fn hang(&mut self, since: Time) {
        let since = *self.hung.get_or_insert(since);
        self.doom(since, since + self.watchdog + 3 * SECOND);
    }

    /// The run is lost from `since`, and ends at `end` unless something else ends it later.
    pub fn doom(&mut self, since: Time, end: Time) {
        self.span.to = if self.broke.is_some() { self.span.to.max(end) } else { end };
        self.broke = Some(self.broke.map_or(since, |broke| broke.min(since)));
    }

    /// The launcher notices, and takes a moment to end the job.
    pub fn kill(&mut self, time: Time, rank: &Rank, manner: ExitKind) {
        let end = time + self.rng.i64(SECOND..4 * SECOND);
        self.doom(time, end);
        self.deaths.entry(rank.number).or_insert((time, manner));
    }

    /// The rank is gone, and nothing reports it.
    pub fn lose(&mut self, time: Time, rank: &Rank) {
        self.kill(time, rank, ExitKind::Code(0));
    }

    pub fn is_alive(&self, rank: &Rank) -> bool {
        !self.deaths.contains_key(&rank.number)
    }

    /// The event reaches every process that uses the adapter.
    pub fn tell_users(&mut self, time: Time, port: PortIndex, event: AsyncEvent) {
        if self.is_on_one_host() {
            return;
        }
        for rank in self.ranks.iter().filter(|rank| rank.port == port) {
            self.output.event(time, rank, event);
        }
    }

    /// Nothing that the sender sends from this time on is acknowledged.
    pub fn time_out(&mut self, script: &mut Script, since: Time, sender: &Rank, peer: &Rank) {
        let (patience, first_try) = (self.program.library.patience(), since + self.rng.i64(0..1500));
        for retry in 1..=RETRIES {
            script.count(first_try + patience * retry / RETRIES, sender.port, "local_ack_timeout_err", 1);
        }
        self.fail_request(script, first_try + patience, sender, peer, WcStatus::RETRY_EXCEEDED);
        if self.hangs_on_loss { self.hang(since) } else { self.doom(since, since) }
    }

    /// The sender gets an error completion, prints it and aborts, unless it hangs.
    pub fn fail_request(&mut self, script: &mut Script, time: Time, sender: &Rank, peer: &Rank, status: WcStatus) {
        let (at_sender, at_peer, times) = match status {
            WcStatus::REMOTE_ACCESS => (Some("req_remote_access_errors"), Some("resp_remote_access_errors"), 1),
            WcStatus::REMOTE_INVALID_REQUEST => (Some("req_remote_invalid_request"), Some("resp_cqe_error"), 1),
            WcStatus::REMOTE_OPERATION => (None, Some("resp_cqe_error"), 1),
            WcStatus::RECEIVER_NOT_READY => (Some("rnr_nak_retry_err"), Some("out_of_buffer"), RETRIES as u64),
            _ => (None, None, 0),
        };
        for (port, name) in [(sender.port, at_sender), (peer.port, at_peer)] {
            name.into_iter().for_each(|name| script.count(time, port, name, times));
        }
        script.count(time, sender.port, "req_cqe_error", 1 + FLUSHES_PER_FAILURE);
        script.count(time, sender.port, "req_cqe_flush_error", FLUSHES_PER_FAILURE);
        self.output.completion(time, sender, peer, status);
        if status == WcStatus::REMOTE_ACCESS {
            self.output.event(time + self.rng.i64(-2..3), peer, AsyncEvent::QP_ACCESS_ERR);
        }
        self.failed_pairs.push((sender.clone(), peer.clone()));
        if self.hangs_on_loss && status == WcStatus::RETRY_EXCEEDED {
            return;
        }
        let aborts = time + self.rng.i64(20..900);
        self.kill(aborts, sender, self.program.library.abort());
        self.doom(time, time);
    }

    /// Writes the run into the script. Returns whether what is left of its output shows the cause of its failure.
    pub fn finish(mut self, script: &mut Script, cut: Option<Cut>) -> bool {
        self.end_hang();
        self.carry_traffic(script);
        let (Span { from, to }, failed) = (self.span, self.broke.is_some());
        for rank in &self.ranks {
            let last = if failed { ExitKind::Signal(15) } else { ExitKind::Code(0) };
            let (died, manner) = self.deaths.get(&rank.number).copied().unwrap_or((to - self.rng.i64(0..300), last));
            let process = self.process(rank);
            script.at_host(process.started, rank.host, HostEffect::Start(Box::new(process)));
            script.at_host(died, rank.host, HostEffect::Exit { pid: rank.pid, manner });
            if let Some(broke) = self.broke {
                script.at_host(broke - 60 * SECOND, rank.host, HostEffect::Look);
            }
        }
        let mut deaths: Vec<_> =
            self.deaths.iter().map(|(rank, (time, manner))| (*time, &self.ranks[*rank], *manner)).collect();
        deaths.retain(|(.., manner)| *manner != ExitKind::Code(0));
        deaths.sort_by_key(|(time, ..)| *time);
        match self.broke {
            Some(broke) => self.output.end_badly(broke, to, &self.ranks[0], &deaths),
            None => self.output.end_well(to),
        }
        let nodes = Hostlist::fold(self.ranks.iter().step_by(self.program.ranks_per_host).map(|rank| &rank.host_name));
        let record = JobUpdate {
            name: self.name,
            array_task: self.array_task,
            user: self.program.user.into(),
            nodes: nodes.parse().expect("a folded hostlist is well formed"),
            started: from,
            ended: Some(to),
            exit_code: (self.state != Some("requeued")).then_some(failed.into()),
            simulated: true,
            state: Some(self.state.unwrap_or(if failed { "failed" } else { "completed" }).into()),
            ..JobUpdate::default()
        };
        let (output, shows_cause) = self.output.text(cut);
        script.jobs.push(EndedJob { id: self.id.to_string(), record, output });
        shows_cause
    }

    fn end_hang(&mut self) {
        let Some(since) = self.hung else { return };
        for rank in self.ranks.clone() {
            if self.is_alive(&rank) && !self.absent.contains(&rank.number) {
                let gives_up = since + self.watchdog + self.rng.i64(0..SECOND);
                self.output.watchdog(gives_up, &rank, self.watchdog, self.mismatched == Some(rank.number));
                self.deaths.insert(rank.number, (gives_up + SECOND, ExitKind::Signal(6)));
            }
        }
    }

    fn carry_traffic(&self, script: &mut Script) {
        let busy = Span::new(self.span.from + 3 * SECOND, self.broke.unwrap_or(self.span.to));
        let stretches = match self.checkpoint.filter(|quiet| busy.contains(quiet.to + 120 * SECOND)) {
            _ if !self.has_started() => vec![],
            Some(quiet) => vec![Span::new(busy.from, quiet.from), Span::new(quiet.to, busy.to)],
            None => vec![busy],
        };
        let ports: BTreeSet<_> = self.ranks.iter().flat_map(|rank| [rank.port, facing(rank.port)]).collect();
        for port in ports {
            for stretch in &stretches {
                script.at_port(stretch.from, port, PortEffect::Load(self.load));
                script.at_port(stretch.to, port, PortEffect::Load(-self.load));
            }
        }
    }

    /// Whether it got past setting up its connections.
    fn has_started(&self) -> bool {
        self.broke.is_none_or(|broke| broke - self.span.from > 30 * SECOND)
    }

    fn process(&self, rank: &Rank) -> Process {
        // NCCL opens every adapter that the job may use.
        let is_nccl = self.program.library == Library::Nccl;
        let rails = if is_nccl { self.placement.rails.clone() } else { rank.rail..rank.rail + 1 };
        Process {
            pod: None,
            pid: rank.pid,
            started: self.span.from + 900,
            fingerprint: self.id as u32,
            job: Some(self.id.to_string()),
            step: Some("0".into()),
            rank: Some(rank.number as u32),
            user: Some(self.program.user.into()),
            program: Some(if is_nccl { "python3" } else { self.program.name }.into()),
            devices: rails.map(FatTree::device).collect(),
            memlock_limit: Some(rank.memlock_limit),
            pinned_bytes: Some(rank.memlock_limit.min(256 << 20)),
            exit: None,
        }
    }
}
