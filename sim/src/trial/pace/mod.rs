//! Sites whose jobs hang or are slowed, beside healthy jobs that only look so.

mod habits;
mod hangs;
mod slowdowns;

use std::collections::BTreeMap;

use fabricwatch_core::model::{MINUTE, Span, Time};
use fastrand::Rng;

use self::habits::Traffic;
use super::site::LARGE;
use super::stage::Stage;
use super::{Cause, IDS_PER_SITE, ROUND, START, Site, Truth, chance, minutes, noise};
use crate::cluster::{Cluster, PortEffect, ProcessSight, Script};

pub const PACE_ROUNDS: i64 = 3;
/// Of the jobs on several hosts.
const HUNG: f64 = 0.22;
const SLOWED: f64 = 0.22;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    Hang,
    Slowdown,
}

#[derive(Clone, Debug)]
pub struct PaceTruth {
    /// Its cause is that of the hang or slowdown, though a slowed job passes.
    pub job: Truth,
    pub trouble: Option<Trouble>,
    /// What it does of its own accord.
    pub habit: &'static str,
}

pub struct PaceSite {
    pub site: Site,
    pub cluster: Cluster,
    pub truths: Vec<PaceTruth>,
}

/// A round while its script is being written.
struct Round<'s, 'a> {
    stage: &'s mut Stage<'a>,
    /// By their place in the stage's runs.
    traffic: Vec<Traffic>,
    troubles: BTreeMap<usize, Trouble>,
}

impl PaceSite {
    /// The same seed and number give the same site, whichever others are made.
    pub fn new(seed: u64, number: u64) -> PaceSite {
        let mut rng = Rng::with_seed(Rng::with_seed(!seed).u64(..) ^ Rng::with_seed(number).u64(..).rotate_left(2));
        let mut site = Site::draw(&mut rng);
        // Nothing tells two jobs' traffic apart on one adapter, or where nobody sees who holds which.
        site.shares_hosts &= site.tree.rails > 1 && site.processes != ProcessSight::Off;
        let rounds = if site.tree.hosts >= LARGE { 1 } else { PACE_ROUNDS };
        let mut stage = Stage::new(&site, Script::new(site.tree), number * IDS_PER_SITE, rng.fork());
        stage.age(Span::new(START, START + rounds * ROUND), noise::LOUDEST_CHRONIC);
        for port in (0..site.tree.hosts).flat_map(|host| stage.network.adapters(host)).collect::<Vec<_>>() {
            stage.script.at_port(START - 1, port, PortEffect::PcieLanes(16));
            if site.tree.is_ethernet() {
                stage.script.at_port(START - 1, port, PortEffect::Mtu(9000));
            }
        }
        let round = |round| Span::new(START + round * ROUND, START + (round + 1) * ROUND);
        let truths = (0..rounds).flat_map(|number| play(&mut stage, round(number))).collect();
        let cluster = Cluster::new(stage.script, &site.monitoring, rng.u64(..));
        PaceSite { site, cluster, truths }
    }

    /// The times in a round at which every job that has not failed still runs.
    pub fn looks(round: Span) -> [Time; 3] {
        [23, 32, 41].map(|minute| round.from + minute * MINUTE)
    }
}

fn play(stage: &mut Stage, span: Span) -> Vec<PaceTruth> {
    stage.start_jobs(span);
    stage.silence_agents(span);
    let traffic = (0..stage.runs.len()).map(|run| Traffic::draw(stage, run)).collect();
    let mut round = Round { stage, traffic, troubles: BTreeMap::new() };
    for run in 0..round.stage.runs.len() {
        let time = round.stage.runs[run].span.from + minutes(&mut round.stage.rng, 8, 16);
        if round.stage.runs[run].is_on_one_host() || round.troubles.contains_key(&run) {
            continue;
        }
        if chance(&mut round.stage.rng, HUNG) {
            hangs::strike(&mut round, run, time);
        } else if chance(&mut round.stage.rng, SLOWED / (1.0 - HUNG)) {
            slowdowns::strike(&mut round, run, time);
        }
    }
    let Round { stage, traffic, troubles } = round;
    stage.add_decoys(span);
    stage.do_chores(span);
    traffic.iter().enumerate().for_each(|(run, traffic)| traffic.write(stage, run));
    stage.read_each_minute(&Vec::from_iter(0..stage.site.tree.hosts), span.widened(-7 * MINUTE, -9 * MINUTE));
    let truth = |(run, mut job): (usize, Truth)| {
        // Only the log shows which rank it was.
        if let Some(cause) = job.cause.as_mut().filter(|cause| hangs::OF_A_RANK.contains(&cause.kind)) {
            cause.left_a_trace = job.cut.is_none();
        }
        PaceTruth { job, trouble: troubles.get(&run).copied(), habit: traffic[run].habit }
    };
    stage.finish_jobs().into_iter().enumerate().map(truth).collect()
}

impl Round<'_, '_> {
    fn note(&mut self, run: usize, trouble: Trouble, cause: Cause) {
        self.troubles.insert(run, trouble);
        self.stage.causes.insert(run, cause);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_hang_slowdown_and_habit_happens_and_most_jobs_are_healthy() {
        let truths = Vec::from_iter((1..=80).flat_map(|site| PaceSite::new(1, site).truths));
        let kinds =
            BTreeSet::from_iter(truths.iter().filter_map(|it| Some((it.trouble?, it.job.cause.as_ref()?.kind))));
        let count = |trouble| kinds.iter().filter(|(its, _)| *its == trouble).count();
        assert_eq!((count(Trouble::Hang), count(Trouble::Slowdown)), (7, 14), "{kinds:?}");
        let healthy = Vec::from_iter(truths.iter().filter(|it| it.trouble.is_none()));
        assert_eq!(BTreeSet::from_iter(healthy.iter().map(|it| it.habit)).len(), 6);
        assert!(healthy.len() * 2 > truths.len() && healthy.iter().all(|it| it.job.cause.is_none()));
    }
}
