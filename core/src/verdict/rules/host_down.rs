//! One of the job's hosts went down: it restarted, or its agent stopped reporting for good.

use std::collections::BTreeMap;

use super::{steps, switch};
use crate::logs::Fault;
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::{Counters, Events};
use crate::model::{NextStep, Outcome, Span, Suspect, Time, Verdict, short_name};
use crate::telemetry::Reporter;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::commands::PREVIOUS_BOOT;
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::{PathLink, RuleContext, Source};
use crate::verdict::finding::Finding;
use crate::verdict::shell;

/// A host whose agent has not reported since `heard`. `link` is one of its links that a switch then saw go down.
struct Silent<'c> {
    host: &'c str,
    heard: Time,
    began: Span,
    link: Option<&'c PathLink<'c>>,
}

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    // The host that printed a transport error was up then.
    let printer = context.pairs[0]
        .own
        .host
        .as_deref()
        .filter(|_| context.symptom == Symptom::Unanswered && context.source == Source::Log);
    let hosts = context.hosts_by_relevance().into_iter().filter(|host| Some(*host) != printer);
    let agents: Vec<_> = hosts.filter_map(|host| Some((host, context.reporter(host)?))).collect();
    let mut candidates: Vec<_> = agents.iter().filter_map(|(host, agent)| restarted(context, host, agent)).collect();
    let silent: Vec<_> = agents.iter().filter_map(|(host, agent)| silent(context, host, agent)).collect();
    match behind_one_switch(context, &silent) {
        Some(switch) => candidates.push(switch),
        None => candidates.extend(silent.iter().map(|host| stayed_down(context, host, silent.len()))),
    }
    candidates
}

fn restarted<'c>(context: &RuleContext, host: &'c str, agent: &Reporter) -> Option<Candidate<'c>> {
    let timing = &context.timing;
    // A host that still reported at the job's end was restarted after it.
    let restart = agent.restarts().find(|restart| restart.from < timing.run.to && restart.to > timing.run.from)?;
    let (last, back) = (restart.from.time_of_day(), restart.to.time_of_day());
    let finding = Finding::new(Verdict::Node, High, format!("host {host} went down and restarted"))
        .suspect(Suspect::Host { name: host.to_owned() })
        .because_shareable(
            Events,
            format!("The agent on {host} last reported at {last}, and came back at {back} after a boot."),
        )
        .then(NextStep::run("Read the end of its previous boot.", shell::on_host(host, PREVIOUS_BOOT)).for_admin())
        .then_all(steps::avoid(context, host));
    let has_lost_readings = agent.lost_readings().any(|lost| lost.overlaps(restart));
    let when = match restart.to <= timing.run.to {
        // Readings that were lost with the spool may have gone on until long after the job.
        false if has_lost_readings => When::Unknown { is_doubted: true },
        _ => When::Lasting { began: Span::new(restart.from, (restart.from + agent.interval()).min(restart.to)) },
    };
    Some(Candidate::new(Kind::HostDown, Place::Host(host), when, finding))
}

fn silent<'c>(context: &'c RuleContext, host: &'c str, agent: &Reporter) -> Option<Silent<'c>> {
    let timing = &context.timing;
    let heard =
        agent.last_heard().filter(|heard| timing.run.contains(*heard) && !agent.is_reporting(context.case.now))?;
    let went_down =
        |link: &&PathLink| link.link.host() == Some(host) && link.then.host_off.iter().any(|off| off.from >= heard);
    let link = context.links().find(went_down);
    let began = Span::new(heard, heard + agent.interval());
    // An agent that saw its own link fail may have lost its way to the server. One that stopped long before, or while
    // no other agent reported either, says nothing of its host.
    let has_failed = |link: &PathLink| {
        link.link.host() == Some(host) && (!link.then.down_events.is_empty() || link.then.exceeds_error_threshold())
    };
    let is_alone =
        context.case.seen.reporters.values().any(|other| other.last_heard() > Some(heard + agent.patience()));
    // A process that prints an error, or whose exit its launcher reports, was on a host that was up.
    let has_spoken = context.case.log.errors.iter().any(|error| {
        let by_rank = || Some(context.members.of_rank(error.rank?)?.host);
        let is_a_processes =
            !error.outlived && error.fault != Fault::HostLost && (error.rank.is_some() || error.pid.is_some());
        is_a_processes
            && error.host.as_deref().or_else(by_rank).is_some_and(|name| short_name(name) == short_name(host))
    });
    let tells =
        link.is_some() || began.overlaps(timing.cause) && is_alone && !has_spoken && !context.links().any(has_failed);
    tells.then_some(Silent { host, heard, began, link })
}

