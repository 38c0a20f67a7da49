//! Cables, switches and congestion. A fault between switches reaches every job whose packets pass there.

use fabricwatch_core::model::{AsyncEvent, ExitKind, MINUTE, Millis, SECOND, Span, Suspect};

use super::{Blow, Impact};
use crate::cluster::{ErrorRates, LinkIndex, Technology, facing, link_of, ports_of};
use crate::trial::stage::Stage;
use crate::trial::{any_magnitude, chance, minutes};

/// Of the other jobs that cross a failing link, those that are in mid-exchange over it.
const ALSO_STRUCK: f64 = 0.4;

/// These links deliver nothing for longer than the retries last.
pub fn sever(stage: &mut Stage, blow: &Blow, links: &[LinkIndex]) {
    for run in stage.working(blow.time) {
        let mut crossing = stage.conversations(run, blow.time);
        crossing.retain(|(.., way)| links.iter().any(|link| way.contains(link)));
        let is_cut_off = stage.runs[run].ranks.iter().any(|rank| links.contains(&link_of(rank.port)));
        if run == blow.run || is_cut_off || chance(&mut stage.rng, ALSO_STRUCK) {
            stage.time_out(run, blow.time, crossing.into_iter().map(|(sender, peer, _)| (sender, peer)).collect());
        }
    }
}

/// A link between switches that the job uses.
fn any_trunk(stage: &mut Stage, blow: &Blow) -> Option<LinkIndex> {
    let trunks = stage.network.trunks();
    let used = stage.conversations(blow.run, blow.time).into_iter().flat_map(|(.., way)| way);
    stage.pick(used.filter(|link| trunks.contains(link)))
}

fn on_link(stage: &Stage, link: LinkIndex, is_seen: bool) -> Option<Impact> {
    Some(Impact { culprit: Some(Suspect::Link { ends: stage.network.ends(link) }), is_seen })
}

fn take_down(stage: &mut Stage, blow: &Blow, links: &[LinkIndex], length: Millis) {
    for port in links.iter().copied().flat_map(ports_of) {
        let running = stage.runs.iter_mut().filter(|run| run.broke.is_none());
        running.for_each(|run| run.tell_users(blow.time, port, AsyncEvent::PORT_ERR));
    }
    sever(stage, blow, links);
    links.iter().for_each(|link| stage.script.take_down(Span::new(blow.time, blow.time + length), *link));
}

fn go_down(stage: &mut Stage, blow: &Blow, link: LinkIndex, length: Millis) -> Option<Impact> {
    take_down(stage, blow, &[link], length);
    on_link(stage, link, ports_of(link).iter().any(|port| stage.sees_port(*port, blow.time)))
}

/// Long enough to use up the retries, and often too short for a sweep to find the link down.
fn flap(stage: &mut Stage, blow: &Blow, link: LinkIndex) -> Option<Impact> {
    let length = stage.runs[blow.run].program.library.patience() + stage.rng.i64(2 * SECOND..15 * SECOND);
    go_down(stage, blow, link, length)
}

fn stay_down(stage: &mut Stage, blow: &Blow, link: LinkIndex) -> Option<Impact> {
    let length = minutes(&mut stage.rng, 3, 24);
    go_down(stage, blow, link, length)
}

/// One direction loses more and more bits, and only the end that receives counts them.
fn decay(stage: &mut Stage, blow: &Blow, link: LinkIndex) -> Option<Impact> {
    let (port, time) = (ports_of(link)[stage.rng.usize(..2)], blow.time);
    // At 400 Gb/s only the errors that correction could not repair are counted, and more of those spoil a packet.
    let (least, spoiling) = if stage.site.tree.technology == Technology::Hdr { (200.0, 0.02) } else { (100.0, 0.1) };
    let peak = any_magnitude(&mut stage.rng, least, 20_000.0);
    let spoils = any_magnitude(&mut stage.rng, spoiling, 10.0 * spoiling);
    let warning = any_magnitude(&mut stage.rng, 5.0 * SECOND as f64, 13.0 * MINUTE as f64) as Millis;
    let worst = Span::new(time, time + minutes(&mut stage.rng, 1, 6));
    stage.script.link_errors(
        Span::new(time - warning, time),
        port,
        ErrorRates { first: peak / 100.0, last: peak, spoils },
    );
    stage.script.link_errors(worst, port, ErrorRates { first: peak, last: peak, spoils });
    let was_running = stage.working(time);
    sever(stage, blow, &[link]);
    for (sender, peer) in
        was_running.into_iter().flat_map(|run| stage.runs[run].failed_pairs.clone()).collect::<Vec<_>>()
    {
        let lost = stage.rng.u64(3..60);
        stage.script.count(time, sender.port, "packet_seq_err", lost);
        stage.script.count(time, peer.port, "out_of_sequence", lost);
        // A switch has begun to forward a packet by the time that it finds it bad, and can only mark its end.
        if stage.network.switch_of(port).is_some() && port != facing(peer.port) && stage.rng.bool() {
            stage.script.count(time, peer.port, "port_rcv_remote_physical_errors", lost);
        }
    }
    on_link(stage, link, stage.sees_counters(port, time))
}

