//! Seeded sites whose jobs fail for known reasons. Nothing here knows how a verdict is reached.

pub mod ageing;
mod decoys;
mod faults;
mod noise;
mod pace;
mod site;
mod stage;
#[cfg(test)]
mod tests;
mod truth;
mod week;
mod workload;

use fabricwatch_core::model::{HOUR, MINUTE, Millis, Span, Time};
use fastrand::Rng;
pub use pace::{PACE_ROUNDS, PaceSite, PaceTruth, Trouble};
pub use site::{Routing, Site};
use stage::Stage;
pub use truth::{Cause, Truth};
pub use week::Week;

use crate::cluster::{Cluster, Script};

pub const START: Time = Time(1_800_000_000_000);
/// In each round jobs fill the machine once. What breaks is mended before the next jobs start, but for a dead host.
pub const ROUND: Millis = HOUR;
pub const ROUNDS: i64 = 8;
/// A job's id is its site's number times this, plus its own.
pub const IDS_PER_SITE: u64 = 1000;

/// One site's working day, and the truth about each of its jobs.
pub struct Trial {
    pub site: Site,
    pub cluster: Cluster,
    pub truths: Vec<Truth>,
}

impl Trial {
    /// The same seed and number give the same site, whichever others are made.
    pub fn new(seed: u64, number: u64) -> Trial {
        let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(!number).u64(..).rotate_left(1));
        let site = Site::draw(&mut rng);
        let mut stage = Stage::new(&site, Script::new(site.tree), number * IDS_PER_SITE, rng.fork());
        stage.age(Span::new(START, START + ROUNDS * ROUND), noise::LOUDEST_CHRONIC);
        let mut culture = faults::Culture::draw(&mut stage);
        let mut truths = Vec::new();
        for round in 0..ROUNDS {
            let round = Span::new(START + round * ROUND, START + (round + 1) * ROUND);
            stage.start_jobs(round);
            stage.silence_agents(round);
            culture.strike(&mut stage, round);
            stage.requeue_some();
            stage.add_decoys(round);
            stage.do_chores(round);
            truths.extend(stage.finish_jobs());
        }
        let cluster = Cluster::new(stage.script, &site.monitoring, rng.u64(..));
        Trial { site, cluster, truths }
    }
}

/// Evenly spread on a log scale.
fn any_magnitude(rng: &mut Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(rng.f64())
}

fn chance(rng: &mut Rng, probability: f64) -> bool {
    rng.f64() < probability
}

fn minutes(rng: &mut Rng, least: i64, most: i64) -> Millis {
    rng.i64(least * MINUTE..most * MINUTE)
}
