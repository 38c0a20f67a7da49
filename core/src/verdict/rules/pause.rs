//! On a lossless Ethernet, a port on the path was paused for so long that requests timed out.

use crate::fabric::Flow;
use crate::model::Confidence::Medium;
use crate::model::EvidenceKind::Counters;
use crate::model::{NextStep, Verdict};
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::{Examined, Inquiry};
use crate::verdict::symptom::Symptom;
use crate::verdict::{commands, shell};

/// Of the time. Ordinary flow control pauses a busy port for a few percent.
const STORM: f64 = 0.3;

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    if inquiry.symptom != Symptom::Unanswered {
        return None;
    }
    let paused = inquiry.examined.iter().map(|examined| (examined, paused_share(inquiry, examined)));
    let mut paused: Vec<_> = paused.filter(|(_, share)| *share >= STORM).collect();
    paused.sort_by(|a, b| b.1.total_cmp(&a.1));
    let &(examined, share) = paused.iter().find(|(examined, _)| examined.chance() >= 0.5)?;
    let link = examined.link;
    let mut finding = Finding::new(Verdict::Fabric, Medium, format!("a pause storm held up link {}", link.name()))
        .suspect(examined.suspect())
        .because(Counters, format!("Its port was paused for {:.0}% of a minute at that time.", 100.0 * share.min(1.0)))
        .then(NextStep::advice(
            "Find the port that sends the pause frames, and check that the switches' PFC watchdog is on.",
        ));
    if paused.len() > 1 {
        finding = finding.because(Counters, format!("So were {} more of the links examined.", paused.len() - 1));
    }
    let port = link.ends[0].ports(inquiry.case.seen).next();
    let netdev = port.and_then(|port| port.versions.last()?.info.netdev.as_ref());
    Some(match link.host().zip(netdev) {
        Some((host, netdev)) => {
            let command = shell::on_host(host, &commands::pause_frames(netdev));
            finding.then(NextStep::run("See whether it sends the pauses or receives them.", command))
        }
        None => finding,
    })
}

/// In its worst minute.
fn paused_share(inquiry: &Inquiry, examined: &Examined) -> f64 {
    let ports = examined.link.ends.iter().flat_map(|end| end.ports(inquiry.case.seen));
    let flows = ports.flat_map(|port| &port.flows).filter(|(span, _)| span.overlaps(inquiry.moment.cause));
    let share = |flow: &Flow| flow.paused_us as f64 / 1000.0 / flow.watched_ms.max(1) as f64;
    flows.map(|(_, flow)| share(flow)).fold(0.0, f64::max)
}
