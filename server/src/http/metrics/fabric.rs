//! The series of links and of hosts.

use std::collections::BTreeMap;

use fabricwatch_core::links::{LinkHealth, LinkIndex, RankedLinks};
use fabricwatch_core::model::{Health, SourceState};
use fabricwatch_core::telemetry::Reporter;

use super::text::{Family, Labels, simulated};
use crate::services::App;
use crate::services::overview::Hosts;
use crate::settings::metrics::Ports;

pub(super) fn links(ranked: &RankedLinks, ports: Ports) -> [Family; 4] {
    let count = |test: &dyn Fn(&LinkHealth) -> bool| ranked.links.iter().filter(|(_, it)| test(it)).count() as f64;
    let by_health = Health::ALL.map(|it| (Labels::new(&[("health", it.as_str())]), count(&|link| link.health == it)));
    let series = |(index, judged): &(LinkIndex, LinkHealth)| {
        let link = &ranked.fabric.links[*index];
        let (name, id, health) = (link.name(), link.id.to_string(), judged.health.as_str());
        (Labels::new(&[("link", &name), ("id", &id), ("health", health), simulated(link.simulated)]), 1.0)
    };
    let faulty = ranked.links.iter().filter(|(_, judged)| judged.is_faulty());
    let chosen = ranked.links.iter().filter(|(index, judged)| match ports {
        Ports::All => true,
        Ports::Hosts => ranked.fabric.links[*index].host().is_some(),
        Ports::Faulty => judged.is_faulty(),
        Ports::None => false,
    });
    [
        Family::new("links", "Links by their health.", by_health),
        Family::single(
            "links_blind",
            "Links with a saturated error counter.",
            count(&|link| link.has_saturated_counter),
        ),
        Family::new("link_faulty", "1 for each link that is down or degraded.", faulty.map(series)),
        Family::new("link_health", "1 for each link, under its present health.", chosen.map(series)),
    ]
}

pub(super) fn paused_ports(app: &App) -> Family {
    let count = app.cache.read().pause_storms.count_at(app.clock.now());
    Family::single("ports_paused", "Ethernet ports that are paused for half of the time or more.", count as f64)
}

pub(super) fn hosts(app: &App, ranked: &RankedLinks) -> [Family; 6] {
    let (live, now) = (app.cache.read(), app.clock.now());
    let retired = live.retired_hosts(now);
    let links = ranked.links.iter().map(|(index, _)| &ranked.fabric.links[*index]);
    let hosts = Hosts::of(links, &live.seen, now, |host| !retired.contains(host));
    let agents = || live.seen.reporters.iter().filter(|(host, it)| !it.is_backfilled() && !retired.contains(&***host));
    let of_host = |host: &str| {
        Labels::new(&[("host", host), simulated(live.seen.reporters.get(host).is_some_and(|agent| agent.simulated))])
    };
    let states = [("reporting", hosts.reporting), ("silent", hosts.silent.len()), ("no_agent", hosts.no_agent.len())];
    let states = states.map(|(state, count)| (Labels::new(&[("state", state)]), count as f64));
    let up = agents().map(|(host, agent)| (of_host(host), f64::from(agent.is_reporting(now))));
    let mut sources: BTreeMap<(&str, &str), f64> = BTreeMap::new();
    for (_, agent) in agents().filter(|(_, agent)| agent.is_reporting(now)) {
        for source in agent.versions.last().iter().flat_map(|(_, info)| &info.sources) {
            *sources.entry((&source.name, source.state.as_str())).or_default() += 1.0;
        }
    }
    let sources = sources.into_iter().map(|(it, count)| (Labels::new(&[("source", it.0), ("state", it.1)]), count));
    let sweeps = agents().filter(|(_, agent)| agent.sweeps());
    let sweeps = sweeps.map(|(host, agent)| (of_host(host), f64::from(agent.is_reporting(now) && !is_failing(agent))));
    let events = live.event_counts.iter();
    let events =
        events.map(|((host, kind), count)| (of_host(host).and(&[("event", &kind.to_string())]), *count as f64));
    let simulated = agents().filter(|(_, agent)| agent.simulated).count() as f64;
    [
        Family::new("hosts", "Known hosts, by whether an agent reports on them.", states),
        Family::single("agents_simulated", "Agents whose readings are simulated.", simulated),
        Family::new("agent_up", "Whether a host's agent is reporting.", up),
        Family::new("agent_sources", "Reporting agents, by the state of each of their sources.", sources),
        Family::new("sweep_up", "Whether a sweeper is reporting and can read its subnet.", sweeps),
        Family::new("async_events_total", "Asynchronous verbs events since this server started.", events),
    ]
}

fn is_failing(agent: &Reporter) -> bool {
    let mut sources = agent.versions.last().into_iter().flat_map(|(_, info)| &info.sources);
    sources.any(|source| source.state == SourceState::Failing)
}
