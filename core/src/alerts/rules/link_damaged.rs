//! A link's errors pass one of the `[thresholds]`.

use crate::model::CLOCK_SLACK;
use std::collections::BTreeMap;

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage};
use crate::links::{CounterIncrease, HEALTH_WINDOW};
use crate::model::{Counter, Span, Spans};
use crate::telemetry::PortHistory;

settings! { Warning, quiet: HEALTH_WINDOW }

pub fn find(context: &AlertContext, state: &LinkState) -> Option<Finding> {
    let condition = Some(&state.condition).filter(|condition| condition.exceeds_error_threshold())?;
    // Ignore errors from unplugging and replugging a good cable: they would keep its incident open for an hour.
    let mut excused = condition.host_off.clone();
    excused.extend(condition.down.iter().map(|down| down.widened(0, CLOCK_SLACK)));
    excused.extend(condition.down_events.iter().map(|went_down| Span::at(went_down.span.to)));
    let increases = state.watched.iter().flat_map(|(end, port, _)| increases(context, *end, port, &excused));
    let increases: Vec<_> =
        increases.filter(|(increase, _)| increase.level(context.thresholds, state.link.rate.as_ref()) >= 1.0).collect();
    let last = increases.iter().map(|(_, last)| *last).max_by_key(|span| span.to)?;
    let sentences: BTreeMap<_, _> =
        increases.iter().map(|(increase, _)| ((increase.end, increase.counter), increase)).collect();
    let sentences =
        sentences.values().filter_map(|increase| Some(increase.describe_excess(state.link, context.thresholds)? + "."));
    Some(Finding {
        stage: if context.is_news(last, state.interval) { Stage::Confirmed } else { Stage::KeepOpen },
        detail: sentences.collect::<Vec<_>>().join(" "),
        ..state.finding(Rule::LinkDamaged, last, "has errors")
    })
}

/// Each error counter's total since it was last quiet, with the time of its last rise.
fn increases(context: &AlertContext, end: usize, port: &PortHistory, excused: &Spans) -> Vec<(CounterIncrease, Span)> {
    let mut by_counter: BTreeMap<Counter, Vec<(Span, u64)>> = BTreeMap::new();
    let rises = port.rises_in(Span::at(context.now).widened(HEALTH_WINDOW, HEALTH_WINDOW));
    for rise in rises.filter(|rise| rise.counter.signal().is_link_error() && excused.within(rise.span).next().is_none())
    {
        let held = by_counter.entry(rise.counter).or_default();
        if held.last().is_some_and(|(last, _)| rise.span.from - last.to > context.rules.link_damaged.quiet.0) {
            held.clear();
        }
        held.push((rise.span, rise.amount));
    }
    by_counter
        .iter()
        .filter_map(|(counter, rises)| Some((CounterIncrease::of(end, *counter, rises)?, rises.last()?.0)))
        .collect()
}
