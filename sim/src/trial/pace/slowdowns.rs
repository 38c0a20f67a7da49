//! Faults that a job outlives, at a fraction of its speed. Each begins in mid-run, or is there throughout.

use fabricwatch_core::model::{MINUTE, Span, Suspect, Time, Verdict};

use super::{Round, Trouble};
use crate::cluster::{ErrorRates, PortEffect, Rank, facing, link_of, ports_of};
use crate::trial::{Cause, Routing, any_magnitude, chance, minutes};

/// The share of a link's rate that four PCIe lanes carry.
const FOUR_LANES: f64 = 0.27;
/// The share of its rate that a link between switches carries of itself.
const TRUNK_LOAD: f64 = 0.4;
/// A job must have sent at its full load for this long under the fault, and before one that began in mid-run.
const NOTICEABLE: i64 = 4 * MINUTE;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    HalfWidth,
    Trunk,
    Pcie,
    Errors,
    Paused,
    Pausing,
    Mtu,
}

/// Each with its name in mid-run and throughout. The last three need Ethernet.
const FAULTS: [(Fault, [&str; 2], Verdict); 7] = [
    (Fault::HalfWidth, ["half-width", "half-width-throughout"], Verdict::Fabric),
    (Fault::Trunk, ["half-width-trunk", "half-width-trunk-throughout"], Verdict::Fabric),
    (Fault::Pcie, ["pcie-x4", "pcie-x4-throughout"], Verdict::Node),
    (Fault::Errors, ["errors", "errors-throughout"], Verdict::Fabric),
    (Fault::Paused, ["paused", "paused-throughout"], Verdict::Fabric),
    (Fault::Pausing, ["adapter-pauses", "adapter-pauses-throughout"], Verdict::Node),
    (Fault::Mtu, ["small-mtu", "small-mtu-throughout"], Verdict::Configuration),
];

