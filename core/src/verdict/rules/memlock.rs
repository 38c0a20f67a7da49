//! A process was refused a resource because of its limit on locked memory.

use crate::model::Confidence::High;
use crate::model::EvidenceKind::Processes;
use crate::model::{NextStep, Suspect, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::RuleContext;
use crate::verdict::finding::Finding;
use crate::verdict::scheduler::Scheduler;

/// The limits that distributions ship, 64 KiB and 8 MiB, are under this, and no MPI job fits in it.
const TOO_LOW: u64 = 64 << 20;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let scheduler = Scheduler::of(context.case.log);
    let reporter = context.pairs[0].own.host.as_deref();
    let candidate =
        context.members.0.iter().filter(|member| reporter.is_none_or(|host| host == member.host)).find_map(|member| {
            let pinned = member.process.pinned_bytes.unwrap_or(0);
            let limit = member.process.memlock_limit.filter(|limit| *limit <= TOO_LOW || pinned >= *limit / 2)?;
            let name = member.name();
            let finding = Finding::new(
                Verdict::Configuration,
                High,
                format!("{name} could lock only {} KiB of memory", limit >> 10),
            )
            .suspect(Suspect::Setting { name: "memlock".into() })
            .suspect(Suspect::Host { name: member.host.to_owned() })
            .because(
                Processes,
                format!("The agent read that limit from the process, which had {} KiB pinned.", pinned >> 10),
            )
            .then(scheduler.raise_memlock())
            .then(NextStep::run("Check the limit as a job sees it.", scheduler.in_job("hostname; ulimit -l")));
            Some(Candidate::new(Kind::LowMemlock, Place::Process(*member), When::Throughout, finding))
        });
    Vec::from_iter(candidate)
}
