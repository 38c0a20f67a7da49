//! Time: did the fault come before the symptom, by a delay that its mechanism allows, with no progress in between?

use super::{Answer, PLAUSIBLE, POSSIBLE, PROBABLE, UNLIKELY, fails, holds, unknown};
use crate::model::{Millis, SECOND, Span, Time, describe_duration};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::exits::{Exits, Order};
use crate::verdict::facts::members::Member;
use crate::verdict::facts::symptom::Symptom;

/// Ranks that do not need the faulty part work on while the retries last.
const WORK_IN_FLIGHT: Millis = 35 * SECOND;

/// `is_reached` if the job is known to have needed the faulty part.
pub fn test(context: &RuleContext, candidate: &Candidate, is_reached: bool) -> Answer {
    let answer = of_fault(context, candidate, is_reached);
    if let (Kind::LinkDown, Place::Link(link), Some(began)) = (candidate.kind, candidate.place, candidate.when.began())
        && let Some(host) = link.link.host().filter(|_| answer.0 > UNLIKELY && link.then.error_level == 0.0)
        && context.reporter(host).is_some_and(|agent| agent.lost_readings().any(|lost| lost.contains(began.to)))
    {
        return unknown(
            UNLIKELY,
            format!("The readings of {host} from then were lost, so it may have gone down before its link."),
        );
    }
    // Connections can survive link errors, so errors are the cause only if the peer did not die first.
    let peer = context.pairs[0].peer.host.as_deref().filter(|_| matches!(candidate.kind, Kind::LinkErrors { .. }));
    if let Some(peer) = peer.filter(|peer| answer.0 > UNLIKELY && context.is_vanished_peer(peer)) {
        return unknown(UNLIKELY, format!("{} But the adapter of {peer} had left its host.", answer.1));
    }
    match peer.filter(|peer| answer.0 >= 1.0 && !context.unwatched(peer).is_empty()) {
        Some(peer) => {
            unknown(PROBABLE, format!("{} But nothing was watching {peer}, which may have died first.", answer.1))
        }
        None => answer,
    }
}

fn of_fault(context: &RuleContext, candidate: &Candidate, is_reached: bool) -> Answer {
    match (candidate.when, candidate.place) {
        (_, Place::Process(member)) if matches!(candidate.kind, Kind::ProcessEnded(_)) => of_exit(context, &member),
        (When::Throughout, _) if candidate.kind == Kind::Pattern => holds("The pattern spans the time of this job."),
        (When::Throughout, _) => holds("It held at the time of the failure."),
        (When::Chronic, _) if context.symptom == Symptom::TimeLimit => holds("It went on for much of the job's run."),
        (When::Chronic, _) => unknown(UNLIKELY, "The link had as many errors long before, while the job ran well."),
        (When::Unknown { is_doubted: true }, _) => unknown(
            UNLIKELY,
            "Nothing shows that it happened then: the host's agent was watching, or its readings were lost.",
        ),
        (When::Unknown { .. }, _) => unknown(PROBABLE, "It is unknown when in the job's run it happened."),
        (When::Passing { began, until }, _) => {
            too_late(context, began).unwrap_or_else(|| of_passing(context, began, until))
        }
        (When::Lasting { began }, _) => {
            too_late(context, began).unwrap_or_else(|| of_lasting(context, began, is_reached))
        }
    }
}

/// What the time is measured against, for sentences.
fn failure(context: &RuleContext) -> String {
    match (context.symptom, context.timing.timeout, context.traffic.stopped()) {
        (Symptom::Hung, _, Some(stopped)) => format!("the job's traffic stopped, by {}", stopped.to.time_of_day()),
        (Symptom::Hung, Some(timeout), _) => format!("the job began its wait of {}", describe_duration(timeout)),
        (Symptom::Hung, ..) => "the job began to wait".to_owned(),
        _ if context.timing.error.is_some() => "the first error".to_owned(),
        _ => "the job's end".to_owned(),
    }
}

