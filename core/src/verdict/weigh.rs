//! Chooses among the log's own verdict and the rules' findings.

use super::finding::Finding;
use super::inquiry::Inquiry;
use super::log::{describe, shorten};
use super::members::Member;
use super::symptom::Symptom;
use crate::logs::{Fault, LogError};
use crate::model::{
    ActivityState, Confidence, Diagnosis, Evidence, EvidenceKind, JobUpdate, NextStep, Outcome, Stance, Suspect,
    Verdict,
};

pub fn decide(inquiry: &Inquiry, mut diagnosis: Diagnosis, mut findings: Vec<Finding>) -> Diagnosis {
    // A dead host explains its fallen link, however sure the fall is.
    let rank = |finding: &Finding| match finding.verdict {
        Verdict::Node if finding.confidence > Confidence::Low => Confidence::High,
        _ => finding.confidence,
    };
    findings.sort_by_key(|finding| std::cmp::Reverse(rank(finding)));
    if inquiry.symptom == Symptom::Unanswered && inquiry.activity.is_stalled() {
        note_stall(inquiry, &mut diagnosis);
    }
    if inquiry.symptom == Symptom::Unanswered && inquiry.first.is_some_and(|error| Symptom::of(error) == Symptom::Died)
    {
        (diagnosis.verdict, diagnosis.confidence) = (Verdict::Inconclusive, Confidence::Low);
        diagnosis.summary = "A process aborted, and adapters counted traffic that went unanswered; the log does not say which came first.".to_owned();
    }
    let is_log_decisive = !matches!(diagnosis.verdict, Verdict::Inconclusive | Verdict::NoFaultFound);
    let wins = |finding: &Finding| {
        let prevails = !is_log_decisive || finding.confidence >= diagnosis.confidence;
        // A weak finding is a lead, and no verdict.
        finding.verdict == diagnosis.verdict || prevails && finding.confidence > Confidence::Low
    };
    match findings.iter().position(wins) {
        Some(winner) => adopt(inquiry, &mut diagnosis, findings.remove(winner)),
        None => without_finding(inquiry, &mut diagnosis),
    }
    for rival in findings {
        add_rival(&mut diagnosis, rival);
    }
    name_the_program(inquiry, &mut diagnosis);
    diagnosis
}

fn note_stall(inquiry: &Inquiry, diagnosis: &mut Diagnosis) {
    let stall = format!("The job stalled: {}.", inquiry.activity.describe());
    if inquiry.first.is_none_or(|error| matches!(error.fault, Fault::TimeLimit | Fault::Cancelled)) {
        (diagnosis.verdict, diagnosis.confidence) = (Verdict::Inconclusive, Confidence::Low);
        (diagnosis.summary, diagnosis.suspects, diagnosis.next_steps) = (stall.clone(), Vec::new(), Vec::new());
    }
    diagnosis.evidence.push(Evidence::context(EvidenceKind::Counters, stall));
}

