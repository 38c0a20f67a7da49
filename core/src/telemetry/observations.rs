//! What agents saw over a stretch of time. The server keeps the last hour so, and loads a job's run the same way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Reporter, SharedMap};
use crate::model::{Change, Counter, PortInfo, PortName, Signal, Span, Time};
use crate::wire::{Batch, Lost, Snapshot};

/// A port as one reporter watches it. Links find their watchers by GUID, so history outlives a renamed device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortId(pub u64);

/// Pages and uploads look up every port, which takes several times as long with the standard hash.
pub type PortMap<V> = foldhash::HashMap<PortId, V>;
pub type PortSet = foldhash::HashSet<PortId>;

impl PortId {
    pub fn of(reporter: &str, device: &str, port: u32) -> PortId {
        PortId(crate::topology::stable_hash(&[reporter.as_bytes(), device.as_bytes(), &port.to_le_bytes()]))
    }
}

/// A port's attributes and which of its counters work, from `time` until its next version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortVersion {
    pub time: Time,
    pub info: PortInfo,
    pub reads_counters: bool,
    pub reads_damage: bool,
    pub reads_traffic: bool,
    /// The names of the saturated error counters.
    pub saturated: Vec<String>,
}

impl PortVersion {
    pub fn new(time: Time, snapshot: &Snapshot) -> PortVersion {
        let counting = |wanted: fn(Signal) -> bool| {
            snapshot.counters.iter().any(|(counter, value)| wanted(counter.signal()) && !counter.is_saturated(*value))
        };
        let saturated = snapshot.counters.iter().filter(|(counter, value)| counter.is_saturated(**value));
        let names =
            saturated.filter(|(counter, _)| !counter.signal().is_flow()).map(|(counter, _)| counter.to_string());
        PortVersion {
            time,
            info: snapshot.info.clone(),
            reads_counters: !snapshot.counters.is_empty(),
            reads_damage: snapshot.counters.iter().any(|(counter, value)| {
                counter.counts_link_errors_on(snapshot.info.link_layer) && !counter.is_saturated(*value)
            }),
            reads_traffic: counting(|signal| {
                matches!(signal, Signal::SentData | Signal::ReceivedData | Signal::ReceivedPackets)
            }),
            saturated: names.collect(),
        }
    }
}

/// An error counter went up by `amount` somewhere in `span`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rise {
    pub counter: Counter,
    pub span: Span,
    pub amount: u64,
}

#[derive(Clone, Debug)]
pub struct PortHistory {
    pub id: PortId,
    pub reporter: Arc<str>,
    pub name: Arc<PortName>,
    /// A port that was never up is unused, not faulty.
    pub was_ever_up: bool,
    /// Oldest first.
    pub versions: Vec<Arc<PortVersion>>,
    /// Ordered by the end of their spans.
    pub rises: Vec<Rise>,
    /// When the port's traffic counter was reset.
    pub resets: Vec<Span>,
}

impl PortHistory {
    /// The version in force at `time`; before the first, the first.
    pub fn version_at(&self, time: Time) -> Option<&PortVersion> {
        let after = self.versions.partition_point(|version| version.time <= time);
        self.versions.get(after.saturating_sub(1)).map(|version| &**version)
    }

    /// Whether it holds more than the port's first description.
    pub fn has_changes(&self) -> bool {
        self.versions.len() > 1 || !self.rises.is_empty() || !self.resets.is_empty()
    }

    /// Whether every version is up and would count link errors.
    pub fn was_up_and_counting(&self) -> bool {
        let is_plain = |it: &Arc<PortVersion>| {
            it.info.state.is_up() && !it.info.gone && it.reads_damage && it.reads_counters && it.saturated.is_empty()
        };
        !self.versions.is_empty() && self.versions.iter().all(is_plain)
    }

    /// The RDMA port whose bond this is a member of.
    pub fn bond(&self) -> Option<&PortName> {
        self.versions.iter().rev().find_map(|version| Some(&version.info.bond.as_ref()?.rdma_port))
    }

    /// The device that programs, logs and events know this port by.
    pub fn rdma_device(&self) -> &str {
        &self.bond().unwrap_or(&self.name).device
    }

    /// Each version with the part of `window` in which it held.
    pub fn versions_in(&self, window: Span) -> impl Iterator<Item = (Span, &PortVersion)> {
        self.versions.iter().enumerate().filter_map(move |(index, version)| {
            let until = self.versions.get(index + 1).map_or(Time(i64::MAX), |next| next.time);
            let held = Span::new(version.time, until).intersection(window).filter(|_| until > window.from)?;
            Some((held, &**version))
        })
    }

    pub fn rises_in(&self, window: Span) -> impl Iterator<Item = &Rise> {
        let first = self.rises.partition_point(|rise| rise.span.to < window.from);
        self.rises[first..].iter().filter(move |rise| rise.span.from <= window.to)
    }

    /// The rises that were read in `window`. Each belongs to one of two adjacent windows, so their totals add up.
    pub fn rises_read_in(&self, window: Span) -> &[Rise] {
        let first = self.rises.partition_point(|rise| rise.span.to < window.from);
        &self.rises[first..self.rises.partition_point(|rise| rise.span.to <= window.to)]
    }

    pub fn add_version(&mut self, version: Arc<PortVersion>) {
        self.was_ever_up |= version.info.state.is_up();
        match self.versions.binary_search_by_key(&version.time, |held| held.time) {
            Ok(place) => self.versions[place] = version,
            Err(place) => self.versions.insert(place, version),
        }
    }

