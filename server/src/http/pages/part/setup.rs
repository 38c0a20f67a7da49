//! The current setup of a link, host or switch: unusual settings, saturated counters and data sources.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_core::links::{Link, LinkEnd, differences};
use fabricwatch_core::model::{Counter, End, HostInfo, LinkLayer, Time, describe_duration};
use fabricwatch_core::telemetry::{Observations, PortId};
use fabricwatch_core::topology::NodeKind;
use fabricwatch_core::verdict::shell;
use fabricwatch_web::{PortAddress, SaturatedCounters, Watcher};

use super::{LinkSelection, Subject};
use crate::state::Live;

fn info<'a>(seen: &'a Observations, host: &str) -> Option<&'a HostInfo> {
    Some(&seen.reporters.get(host)?.versions.last()?.1)
}

pub fn host_facts(seen: &Observations, host: &str) -> Vec<(&'static str, String)> {
    let ports =
        || seen.ports_of(host).filter_map(|(_, port)| Some(&port.versions.last()?.info)).filter(|info| !info.gone);
    let listed = |texts: BTreeSet<String>| texts.into_iter().collect::<Vec<_>>().join(", ");
    let agent = info(seen, host);
    let facts = [
        ("Adapters", listed(ports().filter_map(|port| port.model.clone()).collect())),
        ("Firmware", listed(ports().filter_map(|port| port.firmware.clone()).collect())),
        ("Kernel", agent.and_then(|agent| agent.kernel.clone()).unwrap_or_default()),
        ("Agent", agent.map(|agent| agent.agent_version.clone()).unwrap_or_default()),
        ("Reports every", agent.map(|agent| describe_duration(agent.interval_ms)).unwrap_or_default()),
    ];
    facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

/// The LID and GUID of a link's ends or a host's ports. A switch has one of each, among its facts.
pub(super) fn addresses(seen: &Observations, selection: &LinkSelection, subject: &Subject) -> Vec<PortAddress> {
    let address = |link: &Link, end: &LinkEnd| {
        let reported = end.ports(seen).find_map(|port| port.versions.last()?.info.guid);
        // On Ethernet a node's id is generated from its name.
        let guid = end.node.filter(|_| link.subnet.is_some()).or(reported);
        let port = selection.fabric.end_label(end);
        (guid.is_some() || end.lid.is_some()).then_some(PortAddress { port, lid: end.lid, guid })
    };
    let links = selection.links().filter(|_| !matches!(subject, Subject::Switch(_)));
    let ends = links.flat_map(|link| link.ends.iter().map(move |end| (link, end)));
    ends.filter(|(_, end)| subject.has(end)).filter_map(|(link, end)| address(link, end)).collect()
}

/// The unusual settings, each with the link or host that has it.
pub(super) fn unusual(live: &Live, selection: &LinkSelection, subject: &Subject, now: Time) -> Vec<(String, String)> {
    let own: BTreeSet<Vec<End>> = selection.links().map(|link| link.public_ends()).collect();
    let all = differences(live.expectations.baseline.as_ref(), &selection.fabric, &live.seen, now);
    let of_links = all.into_iter().filter(|it| own.contains(&it.ends)).map(|it| (End::join(&it.ends), it.text));
    let of_host = match subject {
        Subject::Host(host) => odd_kernel(&live.seen, host).map(|text| (host.clone(), text)),
        _ => None,
    };
    of_links.chain(of_host).collect()
}

/// Reports the host's kernel if at least two other hosts, and three quarters of them, share a different one.
fn odd_kernel(seen: &Observations, host: &str) -> Option<String> {
    let own = info(seen, host)?.kernel.as_deref()?;
    let mut others: BTreeMap<&str, usize> = BTreeMap::new();
    let kernels =
        seen.reporters.keys().filter(|name| ***name != *host).filter_map(|name| info(seen, name)?.kernel.as_deref());
    kernels.for_each(|kernel| *others.entry(kernel).or_default() += 1);
    let total: usize = others.values().sum();
    let (usual, _) =
        others.into_iter().find(|(kernel, count)| *kernel != own && *count >= 2 && count * 4 >= total * 3)?;
    Some(format!("its kernel is {own} where other hosts have {usual}"))
}

pub fn saturated_counters(live: &Live, selection: &LinkSelection) -> Vec<SaturatedCounters> {
    let mut by_place: BTreeMap<String, SaturatedCounters> = BTreeMap::new();
    // If an agent and a sweeper both see a port, prefer the agent: it knows which host to run the command on.
    let in_order = selection.links().flat_map(|link| &link.ends).flat_map(|end| &end.watchers).chain(&selection.ports);
    for saturated in in_order.filter_map(|id| saturated_at(live, selection, *id)) {
        by_place.entry(saturated.place.clone()).or_insert(saturated);
    }
    by_place.into_values().collect()
}

fn saturated_at(live: &Live, selection: &LinkSelection, id: PortId) -> Option<SaturatedCounters> {
    let port = live.seen.ports.get(&id)?;
    let info = &port.versions.last().filter(|version| !version.info.gone)?.info;
    let full: Vec<_> = live.latest.get(&id)?.values().filter(|(counter, value)| counter.is_saturated(*value)).collect();
    let mask = Counter::reset_mask(full.iter().map(|(counter, _)| *counter));
    let (number, lid) = (port.name.port, info.lid.or_else(|| selection.end_of(id)?.lid));
    let target = lid.map(|lid| format!(" {lid} {number} {mask:#x}"));
    let command = if mask == 0 || info.link_layer == LinkLayer::Ethernet {
        None
    } else if live.seen.reporters.get(&port.reporter)?.sweeps() {
        target.map(|target| format!("perfquery -R{target}"))
    } else {
        let local =
            format!("perfquery -R -C {} -P {number}{}", shell::word(&port.name.device), target.unwrap_or_default());
        Some(shell::on_host(&port.reporter, &local))
    };
    let counters = full.iter().map(|(counter, value)| (counter.name(), *value)).collect();
    (!full.is_empty()).then(|| SaturatedCounters { place: selection.name_of(id), counters, command })
}

/// The agents and sweepers that read the subject's ports, and any of its hosts that has no agent.
pub(super) fn sources(seen: &Observations, selection: &LinkSelection, subject: &Subject, now: Time) -> Vec<Watcher> {
    let ends = || selection.links().flat_map(|link| &link.ends).filter(|end| subject.has(end));
    let mut names: BTreeSet<&str> = ends().flat_map(|end| end.ports(seen)).map(|port| &*port.reporter).collect();
    names.retain(|name| !seen.reporters.get(*name).is_some_and(|it| it.is_backfilled()));
    names.extend(ends().filter(|end| end.kind == NodeKind::Adapter).map(|end| &*end.end.node));
    if let Subject::Host(host) = subject {
        names.insert(host);
    }
    let watcher = |name: &str| {
        let agent = seen.reporters.get(name);
        Watcher {
            name: name.into(),
            sweeps: agent.is_some_and(|agent| agent.sweeps()),
            is_reporting: agent.is_some_and(|agent| agent.is_reporting(now)),
            last_heard: agent.and_then(|agent| agent.last_heard()),
            sources: info(seen, name).map(|info| info.sources.clone()).unwrap_or_default(),
        }
    };
    names.into_iter().map(watcher).collect()
}
