//! Puts the diagnosis together: the log's own verdict, the candidate that is best supported, and those that are not.

mod choose;
pub mod coverage;
mod symptom;

use self::choose::Ranked;
pub use self::choose::rank;
use super::candidate::{Kind, Place};
use super::chain::Tested;
use super::facts::members::Member;
use super::facts::symptom::Symptom;
use super::facts::{RuleContext, Source};
use super::finding::Finding;
use super::log::{capitalised, describe};
use super::ranks;
use super::rules::switch;
use crate::logs::{Fault, LogError};
use crate::model::{Confidence, Evidence, EvidenceKind, NearbyFault, Stance, Suspect, TestResult, Verdict};
use crate::verdict::Diagnosis;

const MAX_RIVALS: usize = 4;
const MAX_NEARBY: usize = 8;

pub fn decide(context: &RuleContext, from_log: Diagnosis, ranked: Ranked) -> Diagnosis {
    let Ranked { mut passed, consequences, failed } = ranked;
    let mut diagnosis = symptom::without_a_cause(context, from_log, !passed.is_empty());
    ranks::explain(&mut diagnosis);
    let is_log_decisive = !matches!(diagnosis.verdict, Verdict::Inconclusive | Verdict::NoFaultFound);
    let wins = |tested: &Tested| {
        let finding = &tested.candidate.finding;
        // A weak finding is only a lead, and does not change the verdict.
        finding.confidence > Confidence::Low || is_log_decisive && finding.verdict == diagnosis.verdict
    };
    if let Some(winner) = passed.iter().position(wins) {
        let mut winner = passed.remove(winner);
        switch::widen(context, &mut winner.candidate);
        adopt(context, &mut diagnosis, winner);
    }
    let (leads, rivals) = (diagnosis.verdict == Verdict::Inconclusive, passed.into_iter().take(MAX_RIVALS));
    let known = std::mem::take(&mut diagnosis.suspects);
    // A rank that held up the others is known to be involved, and a weak lead is not.
    let has_culprit = diagnosis.line_up.as_ref().is_some_and(|it| !it.culprits.is_empty() || !it.stragglers.is_empty());
    let (before, after) =
        if leads && diagnosis.chain.is_none() && !has_culprit { (Vec::new(), known) } else { (known, Vec::new()) };
    diagnosis.suspects = before;
    rivals.for_each(|rival| add_rival(&mut diagnosis, rival));
    add_suspects(&mut diagnosis, after);
    for tested in consequences.into_iter().take(MAX_RIVALS).filter(|it| it.candidate.kind != Kind::PathLoss) {
        let finding = tested.candidate.finding;
        diagnosis
            .evidence
            .push(Evidence::context(finding.kind(), format!("As a result, {}.", finding.cause)).shareable());
    }
    // Leave out the job's own process exits, since every process ends, and findings by elimination, which nothing saw.
    let was_seen = |it: &&Tested| {
        !matches!(it.candidate.place, Place::Process(_) | Place::Job) || it.candidate.logged_at.is_some()
    };
    diagnosis.nearby = failed.iter().filter(was_seen).filter_map(nearby).take(MAX_NEARBY).collect();
    name_the_program(context, &mut diagnosis);
    if let Some(line_up) = diagnosis.line_up.take() {
        add_suspects(&mut diagnosis, ranks::suspects(&line_up.culprits));
        diagnosis.missing.extend(ranks::missing(&line_up));
        diagnosis.line_up = Some(line_up);
    }
    diagnosis
}

fn nearby(tested: &Tested) -> Option<NearbyFault> {
    let (finding, failed) = (&tested.candidate.finding, tested.chain.iter().find(|it| it.result == TestResult::Fails)?);
    let what = format!("{}.", capitalised(&finding.cause));
    Some(NearbyFault {
        what,
        suspect: finding.suspects.first().cloned(),
        failed: failed.test,
        why: failed.text.clone(),
    })
}