    /// Takes one of [`Batch::error_changes`].
    pub fn add_change(&mut self, counter: Counter, span: Span, change: Change) {
        match counter.rise(change) {
            _ if counter.shows_reset(change) => self.resets.push(span),
            0 => {}
            amount => self.add_rise(Rise { counter, span, amount }),
        }
    }

    pub fn add_rise(&mut self, rise: Rise) {
        self.rises.insert(self.rises.partition_point(|held| held.span.to <= rise.span.to), rise);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub reporters: SharedMap<Arc<str>, Reporter>,
    pub ports: SharedMap<PortId, PortHistory>,
}

impl Observations {
    pub fn reporter_mut(&mut self, name: &str) -> &mut Reporter {
        if !self.reporters.contains_key(name) {
            self.reporters.insert(name.into(), Reporter::default());
        }
        self.reporters.get_mut(name).expect("just inserted")
    }

    pub fn port_mut(&mut self, reporter: &str, device: &str, port: u32) -> &mut PortHistory {
        let id = PortId::of(reporter, device, port);
        if !self.ports.contains_key(&id) {
            self.reporter_mut(reporter).ports.push(id);
        }
        self.ports.get_or_insert_with(id, || PortHistory {
            id,
            reporter: self.reporters.get_key_value(reporter).map_or_else(|| reporter.into(), |(name, _)| name.clone()),
            name: Arc::new(PortName::new(device, port)),
            was_ever_up: false,
            versions: Vec::new(),
            rises: Vec::new(),
            resets: Vec::new(),
        })
    }

    pub fn ports_of(&self, reporter: &str) -> impl Iterator<Item = (PortId, &PortHistory)> {
        let ids = self.reporters.get(reporter).map_or(&[][..], |reporter| &reporter.ports);
        ids.iter().filter_map(|id| Some((*id, self.ports.get(id)?)))
    }

    /// Adds everything in a batch except its flows. Batches may come in any order.
    pub fn add_batch(&mut self, reporter: &str, batch: &Batch) {
        let entry = self.reporter_mut(reporter);
        entry.coverage.extend(batch.coverage());
        entry.losses.extend(batch.losses.iter().filter(|loss| loss.what == Lost::Readings).map(|loss| loss.span));
        if let Some(info) = &batch.host {
            entry.add_version(batch.time, Arc::new(info.clone()));
        }
        batch.events.iter().for_each(|event| entry.add_event(event.clone()));
        batch.processes.iter().for_each(|process| entry.add_process(process.clone()));
        batch.kernel_lines.iter().for_each(|line| entry.add_kernel_line(line.clone()));
        for reading in &batch.ports {
            let mut rises = batch.error_changes(reading).peekable();
            if reading.snapshot.is_none() && rises.peek().is_none() {
                continue;
            }
            let history = self.port_mut(reporter, &reading.device, reading.port);
            if let Some(snapshot) = &reading.snapshot {
                history.add_version(Arc::new(PortVersion::new(batch.time, snapshot)));
            }
            rises.for_each(|(counter, span, change)| history.add_change(counter, span, change));
        }
    }

    /// Returns the ids of its ports.
    pub fn remove_reporter(&mut self, name: &str) -> Vec<PortId> {
        let ports = self.reporters.remove(name).map(|reporter| reporter.ports).unwrap_or_default();
        ports.iter().for_each(|port| _ = self.ports.remove(port));
        ports
    }

    /// Adds other reporters, in place of any that have their names.
    pub fn include(&mut self, others: Observations) {
        others.reporters.keys().for_each(|name| _ = self.remove_reporter(name));
        self.reporters.extend(others.reporters);
        self.ports.extend(others.ports);
    }

    /// Keeps what was seen up to `limit`.
    pub fn forget_after(&mut self, limit: Time) {
        for reporter in self.reporters.values_mut() {
            reporter.coverage = reporter.coverage.within(Span::new(Time(i64::MIN), limit)).collect();
            reporter.losses = reporter.losses.within(Span::new(Time(i64::MIN), limit)).collect();
            reporter.versions.retain(|version| version.0 <= limit);
            reporter.events.retain(|event| event.time <= limit);
            reporter.kernel_lines.retain(|line| line.time <= limit);
        }
        for port in self.ports.values_mut() {
            port.versions.retain(|version| version.time <= limit);
            port.rises.retain(|rise| rise.span.to <= limit);
            port.resets.retain(|reset| reset.to <= limit);
        }
    }

    /// Keeps what is needed to judge the time from `horizon` on.
    pub fn forget_before(&mut self, horizon: Time) {
        for reporter in self.reporters.values_mut() {
            let last_heard = reporter.coverage.iter().rev().map(|span| span.to).find(|end| *end < horizon);
            reporter.coverage.forget_before(last_heard.unwrap_or(horizon));
            reporter.losses.forget_before(horizon);
            reporter.events.retain(|event| event.time >= horizon);
            reporter.processes.retain(|process| process.exit.is_none_or(|exit| exit.span.to >= horizon));
            reporter.kernel_lines.retain(|line| line.time >= horizon);
            reporter.versions.drain(..reporter.versions.partition_point(|held| held.0 <= horizon).saturating_sub(1));
        }
        for port in self.ports.values_mut_if(PortHistory::has_changes) {
            port.rises.retain(|rise| rise.span.to >= horizon);
            port.resets.retain(|reset| reset.to >= horizon);
            port.versions.drain(..port.versions.partition_point(|held| held.time <= horizon).saturating_sub(1));
        }
    }
}
