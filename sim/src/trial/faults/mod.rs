//! The faults that kill jobs. Each is a row of the table and a function that writes its marks into the script.

mod application;
mod configuration;
mod fabric;
mod node;

use fabricwatch_core::model::{SECOND, Span, Suspect, Time, Verdict};

use super::site::LARGE;
use super::stage::Stage;
use super::{Cause, chance, minutes};
use crate::cluster::{HostEffect, Library, Program, Rank};

/// Where and when a fault strikes: at a rank of a run, with one of its peers at hand. On one host it is its own peer.
pub(super) struct Blow {
    run: usize,
    time: Time,
    rank: Rank,
    peer: Rank,
}

pub(super) struct Impact {
    culprit: Option<Suspect>,
    /// An agent or the sweeper sees something that sets it apart. What the log shows is judged once it is cut.
    is_seen: bool,
}

/// `None` where the fault cannot happen to that run.
type Strike = fn(&mut Stage, &Blow) -> Option<Impact>;

pub(super) struct Kind {
    pub name: &'static str,
    verdict: Verdict,
    weight: u32,
    /// It strikes while the job sets up its connections.
    is_at_start: bool,
    /// It can happen to a job on one host.
    needs_no_peer: bool,
    strike: Strike,
}

const fn row(name: &'static str, verdict: Verdict, weight: u32, strike: Strike) -> Kind {
    Kind { name, verdict, weight, is_at_start: false, needs_no_peer: false, strike }
}

const fn at_start(kind: Kind) -> Kind {
    Kind { is_at_start: true, ..kind }
}

const fn anywhere(kind: Kind) -> Kind {
    Kind { needs_no_peer: true, ..kind }
}

/// The one fault whose log states a cause, and a wrong one.
pub(super) const DISGUISED: &str = "host-corrupts-requests";
static CORRUPTING: Kind = row(DISGUISED, Verdict::Node, 0, node::corrupts_requests);

/// A run that draws a fault that cannot happen to it passes.
pub(super) static KINDS: [Kind; 38] = {
    use Verdict::{Application, Configuration, Fabric, Node};
    [
        row("host-link-down", Fabric, 16, fabric::host_link_down),
        row("host-link-flap", Fabric, 16, fabric::host_link_flap),
        row("host-link-damage", Fabric, 20, fabric::host_link_errors),
        row("switch-link-down", Fabric, 7, fabric::switch_link_down),
        row("switch-link-flap", Fabric, 7, fabric::switch_link_flap),
        row("switch-link-damage", Fabric, 16, fabric::switch_link_errors),
        row("switch-down", Fabric, 3, fabric::switch_down),
        row("congestion", Fabric, 4, fabric::congestion),
        row("silent-drops", Fabric, 3, fabric::silent_drops),
        row("pause-storm", Fabric, 12, fabric::pause_storm),
        row("slow-link", Fabric, 9, fabric::slow_link),
        anywhere(row("storage-link-down", Fabric, 6, fabric::storage_link_down)),
        anywhere(row("host-crash", Node, 22, node::crash)),
        anywhere(row("host-dies", Node, 10, node::dies)),
        anywhere(row("host-hang", Node, 8, node::hang)),
        row("adapter-fatal", Node, 16, node::adapter_fatal),
        row("adapter-pause-storm", Node, 8, node::pause_storm),
        anywhere(row("gpu-lost", Node, 70, node::gpu_lost)),
        row("gpu-hang", Node, 25, node::gpu_hang),
        at_start(row("memlock", Configuration, 20, configuration::memlock)),
        at_start(row("pkey-missing", Configuration, 8, configuration::pkey_missing)),
        row("pkey-removed", Configuration, 6, configuration::pkey_removed),
        at_start(row("iommu", Configuration, 12, configuration::iommu)),
        anywhere(row("time-limit", Configuration, 50, configuration::time_limit)),
        anywhere(row("segfault", Application, 80, application::segfault)),
        anywhere(row("out-of-memory", Application, 70, application::out_of_memory)),
        row("rank-leaves-early", Application, 20, application::leaves_early),
        row("remote-access", Application, 20, application::remote_access),
        row("bad-request", Application, 20, application::bad_request),
        row("receiver-not-ready", Application, 8, application::receiver_not_ready),
        anywhere(row("abort", Application, 110, application::abort)),
        anywhere(row("unexplained-exit", Application, 45, application::unexplained_exit)),
        anywhere(row("missing-file", Application, 20, application::missing_file)),
        anywhere(row("gpu-bad-address", Application, 35, application::gpu_bad_address)),
        row("deadlock", Application, 50, application::deadlock),
        row("collective-mismatch", Application, 20, application::collective_mismatch),
        row("queue-closed-early", Application, 2, application::closes_queue_early),
        row("invalid-request", Application, 8, application::invalid_request),
    ]
};

