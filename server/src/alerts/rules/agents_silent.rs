//! Agents have stopped reporting, for longer or in greater numbers than restarts explain.

use std::num::NonZeroUsize;

use fabricwatch_core::fabric::{Condition, Reporter};
use fabricwatch_core::model::{DAY, MINUTE, Millis, Span, Time};

use super::{Finding, Rule, Sight, Stage};
use crate::config::Length;

/// A host that has been away for longer is no news to a server that starts.
const LONG_GONE: Millis = DAY;

settings! {
    Warning,
    quiet: 2 * MINUTE,
    /// In an outage.
    after: Length = Length(MINUTE),
    /// Otherwise: the longest that a host takes to restart.
    reboot: Length = Length(15 * MINUTE),
    /// The fewest silent agents that can be an outage.
    hosts: NonZeroUsize = const { NonZeroUsize::new(3).unwrap() },
}

pub fn find(sight: &Sight) -> Vec<Finding> {
    let (settings, now) = (&sight.rules.agents_silent, sight.now);
    let agents =
        sight.seen.reporters.iter().filter(|(host, it)| !it.sweeps() && !sight.retired_hosts.contains(&***host));
    let (mut reporting, mut silent) = (0, Vec::new());
    for (host, agent) in agents {
        match agent.last_heard() {
            Some(_) if agent.is_reporting(now) => reporting += 1,
            Some(heard) => silent.push((&**host, agent, heard)),
            None => {}
        }
    }
    let has_lasted = |heard: Time, length: Length| now - heard.max(sight.listening_since) >= length.0;
    // Those that have been away for longer than a restart takes make no outage of the next one.
    let lately =
        || silent.iter().filter(|(.., heard)| has_lasted(*heard, settings.after) && now - *heard < settings.reboot.0);
    let is_outage = lately().count() >= settings.hosts.get().max(reporting)
        || lately()
            .filter(|(host, _, heard)| is_seen_running(sight, host, *heard))
            .nth(settings.hosts.get() - 1)
            .is_some();
    let finding = |&(host, agent, heard): &(&str, &Reporter, Time)| {
        let stage = match now - heard {
            length if length > LONG_GONE.max(settings.reboot.0.saturating_mul(2)) => Stage::Holding,
            _ if has_lasted(heard, settings.reboot) || is_outage && has_lasted(heard, settings.after) => Stage::Ripe,
            _ => Stage::Waiting,
        };
        let summary = format!("The agent on {host} has been silent since {}", heard.time_of_day());
        let onset = Span::at(heard).widened(0, super::interval(agent));
        let finding = Finding::new(Rule::AgentsSilent, host, onset, summary).on_host(host);
        Finding { stage, last_seen: now, simulated: agent.simulated, ..finding }
    };
    silent.iter().map(finding).collect()
}

/// A sweep has seen one of its links stay up, which a restart would not have let it.
fn is_seen_running(sight: &Sight, host: &str, heard: Time) -> bool {
    sight.fabric.links_of_host(host).iter().map(|index| &sight.fabric.links[*index]).any(|link| {
        let mut watchers = link.watchers(sight.seen);
        watchers.any(|(.., watcher)| watcher.last_heard() > Some(heard + sight.rules.agents_silent.after.0 / 2)) && {
            let since = Condition::of(link, sight.seen, Span::new(heard, sight.now), sight.thresholds);
            since.down.is_empty() && since.falls.is_empty() && since.host_off.iter().all(|off| off.to < heard)
        }
    })
}
