//! The failed requests that the job's adapters counted. Counters belong to ports, so some counts are other jobs'.

use crate::model::Spans;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::collections::{HashMap, HashSet};

use super::members::Members;
use super::timing::{RETRY_LAG, last_burst};
use super::traffic::{RECENT, State, Traffic};
use super::usage::{JobPort, Usage};
use crate::logs::LogError;
use crate::model::{
    Activity, ActivityState, ExitKind, FailureKind, FailureRecord, MINUTE, Millis, Process, SECOND, Side, Signal, Span,
    WcStatus, short_name,
};
use crate::telemetry::{PortHistory, Rise};
use crate::verdict::Case;

/// An adapter resends a request about this many times before it gives up.
const RETRIES: u64 = 6;
/// The longest that sites commonly wait between the scheduler's SIGTERM and its SIGKILL.
const KILL_WAIT: Millis = 5 * MINUTE;

/// The rises of transport counters that may be this job's, in the order of the job's ports.
pub struct Retries<'a>(pub Vec<PortRetries<'a>>);

pub struct PortRetries<'a> {
    pub port: JobPort<'a>,
    /// Timeouts and failed requests, oldest first.
    pub rises: Vec<&'a Rise>,
    /// The rises that show a request running out of retries.
    pub gave_up: Vec<&'a Rise>,
}

impl<'a> Retries<'a> {
    /// Whether the adapters retried only after the scheduler had begun to end the job. Ranks then wait for dead peers.
    pub fn followed_the_scheduler(&self, case: &Case, members: &Members, run: Span) -> bool {
        let exits = members.0.iter().filter_map(|member| member.process.exit);
        let signalled = exits
            .filter(|exit| {
                exit.manner == Some(ExitKind::Signal(LogError::SIGTERM)) && run.to - exit.span.to < KILL_WAIT
            })
            .map(|exit| exit.span.from)
            .chain(
                case.log
                    .pods
                    .iter()
                    .filter_map(|run| run.failure().filter(|end| end.cause.is_stop()))
                    .map(|end| end.time),
            )
            .min();
        signalled.filter(|_| case.job.outcome().was_ended_by_scheduler()).is_some_and(|signalled| {
            let mut gave_up = self.gave_up(run).peekable();
            let earlier = Span::new(signalled - RETRY_LAG, signalled);
            gave_up.peek().is_some()
                && gave_up.all(|(_, rise)| rise.span.to > signalled)
                && self.0.iter().all(|port| port.timeouts(earlier) == 0)
        })
    }

    pub fn of(case: &Case<'a>, members: &Members, usage: &Usage<'a>, run: Span) -> Retries<'a> {
        let clues = OnceCell::new();
        let of_port = |port: &JobPort<'a>| {
            let is_transport =
                |rise: &&Rise| rise.counter.signal() == Signal::Timeouts || rise.counter.signal().is_failed_request();
            let mut rises: Vec<&Rise> = port.history.rises_in(run).filter(is_transport).collect();
            let mut gave_up: Vec<&Rise> =
                rises.iter().copied().filter(|rise| has_given_up(port.history, rise)).collect();
            let taken: Vec<Span> = (gave_up.iter().filter(|rise| {
                is_anothers(case, clues.get_or_init(|| Clues::of(case)), members, usage, port, rise.span)
            }))
            .map(|rise| rise.span.widened(RETRY_LAG, 0))
            .collect();
            for list in [&mut rises, &mut gave_up] {
                list.retain(|rise| !taken.iter().any(|span| span.contains(rise.span.to)));
            }
            (!rises.is_empty()).then_some(PortRetries { port: *port, rises, gave_up })
        };
        Retries(usage.ports.iter().filter_map(of_port).collect())
    }

    /// Each time that one of the job's adapters gave up, with its host.
    pub fn gave_up(&self, window: Span) -> impl Iterator<Item = (&'a str, &'a Rise)> {
        let all = self.0.iter().flat_map(|it| it.gave_up.iter().map(|rise| (&*it.port.history.reporter, *rise)));
        all.filter(move |(_, rise)| rise.span.overlaps(window))
    }

    /// The ports of one host. The job's ports are ordered by host.
    pub fn on(&self, host: &str) -> &[PortRetries<'a>] {
        let first = self.0.partition_point(|it| *it.port.history.reporter < *host);
        &self.0[first..self.0.partition_point(|it| *it.port.history.reporter <= *host)]
    }

    pub fn any(&self, window: Span, is_wanted: impl Fn(Signal) -> bool) -> bool {
        self.0
            .iter()
            .flat_map(|it| &it.rises)
            .any(|rise| rise.span.overlaps(window) && is_wanted(rise.counter.signal()))
    }

    /// Whether some port retried in `window` as often as a request that never gets through does.
    pub fn are_sustained(&self, window: Span) -> bool {
        self.0.iter().any(|it| it.timeouts(window) >= RETRIES)
    }

    /// A job has stalled if its traffic has stopped while its requests go unanswered.
    pub fn activity(&self, traffic: &Traffic, run: Span) -> Activity {
        let since = match traffic.state {
            State::Unobserved => return Activity::new(ActivityState::Unobserved, None),
            State::Flowing => return Activity::new(ActivityState::Active, None),
            State::Quiet { since, .. } => since,
        };
        let retrying: Vec<_> =
            self.0.iter().filter_map(|it| Some((it, it.retrying(Span::new(since.from, run.to))?))).collect();
        let hosts: BTreeSet<String> = retrying.iter().map(|(it, _)| it.port.history.reporter.to_string()).collect();
        match retrying.iter().map(|(_, burst)| burst.from.max(since.from)).min() {
            Some(began) => {
                Activity { hosts: Vec::from_iter(hosts), ..Activity::new(ActivityState::Stalled, Some(began)) }
            }
            None => Activity::new(ActivityState::Quiet, Some(since.to)),
        }
    }
}