fn adopt(context: &RuleContext, diagnosis: &mut Diagnosis, Tested { candidate, chain, .. }: Tested) {
    let finding = candidate.finding;
    let (agrees, finding_kind) = (finding.verdict == diagnosis.verdict, finding.kind());
    let is_same_event = candidate.kind == Kind::SchedulerState && context.source == Source::Outcome
        || agrees && matches!(context.symptom, Symptom::HostFailed | Symptom::Aborted | Symptom::Crashed)
        || candidate.kind == Kind::OutOfMemory && context.symptom == Symptom::Explained;
    // An exception's own message says more than the exit that followed it.
    let is_log_fuller = agrees
        && matches!(candidate.kind, Kind::ProcessEnded(_))
        && context.first.is_some_and(|error| error.fault == Fault::Crash && error.signal.is_none());
    let cause = capitalised(&finding.cause);
    diagnosis.summary = match effect(context).filter(|_| !is_same_event) {
        _ if is_log_fuller => std::mem::take(&mut diagnosis.summary),
        // A pattern in other jobs is not an event that led to this failure.
        Some(effect) if finding_kind == EvidenceKind::History => format!("In this run, {effect}. {cause}."),
        Some(effect) => format!("{cause}, and {effect}."),
        None => format!("{cause}."),
    };
    let mut log_evidence = std::mem::replace(&mut diagnosis.evidence, finding.evidence);
    if !agrees {
        // Evidence for the log's own verdict does not support this one.
        let reasons = log_evidence.iter_mut().skip(1).filter(|evidence| evidence.stance == Stance::For);
        reasons.for_each(|evidence| evidence.stance = Stance::Context);
        diagnosis.missing.clear();
    }
    diagnosis.evidence.extend(log_evidence);
    if !agrees || !finding.suspects.is_empty() {
        (diagnosis.suspects, diagnosis.next_steps) = (finding.suspects, finding.next_steps);
    } else {
        diagnosis.next_steps.extend(finding.next_steps.into_iter().filter(|_| finding_kind == EvidenceKind::History));
    }
    diagnosis.confidence = match context.first {
        Some(_) if agrees => finding.confidence.max(diagnosis.confidence),
        Some(_) if candidate.logged_at.is_none() => finding.confidence,
        // One kind of evidence is not enough.
        _ => finding.confidence.min(Confidence::Medium),
    };
    diagnosis.first_error = candidate.logged_at.or(diagnosis.first_error);
    diagnosis.cause_kind = Some(candidate.kind.into());
    diagnosis.by_elimination = finding.is_by_elimination || finding.is_inferred;
    (diagnosis.verdict, diagnosis.chain) = (finding.verdict, Some(chain));
}

/// What the cause did to the job, as a clause.
fn effect(context: &RuleContext) -> Option<String> {
    if let Some(culprit) = context.stuck.as_ref().and_then(|line_up| line_up.culprits.first()) {
        return Some(format!("the other ranks waited for {}", ranks::words::who(culprit)));
    }
    match (context.source, context.first) {
        (Source::Log, Some(error)) => Some(with_peer_named(context, error)),
        _ if context.activity.is_stalled() => Some("the job stalled".to_owned()),
        _ if context.activity.is_hung() => Some(format!("the job hung: {}", context.activity.describe())),
        (Source::Traffic, _) => Some(format!("the job waited until it {}", symptom::ending(context.case.job))),
        _ => {
            context.case.job.outcome().is_cut_short().then(|| format!("the job {}", symptom::ending(context.case.job)))
        }
    }
}

