//! Divides the runs of a job's pods into attempts.
//!
//! An attempt ends once a pod has failed and those that ran beside it have ended too. What runs after that is the next
//! attempt. This holds whether an operator recreates every pod, a Job replaces one, or the kubelet restarts a container.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Condition, SeenJob, pod};
use crate::model::{Hostlist, JobUpdate, Millis, PodEnd, PodEnding, PodRun, SECOND, Time};

/// A controller may delete a retry just after it has begun, on finding that the job has failed too often. A replacement
/// that ends along with its peers is no retry either.
const RETRY_COUNTS_AFTER: Millis = 10 * SECOND;
/// Past this, the oldest runs that succeeded are left out.
const MOST_RUNS: usize = 20_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub run: JobUpdate,
    pub pods: Vec<PodRun>,
}

impl Attempt {
    /// Whether time alone may end it or begin the next.
    pub fn is_unsettled(&self) -> bool {
        self.pods.iter().any(|run| run.end.is_none()) && self.pods.iter().any(|run| run.failure().is_some())
    }
}

/// The job's `latest` attempt as it now stands, and any that have followed it.
pub fn advance(latest: Option<Attempt>, job: &SeenJob, now: Time) -> Vec<Attempt> {
    let (mut stored, known) = latest.map_or((None, Vec::new()), |latest| (Some(latest.run), latest.pods));
    let mut pods = merge(known, stored.as_ref().map(|run| run.started), job, now);
    let first_start = pods.iter().map(|run| run.started).min();
    let Some(mut started) = stored.as_ref().map(|run| run.started).or(first_start).filter(|_| !pods.is_empty()) else {
        return Vec::new();
    };
    let mut attempts = Vec::new();
    while let Some(cut) = retried_after(&pods, now) {
        let (mut over, next): (Vec<_>, Vec<_>) = pods.into_iter().partition(|run| is_over_by(run, cut));
        // A pod that ran on belongs to both.
        let failures = first_failures(&over);
        let ran_on = next.iter().filter(|run| run.started < cut && !is_retry(run, &failures));
        let ran_on = Vec::from_iter(ran_on.map(|run| PodRun { end: None, ..run.clone() }));
        over.extend(ran_on);
        attempts.push(attempt(job, over, started, Some(cut), Condition::Active, stored.take()));
        started = next.iter().map(|run| run.started).min().unwrap_or(cut).max(cut).max(started + 1);
        pods = next;
    }
    let all_ended = pods.iter().try_fold(started, |last, run| Some(last.max(run.end.as_ref()?.time)));
    let ended = match job.condition {
        Condition::Succeeded(time) | Condition::Failed(time) | Condition::TimedOut(time) => {
            Some(wound_down(&pods, now).or(all_ended).map_or(time, |last| last.min(time)))
        }
        Condition::Deleted => wound_down(&pods, now).or(all_ended),
        Condition::Active | Condition::Suspended => wound_down(&pods, now),
    };
    attempts.push(attempt(job, pods, started, ended, job.condition, stored));
    attempts
}

/// The stored runs, brought up to date, with those that are new since the attempt `started`.
fn merge(known: Vec<PodRun>, started: Option<Time>, job: &SeenJob, now: Time) -> Vec<PodRun> {
    let key = |run: &PodRun| (run.uid.clone(), run.container.clone(), run.restarts);
    let mut runs: BTreeMap<_, _> = known.into_iter().map(|run| (key(&run), run)).collect();
    let listed: BTreeSet<_> = job.runs.iter().map(PodRun::key).collect();
    let listed_pods: BTreeSet<_> = job.runs.iter().map(|run| (&run.uid, run.restarts)).collect();
    // A container that never ran, since an init container failed, has no end.
    runs.retain(|_, run| {
        run.end.is_some() || listed.contains(&run.key()) || !listed_pods.contains(&(&run.uid, run.restarts))
    });
    for run in runs.values_mut().filter(|run| run.end.is_none() && !listed.contains(&run.key())) {
        let restarted = job.runs.iter().filter(|later| later.uid == run.uid).map(|later| later.started).min();
        let time = restarted.unwrap_or(now).max(run.started);
        run.end = Some(PodEnd { time, cause: PodEnding::Unknown, exit_code: None, message: None });
    }
    for run in &job.runs {
        match runs.get_mut(&key(run)) {
            Some(known) => pod::update(known, run.clone()),
            None if started.is_some_and(|started| is_over_by(run, started)) => {}
            None => _ = runs.insert(key(run), run.clone()),
        }
    }
    let mut runs = Vec::from_iter(runs.into_values());
    runs.sort_by_key(|run| run.started);
    let mut surplus = runs.len().saturating_sub(MOST_RUNS);
    runs.retain(|run| {
        let is_dropped = surplus > 0 && run.end.is_some() && run.failure().is_none();
        surplus -= usize::from(is_dropped);
        !is_dropped
    });
    runs
}

fn is_over_by(run: &PodRun, time: Time) -> bool {
    run.end.as_ref().is_some_and(|end| end.time <= time)
}

/// The part that a run has in its job. A retry has the same.
type Part<'a> = (&'a str, Option<u32>, &'a str);

fn part(run: &PodRun) -> Part<'_> {
    (&run.role, run.index, &run.container)
}

fn first_failures(runs: &[PodRun]) -> HashMap<Part<'_>, (&PodRun, Time)> {
    let mut failures = Vec::from_iter(runs.iter().filter_map(|run| Some((run, run.failure()?.time))));
    failures.sort_by_key(|(run, time)| std::cmp::Reverse((*time, run.started, run.restarts)));
    failures.into_iter().map(|failure| (part(failure.0), failure)).collect()
}

