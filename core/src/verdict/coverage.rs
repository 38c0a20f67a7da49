//! Blind is not clean: which links were seen to be sound, and what went unseen.

use std::collections::BTreeSet;

use super::inquiry::{Examined, Inquiry};
use super::lives::Lives;
use super::symptom::Symptom;
use crate::model::EvidenceKind::Counters;
use crate::model::{Confidence, Diagnosis, Evidence, ExaminedLink, ExaminedState, Hostlist, Verdict};

const MAX_NAMED_LINKS: usize = 6;
const MAX_LISTED_LINKS: usize = 500;

pub fn report(inquiry: &Inquiry, diagnosis: &mut Diagnosis) {
    let before = diagnosis.missing.len();
    diagnosis.missing.extend(unwatched_hosts(inquiry));
    diagnosis.missing.extend(blind_links(inquiry));
    let has_succeeded = inquiry.case.job.exit_code == Some(0);
    if diagnosis.verdict == Verdict::NoFaultFound && !has_succeeded && diagnosis.missing.len() > before {
        diagnosis.confidence = Confidence::Low;
    }
    if inquiry.symptom.is_open() && diagnosis.verdict != Verdict::NoFaultFound {
        diagnosis.missing.extend(unknown_path(inquiry));
    }
    if !inquiry.case.has_log {
        diagnosis.missing.push("The job's output: none was handed in.".to_owned());
    }
    if inquiry.symptom == Symptom::Unanswered && diagnosis.verdict == Verdict::Inconclusive {
        let lives = Lives::new(inquiry);
        let peer = inquiry.pairs[0].peer.host.as_deref();
        let why = peer
            .filter(|peer| !lives.is_watching(peer))
            .map(|peer| format!(": no agent was watching processes on {peer}"));
        diagnosis.missing.push(format!("Whether the peer's process was still alive{}.", why.unwrap_or_default()));
    }
    let listed = inquiry.examined.iter().take(MAX_LISTED_LINKS).map(|examined| {
        let (link, state) = (examined.link, state(inquiry, examined));
        ExaminedLink { id: link.id.to_string(), ends: link.public_ends(), chance: examined.chance(), state }
    });
    diagnosis.links_examined = listed.collect();
    if diagnosis.verdict != Verdict::Fabric {
        diagnosis.evidence.extend(link_evidence(inquiry, diagnosis.verdict));
    }
}

