//! Whether a replaced cable has stayed clean under traffic.

use crate::model::{LinkTest, LinkTestOutcome};
use serde::Serialize;
use utoipa::ToSchema;

use crate::links::{Condition, Link, Thresholds};
use crate::model::{CLOCK_SLACK, Counter, HOUR, MINUTE, Millis, SECOND, Span, Spans, Time, describe_duration};
use crate::telemetry::{Flow, Observations};

/// How long a new cable must carry traffic to count as clean.
pub const NEEDED: Millis = 2 * HOUR;
/// People often mark a cable as replaced before pulling it. A link down this soon after the mark is the swap itself.
const SWAP: Millis = 15 * MINUTE;
const QUICKEST_SWAP: Millis = 15 * SECOND;
/// A link counts errors as it trains.
const TRAINING: Millis = 2 * MINUTE;
/// Well above what management traffic puts on an idle link.
const BUSY_BYTES_PER_MS: u64 = 1000;
/// For drivers that count no bytes.
const BUSY_PACKETS_PER_MS: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = ProbationState)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Clean,
    NotEnoughTraffic,
    ErrorsAgain,
    Unobserved,
}

impl State {
    pub fn words(self) -> &'static str {
        match self {
            State::Clean => "Clean",
            State::NotEnoughTraffic => "Not yet enough traffic",
            State::ErrorsAgain => "Errors again",
            State::Unobserved => "Unobserved",
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Probation)]
pub struct ReplacementCheck {
    #[schema(required = false)]
    pub state: State,
    #[schema(required = false)]
    pub reason: String,
    /// When the swap was over.
    #[schema(required = false)]
    pub judged_from: Time,
}

/// A replaced cable since its swap.
pub struct SinceSwap<'a> {
    link: &'a Link,
    seen: &'a Observations,
    condition: Condition,
    /// When the new cable was in place, before it had settled.
    swapped: Time,
    /// From the end of the swap until now.
    pub window: Span,
    /// When at least one end was counting errors, and no end had a saturated error counter.
    pub counted: Spans,
    now: Time,
}

impl<'a> SinceSwap<'a> {
    pub fn of(
        link: &'a Link,
        seen: &'a Observations,
        replaced: Time,
        now: Time,
        thresholds: &Thresholds,
    ) -> SinceSwap<'a> {
        let whole = Condition::of(link, seen, Span::new(replaced, now.max(replaced)), thresholds);
        let swapped = end_of_swap(link, seen, &whole, replaced);
        let judged_from = settled(swapped);
        let window = Span::new(judged_from, now.max(judged_from));
        SinceSwap {
            link,
            seen,
            condition: Condition::of(link, seen, window, thresholds),
            swapped,
            window,
            counted: counted(link, seen, window),
            now,
        }
    }

    /// `busy` is how long the link carried traffic while its errors were counted. `test` is its latest conclusive test.
    pub fn judge(&self, busy: Millis, test: Option<&LinkTest>) -> ReplacementCheck {
        let SinceSwap { link, seen, condition, now, .. } = self;
        let judged_from = self.window.from;
        let outcome = |state, reason: String| ReplacementCheck { state, reason, judged_from };
        let downs = (condition.flaps() > 0).then(|| match condition.flaps() {
            1 => "it went down once".to_owned(),
            flaps => format!("it went down {flaps} times"),
        });
        let faults: Vec<String> =
            downs.into_iter().chain(condition.link_error_rises().map(|rise| rise.describe(link))).collect();
        if !faults.is_empty() {
            return outcome(State::ErrorsAgain, format!("since the swap, {}", faults.join("; ")));
        }
        match test.filter(|test| test.began >= self.swapped) {
            Some(test) if test.outcome == LinkTestOutcome::Fail => return outcome(State::ErrorsAgain, test.describe()),
            Some(test) if clears_a_cable(test) => return outcome(State::Clean, test.describe()),
            _ => {}
        }
        if busy >= NEEDED {
            let ends = match condition.ends_with_error_counters[..] {
                [only] => format!("; only {} counts errors", link.ends[only].end),
                _ => String::new(),
            };
            return outcome(State::Clean, format!("no errors and no link down, with 2 h or more under traffic{ends}"));
        }
        let heard = link.watchers(seen).filter(|(.., watcher)| watcher.is_reporting(*now));
        let latest: Vec<_> =
            heard.filter_map(|(_, port, _)| port.versions.last()).filter(|version| !version.info.gone).collect();
        if latest.is_empty() {
            outcome(State::Unobserved, "nothing is reading its counters: start an agent or a sweep".into())
        } else if link.down_at(seen, *now + CLOCK_SLACK).is_some() {
            outcome(State::NotEnoughTraffic, "the link is still down".into())
        } else if *now < judged_from {
            outcome(
                State::NotEnoughTraffic,
                format!("the swap is settling: it is judged from {}", judged_from.time_of_day()),
            )
        } else if latest.iter().any(|version| may_hide_errors(&version.saturated)) {
            outcome(State::Unobserved, "an error counter is saturated: clear it".into())
        } else if !latest.iter().any(|version| version.reads_damage && version.reads_traffic) {
            outcome(State::Unobserved, "its ports do not count both errors and traffic".into())
        } else {
            outcome(
                State::NotEnoughTraffic,
                format!("no error so far, in {} of the 2 h under traffic", describe_duration(busy)),
            )
        }
    }
}

