//! What a diagnosis says while no cause is known: the log's own verdict, or else the symptom in words.

use crate::model::describe_duration;
use crate::model::{
    ActivityState, Confidence, Evidence, EvidenceKind, JobUpdate, NextStep, Outcome, Stance, Suspect, Verdict,
};
use crate::verdict::Diagnosis;
use crate::verdict::facts::hang;
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::{RuleContext, Source};
use crate::verdict::log::shorten;
use crate::verdict::scheduler::Scheduler;

/// `has_leads` if a candidate passed every test, however weakly.
pub fn without_a_cause(context: &RuleContext, mut diagnosis: Diagnosis, has_leads: bool) -> Diagnosis {
    let (job, ending) = (context.case.job, ending(context.case.job));
    let open = |summary: String| (Verdict::Inconclusive, Confidence::Low, summary);
    let clear = |summary: &str| (Verdict::NoFaultFound, Confidence::Medium, summary.to_owned());
    let nothing = "nothing that fabricwatch recognises";
    let (verdict, confidence, summary) = match (context.source, context.symptom, job.outcome()) {
        (Source::Retries, ..) if context.activity.is_stalled() => {
            open(format!("The job stalled: {}.", context.activity.describe()))
        }
        (Source::Retries, ..) => {
            let host = context.pairs[0].own.host.as_deref().unwrap_or("a host");
            open(format!("The adapter of {host} counted traffic that went unanswered, and nothing shows why."))
        }
        (Source::Traffic, ..) if context.activity.is_hung() => {
            open(format!("The job seems to have hung: {}. Nothing shows why.", context.activity.describe()))
        }
        (Source::Traffic, ..) => {
            let since = context.activity.since.map(|time| time.time_of_day()).unwrap_or_default();
            open(format!("The job {ending}, and had sent next to no traffic since {since}, so it may have hung."))
        }
        (_, Symptom::TimeLimit | Symptom::Interrupted, _) if has_leads => {
            open(format!("The job {ending}, and a fault may have been holding it up."))
        }
        (Source::Outcome, Symptom::TimeLimit, _) => {
            (Verdict::Configuration, Confidence::Medium, "The job reached its time limit.".to_owned())
        }
        // A log cannot show that a job was well when it was cancelled, but its counters can.
        (Source::Log, Symptom::Interrupted, Outcome::Cancelled) | (Source::Outcome, Symptom::Interrupted, _) => {
            clear(&format!("The job {ending}, and {nothing} went wrong."))
        }
        (Source::Log, ..) => return with_stall(context, diagnosis),
        (Source::Outcome, _, outcome) if outcome.is_cut_short() && !context.case.has_log => {
            open(format!("The job {ending}, and its output was not uploaded."))
        }
        (Source::Outcome, _, outcome) if outcome.is_cut_short() => {
            open(format!("The job {ending}, and its output does not say why."))
        }
        (Source::Outcome, _, outcome)
            if has_leads || outcome == Outcome::Unknown && context.symptom != Symptom::None =>
        {
            open(format!("The job {ending}. A fault occurred nearby, but nothing shows that it affected the job."))
        }
        (Source::Outcome, _, Outcome::Running) if context.activity.state == ActivityState::Quiet => {
            clear("The job is running and its traffic is quiet, with no retries, so nothing is to blame.")
        }
        (Source::Outcome, _, Outcome::Running) => {
            clear(&format!("The job is running, and {nothing} has gone wrong so far."))
        }
        (Source::Outcome, ..) => clear(&format!("The job {ending}, and {nothing} went wrong.")),
    };
    // The log's first error, if it has one, no longer explains the failure by itself.
    diagnosis.evidence.iter_mut().skip(1).for_each(|evidence| evidence.stance = Stance::Context);
    (diagnosis.verdict, diagnosis.confidence, diagnosis.summary) = (verdict, confidence, summary);
    (diagnosis.suspects, diagnosis.next_steps) = (Vec::new(), Vec::new());
    advise(context, &mut diagnosis);
    with_stall(context, diagnosis)
}

fn advise(context: &RuleContext, diagnosis: &mut Diagnosis) {
    let step = match (diagnosis.verdict, &context.case.log.last_line) {
        (Verdict::NoFaultFound, _) => return,
        (Verdict::Configuration, _) => {
            diagnosis.suspects.push(Suspect::time_limit());
            Scheduler::of(context.case.log).more_time()
        }
        _ if context.activity.is_hung() => NextStep::advice(
            "Take stack traces of its ranks, as with py-spy dump or gdb, and look for the one that waits elsewhere.",
        ),
        _ if !context.case.has_log => {
            NextStep::advice("Run fabricwatch diagnose on the job's output, or have an admin send it to the server.")
        }
        (_, last_line) => {
            if let Some((place, text)) = last_line.as_ref().filter(|_| context.first.is_none()) {
                let text = format!("Its last line, at {place}, is \"{}\".", shorten(text));
                diagnosis.evidence.insert(0, Evidence::context(EvidenceKind::Log, text));
            }
            NextStep::advice("Read what the program printed just before it stopped.")
        }
    };
    diagnosis.next_steps.push(step);
}

fn with_stall(context: &RuleContext, mut diagnosis: Diagnosis) -> Diagnosis {
    if context.symptom == Symptom::Unanswered && context.activity.is_stalled() {
        let text = format!("The job stalled: {}.", context.activity.describe());
        diagnosis.evidence.push(Evidence::context(EvidenceKind::Counters, text));
    }
    if context.activity.is_hung() {
        let habit = match hang::longest_quiet(&context.pace.minutes) {
            0 => "It had not been quiet for a minute before".to_owned(),
            longest => format!("Its longest quiet phase before was {}", describe_duration(longest)),
        };
        let text =
            format!("The job still runs, but {}. {habit}, and no host is retrying.", context.activity.describe());
        diagnosis.evidence.push(Evidence::context(EvidenceKind::Counters, text));
    }
    diagnosis
}

/// How the job ended, as the words that follow "the job".
pub fn ending(job: &JobUpdate) -> String {
    match (job.outcome(), job.exit_code) {
        (Outcome::Failed, Some(code)) if code != 0 => return format!("exited with code {code}"),
        (Outcome::Failed, _) => "failed",
        (Outcome::Running, _) => "is running",
        (Outcome::Succeeded, _) => "succeeded",
        (Outcome::Cancelled, _) => "was cancelled",
        (Outcome::Preempted, _) if job.state.as_deref() == Some("evicted") => "was evicted",
        (Outcome::Preempted, _) => "was preempted",
        (Outcome::Requeued, _) => "was requeued",
        (Outcome::TimedOut, _) => "reached its time limit",
        (Outcome::NodeFailed, _) => "lost a host",
        (Outcome::OutOfMemory, _) => "ran out of memory",
        (Outcome::Unknown, _) => "ended",
    }
    .to_owned()
}
