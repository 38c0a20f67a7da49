//! When a link's host was off or starting. A restart takes links down and up, which is not a link fault.

use crate::links::Link;
use crate::model::{MINUTE, Millis, SECOND, Signal, Span, Spans, Time};
use crate::telemetry::reporter::BOOTING;
use crate::telemetry::{Observations, PortHistory, Reporter};
use crate::topology::NodeKind;

/// A host that stops may take its ports down this long before its agent's last report.
const STOPPING: Millis = 30 * SECOND;
/// A host may take its ports down this long after that report. The subnet manager may also take this long to bring a
/// port back.
const SETTLING: Millis = 5 * MINUTE;
const NEVER: Time = Time(i64::MAX);

/// A host on a link, with what it and others saw there.
struct Host<'a> {
    agent: Option<&'a Reporter>,
    /// The host's port as its own agent reads it.
    own: Option<&'a PortHistory>,
    /// The host's port from every watcher.
    adapter: Vec<&'a PortHistory>,
    /// Both ends of the link, from every watcher but the host's agent.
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

/// When the link's hosts were off, judged from the readings alone and without the current time.
pub(super) fn host_off(link: &Link, seen: &Observations) -> Spans {
    let mut off = Spans::default();
    for host in hosts(link, seen) {
        off.extend(host.agent.iter().flat_map(|agent| agent.restarts()).map(|restart| host.until_back_up(restart)));
        off.extend(host.unwatched_restarts());
        off.extend(host.vanished());
    }
    off
}

/// [`host_off`], plus the hosts whose agents saw their port go down and have been silent since.
pub(super) fn host_off_at(link: &Link, seen: &Observations, now: Time) -> Spans {
    let mut off = host_off(link, seen);
    off.extend(hosts(link, seen).filter_map(|host| host.shut_down(now)));
    off
}

impl Host<'_> {
    /// Extends a restart until every watcher has seen the link up again, which each does at its own next reading.
    fn until_back_up(&self, restart: Span) -> Span {
        let back_up = |port: &&PortHistory| {
            let mut versions = port.versions_in(Span::new(restart.to, NEVER));
            versions.find(|(_, version)| version.info.state.is_up()).map_or(NEVER, |(held, _)| held.from)
        };
        let last = self.own.iter().chain(&self.others).map(back_up).max().unwrap_or(NEVER);
        Span::new(self.off_since(restart), last.min(restart.to + SETTLING))
    }

    /// If readings were lost, the host may have kept running until just before it booted.
    fn off_since(&self, restart: Span) -> Time {
        if !self.agent.is_some_and(|agent| agent.lost_readings().any(|lost| lost.overlaps(restart))) {
            return restart.from - STOPPING;
        }
        let was_stopping =
            self.own.and_then(|port| port.version_at(restart.from)).is_some_and(|last| !last.info.state.is_up());
        // If the agent's last report shows its port not up, the host was already stopping.
        if was_stopping { restart.from - STOPPING } else { (restart.from + 1).max(restart.to - BOOTING) }
    }

    /// Restarts that no agent reported. The sign of one is that the adapter's counters were reset.
    fn unwatched_restarts(&self) -> impl Iterator<Item = Span> {
        let is_unwatched = |reset: &&Span| {
            self.agent.is_none_or(|agent| agent.coverage.within(reset.widened(SETTLING, 0)).next().is_none())
        };
        let resets = self.adapter.iter().flat_map(|port| &port.resets);
        resets.filter(is_unwatched).map(|reset| reset.widened(SETTLING, SETTLING))
    }

    /// When the host was off, if its agent went silent with the port up and another watcher then saw the link go down.
    fn vanished(&self) -> Option<Span> {
        let last_heard = self.agent?.last_heard()?;
        self.own?.versions.last().filter(|version| !version.info.state.is_down())?;
        let down_at = self
            .others
            .iter()
            .filter_map(|port| first_down_after(port, last_heard))
            .min_by_key(|down_event| down_event.to)?;
        (down_at.from <= last_heard + SETTLING).then(|| Span::new(last_heard + 1, self.booted_by(down_at.to)))
    }

    fn shut_down(&self, now: Time) -> Option<Span> {
        let last_heard = self.agent.filter(|agent| !agent.is_reporting(now))?.last_heard()?;
        let own = self.own.filter(|port| port.was_ever_up)?;
        let down_at = own.versions.iter().rev().take_while(|version| !version.info.state.is_up()).last()?.time;
        (down_at >= last_heard - STOPPING)
            .then(|| Span::new(last_heard - STOPPING, self.booted_by(last_heard + SETTLING)))
    }

    /// When the host must have finished booting. A link that is up again is not excused for ever by a silent agent.
    fn booted_by(&self, down_at: Time) -> Time {
        let versions = self.others.iter().flat_map(|port| port.versions_in(Span::new(down_at, NEVER)));
        let first_up = versions.filter(|(_, version)| version.info.state.is_up()).map(|(held, _)| held.from).min();
        first_up.map_or(NEVER, |time| time + BOOTING)
    }
}

fn first_down_after(port: &PortHistory, time: Time) -> Option<Span> {
    let after = Span::new(time + 1, NEVER);
    let counted = port.rises_in(after).find(|rise| rise.counter.signal() == Signal::LinkDowns).map(|rise| rise.span);
    let down = port.versions.iter().position(|version| version.time > time && version.info.state.is_down());
    // With no earlier version, the port may have been down all along.
    let seen = down.map(|at| Span::new(if at == 0 { time } else { port.versions[at].time }, port.versions[at].time));
    counted.into_iter().chain(seen).min_by_key(|down_event| down_event.from)
}
