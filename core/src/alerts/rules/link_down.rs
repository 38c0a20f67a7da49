//! A link went down while its host stayed up.

use std::collections::BTreeSet;

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage};
use crate::links::health;
use crate::model::{Health, Length, MINUTE, Millis, PortState, SECOND, Span, Time};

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
    let (fall, down_since) = (state.last_link_down(), last_seen_down(state));
    let Some(since) = down_since else { return came_back(context, state, fall?) };
    let onset = fall.unwrap_or(Span::at(since));
    let judged = health(state.link, context.seen, context.now, context.thresholds);
    let is_configuring = fall.is_none() && context.now - since < CONFIGURING && is_trained(state);
    let (stage, detail) = match judged.reasons.first().filter(|_| judged.health == Health::Down && !is_configuring) {
        Some(why) => {
            (state.stage_of_link_down(context, onset), format!("The link is down: {why}. {}", witnesses(state, onset)))
        }
        // A link that is no longer observed is not known to be fixed, so keep its incident open.
        None => (Stage::KeepOpen, "The link was down when it was last seen.".into()),
    };
    Some(Finding { stage, detail, last_seen: context.now, ..state.finding(Rule::LinkDown, onset, "is down") })
}

fn came_back(context: &AlertContext, state: &LinkState, fall: Span) -> Option<Finding> {
    let stage =
        if context.is_news(fall, state.interval) { state.stage_of_link_down(context, fall) } else { Stage::KeepOpen };
    let last_seen = state.condition.down.iter().next_back().map_or(fall.to, |down| down.to.max(fall.to));
    let finding = state.finding(Rule::LinkDown, fall, &format!("went down at {}", fall.to.time_of_day()));
    Some(Finding { stage, last_seen, detail: witnesses(state, fall), ..finding })
}

/// Since when the link has been down, if the latest report says that it is.
fn last_seen_down(state: &LinkState) -> Option<Time> {
    let latest = state.watched.iter().filter_map(|(_, port, watcher)| Some((port.versions.last()?, *watcher)));
    let latest = || latest.clone().filter(|(version, _)| !version.info.gone);
    let up = latest().filter(|(version, _)| version.info.state.is_up());
    let newly_up = up.clone().map(|(version, _)| version.time).max();
    let still_up = up.filter_map(|(_, watcher)| watcher.last_heard()).max();
    // Ignore an agent or sweeper that has not reported since the link came back up.
    let down = latest().filter(|(version, watcher)| version.info.state.is_down() && watcher.last_heard() >= newly_up);
    let missing = state.link.missing_since.filter(|since| still_up < Some(*since));
    down.map(|(version, _)| version.time).chain(missing).min()
}

fn is_trained(state: &LinkState) -> bool {
    let mut latest = state.watched.iter().filter_map(|(_, port, _)| port.versions.last());
    latest.any(|version| matches!(version.info.state, PortState::Init | PortState::Armed))
}

fn witnesses(state: &LinkState, onset: Span) -> String {
    let falls = state.condition.falls.iter().filter(|fall| fall.span.to >= onset.from);
    let told: BTreeSet<_> = falls.map(|fall| format!("At {}: {}.", state.link.ends[fall.end].end, fall.sign)).collect();
    Vec::from_iter(told).join(" ")
}
