//! The routes of several failing pairs meet in one link that is not fully observed.

use super::steps;
use crate::model::Confidence::Medium;
use crate::model::EvidenceKind::Topology;
use crate::model::Verdict;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

/// Odds of 20 to one against chance. The pairs are one job's, and failed together.
const MIN_LOG_ODDS: f64 = 3.0;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    Vec::from_iter(
        common_link(context).map(|finding| Candidate::new(Kind::Pattern, Place::Job, When::Throughout, finding)),
    )
}

fn common_link(context: &RuleContext) -> Option<Finding> {
    // Pairs that share a host share a simpler cause.
    if context.symptom != Symptom::Unanswered || context.pairs_share_a_host() {
        return None;
    }
    let between_switches = || context.examined.iter().filter(|examined| examined.link.host().is_none());
    let is_common = |examined: &&PathLink| {
        examined.chances.iter().all(|chance| *chance >= 1.0) && examined.then.ends_with_error_counters.len() < 2
    };
    let common: Vec<&PathLink> = between_switches().filter(is_common).collect();
    let route_length = between_switches().filter(|examined| examined.chances[0] >= 1.0).count();
    let others = context.pairs.len() - 1;
    let link = common.first().filter(|_| surprise(context, route_length, others, others) >= MIN_LOG_ODDS)?.link;
    let text = format!("The routes of all {} failing pairs cross it, and no host is common to them.", others + 1);
    let mut finding =
        Finding::new(Verdict::Fabric, Medium, format!("every failing connection crossed link {}", link.name()))
            .because(Topology, text);
    finding.suspects = common.iter().map(|examined| examined.suspect()).collect();
    finding.next_steps = steps::repair(context, link);
    Some(finding)
}

/// The natural logarithm of the odds against `crossing` of `routes` meeting any one link of a given route by chance.
pub fn surprise(context: &RuleContext, route_length: usize, crossing: usize, routes: usize) -> f64 {
    let links =
        context.case.fabric.links.iter().filter(|link| link.host().is_none() && link.switches().count() == 2).count();
    let chance = (route_length as f64 / links.max(1) as f64).clamp(f64::MIN_POSITIVE, 1.0);
    let ways: f64 = (0..crossing).map(|taken| ((routes - taken) as f64 / (taken + 1) as f64).ln()).sum();
    -(ways + crossing as f64 * chance.ln() + (route_length.max(1) as f64).ln())
}
