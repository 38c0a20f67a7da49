//! On a lossless Ethernet, a port on the path was paused for so long that requests timed out.

use std::collections::HashSet;

use super::{steps, switch};
use crate::links::{Link, LinkEnd, PauseOrigin, PauseSender, Pauses};
use crate::model::Confidence::{High, Medium};
use crate::model::EvidenceKind::{Counters, Topology};
use crate::model::{NextStep, Span, Suspect, Verdict};
use crate::telemetry::{PauseShares, PortId};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;
use crate::verdict::{commands, shell};

/// The share of the time paused that makes a storm. Ordinary flow control pauses a busy port for a few percent.
const STORM: f64 = 0.3;
const NEVER_LETS_GO: f64 = 0.6;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let mut paused: Vec<_> =
        context.examined.iter().filter_map(|examined| Some((examined, storm_on(context, examined.link)?))).collect();
    paused.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
    // Of the links that suffer from one origin, the one that the job most surely used stands for all.
    paused.sort_by_key(|(examined, _)| !examined.is_on_path());
    let (others, mut origins) = (paused.len().saturating_sub(1), HashSet::new());
    let candidate = |(examined, (minute, share)): (&'c PathLink, (Span, f64))| {
        // A minute that ends after the job holds other jobs' traffic too, but a storm affects the whole port.
        let began = minute.intersection(context.timing.cause).unwrap_or(minute);
        let of_port = |port| readings(context, port, minute).map(|(_, shares)| shares).reduce(PauseShares::max);
        let origin = Pauses { fabric: context.case.fabric, of_port: &of_port, storm: STORM }.origin(examined.link);
        let finding = match origin.filter(|origin| says_more(origin, examined.link)) {
            Some(origin) if !origins.insert(origin.place()) => return None,
            Some(origin) => started_at(context, &origin, examined.link, share),
            None => storm(context, examined, share, others),
        };
        Some(Candidate::new(Kind::Congestion, Place::Link(examined), When::Passing { began, until: began.to }, finding))
    };
    paused.into_iter().filter_map(candidate).collect()
}

/// The reading with the most pause time while the cause happened, and its share, if that makes a storm.
pub fn storm_on(context: &RuleContext, link: &Link) -> Option<(Span, f64)> {
    let all =
        link.ends.iter().flat_map(|end| &end.watchers).flat_map(|port| readings(context, *port, context.timing.cause));
    all.map(|(span, shares)| (span, shares.either))
        .filter(|(_, share)| *share >= STORM)
        .max_by(|a, b| a.1.total_cmp(&b.1))
}

/// An adapter's pauses are in its traffic by the minute, and a switch's storms are among its rises.
fn readings<'c>(
    context: &'c RuleContext,
    port: PortId,
    window: Span,
) -> impl Iterator<Item = (Span, PauseShares)> + 'c {
    let flows = context.case.flows.of(port).iter().filter(move |(span, _)| span.overlaps(window));
    let rises = context.case.seen.ports.get(&port).into_iter().flat_map(move |port| port.rises_in(window));
    let storms = rises.filter_map(|rise| Some((rise.span, PauseShares::of_rise(rise)?)));
    flows.map(|(span, flow)| (*span, PauseShares::of(flow))).chain(storms)
}

/// Whether the origin tells more than that `link` was paused.
fn says_more(origin: &PauseOrigin, link: &Link) -> bool {
    let is_elsewhere = origin.link.id != link.id;
    match origin.sender {
        PauseSender::Adapter(_) => is_elsewhere || origin.share >= NEVER_LETS_GO,
        PauseSender::Switch(sender) => is_elsewhere || sender.is_polled(),
        PauseSender::Unknown | PauseSender::Deadlock(_) => is_elsewhere,
    }
}

fn started_at(context: &RuleContext, origin: &PauseOrigin, victim: &Link, share: f64) -> Finding {
    let cause = format!("a pause storm started at {}", origin.place());
    let sent = format!("It paused link {} for {:.0}% of the time then.", origin.link.name(), 100.0 * origin.share);
    let the_link = Suspect::Link { ends: origin.link.public_ends() };
    let finding =
        match origin.sender {
            PauseSender::Adapter(sender)
                if origin.share >= NEVER_LETS_GO
                    && let Some(found) = stuck_adapter(context, sender, origin.share) =>
            {
                if origin.link.ends.len() == 2 { found.suspect(the_link) } else { found }
            }
            PauseSender::Adapter(_) | PauseSender::Unknown => Finding::new(Verdict::Fabric, Medium, cause)
                .suspect(the_link)
                .because(Counters, sent)
                .then(steps::find_pauses()),
            PauseSender::Switch(sender) | PauseSender::Deadlock(sender) => {
                let name = &sender.end.node;
                let finding = Finding::new(Verdict::Fabric, Medium, cause)
                    .suspect(Suspect::Switch { name: name.clone() })
                    .suspect(the_link);
                let finding = finding.because(Counters, sent).then(steps::find_pauses()).then(switch::check(name));
                match sender.is_polled()
                    && !sender.was_unread(context.case.seen, context.timing.cause, context.case.now)
                {
                    true => finding,
                    false => finding.although(
                        Medium,
                        Counters,
                        format!("Switch {name} was not read, so it may only have passed the pauses on."),
                    ),
                }
            }
        };
    match origin.link.id == victim.id {
        true => finding,
        false => {
            let (through, percent) = (origin.through.join(", "), 100.0 * share);
            finding.because(
                Topology,
                format!(
                    "The pauses spread through {through} to link {}, which was paused for {percent:.0}% of the time.",
                    victim.name()
                ),
            )
        }
    }
}

/// A slow receiver pauses its sender now and then. One that pauses it all the time has stopped taking packets.
fn stuck_adapter(context: &RuleContext, sender: &LinkEnd, share: f64) -> Option<Finding> {
    let (host, device) = sender.host().zip(sender.end.device.as_deref())?;
    let finding = Finding::new(Verdict::Node, High, format!("adapter {device} of {host} stopped taking packets"))
        .suspect(Suspect::Host { name: host.to_owned() })
        .because(Counters, format!("It paused its switch port for {:.0}% of a minute at that time.", 100.0 * share))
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
