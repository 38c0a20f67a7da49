//! Orders the candidates that were tested. One fault brings on others, so those are set apart from their cause.

use crate::model::{Confidence, Manner};
use crate::verdict::candidate::{Candidate, Kind};
use crate::verdict::chain::Tested;

/// So many of the best can explain others. A dead switch gives hundreds that are all alike.
const MOST_CAUSES: usize = 64;

pub struct Ranked<'c> {
    /// No test failed. The best supported comes first.
    pub passed: Vec<Tested<'c>>,
    /// No test failed, but one of `passed` brought them on.
    pub consequences: Vec<Tested<'c>>,
    pub failed: Vec<Tested<'c>>,
}

pub fn rank(tested: Vec<Tested>) -> Ranked {
    let (mut passed, failed): (Vec<_>, Vec<_>) = tested.into_iter().partition(|it| it.support > 0.0);
    passed.sort_by(|a, b| b.support.total_cmp(&a.support));
    let causes =
        || passed.iter().take(MOST_CAUSES).map(|it| &it.candidate).filter(|it| it.finding.confidence > Confidence::Low);
    let follows: Vec<bool> = passed.iter().map(|it| causes().any(|cause| brings_on(cause, &it.candidate))).collect();
    let mut ranked = Ranked { passed: Vec::new(), consequences: Vec::new(), failed };
    for (tested, follows) in passed.into_iter().zip(follows) {
        if follows { &mut ranked.consequences } else { &mut ranked.passed }.push(tested);
    }
    ranked
}

fn brings_on(cause: &Candidate, effect: &Candidate) -> bool {
    use Kind::*;
    let is_same_host = cause.host().is_some() && cause.host() == effect.host();
    let came_first = cause.when.began().zip(effect.when.began()).is_none_or(|(cause, effect)| cause.from <= effect.to);
    match (cause.kind, effect.kind) {
        // A loss that no counter shows is only what is left when nothing else explains the failure.
        (cause, PathLoss) => !matches!(cause, PathLoss | Pattern),
        // A host or adapter that dies takes its link with it.
        (HostDown | AdapterFailed, LinkDown | LinkErrors { .. } | Congestion) => is_same_host,
        // A host that stops taking packets backs them up into the fabric.
        (LinkDown, Congestion) => came_first,
        (HostDown | AdapterFailed | DeviceFailed, ProcessEnded(manner)) => {
            let is_unrelated = manner.is_some_and(|it| it == Manner::Code(0) || it.is_own_fault()) && !is_same_host;
            came_first && manner != Some(Manner::OutOfMemory) && !is_unrelated
        }

        // Libraries end a process whose own port is down. A crash or a kill beside a short flap is its own cause.
        (LinkDown | LinkErrors { .. } | SettingMismatch, ProcessEnded(manner)) => {
            let is_by_choice =
                matches!(manner, None | Some(Manner::Code(_) | Manner::Signal(crate::logs::LogError::SIGABRT)));
            cause.kind == LinkDown && came_first && (is_by_choice || !cause.when.is_passing())
        }
        _ => false,
    }
}