/// The answer for a fault that began, or may have begun, after the failure.
fn too_late(context: &RuleContext, began: Span) -> Option<Answer> {
    let timing = &context.timing;
    let early = (timing.cause.to - began.from) as f64 / began.length().max(1) as f64;
    Some(match () {
        _ if began.from > timing.run.to => fails("It came after the job had ended."),
        _ if began.from > timing.cause.to => fails(format!("It came after {}.", failure(context))),
        _ if timing.follows_error(began) => {
            unknown(POSSIBLE, "By the hosts' clocks it came just after the error, not before.")
        }
        _ if began.to <= timing.cause.to || early >= 0.8 => return None,
        _ => {
            let (from, to) = (began.from.time_of_day(), began.to.time_of_day());
            let support = if early >= 0.2 { PLAUSIBLE } else { UNLIKELY };
            unknown(
                support,
                format!("It came between readings at {from} and {to}, so perhaps after {}.", failure(context)),
            )
        }
    })
}

/// The answer if the job kept working after the fault.
fn outlived(context: &RuleContext, fault: Time) -> Option<Answer> {
    let until = context.timing.error.map_or(context.timing.run.to, |error| error.from);
    let work = context
        .traffic
        .last_work_in(Span::new(fault + WORK_IN_FLIGHT, until))
        .filter(|_| fault + WORK_IN_FLIGHT <= until)?;
    Some(fails(format!("The job's traffic went on for at least {} after it.", describe_duration(work.from - fault))))
}

fn of_passing(context: &RuleContext, began: Span, until: Time) -> Answer {
    let (timing, whole) = (&context.timing, Span::new(began.from, until.max(began.to)));
    let is_slowing = context.symptom == Symptom::TimeLimit;
    if let Some(answer) = outlived(context, whole.to).filter(|_| !is_slowing) {
        return answer;
    }
    match () {
        _ if whole.to < timing.run.from => {
            fails(format!("It dates from {} before the job started.", describe_duration(timing.run.from - whole.to)))
        }
        _ if whole.to < timing.cause.from && timing.error.is_none() && context.symptom == Symptom::Unanswered => {
            unknown(UNLIKELY, "The job ran on for some minutes after it, and its error has no time.")
        }
        _ if whole.to < timing.cause.from => fails(format!(
            "It was over more than {} before {}.",
            describe_duration(timing.likely.from - whole.to),
            failure(context)
        )),
        _ if until <= began.to && timing.chance_in_time(began) < 0.2 => {
            unknown(UNLIKELY, "Its counters were read too seldom to tell when it happened.")
        }
        _ if whole.overlaps(timing.likely) => holds(format!("It came just before {}.", failure(context))),
        _ => unknown(POSSIBLE, "It fits if the job took some minutes to end. Its error has no time."),
    }
}

fn of_lasting(context: &RuleContext, began: Span, is_reached: bool) -> Answer {
    let timing = &context.timing;
    // A job can run for hours before it first needs a peer or a file.
    let needed_it_later = is_reached && context.symptom.is_of_a_connection() || context.symptom == Symptom::IoError;
    match outlived(context, began.to.max(timing.run.from)) {
        _ if needed_it_later => holds(format!("It came before {}, and its effect lasted.", failure(context))),
        Some(answer) => answer,
        None if began.to < timing.run.from => fails("It dates from before the job, which started in spite of it."),
        None if began.to < timing.cause.from => unknown(
            POSSIBLE,
            format!(
                "It came {} before the job's end, and its effect lasted.",
                describe_duration(timing.run.to - began.to)
            ),
        ),
        None => holds(format!("It came just before {}, and its effect lasted.", failure(context))),
    }
}

fn of_exit(context: &RuleContext, member: &Member) -> Answer {
    let ended = member.process.exit.map(|exit| exit.span);
    let followed_a_retry = context.timing.retries_began.zip(ended).is_some_and(|(began, ended)| ended.from > began.to);
    match (Exits::new(context).of(member), context.symptom) {
        (Order::Lasted, _) => fails("It ended only after the failure."),
        (Order::Unknown, _) => unknown(UNLIKELY, "It ended too close to the error to tell which came first."),
        (Order::EndedFirst, Symptom::Unanswered) if followed_a_retry => {
            unknown(PROBABLE, "It ended before the retries ran out, though after the first of them.")
        }
        (Order::EndedFirst, Symptom::Unanswered) => holds("It ended before the retries began."),
        (Order::EndedFirst, _) => holds("It ended before the job's other processes."),
    }
}