const FAULTY_RUNS: f64 = 0.65;
const BUGGY_PROGRAMS: usize = 2;
/// Of the runs that a buggy program or a bad host has a part in.
const RECURRENCE: f64 = 0.7;
const SITES_WITH_A_BAD_HOST: f64 = 0.04;
/// Of the faults of jobs that share a host, those that come within a minute of the neighbour's.
const COINCIDENCES: f64 = 0.3;
/// How much likelier the hardware is to be at fault in a job of hundreds of hosts.
const HARDWARE_AT_SCALE: u32 = 6;

/// What goes wrong at one site again and again.
pub(super) struct Culture {
    bugs: Vec<(Program, &'static Kind)>,
    bad_host: Option<usize>,
    /// The programs that the bad host has been seen to kill.
    its_victims: Vec<&'static str>,
}

fn draw(stage: &mut Stage, weight: impl Fn(&Kind) -> u32) -> &'static Kind {
    let lots = KINDS.iter().flat_map(|kind| std::iter::repeat_n(kind, weight(kind) as usize));
    stage.pick(lots).expect("some fault has a weight")
}

impl Culture {
    pub fn draw(stage: &mut Stage) -> Culture {
        let of_bugs = |kind: &Kind| if kind.verdict == Verdict::Application { kind.weight } else { 0 };
        let bugs =
            stage.site.codes.iter().take(BUGGY_PROGRAMS).map(|code| (code.program, draw(stage, of_bugs))).collect();
        let bad_host = chance(&mut stage.rng, SITES_WITH_A_BAD_HOST).then(|| stage.rng.usize(..stage.site.tree.hosts));
        Culture { bugs, bad_host, its_victims: Vec::new() }
    }

    /// Faults strike in the order of their times, so a job dies of the first that reaches it.
    pub fn strike(&mut self, stage: &mut Stage, round: Span) {
        let mut blows = Vec::new();
        for run in 0..stage.runs.len() {
            let aimed = self.aim(stage, run, round, &blows);
            blows.extend(aimed);
        }
        blows.sort_by_key(|(_, blow)| blow.time);
        for (kind, blow) in blows {
            if stage.runs[blow.run].broke.is_some() {
                continue;
            }
            let Some(Impact { culprit, mut is_seen }) = (kind.strike)(stage, &blow) else { continue };
            if kind.name == DISGUISED {
                let name = stage.runs[blow.run].program.name;
                self.its_victims.retain(|victim| *victim != name);
                is_seen = self.its_victims.len() >= 2;
                self.its_victims.push(name);
            }
            let cause =
                Cause { kind: kind.name, verdict: kind.verdict, time: blow.time, culprit, left_a_trace: is_seen };
            for run in (0..stage.runs.len()).filter(|run| stage.runs[*run].broke.is_some()) {
                stage.causes.entry(run).or_insert_with(|| cause.clone());
            }
        }
    }