fn unwatched_hosts(inquiry: &Inquiry) -> Vec<String> {
    let (mut absent, mut silent, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for host in inquiry.hosts_by_relevance() {
        match (inquiry.reporter(host), inquiry.unwatched(host).first()) {
            (None, _) => absent.push(host),
            (Some(_), Some(gap)) if inquiry.is_party(host) && notes.len() < MAX_NAMED_LINKS => {
                let (from, to) = (gap.from.time_of_day(), gap.to.time_of_day());
                notes.push(format!("The agent on {host} was silent from {from} to {to}."));
            }
            (Some(_), Some(_)) => silent.push(host),
            (Some(_), None) => {}
        }
    }
    notes.extend((!absent.is_empty()).then(|| format!("No agent reports from {}.", Hostlist::fold_briefly(&absent))));
    notes.extend(
        (!silent.is_empty())
            .then(|| format!("Agents were silent for some of that time on {}.", Hostlist::fold_briefly(&silent))),
    );
    notes
}

fn blind_links(inquiry: &Inquiry) -> Vec<String> {
    let mut notes = Vec::new();
    let saturated: Vec<&Examined> =
        inquiry.examined.iter().filter(|examined| examined.then.blind_spots().next().is_some()).collect();
    for examined in saturated.iter().take(MAX_NAMED_LINKS) {
        for end in examined.then.blind_spots().map(|(end, _)| *end).collect::<BTreeSet<_>>() {
            let names: Vec<&str> =
                examined.then.blind_spots().filter(|spot| spot.0 == end).map(|spot| spot.1.as_str()).collect();
            notes.push(format!(
                "At {}, {} stood at the ceiling and could not count.",
                examined.link.ends[end].end,
                names.join(" and ")
            ));
        }
    }
    if saturated.len() > MAX_NAMED_LINKS {
        notes.push(format!("Counters stood at their ceiling on {} more links.", saturated.len() - MAX_NAMED_LINKS));
    }
    let unseen: Vec<&Examined> = inquiry
        .examined
        .iter()
        .filter(|examined| examined.link.host().is_none() && examined.then.watched.is_empty())
        .collect();
    if !unseen.is_empty() {
        notes.push(format!("No counters were read from {} between switches: {}.", count(&unseen), names(&unseen)));
    }
    let is_uncounted = |examined: &&Examined| {
        !examined.then.watched.is_empty() && examined.then.sighted_ends.is_empty() && examined.then.saturated.is_empty()
    };
    let uncounted: Vec<&Examined> = inquiry.examined.iter().filter(is_uncounted).collect();
    if !uncounted.is_empty() {
        notes.push(format!("The driver counts no physical errors on {}.", names(&uncounted)));
    }
    notes
}

fn unknown_path(inquiry: &Inquiry) -> Vec<String> {
    let mut notes = Vec::new();
    let pair = &inquiry.pairs[0];
    if let Some(error) = inquiry.first.filter(|_| pair.peer.host.is_none()) {
        let lid = error.peer_lid.filter(|lid| *lid != 0).map(|lid| format!("LID {lid}"));
        let name =
            lid.or_else(|| error.peer_addr.clone()).or_else(|| error.peer_rank.map(|rank| format!("rank {rank}")));
        notes.extend(name.map(|name| format!("Which host the peer, {name}, was on.")));
    }
    let candidates =
        inquiry.examined.iter().filter(|examined| examined.link.host().is_none() && !examined.is_on_path()).count();
    if candidates > 0 {
        notes.push(format!("The route: with no forwarding tables or with adaptive routing, {candidates} links between switches are candidates."));
    }
    if inquiry.examined.iter().any(|examined| examined.link.ends.len() == 1) {
        notes.push("The switches between these hosts: no imported topology lists their links.".to_owned());
    }
    notes
}

fn link_evidence(inquiry: &Inquiry, verdict: Verdict) -> Vec<Evidence> {
    let with = |wanted: &[ExaminedState]| -> Vec<&Examined> {
        inquiry.examined.iter().filter(|examined| wanted.contains(&state(inquiry, examined))).collect()
    };
    let (clean, troubled) = (with(&[ExaminedState::Clean]), with(&[ExaminedState::Down, ExaminedState::Damaged]));
    let mut evidence = Vec::new();
    if !clean.is_empty() {
        let text =
            format!("Examined {} and found no fall and no damage that matters: {}.", count(&clean), names(&clean));
        let supports = verdict != Verdict::Inconclusive;
        evidence.push(if supports { Evidence::supporting(Counters, text) } else { Evidence::context(Counters, text) });
    }
    if !troubled.is_empty() && verdict != Verdict::Node {
        let text = format!(
            "Worth a look, though not shown to be the cause: {} fell, was down or took damage.",
            names(&troubled)
        );
        evidence.push(Evidence::context(Counters, text));
    }
    evidence
}

pub fn state(inquiry: &Inquiry, examined: &Examined) -> ExaminedState {
    let then = &examined.then;
    let is_swept = then.sighted_ends.len() > 1;
    let is_watched = is_swept
        || examined
            .link
            .host()
            .is_none_or(|host| inquiry.reporter(host).is_none() || inquiry.unwatched(host).is_empty());
    match then {
        _ if !then.falls.is_empty() || !then.down.is_empty() => ExaminedState::Down,
        _ if then.is_damaged() => ExaminedState::Damaged,
        _ if is_watched && !then.sighted_ends.is_empty() && then.blind_spots().next().is_none() => ExaminedState::Clean,
        _ => ExaminedState::Unobserved,
    }
}

fn count(links: &[&Examined]) -> String {
    if links.len() == 1 { "1 link".to_owned() } else { format!("{} links", links.len()) }
}

fn names(links: &[&Examined]) -> String {
    let named = links.iter().take(MAX_NAMED_LINKS).map(|examined| examined.link.name());
    let rest = (links.len() > MAX_NAMED_LINKS).then(|| format!("and {} more", links.len() - MAX_NAMED_LINKS));
    named.chain(rest).collect::<Vec<_>>().join("; ")
}
