//! One of the job's processes ended before anything else went wrong.

use super::steps;
use crate::logs::LogError;
use crate::model::Confidence::{High, Medium};
use crate::model::EvidenceKind::Processes;
use crate::model::{Manner, NextStep, Signal, Verdict};
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::Inquiry;
use crate::verdict::lives::{Life, Lives};
use crate::verdict::members::Member;
use crate::verdict::scheduler::Scheduler;
use crate::verdict::symptom::Symptom;

/// SIGILL, SIGBUS, SIGFPE and SIGSEGV: a process's own doing.
const CRASHES: [u8; 4] = [4, 7, 8, 11];

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    if !matches!(inquiry.symptom, Symptom::Unanswered | Symptom::Unexplained | Symptom::NotConnected | Symptom::Died) {
        return None;
    }
    let lives = Lives::new(inquiry);
    let is_peer = |member: &Member| inquiry.pairs.iter().any(|pair| pair.peer.host.as_deref() == Some(member.host));
    let ended = lives.present().into_iter().filter_map(|member| Some((member, member.process.exit?)));
    let (member, exit) = ended
        .filter(|(member, exit)| {
            (is_peer(member) || inquiry.pairs[0].peer.host.is_none()) && inquiry.symptom == Symptom::Unanswered
                || exit.manner != Some(Manner::Code(0))
        })
        .min_by_key(|(_, exit)| exit.span.to)?;
    let fell_before =
        inquiry.examined.iter().filter(|examined| examined.is_on_path() || examined.link.host() == Some(member.host));
    if lives.of(&member) != Life::EndedFirst
        || fell_before.flat_map(|examined| &examined.then.falls).any(|fall| fall.span.from <= exit.span.to)
    {
        return None;
    }
    let was_missed = inquiry.symptom == Symptom::Unanswered;
    let followed_a_retry = inquiry.moment.retries_began.is_some_and(|began| exit.span.from > began.to);
    let confidence = match exit.manner {
        Some(Manner::OutOfMemory) => High,
        Some(Manner::Signal(signal))
            if CRASHES.contains(&signal) && (was_missed || inquiry.symptom == Symptom::Died) =>
        {
            High
        }
        Some(Manner::Signal(signal)) if CRASHES.contains(&signal) => Medium,
        // A library that meets a transport error aborts or exits too, so that says little without its words.
        Some(Manner::Signal(LogError::SIGABRT) | Manner::Code(_))
            if !was_missed && !is_log_whole_and_adapters_calm(inquiry) =>
        {
            return None;
        }
        Some(Manner::Signal(LogError::SIGABRT)) => Medium,
        // A scheduler ends a whole job by signal, and some process is always the first.
        Some(Manner::Signal(_)) | None if !was_missed => return None,
        Some(Manner::Signal(_)) if is_peer(&member) && !followed_a_retry => High,
        _ => Medium,
    };
    let manner = exit.manner.map_or_else(|| "ended".to_owned(), |manner| manner.to_string());
    let (name, time) = (member.name(), exit.span.to.time_of_day());
    let order = match (was_missed, followed_a_retry) {
        (true, false) => "before the retries began",
        (true, true) => "before the retries ran out",
        (false, _) => "before the job's other processes",
    };
    let mut finding = Finding::new(Verdict::Application, confidence, format!("{name} {manner} at {time}")).because(
        Processes,
        format!("The agent saw {name} (pid {}) end {order}, with no transport error of its own.", member.process.pid),
    );
    finding.suspects.extend(member.suspects());
    Some(match exit.manner {
        Some(Manner::OutOfMemory) => finding.then(Scheduler::of(inquiry.case.facts).more_memory()),
        _ => finding
            .then(NextStep::advice(format!("Read what {name} printed last.")))
            .then(steps::kernel_log(member.host)),
    })
}

fn is_log_whole_and_adapters_calm(inquiry: &Inquiry) -> bool {
    let ports = inquiry.hosts.iter().flat_map(|host| inquiry.case.seen.ports_of(host));
    let mut rises = ports.flat_map(|(_, port)| port.rises_in(inquiry.moment.cause));
    let has_lost_its_cause =
        !inquiry.case.has_log || inquiry.first.is_some_and(|error| Symptom::of(error) == Symptom::Unexplained);
    !has_lost_its_cause
        && !rises.any(|rise| matches!(rise.counter.signal(), Signal::Failures(..) | Signal::AllFailures(_)))
}
