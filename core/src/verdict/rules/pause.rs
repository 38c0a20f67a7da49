//! On a lossless Ethernet, a port on the path was paused for so long that requests timed out.

use super::steps;
use crate::model::Confidence::{High, Medium};
use crate::model::EvidenceKind::Counters;
use crate::model::{NextStep, Span, Suspect, Verdict};
use crate::telemetry::Flow;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;
use crate::verdict::{commands, shell};

/// The share of the time paused that makes a storm. Ordinary flow control pauses a busy port for a few percent.
const STORM: f64 = 0.3;
const NEVER_LETS_GO: f64 = 0.6;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let paused = context.examined.iter().filter_map(|examined| Some((examined, worst_minute(context, examined)?)));
    let mut paused: Vec<_> = paused.filter(|(_, (_, share))| *share >= STORM).collect();
    paused.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
    let others = paused.len().saturating_sub(1);
    let candidate = |(examined, (minute, share)): (&'c PathLink, (Span, f64))| {
        // A minute that ends after the job holds other jobs' traffic too, but a storm affects the whole port.
        let began = minute.intersection(context.timing.cause).unwrap_or(minute);
        let when = When::Passing { began, until: began.to };
        let finding = source(context, examined).unwrap_or_else(|| storm(context, examined, share, others));
        Candidate::new(Kind::Congestion, Place::Link(examined), when, finding)
    };
    paused.into_iter().map(candidate).collect()
}

/// A slow receiver pauses its sender now and then. One that pauses it all the time has stopped taking packets.
fn source(context: &RuleContext, examined: &PathLink) -> Option<Finding> {
    let (host, end) = (examined.link.host()?, &examined.link.ends[0]);
    let flows = end.ports(context.case.seen).flat_map(|port| context.case.flows.of(port.id));
    let shares = flows.filter(|(span, _)| span.overlaps(context.timing.cause));
    let share =
        shares.map(|(_, flow)| flow.pausing_us as f64 / 1000.0 / flow.watched_ms.max(1) as f64).fold(0.0, f64::max);
    let device = end.end.device.as_deref().filter(|_| share >= NEVER_LETS_GO)?;
    let finding = Finding::new(Verdict::Node, High, format!("adapter {device} of {host} stopped taking packets"))
        .suspect(Suspect::Host { name: host.to_owned() })
        .because(
            Counters,
            format!("It paused its switch port for {:.0}% of a minute at that time.", 100.0 * share.min(1.0)),
        )
        .then(steps::kernel_log(host))
        .then_all(steps::avoid(context, host));
    Some(finding)
}

fn storm(context: &RuleContext, examined: &PathLink, share: f64, others: usize) -> Finding {
    let link = examined.link;
    let mut finding = Finding::new(Verdict::Fabric, Medium, format!("a pause storm held up link {}", link.name()))
        .suspect(examined.suspect())
        .because(Counters, format!("Its port was paused for {:.0}% of a minute at that time.", 100.0 * share.min(1.0)))
        .then(steps::find_pauses());
    if others > 0 {
        finding = finding.because(Counters, format!("So were {others} more of the links examined."));
    }
    let port = link.ends[0].ports(context.case.seen).next();
    let netdev = port.and_then(|port| port.versions.last()?.info.netdev.as_ref());
    match link.host().zip(netdev) {
        Some((host, netdev)) => {
            let command = shell::on_host(host, &commands::pause_frames(netdev));
            finding.then(NextStep::run("See whether it sends the pauses or receives them.", command).for_admin())
        }
        None => finding,
    }
}

/// The minute with the most pause time, and the share of it in which the port was paused.
fn worst_minute(context: &RuleContext, examined: &PathLink) -> Option<(Span, f64)> {
    let ports = examined.link.ends.iter().flat_map(|end| end.ports(context.case.seen));
    let flows =
        ports.flat_map(|port| context.case.flows.of(port.id)).filter(|(span, _)| span.overlaps(context.timing.cause));
    let share = |flow: &Flow| flow.paused_us as f64 / 1000.0 / flow.watched_ms.max(1) as f64;
    flows.map(|(span, flow)| (*span, share(flow))).max_by(|a, b| a.1.total_cmp(&b.1))
}
