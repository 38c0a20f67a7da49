//! One node's absolute readings over some hours, and the batches that an agent would have sent of them.

use std::mem::take;

use serde::{Deserialize, Serialize};

use crate::model::{
    CounterMap, HostInfo, MINUTE, Millis, PortInfo, PortName, PortState, Rate, SECOND, Span, Spans, Time,
};
use crate::wire::{Batch, PortReading, Recorder, Snapshot, check};

/// Readings that are further apart are never continuous.
pub(super) const LONGEST_INTERVAL: Millis = 15 * MINUTE;

/// A value for each of the node's times.
pub(super) type Column = Vec<Option<u64>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeHistory {
    /// A host's name, or the GUID of a switch or of an adapter's port.
    pub node: String,
    pub(super) interval_ms: Millis,
    /// In milliseconds, rising.
    pub(super) times: Vec<i64>,
    /// The positions in `times` that follow time which nothing watched, rising.
    pub(super) gaps: Vec<usize>,
    pub(super) ports: Vec<PortColumns>,
    /// How many of the first readings an earlier upload had. They are only the baseline here.
    pub(super) repeated: usize,
    /// The last of those was added, so the server has its ports' attributes.
    pub(super) is_open: bool,
    /// No upload follows.
    pub(super) is_last: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PortColumns {
    pub name: PortName,
    pub state: Column,
    pub mbps: Column,
    pub counters: CounterMap<Column>,
}

/// The time in which to add nothing.
pub struct Covered {
    /// By this node's history.
    pub own: Spans,
    /// By its agent, or a sweeper.
    pub live: Spans,
    /// Nothing is added outside this.
    pub allowed: Span,
}

fn overlaps(spans: &Spans, span: Span) -> bool {
    spans.within(span).any(|part| part.length() > 0)
}

impl Covered {
    /// A step over a gap adds only its last instant to the coverage, so that instant tells whether it was added before.
    fn is_free(&self, step: Span, is_gap: bool) -> bool {
        let is_repeat = is_gap && self.own.within(Span::at(step.to)).next().is_some();
        self.allowed.contains(step.from)
            && self.allowed.contains(step.to)
            && !is_repeat
            && !overlaps(&self.own, step)
            && !overlaps(&self.live, step)
    }

    fn goes_on_after(&self, time: Time) -> bool {
        overlaps(&self.own, Span::new(time, time + 1))
    }
}

impl PortColumns {
    fn at(&self, index: usize) -> Snapshot {
        let value = |column: &Column| column.get(index).copied().flatten();
        let small = |column| value(column).and_then(|value| u32::try_from(value).ok());
        let state = small(&self.state).map_or(PortState::Unknown, PortState::from_number);
        let rate = small(&self.mbps).filter(|mbps| *mbps > 0 && state != PortState::Down);
        Snapshot {
            info: PortInfo {
                state,
                rate: rate.map(|mbps| Rate { mbps, lanes: None, generation: None }),
                ..PortInfo::default()
            },
            counters: self.counters.iter().filter_map(|(counter, column)| Some((counter, value(column)?))).collect(),
        }
    }
}

impl NodeHistory {
    /// Its readings, counting each port's.
    pub fn size(&self) -> usize {
        self.times.len().saturating_mul(self.ports.len().max(1))
    }

    pub fn span(&self) -> Option<Span> {
        Some(Span::new(Time(*self.times.first()?), Time(*self.times.last()?)))
    }

    pub fn port_names(&self) -> impl Iterator<Item = &PortName> {
        self.ports.iter().map(|port| &port.name)
    }

    pub fn check(&self) -> Result<(), String> {
        check::name("node", &self.node).and(check::name("node", &super::reporter_of(&self.node)))?;
        self.port_names().try_for_each(|name| check::name("device", &name.device))?;
        let is_sorted = self.times.is_sorted_by(|one, next| one < next) && self.gaps.is_sorted();
        is_sorted.then_some(()).ok_or_else(|| format!("the readings of {} are out of order", self.node))
    }

    /// The batches for the time that is not covered. Each run of them begins with the ports' attributes, and ends with
    /// their being gone, so that no state outlasts its readings.
    pub fn batches(&self, covered: &Covered) -> Batches {
        let (mut recorder, mut made) = (Recorder::default(), Batches { is_open: self.is_open, ..Batches::default() });
        for (index, time) in self.times.iter().map(|time| Time(*time)).enumerate() {
            let (previous, is_gap) =
                (index.checked_sub(1).map(|it| Time(self.times[it])), self.gaps.binary_search(&index).is_ok());
            let record = |port: &PortColumns| {
                let Snapshot { info, counters } = port.at(index);
                recorder.record(&port.name, &info, &counters, previous.filter(|_| !is_gap), time)
            };
            let readings: Vec<PortReading> = self.ports.iter().filter_map(record).collect();
            let Some(previous) = previous.filter(|_| index >= self.repeated) else { continue };
            if !covered.is_free(Span::new(previous, time), is_gap) {
                made.skipped += 1;
                self.close(previous, covered, &mut made);
                continue;
            }
            if !std::mem::replace(&mut made.is_open, true) {
                made.batches.push(self.describing(previous, |port| port.at(index - 1)));
            }
            made.added += 1;
            let (ports, mut after_gaps): (Vec<_>, Vec<_>) =
                readings.into_iter().partition(|it| !is_gap && it.since.is_none());
            made.batches.extend((!is_gap).then(|| Batch { time, since: Some(previous), ports, ..Batch::default() }));
            // Errors and resets within a gap are kept, with the whole gap as their time. Its traffic stays unknown.
            if is_gap || !after_gaps.is_empty() {
                let was_watched = |it: &&mut PortReading| {
                    it.since.is_some_and(|since| overlaps(&covered.live, Span::new(since, time)))
                };
                after_gaps.iter_mut().filter(was_watched).for_each(|reading| reading.changes = CounterMap::default());
                let host = is_gap.then(|| self.host_info());
                made.batches.push(Batch { time, host, ports: after_gaps, thinned: true, ..Batch::default() });
            }
        }
        if let Some(span) = self.span().filter(|span| self.is_last && covered.allowed.contains(span.to)) {
            self.close(span.to, covered, &mut made);
        }
        made
    }

    fn close(&self, time: Time, covered: &Covered, made: &mut Batches) {
        if take(&mut made.is_open) && !covered.goes_on_after(time) {
            let gone = Snapshot { info: PortInfo { gone: true, ..PortInfo::default() }, ..Snapshot::default() };
            made.batches.push(self.describing(time, |_| gone.clone()));
        }
    }

    fn describing(&self, time: Time, snapshot: impl Fn(&PortColumns) -> Snapshot) -> Batch {
        let reading = |port: &PortColumns| {
            let PortName { device, port: number } = port.name.clone();
            PortReading {
                device,
                port: number,
                since: None,
                changes: CounterMap::default(),
                snapshot: Some(snapshot(port).into()),
            }
        };
        Batch {
            time,
            host: Some(self.host_info()),
            ports: self.ports.iter().map(reading).collect(),
            ..Batch::default()
        }
    }

    fn host_info(&self) -> HostInfo {
        let interval_ms = self.interval_ms.clamp(SECOND, LONGEST_INTERVAL);
        HostInfo { sweeps: true, backfilled: true, interval_ms, ..HostInfo::default() }
    }
}

#[derive(Default)]
pub struct Batches {
    pub batches: Vec<Batch>,
    /// How many of the node's readings they hold, and how many they leave out.
    pub added: usize,
    pub skipped: usize,
    /// The last reading was added, and more may follow.
    pub is_open: bool,
}
