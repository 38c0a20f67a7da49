//! What agents saw over a stretch of time. The server keeps the last hour so, and loads a job's run the same way.

use std::collections::HashMap;
use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::wire::{Batch, Snapshot};
use crate::model::{Change, Counter, CounterMap, Event, HostInfo, Millis, PortInfo, PortName, SECOND, Signal};
use crate::model::{KernelLine, Process, Span, Spans, Time};

/// A port as one reporter watches it. Links find their watchers by GUID, so history outlives a renamed device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortId(pub u64);

impl PortId {
    pub fn of(reporter: &str, device: &str, port: u32) -> PortId {
        PortId(super::stable_hash(&[reporter.as_bytes(), device.as_bytes(), &port.to_le_bytes()]))
    }
}

/// A port's attributes and what its counters can see, from `time` until its next version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortVersion {
    pub time: Time,
    pub info: PortInfo,
    pub reads_counters: bool,
    pub reads_damage: bool,
    pub reads_traffic: bool,
    /// The names of error counters at their ceiling.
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
            reads_damage: counting(Signal::is_damage),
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

/// Traffic and congestion, summed over some time. Its fields are stored in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    /// How much of that time was watched, which a rate must be divided by.
    pub watched_ms: u64,
    pub sent_bytes: u64,
    pub received_bytes: u64,
    pub wait_ticks: u64,
    pub congestion_notices: u64,
    /// In the direction and priority that was paused longest.
    pub paused_us: u64,
    /// Packets and operations, for drivers that count no bytes.
    pub activity: u64,
    pub received_packets: u64,
    /// How long this port paused the other end, as the source of a pause storm does.
    pub pausing_us: u64,
    pub pause_frames: u64,
    pub corrected_errors: u64,
}

impl Flow {
    /// A driver may count one thing under several names, so the largest of each signal stands for it.
    pub fn from_changes(changes: &CounterMap<Change>, watched: Millis) -> Flow {
        let mut flow = Flow { watched_ms: watched.max(0) as u64, ..Flow::default() };
        for (counter, change) in changes.iter() {
            let field = match counter.signal() {
                Signal::SentData => &mut flow.sent_bytes,
                Signal::ReceivedData => &mut flow.received_bytes,
                Signal::SendWait => &mut flow.wait_ticks,
                Signal::CongestionNotices => &mut flow.congestion_notices,
                Signal::PauseTime => &mut flow.paused_us,
                Signal::PausingTime => &mut flow.pausing_us,
                Signal::PauseFrames => &mut flow.pause_frames,
                Signal::CorrectedErrors => &mut flow.corrected_errors,
                Signal::ReceivedPackets => &mut flow.received_packets,
                Signal::Activity => &mut flow.activity,
                _ => continue,
            };
            *field = (*field).max(counter.in_base_units(counter.rise(*change)));
        }
        flow.paused_us = flow.paused_us.max(flow.pausing_us);
        flow
    }

    /// The part of a flow that falls in `part` of its `whole` time.
    pub fn share(self, part: Millis, whole: Millis) -> Flow {
        let scale = |amount: u64| (u128::from(amount) * part.max(0) as u128 / whole.max(1) as u128) as u64;
        if part >= whole { self } else { self.combine(self, |amount, _| scale(amount)) }
    }

    pub(super) fn combine(self, other: Flow, with: impl Fn(u64, u64) -> u64) -> Flow {
        Flow {
            watched_ms: with(self.watched_ms, other.watched_ms),
            sent_bytes: with(self.sent_bytes, other.sent_bytes),
            received_bytes: with(self.received_bytes, other.received_bytes),
            wait_ticks: with(self.wait_ticks, other.wait_ticks),
            congestion_notices: with(self.congestion_notices, other.congestion_notices),
            paused_us: with(self.paused_us, other.paused_us),
            activity: with(self.activity, other.activity),
            received_packets: with(self.received_packets, other.received_packets),
            pausing_us: with(self.pausing_us, other.pausing_us),
            pause_frames: with(self.pause_frames, other.pause_frames),
            corrected_errors: with(self.corrected_errors, other.corrected_errors),
        }
    }
}

impl AddAssign for Flow {
    fn add_assign(&mut self, other: Flow) {
        *self = self.combine(other, u64::saturating_add);
    }
}

#[derive(Clone, Debug)]
pub struct PortHistory {
    pub reporter: Arc<str>,
    pub name: Arc<PortName>,
    /// A port that was never up is unused, and no fault.
    pub was_ever_up: bool,
    /// Oldest first.
    pub versions: Vec<Arc<PortVersion>>,
    /// By the end of their spans.
    pub rises: Vec<Rise>,
    /// When its traffic count began again.
    pub resets: Vec<Span>,
    pub flows: Vec<(Span, Flow)>,
}

