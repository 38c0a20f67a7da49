//! How long before a simulated cable fails it is called at risk, and how many sound ones are. It asks the judge
//! directly, with no server.

use fabricwatch_core::model::{HOUR, LinkLayer, Rate, Time};
use fabricwatch_core::physical::{Ber, Decline, EndSignal, LinkSignal, Measurement, Peers};
use fabricwatch_sim::trial::ageing::{AgeingPort, Fate, HOURS};

const SOUND: usize = 2000;
const OF_EACH_FATE: usize = 100;
const JUDGED_EVERY: usize = 3;

/// The hours at which the port had a finding.
fn warnings(port: &AgeingPort, peers: &[Option<Peers>]) -> Vec<usize> {
    let history = Vec::from_iter(port.rates.iter().zip(0..).map(|(rate, hour)| (Time(hour * HOUR), *rate)));
    let rate = Rate::from_lanes(4, "NDR");
    let has_finding = |hour: &usize| {
        let flap = port.flaps.iter().filter(|flap| (1..=*hour).contains(flap) && hour - **flap < 24).max();
        let mut end = EndSignal {
            measurement: Measurement {
                ber: Ber { raw: Some(port.rates[*hour]), ..Ber::default() },
                ..Measurement::default()
            },
            before_flap: flap.map(|flap| port.rates[flap - 1]),
            ..EndSignal::default()
        };
        let mut link = LinkSignal {
            rate: rate.as_ref(),
            layer: LinkLayer::InfiniBand,
            peers: peers[*hour],
            ..LinkSignal::default()
        };
        if link.is_worth_a_trend(port.rates[*hour]) {
            end.history = &history[hour.saturating_sub((Decline::LOOKS_BACK / HOUR) as usize)..=*hour];
        }
        link.ends.push(end);
        link.judge().is_some()
    };
    (0..port.rates.len()).step_by(JUDGED_EVERY).filter(has_finding).collect()
}

pub fn report(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let sound = Vec::from_iter((0..SOUND).map(|_| AgeingPort::new(Fate::Sound, &mut rng)));
    let peers = Vec::from_iter((0..HOURS).map(|hour| Peers::of(sound.iter().map(|port| port.rates[hour]))));
    let alarms = sound.iter().filter(|port| !warnings(port, &peers).is_empty()).count();
    println!("\nSimulated, seed {seed}: cables over {} days.", HOURS / 24);
    println!("  sound ports ever called at risk: {:.1}% ({alarms}/{SOUND})", 100.0 * alarms as f64 / SOUND as f64);
    for fate in [Fate::Wears, Fate::Accelerates, Fate::Steps, Fate::Sudden] {
        let lead = |port: AgeingPort| {
            // Only a warning that stands until the failure counts, through gaps of up to a day.
            let standing = warnings(&port, &peers)
                .into_iter()
                .rev()
                .scan(port.rates.len(), |later, hour| (std::mem::replace(later, hour) - hour <= 24).then_some(hour));
            standing.last().map_or(0, |first| port.rates.len() - first)
        };
        let mut leads = Vec::from_iter((0..OF_EACH_FATE).map(|_| lead(AgeingPort::new(fate, &mut rng))));
        leads.sort_unstable();
        let (in_time, median) =
            (leads.iter().filter(|hours| **hours >= 24).count(), leads[OF_EACH_FATE / 2] as f64 / 24.0);
        println!(
            "  {:<12} warned a day ahead: {in_time}/{OF_EACH_FATE}; median lead {median:.1} days",
            format!("{fate:?}").to_lowercase()
        );
    }
}
