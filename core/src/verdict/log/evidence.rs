//! What in the log speaks for and against the verdict, and what the log lacks.

use std::collections::BTreeSet;

use super::cause::Cause;
use super::phrases::{describe, peer, predicate, sentence};
use super::{Case, finding, misleading, site};
use crate::logs::LogError;
use crate::model::EvidenceKind::Log;
use crate::model::{AsyncEvent, Evidence, WcStatus, short_name};

const MAX_FOLDED_KINDS: usize = 5;

pub fn of(case: &Case) -> Vec<Evidence> {
    let first = case.first;
    let mut evidence =
        vec![Evidence::supporting(Log, format!("First error, at {}: {}.", first.place, describe(first)))];
    evidence.extend(reasoning(case).into_iter().map(|text| Evidence::supporting(Log, text)));
    if let Some(rival) = finding::rival(case) {
        evidence.push(Evidence::against(
            Log,
            format!("Another cause is possible: at {}, {}.", rival.place, describe(rival)),
        ));
    }
    evidence.extend(site::evidence(case));
    evidence.extend(cautions(case).into_iter().map(|text| Evidence::context(Log, text)));
    let others = case.facts.errors.iter().enumerate().filter(|(index, error)| *index != case.index && !error.repeats);
    evidence.extend(fold(others.map(|(_, error)| error)).into_iter().map(|text| Evidence::context(Log, text)));
    evidence
}

fn reasoning(case: &Case) -> Vec<String> {
    let mut reasons = Vec::new();
    match case.cause {
        Cause::RemoteRefusal | Cause::RemoteOperation => {
            reasons.push("That status is the peer's reply, so the path between the two worked.".to_owned());
        }
        Cause::LocalRequest => {
            reasons.push("That status is raised by the host's own adapter, not by the wire.".to_owned())
        }
        Cause::QueueEvent if case.first.async_event != Some(AsyncEvent::CQ_ERR) => {
            reasons.push("That event is raised by a packet that arrived, so the path worked.".to_owned());
        }
        Cause::Crash | Cause::Abort | Cause::OutOfMemory | Cause::Killed => {
            let later =
                case.facts.errors[case.index..].iter().find(|error| error.wc_status == Some(WcStatus::RETRY_EXCEEDED));
            reasons.extend(later.map(|retry| {
                format!("The retries ran out only afterwards, at {}, as they do when a peer has died.", retry.place)
            }));
        }
        _ => {}
    }
    if case.host().zip(case.peer()).is_some_and(|(host, peer)| short_name(host) == short_name(peer)) {
        reasons.push("Both ends are on one host, so this traffic normally never left the adapter.".to_owned());
    }
    reasons
}

/// What a reader of the log is likely to get wrong.
fn cautions(case: &Case) -> Vec<String> {
    let mut cautions: Vec<_> = misleading::corrections(case).collect();
    if case.cause == Cause::RetryExceeded {
        let same_peer = |error: &&LogError| error.wc_status == case.first.wc_status && peer(error) == peer(case.first);
        let senders: BTreeSet<_> = case
            .facts
            .errors
            .iter()
            .filter(same_peer)
            .filter_map(|error| error.host.as_deref())
            .map(short_name)
            .collect();
        if let Some(peer) = peer(case.first).filter(|_| senders.len() > 1) {
            cautions.push(format!(
                "{} hosts name {peer}: look there first, at its process as well as its link.",
                senders.len()
            ));
        }
    }
    cautions
}

/// One sentence for each kind of error, with how often it occurs.
pub fn fold<'a>(errors: impl Iterator<Item = &'a LogError>) -> Vec<String> {
    let mut kinds: Vec<(String, &LogError, usize)> = Vec::new();
    for error in errors.filter(|error| !error.is_set_aside) {
        let kind = format!("{} {}", predicate(error), error.outlived);
        match kinds.iter_mut().find(|(known, ..)| *known == kind) {
            Some((.., count)) => *count += 1,
            None => kinds.push((kind, error, 0)),
        }
    }
    let rest: usize = kinds.iter().skip(MAX_FOLDED_KINDS).map(|(.., more)| more + 1).sum();
    let lines = kinds.iter().take(MAX_FOLDED_KINDS).map(|(_, error, more)| {
        let more = if *more == 0 { String::new() } else { format!(", and {more} more like it") };
        let outlived = if error.outlived { "; the job went on after that" } else { "" };
        sentence(error, &format!("{}, at {}{more}{outlived}", describe(error), error.place))
    });
    lines.chain((rest > 0).then(|| format!("Errors of other kinds: {rest}."))).collect()
}

pub fn missing(case: &Case) -> Vec<String> {
    let mut missing = Vec::new();
    if matches!(case.cause, Cause::Flush | Cause::Aftermath) {
        missing.push(
            "The first error: it may be in another rank's output, or in the other of stdout and stderr.".to_owned(),
        );
    }
    if matches!(case.cause, Cause::RetryExceeded | Cause::RemoteOperation) && peer(case.first).is_none() {
        missing.push("The log does not name the peer.".to_owned());
    }
    if matches!(case.cause, Cause::LinkDown | Cause::Hardware | Cause::RetryExceeded) && case.host().is_none() {
        missing.push("The log does not name the host that reports the error.".to_owned());
    }
    missing
}
