//! What the rules about a link share.

use fabricwatch_core::fabric::{Condition, HEALTH_WINDOW, Link, NodeKind, PortHistory, Reporter};
use fabricwatch_core::model::{Millis, SECOND, Span, Verdict};

use super::{Finding, Rule, Sight, Stage};

/// By how much two hosts' clocks may differ.
pub const CLOCK_SLACK: Millis = 2 * SECOND;

pub struct LinkState<'a> {
    pub link: &'a Link,
    pub condition: Condition,
    /// Each port that is watched, with its end's position and its watcher.
    pub watched: Vec<(usize, &'a PortHistory, &'a Reporter)>,
    /// Those of the hosts at its ends.
    pub agents: Vec<&'a Reporter>,
    /// That of its slowest watcher.
    pub interval: Millis,
}

impl<'a> LinkState<'a> {
    pub fn of(sight: &Sight<'a>, link: &'a Link) -> LinkState<'a> {
        let window = Span::at(sight.now).widened(HEALTH_WINDOW, HEALTH_WINDOW);
        let watched: Vec<_> = link.watchers(sight.seen).collect();
        let adapters = link.ends.iter().filter(|end| end.kind == NodeKind::Adapter);
        LinkState {
            link,
            condition: Condition::of(link, sight.seen, window, sight.thresholds),
            agents: adapters.filter_map(|end| sight.seen.reporters.get(end.end.node.as_str())).collect(),
            interval: watched.iter().map(|(.., watcher)| super::interval(watcher)).max().unwrap_or(0),
            watched,
        }
    }

    /// By the witness that timed it best.
    pub fn last_fall(&self) -> Option<Span> {
        let spans = || self.condition.falls.iter().rev().map(|fall| fall.span);
        let last = spans().max_by_key(|span| span.from)?.widened(CLOCK_SLACK, 0);
        spans().filter(|span| span.overlaps(last)).min_by_key(|span| span.length())
    }

    pub fn stage_of_fall(&self, sight: &Sight, fall: Span) -> Stage {
        let settings = &sight.rules.link_down;
        if self.link.host().is_some() && self.agents.is_empty() && sight.now - fall.to < settings.without_agent.0 {
            return Stage::Holding;
        }
        sight.stage_after(fall, settings.wait.0, &self.agents)
    }

    /// `what` follows the link's name.
    pub fn finding(&self, rule: Rule, onset: Span, what: &str) -> Finding {
        let (link, id) = (self.link, self.link.id.to_string());
        let mut finding = Finding::new(rule, &id, onset, format!("Link {} {what}", link.name()));
        if let Some(host) = link.host() {
            finding = finding.on_host(host);
            finding.scope.exclude.insert(host.into());
        }
        finding.scope.switches.extend(link.switches().map(|(_, end)| end.end.node.clone()));
        finding.scope.links.insert(id.clone(), link.name());
        finding.scope.verdict = Some(Verdict::Fabric);
        finding.labels.push(("link", id));
        Finding { simulated: link.simulated, ..finding }
    }
}