impl PortHistory {
    /// The version in force at `time`; before the first, the first.
    pub fn version_at(&self, time: Time) -> Option<&PortVersion> {
        let after = self.versions.partition_point(|version| version.time <= time);
        self.versions.get(after.saturating_sub(1)).map(|version| &**version)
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

    pub fn flow_in(&self, window: Span) -> Flow {
        let mut total = Flow::default();
        self.flows.iter().filter(|(span, _)| span.overlaps(window)).for_each(|(_, flow)| total += *flow);
        total
    }

    pub fn add_version(&mut self, version: Arc<PortVersion>) {
        self.was_ever_up |= version.info.state.is_up();
        let after = self.versions.partition_point(|held| held.time <= version.time);
        match after.checked_sub(1).map(|before| &mut self.versions[before]).filter(|held| held.time == version.time) {
            Some(held) => *held = version,
            None => self.versions.insert(after, version),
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

/// An agent.
#[derive(Clone, Debug, Default)]
pub struct Reporter {
    pub simulated: bool,
    /// When it was watching.
    pub coverage: Spans,
    /// Oldest first.
    pub versions: Vec<(Time, Arc<HostInfo>)>,
    /// Oldest first.
    pub events: Vec<Event>,
    pub ports: Vec<PortId>,
    pub processes: Vec<Process>,
    /// Oldest first.
    pub kernel_lines: Vec<KernelLine>,
}

impl Reporter {
    pub fn info_at(&self, time: Time) -> Option<&HostInfo> {
        let after = self.versions.partition_point(|version| version.0 <= time);
        self.versions.get(after.saturating_sub(1)).map(|version| &*version.1)
    }

    /// Whether it is a subnet's sweeper, and so no host.
    pub fn sweeps(&self) -> bool {
        self.versions.last().is_some_and(|version| version.1.sweeps)
    }

    pub fn last_heard(&self) -> Option<Time> {
        self.coverage.iter().next_back().map(|span| span.to)
    }

    /// How long after a reading the next may still be on its way.
    pub fn patience(&self) -> Millis {
        let interval = self.versions.last().map_or(0, |version| version.1.interval_ms);
        interval.saturating_mul(3).saturating_add(2 * SECOND)
    }

    pub fn is_reporting(&self, now: Time) -> bool {
        self.last_heard().is_some_and(|heard| now - heard <= self.patience())
    }

    /// Each restart of the host, from its last report before to its first after.
    pub fn restarts(&self) -> impl Iterator<Item = Span> + '_ {
        let is_restart =
            |a: &HostInfo, b: &HostInfo| a.boot_id.is_some() && b.boot_id.is_some() && a.boot_id != b.boot_id;
        self.versions.windows(2).filter(move |pair| is_restart(&pair[0].1, &pair[1].1)).map(|pair| {
            let last_report = self.coverage.iter().rev().map(|span| span.to).find(|end| *end < pair[1].0);
            Span::new(last_report.unwrap_or(pair[0].0), pair[1].0)
        })
    }

    pub fn events_in(&self, window: Span) -> &[Event] {
        let first = self.events.partition_point(|event| event.time < window.from);
        &self.events[first..self.events.partition_point(|event| event.time <= window.to)]
    }

    pub fn add_version(&mut self, time: Time, info: Arc<HostInfo>) {
        self.versions.retain(|held| held.0 != time);
        self.versions.insert(self.versions.partition_point(|held| held.0 <= time), (time, info));
    }

    /// Reports may come in any order, and a revised clock moves `started`, so the fingerprint tells lives apart.
    pub fn add_process(&mut self, process: Process) {
        let is_same = |held: &Process| (held.pid, held.fingerprint) == (process.pid, process.fingerprint);
        match self.processes.iter_mut().rev().find(|held| is_same(held)) {
            Some(held) if held.exit.is_some() && process.exit.is_none() => {}
            Some(held) => *held = process,
            None => self.processes.push(process),
        }
    }

    pub fn add_kernel_line(&mut self, line: KernelLine) {
        self.kernel_lines.insert(self.kernel_lines.partition_point(|held| held.time <= line.time), line);
    }

    pub fn add_event(&mut self, event: Event) {
        let place = self.events.partition_point(|held| held.time <= event.time);
        if !super::storm::fold(&event, &mut self.events[..place]) {
            self.events.insert(place, event);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub reporters: HashMap<Arc<str>, Reporter>,
    pub ports: HashMap<PortId, PortHistory>,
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
        self.ports.entry(id).or_insert_with(|| PortHistory {
            reporter: self.reporters.get_key_value(reporter).map_or_else(|| reporter.into(), |(name, _)| name.clone()),
            name: Arc::new(PortName::new(device, port)),
            was_ever_up: false,
            versions: Vec::new(),
            rises: Vec::new(),
            resets: Vec::new(),
            flows: Vec::new(),
        })
    }

    pub fn ports_of(&self, reporter: &str) -> impl Iterator<Item = (PortId, &PortHistory)> {
        let ids = self.reporters.get(reporter).map_or(&[][..], |reporter| &reporter.ports);
        ids.iter().filter_map(|id| Some((*id, self.ports.get(id)?)))
    }

    /// Takes in all of a batch but its flows. Batches may come in any order.
    pub fn add_batch(&mut self, reporter: &str, batch: &Batch) {
        let entry = self.reporter_mut(reporter);
        entry.coverage.extend(batch.coverage());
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

    /// Keeps what was seen up to `limit`.
    pub fn forget_after(&mut self, limit: Time) {
        for reporter in self.reporters.values_mut() {
            reporter.coverage = reporter.coverage.within(Span::new(Time(i64::MIN), limit)).collect();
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
            reporter.events.retain(|event| event.time >= horizon);
            reporter.processes.retain(|process| process.exit.is_none_or(|exit| exit.span.to >= horizon));
            reporter.kernel_lines.retain(|line| line.time >= horizon);
            reporter.versions.drain(..reporter.versions.partition_point(|held| held.0 <= horizon).saturating_sub(1));
        }
        for port in self.ports.values_mut() {
            port.rises.retain(|rise| rise.span.to >= horizon);
            port.resets.retain(|reset| reset.to >= horizon);
            port.versions.drain(..port.versions.partition_point(|held| held.time <= horizon).saturating_sub(1));
        }
    }
}
