//! Many bad links of one switch are one fault: the switch's.

use super::link_errors::is_chronic;
use crate::links::Link;
use crate::model::EvidenceKind::Topology;
use crate::model::{Evidence, NextStep, Suspect};
use crate::verdict::candidate::{Candidate, Kind, Place};
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::timing::RETRY_LAG;

/// Two cables can be bad at once, or be pulled together.
pub const MANY: usize = 3;

pub fn check(switch: &str) -> NextStep {
    NextStep::advice(format!("Check the power, the temperature and the log of {switch}.")).for_admin()
}

/// Puts the switch first, if the candidate is a link and enough others of that switch were bad in the same way.
pub fn widen(context: &RuleContext, candidate: &mut Candidate) {
    let (Place::Link(examined), Some(began)) = (candidate.place, candidate.when.began()) else { return };
    let window = began.widened(RETRY_LAG, RETRY_LAG).intersection(context.timing.run).unwrap_or(began);
    let went_down = |link: &Link| !context.condition(link, window).down_events.is_empty();
    let had_errors = |link: &Link| {
        let then = context.condition(link, context.timing.cause);
        then.exceeds_error_threshold() && !is_chronic(context, link, &then)
    };
    let (what, is_bad): (_, &dyn Fn(&Link) -> bool) = match candidate.kind {
        Kind::LinkDown => ("went down", &went_down),
        Kind::LinkErrors { .. } => ("had errors", &had_errors),
        _ => return,
    };
    let (fabric, finding) = (context.case.fabric, &mut candidate.finding);
    let tallies = examined.link.switches().map(|(switch, end)| {
        let links = fabric.links_of_switch(switch);
        let bad: Vec<&Link> = links.iter().map(|index| &fabric.links[*index]).filter(|link| is_bad(link)).collect();
        (bad, links.len(), &end.end.node)
    });
    let Some((bad, all, name)) = tallies.max_by_key(|(bad, ..)| bad.len()) else { return };
    // The rails of one host go down with that host.
    let is_one_host = bad.iter().all(|other| other.host().is_some() && other.host() == bad[0].host());
    let switch = Suspect::Switch { name: name.clone() };
    if bad.len() >= MANY && !is_one_host && !finding.suspects.contains(&switch) {
        finding.cause = format!("{} links of switch {name} {what} together", bad.len());
        finding.suspects.insert(0, switch);
        let count = bad.len();
        let text = format!(
            "{count} of the {all} links of {name} {what} at that time, which points to the switch and not a cable."
        );
        finding.evidence.insert(0, Evidence::supporting(Topology, text));
        finding.next_steps = vec![check(name)];
    }
}
