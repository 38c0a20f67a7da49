//! Tells a running job that hangs from one in a quiet phase, by the job's own habit.

use super::members::Members;
use super::pace::{Minute, Pace};
use super::traffic::{MOVING, Traffic};
use crate::model::{Activity, ActivityState, DAY, HOUR, Idle, MINUTE, Millis, Outcome, Time};
use crate::verdict::Case;

/// No shorter silence is a hang: a first checkpoint can take minutes.
pub const SHORTEST_HANG: Millis = 10 * MINUTE;
/// A hang lasts this many times as long as the job's longest quiet phase.
const TIMES_THE_HABIT: Millis = 3;
/// With fewer minutes of traffic, the job's habit is not known.
const LEAST_WORKING_MINUTES: usize = 5;
/// The habit is taken from this long before the traffic stopped.
const HABIT: Millis = DAY;
/// An older review says nothing of the time between it and the readings that a running job's diagnosis loads.
const REVIEW_LASTS: Millis = HOUR;

/// Returns the job's activity, and the time from which its traffic is needed to be sure of that.
pub fn judge(
    case: &Case,
    members: &Members,
    traffic: &Traffic,
    pace: &Pace,
    activity: Activity,
) -> (Activity, Option<Time>) {
    // A job on one host needs no network, and traffic on shared ports shows no job's habit.
    let can_hang = case.job.outcome() == Outcome::Running && case.job.nodes.len() > 1 && !pace.is_shared;
    let Some(first) = pace.minutes.first().filter(|_| can_hang && !activity.is_stalled()) else {
        return (activity, None);
    };
    let review = case.last_review.filter(|(time, _)| case.now - *time < REVIEW_LASTS);
    // With no busy minute in sight, a file system's pings look like the job's traffic.
    let is_calm_since = |time: Time| pace.minutes.iter().all(|it| it.span.from < time || it.packets <= MOVING);
    let earlier = review.and_then(|(time, last)| Some((*time, last.since.filter(|it| is_calm_since(*it))?, last)));
    let (is_quiet, stopped) = (activity.state == ActivityState::Quiet, traffic.stopped());
    // A hung job also looks active if its busy minutes have been lost.
    let is_still_quiet = |last: &Activity| is_quiet || last.is_hung() && activity.state == ActivityState::Active;
    let same =
        earlier.filter(|(_, since, last)| is_still_quiet(last) && stopped.is_none_or(|it| it.to <= *since + MINUTE));
    match same {
        // That review read the habit, which cannot change until traffic comes back.
        Some((reviewed, since, last))
            if last.state == ActivityState::Quiet
                && reviewed - since >= SHORTEST_HANG
                && last.hung_at.is_none_or(|due| due > case.now) =>
        {
            return (last.clone(), None);
        }
        Some((_, since, last)) if last.is_hung() && stopped.is_none() && is_alive(case, members, since) => {
            return (hung(case, since), Some(since - HABIT));
        }
        _ => {}
    }
    let further = first.span.from - if case.now - first.span.from < DAY { DAY } else { 14 * DAY };
    let look_back = match (stopped, earlier) {
        (_, Some((_, since, last))) if last.is_hung() || last.hung_at.is_some() && since < first.span.from => {
            Some(since - HABIT)
        }
        (Some(stopped), _) => (case.now - stopped.to >= SHORTEST_HANG).then_some(stopped.from - HABIT),
        (None, _) => (is_quiet || review.is_none() && is_calm_since(first.span.from)).then_some(further),
    };
    let due = stopped.filter(|it| is_quiet && is_alive(case, members, it.to)).and_then(|stopped| {
        let (before, after) = pace.minutes.split_at(pace.minutes.partition_point(|it| it.span.from <= stopped.from));
        // A minute that nobody watched may have had traffic.
        let watched = (after.len() as Millis * MINUTE).min(case.now - stopped.to);
        Some((stopped.to, case.now + (patience(before)? - watched)))
    });
    match due {
        Some((since, due)) if due <= case.now => (hung(case, since), look_back),
        _ => (Activity { hung_at: due.map(|(_, due)| due), ..activity }, look_back),
    }
}

fn hung(case: &Case, since: Time) -> Activity {
    Activity { idle: Some(Idle::of(case.job, case.now - since)), ..Activity::new(ActivityState::Hung, Some(since)) }
}

/// How long a job with these minutes may be quiet. `None` if they show no habit of exchanging data.
fn patience(minutes: &[Minute]) -> Option<Millis> {
    let is_known = minutes.iter().filter(|minute| minute.is_exchange()).count() >= LEAST_WORKING_MINUTES;
    is_known.then(|| (TIMES_THE_HABIT * longest_quiet(minutes)).max(SHORTEST_HANG))
}

/// The longest quiet phase that traffic came both before and after.
pub fn longest_quiet(minutes: &[Minute]) -> Millis {
    let phases = minutes.split(|minute| minute.is_working).skip(1).map(|phase| phase.len() as Millis * MINUTE);
    let phases = Vec::from_iter(phases);
    phases.iter().rev().skip(1).copied().max().unwrap_or(0)
}

/// Whether what ran when the traffic stopped still runs. A job that has gone on to another step does not hang.
fn is_alive(case: &Case, members: &Members, stopped: Time) -> bool {
    let steps = &case.job.steps;
    match members.0.is_empty() {
        true => steps.is_empty() || steps.iter().any(|step| step.started <= stopped && step.ended.is_none()),
        false => members.0.iter().any(|member| member.process.started <= stopped && member.process.exit.is_none()),
    }
}
