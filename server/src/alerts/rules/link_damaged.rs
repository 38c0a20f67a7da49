//! A link's errors pass one of the `[thresholds]`.

use std::collections::BTreeMap;

use fabricwatch_core::fabric::{HEALTH_WINDOW, Harm, PortHistory};
use fabricwatch_core::model::{Counter, Span, Spans};

use super::link::{CLOCK_SLACK, LinkState};
use super::{Finding, Rule, Sight, Stage};

settings! { Warning, quiet: HEALTH_WINDOW }

pub fn find(sight: &Sight, state: &LinkState) -> Option<Finding> {
    let condition = Some(&state.condition).filter(|condition| condition.is_damaged())?;
    // Pulling a sound cable and plugging it in make errors too, which would hold its incident open for an hour.
    let mut excused = condition.host_off.clone();
    excused.extend(condition.down.iter().map(|down| down.widened(0, CLOCK_SLACK)));
    excused.extend(condition.falls.iter().map(|fall| Span::at(fall.span.to)));
    let harms = state.watched.iter().flat_map(|(end, port, _)| harms(sight, *end, port, &excused));
    let harms: Vec<_> =
        harms.filter(|(harm, _)| harm.level(sight.thresholds, state.link.rate.as_ref()) >= 1.0).collect();
    let last = harms.iter().map(|(_, last)| *last).max_by_key(|span| span.to)?;
    let told: BTreeMap<_, _> = harms.iter().map(|(harm, _)| ((harm.end, harm.counter), harm)).collect();
    let told = told.values().filter_map(|harm| Some(harm.describe_excess(state.link, sight.thresholds)? + "."));
    Some(Finding {
        stage: if sight.is_news(last, state.interval) { Stage::Ripe } else { Stage::Holding },
        detail: told.collect::<Vec<_>>().join(" "),
        ..state.finding(Rule::LinkDamaged, last, "is damaged")
    })
}

/// Each counter's harm since it was last quiet, with its last rise.
fn harms(sight: &Sight, end: usize, port: &PortHistory, excused: &Spans) -> Vec<(Harm, Span)> {
    let mut by_counter: BTreeMap<Counter, Vec<(Span, u64)>> = BTreeMap::new();
    let rises = port.rises_in(Span::at(sight.now).widened(HEALTH_WINDOW, HEALTH_WINDOW));
    for rise in rises.filter(|rise| rise.counter.signal().is_damage() && excused.within(rise.span).next().is_none()) {
        let held = by_counter.entry(rise.counter).or_default();
        if held.last().is_some_and(|(last, _)| rise.span.from - last.to > sight.rules.link_damaged.quiet.0) {
            held.clear();
        }
        held.push((rise.span, rise.amount));
    }
    by_counter.iter().filter_map(|(counter, rises)| Some((Harm::of(end, *counter, rises)?, rises.last()?.0))).collect()
}