fn is_retry(run: &PodRun, failures: &HashMap<Part, (&PodRun, Time)>) -> bool {
    failures.get(&part(run)).is_some_and(|(failed, time)| {
        // Pods with no index are told apart by time alone, which comes in whole seconds.
        let is_same_part = run.index.is_some() || run.uid == failed.uid;
        run.key() != failed.key() && (run.started > *time || run.started == *time && is_same_part)
    })
}

/// When the last of the pods that ran beside the first failure ended, if all have.
fn wound_down(runs: &[PodRun], now: Time) -> Option<Time> {
    let (mut last, failures) = (PodRun::first_failure(runs, now)?.1.time, first_failures(runs));
    let failed = last;
    for run in runs.iter().filter(|run| run.started < failed || !is_retry(run, &failures)) {
        if run.started <= last {
            last = last.max(run.end.as_ref()?.time);
        }
    }
    Some(last)
}

/// Where the attempt ends, if another has begun. Pods that outlast any wait for a failed one did not need it.
fn retried_after(runs: &[PodRun], now: Time) -> Option<Time> {
    let ends = || runs.iter().filter_map(|run| Some(run.failure()?.time));
    let (failed, quiet) = (ends().min()?, wound_down(runs, now));
    let limit = failed + PodRun::LONGEST_WAIT;
    let outlived = || ends().filter(|time| *time <= limit).max().filter(|_| now >= limit);
    let counts = |run: &PodRun, cut: Time| match &run.end {
        Some(end) if run.started >= cut && !matches!(end.cause, PodEnding::Deleted | PodEnding::Victim) => true,
        end => end.as_ref().map_or(now, |end| end.time) - run.started.max(cut) >= RETRY_COUNTS_AFTER,
    };
    let is_retried =
        |cut: &Time| runs.iter().any(|run| !is_over_by(run, *cut) && run.started >= failed && counts(run, *cut));
    quiet.filter(|quiet| *quiet <= limit).or_else(outlived).filter(is_retried).or(quiet.filter(is_retried))
}

fn attempt(
    job: &SeenJob,
    mut pods: Vec<PodRun>,
    started: Time,
    ended: Option<Time>,
    condition: Condition,
    stored: Option<JobUpdate>,
) -> Attempt {
    let first = ended.and_then(|ended| Some(PodRun::first_failure(&pods, ended)?.1.clone()));
    let stored = stored.filter(|stored| stored.ended.is_some());
    let told = stored.as_ref().and_then(|stored| stored.state.as_deref());
    let (state, exit_code) = match (condition, &first) {
        (Condition::Succeeded(_), _) => ("completed", Some(0)),
        (_, Some(end)) if !matches!(end.cause, PodEnding::Deleted | PodEnding::Unknown) => {
            (end.cause.state(), end.own_exit_code())
        }
        (Condition::TimedOut(_), _) => ("timeout", None),
        (Condition::Suspended, _) => ("preempted", None),
        (Condition::Failed(time), end) if end.as_ref().is_none_or(|end| end.time > time) => ("failed", None),
        // What the object said of it holds once that has been resumed or deleted.
        (_, end) => (told.or(end.as_ref().map(|end| end.cause.state())).unwrap_or("unknown"), None),
    };
    let mut run = JobUpdate {
        name: job.name.clone(),
        user: job.workload.namespace.clone(),
        nodes: Hostlist::fold(BTreeSet::from_iter(pods.iter().map(|run| &run.node))).parse().unwrap_or_default(),
        started,
        ended: ended.map(|ended| ended.max(started)),
        exit_code,
        state: ended.map(|_| state.to_owned()),
        gpus: Some(most_gpus(&pods)).filter(|gpus| *gpus > 0),
        kubernetes: Some(job.workload.clone().into()),
        ..JobUpdate::default()
    };
    // A finished job's object is deleted in time, with any pods that it left running. That is no news of the job.
    if let Some(stored) = stored.filter(|_| condition == Condition::Deleted || ended.is_none()) {
        (run.ended, run.state, run.exit_code) = (stored.ended, stored.state, stored.exit_code);
    }
    if !matches!(run.state.as_deref(), Some("completed")) {
        mark_victims(&mut pods, run.ended.unwrap_or(started));
    }
    Attempt { run, pods }
}

fn mark_victims(runs: &mut [PodRun], now: Time) {
    let failure = PodRun::first_failure(runs, now).map(|(_, end)| end);
    let failed =
        failure.filter(|end| !matches!(end.cause, PodEnding::Deleted | PodEnding::Unknown)).map(|end| end.time);
    for end in runs.iter_mut().filter_map(|run| run.end.as_mut()) {
        if end.cause == PodEnding::Deleted && failed.is_some_and(|failed| failed - PodRun::OOM_LAG <= end.time) {
            end.cause = PodEnding::Victim;
        }
    }
}

/// The most GPUs that it held at once.
fn most_gpus(runs: &[PodRun]) -> u32 {
    let changes = runs.iter().flat_map(|run| {
        let freed = run.end.as_ref().map(|end| (end.time.max(run.started + 1), -i64::from(run.gpus)));
        freed.into_iter().chain([(run.started, i64::from(run.gpus))])
    });
    let mut changes = Vec::from_iter(changes);
    changes.sort_unstable();
    let held = changes.into_iter().scan(0, |held, (_, change)| {
        *held += change;
        Some(*held)
    });
    held.max().unwrap_or(0).try_into().unwrap_or(u32::MAX)
}
