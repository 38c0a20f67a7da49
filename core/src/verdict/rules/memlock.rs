//! A resource was refused to a process whose limit on locked memory was in its way.

use crate::model::Confidence::High;
use crate::model::EvidenceKind::Processes;
use crate::model::{NextStep, Suspect, Verdict};
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::Inquiry;
use crate::verdict::log::lacks_memory;
use crate::verdict::scheduler::Scheduler;

/// The limits that distributions ship, 64 KiB and 8 MiB, are under this, and no MPI job fits in it.
const TOO_LOW: u64 = 64 << 20;

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    // CAP_IPC_LOCK lifts the limit, so a low one explains only a refusal for lack of memory.
    inquiry.first.filter(|error| lacks_memory(error))?;
    let scheduler = Scheduler::of(inquiry.case.facts);
    let reporter = inquiry.pairs[0].own.host.as_deref();
    inquiry.members.0.iter().filter(|member| reporter.is_none_or(|host| host == member.host)).find_map(|member| {
        let pinned = member.process.pinned_bytes.unwrap_or(0);
        let limit = member.process.memlock_limit.filter(|limit| *limit <= TOO_LOW || pinned >= *limit / 2)?;
        let name = member.name();
        Some(
            Finding::new(Verdict::Configuration, High, format!("{name} could lock only {} KiB of memory", limit >> 10))
                .suspect(Suspect::Setting { name: "memlock".into() })
                .suspect(Suspect::Host { name: member.host.to_owned() })
                .because(
                    Processes,
                    format!("The agent read that limit from the process, which had {} KiB pinned.", pinned >> 10),
                )
                .then(scheduler.raise_memlock())
                .then(NextStep::run("Check the limit as a job sees it.", scheduler.in_job("hostname; ulimit -l"))),
        )
    })
}
