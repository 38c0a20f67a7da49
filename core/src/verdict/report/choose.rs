//! Orders the tested candidates. One fault can cause others, so consequences are separated from their cause.

use crate::model::{Confidence, ExitKind};
use crate::verdict::candidate::{Candidate, Kind};
use crate::verdict::chain::Tested;

/// Only this many of the best candidates can explain others. A dead switch gives hundreds of similar ones.
const MOST_CAUSES: usize = 64;

pub struct Ranked<'c> {
    /// No test failed. The best supported comes first.
    pub passed: Vec<Tested<'c>>,
    /// No test failed, but one of `passed` caused them.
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
        // Packet loss that no counter shows is the explanation of last resort.
        (cause, PathLoss) => !matches!(cause, PathLoss | Pattern),
        // A host or adapter that dies takes its link with it.
        (HostDown | AdapterFailed, LinkDown | LinkErrors { .. } | Congestion) => is_same_host,
        // A host that stops taking packets backs them up into the fabric.
        (LinkDown, Congestion) => came_first,
        (HostDown | AdapterFailed | DeviceFailed, ProcessEnded(manner)) => {
            let is_unrelated = manner.is_some_and(|it| it == ExitKind::Code(0) || it.is_own_fault()) && !is_same_host;
            came_first && manner != Some(ExitKind::OutOfMemory) && !is_unrelated
        }

        // Libraries end a process whose own port is down. A crash or a kill beside a short flap is its own cause.
        (LinkDown | LinkErrors { .. } | SettingMismatch, ProcessEnded(manner)) => {
            let is_by_choice =
                matches!(manner, None | Some(ExitKind::Code(_) | ExitKind::Signal(crate::logs::LogError::SIGABRT)));
            cause.kind == LinkDown && came_first && (is_by_choice || !cause.when.is_passing())
        }
        _ => false,
    }
}