    fn aim(
        &self,
        stage: &mut Stage,
        run: usize,
        round: Span,
        earlier: &[(&Kind, Blow)],
    ) -> Option<(&'static Kind, Blow)> {
        let (program, started) = (stage.runs[run].program, stage.runs[run].span.from);
        let on_bad_host = self.bad_host.and_then(|host| stage.runs[run].first_rank_on(host));
        let bug = self.bugs.iter().find(|(buggy, _)| buggy.name == program.name).map(|(_, kind)| *kind);
        let (is_alone, is_large) = (stage.runs[run].is_on_one_host(), stage.runs[run].placement.hosts.len() >= LARGE);
        let weight = |kind: &Kind| match kind.verdict {
            _ if is_alone && !kind.needs_no_peer => 0,
            Verdict::Fabric | Verdict::Node if is_large => kind.weight * HARDWARE_AT_SCALE,
            _ => kind.weight,
        };
        let any_rank = stage.pick(stage.runs[run].ranks.clone())?;
        let (kind, mut rank) = match (on_bad_host, bug) {
            (Some(rank), _) if !is_alone && chance(&mut stage.rng, RECURRENCE) => (&CORRUPTING, rank),
            (_, Some(kind)) if weight(kind) > 0 && chance(&mut stage.rng, RECURRENCE) => (kind, any_rank),
            _ if is_large || chance(&mut stage.rng, FAULTY_RUNS) => (draw(stage, weight), any_rank),
            _ => return None,
        };
        let mut time = match kind.is_at_start {
            true => started + stage.rng.i64(4 * SECOND..15 * SECOND),
            false => round.from + minutes(&mut stage.rng, 15, 40),
        };
        // Only where processes are seen can anyone tell whose trouble is whose.
        let beside =
            earlier.iter().filter(|(kind, blow)| !kind.is_at_start && stage.sees_processes(blow.rank.host, blow.time));
        let neighbour =
            beside.filter_map(|(_, blow)| Some((blow.time, stage.runs[run].first_rank_on(blow.rank.host)?))).next();
        if let Some((then, there)) = neighbour
            && !kind.is_at_start
            && kind.name != DISGUISED
            && chance(&mut stage.rng, COINCIDENCES)
        {
            (time, rank) = (then + stage.rng.i64(-45 * SECOND..45 * SECOND), there);
        }
        let peers: Vec<Rank> = stage.runs[run].partners_of(&rank).cloned().collect();
        let peer = stage.pick(peers).unwrap_or_else(|| rank.clone());
        Some((kind, Blow { run, time, rank, peer }))
    }
}

impl Blow {
    fn uses_gpus(&self, stage: &Stage) -> bool {
        stage.runs[self.run].program.library == Library::Nccl
    }

    /// The driver logs a fault of the rank's GPU.
    fn xid(&self, stage: &mut Stage, number: u32, text: &str) {
        let Rank { host, rail, pid, .. } = self.rank;
        let line =
            format!("NVRM: Xid (PCI:0000:{:02x}:00): {number}, pid={pid}, name=python3, {text}", 0x3b + 16 * rail);
        stage.script.at_host(self.time - 200, host, HostEffect::Kernel(line));
    }

    fn run_out_of_time(&self, stage: &mut Stage) {
        let run = &mut stage.runs[self.run];
        run.output.time_limit(self.time, &run.ranks[0]);
        run.doom(self.time, self.time + SECOND);
        run.state = Some("timeout");
    }

    fn on_host(&self, is_seen: bool) -> Option<Impact> {
        Some(Impact { culprit: Some(Suspect::Host { name: self.rank.host_name.clone() }), is_seen })
    }

    /// Where the launcher lets the others run on, they time out on the dead rank.
    fn outlive(&self, stage: &mut Stage) {
        if stage.runs[self.run].program.uses_srun {
            stage.time_out_on(self.run, self.time, &self.rank);
        }
    }
}

/// A cause that is no one link or host.
fn diffuse(is_seen: bool) -> Option<Impact> {
    Some(Impact { culprit: None, is_seen })
}
