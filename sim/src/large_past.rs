//! The large site's last day: uneven traffic, noise, hot spots, bad cables, a bad line card, and jobs.

use fabricwatch_core::model::{HOUR, MINUTE, Span};
use fastrand::Rng;

use crate::cluster::{ErrorRates, Monitoring, PortEffect, Script, facing, link_of, ports_of};
use crate::past::{Cause, Mishap, Past};

const NOISY_PORTS: usize = 300;
const HOT_SPOTS: usize = 60;
const HOSTS_PER_JOB: usize = 36;
const PORTS_PER_CARD: usize = 9;

pub fn write(script: &mut Script, monitoring: &Monitoring, span: Span) {
    let (network, mut rng) = (script.network.clone(), Rng::with_seed(3));
    let ago = |hours: i64| (span.to - hours * HOUR).max(span.from);
    for link in network.trunks() {
        let share = 0.03 + 0.55 * rng.f64().powi(2);
        ports_of(link).into_iter().for_each(|port| script.at_port(span.from, port, PortEffect::Carry(share)));
    }
    for spell in 0..NOISY_PORTS + HOT_SPOTS {
        let from = span.from + rng.i64(0..span.length());
        let (during, port) = (Span::new(from, span.to.min(from + rng.i64(HOUR..8 * HOUR))), rng.usize(network.ports()));
        match spell < NOISY_PORTS {
            true => script.drift(during, port, "symbol_error", 0.5 * rng.f64().powi(3)),
            false => script.congest(during, port, 0.05 + 0.4 * rng.f64()),
        }
    }

    // What goes on to the present lies in the last pods, away from the job that the benchmark diagnoses.
    let mut wear = |port, hours, first, last| {
        script.link_errors(Span::new(ago(hours), span.to + HOUR), port, ErrorRates { first, last, spoils: 0.07 })
    };
    // A switch's ports, from its last uplink down.
    let beyond = |port| {
        let switch = network.switch_of(facing(port)).expect("the link leads up");
        Vec::from_iter(network.switches[switch].iter().copied().rev())
    };
    let leaf = beyond(network.adapter(network.tree.hosts - 1, 0));
    beyond(leaf[0])[..PORTS_PER_CARD].iter().for_each(|port| wear(*port, 6, 4.0, 10.0 + 40.0 * rng.f64()));
    wear(network.adapter(1500, 0), 22, 0.5, 40.0);
    wear(facing(network.adapter(1810, 1)), 12, 5.0, 5.0);
    wear(leaf[3], 3, 20.0, 200.0);
    for hours in [17, 16, 9].into_iter().filter(|hours| ago(*hours) > span.from) {
        script.take_down(Span::new(ago(hours), ago(hours) + MINUTE), link_of(leaf[5]));
    }

    let mishaps = [
        (19, 1500, Cause::Cable, "ocean-model", "user4"),
        (15, 200, Cause::Memory, "genome-assembly", "user9"),
        (13, 640, Cause::Cable, "climate", "user4"),
        (11, 1500, Cause::Cable, "combustion", "user5"),
        (8, 900, Cause::Bug, "halo-solver", "user5"),
        (5, 1200, Cause::Bug, "halo-solver", "user5"),
        (2, 1500, Cause::Cable, "plasma", "user3"),
    ]
    .map(|(hours, host, cause, program, user)| Mishap {
        time: ago(hours),
        host,
        cause,
        program,
        user,
        after_hours: 3,
    });
    Past::new(script, monitoring, span).fill(HOSTS_PER_JOB, 8 * HOUR, &mishaps);
}