pub fn strike(round: &mut Round, place: usize, time: Time) -> Option<()> {
    let stage = &mut *round.stage;
    let is_ethernet = stage.site.tree.is_ethernet();
    let fits = |fault: Fault| match fault {
        Fault::Paused | Fault::Pausing | Fault::Mtu => is_ethernet,
        // Other routing spreads a job's traffic, or steers it round a slow link.
        Fault::Trunk => matches!(stage.site.routing, Routing::Known | Routing::NoTables),
        _ => true,
    };
    let faults = Vec::from_iter(FAULTS.into_iter().filter(|(fault, ..)| fits(*fault)));
    let (fault, names, verdict) = stage.pick(faults)?;
    let (run, unused_rail) = (stage.runs[place].span, round.traffic[place].unused_rail);
    let rank = stage.pick(stage.runs[place].ranks.clone().into_iter().filter(|it| Some(it.rail) != unused_rail))?;
    let peer = stage.pick(Vec::from_iter(stage.runs[place].partners_of(&rank).cloned()))?;
    let is_throughout = chance(&mut stage.rng, 0.4);
    let from = if is_throughout { run.from - 3 * MINUTE } else { time };
    let is_mended = !is_throughout && chance(&mut stage.rng, 0.3);
    let during = Span::new(from, if is_mended { from + minutes(&mut stage.rng, 6, 12) } else { run.to + 3 * MINUTE });
    // A fault that hardly meets the job's traffic does not slow it.
    (round.traffic[place].busy_in(during.intersection(run)?) >= NOTICEABLE).then_some(())?;

    let (link, struck) = match fault {
        Fault::Trunk => trunk(round, place, &rank, &peer, during)?,
        _ => (link_of(rank.port), vec![place]),
    };
    let stage = &mut *round.stage;
    let (port, share) = (rank.port, 0.6 + 0.35 * stage.rng.f64());
    let mut change = |set: PortEffect, back: PortEffect| {
        stage.script.at_port(during.from, port, set);
        stage.script.at_port(during.to, port, back);
    };
    match fault {
        Fault::Pcie => change(PortEffect::PcieLanes(4), PortEffect::PcieLanes(16)),
        Fault::Mtu => change(PortEffect::Mtu(1500), PortEffect::Mtu(9000)),
        Fault::HalfWidth | Fault::Trunk => stage.script.narrow(during, link),
        Fault::Paused => stage.script.pause(during, port, share),
        Fault::Pausing => {
            stage.script.pause(during, facing(port), share);
            stage.script.pause(during, peer.port, 0.8 * share);
        }
        Fault::Errors => {
            let (rate, sending) = (any_magnitude(&mut stage.rng, 500.0, 2000.0), during.intersection(run)?);
            stage.script.link_errors(sending, port, ErrorRates { first: rate, last: rate, spoils: 0.5 });
            // A lost packet makes those behind it arrive out of sequence.
            stage.script.lose_packets(sending, peer.port, port, 2.0 * rate);
        }
    }
    for place in struck {
        let (stage, traffic) = (&mut *round.stage, &mut round.traffic[place]);
        traffic.load = match fault {
            Fault::HalfWidth => 0.8 + 0.2 * stage.rng.f64(),
            Fault::Pcie => 0.5 + 0.4 * stage.rng.f64(),
            _ => traffic.load.max(0.2),
        };
        let limit = match fault {
            Fault::HalfWidth => 0.5,
            Fault::Pcie => FOUR_LANES,
            Fault::Paused | Fault::Pausing => traffic.load * (1.0 - share),
            Fault::Trunk => traffic.load * 0.5,
            Fault::Errors | Fault::Mtu => traffic.load * any_magnitude(&mut stage.rng, 0.1, 0.5),
        };
        (traffic.limit, traffic.narrowed) = (Some((during, limit)), Some(port).filter(|_| fault == Fault::HalfWidth));
        let working = during.intersection(stage.runs[place].span)?;
        let is_watched =
            |host: usize| (0..=working.length() / MINUTE).all(|at| stage.sees_host(host, working.from + at * MINUTE));
        let left_a_trace = match fault {
            Fault::Trunk => stage.site.monitoring.sweep.is_some(),
            Fault::Errors => is_watched(rank.host) && !stage.saturated.contains(&port),
            _ => is_watched(rank.host),
        };
        let culprit = Some(match verdict {
            Verdict::Node => Suspect::Host { name: rank.host_name.clone() },
            _ => Suspect::Link { ends: stage.network.ends(link) },
        });
        let kind = names[usize::from(is_throughout)];
        round.note(place, Trouble::Slowdown, Cause { kind, verdict, time: working.from, culprit, left_a_trace });
    }
    Some(())
}

/// Fills a link between switches on the pair's route. Returns it, with every run that crosses it.
fn trunk(round: &mut Round, place: usize, rank: &Rank, peer: &Rank, during: Span) -> Option<(usize, Vec<usize>)> {
    let stage = &mut *round.stage;
    let route = stage.script.subnet_at(&stage.network, during.from).round_trip(rank.port, peer.port, false);
    let trunks = stage.network.trunks();
    let link = stage.pick(route.into_iter().filter(|link| trunks.contains(link)))?;
    let crosses = |run: &usize| stage.conversations(*run, during.from).iter().any(|(.., way)| way.contains(&link));
    let struck = Vec::from_iter((0..stage.runs.len()).filter(crosses));
    // Each job has one trouble at most, and every job that is struck must notice.
    let is_free = |run: &usize| {
        let busy = during.intersection(stage.runs[*run].span).map_or(0, |span| round.traffic[*run].busy_in(span));
        !round.troubles.contains_key(run) && busy >= NOTICEABLE && round.traffic[*run].unused_rail.is_none()
    };
    (struck.contains(&place) && struck.iter().all(is_free)).then_some(())?;
    for port in ports_of(link) {
        stage.script.at_port(during.from, port, PortEffect::Carry(1.0));
        stage.script.at_port(during.to, port, PortEffect::Carry(TRUNK_LOAD));
        // The sweeper reads a port that counts something.
        (0..during.length() / MINUTE)
            .for_each(|at| stage.script.count(during.from + at * MINUTE, port, "port_xmit_wait", 1));
    }
    Some((link, struck))
}
