//! How a job's traffic uses the members of a bond. It moves to another member when one goes down.

use std::collections::{BTreeMap, BTreeSet};

use super::RuleContext;
use crate::links::{Link, LinkIndex};
use crate::model::{AsyncEvent, CLOCK_SLACK, Span};
use crate::telemetry::{PortId, PortVersion};

/// Moves the chances that traffic crossed a bond to the members that were in use when the cause happened.
pub fn assign_to_members_in_use(context: &RuleContext, chances: &mut BTreeMap<LinkIndex, Vec<f64>>) {
    let fabric = context.case.fabric;
    let bonds: BTreeSet<PortId> = chances.keys().filter_map(|link| fabric.links[*link].bond()).collect();
    for bond in bonds {
        let members = fabric.links_of_port(bond);
        let mut totals = vec![0.0; context.pairs.len()];
        for of_member in members.iter().filter_map(|member| chances.remove(member)) {
            totals.iter_mut().zip(of_member).for_each(|(total, chance)| *total += chance);
        }
        let was_in_use = |member: &LinkIndex| versions(context, &fabric.links[*member]).any(is_in_use);
        let mut used: Vec<LinkIndex> = members.iter().copied().filter(was_in_use).collect();
        if used.is_empty() {
            used = members.to_vec();
        }
        // If the whole bond went down, the traffic was left with each member in turn.
        let ways = if went_down(context, bond) { 1 } else { used.len() };
        // Shares such as thirds must add up to certainty again.
        let share = |total: &f64| (*total as f32).min(1.0) as f64 / ways as f64;
        chances.extend(used.into_iter().map(|member| (member, totals.iter().map(share).collect())));
    }
}

/// Whether the link is a member of a bond that stayed up, and that did not go on sending over it while it was down.
pub fn was_covered_by_bond(context: &RuleContext, link: &Link) -> bool {
    let is_unnoticed = |last: &PortVersion| last.info.state.is_down() && is_in_use(last);
    link.bond().is_some_and(|bond| !went_down(context, bond))
        && !versions(context, link).last().is_some_and(is_unnoticed)
}

fn is_in_use(version: &PortVersion) -> bool {
    version.info.bond.as_ref().is_some_and(|bond| bond.in_use)
}

/// A member's versions during the cause.
fn versions<'a>(context: &RuleContext<'a>, link: &'a Link) -> impl Iterator<Item = &'a PortVersion> + use<'a> {
    let (port, cause) = (link.ends[0].ports(context.case.seen).next(), context.timing.cause);
    port.into_iter().flat_map(move |port| port.versions_in(cause)).map(|(_, version)| version)
}

/// Whether the RDMA port went down during the cause, or all of its members were down at once.
fn went_down(context: &RuleContext, bond: PortId) -> bool {
    let (fabric, cause) = (context.case.fabric, context.timing.cause);
    let has_port_error = context.case.seen.ports.get(&bond).is_some_and(|port| {
        let mut events = context.reporter(&port.reporter).into_iter().flat_map(|agent| agent.events_in(cause));
        events.any(|event| event.kind == AsyncEvent::PORT_ERR && event.device == port.name.device)
    });
    let outages = |member: &LinkIndex| -> Vec<Span> {
        let then = context.condition(&fabric.links[*member], cause);
        then.down_events.iter().map(|down| down.span).chain(then.down.iter()).collect()
    };
    let in_both = |earlier: Vec<Span>, next: Vec<Span>| {
        let pairs = earlier.iter().flat_map(|one| next.iter().map(move |other| (one, other)));
        pairs.filter_map(|(one, other)| one.widened(CLOCK_SLACK, CLOCK_SLACK).intersection(*other)).collect()
    };
    has_port_error || fabric.links_of_port(bond).iter().map(outages).reduce(in_both).is_some_and(|all| !all.is_empty())
}
