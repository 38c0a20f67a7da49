//! A link on the failing path was corrupting packets.

use super::{steps, switch};
use crate::fabric::{Condition, Link};
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::{Counters, History, Topology};
use crate::model::{Span, Verdict};
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::{Examined, Inquiry};
use crate::verdict::moment::BASELINE;
use crate::verdict::symptom::Symptom;

const MAX_RIVALS: usize = 4;
/// Damage must be this many times a link's usual rate to be news.
const SURGE: f64 = 5.0;
/// Multiples of the threshold at which a link is called degraded.
const SLIGHT: f64 = 2.0;
const HEAVY: f64 = 8.0;

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    if inquiry.symptom != Symptom::Unanswered || inquiry.pairs.iter().all(|pair| pair.is_loopback()) {
        return None;
    }
    let mut damaged: Vec<(&Examined, bool)> = (inquiry.examined.iter())
        .filter(|examined| examined.then.is_damaged())
        .map(|examined| (examined, is_chronic(inquiry, examined.link, &examined.then)))
        .collect();
    let score =
        |(examined, is_usual): &(&Examined, bool)| (!is_usual, examined.weight() * examined.then.damage.ln_1p());
    damaged.sort_by(|a, b| score(b).0.cmp(&score(a).0).then(score(b).1.total_cmp(&score(a).1)));
    let (examined, is_usual) = *damaged.first()?;
    let link = examined.link;
    let mut finding = Finding::new(Verdict::Fabric, High, format!("link {} was taking damage", link.name()));
    finding.suspects = damaged.iter().take(1 + MAX_RIVALS).map(|(examined, _)| examined.suspect()).collect();
    finding.next_steps = steps::mend(inquiry, link);
    for harm in examined.then.damage_rises() {
        let (from, to) = (harm.span.from.time_of_day(), harm.span.to.time_of_day());
        finding = finding.because(Counters, format!("{}, between {from} and {to}.", harm.describe(link)));
    }
    finding.evidence.extend(examined.placement());
    if examined.then.damage < HEAVY {
        let ceiling = if examined.then.damage < SLIGHT { Low } else { Medium };
        finding = finding.although(ceiling, Counters, "Connections usually outlive that little damage.");
    }
    if examined.then.damage_rises().all(|harm| inquiry.moment.follows_error(harm.span)) {
        finding =
            finding.although(Low, Counters, "By the hosts' clocks the damage came just after the error, not before.");
    }
    if is_usual {
        finding = finding.although(Low, History, "That link took as much damage before, while the job ran well.");
    }
    if !examined.is_on_path() {
        // Among many candidates, fresh and heavy damage at that very time is still no coincidence.
        let is_striking = link.host().is_none() && examined.then.damage >= HEAVY;
        let ceiling = if examined.weight() >= 0.25 || is_striking { Medium } else { Low };
        finding =
            finding.although(ceiling, Topology, "The failing traffic may have crossed that link, but is not known to.");
    }
    if examined.then.damage_rises().all(|harm| harm.span.from < inquiry.moment.cause.from - BASELINE / 12) {
        finding = finding.although(Low, Counters, "Its counters were read too seldom to tell when the damage came.");
    }
    if let Some(peer) = inquiry.pairs[0].peer.host.as_deref().filter(|peer| !inquiry.unwatched(peer).is_empty()) {
        finding =
            finding.although(Medium, Counters, format!("Nothing was watching {peer}, which may have died first."));
    }
    let is_damaged_too = |link: &Link| {
        let then = inquiry.condition(link, inquiry.moment.cause);
        then.is_damaged() && !is_chronic(inquiry, link, &then)
    };
    Some(switch::fold(inquiry, finding, link, "took damage", is_damaged_too))
}

/// Whether the link is one of those that are always noisy.
fn is_chronic(inquiry: &Inquiry, link: &Link, then: &Condition) -> bool {
    let cause = inquiry.moment.cause;
    let baseline = Span::new(cause.from - BASELINE, cause.from - 1);
    let before = inquiry.condition(link, baseline);
    let watched: i64 = before.watched.iter().map(Span::length).sum();
    let rate = |damage: f64, length: i64| damage / length.max(1) as f64;
    let is_long_known = before.damage_rises().any(|harm| cause.from - harm.span.from > BASELINE / 6);
    is_long_known && rate(then.damage, cause.length()) < SURGE * rate(before.damage, watched)
}
