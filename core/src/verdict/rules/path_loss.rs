//! The peer was alive and had answered before, so the packets were lost on the path.

use crate::model::Confidence::{Low, Medium};
use crate::model::EvidenceKind::{Counters, Processes, Settings, Topology};
use crate::model::{NextStep, Signal, Verdict};
use crate::telemetry::PortHistory;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::exits::{Exits, Order};
use crate::verdict::facts::members;
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::traffic::arrivals;
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

const MAX_CANDIDATES: usize = 8;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    Vec::from_iter(loss(context).map(|finding| Candidate::new(Kind::PathLoss, Place::Job, When::Throughout, finding)))
}

fn loss(context: &RuleContext) -> Option<Finding> {
    let (pair, run) = (&context.pairs[0], context.timing.run);
    if context.symptom != Symptom::Unanswered
        || context.first.is_some_and(|error| error.async_event.is_some())
        || pair.own.host == pair.peer.host
    {
        return None;
    }
    let (host, exits) = (pair.own.host.as_deref()?, Exits::new(context));
    let present = exits.present();
    let peers: Vec<&str> = match pair.peer.host.as_deref() {
        Some(peer) => vec![peer],
        // A peer that the log names, and that is not one of the job's hosts, may be anything.
        None if context.first.is_some_and(|error| error.peer_addr.is_some() || error.peer_lid.is_some()) => {
            return None;
        }
        None => context.hosts.iter().map(String::as_str).filter(|other| *other != host).collect(),
    };
    let has_lasted = |peer: &&str| {
        let there = members::on_host(&present, peer);
        !there.is_empty() && there.iter().all(|member| exits.of(member) == Order::Lasted) && exits.is_watching(peer)
    };
    let has_received = |host: &&str| {
        context.case.seen.ports_of(host).any(|(port, _)| arrivals(&context.case.flows.total(port, run)) > 0)
    };
    let mut ports = context.ports_of_pair(pair).into_iter();
    if peers.is_empty()
        || !peers.iter().all(has_lasted)
        || !peers.iter().chain([&host]).all(has_received)
        || ports.any(|port| was_reconfigured(port, context))
    {
        return None;
    }
    let peer = if let [peer] = peers[..] { peer } else { "the job's other hosts" };
    let mut finding = Finding::new(Verdict::Fabric, Medium, format!("packets were lost between {host} and {peer}"))
        .because(Processes, format!("The processes on {peer} were still alive when the retries began."))
        .because(Counters, "Traffic had been arriving at both ends earlier in the run.")
        .because(Settings, "Neither end's addresses, partitions or MTU changed.")
        .then(NextStep::advice("Read the counters of the switches on the path, above all their discards.").for_admin());
    // A link that was seen to be clean is the least likely.
    let doubt = |examined: &PathLink| match &examined.then {
        then if then.error_level > 0.0 => 2.0,
        then if then.ends_with_error_counters.len() < 2 => 1.0,
        _ => 0.1,
    };
    let mut candidates = context.narrowed_candidates();
    if candidates.is_empty() {
        candidates.extend(&context.examined);
    } else {
        let (pairs, common) = (context.pairs.len(), candidates.len());
        let all = context.examined.iter().filter(|examined| examined.is_ecmp_candidate()).count();
        finding = finding.because(
            Topology,
            format!(
                "Of {all} links between switches, only {common} lie on a path of each of the {pairs} failing pairs."
            ),
        );
    }
    candidates.sort_by(|a, b| (b.weight() * doubt(b)).total_cmp(&(a.weight() * doubt(a))));
    if is_lone_failure_on_a_watched_path(context) {
        let doubt = "Every port on the path was watched and counted no loss, and a program that closes a queue early looks the same.";
        finding = finding.although(Low, Counters, doubt);
    }
    finding.is_by_elimination = true;
    finding.suspects = candidates.iter().take(MAX_CANDIDATES).map(|examined| examined.suspect()).collect();
    Some(finding)
}

fn was_reconfigured(port: &PortHistory, context: &RuleContext) -> bool {
    let mut changes = port.versions.windows(2).filter(|pair| context.timing.cause.contains(pair[1].time));
    changes.any(|pair| {
        let (before, after) = (&pair[0].info, &pair[1].info);
        before.state.is_up()
            && (before.lid, before.mtu, &before.pkeys, &before.gids)
                != (after.lid, after.mtu, &after.pkeys, &after.gids)
    })
}

/// Loss on a path affects both directions, and more than one peer.
fn is_lone_failure_on_a_watched_path(context: &RuleContext) -> bool {
    let is_clean = |examined: &PathLink| {
        let then = &examined.then;
        then.ends_with_error_counters.len() == 2
            && then.saturated_link_counters().next().is_none()
            && !then.exceeds_error_threshold()
            && then.total(Signal::Discards) == 0
    };
    let peer = &context.pairs[0].peer.host;
    context.pairs.iter().all(|pair| pair.peer.host == *peer) && context.examined.iter().all(is_clean)
}
