//! A link was so congested that packets were dropped. Waiting alone is common, and loses nothing.

use super::link_errors::is_usual;
use super::pause;
use crate::links::CounterIncrease;
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::Counters;
use crate::model::{NextStep, Signal, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

/// A request is sent eight times before it fails.
const ENOUGH_TO_FAIL: u64 = 8;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    context.examined.iter().filter_map(|examined| of_link(context, examined)).collect()
}

fn of_link<'c>(context: &RuleContext, examined: &'c PathLink) -> Option<Candidate<'c>> {
    let (link, then) = (examined.link, &examined.then);
    // A port that is down discards too.
    let discards = then.rises.iter().filter(|_| then.down_events.is_empty() && then.down.is_empty());
    let discards = discards.filter(|it| it.counter.signal() == Signal::Discards && it.amount >= ENOUGH_TO_FAIL);
    // In a storm, a switch drops what it cannot send. The fault is where the storm starts.
    let discards = discards.filter(|it| !it.counter.is_of_switch() || pause::storm_on(context, link).is_none());
    let discards = discards.max_by_key(|it| (it.counter.lossless_priority().is_some(), it.amount))?;
    let is_heavy = discards.amount >= 10 * ENOUGH_TO_FAIL;
    let (confidence, cause, step) = match discards.counter.lossless_priority() {
        Some(priority) => (
            if is_heavy { High } else { Medium },
            format!("link {} was dropping packets on lossless priority {priority}", link.name()),
            format!(
                "At {}, check that PFC is on for priority {priority}, as at the ports that send to it, and that their headroom suits their cables' length.",
                link.ends[discards.end].end
            ),
        ),
        None => (
            if is_heavy { Medium } else { Low },
            format!("link {} was dropping packets, as under heavy congestion", link.name()),
            "Look for what was flooding that link, or for a host that stopped taking packets.".to_owned(),
        ),
    };
    let finding = Finding::new(Verdict::Fabric, confidence, cause)
        .suspect(examined.suspect())
        .because(Counters, format!("{}, with the link up.", discards.describe(link)))
        .then(NextStep::advice(step).for_admin());
    // A switch also counts the frames that its filters drop, all day long.
    let is_alike = |it: &CounterIncrease| (it.end, it.counter) == (discards.end, discards.counter);
    let when = match discards.counter.is_of_switch() && is_usual(context, link, then, is_alike) {
        true => When::Chronic,
        false => When::Passing { began: discards.first_reading, until: discards.span.to },
    };
    Some(Candidate::new(Kind::Congestion, Place::Link(examined), when, finding))
}
