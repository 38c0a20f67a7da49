//! Bugs in the program or its library.

use fabricwatch_core::model::{ExitKind, WcStatus};

use super::{Blow, Impact, diffuse};
use crate::cluster::{HostEffect, ProcessSight};
use crate::trial::stage::Stage;

pub fn segfault(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let Blow { run, time, rank, .. } = blow;
    stage.runs[*run].output.segfault(*time, rank);
    stage.runs[*run].kill(*time, rank, ExitKind::Signal(11));
    blow.outlive(stage);
    let sees_signals = stage.site.monitoring.agents[rank.host].processes == ProcessSight::Exact;
    let is_outlived = !stage.runs[*run].failed_pairs.is_empty();
    diffuse(stage.sees_processes(rank.host, *time) && (sees_signals || is_outlived))
}

pub fn out_of_memory(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let Blow { run, time, rank, .. } = blow;
    let line = format!(
        "Memory cgroup out of memory: Killed process {} ({}) total-vm:263149468kB, anon-rss:251164992kB, file-rss:52176kB",
        rank.pid, stage.runs[*run].program.name
    );
    stage.script.at_host(*time, rank.host, HostEffect::Kernel(line));
    stage.runs[*run].kill(*time, rank, ExitKind::OutOfMemory);
    blow.outlive(stage);
    let is_slurms_task = stage.runs[*run].program.uses_srun;
    stage.runs[*run].state = is_slurms_task.then_some("out_of_memory");
    diffuse(is_slurms_task || stage.sees_processes(rank.host, *time))
}

/// It runs out of work and exits with code 0, while its peers still send to it.
pub fn leaves_early(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    stage.runs[blow.run].lose(blow.time, &blow.rank);
    stage.time_out_on(blow.run, blow.time, &blow.rank);
    diffuse(stage.sees_processes(blow.rank.host, blow.time))
}

/// It destroys a queue that its peer still sends to, and lives on. Nothing tells that from a dead path.
pub fn closes_queue_early(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    stage.runs[blow.run].time_out(&mut stage.script, blow.time, &blow.peer, &blow.rank);
    diffuse(false)
}

/// The peer answers with a refusal, which both adapters count.
fn refuse(stage: &mut Stage, blow: &Blow, status: WcStatus) -> Option<Impact> {
    stage.runs[blow.run].fail_request(&mut stage.script, blow.time, &blow.rank, &blow.peer, status);
    diffuse(stage.sees_host(blow.rank.host, blow.time))
}

pub fn remote_access(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    refuse(stage, blow, WcStatus::REMOTE_ACCESS)
}

pub fn invalid_request(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    refuse(stage, blow, WcStatus::REMOTE_INVALID_REQUEST)
}

pub fn receiver_not_ready(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    refuse(stage, blow, WcStatus::RECEIVER_NOT_READY)
}

/// Its own adapter refuses it. With GPU buffers a protection error is rather a matter of settings.
pub fn bad_request(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let statuses = [WcStatus::LOCAL_LENGTH, WcStatus::LOCAL_QP_OPERATION, WcStatus::LOCAL_PROTECTION];
    let choices = if blow.uses_gpus(stage) { 2 } else { 3 };
    let status = statuses[stage.runs[blow.run].program.name.len() % choices];
    stage.runs[blow.run].fail_request(&mut stage.script, blow.time, &blow.rank, &blow.peer, status);
    blow.outlive(stage);
    diffuse(false)
}

pub fn abort(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    stage.runs[blow.run].output.give_up(blow.time, &blow.rank);
    stage.runs[blow.run].kill(blow.time, &blow.rank, ExitKind::Code(1));
    if blow.uses_gpus(stage) {
        blow.outlive(stage);
    }
    diffuse(false)
}

/// It stops with a message in its own words, or with none.
pub fn unexplained_exit(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    if stage.rng.bool() {
        stage.runs[blow.run].output.print(blow.time, "CFL condition violated in block 17; stopping".into());
    }
    stage.runs[blow.run].kill(blow.time, &blow.rank, ExitKind::Code(stage.rng.i32(1..=3)));
    diffuse(false)
}

/// One rank never joins a collective, and the others' watchdogs end the job.
pub fn deadlock(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    blow.uses_gpus(stage).then_some(())?;
    stage.runs[blow.run].absent.insert(blow.rank.number);
    stage.runs[blow.run].hang(blow.time);
    diffuse(false)
}

/// One rank calls another collective than the rest, as its watchdog's line shows.
pub fn collective_mismatch(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    blow.uses_gpus(stage).then_some(())?;
    stage.runs[blow.run].mismatched = Some(blow.rank.number);
    stage.runs[blow.run].hang(blow.time);
    diffuse(false)
}

pub fn missing_file(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    let error = "FileNotFoundError: [Errno 2] No such file or directory: '/lustre/data/part-0117.h5'";
    stage.runs[blow.run].output.raise(blow.time, &blow.rank, error, true);
    stage.runs[blow.run].kill(blow.time, &blow.rank, ExitKind::Code(1));
    blow.outlive(stage);
    diffuse(false)
}

/// A kernel reads out of bounds. The driver logs an Xid, though the GPU is sound.
pub fn gpu_bad_address(stage: &mut Stage, blow: &Blow) -> Option<Impact> {
    blow.uses_gpus(stage).then_some(())?;
    blow.xid(
        stage,
        31,
        "Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS faulted @ 0x7f2c_00000000. Fault is of type FAULT_PDE",
    );
    let error = "RuntimeError: CUDA error: an illegal memory access was encountered";
    stage.runs[blow.run].output.raise(blow.time, &blow.rank, error, true);
    stage.runs[blow.run].kill(blow.time, &blow.rank, ExitKind::Signal(6));
    blow.outlive(stage);
    diffuse(stage.sees_processes(blow.rank.host, blow.time))
}
