//! Flows and coverage that are in the journal and not yet in a checkpoint.

use crate::model::Change;
use std::collections::{BTreeMap, HashMap};

use super::{Flow, Observations, PortId, PortMap};
use crate::model::{CounterMap, GaugeTotal, HOUR, MINUTE, Millis, Span, Spans, Time};
use crate::wire::Batch;

pub const FLOW_BUCKET: Millis = MINUTE;
/// Gauges change slowly, so they are not kept by the minute.
pub const GAUGE_BUCKET: Millis = 10 * MINUTE;
/// Traffic summed over a longer silence says nothing of any one minute.
const LONGEST_FLOW: Millis = HOUR;

#[derive(Debug, Default)]
pub struct Generation {
    /// Keyed by the start of the bucket.
    pub flows: BTreeMap<Time, PortMap<Flow>>,
    /// By the gauge's name and the start of its bucket.
    pub gauges: BTreeMap<(&'static str, Time), HashMap<PortId, GaugeTotal>>,
    pub coverage: HashMap<String, Spans>,
}

impl Generation {
    pub fn add_batch(&mut self, host: &str, batch: &Batch, seen: &Observations) {
        for (gauge, reading) in batch.known_gauges() {
            let port = PortId::of(host, &reading.device, reading.port);
            if seen.ports.contains_key(&port) {
                let bucket = self.gauges.entry((gauge.name, batch.time.floor(GAUGE_BUCKET))).or_default();
                bucket.entry(port).or_insert(GaugeTotal::EMPTY).add(GaugeTotal::of(reading.value as f32));
            }
        }
        self.add_coverage(host, batch);
        for_each_watched(host, batch, seen, |port, _, span, changes| {
            let flow = Flow::from_changes(changes, span.length());
            for part in by_minute(span) {
                let minute = self.flows.entry(part.from.floor(FLOW_BUCKET)).or_default();
                *minute.entry(port).or_default() += flow.share(part.length(), span.length());
            }
        });
    }

    pub fn add_coverage(&mut self, host: &str, batch: &Batch) {
        let Some(covered) = batch.coverage() else { return };
        match self.coverage.get_mut(host) {
            Some(spans) => spans.insert(covered),
            None => _ = self.coverage.insert(host.into(), [covered].into_iter().collect()),
        }
    }

    /// The cost of checkpointing these flows. A minute with few flows takes as many rows as one with many.
    pub fn weight(&self) -> usize {
        self.flows.values().map(|minute| minute.len().max(64 * minute.len().min(8))).sum()
    }
}

/// Visits each port whose traffic the batch tells of, with its device and number. An idle port has no changes.
pub(super) fn for_each_watched(
    host: &str,
    batch: &Batch,
    seen: &Observations,
    mut visit: impl FnMut(PortId, (&str, u32), Span, &CounterMap<Change>),
) {
    let Some(covered) = batch.coverage().filter(|_| !batch.thinned) else { return };
    let mut moved: Vec<PortId> = Vec::with_capacity(batch.ports.len());
    for reading in batch.ports.iter().filter(|reading| !reading.changes.is_empty()) {
        let port = PortId::of(host, &reading.device, reading.port);
        visit(port, (&reading.device, reading.port), batch.span_of(reading), &reading.changes);
        moved.push(port);
    }
    moved.sort_unstable();
    let ports = seen.reporters.get(host).into_iter().flat_map(|reporter| &reporter.ports);
    for idle in ports.filter(|port| moved.binary_search(port).is_err()).filter_map(|port| seen.ports.get(port)) {
        let is_read = idle.version_at(batch.time).is_some_and(|version| version.reads_counters && !version.info.gone);
        if is_read && batch.speaks_for(&idle.name) {
            visit(idle.id, (&idle.name.device, idle.name.port), covered, &CounterMap::default());
        }
    }
}

/// Cuts the span where each minute begins.
pub(super) fn by_minute(span: Span) -> impl Iterator<Item = Span> {
    let part = move |from: Time| {
        let to = span.to.min(from.floor(FLOW_BUCKET) + FLOW_BUCKET);
        (from < to && span.length() <= LONGEST_FLOW).then(|| Span::new(from, to))
    };
    std::iter::successors(part(span.from), move |last| part(last.to))
}
