//! Which links were seen to be healthy, and what was not observed.

use std::collections::{BTreeMap, BTreeSet};

use crate::links::LinkEnd;
use crate::model::EvidenceKind::Counters;
use crate::model::{Confidence, Evidence, ExaminedLink, ExaminedState, Hostlist, NextStep, Outcome, Suspect, Verdict};
use crate::telemetry::Reporter;
use crate::verdict::Diagnosis;
use crate::verdict::facts::exits::Exits;
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::{PathLink, RuleContext};

const MAX_NAMED_LINKS: usize = 6;
const MAX_LISTED_LINKS: usize = 500;

pub fn report(context: &RuleContext, diagnosis: &mut Diagnosis) {
    let before = diagnosis.missing.len();
    diagnosis.missing.extend(unwatched_hosts(context));
    diagnosis.missing.extend(absent_readings(context));
    diagnosis.missing.extend(lost_readings(context));
    diagnosis.missing.extend(unread_switches(context));
    diagnosis.missing.extend(unobserved_links(context));
    let has_succeeded = context.case.job.outcome() == Outcome::Succeeded;
    if diagnosis.verdict == Verdict::NoFaultFound && !has_succeeded && diagnosis.missing.len() > before {
        diagnosis.confidence = Confidence::Low;
    }
    if context.symptom.is_open() && diagnosis.verdict != Verdict::NoFaultFound {
        diagnosis.missing.extend(unknown_path(context));
    }
    if context.symptom != Symptom::None && has_unattributed_processes(context) {
        diagnosis
            .missing
            .push("Which processes were the job's: it has no user, and its log names none of them.".to_owned());
    }
    if !context.case.has_log {
        diagnosis.missing.push("The job's output: none was uploaded.".to_owned());
    }
    if context.symptom == Symptom::Unanswered && diagnosis.verdict == Verdict::Inconclusive {
        let exits = Exits::new(context);
        let peer = context.pairs[0].peer.host.as_deref();
        let why = peer
            .filter(|peer| !exits.is_watching(peer))
            .map(|peer| format!(": no agent was watching processes on {peer}"));
        diagnosis.missing.push(format!("Whether the peer's process was still alive{}.", why.unwrap_or_default()));
    }
    let listed = context.examined.iter().take(MAX_LISTED_LINKS).map(|examined| {
        let (link, state) = (examined.link, state(context, examined));
        ExaminedLink { id: link.id.to_string(), ends: link.public_ends(), chance: examined.chance(), state }
    });
    diagnosis.links_examined = listed.collect();
    diagnosis.evidence.extend(warning_given(context, diagnosis));
    if diagnosis.verdict != Verdict::Fabric {
        diagnosis.evidence.extend(link_evidence(context, diagnosis.verdict));
    }
    context.case.missing_traffic.into_iter().for_each(|why| allow_for_missing_traffic(why, diagnosis));
}

/// Only traffic tells a hung job from a slow or a sound one.
fn allow_for_missing_traffic(why: &str, diagnosis: &mut Diagnosis) {
    diagnosis.missing.push(format!("Traffic and congestion: {why}."));
    if diagnosis.verdict == Verdict::Configuration && diagnosis.suspects.contains(&Suspect::time_limit()) {
        (diagnosis.verdict, diagnosis.confidence) = (Verdict::Inconclusive, Confidence::Low);
        diagnosis.summary =
            "The job reached its time limit. Its traffic is missing, so it may have hung or needed more time.".into();
        (diagnosis.suspects, diagnosis.chain, diagnosis.cause_kind) = (Vec::new(), None, None);
        diagnosis.next_steps = vec![NextStep::advice("See when its output last grew, before you give it more time.")];
    } else if diagnosis.verdict == Verdict::NoFaultFound {
        diagnosis.confidence = Confidence::Low;
    }
}

/// What had been found of the suspected link's cable before the job failed, unless the evidence has it already.
fn warning_given(context: &RuleContext, diagnosis: &Diagnosis) -> Option<Evidence> {
    let link = context.examined.iter().find(|examined| diagnosis.suspects.first() == Some(&examined.suspect()))?.link;
    let found = link.remarks.cable.as_ref().filter(|found| found.since < context.timing.cause.to)?;
    let (since, symptoms) = (found.since.timestamp().strftime("%Y-%m-%d %H:%M"), found.finding.describe());
    let is_new = diagnosis.evidence.iter().all(|evidence| !evidence.text.contains(&symptoms));
    is_new.then(|| Evidence::context(Counters, format!("That cable had been at risk since {since} UTC: {symptoms}.")))
}

