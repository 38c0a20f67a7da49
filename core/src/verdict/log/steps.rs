//! What to do next, in commands that can be pasted.

mod hosts;
mod program;
mod settings;
#[cfg(test)]
mod tests;

use self::hosts::{KERNEL_LOG, on};
use self::settings::Aim;
use super::Case;
use super::cause::Cause;
use super::finding::lacks_memory;
use crate::logs::Step;
use crate::model::NextStep;

/// More would not fit a screen.
const MOST_STEPS: usize = 5;

pub fn of(case: &Case) -> Vec<NextStep> {
    let aims: &[Aim] = match case.cause {
        Cause::RetryExceeded => &[Aim::WaitLonger, Aim::SayMore],
        Cause::Watchdog => &[Aim::FindAbsentRank, Aim::SayMore],
        Cause::Unexplained | Cause::Flush | Cause::Unrecognised | Cause::ConnectionSetup => &[Aim::SayMore],
        _ => &[],
    };
    let settings = aims.iter().filter_map(|aim| settings::step(case, *aim));
    let advised = case.first.advice.steps.iter().map(|step| match *step {
        Step::Say(text) => NextStep::advice(text),
        Step::Run(text, command) => NextStep::run(text, command),
        Step::OnHost(text, command) => on(case.host(), text, command),
    });
    advised.chain(for_cause(case)).chain(settings).take(MOST_STEPS).collect()
}

fn for_cause(case: &Case) -> Vec<NextStep> {
    let (host, peer) = (case.host(), case.peer());
    match case.cause {
        Cause::LinkDown | Cause::NoActivePort => vec![
            hosts::port_state(case),
            hosts::link_history(case),
            NextStep::advice("Reseat or replace the cable, and check its switch port."),
        ],
        Cause::PartitionChanged => {
            vec![on(
                host,
                "List the partitions that the port is in",
                "grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*",
            )]
        }
        Cause::Hardware | Cause::HostSoftware => vec![on(host, "Read what the driver reported", KERNEL_LOG)],
        Cause::HostLost => {
            vec![on(peer.or(host), "See whether the host restarted, and why", "uptime; journalctl -k -n 100")]
        }
        Cause::LocalRequest | Cause::RemoteRefusal | Cause::QueueEvent => program::refused_request(case),
        Cause::RemoteOperation => {
            let iommu = on(peer, "See whether the peer's IOMMU refused the access", "dmesg -T | grep -E 'DMAR|AMD-Vi'");
            [iommu].into_iter().chain(program::without_gpu_direct(case)).collect()
        }
        Cause::Crash => vec![program::crash(case)],
        Cause::Abort => {
            let read = NextStep::advice("Read what the program printed just before it stopped.");
            [read].into_iter().chain(program::locate(case)).collect()
        }
        Cause::OutOfMemory => vec![NextStep::advice("Ask for more memory, or run fewer ranks on each host.")],
        Cause::TimeLimit => vec![NextStep::advice(
            "Ask for more time. If the job had stopped making progress, look at its last output.",
        )],
        Cause::Refused if lacks_memory(case.first) => hosts::locked_memory(case),
        Cause::Refused => vec![on(host, "Compare the request with the adapter's limits", "ibv_devinfo -v")],
        Cause::ConnectionSetup => {
            vec![on(host, "Compare the port's state, MTU and link layer with those of the other hosts", "ibv_devinfo")]
        }
        Cause::Killed => {
            vec![on(host, "See whether the kernel killed it for memory", "dmesg -T | grep -i 'killed process'")]
        }
        Cause::RetryExceeded | Cause::Unexplained | Cause::Flush => hosts::both_ends(case),
        Cause::Misconfigured | Cause::Cancelled => Vec::new(),
        Cause::FileSystem => vec![on(host, "Read what the file system's client reported", KERNEL_LOG)],
        Cause::Watchdog
        | Cause::Unrecognised
        | Cause::Aftermath
        | Cause::NoAnswer
        | Cause::Failure
        | Cause::PerhapsOutlived => {
            vec![NextStep::advice("Diagnose the output of every rank together, both stdout and stderr.")]
        }
    }
}
