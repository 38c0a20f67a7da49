//! A burst of QP errors on one host.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroU64;

use super::{AlertContext, Finding, Rule, Severity, Stage, Within};
use crate::alerts::AffectedJob;
use crate::model::counters::failed_requests;
use crate::model::{MINUTE, Millis, Span, Time, Verdict, describe_duration, short_name};
use crate::telemetry::{PortHistory, Rise};

settings! {
    Warning,
    quiet: 5 * MINUTE,
    errors: NonZeroU64 = const { NonZeroU64::new(10).unwrap() },
    within: Within = Within(MINUTE),
}

/// One error can show in all three sources, so the largest count stands for the host.
#[derive(Default)]
struct Tally {
    events: u64,
    logs: u64,
    counters: u64,
    span: Option<Span>,
    jobs: BTreeSet<String>,
    simulated: bool,
}

impl Tally {
    fn reach(&mut self, time: Time) {
        self.span = Some(self.span.map_or(Span::at(time), |span| span.hull(Span::at(time))));
    }
}

/// Finds bursts on these hosts, and on any host that job logs name.
pub fn find(context: &AlertContext, hosts: &BTreeSet<String>) -> Vec<Finding> {
    let within = context.rules.qp_error_burst.within.0;
    let window = Span::at(context.now).widened(within, MINUTE);
    let mut tallies: HashMap<String, Tally> = hosts.iter().map(|host| (host.clone(), Tally::default())).collect();
    for (errors, job, simulated) in context.logged_errors.iter().filter(|(errors, ..)| window.contains(errors.time)) {
        let host = context.fabric.hosts.resolve(&errors.host).map_or_else(|| short_name(&errors.host), String::from);
        let tally = tallies.entry(host).or_default();
        tally.logs += errors.count;
        tally.simulated |= simulated;
        tally.jobs.insert(job.clone());
        tally.reach(errors.time);
    }
    for (host, tally) in &mut tallies {
        let Some(agent) = context.seen.reporters.get(&**host).filter(|agent| !agent.sweeps()) else { continue };
        tally.simulated |= agent.simulated;
        for event in agent.events_in(window).iter().filter(|event| event.kind.is_queue_error()) {
            tally.events += u64::from(event.count);
            tally.jobs.extend(event.job.clone());
            tally.reach(event.time);
        }
        for (_, port) in context.seen.ports_of(host) {
            let count = counted_errors(port, window, within);
            tally.counters = tally.counters.saturating_add(count);
            let is_failure = |rise: &&Rise| rise.counter.signal().is_failed_request();
            port.rises_in(window).filter(|_| count > 0).filter(is_failure).for_each(|rise| tally.reach(rise.span.to));
        }
    }
    tallies.into_iter().filter_map(|(host, tally)| finding(context, &host, tally)).collect()
}

fn counted_errors(port: &PortHistory, window: Span, within: Millis) -> u64 {
    failed_requests(|is_wanted| {
        let rises = port.rises_in(window).filter(|rise| is_wanted(rise.counter.signal()));
        rises.fold(0_u64, |sum, rise| sum.saturating_add(share_in_window(rise, within)))
    })
}

/// Scales a rise to the window, so that errors which accumulated over a long gap do not count as a burst.
fn share_in_window(rise: &Rise, within: Millis) -> u64 {
    (u128::from(rise.amount) * within as u128 / rise.span.length().max(within) as u128) as u64
}

fn finding(context: &AlertContext, host: &str, tally: Tally) -> Option<Finding> {
    let settings = &context.rules.qp_error_burst;
    // Logs alone never page as critical.
    let seen = tally.events.max(tally.counters);
    let logged = if seen == 0 && settings.severity == Severity::Critical { 0 } else { tally.logs };
    let count = Some(seen.max(logged)).filter(|it| *it >= settings.errors.get())?;
    let sources = [(tally.events, "async events"), (tally.logs, "job logs"), (tally.counters, "adapter counters")];
    let sources: Vec<String> =
        sources.iter().filter(|source| source.0 > 0).map(|(count, name)| format!("{count} in {name}")).collect();
    let within = if settings.within.0 == MINUTE { "a minute".into() } else { describe_duration(settings.within.0) };
    let (span, summary) = (tally.span?, format!("{count} QP errors on {host} within {within}"));
    let mut finding = Finding::new(Rule::QpErrorBurst, host, span, summary).on_host(host);
    finding.scope.jobs = tally.jobs.into_iter().map(|id| AffectedJob { id, ..AffectedJob::default() }).collect();
    finding.scope.verdict = Some(Verdict::Inconclusive);
    Some(Finding {
        stage: if context.is_news(Span::at(span.to), 0) { Stage::Confirmed } else { Stage::KeepOpen },
        detail: format!("Seen as {}. Flushes are not counted.", sources.join(", ")),
        simulated: tally.simulated,
        ..finding
    })
}
