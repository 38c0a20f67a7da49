//! When a job failed, and when the cause of that must have happened.

use std::sync::LazyLock;

use regex::Regex;

use super::symptom::Symptom;
use crate::logs::{LogError, LogFacts};
use crate::model::{CLOCK_SLACK, DAY, HOUR, JobUpdate, MINUTE, Millis, SECOND, Signal, Span, Time, WcStatus};
use crate::telemetry::Rise;

/// A completion error comes up to about 30 s after its fault.
pub const RETRY_LAG: Millis = MINUTE;
/// PyTorch's longest default timeout, for a log that states none.
const WATCHDOG_LAG: Millis = 31 * MINUTE;
/// Lustre and GPFS retry for minutes before a program sees an error.
const FILE_SYSTEM_LAG: Millis = 10 * MINUTE;
/// A collective's timer starts when it is queued, and the fault can come while it runs.
const COLLECTIVE: Millis = 30 * SECOND;
/// How long a job usually takes to end after a fatal error, and how long it can take.
const PROMPT_END: Millis = 15 * SECOND;
const WIND_DOWN: Millis = 5 * MINUTE;
/// The time before a failure that shows what is usual on a link.
pub const BASELINE: Millis = HOUR;

/// The span of readings that a job's diagnosis can use. It is shorter for a job with no error, since there are many
/// running jobs.
pub fn window(job: &JobUpdate, now: Time, log: &LogFacts) -> Span {
    let run = job.span(now);
    if job.ended.is_none() && log.errors.is_empty() {
        return Span::new((now - WATCHDOG_LAG).max(run.from) - BASELINE, now + RETRY_LAG);
    }
    let first_error = log.errors.iter().filter_map(|error| error.time).filter(|time| run.contains(*time)).min();
    let from = first_error.map_or(run.to, |time| time - WATCHDOG_LAG).min(run.to - DAY).max(run.from);
    Span::new(from - BASELINE, run.to + RETRY_LAG)
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// When the first error happened, if its line or a counter tells.
    pub error: Option<Span>,
    /// When its cause can have happened. It never reaches past the job's end.
    pub cause: Span,
    /// The part of `cause` that fits best. They differ where the error's own time is unknown.
    pub likely: Span,
    pub run: Span,
    /// When the sender's first request went unanswered.
    pub retries_began: Option<Span>,
    /// How long the job waited before it timed out, if its log says.
    pub timeout: Option<Millis>,
}

/// The evidence for the time of a failure.
pub struct TimingEvidence<'a> {
    pub symptom: Symptom,
    /// The error that shows the symptom, and those after it.
    pub errors: &'a [LogError],
    /// What the sender's ports counted.
    pub rises: &'a [&'a Rise],
    pub traffic_stopped: Option<Span>,
}

impl Timing {
    pub fn of(run: Span, TimingEvidence { symptom, errors, rises, traffic_stopped }: TimingEvidence) -> Timing {
        let first = errors.first();
        let printed =
            first.and_then(|error| error.time).filter(|time| run.widened(CLOCK_SLACK, CLOCK_SLACK).contains(*time));
        let status = first.and_then(|error| error.wc_status).unwrap_or(WcStatus::RETRY_EXCEEDED);
        let error = printed.map(Span::at).or_else(|| counted(status, rises).filter(|_| symptom.is_of_a_connection()));
        let timeout = errors.iter().filter(|it| Symptom::of(it) == Symptom::Hung).find_map(stated_timeout);
        let before_error = |ending: Millis| {
            let error = error.unwrap_or(Span::new(run.to - ending, run.to));
            match symptom {
                Symptom::Hung => stopped_working(error, timeout, traffic_stopped).widened(RETRY_LAG, COLLECTIVE),
                Symptom::IoError => error.widened(FILE_SYSTEM_LAG, CLOCK_SLACK),
                Symptom::TimeLimit => Span::new(run.to - DAY, run.to),
                Symptom::Refused => error.widened(CLOCK_SLACK, CLOCK_SLACK),
                _ => error.widened(RETRY_LAG, CLOCK_SLACK),
            }
        };
        let in_run = |span: Span| span.intersection(run).unwrap_or(Span::at(run.from));
        let likely = in_run(before_error(if symptom == Symptom::Hung { RETRY_LAG } else { PROMPT_END }));
        let cause = if symptom == Symptom::Refused { likely } else { in_run(before_error(WIND_DOWN)).hull(likely) };
        let first_of = |is_wanted: fn(Signal) -> bool| {
            let wanted =
                || rises.iter().copied().filter(|rise| rise.span.overlaps(cause) && is_wanted(rise.counter.signal()));
            let burst = last_burst(wanted())?;
            wanted().map(|rise| rise.span).filter(|span| span.from >= burst.from).min()
        };
        let retries_began = first_of(|signal| signal == Signal::Timeouts)
            .or_else(|| first_of(Signal::is_failed_request))
            .or(printed.map(|time| Span::new(time - RETRY_LAG, time)));
        Timing { error, cause, likely, run, retries_began, timeout }
    }