/// When the swap's last outage ended. Once the new cable has counted errors, a later outage is no part of it.
fn end_of_swap(link: &Link, seen: &Observations, condition: &Condition, replaced: Time) -> Time {
    let ports = || link.ends.iter().flat_map(|end| end.ports(seen));
    // A reading that began before the mark still holds the old cable's errors.
    let mut end =
        ports().flat_map(|port| port.rises_in(Span::at(replaced))).map(|rise| rise.span.to).fold(replaced, Time::max);
    let outages: Spans = condition.down_events.iter().map(|down| down.span).chain(condition.down.iter()).collect();
    for outage in outages.iter().take_while(|outage| outage.from <= replaced + SWAP) {
        let has_erred_in = |from: Time, to: Time| {
            let mut rises = ports().filter(|_| from <= to).flat_map(|port| port.rises_read_in(Span::new(from, to)));
            rises.any(|rise| rise.counter.signal().is_link_error())
        };
        // A cable that is marked before it is pulled goes on counting errors from the mark, and is then away for a while.
        let is_pull = end < settled(replaced)
            && has_erred_in(replaced, settled(replaced) - 1)
            && outage.length() >= QUICKEST_SWAP
            && link.down_at(seen, outage.to + MINUTE).is_none();
        if !is_pull && has_erred_in(settled(end), outage.from - 1) {
            break;
        }
        end = end.max(outage.to);
    }
    end
}

fn settled(time: Time) -> Time {
    (time + TRAINING).floor(MINUTE)
}

fn clears_a_cable(test: &LinkTest) -> bool {
    let was_busy = test.traffic_ms > 0 && test.mbps.is_some_and(|mbps| mbps * 1000.0 / 8.0 >= BUSY_BYTES_PER_MS as f64);
    test.outcome == LinkTestOutcome::Pass && test.counters_read && was_busy
}

fn may_hide_errors(saturated: &[String]) -> bool {
    saturated.iter().filter_map(|name| Counter::named(name)).any(|counter| counter.signal().is_link_error_or_down())
}

fn counted(link: &Link, seen: &Observations, window: Span) -> Spans {
    let (mut counting, mut saturated) = (Spans::default(), Spans::default());
    for port in link.ends.iter().flat_map(|end| end.ports(seen)) {
        let Some(reporter) = seen.reporters.get(&port.reporter) else { continue };
        for (held, version) in port.versions_in(window).filter(|(_, version)| !version.info.gone) {
            if may_hide_errors(&version.saturated) {
                saturated.extend(reporter.coverage.within(held));
            } else if version.reads_damage {
                counting.extend(reporter.coverage.within(held));
            }
        }
    }
    counting.iter().flat_map(|span| saturated.gaps(span)).collect()
}

pub fn is_busy(flow: &Flow) -> bool {
    let (bytes, watched) = (flow.sent_bytes.max(flow.received_bytes), flow.watched_ms.max(1));
    let packets = flow.activity.max(flow.received_packets);
    bytes / watched >= BUSY_BYTES_PER_MS || (bytes == 0 && packets / watched >= BUSY_PACKETS_PER_MS)
}