fn stayed_down<'c>(context: &RuleContext, silent: &Silent<'c>, silent_hosts: usize) -> Candidate<'c> {
    let (host, heard) = (silent.host, silent.heard.time_of_day());
    let cause = if silent.link.is_some() { "went down" } else { "or its agent went down" };
    let mut finding = Finding::new(Verdict::Node, Medium, format!("host {host} {cause}"))
        .suspect(Suspect::Host { name: host.to_owned() })
        .then(NextStep::advice(format!("Look at the console and the power of {host}.")).for_admin());
    finding = match silent.link {
        Some(link) => finding.suspect(link.suspect()).because_shareable(
            Events,
            format!("The agent on {host} stopped reporting at {heard}, and its switch then saw its link go down."),
        ),
        None => finding.because_shareable(Events, format!("The agent on {host} has not reported since {heard}.")),
    };
    if silent.link.is_none() {
        finding = finding.although(
            Medium,
            Events,
            "An agent that reports over the fabric also stops reporting if its link goes down.",
        );
    }
    if silent.link.is_none() && silent_hosts > 1 {
        let text = format!(
            "The agents of {silent_hosts} of the job's hosts stopped reporting then: the server may be cut off."
        );
        finding = finding.although(Low, Events, text);
    }
    // A stopped agent beside a deadlock looks the same, unless a switch, a peer or the scheduler also misses the host.
    let is_missed = context.symptom.is_of_a_connection()
        || context.symptom == Symptom::HostFailed
        || context.case.job.outcome() == Outcome::NodeFailed;
    finding.is_inferred = silent.link.is_none() && !is_missed;
    Candidate::new(Kind::HostDown, Place::Host(host), When::Lasting { began: silent.began }, finding)
}

/// Agents that report over the fabric stop reporting when their switch dies.
fn behind_one_switch<'c>(context: &'c RuleContext, silent: &[Silent<'c>]) -> Option<Candidate<'c>> {
    let mut by_switch: BTreeMap<&str, Vec<(&Silent, &PathLink)>> = BTreeMap::new();
    for host in silent {
        let links = context.examined.iter().filter(|link| link.link.host() == Some(host.host));
        for (link, (_, end)) in links.filter_map(|link| Some((link, link.link.switches().next()?))) {
            by_switch.entry(&end.end.node).or_default().push((host, link));
        }
    }
    by_switch.values_mut().for_each(|hosts| hosts.dedup_by_key(|(host, _)| host.host));
    let (name, hosts) = by_switch.into_iter().max_by_key(|(_, hosts)| hosts.len())?;
    let (first, link) = *hosts.first().filter(|_| hosts.len() >= switch::MANY && hosts.len() == silent.len())?;
    let text = format!(
        "The agents of {} hosts on {name} stopped reporting together, at about {}.",
        hosts.len(),
        first.heard.time_of_day()
    );
    let finding = Finding::new(Verdict::Fabric, High, format!("switch {name} lost all its hosts"))
        .suspect(Suspect::Switch { name: name.to_owned() })
        .because_shareable(Events, text)
        .although(Medium, Counters, "A rack that loses its power looks the same.")
        .then(switch::check(name));
    Some(Candidate::new(Kind::LinkDown, Place::Link(link), When::Lasting { began: first.began }, finding))
}
