//! A link went down while its host stayed up.

use std::collections::BTreeSet;

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage};
use crate::links::health;
use crate::model::{CLOCK_SLACK, Health, Length, MINUTE, Millis, PortState, SECOND, Span};

/// How long a subnet manager may take to bring up a port that was never seen active.
const CONFIGURING: Millis = 5 * MINUTE;

settings! {
    Critical,
    quiet: 2 * MINUTE,
    /// The delay from the earliest time the link can have gone down, to hear from neighbours and see that its host
    /// stays up.
    wait: Length = Length(2 * SECOND),
    /// The delay for a link whose host has no agent, where a restart looks like a pulled cable.
    without_agent: Length = Length(0),
}

pub fn find(context: &AlertContext, state: &LinkState) -> Option<Finding> {
    let (went_down, down_since) =
        (state.last_link_down(), state.link.down_at(context.seen, context.now + CLOCK_SLACK).map(|down| down.since));
    let Some(since) = down_since else { return came_back(context, state, went_down?) };
    let onset = went_down.unwrap_or(Span::at(since));
    let judged = health(state.link, context.seen, context.now, context.thresholds);
    let is_configuring = went_down.is_none() && context.now - since < CONFIGURING && is_trained(state);
    let (stage, detail) = match judged.reasons.first().filter(|_| judged.health == Health::Down && !is_configuring) {
        Some(why) => {
            (state.stage_of_link_down(context, onset), format!("The link is down: {why}. {}", witnesses(state, onset)))
        }
        // A link that is no longer observed is not known to be fixed, so keep its incident open.
        None => (Stage::KeepOpen, "The link was down when it was last seen.".into()),
    };
    Some(Finding {
        stage,
        detail,
        last_seen: context.now,
        is_doubtful: state.may_be_restart(context, onset),
        ..state.finding(Rule::LinkDown, onset, "is down")
    })
}

fn came_back(context: &AlertContext, state: &LinkState, went_down: Span) -> Option<Finding> {
    let stage = if context.is_news(went_down, state.interval) {
        state.stage_of_link_down(context, went_down)
    } else {
        Stage::KeepOpen
    };
    let last_seen = state.condition.down.iter().next_back().map_or(went_down.to, |down| down.to.max(went_down.to));
    let finding = state.finding(Rule::LinkDown, went_down, &format!("went down at {}", went_down.to.time_of_day()));
    Some(Finding {
        stage,
        last_seen,
        detail: witnesses(state, went_down),
        is_doubtful: state.may_be_restart(context, went_down),
        ..finding
    })
}

fn is_trained(state: &LinkState) -> bool {
    let mut latest = state.watched.iter().filter_map(|(_, port, _)| port.versions.last());
    latest.any(|version| matches!(version.info.state, PortState::Init | PortState::Armed))
}

fn witnesses(state: &LinkState, onset: Span) -> String {
    let down_events = state.condition.down_events.iter().filter(|went_down| went_down.span.to >= onset.from);
    let sentences: BTreeSet<_> = down_events
        .map(|went_down| format!("At {}: {}.", state.link.ends[went_down.end].end, went_down.sign))
        .collect();
    Vec::from_iter(sentences).join(" ")
}
