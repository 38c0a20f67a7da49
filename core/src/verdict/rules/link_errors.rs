//! A link was corrupting packets.

use super::steps;
use crate::links::{Condition, CounterIncrease, Link};
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::Counters;
use crate::model::{Span, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::timing::BASELINE;
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

/// Errors count as new only at this multiple of the link's usual rate.
const SURGE: f64 = 5.0;
/// Levels of errors, as multiples of the threshold at which a link is degraded.
const SLIGHT: f64 = 2.0;
const HEAVY: f64 = 8.0;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let mut candidates: Vec<(f64, Candidate)> = context.links().filter_map(|link| of_link(context, link)).collect();
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    candidates.into_iter().map(|(_, candidate)| candidate).collect()
}

/// The link's candidate, with a number that breaks ties between equally supported links.
fn of_link<'c>(context: &RuleContext, examined: &'c PathLink) -> Option<(f64, Candidate<'c>)> {
    let (link, nearby) = (examined.link, context.timing.nearby());
    let earlier;
    let condition = match examined.then.exceeds_error_threshold() {
        true => &examined.then,
        false => {
            earlier = link.has_changed(context.case.seen, nearby).then(|| context.condition(link, nearby))?;
            Some(&earlier).filter(|condition| condition.exceeds_error_threshold())?
        }
    };
    let level = condition.error_level;
    let mut finding = Finding::new(Verdict::Fabric, High, format!("link {} was corrupting packets", link.name()))
        .suspect(examined.suspect())
        .then_all(steps::repair(context, link));
    for increase in condition.link_error_rises() {
        let (from, to) = (increase.span.from.time_of_day(), increase.span.to.time_of_day());
        finding = finding.because(Counters, format!("{}, between {from} and {to}.", increase.describe(link)));
    }
    finding
        .evidence
        .extend(link.slowness().map(|why| crate::model::Evidence::supporting(Counters, format!("Also, {why}."))));
    if level < HEAVY {
        let max_confidence = if level < SLIGHT { Low } else { Medium };
        finding = finding.although(max_confidence, Counters, "Connections usually survive so few errors.");
    }
    let worst = condition.link_error_rises().max_by_key(|increase| increase.amount)?;
    let when = match examined.then.exceeds_error_threshold() {
        true if is_chronic(context, link, condition) => When::Chronic,
        true => When::Passing { began: worst.first_reading, until: worst.span.to },
        // Its errors lie outside the time of the cause, before it or after.
        false if worst.span.from < context.timing.cause.from => {
            When::Passing { began: worst.first_reading, until: worst.span.to.min(context.timing.cause.from - 1) }
        }
        false => When::Passing { began: Span::at(worst.span.to), until: worst.span.to },
    };
    let candidate = Candidate::new(Kind::LinkErrors { level }, Place::Link(examined), when, finding);
    Some((examined.weight() * level.ln_1p(), candidate))
}

/// Whether the link is one of those that are always noisy.
pub fn is_chronic(context: &RuleContext, link: &Link, then: &Condition) -> bool {
    is_usual(context, link, then, |increase| increase.counter.signal().is_link_error())
}

/// Whether the counters that are `counted` had been rising at about the same rate for a long time.
pub fn is_usual(
    context: &RuleContext,
    link: &Link,
    then: &Condition,
    counted: impl Fn(&CounterIncrease) -> bool,
) -> bool {
    let cause = context.timing.cause;
    let before = context.condition(link, Span::new(cause.from - BASELINE, cause.from - 1));
    let watched: i64 = before.watched.iter().map(Span::length).sum();
    let total =
        |condition: &Condition| condition.rises.iter().filter(|it| counted(it)).map(|it| it.amount as f64).sum::<f64>();
    let is_long_known = before.rises.iter().any(|it| counted(it) && cause.from - it.span.from > BASELINE / 6);
    is_long_known && total(then) / (cause.length().max(1) as f64) < SURGE * total(&before) / watched.max(1) as f64
}
