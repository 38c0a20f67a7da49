//! A longer memory of what is small and rare: error changes, events, attributes and coverage, but no processes.

use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::model::{DAY, Millis, Span, Time};
use fabricwatch_core::telemetry::{Observations, PortHistory, PortId, Reporter};
use fabricwatch_core::wire::Batch;
use fabricwatch_store::CacheLimits;

/// Thirty days, from the start of a heatmap's first column.
pub const HISTORY_LENGTH: Millis = 32 * DAY;

pub const CACHE_LIMITS: CacheLimits = CacheLimits { changes: 1_000_000, records: 100_000 };

#[derive(Default)]
pub struct Past {
    /// `seen` is complete from this time on.
    pub horizon: Time,
    pub seen: Arc<Observations>,
}

impl Past {
    /// `recent` must already hold the batch. A new port is shared with it until the port changes, and every version
    /// for good, since they are most of a port's memory.
    pub(super) fn add_batch(&mut self, host: &str, batch: &Batch, recent: &Observations) {
        let seen = Arc::make_mut(&mut self.seen);
        let described = batch.ports.iter().filter(|reading| reading.snapshot.is_some());
        let (known, new): (Vec<_>, Vec<_>) = described
            .map(|reading| PortId::of(host, &reading.device, reading.port))
            .partition(|port| seen.ports.contains_key(port));
        seen.add_batch(host, batch);
        seen.reporter_mut(host).processes = Vec::new();
        new.into_iter().for_each(|port| seen.ports.share(&recent.ports, port));
        for id in known {
            let version = recent.ports.get(&id).and_then(|it| it.versions.iter().rfind(|it| it.time == batch.time));
            if let Some((port, version)) = seen.ports.get_mut(&id).zip(version) {
                port.add_version(version.clone());
            }
        }
    }

    /// Evicts the oldest data until the rest fits in `room`, but keeps everything after `at_most`.
    pub fn evict_old(&mut self, now: Time, at_most: Time, room: CacheLimits) {
        self.horizon = self.horizon.max(now - HISTORY_LENGTH);
        loop {
            Arc::make_mut(&mut self.seen).forget_before(self.horizon);
            if self.horizon >= at_most || self.fits(room) {
                return;
            }
            self.horizon = at_most.min(self.horizon + (now - self.horizon) / 8 + 1);
        }
    }

    fn fits(&self, room: CacheLimits) -> bool {
        let of_ports = |count: fn(&PortHistory) -> usize| self.seen.ports.values().map(count).sum::<usize>();
        let of_hosts = |count: fn(&Reporter) -> usize| self.seen.reporters.values().map(count).sum::<usize>();
        let records = [
            of_ports(|port| port.versions.len().saturating_sub(1)),
            of_hosts(|host| host.versions.len().saturating_sub(1)),
            of_hosts(|host| host.events.len()),
            of_hosts(|host| host.kernel_lines.len()),
        ];
        of_ports(|port| port.rises.len() + port.resets.len()) <= room.changes
            && records.iter().all(|count| *count <= room.records)
    }
}

/// Copies the observations in this window, as the database would return them.
pub fn cut(seen: &Observations, window: Span) -> Observations {
    let mut ports = seen.ports.clone();
    let needs_cut = |port: &PortHistory| port.has_changes() || port.versions.iter().any(|it| it.time > window.to);
    ports.values_mut_if(needs_cut).for_each(|port| *port = cut_port(port, window));
    Observations {
        reporters: seen
            .reporters
            .iter()
            .map(|(name, host)| (name.clone(), cut_reporter(host, host.ports.clone(), window)))
            .collect(),
        ports,
    }
}

/// As [`cut`], for these ports and their reporters only.
pub fn cut_ports(seen: &Observations, ports: &BTreeSet<PortId>, window: Span) -> Observations {
    let mut part = Observations::default();
    for port in ports.iter().filter_map(|id| seen.ports.get(id)) {
        let reporter = || cut_reporter(&seen.reporters[&port.reporter], Vec::new(), window);
        part.reporters.get_or_insert_with(port.reporter.clone(), reporter).ports.push(port.id);
        part.ports.insert(port.id, cut_port(port, window));
    }
    part
}

fn cut_reporter(host: &Reporter, ports: Vec<PortId>, window: Span) -> Reporter {
    // Keep the end of the last coverage before the window: it says when a silent agent last reported.
    let last_before = host.coverage.iter().rev().map(|span| span.to).find(|end| *end < window.from);
    let coverage = host.coverage.iter().filter(|span| span.overlaps(window));
    Reporter {
        simulated: host.simulated,
        coverage: last_before.map(Span::at).into_iter().chain(coverage).collect(),
        losses: host.losses.iter().filter(|lost| lost.overlaps(window)).collect(),
        versions: in_force(&host.versions, window, |version| version.0),
        events: host.events_in(window).to_vec(),
        ports,
        processes: Vec::new(),
        kernel_lines: host.kernel_lines.iter().filter(|line| window.contains(line.time)).cloned().collect(),
    }
}

fn cut_port(port: &PortHistory, window: Span) -> PortHistory {
    PortHistory {
        id: port.id,
        reporter: port.reporter.clone(),
        name: port.name.clone(),
        was_ever_up: port.was_ever_up,
        versions: in_force(&port.versions, window, |version| version.time),
        rises: port.rises_in(window).copied().collect(),
        resets: port.resets.iter().filter(|reset| reset.overlaps(window)).copied().collect(),
    }
}

fn in_force<V: Clone>(versions: &[V], window: Span, time: impl Fn(&V) -> Time) -> Vec<V> {
    let first = versions.partition_point(|version| time(version) <= window.from).saturating_sub(1);
    versions[first..versions.partition_point(|version| time(version) <= window.to)].to_vec()
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::{Change, Counter};
    use fabricwatch_core::wire::{PortReading, Snapshot};

    use super::*;

    #[test]
    fn a_port_is_held_once_until_it_changes() {
        let (mut past, mut recent, id) = (Past::default(), Observations::default(), PortId::of("n1", "mlx5_0", 1));
        let mut add = |time, changes, snapshot| {
            let ports = vec![PortReading { device: "mlx5_0".into(), port: 1, since: None, changes, snapshot }];
            let batch = Batch { time: Time(time), since: Some(Time(time - 5)), ports, ..Batch::default() };
            recent.add_batch("n1", &batch);
            past.add_batch("n1", &batch, &recent);
            let (own, other) = (&past.seen.ports[&id], &recent.ports[&id]);
            (std::ptr::eq(own, other), own.rises.len(), other.rises.len())
        };
        let snapshot = Snapshot { info: Default::default(), counters: Default::default() };
        assert_eq!(add(10, Default::default(), Some(snapshot.into())), (true, 0, 0));
        let errors = [(Counter::named("symbol_error").unwrap(), Change(0, 3))];
        assert_eq!(add(15, errors.into_iter().collect(), None), (false, 1, 1));
    }
}
