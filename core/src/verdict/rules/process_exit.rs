//! One of the job's processes ended before the others.

use super::steps;
use crate::logs::LogError;
use crate::model::Confidence::{High, Medium};
use crate::model::EvidenceKind::Processes;
use crate::model::{Exit, ExitKind, NextStep, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::exits::Exits;
use crate::verdict::facts::members::Member;
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::finding::Finding;
use crate::verdict::scheduler::Scheduler;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let present = Exits::new(context).present();
    let is_peer = |member: &Member| context.pairs.iter().any(|pair| pair.peer.host.as_deref() == Some(member.host));
    // A process that exits with 0 matters only if another then waits for it. A rank's own children come and go.
    let was_missed = |member: &Member, exit: &Exit| {
        let outlasts = |other: &Member| {
            other.process.rank == member.process.rank && other.process.exit.is_none_or(|it| it.span.to > exit.span.to)
        };
        match context.symptom {
            Symptom::Unanswered => is_peer(member) || context.pairs[0].peer.host.is_none(),
            Symptom::Hung => member.process.rank.is_some() && !present.iter().any(outlasts),
            _ => false,
        }
    };
    let mut ended: Vec<_> = present.iter().filter_map(|member| Some((*member, member.process.exit?))).collect();
    ended.sort_by_key(|(_, exit)| exit.span.to);
    let first =
        ended.into_iter().find(|(member, exit)| exit.manner != Some(ExitKind::Code(0)) || was_missed(member, exit));
    Vec::from_iter(first.map(|(member, exit)| candidate(context, member, exit, is_peer(&member))))
}

fn candidate<'c>(context: &RuleContext, member: Member<'c>, exit: Exit, is_peer: bool) -> Candidate<'c> {
    let confidence = match exit.manner {
        Some(manner) if manner.is_own_fault() => High,
        Some(ExitKind::Signal(signal)) if is_peer && signal != LogError::SIGABRT => High,
        _ => Medium,
    };
    let manner = exit.manner.map_or_else(|| "ended".to_owned(), |manner| manner.to_string());
    let (name, time) = (member.name(), exit.span.to.time_of_day());
    let text = format!("The agent saw {name} (pid {}) end, with no transport error of its own.", member.process.pid);
    let mut finding =
        Finding::new(Verdict::Application, confidence, format!("{name} {manner} at {time}")).because(Processes, text);
    finding.suspects.extend(member.suspects());
    finding = match exit.manner {
        Some(ExitKind::OutOfMemory) => finding.then(Scheduler::of(context.case.log).more_memory()),
        _ => finding
            .then(NextStep::advice(format!("Read what {name} printed last.")))
            .then(steps::kernel_log(member.host)),
    };
    Candidate::new(Kind::ProcessEnded(exit.manner), Place::Process(member), When::Lasting { began: exit.span }, finding)
}
