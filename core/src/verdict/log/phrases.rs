//! Errors in plain words.

use crate::logs::{Fault, Library, LogError};
use crate::model::AsyncEvent;

/// In characters, so that a summary stays readable.
const MAX_QUOTED: usize = 160;

/// One error as a clause: "rank 6 on n1 got remote access error (status 10) from n2".
pub fn describe(error: &LogError) -> String {
    let subject = match error.fault {
        Fault::HostLost => lost_host(error).unwrap_or("a host").to_owned(),
        // Slurm's line names the host that printed it.
        _ if error.library == Library::Scheduler && error.rank.is_none() && error.fault != Fault::OutOfMemory => {
            return of_job(error);
        }
        _ => who(error),
    };
    let peer = peer(error).filter(|_| error.fault != Fault::HostLost);
    let peer = peer.map(|peer| format!(" talking to {peer}")).unwrap_or_default();
    format!("{subject} {}{peer}{}", predicate(error), in_brackets(error.reason.as_deref()))
}

fn of_job(error: &LogError) -> String {
    match (error.fault, error.reason.as_deref()) {
        (Fault::Cancelled, _) => "the job was cancelled".to_owned(),
        (Fault::TimeLimit, _) => "the job reached its time limit".to_owned(),
        (Fault::Killed, Some("PREEMPTION")) => "the job was preempted".to_owned(),
        (Fault::Killed, Some("JOB REQUEUE")) => "the job was requeued".to_owned(),
        _ if error.text.contains("CANCELLED") => "a step of the job was cancelled".to_owned(),
        (_, reason) => format!("{} {}{}", who(error), predicate(error), in_brackets(reason)),
    }
}

fn in_brackets(reason: Option<&str>) -> String {
    reason.map(|reason| format!(" ({reason})")).unwrap_or_default()
}

/// For an error whose own words are all that is known: `rank 6 printed "FATAL: no mesh" at line 12`.
pub fn quote(error: &LogError) -> String {
    format!("{} printed \"{}\" at {}", who(error), shorten(&error.text), error.place)
}

pub fn shorten(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// What happened, without the rank or host.
pub fn predicate(error: &LogError) -> String {
    match (error.wc_status, error.async_event, error.signal) {
        (Some(status), ..) => format!("got \"{}\" (status {})", status.words(), status.0),
        (_, Some(event), _) => format!("{} ({event})", event_words(event)),
        (.., Some(signal)) => format!("{} (signal {signal})", error.meaning),
        _ if error.meaning.is_empty() => "failed".to_owned(),
        _ => error.meaning.clone(),
    }
}

fn event_words(event: AsyncEvent) -> &'static str {
    match event {
        AsyncEvent::PORT_ERR => "saw its link go down",
        AsyncEvent::PORT_ACTIVE => "saw its link come up",
        AsyncEvent::DEVICE_FATAL => "lost its adapter to a fatal error",
        AsyncEvent::QP_ACCESS_ERR => "refused a peer's access to its memory",
        AsyncEvent::QP_REQ_ERR => "received an invalid request",
        AsyncEvent::CQ_ERR => "overran a completion queue",
        AsyncEvent::PKEY_CHANGE => "had its partition table changed",
        AsyncEvent::PATH_MIG => "moved to its alternate path",
        event if event.is_queue_error() => "had a queue fail",
        _ => "got an event from its adapter",
    }
}

fn who(error: &LogError) -> String {
    match (error.rank, &error.host, &error.device) {
        (Some(rank), Some(host), _) => format!("rank {rank} on {host}"),
        (Some(rank), None, _) => format!("rank {rank}"),
        (None, Some(host), _) if error.pid.is_some() && error.fault != Fault::Hardware || is_a_processes(error) => {
            format!("a process on {host}")
        }
        (None, Some(host), _) => format!("host {host}"),
        (None, None, Some(device)) => format!("device {device}"),
        (None, None, None)
            if matches!(error.fault, Fault::LinkDown | Fault::Hardware)
                || error.library == Library::Kernel && error.pid.is_none() =>
        {
            "a host".to_owned()
        }
        (None, None, None) => "a process".to_owned(),
    }
}

fn is_a_processes(error: &LogError) -> bool {
    error.library != Library::Kernel
        && matches!(error.fault, Fault::Crash | Fault::Abort | Fault::Failure | Fault::FileSystem)
}

pub fn peer(error: &LogError) -> Option<String> {
    match (error.peer_rank, &error.peer_host) {
        (Some(rank), Some(host)) => Some(format!("rank {rank} on {host}")),
        (None, Some(host)) => Some(host.clone()),
        (Some(rank), None) => Some(format!("rank {rank}")),
        (None, None) => error.peer_addr.clone().or_else(|| error.peer_lid.map(|lid| format!("LID {lid}"))),
    }
}

/// Makes a sentence of a clause that begins by describing `error`. A host's name at its start keeps its case.
pub fn sentence(error: &LogError, clause: &str) -> String {
    format!("{}.", if lost_host(error).is_some() { clause.to_owned() } else { capitalised(clause) })
}

pub fn capitalised(clause: &str) -> String {
    let mut text = clause.to_owned();
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text
}

fn lost_host(error: &LogError) -> Option<&str> {
    error.peer_host.as_deref().or(error.host.as_deref()).filter(|_| error.fault == Fault::HostLost)
}
