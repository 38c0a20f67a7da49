//! Symbol errors, corrupted packets, retrains and integrity faults.

use super::{Assessment, Problem, cables};
use crate::audit::counters::Count;
use crate::audit::links::AuditedLink;
use crate::audit::report::Severity;
use crate::audit::runs::Port;
use crate::links::{Limit, Thresholds};
use crate::model::{Counter, HOUR, Millis, describe_duration};

/// A total of this many hours at the limit matters however long the counter has run: it may all be from today.
const LARGE_TOTAL: f64 = 24.0;

pub(super) fn assess(links: &[AuditedLink<'_>], assessments: &mut [Assessment], thresholds: &Thresholds) {
    for (link, assessment) in cables(links, assessments) {
        for (end, port) in link.ends.iter().enumerate().filter_map(|(at, end)| Some((at, end.port?))) {
            for (counter, total) in port.lost_counts.iter() {
                let limit =
                    thresholds.of(counter.signal(), link.rate.as_ref()).filter(|_| counter.signal().is_link_error());
                if limit.is_some_and(|limit| *total as f64 >= LARGE_TOTAL * limit.per_hour as f64) {
                    let since =
                        if port.was_cleared { "has been cleared since" } else { "its node has restarted since" };
                    assessment.minor.push(format!(
                        "{counter} at {} was {total} in the earlier run, and {since}",
                        link.ends[end].name
                    ));
                }
            }
            for (counter, count) in port.now.counters.iter().filter(|(_, count)| count.value() > 0) {
                let Some(limit) = thresholds.of(counter.signal(), link.rate.as_ref()) else { continue };
                let subject = format!("{counter} at {}", link.ends[end].name);
                Errors { port, counter, count, limit, end, subject }.assess(assessment);
            }
        }
    }
}

struct Errors<'a> {
    port: &'a Port,
    counter: Counter,
    count: Count,
    limit: Limit,
    end: usize,
    subject: String,
}

impl Errors<'_> {
    fn assess(&self, assessment: &mut Assessment) {
        let rise = self.port.rise.as_ref().and_then(|rise| Some((*rise.amounts.get(self.counter)?, rise.over)));
        // A clearing hides when the errors came, so their total is judged.
        let rise = rise.filter(|_| !self.port.was_cleared);
        let recent = [self.during_run(), rise.and_then(|(amount, over)| self.between_runs(amount, over))];
        assessment.problems.extend(recent.into_iter().flatten().map(|it| Problem { is_recent: true, ..it }));
        let (severity, level, total) = self.total();
        let (severity, text) = match rise {
            _ if self.count.is_saturated(self.counter) => (severity, total),
            // An hour between two runs says more than a total does.
            Some((amount, Some(over))) if over >= HOUR => match self.level(amount, over) < 1.0 {
                true => (None, format!("{total}, and rose by only {amount} in the last {}", describe_duration(over))),
                false => return,
            },
            Some((amount, _)) if amount == self.count.value() => return,
            Some((0, _)) => (severity.map(|_| Severity::AtRisk), format!("{total}, and did not rise between the runs")),
            _ => (severity, total),
        };
        match severity {
            Some(severity) => assessment.problems.push(Problem { level, ..Problem::new(severity, self.end, text) }),
            None => assessment.minor.push(text),
        }
    }

    fn level(&self, amount: u64, over: Millis) -> f64 {
        amount as f64 / (over.max(HOUR) as f64 / HOUR as f64) / self.limit.per_hour as f64
    }

    fn problem(&self, is_over: bool, level: f64, text: String) -> Problem {
        let severity = if is_over { Severity::Degraded } else { Severity::AtRisk };
        Problem { level, ..Problem::new(severity, self.end, format!("{} {text}", self.subject)) }
    }

    fn during_run(&self) -> Option<Problem> {
        let amount = *self.port.now.during_run.values().get(self.counter).filter(|amount| **amount > 0)?;
        let is_over = amount >= self.limit.burst.min(self.limit.per_hour);
        Some(self.problem(is_over, self.level(amount, HOUR), format!("rose by {amount} while ibdiagnet ran")))
    }

    fn between_runs(&self, amount: u64, over: Option<Millis>) -> Option<Problem> {
        let level = self.level(amount, over.unwrap_or(HOUR));
        let when = over.map_or("between the runs".to_owned(), |over| format!("in {}", describe_duration(over)));
        let text = format!("rose by {amount} {when} (limit: {} an hour)", self.limit.per_hour);
        let is_quiet = amount == 0 || level < 1.0 && over >= Some(HOUR);
        (!is_quiet).then(|| self.problem(level >= 1.0, level, text))
    }

    /// The counter may have been cleared since its node started, so its mean rate is a lower bound.
    fn total(&self) -> (Option<Severity>, f64, String) {
        let (value, per_hour) = (self.count.value(), self.limit.per_hour);
        let (hours, is_saturated) = (self.level(value, HOUR), self.count.is_saturated(self.counter));
        let level = self.port.now.uptime.map_or(hours / LARGE_TOTAL, |uptime| self.level(value, uptime));
        let severity = match self.port.now.uptime {
            _ if level >= 1.0 || is_saturated && hours >= LARGE_TOTAL => Some(Severity::Degraded),
            _ if is_saturated || hours >= LARGE_TOTAL => Some(Severity::AtRisk),
            None if hours >= 1.0 => Some(Severity::AtRisk),
            _ => None,
        };
        let age = self
            .port
            .now
            .uptime
            .map_or("since an unknown time".to_owned(), |it| format!("after {} of uptime", describe_duration(it)));
        let state = if is_saturated { "saturated at " } else { "" };
        (severity, level, format!("{} is {state}{value} {age} (limit: {per_hour} an hour)", self.subject))
    }
}