fn adopt(inquiry: &Inquiry, diagnosis: &mut Diagnosis, finding: Finding) {
    let (agrees, finding_kind) = (finding.verdict == diagnosis.verdict, finding.kind());
    let effect = match inquiry.first {
        Some(error) => with_peer_named(inquiry, error),
        None if inquiry.activity.is_stalled() => "the job stalled".to_owned(),
        None if inquiry.case.job.outcome().is_cut_short() => {
            format!("the job {}", ending(inquiry.case.job))
        }
        None => "the job printed no error".to_owned(),
    };
    let mut cause = finding.cause;
    cause[..1].make_ascii_uppercase();
    let is_same_event = matches!(inquiry.symptom, Symptom::LinkDown | Symptom::HostFailed | Symptom::Died) && agrees;
    diagnosis.summary = if is_same_event { format!("{cause}.") } else { format!("{cause}, and {effect}.") };
    let mut log_evidence = std::mem::replace(&mut diagnosis.evidence, finding.evidence);
    if !agrees {
        // What spoke for the log's own verdict does not speak for this one.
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
    diagnosis.confidence = match inquiry.first {
        Some(_) if agrees => finding.confidence.max(diagnosis.confidence),
        Some(_) => finding.confidence,
        // One witness is not enough.
        None => finding.confidence.min(Confidence::Medium),
    };
    diagnosis.verdict = finding.verdict;
}

/// A log may know the peer only by its LID or address, and its printer only by its pid.
fn with_peer_named(inquiry: &Inquiry, error: &LogError) -> String {
    let is_addressed = error.peer_addr.is_some() || error.peer_lid.is_some();
    let resolved = inquiry.pairs[0].peer.host.clone().filter(|_| is_addressed);
    let is_printer = |member: &&Member| {
        Some(member.process.pid) == error.pid && Some(member.host) == inquiry.pairs[0].own.host.as_deref()
    };
    let rank = error.rank.or_else(|| inquiry.members.0.iter().find(is_printer)?.process.rank);
    describe(&LogError { rank, peer_host: resolved.or(error.peer_host.clone()), ..error.clone() })
}

fn add_rival(diagnosis: &mut Diagnosis, rival: Finding) {
    if rival.verdict == diagnosis.verdict {
        // Every link of the path is no rival to the one that was seen to fail.
        if rival.is_by_elimination && diagnosis.confidence == Confidence::High {
            return;
        }
        let new: Vec<_> =
            rival.suspects.iter().filter(|suspect| !diagnosis.suspects.contains(suspect)).cloned().collect();
        if !new.is_empty() {
            diagnosis.evidence.push(Evidence::context(rival.kind(), format!("Also, {}.", rival.cause)));
        }
        diagnosis.suspects.extend(new);
    } else if diagnosis.verdict == Verdict::Inconclusive {
        diagnosis.evidence.push(Evidence::context(rival.kind(), format!("A weak lead: {}.", rival.cause)));
        diagnosis
            .evidence
            .extend(rival.evidence.into_iter().map(|evidence| Evidence { stance: Stance::Context, ..evidence }));
        diagnosis.suspects.splice(0..0, rival.suspects);
    } else if (diagnosis.verdict, rival.verdict) == (Verdict::Node, Verdict::Fabric) {
        diagnosis.evidence.push(Evidence::context(rival.kind(), format!("As it would then, {}.", rival.cause)));
    } else {
        diagnosis
            .evidence
            .push(Evidence::against(rival.kind(), format!("Another cause is possible: {}.", rival.cause)));
        if rival.confidence > Confidence::Low {
            diagnosis.confidence = diagnosis.confidence.min(Confidence::Medium);
        }
    }
}

fn without_finding(inquiry: &Inquiry, diagnosis: &mut Diagnosis) {
    let (job, was_clear) = (inquiry.case.job, diagnosis.verdict == Verdict::NoFaultFound);
    let mut conclude = |verdict, confidence, summary: String| {
        (diagnosis.verdict, diagnosis.confidence, diagnosis.summary) = (verdict, confidence, summary);
    };
    let ending = ending(job);
    match (inquiry.first, inquiry.symptom) {
        (None, Symptom::Unanswered) if !inquiry.activity.is_stalled() => {
            let host = inquiry.pairs[0].own.host.as_deref().unwrap_or("a host");
            let summary = format!("The adapter of {host} counted traffic that went unanswered, and nothing shows why.");
            conclude(Verdict::Inconclusive, Confidence::Low, summary);
        }
        (None, Symptom::Unexplained) if !inquiry.case.has_log => {
            let summary = format!("The job {ending}, and its output was not uploaded.");
            conclude(Verdict::Inconclusive, Confidence::Low, summary);
            diagnosis
                .next_steps
                .push(NextStep::advice("Send the job's output to the server, or run fabricwatch diagnose on it."));
        }
        (None, Symptom::Unexplained) if was_clear => {
            conclude(
                Verdict::Inconclusive,
                Confidence::Low,
                format!("The job {ending}, and its output does not say why."),
            );
            if let Some((place, text)) = &inquiry.case.facts.last_line {
                let text = format!("Its last line, at {place}, is \"{}\".", shorten(text));
                diagnosis.evidence.insert(0, Evidence::context(EvidenceKind::Log, text));
            }
            diagnosis.next_steps.push(NextStep::advice("Read what the program printed just before it stopped."));
        }
        (None, Symptom::None) if was_clear => {
            diagnosis.summary = match job.outcome() {
                Outcome::Running if inquiry.activity.state == ActivityState::Quiet => {
                    "The job is running and its traffic is quiet, with no retries, so nothing is to blame.".to_owned()
                }
                Outcome::Running => {
                    "The job is running, and nothing that fabricwatch recognises has gone wrong so far.".to_owned()
                }
                _ => format!("The job {ending}, and nothing that fabricwatch recognises went wrong."),
            };
        }
        // The scheduler confirms what the log says, and no stall came before it.
        (Some(first), Symptom::Unexplained)
            if first.fault == Fault::Cancelled
                && job.outcome() == Outcome::Cancelled
                && !inquiry.activity.is_stalled() =>
        {
            let summary = "The job was cancelled, and nothing that fabricwatch recognises went wrong.".to_owned();
            conclude(Verdict::NoFaultFound, Confidence::Medium, summary);
        }
        (Some(_), Symptom::LinkDown) => check_logged_fall(inquiry, diagnosis),
        _ => {}
    }
}

/// Follows "the job".
fn ending(job: &JobUpdate) -> String {
    match (job.outcome(), job.exit_code) {
        (Outcome::Failed, Some(code)) if code != 0 => return format!("exited with code {code}"),
        (Outcome::Failed, _) => "failed",
        (Outcome::Running, _) => "is running",
        (Outcome::Succeeded, _) => "succeeded",
        (Outcome::Cancelled, _) => "was cancelled",
        (Outcome::Preempted, _) => "was preempted",
        (Outcome::Requeued, _) => "was requeued",
        (Outcome::TimedOut, _) => "reached its time limit",
        (Outcome::NodeFailed, _) => "lost a host",
        (Outcome::OutOfMemory, _) => "ran out of memory",
        (Outcome::Unknown, _) => "ended",
    }
    .to_owned()
}

/// Users write logs, so a fall that the port's own agent did not see is doubtful.
fn check_logged_fall(inquiry: &Inquiry, diagnosis: &mut Diagnosis) {
    let own = &inquiry.pairs[0].own;
    let Some(host) = own.host.as_deref() else { return };
    if let [link] = own.links[..] {
        diagnosis.suspects = vec![Suspect::Link { ends: inquiry.case.fabric.links[link].public_ends() }];
    }
    if !own.links.is_empty() && inquiry.unwatched(host).is_empty() {
        let text = format!("The agent on {host} was watching, and saw no link go down.");
        diagnosis.evidence.push(Evidence::against(EvidenceKind::Counters, text));
        diagnosis.confidence = Confidence::Low;
    }
}

fn name_the_program(inquiry: &Inquiry, diagnosis: &mut Diagnosis) {
    let name = inquiry.members.program().unwrap_or(&inquiry.case.job.name);
    if diagnosis.verdict == Verdict::Application && !name.is_empty() {
        // A rank that died is the place to look; one that prints a refusal is only its victim.
        let was_seen_dying =
            diagnosis.evidence.first().is_some_and(|evidence| evidence.kind == EvidenceKind::Processes);
        let has_died = was_seen_dying
            || inquiry.first.is_some_and(|error| matches!(error.fault, Fault::Crash | Fault::OutOfMemory));
        let place = if has_died { diagnosis.suspects.len() } else { 0 };
        diagnosis.suspects.insert(place, Suspect::Program { name: name.to_owned() });
    }
}
