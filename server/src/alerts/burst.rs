//! A burst of QP errors on one host.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fabricwatch_core::fabric::{PortHistory, Rise};
use fabricwatch_core::model::counters::Side;
use fabricwatch_core::model::{MINUTE, Millis, Signal, Span, Time, short_name};

use super::Alert;
use crate::live::Live;

const ERRORS: u64 = 10;
const WINDOW: Millis = MINUTE;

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

pub(super) fn find(live: &Live, now: Time) -> Vec<(Alert, Span)> {
    let window = Span::new(now - WINDOW, now + WINDOW);
    let mut hosts: HashMap<String, Tally> = HashMap::new();
    for (host, reporter) in &live.seen.reporters {
        for event in reporter.events_in(window).iter().filter(|event| event.kind.is_queue_error()) {
            let tally = hosts.entry(host.to_string()).or_default();
            tally.events += u64::from(event.count);
            tally.jobs.extend(event.job.clone());
            tally.reach(event.time);
        }
    }
    for port in live.seen.ports.values().filter(|port| !port.rises.is_empty()) {
        let count = counted_errors(port, window);
        if count > 0 {
            let tally = hosts.entry(port.reporter.to_string()).or_default();
            tally.counters = tally.counters.saturating_add(count);
            let failures = port
                .rises_in(window)
                .filter(|rise| matches!(rise.counter.signal(), Signal::Failures(..) | Signal::AllFailures(_)));
            failures.for_each(|rise| tally.reach(rise.span.to));
        }
    }
    for (errors, job, simulated) in live.logged_errors.iter().filter(|(errors, ..)| window.contains(errors.time)) {
        let host = live.fabric(now).hosts.resolve(&errors.host).map_or_else(|| short_name(&errors.host), String::from);
        let tally = hosts.entry(host).or_default();
        tally.logs += errors.count;
        tally.simulated |= simulated;
        tally.jobs.insert(job.clone());
        tally.reach(errors.time);
    }
    hosts.into_iter().filter_map(|(host, tally)| alert(live, host, &tally)).collect()
}

/// Each side's total includes its flushes and its specific errors; a driver may lack either kind of counter.
fn counted_errors(port: &PortHistory, window: Span) -> u64 {
    let sum = |wanted: &dyn Fn(Signal) -> bool| {
        let rises = port.rises_in(window).filter(|rise| wanted(rise.counter.signal()));
        rises.fold(0_u64, |sum, rise| sum.saturating_add(share_in_window(rise)))
    };
    let of_side = |side: Side| {
        let unflushed = sum(&|signal| signal == Signal::AllFailures(side))
            .saturating_sub(sum(&|signal| signal == Signal::Flushes(side)));
        unflushed.max(sum(&|signal| matches!(signal, Signal::Failures(counted, _) if counted == side)))
    };
    of_side(Side::Requester).saturating_add(of_side(Side::Responder))
}

/// Errors that gathered over a long silence are no burst.
fn share_in_window(rise: &Rise) -> u64 {
    (u128::from(rise.amount) * WINDOW as u128 / rise.span.length().max(WINDOW) as u128) as u64
}

fn alert(live: &Live, host: String, tally: &Tally) -> Option<(Alert, Span)> {
    let count = Some(tally.events.max(tally.logs).max(tally.counters)).filter(|count| *count >= ERRORS)?;
    let sources = [(tally.events, "async events"), (tally.logs, "job logs"), (tally.counters, "adapter counters")];
    let sources: Vec<String> =
        sources.iter().filter(|source| source.0 > 0).map(|(count, name)| format!("{count} in {name}")).collect();
    let mut annotations = BTreeMap::from([
        ("summary".into(), format!("{count} QP errors on {host} within a minute")),
        ("description".into(), format!("Seen as {}. Flushes are not counted.", sources.join(", "))),
    ]);
    if !tally.jobs.is_empty() {
        annotations.insert("jobs".into(), tally.jobs.iter().cloned().collect::<Vec<_>>().join(", "));
    }
    let mut labels =
        BTreeMap::from([("alertname".into(), "QpErrorBurst".into()), ("severity".into(), "warning".into())]);
    if tally.simulated || live.seen.reporters.get(&*host).is_some_and(|reporter| reporter.simulated) {
        labels.insert("simulated".into(), "true".into());
    }
    labels.insert("host".into(), host);
    Some((Alert { labels, annotations, scope: super::Scope::default() }, tally.span?))
}
