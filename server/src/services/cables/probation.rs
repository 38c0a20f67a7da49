//! Whether a replaced cable has stayed clean under traffic.

use fabricwatch_core::links::{Condition, Link};
use fabricwatch_core::model::{Counter, HOUR, MINUTE, Millis, Span, Spans, Time, describe_duration};
use fabricwatch_core::telemetry::{Flow, Observations};
use serde::Serialize;
use utoipa::ToSchema;

use crate::services::App;

const NEEDED: Millis = 2 * HOUR;
/// People often mark a cable as replaced before pulling it. A link down this soon after the mark is the swap itself.
const SWAP: Millis = 15 * MINUTE;
/// A link counts errors as it trains.
const TRAINING: Millis = 2 * MINUTE;
/// Well above what management traffic puts on an idle link.
const BUSY_BYTES_PER_MS: u64 = 1000;
/// For drivers that count no bytes.
const BUSY_PACKETS_PER_MS: u64 = 1;
/// The most coarse traffic buckets that are read again by the minute.
const MOST_CLOSE_LOOKS: usize = 48;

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
pub struct Probation {
    #[schema(required = false)]
    pub state: State,
    #[schema(required = false)]
    pub reason: String,
    /// When the swap was over.
    #[schema(required = false)]
    pub judged_from: Time,
}

pub async fn judge(app: &App, link: &Link, replaced: Time) -> anyhow::Result<Probation> {
    let (now, thresholds) = (app.clock.now(), &app.config().thresholds);
    let all = Span::new(replaced, now.max(replaced));
    let seen = super::seen_at(app, &super::ports_of([link]), all, MINUTE).await?;
    let whole = Condition::of(link, &seen, all, thresholds);
    let judged_from = end_of_swap(link, &seen, &whole, replaced);
    let outcome = |state, reason: String| Ok(Probation { state, reason, judged_from });
    let window = Span::new(judged_from, now.max(judged_from));
    let since = Condition::of(link, &seen, window, thresholds);
    let falls = (since.flaps() > 0).then(|| match since.flaps() {
        1 => "it went down once".to_owned(),
        flaps => format!("it went down {flaps} times"),
    });
    let harms: Vec<String> =
        falls.into_iter().chain(since.link_error_rises().map(|harm| harm.describe(link))).collect();
    if !harms.is_empty() {
        return outcome(State::ErrorsAgain, format!("since the swap, {}", harms.join("; ")));
    }
    let sighted = sighted(link, &seen, window);
    let busy = busy_time(app, link, window, &sighted).await?;
    if busy >= NEEDED {
        let ends = match since.ends_with_error_counters[..] {
            [only] => format!("; only {} counts errors", link.ends[only].end),
            _ => String::new(),
        };
        return outcome(State::Clean, format!("no errors and no link down, with 2 h or more under traffic{ends}"));
    }
    let is_heard = |port: &&fabricwatch_core::telemetry::PortHistory| {
        seen.reporters.get(&port.reporter).is_some_and(|reporter| reporter.is_reporting(now))
    };
    let heard = link.ends.iter().flat_map(|end| end.ports(&seen)).filter(is_heard);
    let latest: Vec<_> = heard.filter_map(|port| port.versions.last()).filter(|version| !version.info.gone).collect();
    if latest.iter().any(|version| version.info.state.is_down()) {
        outcome(State::NotEnoughTraffic, "the link is still down".into())
    } else if now < judged_from && !latest.is_empty() {
        outcome(
            State::NotEnoughTraffic,
            format!("the swap is settling: it is judged from {}", judged_from.time_of_day()),
        )
    } else if latest.is_empty() {
        outcome(State::Unobserved, "nothing is reading its counters: start an agent or a sweep".into())
    } else if latest.iter().any(|version| is_blind(&version.saturated)) {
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

fn end_of_swap(link: &Link, seen: &Observations, condition: &Condition, replaced: Time) -> Time {
    let outages = condition.falls.iter().map(|fall| fall.span).chain(condition.down.iter());
    // A reading that began before the mark still holds the old cable's errors.
    let rises = link.ends.iter().flat_map(|end| end.ports(seen)).flat_map(|port| port.rises_in(Span::at(replaced)));
    let swap = outages.filter(|span| span.from <= replaced + SWAP).chain(rises.map(|rise| rise.span));
    (swap.map(|span| span.to).fold(replaced, Time::max) + TRAINING).floor(MINUTE)
}

fn is_blind(saturated: &[String]) -> bool {
    saturated.iter().filter_map(|name| Counter::named(name)).any(|counter| counter.signal().is_link_error_or_down())
}

/// When at least one end was counting errors, and no end had a saturated error counter.
fn sighted(link: &Link, seen: &Observations, window: Span) -> Spans {
    let (mut counting, mut stuck) = (Spans::default(), Spans::default());
    for port in link.ends.iter().flat_map(|end| end.ports(seen)) {
        let Some(reporter) = seen.reporters.get(&port.reporter) else { continue };
        for (held, version) in port.versions_in(window).filter(|(_, version)| !version.info.gone) {
            if is_blind(&version.saturated) {
                stuck.extend(reporter.coverage.within(held));
            } else if version.reads_damage {
                counting.extend(reporter.coverage.within(held));
            }
        }
    }
    counting.iter().flat_map(|span| stuck.gaps(span)).collect()
}

/// How long the link carried traffic while its errors were counted. Stops once it reaches `NEEDED`.
async fn busy_time(app: &App, link: &Link, window: Span, sighted: &Spans) -> anyhow::Result<Millis> {
    let (mut busy, mut looks) = (Spans::default(), 0..MOST_CLOSE_LOOKS);
    let length = |busy: &Spans| busy.iter().flat_map(|span| sighted.within(span)).map(Span::length).sum::<Millis>();
    for bucket in busy_buckets(app, link, window, HOUR).await? {
        if sighted.within(bucket).next().is_none() {
            continue;
        }
        // One burst must not pass for a busy hour.
        if bucket.length() <= MINUTE {
            busy.insert(bucket);
        } else if looks.next().is_some() {
            busy.extend(busy_buckets(app, link, bucket.widened(0, -1), MINUTE).await?);
        }
        if length(&busy) >= NEEDED {
            break;
        }
    }
    Ok(length(&busy))
}

async fn busy_buckets(app: &App, link: &Link, window: Span, step: Millis) -> anyhow::Result<Vec<Span>> {
    let flows = crate::state::window::flows_by(&app.cache, &super::ports_of([link]), window, step).await?;
    let busy = flows.into_iter().filter(|(.., flow)| is_busy(flow)).map(|(_, bucket, _)| bucket.widened(0, 1));
    Ok(busy.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
}

fn is_busy(flow: &Flow) -> bool {
    let (bytes, watched) = (flow.sent_bytes.max(flow.received_bytes), flow.watched_ms.max(1));
    let packets = flow.activity.max(flow.received_packets);
    bytes / watched >= BUSY_BYTES_PER_MS || (bytes == 0 && packets / watched >= BUSY_PACKETS_PER_MS)
}
