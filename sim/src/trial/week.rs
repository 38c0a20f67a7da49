//! A week in which nothing is wrong with any link, but for one fault that is planted.

use fabricwatch_core::model::{DAY, End, HOUR, MINUTE, Span, Time};
use fastrand::Rng;

use super::stage::Stage;
use super::{ROUND, Routing, START, Site, minutes};
use crate::cluster::{Cluster, ErrorRates, FatTree, ProcessSight, Script, link_of};

/// Symbol errors a minute: a quarter of the 120 an hour that InfiniBand's old error rate allows.
const LOUDEST_HEALTHY: f64 = 0.5;
const ROUNDS_APART: i64 = 4;

pub struct Week {
    pub site: Site,
    pub cluster: Cluster,
    /// When to ask after the links: every hour, and twice while each chore or stopped agent could mislead.
    pub looks: Vec<Time>,
    pub planted: Vec<End>,
    pub planted_during: Span,
}

impl Week {
    pub fn new(seed: u64) -> Week {
        let mut rng = Rng::with_seed(seed);
        let site = Site::equip(FatTree::plain("n", 3, 12, 4, 2), Routing::Known, true, ProcessSight::Off, &mut rng);
        let week = Span::new(START, START + 7 * DAY);
        let mut stage = Stage::new(&site, Script::new(site.tree), 0, rng.fork());
        stage.age(week, LOUDEST_HEALTHY);
        let mut looks: Vec<Time> = (1..=week.length() / HOUR).map(|hour| START + hour * HOUR).collect();
        for round in (0..week.length() / ROUND).step_by(ROUNDS_APART as usize) {
            let round = Span::new(START + round * ROUND, START + (round + 1) * ROUND);
            stage.start_jobs(round);
            stage.silence_agents(round);
            stage.do_chores(round);
            let crowded = round.from + minutes(&mut rng, 12, 30);
            stage.crowd(Span::new(crowded, crowded + 10 * MINUTE), rng.usize(stage.network.ports()));
            let passing = stage.bystanders.iter().map(|(during, _)| *during).filter(|during| during.length() < ROUND);
            looks.extend(passing.flat_map(|during| [during.from + during.length() / 2, during.to + MINUTE]));
            stage.finish_jobs();
        }

        let trunks = stage.network.ports().filter(|port| stage.network.trunks().contains(&link_of(*port)));
        let seen: Vec<_> = trunks.filter(|port| !stage.saturated.contains(port)).collect();
        let port = seen[rng.usize(..seen.len())];
        let from = START + rng.i64(4 * DAY..6 * DAY);
        let planted_during = Span::new(from, from + 2 * HOUR);
        stage.script.link_errors(planted_during, port, ErrorRates { first: 5.0, last: 200.0, spoils: 0.03 });
        let planted = stage.network.ends(link_of(port));
        looks.sort_unstable();
        looks.dedup();
        let cluster = Cluster::new(stage.script, &site.monitoring, rng.u64(..));
        Week { site, cluster, looks, planted, planted_during }
    }
}
