//! A switch drops frames on a priority that PFC should keep from dropping any.

use std::num::NonZeroU64;

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage, Within};
use crate::model::{CLOCK_SLACK, MINUTE, Span};
use crate::telemetry::{PauseShares, Rise};

settings! {
    Warning,
    quiet: 15 * MINUTE,
    /// The fewest drops that count. A request is sent eight times before it fails.
    drops: NonZeroU64 = const { NonZeroU64::new(8).unwrap() },
    within: Within = Within(5 * MINUTE),
}

pub fn find(context: &AlertContext, state: &LinkState) -> Option<Finding> {
    let (settings, condition) = (&context.rules.lossless_drops, &state.condition);
    let recent = Span::at(context.now).widened(settings.quiet.0.saturating_add(settings.within.0), MINUTE);
    let rises = || state.watched.iter().flat_map(|(end, port, _)| port.rises_in(recent).map(move |rise| (*end, rise)));
    // A port that is down drops its queue, and so does the watchdog in a pause storm. Those have alerts of their own.
    let is_explained = |drops: &Rise| {
        let around = drops.span.widened(CLOCK_SLACK, CLOCK_SLACK);
        condition.down.within(around).next().is_some()
            || condition.host_off.within(around).next().is_some()
            || condition.down_events.iter().any(|down| down.span.overlaps(around))
            || rises().any(|(_, rise)| rise.span.overlaps(drops.span) && PauseShares::of_rise(rise).is_some())
    };
    let drops: Vec<_> =
        rises().filter(|(_, rise)| rise.counter.lossless_priority().is_some() && !is_explained(rise)).collect();
    let until = |end: usize, last: &Rise| {
        let alike = drops.iter().filter(|(at, rise)| (*at, rise.counter) == (end, last.counter));
        let counted = alike.filter(|(_, rise)| (0..settings.within.0).contains(&(last.span.to - rise.span.to)));
        counted.fold(0, |sum: u64, (_, rise)| sum.saturating_add(rise.amount))
    };
    let totals = drops.iter().map(|(end, rise)| (*end, *rise, until(*end, rise)));
    let (end, last, total) =
        totals.filter(|(.., total)| *total >= settings.drops.get()).max_by_key(|(_, rise, _)| rise.span.to)?;
    let (place, priority) = (&state.link.ends[end].end, last.counter.lossless_priority()?);
    let mut finding = state.finding(Rule::LosslessDrops, last.span, "drops lossless traffic");
    // The switch drops the frames, so the host is not at fault.
    finding.scope.exclude.clear();
    Some(Finding {
        stage: if context.is_news(last.span, state.interval) { Stage::Confirmed } else { Stage::KeepOpen },
        detail: format!("{place} dropped {total} frames on priority {priority}, which PFC should keep lossless."),
        ..finding
    })
}
