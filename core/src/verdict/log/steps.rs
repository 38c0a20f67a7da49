//! What to do next, in commands that can be pasted. The steps depend on the cause, and on the `subsystem` that failed.

mod advised;
#[cfg(test)]
mod fit_tests;
mod gpu;
mod hosts;
mod job;
mod named;
mod networks;
mod program;
mod settings;
mod storage;
mod subsystem;
#[cfg(test)]
mod tests;
mod verbs;

use self::hosts::on;
use self::settings::SettingPurpose;
use self::subsystem::Subsystem;
use super::Case;
use super::cause::Cause;
use super::finding::lacks_memory;
use crate::logs::Library;
use crate::model::NextStep;
use crate::verdict::commands::{KERNEL_LOG, PARTITIONS};

/// More would not fit a screen.
const MOST_STEPS: usize = 5;

pub fn of(case: &Case) -> Vec<NextStep> {
    // Suggest no fix until the job is known to have failed.
    if case.cause == Cause::PerhapsOutlived {
        return for_cause(case);
    }
    let mut steps = advised::steps(case);
    // For these causes the general steps only search for what the row's own advice has already said.
    let is_settled = !steps.is_empty() && matches!(case.cause, Cause::Abort | Cause::Failure | Cause::NoAnswer);
    steps.extend(named::step(case, &steps));
    let mut general = if is_settled { Vec::new() } else { for_cause(case) };
    general.extend(settings::step(case, SettingPurpose::SayMore).filter(|_| is_vague(case.cause)));
    general.retain(|step| !advised::covers(case, &steps, step));
    steps.extend(general);
    if steps.is_empty() {
        steps.push(NextStep::advice(format!("Correct what the message at {} names, and run again.", case.first.place)));
    }
    hosts::find_pods(&mut steps);
    steps.truncate(MOST_STEPS);
    steps
}

/// Whether the error says so little that a library's debug output may help.
fn is_vague(cause: Cause) -> bool {
    use Cause::*;
    matches!(
        cause,
        RetryExceeded
            | Watchdog
            | Unexplained
            | Flush
            | Unrecognised
            | ConnectionSetup
            | NoAnswer
            | Failure
            | Aftermath
    )
}

fn for_cause(case: &Case) -> Vec<NextStep> {
    use Cause::*;
    match (case.cause, Subsystem::of(case)) {
        (PerhapsOutlived, _) => vec![job::ending(case), program::read_every_rank()],
        (Misconfigured, _) => Vec::new(),
        (Cancelled, _) => job::cancelled(case),
        (TimeLimit, _) => job::time_limit(case),
        (Killed, _) => job::killed(case),
        (HostLost, _) => job::host_lost(case),
        (Abort, _) if !case.first.advice.steps.is_empty() => Vec::new(),
        (_, Subsystem::Gpu) => gpu::steps(case),
        (OutOfMemory, _) => job::out_of_memory(case),
        (_, Subsystem::Storage) => storage::steps(case),
        (_, Subsystem::SubnetManager) => verbs::subnet(case),
        (Hardware | HostSoftware, _) => {
            let read = on(case, case.host(), "Read what the driver reported", KERNEL_LOG);
            [read].into_iter().chain(job::avoid_host(case)).collect()
        }
        (Crash, _) => program::crash(case),
        (Failure, Subsystem::Tcp) => networks::tcp(case),
        (Failure, Subsystem::Efa) if case.first.library == Library::Efa => networks::efa(case),
        (Failure, Subsystem::Slingshot) if case.first.library == Library::Slingshot => networks::slingshot(case),
        (Abort | Failure, _) => program::stopped(case),
        (Refused, _) if lacks_memory(case.first) => verbs::locked_memory(case),
        (Watchdog, _) => program::left_waiting(case),
        (Aftermath, _) => vec![program::read_every_rank(), job::ending(case)],
        (_, Subsystem::Tcp) => networks::tcp(case),
        (_, Subsystem::Efa) => networks::efa(case),
        (_, Subsystem::Slingshot) => networks::slingshot(case),
        (_, Subsystem::Libfabric) => networks::libfabric(case),
        (NoAnswer | FileSystem, _) => program::left_waiting(case),
        (Unrecognised, _) => vec![program::read_every_rank()],
        (LinkDown | NoActivePort, _) => verbs::link_down(case),
        (PartitionChanged, _) => vec![on(case, case.host(), "List the partitions that the port is in", PARTITIONS)],
        (LocalRequest | RemoteRefusal | QueueEvent, _) => program::refused_request(case),
        (RemoteOperation, _) => {
            let text = "See whether the peer's IOMMU refused the access";
            let iommu = on(case, case.peer(), text, "dmesg -T | grep -E \"DMAR|AMD-Vi\"");
            [iommu].into_iter().chain(program::without_gpu_direct(case)).collect()
        }
        (Refused, _) => vec![on(case, case.host(), "Compare the request with the adapter's limits", "ibv_devinfo -v")],
        (ConnectionSetup, _) => verbs::connection_setup(case),
        (RetryExceeded, _) => {
            verbs::both_ends(case).into_iter().chain(settings::step(case, SettingPurpose::WaitLonger)).collect()
        }
        // PyTorch uses the same words for every NCCL failure, including those of a GPU or a socket.
        (Unexplained, _) if case.first.library == Library::PyTorch && !case.first.text.contains("network error") => {
            vec![NextStep::advice("Read NCCL's own message, after \"Last error:\" or at the first \"NCCL WARN\".")]
        }
        (Unexplained | Flush, _) => verbs::both_ends(case),
    }
}
