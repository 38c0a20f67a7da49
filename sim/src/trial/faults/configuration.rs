//! Limits and settings.

use fabricwatch_core::model::{AsyncEvent, MINUTE, SECOND, Time, WcStatus};

use super::{Blow, Impact, diffuse};
use crate::cluster::{Library, PKEYS, PortEffect, facing};
use crate::trial::minutes;
use crate::trial::stage::Stage;

pub fn memlock(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let run = &mut stage.runs[blow.run];
    for rank in run.ranks.iter_mut().filter(|rank| rank.host == blow.rank.host) {
        rank.memlock_limit = 64 << 10;
    }
    let rank = run.ranks[blow.rank.number].clone();
    run.output.cannot_pin(blow.time, &rank);
    run.kill(blow.time + 100, &rank, run.program.library.abort());
    diffuse(stage.sees_processes(rank.host, blow.time))
}

/// Ethernet has no partitions, and a neighbour on the same adapter would have found the fault first.
fn has_own_partition(stage: &Stage, blow: &Blow) -> Option<()> {
    (!stage.site.tree.is_ethernet() && !stage.is_shared(blow.rank.port)).then_some(())
}

/// The port is out of the jobs' partition from that time, until an admin puts it back.
fn leave_partition(stage: &mut Stage, blow: &Blow, since: Time) -> Option<Impact> {
    let port = blow.rank.port;
    has_own_partition(stage, blow)?;
    stage.script.at_port(since, port, PortEffect::Partitions(&PKEYS[..1]));
    stage.script.at_port(blow.time + minutes(&mut stage.rng, 3, 15), port, PortEffect::Partitions(PKEYS));
    // Only a switch that enforces partitions counts what it blocks.
    let is_enforced = stage.rng.bool();
    if is_enforced {
        stage.script.count(blow.time + SECOND, facing(port), "port_xmit_constraint_errors", 8);
    }
    stage.time_out_on(blow.run, blow.time, &blow.rank);
    diffuse(stage.sees_host(blow.rank.host, blow.time) || (is_enforced && stage.sees_port(facing(port), blow.time)))
}

pub fn pkey_missing(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    leave_partition(stage, blow, blow.time - 6 * MINUTE)
}

pub fn pkey_removed(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    has_own_partition(stage, blow)?;
    stage.runs[blow.run].tell_users(blow.time, blow.rank.port, AsyncEvent::PKEY_CHANGE);
    leave_partition(stage, blow, blow.time)
}

/// An IOMMU or PCIe access control keeps the adapter from GPU memory.
pub fn iommu(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let run = &mut stage.runs[blow.run];
    let (sender, peer, status) = match run.program.library {
        Library::Nccl => (&blow.rank, &blow.peer, WcStatus::LOCAL_PROTECTION),
        Library::Ucx => (&blow.peer, &blow.rank, WcStatus::REMOTE_OPERATION),
        _ => return None,
    };
    run.fail_request(&mut stage.script, blow.time, sender, peer, status);
    diffuse(false)
}

pub fn time_limit(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    blow.run_out_of_time(stage);
    diffuse(true)
}