fn has_unattributed_processes(context: &RuleContext) -> bool {
    let mut processes = context.hosts.iter().filter_map(|host| context.reporter(host)).flat_map(|it| &it.processes);
    context.case.job.user.is_empty()
        && context.members.0.is_empty()
        && processes.any(|process| process.job.is_none() && context.timing.run.contains(process.started))
}

fn unwatched_hosts(context: &RuleContext) -> Vec<String> {
    let (mut absent, mut silent, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for host in context.hosts_by_relevance() {
        match (context.reporter(host), context.unwatched(host).first()) {
            (None, _) => absent.push(host),
            (Some(_), Some(gap)) if context.is_party(host) && notes.len() < MAX_NAMED_LINKS => {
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

/// The agents and sweepers of the links that were not seen to be clean or faulty, by name.
fn watchers_of_unobserved<'c>(context: &'c RuleContext) -> BTreeMap<&'c str, &'c Reporter> {
    let unobserved = context.examined.iter().filter(|examined| state(context, examined) == ExaminedState::Unobserved);
    let watchers = unobserved.flat_map(|examined| examined.link.watchers(context.case.seen));
    watchers.map(|(_, port, reporter)| (&*port.reporter, reporter)).collect()
}

/// The readings that are still on their way, and those that a sweeper missed.
fn absent_readings(context: &RuleContext) -> Vec<String> {
    let (mut awaited, mut notes) = (Vec::new(), Vec::new());
    for (name, reporter) in watchers_of_unobserved(context) {
        awaited.extend(context.awaits_reading(reporter).then_some(name));
        let is_sweeper = reporter.sweeps() && !reporter.is_backfilled();
        let gaps = reporter.silences(context.timing.cause, context.case.now);
        if let Some(gap) = gaps.first().filter(|gap| is_sweeper && **gap != context.timing.cause) {
            notes.push(format!("{name} was silent from {} to {}.", gap.from.time_of_day(), gap.to.time_of_day()));
        }
    }
    let names = Hostlist::fold_briefly(&awaited);
    notes.extend(
        (!names.is_empty())
            .then(|| format!("The readings of {names} from the time of the failure: they have not arrived yet.")),
    );
    notes
}

fn lost_readings(context: &RuleContext) -> Vec<String> {
    let (mut notes, mut others) = (Vec::new(), Vec::new());
    for host in context.hosts_by_relevance() {
        let lost = context
            .reporter(host)
            .and_then(|agent| agent.lost_readings().find(|lost| lost.overlaps(context.timing.run)));
        match lost.map(|lost| (lost.from.time_of_day(), lost.to.time_of_day())) {
            Some((from, to)) if notes.len() < MAX_NAMED_LINKS => {
                notes.push(format!(
                    "Any readings that {host} took from {from} to {to}: its agent's spool did not deliver them."
                ));
            }
            Some(_) => others.push(host),
            None => {}
        }
    }
    notes.extend(
        (!others.is_empty()).then(|| format!("Readings were also lost on {}.", Hostlist::fold_briefly(&others))),
    );
    notes
}

fn unread_ends<'c>(context: &'c RuleContext, examined: &'c PathLink) -> impl Iterator<Item = &'c LinkEnd> {
    examined.link.ends.iter().filter(|end| end.was_unread(context.case.seen, context.timing.cause, context.case.now))
}

fn unread_switches(context: &RuleContext) -> Option<String> {
    let ends = context.examined.iter().flat_map(|examined| unread_ends(context, examined));
    let names: BTreeSet<&str> = ends.map(|end| end.end.node.as_str()).collect();
    let names = Hostlist::fold_briefly(&Vec::from_iter(names));
    (!names.is_empty()).then(|| format!("The counters of {names}: no poll gave its error counts around that time."))
}

fn unobserved_links(context: &RuleContext) -> Vec<String> {
    let mut notes = Vec::new();
    let saturated: Vec<&PathLink> =
        context.examined.iter().filter(|examined| examined.then.saturated_link_counters().next().is_some()).collect();
    for examined in saturated.iter().take(MAX_NAMED_LINKS) {
        for end in examined.then.saturated_link_counters().map(|(end, _)| *end).collect::<BTreeSet<_>>() {
            let names: Vec<&str> = examined
                .then
                .saturated_link_counters()
                .filter(|spot| spot.0 == end)
                .map(|spot| spot.1.as_str())
                .collect();
            notes.push(format!(
                "At {}, {} was saturated and could not count.",
                examined.link.ends[end].end,
                names.join(" and ")
            ));
        }
    }
    if saturated.len() > MAX_NAMED_LINKS {
        notes.push(format!("Counters were saturated on {} more links.", saturated.len() - MAX_NAMED_LINKS));
    }
    let unseen: Vec<&PathLink> = context
        .examined
        .iter()
        .filter(|examined| examined.link.host().is_none() && examined.then.watched.is_empty())
        .collect();
    if !unseen.is_empty() {
        notes.push(format!("No counters were read from {} between switches: {}.", count(&unseen), names(&unseen)));
    }
    let is_uncounted = |examined: &&PathLink| {
        !examined.then.watched.is_empty()
            && examined.then.ends_with_error_counters.is_empty()
            && examined.then.saturated.is_empty()
    };
    let uncounted: Vec<&PathLink> = context.examined.iter().filter(is_uncounted).collect();
    if !uncounted.is_empty() {
        notes.push(format!("The driver counts no physical errors on {}.", names(&uncounted)));
    }
    notes
}

fn unknown_path(context: &RuleContext) -> Vec<String> {
    let mut notes = Vec::new();
    let pair = &context.pairs[0];
    if let Some(error) = context.first.filter(|_| pair.peer.host.is_none()) {
        let lid = error.peer_lid.filter(|lid| *lid != 0).map(|lid| format!("LID {lid}"));
        let name =
            lid.or_else(|| error.peer_addr.clone()).or_else(|| error.peer_rank.map(|rank| format!("rank {rank}")));
        notes.extend(name.map(|name| format!("Which host the peer, {name}, was on.")));
    }
    let candidates =
        context.examined.iter().filter(|examined| examined.link.host().is_none() && !examined.is_on_path()).count();
    if candidates > 0 {
        let why = match pair.hosts().count() == 2 && context.symptom.is_of_a_connection() {
            true if context.examined.iter().any(PathLink::is_ecmp_candidate) => "as ECMP chooses among equal paths",
            true => "with no forwarding tables or with adaptive routing",
            false => "with no pair of hosts named",
        };
        let common = context.narrowed_candidates();
        let narrowed = (!common.is_empty()).then(|| {
            format!(
                " All {} failing pairs could cross only {}: {}.",
                context.pairs.len(),
                count(&common),
                names(&common)
            )
        });
        notes.push(format!(
            "The route: {why}, {candidates} links between switches are candidates.{}",
            narrowed.unwrap_or_default()
        ));
    }
    if context.examined.iter().any(|examined| examined.link.ends.len() == 1) {
        notes.push("The switches between these hosts: no imported topology lists their links.".to_owned());
    }
    notes
}

fn link_evidence(context: &RuleContext, verdict: Verdict) -> Option<Evidence> {
    let clean: Vec<_> = context.examined.iter().filter(|link| state(context, link) == ExaminedState::Clean).collect();
    let trunks = clean.iter().filter(|examined| examined.link.host().is_none()).count();
    let between = if trunks > 0 { format!(", {trunks} of them between switches,") } else { String::new() };
    let text = format!(
        "Examined {}{between} and found none down or over an error threshold at that time: {}.",
        count(&clean),
        names(&clean)
    );
    // Clean links rule out the network. They do not support a verdict against a host or a link.
    let is_aside = matches!(verdict, Verdict::Inconclusive | Verdict::Node | Verdict::Fabric);
    let evidence = if is_aside { Evidence::context } else { Evidence::supporting };
    (!clean.is_empty()).then(|| evidence(Counters, text))
}

pub fn state(context: &RuleContext, examined: &PathLink) -> ExaminedState {
    let then = &examined.then;
    let is_watched = examined.link.watchers(context.case.seen).any(|(end, _, reporter)| {
        then.ends_with_error_counters.contains(&end)
            && !context.awaits_reading(reporter)
            && reporter.silences(context.timing.cause, context.case.now).is_empty()
    });
    match then {
        _ if !then.down_events.is_empty() || !then.down.is_empty() => ExaminedState::Down,
        _ if then.exceeds_error_threshold() || examined.link.degrading_finding().is_some() => ExaminedState::Damaged,
        _ if crate::verdict::rules::link_test::failure(context, examined).is_some() => ExaminedState::Damaged,
        _ if unread_ends(context, examined).next().is_some() => ExaminedState::Unobserved,
        _ if is_watched && then.saturated_link_counters().next().is_none() => ExaminedState::Clean,
        _ => ExaminedState::Unobserved,
    }
}

fn count(links: &[&PathLink]) -> String {
    if links.len() == 1 { "1 link".to_owned() } else { format!("{} links", links.len()) }
}

fn names(links: &[&PathLink]) -> String {
    let named = links.iter().take(MAX_NAMED_LINKS).map(|examined| examined.link.name());
    let rest = (links.len() > MAX_NAMED_LINKS).then(|| format!("and {} more", links.len() - MAX_NAMED_LINKS));
    named.chain(rest).collect::<Vec<_>>().join("; ")
}
