//! An Ethernet link has been paused for most of the time.

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage};
use crate::links::{PauseOrigin, PauseSender, Pauses};
use crate::model::{Length, MINUTE, Span, Verdict};
use crate::telemetry::MOSTLY_PAUSED;

settings! { Warning, quiet: 5 * MINUTE, after: Length = Length(MINUTE) }

pub fn find(context: &AlertContext, state: &LinkState) -> Option<Finding> {
    let storms = state.link.port_ids().filter_map(|port| context.pause_storms.of(port));
    let storm = storms.max_by_key(|storm| storm.span.to)?;
    let is_long = storm.span.length() >= context.rules.pause_storm.after.0;
    let is_news = context.is_news(Span::at(storm.span.to), state.interval);
    // The storm began somewhere in its first reading.
    let onset = Span::at(storm.span.from).widened(0, state.interval);
    let of_port = |port| {
        context.pause_storms.of(port).filter(|other| other.span.overlaps(storm.span)).map(|other| other.shares())
    };
    let origin = Pauses { fabric: context.fabric, of_port: &of_port, storm: MOSTLY_PAUSED }.origin(state.link);
    let mut finding = state.finding(Rule::PauseStorm, onset, "is in a pause storm");
    let source = match &origin {
        // The links that only suffer are no findings, so that the incident names the port to go to.
        Some(origin) if origin.link.id != state.link.id && has_its_own_finding(origin) => return None,
        Some(origin) => match origin.sender {
            PauseSender::Adapter(_) if origin.link.id == state.link.id => {
                finding.scope.verdict = Some(Verdict::Node);
                "The adapter sends the pauses, so its host is not taking packets fast enough.".to_owned()
            }
            PauseSender::Unknown if state.link.host().is_some() => "The switch sends the pauses.".to_owned(),
            _ => format!("The pauses start at {}.", origin.place()),
        },
        None => String::new(),
    };
    // A host that is only paused is not at fault.
    if finding.scope.verdict != Some(Verdict::Node) {
        finding.scope.exclude.clear();
    }
    let (percent, since) = (100.0 * storm.paused_share(), storm.span.from.time_of_day());
    Some(Finding {
        stage: if is_long && is_news { Stage::Confirmed } else { Stage::KeepOpen },
        last_seen: storm.span.to,
        detail: format!("{} has been paused for {percent:.0}% of the time since {since}. {source}", state.link.name()),
        ..finding
    })
}

/// In a deadlock every link leads on to another.
fn has_its_own_finding(origin: &PauseOrigin) -> bool {
    !origin.link.remarks.retired && !matches!(origin.sender, PauseSender::Deadlock(_))
}
