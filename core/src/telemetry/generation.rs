//! Flows and coverage that are in the journal and not yet in a checkpoint.

use std::collections::{BTreeMap, HashMap};

use super::{Flow, Observations, PortId};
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
    pub flows: BTreeMap<Time, HashMap<PortId, Flow>>,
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
        let Some(covered) = batch.coverage() else { return };
        match self.coverage.get_mut(host) {
            Some(spans) => spans.insert(covered),
            None => _ = self.coverage.insert(host.into(), [covered].into_iter().collect()),
        }
        if batch.thinned {
            return;
        }
        let mut moved: Vec<PortId> = Vec::with_capacity(batch.ports.len());
        for reading in batch.ports.iter().filter(|reading| !reading.changes.is_empty()) {
            let (port, span) = (PortId::of(host, &reading.device, reading.port), batch.span_of(reading));
            self.add_flow(port, span, Flow::from_changes(&reading.changes, span.length()));
            moved.push(port);
        }
        moved.sort_unstable();
        let idle = seen
            .ports_of(host)
            .filter(|(port, history)| batch.speaks_for(&history.name) && moved.binary_search(port).is_err());
        for (port, history) in idle {
            if history.version_at(batch.time).is_some_and(|version| version.reads_counters && !version.info.gone) {
                self.add_flow(port, covered, Flow::from_changes(&CounterMap::default(), covered.length()));
            }
        }
    }

    fn add_flow(&mut self, port: PortId, span: Span, flow: Flow) {
        let mut from = span.from;
        while from < span.to && span.length() <= LONGEST_FLOW {
            let bucket = from.floor(FLOW_BUCKET);
            let to = span.to.min(bucket + FLOW_BUCKET);
            *self.flows.entry(bucket).or_default().entry(port).or_default() += flow.share(to - from, span.length());
            from = to;
        }
    }

    /// The cost of checkpointing these flows. A minute with few flows takes as many rows as one with many.
    pub fn weight(&self) -> usize {
        self.flows.values().map(|minute| minute.len().max(64 * minute.len().min(8))).sum()
    }
}
