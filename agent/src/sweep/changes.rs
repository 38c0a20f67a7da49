//! Turns each sweep into what changed since the last.

use std::collections::HashSet;

use fabricwatch_core::model::{CounterMap, PortInfo, PortName, Time};
use fabricwatch_core::wire::{Batch, PortReading, Recorder};
use serde::{Deserialize, Serialize};

use super::counters::{Samples, error_counters};
use super::subnet::Subnet;
use super::widths::Widths;

#[derive(Default)]
pub struct ChangeRecorder {
    pub recorder: Recorder,
    widths: Widths,
    last_began: Option<Time>,
    last_ended: Option<Time>,
}

/// One port as it was just read.
pub struct PortValues<'a> {
    pub name: PortName,
    pub info: &'a PortInfo,
    pub counters: &'a CounterMap<u64>,
    /// The 64-bit registers of the counters that have two.
    pub wide: &'a CounterMap<u64>,
}

/// A port's non-zero error counters. The whole recorder would be megabytes to write at every sweep.
#[derive(Serialize, Deserialize)]
pub struct Baseline(PortName, Time, CounterMap<u64>);

impl ChangeRecorder {
    /// Fills in a batch that ends at its `time`. A port that is not in `subnet` has no state and no counters.
    pub fn record(&mut self, subnet: &Subnet, samples: &Samples, began: Time, batch: &mut Batch) {
        let (unknown, nothing) = (PortInfo::default(), CounterMap::default());
        let ports = subnet.ports().map(|((_, number), node, port)| {
            let sample = samples.get(&(node.info.id, number));
            let (counters, wide) = sample.map_or((&nothing, &nothing), |sample| (&sample.counters, &sample.wide));
            let name = PortName::new(node.info.id.to_string(), number.into());
            PortValues { name, info: port.info.as_ref().unwrap_or(&unknown), counters, wide }
        });
        self.record_ports(ports, began, batch);
    }

    /// As [`ChangeRecorder::record`], for ports from any source.
    pub fn record_ports<'a>(&mut self, ports: impl Iterator<Item = PortValues<'a>>, began: Time, batch: &mut Batch) {
        batch.since = self.last_ended.replace(batch.time);
        let (last_began, recorder) = (self.last_began.replace(began), &mut self.recorder);
        let (unknown, nothing, mut present) = (PortInfo::default(), CounterMap::default(), Vec::new());
        for PortValues { name, info, counters, wide } in ports {
            let counters = self.widths.merge(&name, counters, wide, recorder);
            batch.ports.extend(recorder.record(&name, info, &counters, last_began, began));
            present.push(name);
        }
        if recorder.ports().count() > present.len() {
            let present: HashSet<PortName> = present.into_iter().collect();
            let absent: Vec<_> =
                recorder.ports().map(|it| it.0).filter(|name| !present.contains(name)).cloned().collect();
            batch
                .ports
                .extend(absent.iter().filter_map(|name| recorder.record(name, &unknown, &nothing, last_began, began)));
        }
        // A port is read at some time during a sweep, so an error can be as old as the last one's start.
        let has_errors = |reading: &PortReading| reading.changes.iter().any(|(counter, _)| !counter.signal().is_flow());
        for reading in batch.ports.iter_mut().filter(|reading| has_errors(reading)) {
            reading.since = reading.since.or(last_began);
        }
    }

    pub fn baselines(&self) -> Vec<Baseline> {
        let baseline = |(name, values): (&PortName, &CounterMap<(u64, Time)>)| {
            let errors = error_counters().filter_map(|counter| Some((counter, *values.get(counter)?)));
            let counted = errors.filter(|(_, (value, _))| *value > 0).map(|(counter, (value, _))| (counter, value));
            Some(Baseline(name.clone(), values.get(error_counters().next()?)?.1, counted.collect()))
        };
        self.recorder.last_values().filter_map(baseline).collect()
    }

    /// Goes on from saved baselines, and the batches that were made after them.
    pub fn resume(&mut self, baselines: Vec<Baseline>, batches: &[Batch]) {
        for Baseline(name, time, counted) in baselines {
            let counters = error_counters().map(|counter| (counter, counted.get(counter).copied().unwrap_or(0)));
            self.recorder.record(&name, &PortInfo::default(), &counters.collect(), None, time);
        }
        batches.iter().for_each(|batch| self.recorder.replay(batch));
        self.recorder.resend_snapshots();
    }
}