impl PortRetries<'_> {
    /// How many timeouts the port's readings in `window` found.
    pub fn timeouts(&self, window: Span) -> u64 {
        let is_timeout = |rise: &&&Rise| window.contains(rise.span.to) && rise.counter.signal() == Signal::Timeouts;
        self.rises.iter().filter(is_timeout).map(|rise| rise.amount).sum()
    }

    /// When the port retried in `window`, if it still does at the end or has given up.
    pub fn retrying(&self, window: Span) -> Option<Span> {
        let is_timeout = |rise: &&Rise| rise.span.overlaps(window) && rise.counter.signal() == Signal::Timeouts;
        let timeouts = || self.rises.iter().copied().filter(is_timeout);
        let is_climbing = timeouts().filter(|rise| window.to - rise.span.to < RECENT).count() >= 2;
        last_burst(timeouts()).filter(|_| is_climbing || self.gave_up.iter().any(|rise| rise.span.overlaps(window)))
    }
}

/// Older drivers have no counter for retry exceeded. It shows as a failed request that follows a run of timeouts.
fn has_given_up(port: &PortHistory, rise: &Rise) -> bool {
    let timeouts =
        port.rises_in(rise.span.widened(MINUTE, 0)).filter(|earlier| earlier.counter.signal() == Signal::Timeouts);
    match rise.counter.signal() {
        Signal::Failures(_, status) => status == Some(WcStatus::RETRY_EXCEEDED),
        Signal::AllFailures(Side::Requester) => timeouts.map(|rise| rise.amount).sum::<u64>() >= RETRIES,
        _ => false,
    }
}

/// What says whose requests failed. It is gathered once, since every port of a large job may have given up.
struct Clues<'a> {
    /// The short names of the hosts that printed "retry exceeded". `None` stands for a line that names no host.
    printers: HashSet<Option<String>>,
    /// When each job's processes ended.
    exits: OnceCell<HashMap<&'a str, Spans>>,
}

impl<'a> Clues<'a> {
    fn of(case: &Case<'a>) -> Clues<'a> {
        let printed = case.log.errors.iter().filter(|error| error.wc_status == Some(WcStatus::RETRY_EXCEEDED));
        Clues { printers: printed.map(|error| error.host.as_deref().map(short_name)).collect(), exits: OnceCell::new() }
    }

    fn has_exit(&self, case: &Case<'a>, job: &str, span: Span) -> bool {
        let exits = self.exits.get_or_init(|| {
            let mut exits: HashMap<&str, Spans> = HashMap::new();
            for process in case.seen.reporters.values().flat_map(|reporter| &reporter.processes) {
                if let Some((job, exit)) = process.job.as_deref().zip(process.exit) {
                    exits.entry(job).or_default().insert(exit.span);
                }
            }
            exits
        });
        exits.get(job).is_some_and(|exits| exits.within(span).next().is_some())
    }
}

/// Whether another job's failure explains why the port gave up, while this job ran on.
fn is_anothers<'a>(
    case: &Case<'a>,
    clues: &Clues<'a>,
    members: &Members,
    usage: &Usage,
    port: &JobPort,
    gave_up: Span,
) -> bool {
    let (host, soon) = (&*port.history.reporter, gave_up.widened(0, 15 * SECOND));
    let ended_in = |process: &Process, span: Span| process.exit.is_some_and(|exit| exit.span.overlaps(span));
    let failed_then = |process: &Process| {
        ended_in(process, soon) && process.exit.is_some_and(|exit| exit.manner != Some(ExitKind::Code(0)))
    };
    let has_printed = clues.printers.contains(&None) || clues.printers.contains(&Some(short_name(host)));
    let own_failed = members.on(host).iter().any(|member| failed_then(member.process))
        || case.job.ended.is_some_and(|ended| soon.contains(ended));
    if has_printed && own_failed {
        return false;
    }
    let is_on_port = |process: &&&Process| process.devices.contains(&port.history.name.device);
    let neighbours = || usage.neighbours(host).iter().filter(is_on_port);
    // A job that loses a rank, on whatever host, goes on sending to it.
    let jobs: BTreeSet<&str> =
        neighbours().filter(|it| it.started < gave_up.to).filter_map(|it| it.job.as_deref()).collect();
    let before = Span::new(gave_up.from - RETRY_LAG, gave_up.to);
    let has_lost_a_rank = !jobs.is_empty()
        && neighbours().any(|process| process.exit.is_none_or(|exit| exit.span.to >= gave_up.from))
        && jobs.iter().any(|job| clues.has_exit(case, job, before));
    // Only a job that printed the error counts. Otherwise two jobs that printed nothing could each blame the other.
    let printed_it = |failure: &FailureRecord| {
        failure.kind == FailureKind::Unanswered
            && failure.status.is_some()
            && failure.parties.iter().any(|it| it == host)
    };
    let others = || case.history.list().iter().filter(|job| gave_up.widened(0, RETRY_LAG).contains(job.ended));
    has_lost_a_rank
        || !own_failed && neighbours().any(|process| failed_then(process))
        || !own_failed && !has_printed && others().any(|job| job.failure.as_ref().is_some_and(printed_it))
}