/// A log may identify the peer only by its LID or address, and the process that printed it only by its pid.
fn with_peer_named(context: &RuleContext, error: &LogError) -> String {
    let is_addressed = error.peer_addr.is_some() || error.peer_lid.is_some();
    let resolved = context.pairs[0].peer.host.clone().filter(|_| is_addressed);
    let is_printer = |member: &&Member| {
        Some(member.process.pid) == error.pid && Some(member.host) == context.pairs[0].own.host.as_deref()
    };
    let rank = error.rank.or_else(|| context.members.0.iter().find(is_printer)?.process.rank);
    describe(&LogError { rank, peer_host: resolved.or(error.peer_host.clone()), ..error.clone() })
}

/// Returns whether any suspect was new.
fn add_suspects(diagnosis: &mut Diagnosis, suspects: Vec<Suspect>) -> bool {
    let new: Vec<_> = suspects.into_iter().filter(|suspect| !diagnosis.suspects.contains(suspect)).collect();
    let is_any = !new.is_empty();
    diagnosis.suspects.extend(new);
    is_any
}

fn add_rival(diagnosis: &mut Diagnosis, Tested { candidate, chain, .. }: Tested) {
    let kind = candidate.finding.kind();
    let Finding { verdict, confidence, cause, suspects, evidence, .. } = candidate.finding;
    let doubts = chain.iter().filter(|test| test.result == TestResult::Unknown).map(|test| format!(" {}", test.text));
    let doubts: String = doubts.collect();
    if diagnosis.verdict == Verdict::Inconclusive {
        diagnosis.evidence.push(Evidence::context(kind, format!("A weak lead: {cause}.{doubts}")).shareable());
        diagnosis.evidence.extend(evidence.into_iter().map(|it| Evidence { stance: Stance::Context, ..it }));
        add_suspects(diagnosis, suspects);
    } else if verdict != diagnosis.verdict {
        diagnosis
            .evidence
            .push(Evidence::against(kind, format!("Another cause is possible: {cause}.{doubts}")).shareable());
        if confidence > Confidence::Low {
            diagnosis.confidence = diagnosis.confidence.min(Confidence::Medium);
        }
    } else if confidence == Confidence::Low {
        diagnosis.evidence.push(Evidence::context(kind, format!("Less likely: {cause}.{doubts}")).shareable());
    } else if add_suspects(diagnosis, suspects) {
        diagnosis.evidence.push(Evidence::context(kind, format!("Also, {cause}.{doubts}")).shareable());
    }
}

fn name_the_program(context: &RuleContext, diagnosis: &mut Diagnosis) {
    let name = context.members.program().unwrap_or(&context.case.job.name);
    if diagnosis.verdict == Verdict::Application && !name.is_empty() {
        // A rank that died is the place to look. One that prints a refusal is only affected by it.
        let was_seen_dying =
            diagnosis.evidence.first().is_some_and(|evidence| evidence.kind == EvidenceKind::Processes);
        let has_died = was_seen_dying
            || diagnosis.line_up.as_ref().is_some_and(|it| !it.culprits.is_empty())
            || context.first.is_some_and(|error| matches!(error.fault, Fault::Crash | Fault::OutOfMemory));
        let place = if has_died { diagnosis.suspects.len() } else { 0 };
        diagnosis.suspects.insert(place, Suspect::Program { name: name.to_owned() });
    }
}

/// Do not advise draining a host on the evidence of a log alone.
pub fn withhold_drains(context: &RuleContext, diagnosis: &mut Diagnosis) {
    if diagnosis.is_witnessed() {
        return;
    }
    let suspected = diagnosis.suspects.iter().filter_map(|suspect| match suspect {
        Suspect::Host { name } => Some(name),
        _ => None,
    });
    let is_named = |host: &&String| {
        let node = host.split('.').next().unwrap_or(host);
        diagnosis.next_steps.iter().any(|step| step.text.contains(node))
    };
    let named = suspected.chain(context.hosts.iter()).filter(is_named);
    let drains: Vec<_> = named.flat_map(|host| super::rules::steps::avoid(context, host)).collect();
    diagnosis.next_steps.retain(|step| !drains.contains(step));
}
