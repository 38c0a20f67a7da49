//! When a link's host was off or starting. It takes its links down and up, which is no fault of theirs.

use super::reporter::BOOTING;
use super::{Link, NodeKind, Observations, PortHistory, Reporter};
use crate::model::{MINUTE, Millis, SECOND, Signal, Span, Spans, Time};

/// A host that stops may take its ports down this long before its agent's last report.
const STOPPING: Millis = 30 * SECOND;
/// Or this long after it. It is also how long the subnet manager may take to bring a port back.
const SETTLING: Millis = 5 * MINUTE;
const NEVER: Time = Time(i64::MAX);

/// A host on a link, with what it and others saw there.
struct Host<'a> {
    agent: Option<&'a Reporter>,
    /// As its agent reads it.
    own: Option<&'a PortHistory>,
    /// Its port as anyone reads it.
    adapter: Vec<&'a PortHistory>,
    /// Both ends, as read by anyone but its agent.
    others: Vec<&'a PortHistory>,
}

fn hosts<'a>(link: &'a Link, seen: &'a Observations) -> impl Iterator<Item = Host<'a>> {
    link.ends.iter().filter(|end| end.kind == NodeKind::Adapter).map(move |end| {
        let is_own = |port: &&PortHistory| *port.reporter == *end.end.node;
        let adapter: Vec<_> = end.ports(seen).collect();
        let all = link.ends.iter().flat_map(|end| end.ports(seen));
        let (own, others) = (adapter.iter().copied().find(is_own), all.filter(|port| !is_own(port)).collect());
        Host { agent: seen.reporters.get(end.end.node.as_str()), own, adapter, others }
    })
}

/// As far as the readings alone tell.
pub(super) fn host_off(link: &Link, seen: &Observations) -> Spans {
    let mut off = Spans::default();
    for host in hosts(link, seen) {
        off.extend(host.agent.iter().flat_map(|agent| agent.restarts()).map(|restart| host.until_back_up(restart)));
        off.extend(host.unwatched_restarts());
        off.extend(host.vanished());
    }
    off
}

/// Adds the hosts whose agents saw their port go down, and have been silent since.
pub(super) fn host_off_at(link: &Link, seen: &Observations, now: Time) -> Spans {
    let mut off = host_off(link, seen);
    off.extend(hosts(link, seen).filter_map(|host| host.shut_down(now)));
    off
}

impl Host<'_> {
    /// Each watcher learns at its own next reading that the link is back.
    fn until_back_up(&self, restart: Span) -> Span {
        let back_up = |port: &&PortHistory| {
            let mut versions = port.versions_in(Span::new(restart.to, NEVER));
            versions.find(|(_, version)| version.info.state.is_up()).map_or(NEVER, |(held, _)| held.from)
        };
        let last = self.own.iter().chain(&self.others).map(back_up).max().unwrap_or(NEVER);
        Span::new(self.off_since(restart), last.min(restart.to + SETTLING))
    }

    /// Where readings were lost, the host may have run on unheard until just before it booted.
    fn off_since(&self, restart: Span) -> Time {
        if !self.agent.is_some_and(|agent| agent.lost_readings().any(|lost| lost.overlaps(restart))) {
            return restart.from - STOPPING;
        }
        let was_stopping =
            self.own.and_then(|port| port.version_at(restart.from)).is_some_and(|last| !last.info.state.is_up());
        // An agent that delivered the news of its own port's fall was not cut off by that fall.
        if was_stopping { restart.from - STOPPING } else { (restart.from + 1).max(restart.to - BOOTING) }
    }

    /// With no agent to tell of a boot, the sign of one is an adapter whose counters start again.
    fn unwatched_restarts(&self) -> impl Iterator<Item = Span> {
        let is_unwatched = |reset: &&Span| {
            self.agent.is_none_or(|agent| agent.coverage.within(reset.widened(SETTLING, 0)).next().is_none())
        };
        let resets = self.adapter.iter().flat_map(|port| &port.resets);
        resets.filter(is_unwatched).map(|reset| reset.widened(SETTLING, SETTLING))
    }

    /// The agent fell silent with its port up, and then the link was seen to fall.
    fn vanished(&self) -> Option<Span> {
        let last_heard = self.agent?.last_heard()?;
        self.own?.versions.last().filter(|version| !version.info.state.is_down())?;
        let fell =
            self.others.iter().filter_map(|port| first_fall_after(port, last_heard)).min_by_key(|fall| fall.to)?;
        (fell.from <= last_heard + SETTLING).then(|| Span::new(last_heard + 1, self.booted_by(fell.to)))
    }

    fn shut_down(&self, now: Time) -> Option<Span> {
        let last_heard = self.agent.filter(|agent| !agent.is_reporting(now))?.last_heard()?;
        let own = self.own.filter(|port| port.was_ever_up)?;
        let fell = own.versions.iter().rev().take_while(|version| !version.info.state.is_up()).last()?.time;
        (fell >= last_heard - STOPPING).then(|| Span::new(last_heard - STOPPING, self.booted_by(last_heard + SETTLING)))
    }

    /// A link that is back while its agent stays silent must not be excused for ever.
    fn booted_by(&self, fell: Time) -> Time {
        let versions = self.others.iter().flat_map(|port| port.versions_in(Span::new(fell, NEVER)));
        let first_up = versions.filter(|(_, version)| version.info.state.is_up()).map(|(held, _)| held.from).min();
        first_up.map_or(NEVER, |time| time + BOOTING)
    }
}

fn first_fall_after(port: &PortHistory, time: Time) -> Option<Span> {
    let after = Span::new(time + 1, NEVER);
    let counted = port.rises_in(after).find(|rise| rise.counter.signal() == Signal::LinkDowns).map(|rise| rise.span);
    let down = port.versions.iter().position(|version| version.time > time && version.info.state.is_down());
    // With nothing known from before, it may have been down all along.
    let seen = down.map(|at| Span::new(if at == 0 { time } else { port.versions[at].time }, port.versions[at].time));
    counted.into_iter().chain(seen).min_by_key(|fall| fall.from)
}
