//! Code shared by the link rules.

use super::{AlertContext, Finding, Rule, Stage};
use crate::links::{Condition, HEALTH_WINDOW, Link};
use crate::model::{CLOCK_SLACK, MINUTE, Millis, Span, Verdict};
use crate::telemetry::{PortHistory, Reporter};
use crate::topology::NodeKind;

pub struct LinkState<'a> {
    pub link: &'a Link,
    pub condition: Condition,
    /// Each monitored port, with the index of its end and its agent or sweeper.
    pub watched: Vec<(usize, &'a PortHistory, &'a Reporter)>,
    /// The agents of the hosts at the link's ends.
    pub agents: Vec<&'a Reporter>,
    /// The longest reporting interval among the link's agents and sweepers.
    pub interval: Millis,
}

impl<'a> LinkState<'a> {
    pub fn of(context: &AlertContext<'a>, link: &'a Link) -> LinkState<'a> {
        let window = Span::at(context.now).widened(HEALTH_WINDOW, HEALTH_WINDOW);
        let watched: Vec<_> = link.watchers(context.seen).collect();
        let adapters = link.ends.iter().filter(|end| end.kind == NodeKind::Adapter);
        LinkState {
            link,
            condition: Condition::of(link, context.seen, window, context.thresholds),
            agents: adapters.filter_map(|end| context.seen.reporters.get(end.end.node.as_str())).collect(),
            interval: watched.iter().map(|(.., watcher)| super::interval(watcher)).max().unwrap_or(0),
            watched,
        }
    }

    /// When the link last went down, according to the source that timed it most precisely.
    pub fn last_link_down(&self) -> Option<Span> {
        let spans = || self.condition.down_events.iter().rev().map(|went_down| went_down.span);
        let last = spans().max_by_key(|span| span.from)?.widened(CLOCK_SLACK, 0);
        spans().filter(|span| span.overlaps(last)).min_by_key(|span| span.length())
    }

    pub fn stage_of_link_down(&self, context: &AlertContext, went_down: Span) -> Stage {
        let settings = &context.rules.link_down;
        if self.link.host().is_some() && self.agents.is_empty() && context.now - went_down.to < settings.without_agent.0
        {
            return Stage::KeepOpen;
        }
        context.stage_after(went_down, settings.wait.0, &self.agents)
    }

    /// Whether a restart could explain the link's going down at `onset`: its host has no agent, has not been away for
    /// longer than a restart takes, and has no other link that stayed up.
    pub fn may_be_restart(&self, context: &AlertContext, onset: Span) -> bool {
        // A switch's port with no known neighbour most often leads to a host.
        let is_to_unknown_node = matches!(&self.link.ends[..], [only] if only.is_polled());
        let Some(host) = self.link.host().filter(|_| self.agents.is_empty()) else { return is_to_unknown_node };
        let is_overdue = context.now - onset.to >= context.rules.agents_silent.reboot.0;
        let around = Span::new(onset.from - MINUTE, context.now.max(onset.from));
        let stayed_up = |link: &Link| {
            let condition = Condition::of(link, context.seen, around, context.thresholds);
            let was_read_since = condition.watched.iter().any(|watched| watched.to >= onset.to + MINUTE);
            was_read_since
                && condition.down.is_empty()
                && condition.down_events.is_empty()
                && link.missing_since.is_none()
        };
        let mut others = context.fabric.links_of_host(host).iter().map(|index| &context.fabric.links[*index]);
        !is_overdue && !others.any(stayed_up)
    }

    /// The summary is the link's name followed by `what`.
    pub fn finding(&self, rule: Rule, onset: Span, what: &str) -> Finding {
        let (link, id) = (self.link, self.link.id.to_string());
        let mut finding = Finding::new(rule, &id, onset, format!("Link {} {what}", link.name()));
        if let Some(host) = link.ends[0].host() {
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