pub fn host_link_down(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    stay_down(stage, blow, link_of(blow.rank.port))
}

pub fn host_link_flap(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    flap(stage, blow, link_of(blow.rank.port))
}

pub fn host_link_errors(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    decay(stage, blow, link_of(blow.rank.port))
}

pub fn switch_link_down(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    any_trunk(stage, blow).and_then(|link| stay_down(stage, blow, link))
}

pub fn switch_link_flap(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    any_trunk(stage, blow).and_then(|link| flap(stage, blow, link))
}

pub fn switch_link_errors(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    any_trunk(stage, blow).and_then(|link| decay(stage, blow, link))
}

pub fn switch_down(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let port = ports_of(any_trunk(stage, blow)?)[stage.rng.usize(..2)];
    let switch = stage.network.switch_of(port)?;
    let ports = stage.network.switches[switch].clone();
    let length = minutes(&mut stage.rng, 3, 15);
    take_down(stage, blow, &ports.iter().copied().map(link_of).collect::<Vec<_>>(), length);
    let is_seen = ports.iter().any(|port| stage.sees_port(facing(*port), blow.time));
    Some(Impact { culprit: Some(Suspect::Switch { name: stage.site.tree.switch_name(switch) }), is_seen })
}

/// Packets wait at a switch's port for longer than they may live, and are dropped.
pub fn congestion(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let link = any_trunk(stage, blow)?;
    let port = ports_of(link)[stage.rng.usize(..2)];
    let end = blow.time + 40 * SECOND;
    let (building, share) = (minutes(&mut stage.rng, 0, 4), 0.7 + 0.25 * stage.rng.f64());
    stage.script.congest(Span::new(blow.time - building, end), port, share);
    let discards = any_magnitude(&mut stage.rng, 200.0, 20_000.0);
    stage.script.drift(Span::new(blow.time - 5 * SECOND, end), port, "port_xmit_discards", discards);
    sever(stage, blow, &[link]);
    on_link(stage, link, stage.sees_port(port, blow.time))
}

/// A leaf's buffers fill and stay full, and it pauses every host on it.
pub fn pause_storm(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    stage.site.tree.is_ethernet().then_some(())?;
    let leaf = stage.network.switch_of(facing(blow.rank.port))?;
    let far_ends = stage.network.switches[leaf].iter().copied().map(facing);
    let paused: Vec<_> = far_ends.filter(|port| stage.network.host_of(*port).is_some()).collect();
    let during = Span::new(blow.time, blow.time + minutes(&mut stage.rng, 1, 5));
    paused.iter().for_each(|port| stage.script.pause(during, *port, 0.98));
    sever(stage, blow, &paused.iter().copied().map(link_of).collect::<Vec<_>>());
    let is_seen = paused.iter().any(|port| stage.sees_port(*port, blow.time));
    Some(Impact { culprit: Some(Suspect::Switch { name: stage.site.tree.switch_name(leaf) }), is_seen })
}

/// A link has lost two lanes and spoils packets on the others, so that the job is too slow for its time limit.
pub fn slow_link(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let (link, started) = (link_of(blow.rank.port), stage.runs[blow.run].span.from);
    (!stage.is_shared(blow.rank.port)).then_some(())?;
    let during = Span::new(started - 3 * MINUTE, blow.time + minutes(&mut stage.rng, 1, 10));
    let (side, rate) = (stage.rng.usize(..2), any_magnitude(&mut stage.rng, 100.0, 2000.0));
    // Errors come only while there are packets to spoil.
    let sending = Span::new(started, blow.time);
    stage.script.narrow(during, link);
    stage.script.link_errors(sending, ports_of(link)[side], ErrorRates { first: rate, last: rate, spoils: 1.0 });
    let (receiver, sender) = if side == 0 { (&blow.rank, &blow.peer) } else { (&blow.peer, &blow.rank) };
    stage.script.lose_packets(sending, sender.port, receiver.port, rate);
    stage.runs[blow.run].load *= 0.2;
    blow.run_out_of_time(stage);
    on_link(stage, link, stage.sees_port(blow.rank.port, blow.time))
}

/// The link that carries the host's files goes down while the job reads them, and the read fails.
pub fn storage_link_down(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let reader = stage.runs[blow.run].first_rank_on(blow.rank.host).filter(|rank| rank.rail == 0)?;
    let fails = blow.time + stage.rng.i64(5 * SECOND..100 * SECOND);
    let run = &mut stage.runs[blow.run];
    run.output.raise(fails, &reader, "OSError: [Errno 5] Input/output error: '/lustre/data/part-0117.h5'", false);
    run.kill(fails, &reader, ExitKind::Code(1));
    run.doom(blow.time, fails);
    stay_down(stage, blow, link_of(reader.port))
}

/// A switch loses packets and counts nothing.
pub fn silent_drops(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let link = any_trunk(stage, blow)?;
    sever(stage, blow, &[link]);
    on_link(stage, link, false)
}
