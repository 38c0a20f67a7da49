//! What a node may ask about itself: whether it is reporting, and how its links and adapters are.

use std::collections::BTreeMap;

use fabricwatch_core::links::{HEALTH_WINDOW, health};
use fabricwatch_core::model::{PortName, Span, Time};
use fabricwatch_core::telemetry::{FailureSign, Observations};
use fabricwatch_core::wire::{FailedAdapter, NodeStatus, PortStatus};

use crate::services::App;
use crate::settings::Config;

pub fn of(app: &App, name: &str) -> NodeStatus {
    let (live, now, config) = (app.cache.read(), app.clock.now(), app.config());
    let fabric = live.fabric(now);
    let host = fabric.hosts.resolve(name).unwrap_or(name);
    let reporting = live.seen.reporters.get(host).is_some_and(|agent| agent.is_reporting(now));
    let (mut ports, mut bonds) = (Vec::new(), BTreeMap::new());
    let links = fabric.links_of_host(host).iter().map(|index| &fabric.links[*index]);
    for link in links.filter(|link| !link.simulated && !link.remarks.retired) {
        let judged = health(link, &live.seen, now, &config.thresholds);
        // With no watcher left, a link keeps the speed that it last had, which may since have been fixed.
        let is_watched = link.watchers(&live.seen).any(|(.., watcher)| watcher.is_reporting(now));
        let unfit = is_watched && judged.is_unfit_for_jobs(link, &config.thresholds);
        for end in link.ends.iter().map(|at| &at.end).filter(|end| end.node == host) {
            let Some(mut name) = end.device.clone().map(|device| PortName::new(device, end.port)) else { continue };
            if let Some(member) = &end.port_name {
                let best = bonds.entry(std::mem::replace(&mut name, PortName::new(member, 1))).or_insert(judged.health);
                *best = judged.health.max(*best);
            }
            ports.push(PortStatus { name, health: judged.health, reasons: judged.reasons.clone(), unfit });
        }
    }
    // A bond's RDMA port is in use too, and is as good as its best member.
    ports.extend(bonds.into_iter().map(|(name, health)| PortStatus {
        name,
        health,
        reasons: Vec::new(),
        unfit: false,
    }));
    NodeStatus { reporting, ports, failed_adapters: failed_adapters(&live.seen, host, &config, now) }
}

/// What `AdapterFatal` alerts on. It counts for longer here, so that a check every few minutes cannot miss it.
fn failed_adapters(seen: &Observations, host: &str, config: &Config, now: Time) -> Vec<FailedAdapter> {
    let rule = &config.rules.adapter_fatal;
    let Some(agent) = seen.reporters.get(host).filter(|agent| rule.enabled && !agent.simulated) else {
        return Vec::new();
    };
    // A restart resets the adapter, and is the usual fix.
    let from = agent.restarts().map(|restart| restart.from + 1).fold(now - HEALTH_WINDOW, Time::max);
    let failures = seen.adapter_failures(host, Span::new(from, from.max(now) + HEALTH_WINDOW), now).into_iter();
    let counted = failures.filter(|failure| rule.vanished || failure.sign != FailureSign::Absence);
    let latest: BTreeMap<_, _> = counted.map(|failure| (failure.adapter, failure.text)).collect();
    latest.into_iter().map(|(adapter, reason)| FailedAdapter { adapter, reason }).collect()
}
