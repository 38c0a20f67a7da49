//! An Ethernet link has been paused for most of the time.

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage};
use crate::model::{Length, MINUTE, Span, Verdict};

settings! { Warning, quiet: 5 * MINUTE, after: Length = Length(MINUTE) }

pub fn find(context: &AlertContext, state: &LinkState) -> Option<Finding> {
    let storms = state.link.port_ids().filter_map(|port| context.pause_storms.of(port));
    let storm = storms.max_by_key(|storm| storm.span.to)?;
    let is_long = storm.span.length() >= context.rules.pause_storm.after.0;
    let is_news = context.is_news(Span::at(storm.span.to), state.interval);
    // The storm began somewhere in its first reading.
    let onset = Span::at(storm.span.from).widened(0, state.interval);
    let mut finding = state.finding(Rule::PauseStorm, onset, "is in a pause storm");
    let source = if storm.is_source() {
        finding.scope.verdict = Some(Verdict::Node);
        "The adapter sends the pauses, so its host is not taking packets fast enough."
    } else {
        // A host that is only paused is not at fault.
        finding.scope.exclude.clear();
        "The switch sends the pauses."
    };
    let (percent, since) = (100.0 * storm.paused_share(), storm.span.from.time_of_day());
    Some(Finding {
        stage: if is_long && is_news { Stage::Confirmed } else { Stage::KeepOpen },
        last_seen: storm.span.to,
        detail: format!("{} has been paused for {percent:.0}% of the time since {since}. {source}", state.link.name()),
        ..finding
    })
}
