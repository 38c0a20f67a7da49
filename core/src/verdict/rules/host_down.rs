//! One of the job's hosts went down: it restarted, or its agent stopped reporting for good.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::collections::{HashMap, HashSet};

use super::{steps, switch};
use crate::logs::Fault;
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::{Counters, Events};
use crate::model::{Millis, NextStep, Outcome, SECOND, Span, Suspect, Time, Verdict, short_name};
use crate::telemetry::Reporter;
use crate::verdict::Case;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::commands::PREVIOUS_BOOT;
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::{PathLink, RuleContext, Source};
use crate::verdict::finding::Finding;
use crate::verdict::shell;

/// An agent gives up on a frozen server after 30 s, and a refusal by another can send it back there.
pub const AGENTS_TURN_WITHIN: Millis = 90 * SECOND;
/// A server may take readings for this long after it last noted that it runs.
const LOSS_NOTED_WITHIN: Millis = 5 * SECOND;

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
    let others = LazyCell::new(|| Surroundings::of(context));
    let is_silent = |agent: &Reporter| !agent.is_reporting(context.case.now) && !may_be_unheard(&context.case, agent);
    let silent = agents.iter().filter(|(_, agent)| is_silent(agent)).filter_map(|(host, agent)| {
        let heard = agent.last_heard().filter(|heard| context.timing.run.contains(*heard))?;
        silent(context, &others, host, agent, heard)
    });
    let silent = Vec::from_iter(silent);
    match behind_one_switch(context, &silent) {
        Some(switch) => candidates.push(switch),
        None => candidates.extend(silent.iter().map(|host| stayed_down(context, host, silent.len()))),
    }
    candidates
}

/// Whether a lost server may explain the agent's silence. One that fell silent with that server may know no other.
fn may_be_unheard(case: &Case, agent: &Reporter) -> bool {
    let explains = |lost: Time, heard: Time| heard <= lost + LOSS_NOTED_WITHIN || case.now - heard < AGENTS_TURN_WITHIN;
    let mut losses = case.servers_lost_at.iter().filter(|lost| agent.is_reporting(**lost));
    agent.last_heard().is_some_and(|heard| losses.any(|lost| explains(*lost, heard)))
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

/// What the silence of a host is weighed against. It is gathered once, since thousands may fall silent together.
struct Surroundings<'c> {
    links: HashMap<&'c str, Vec<&'c PathLink<'c>>>,
    /// When any agent last reported.
    last_heard: Option<Time>,
    /// The short names of the hosts on which a process printed an error, or whose exit its launcher reports.
    speakers: HashSet<String>,
}

impl<'c> Surroundings<'c> {
    fn of(context: &'c RuleContext) -> Surroundings<'c> {
        let of_processes = context.case.log.errors.iter().filter(|error| {
            !error.outlived && error.fault != Fault::HostLost && (error.rank.is_some() || error.pid.is_some())
        });
        let speakers = of_processes
            .filter_map(|error| error.host.as_deref().or_else(|| Some(context.members.of_rank(error.rank?)?.host)));
        Surroundings {
            links: by_host(context.links()),
            last_heard: context.case.seen.reporters.values().filter_map(Reporter::last_heard).max(),
            speakers: speakers.map(short_name).collect(),
        }
    }
}

fn by_host<'c>(links: impl Iterator<Item = &'c PathLink<'c>>) -> HashMap<&'c str, Vec<&'c PathLink<'c>>> {
    let mut by_host: HashMap<_, Vec<_>> = HashMap::new();
    for (host, link) in links.filter_map(|link| Some((link.link.host()?, link))) {
        by_host.entry(host).or_default().push(link);
    }
    by_host
}

fn silent<'c>(
    context: &RuleContext,
    others: &Surroundings<'c>,
    host: &'c str,
    agent: &Reporter,
    heard: Time,
) -> Option<Silent<'c>> {
    let links = || others.links.get(host).into_iter().flatten().copied();
    let link = links().find(|link| link.then.host_off.iter().any(|off| off.from >= heard));
    let began = Span::new(heard, heard + agent.interval());
    // An agent that saw its own link fail may have lost its way to the server. One that stopped long before, or while
    // no other agent reported either, says nothing of its host.
    let has_failed = |link: &PathLink| !link.then.down_events.is_empty() || link.then.exceeds_error_threshold();
    let is_alone = others.last_heard > Some(heard + agent.patience());
    // A process that printed an error was on a host that was up.
    let has_spoken = others.speakers.contains(&short_name(host));
    let tells =
        link.is_some() || began.overlaps(context.timing.cause) && is_alone && !has_spoken && !links().any(has_failed);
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
    let examined = LazyCell::new(|| by_host(context.examined.iter()));
    for host in silent {
        let links = examined.get(host.host).into_iter().flatten().copied();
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
