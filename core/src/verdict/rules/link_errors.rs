//! A link was corrupting packets.

use super::steps;
use crate::fabric::{Condition, Link};
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::Counters;
use crate::model::{Span, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::timing::BASELINE;
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

/// Errors must come at this many times a link's usual rate to be news.
const SURGE: f64 = 5.0;
/// Multiples of the threshold at which a link is called degraded.
const SLIGHT: f64 = 2.0;
const HEAVY: f64 = 8.0;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let mut candidates: Vec<(f64, Candidate)> = context.links().filter_map(|link| of_link(context, link)).collect();
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    candidates.into_iter().map(|(_, candidate)| candidate).collect()
}

/// With a number that orders links whose chains are equally good.
fn of_link<'c>(context: &RuleContext, examined: &'c PathLink) -> Option<(f64, Candidate<'c>)> {
    let (link, nearby) = (examined.link, context.timing.nearby());
    let earlier;
    let condition = match examined.then.is_damaged() {
        true => &examined.then,
        false => {
            earlier = link.has_changed(context.case.seen, nearby).then(|| context.condition(link, nearby))?;
            Some(&earlier).filter(|condition| condition.is_damaged())?
        }
    };
    let level = condition.damage;
    let mut finding = Finding::new(Verdict::Fabric, High, format!("link {} was corrupting packets", link.name()))
        .suspect(examined.suspect())
        .then_all(steps::repair(context, link));
    for harm in condition.damage_rises() {
        let (from, to) = (harm.span.from.time_of_day(), harm.span.to.time_of_day());
        finding = finding.because(Counters, format!("{}, between {from} and {to}.", harm.describe(link)));
    }
    finding
        .evidence
        .extend(link.slowness().map(|why| crate::model::Evidence::supporting(Counters, format!("Also, {why}."))));
    if level < HEAVY {
        let ceiling = if level < SLIGHT { Low } else { Medium };
        finding = finding.although(ceiling, Counters, "Connections usually outlive so few errors.");
    }
    let worst = condition.damage_rises().max_by_key(|harm| harm.amount)?;
    let when = match examined.then.is_damaged() {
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
    let cause = context.timing.cause;
    let before = context.condition(link, Span::new(cause.from - BASELINE, cause.from - 1));
    let watched: i64 = before.watched.iter().map(Span::length).sum();
    let errors = |condition: &Condition| condition.damage_rises().map(|harm| harm.amount as f64).sum::<f64>();
    let is_long_known = before.damage_rises().any(|harm| cause.from - harm.span.from > BASELINE / 6);
    is_long_known && errors(then) / (cause.length().max(1) as f64) < SURGE * errors(&before) / watched.max(1) as f64
}
