//! Agents have stopped reporting, for longer or in greater numbers than restarts explain.

use std::num::NonZeroUsize;

use super::{AlertContext, Finding, Rule, SHORTEST_OUTAGE, Stage};
use crate::links::Condition;
use crate::model::{DAY, Length, MINUTE, Millis, Span, Time};
use crate::telemetry::Reporter;

/// A host that has been silent for longer than this opens no new incident.
const LONG_GONE: Millis = DAY;

settings! {
    Warning,
    quiet: 2 * MINUTE,
    /// How long an agent may be silent during an outage.
    after: Length = Length(MINUTE),
    /// How long an agent may be silent otherwise: the longest that a host takes to restart.
    reboot: Length = Length(15 * MINUTE),
    /// The fewest silent agents that can be an outage.
    hosts: NonZeroUsize = const { NonZeroUsize::new(3).unwrap() },
}

pub fn find(context: &AlertContext) -> Vec<Finding> {
    let (settings, now) = (&context.rules.agents_silent, context.now);
    let agents =
        context.seen.reporters.iter().filter(|(host, it)| !it.sweeps() && !context.retired_hosts.contains(&***host));
    let (mut reporting, mut silent) = (0, Vec::new());
    for (host, agent) in agents {
        match agent.last_heard() {
            Some(_) if agent.is_reporting(now) => reporting += 1,
            Some(heard) => silent.push((&**host, agent, heard)),
            None => {}
        }
    }
    let has_lasted = |heard: Time, length: Length| {
        let (since, listening) = (heard.max(context.served_since), context.listening_since);
        // A pause that is too short to count as an outage may explain a silence that began just before it.
        let is_older = listening - since >= SHORTEST_OUTAGE.saturating_add(settings.after.0);
        now - since >= length.0 && (is_older || now - listening >= settings.after.0.min(length.0))
    };
    // Agents that have been silent for longer than a reboot do not count towards a new outage.
    let lately =
        || silent.iter().filter(|(.., heard)| has_lasted(*heard, settings.after) && now - *heard < settings.reboot.0);
    let is_outage = lately().count() >= settings.hosts.get().max(reporting)
        || lately()
            .filter(|(host, _, heard)| is_seen_running(context, host, *heard))
            .nth(settings.hosts.get() - 1)
            .is_some();
    let finding = |&(host, agent, heard): &(&str, &Reporter, Time)| {
        let stage = match now - heard {
            length if length > LONG_GONE.max(settings.reboot.0.saturating_mul(2)) => Stage::KeepOpen,
            _ if has_lasted(heard, settings.reboot) || is_outage && has_lasted(heard, settings.after) => {
                Stage::Confirmed
            }
            _ => Stage::Waiting,
        };
        let summary = format!("The agent on {host} has been silent since {}", heard.time_of_day());
        let onset = Span::at(heard).widened(0, super::interval(agent));
        let finding = Finding::new(Rule::AgentsSilent, host, onset, summary).on_host(host);
        Finding { stage, last_seen: now, simulated: agent.simulated, ..finding }
    };
    silent.iter().map(finding).collect()
}

/// Whether a sweep saw one of the host's links stay up, which rules out a restart.
fn is_seen_running(context: &AlertContext, host: &str, heard: Time) -> bool {
    context.fabric.links_of_host(host).iter().map(|index| &context.fabric.links[*index]).any(|link| {
        let mut watchers = link.watchers(context.seen);
        watchers.any(|(.., watcher)| watcher.last_heard() > Some(heard + context.rules.agents_silent.after.0 / 2)) && {
            let since = Condition::of(link, context.seen, Span::new(heard, context.now), context.thresholds);
            since.down.is_empty() && since.down_events.is_empty() && since.host_off.iter().all(|off| off.to < heard)
        }
    })
}