    /// The span in which rules look for faults. It is wider than `cause`, so that a diagnosis can say why it rejected
    /// one.
    pub fn nearby(&self) -> Span {
        Span::new((self.cause.from - BASELINE).max(self.run.from), self.run.to)
    }

    /// Whether something that happened in `span` began only after the error, by the hosts' clocks.
    pub fn follows_error(&self, span: Span) -> bool {
        self.error.is_some_and(|error| span.from > error.to)
    }

    /// A change that polling found happened anywhere in its span. This is the chance that it was in time for `cause`.
    pub fn chance_in_time(&self, span: Span) -> f64 {
        match span.intersection(self.cause) {
            Some(_) if span.length() == 0 => 1.0,
            Some(part) => part.length() as f64 / span.length() as f64,
            None => 0.0,
        }
    }
}

/// When a job that timed out at `error` began to wait.
fn stopped_working(error: Span, timeout: Option<Millis>, traffic_stopped: Option<Span>) -> Span {
    let by_log = match timeout {
        Some(timeout) => Span::new(error.from - timeout, error.to - timeout),
        None => error.widened(WATCHDOG_LAG, 0),
    };
    match traffic_stopped {
        Some(stopped) if timeout.is_none() || stopped.overlaps(by_log.widened(RETRY_LAG, RETRY_LAG)) => stopped,
        // The job computed for a while before the collective, or took long to end after it.
        Some(stopped) if stopped.to < by_log.from => stopped.hull(by_log),
        _ => by_log,
    }
}

fn stated_timeout(error: &LogError) -> Option<Millis> {
    static TIMEOUT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)Timeout\(ms\)=(?<ms>\d{1,10})|(?:after|waiting|for|within|timeout[=:]?) ?(?<amount>\d{1,10})(?:\.\d+)? ?(?<unit>ms|milliseconds|s|sec|seconds)\b";
        Regex::new(pattern).expect("a constant pattern")
    });
    let found = TIMEOUT.captures(&error.text)?;
    let amount: Millis = found.name("ms").or(found.name("amount"))?.as_str().parse().ok()?;
    let is_seconds = found.name("unit").is_some_and(|unit| unit.as_str().starts_with(['s', 'S']));
    Some(if is_seconds { amount * SECOND } else { amount })
}

/// The counter that mirrors the status is best. Of several bursts, the last is the one that ended the job.
fn counted(status: WcStatus, rises: &[&Rise]) -> Option<Span> {
    let mirrors: [&dyn Fn(Signal) -> bool; 3] = [
        &|signal| matches!(signal, Signal::Failures(_, Some(counted)) if counted == status),
        &|signal| signal == Signal::Timeouts && status == WcStatus::RETRY_EXCEEDED,
        &|signal| matches!(signal, Signal::AllFailures(_)),
    ];
    mirrors.into_iter().find_map(|fits| last_burst(rises.iter().copied().filter(|rise| fits(rise.counter.signal()))))
}

pub fn last_burst<'a>(rises: impl Iterator<Item = &'a Rise>) -> Option<Span> {
    let mut spans: Vec<Span> = rises.map(|rise| rise.span).collect();
    spans.sort_by_key(|span| std::cmp::Reverse(span.to));
    let mut burst = *spans.first()?;
    for span in spans {
        if burst.from - span.to > RETRY_LAG {
            break;
        }
        burst = burst.hull(span);
    }
    Some(burst)
}
