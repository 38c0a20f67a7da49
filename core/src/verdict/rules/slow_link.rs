//! A link ran slower or narrower than its peers.

use super::steps;
use crate::model::Confidence::High;
use crate::model::EvidenceKind::Counters;
use crate::model::{Evidence, Verdict};
use crate::telemetry::Flow;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::slowing::FULL;
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

/// A link is a bottleneck if it carries `FULL` of its rate in at least `OFTEN` of the job's minutes.
const OFTEN: f64 = 0.25;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    context.examined.iter().filter_map(|examined| of_link(context, examined)).collect()
}

fn of_link<'c>(context: &RuleContext, examined: &'c PathLink) -> Option<Candidate<'c>> {
    let link = examined.link;
    let (why, rate) = link.slowness().zip(link.rate.as_ref())?;
    let ports = link.ends.iter().flat_map(|end| end.ports(context.case.seen));
    let flows: Vec<&Flow> = ports
        .flat_map(|port| context.case.flows.of(port.id))
        .filter(|(span, _)| span.overlaps(context.timing.run))
        .map(|(_, flow)| flow)
        .collect();
    let is_full = |flow: &&&Flow| {
        let megabits = flow.sent_bytes.max(flow.received_bytes) as f64 * 8.0 / 1000.0 / flow.watched_ms.max(1) as f64;
        megabits >= FULL * f64::from(rate.mbps)
    };
    let full = flows.iter().filter(is_full).count();
    let was_full = full > 0 && full as f64 >= OFTEN * flows.len() as f64;
    let mut finding = Finding::new(Verdict::Fabric, High, format!("link {} was slow", link.name()))
        .suspect(examined.suspect())
        .because(Counters, format!("On that link, {why}."))
        .then_all(steps::repair(context, link));
    let filled =
        format!("Traffic filled it in {:.0}% of the job's minutes.", 100.0 * full as f64 / flows.len().max(1) as f64);
    finding.evidence.extend(was_full.then(|| Evidence::supporting(Counters, filled)));
    Some(Candidate::new(Kind::SlowLink { was_full }, Place::Link(examined), When::Throughout, finding))
}
