//! A link was so congested that packets were dropped. Waiting alone is common, and loses nothing.

use crate::model::Confidence::{Low, Medium};
use crate::model::EvidenceKind::Counters;
use crate::model::{NextStep, Signal, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

/// A request is sent eight times before it fails.
const ENOUGH_TO_FAIL: u64 = 8;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    context.examined.iter().filter_map(of_link).collect()
}

fn of_link<'c>(examined: &'c PathLink) -> Option<Candidate<'c>> {
    let (link, then) = (examined.link, &examined.then);
    // A port that is down discards too.
    let discards = then.rises.iter().filter(|_| then.down_events.is_empty() && then.down.is_empty());
    let discards = discards
        .filter(|increase| increase.counter.signal() == Signal::Discards)
        .max_by_key(|increase| increase.amount);
    let discards = discards.filter(|discards| discards.amount >= ENOUGH_TO_FAIL)?;
    let confidence = if discards.amount >= 10 * ENOUGH_TO_FAIL { Medium } else { Low };
    let cause = format!("link {} was dropping packets, as under heavy congestion", link.name());
    let finding = Finding::new(Verdict::Fabric, confidence, cause)
        .suspect(examined.suspect())
        .because(Counters, format!("{}, with the link up.", discards.describe(link)))
        .then(
            NextStep::advice("Look for what was flooding that link, or for a host that stopped taking packets.")
                .for_admin(),
        );
    let when = When::Passing { began: discards.first_reading, until: discards.span.to };
    Some(Candidate::new(Kind::Congestion, Place::Link(examined), when, finding))
}
