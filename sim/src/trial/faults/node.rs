//! One host, or its adapter or GPU.

use fabricwatch_core::model::{AsyncEvent, DAY, MINUTE, Millis, SECOND, Span, WcStatus};

use super::{Blow, Impact, fabric};
use crate::cluster::{FatTree, HostEffect, PortEffect, Rank, facing, link_of};
use crate::trial::stage::Stage;
use crate::trial::{ROUND, chance, minutes};

/// The host stops at once. Its links stay up for `linger`, and it is back after `absence`.
fn stop(stage: &mut Stage, blow: &Blow, linger: Millis, absence: Millis) -> Option<Impact> {
    let Blow { time, rank, .. } = blow;
    let mut is_seen = stage.sees_host(rank.host, *time);
    // A launcher that is not told first by the ranks' errors finds out in the end.
    let is_noticed = chance(&mut stage.rng, 0.4);
    for run in stage.working(*time) {
        let (lost, others): (Vec<Rank>, Vec<Rank>) =
            stage.runs[run].ranks.iter().cloned().partition(|each| each.host == rank.host);
        let Some(silent) = stage.pick(lost.clone()) else { continue };
        lost.iter().for_each(|rank| stage.runs[run].lose(*time + 1, rank));
        stage.time_out_on(run, *time, &silent);
        let run = &mut stage.runs[run];
        match others.first() {
            // Slurm waits five minutes for a host that does not answer.
            None => run.doom(*time, *time + 5 * MINUTE),
            Some(first) if is_noticed => run.output.host_lost(run.span.to - 1, first, &silent),
            Some(_) => continue,
        }
        run.state = Some("node_fail");
        is_seen |= is_noticed;
    }
    stage.restart(Span::new(*time, *time + linger + absence), rank.host, linger);
    blow.on_host(is_seen)
}

/// A loss of power, or a panic that reboots it.
pub fn crash(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let linger = if stage.rng.bool() { 0 } else { stage.rng.i64(10 * SECOND..MINUTE) };
    let absence = minutes(&mut stage.rng, 3, 24);
    stop(stage, blow, linger, absence)
}

/// It never comes back. Its links go down with it, or stay up on standby power.
pub fn dies(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    stage.dead.insert(blow.rank.host);
    let linger = if chance(&mut stage.rng, 0.7) { 0 } else { DAY };
    stop(stage, blow, linger, DAY)
}

/// Its adapters stay up, and nobody resets it until the job has been judged.
pub fn hang(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    stop(stage, blow, (blow.time.floor(ROUND) + ROUND + MINUTE) - blow.time, 4 * MINUTE)
}

pub fn adapter_fatal(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let Blow { time, rank, .. } = blow;
    let device = format!("mlx5_core {}", FatTree::pci_address(rank.rail));
    for line in [
        "poll_health:971:(pid 0): device's health compromised - reached miss count",
        "print_health_info:496:(pid 0): synd 0x1: firmware internal error",
    ] {
        stage.script.at_host(*time, rank.host, HostEffect::Kernel(format!("{device}: {line}")));
    }
    stage.script.at_port(*time, rank.port, PortEffect::Event(AsyncEvent::DEVICE_FATAL));
    for run in stage.working(*time) {
        let Some(user) = stage.runs[run].ranks.iter().find(|each| each.port == rank.port).cloned() else { continue };
        stage.runs[run].tell_users(*time, rank.port, AsyncEvent::DEVICE_FATAL);
        stage.time_out_on(run, *time, &user);
    }
    // The driver resets the adapter, which takes its link down.
    let reset = *time + stage.rng.i64(0..3 * SECOND);
    let back = reset + stage.rng.i64(20 * SECOND..5 * MINUTE);
    stage.script.take_down(Span::new(reset, back), link_of(rank.port));
    blow.on_host(stage.sees_host(rank.host, *time))
}

pub fn gpu_lost(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let Blow { run, time, rank, .. } = blow;
    blow.uses_gpus(stage).then_some(())?;
    let is_of_memory = chance(&mut stage.rng, 0.4);
    let (xid, text, error) = match is_of_memory {
        true => (
            48,
            "An uncorrectable double bit error (DBE) has been detected on GPU",
            "uncorrectable ECC error encountered",
        ),
        false => (79, "GPU has fallen off the bus.", "unspecified launch failure"),
    };
    blow.xid(stage, xid, text);
    let run = &mut stage.runs[*run];
    run.output.raise(*time - 100, rank, &format!("RuntimeError: CUDA error: {error}"), is_of_memory);
    run.kill(*time, rank, run.program.library.abort());
    blow.outlive(stage);
    blow.on_host(stage.sees_processes(rank.host, *time))
}

/// The GPU stops answering its driver, and its rank waits on it without a word.
pub fn gpu_hang(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    blow.uses_gpus(stage).then_some(())?;
    blow.xid(
        stage,
        119,
        "Timeout after 6s of waiting for RPC response from GPU0 GSP! Expected function 76 (GSP_RM_CONTROL)",
    );
    stage.runs[blow.run].absent.insert(blow.rank.number);
    stage.runs[blow.run].hang(blow.time);
    blow.on_host(stage.sees_processes(blow.rank.host, blow.time))
}

/// The adapter cannot empty its buffer into the host, and pauses its switch without a break.
pub fn pause_storm(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    stage.site.tree.is_ethernet().then_some(())?;
    let (port, during) = (blow.rank.port, Span::new(blow.time, blow.time + minutes(&mut stage.rng, 1, 3)));
    stage.script.pause(during, facing(port), 0.98);
    stage.script.count(blow.time + 8 * SECOND, port, "tx_pause_storm_error_events", 1);
    stage.script.pause(during, blow.peer.port, 0.6);
    fabric::sever(stage, blow, &[link_of(port)]);
    blow.on_host(stage.sees_host(blow.rank.host, blow.time))
}

/// Its adapter refuses good requests. One log cannot tell that from a bug; several programs' logs can.
pub fn corrupts_requests(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let status = WcStatus::REMOTE_INVALID_REQUEST;
    stage.runs[blow.run].fail_request(&mut stage.script, blow.time, &blow.peer, &blow.rank, status);
    blow.on_host(false)
}
