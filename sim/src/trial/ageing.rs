//! The raw bit error rates of a fabric's optical NDR ports over weeks, hour by hour. The model is our guess.

use std::f64::consts::TAU;

use fastrand::Rng;

pub const HOURS: usize = 45 * 24;
/// In powers of ten: the rate at which FEC gives out, and the link begins to cost jobs.
const FAILS_AT: f64 = -3.6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Sound,
    /// Its rate grows steadily over 3 to 30 days.
    Wears,
    /// It grows ever faster.
    Accelerates,
    /// It comes back worse from each of a few flaps.
    Steps,
    /// It fails within the hour, with no sign before.
    Sudden,
}

pub struct AgeingPort {
    pub fate: Fate,
    /// Each hour's rate, until it fails.
    pub rates: Vec<f64>,
    /// The hours at whose start it trained anew.
    pub flaps: Vec<usize>,
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

impl AgeingPort {
    pub fn new(fate: Fate, rng: &mut Rng) -> AgeingPort {
        let (usual, swing, phase) = (-9.0 + 0.8 * normal(rng), 0.4 * rng.f64(), rng.f64());
        let (fails, length) = (rng.usize(HOURS * 2 / 3..HOURS), rng.usize(3 * 24..30 * 24));
        let mut flaps = Vec::from_iter((0..HOURS).filter(|_| rng.usize(..14 * 24) == 0));
        let steps =
            if fate == Fate::Steps { Vec::from_iter((0..3).map(|_| fails - rng.usize(1..length))) } else { Vec::new() };
        flaps.extend(&steps);
        let (mut training, mut drift) = (0.0, 0.0);
        let rate = |hour: usize| {
            if flaps.contains(&hour) {
                training = 0.3 * normal(rng);
            }
            // The room and the load change over days, and come back.
            drift = 0.99 * drift + 0.03 * normal(rng);
            let along = 1.0 - (fails.saturating_sub(hour) as f64 / length as f64).min(1.0);
            let worn = match fate {
                Fate::Sound | Fate::Sudden => 0.0,
                Fate::Wears => along,
                Fate::Accelerates => along.powi(4),
                Fate::Steps => steps.iter().filter(|step| **step <= hour).count() as f64 / 4.0,
            };
            let noise = swing * (TAU * (hour as f64 / 24.0 + phase)).sin() + training + drift + 0.05 * normal(rng);
            10_f64.powf(usual + worn * (FAILS_AT - usual) + noise)
        };
        let rates = (0..if fate == Fate::Sound { HOURS } else { fails }).map(rate).collect();
        AgeingPort { fate, rates, flaps }
    }
}
