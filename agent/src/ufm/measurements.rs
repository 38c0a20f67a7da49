//! Chooses which ports' modules and error rates to send.

use std::collections::HashMap;

use fabricwatch_core::model::{MINUTE, Millis, PortName, Signal, Time};
use fabricwatch_core::physical::{Ber, Measurement};
use fabricwatch_core::ufm::PortSample;
use fabricwatch_core::wire::{Batch, PortMeasurement};

const PERIOD: Millis = 10 * MINUTE;
/// A batch's measurements are not split into parts, so a large subnet's take several readings.
const MOST_IN_A_BATCH: usize = 8000;

struct Sent {
    time: Time,
    sampled: Option<Time>,
    histogram: Vec<u64>,
}

#[derive(Default)]
pub struct Measurements(HashMap<PortName, Sent>);

impl Measurements {
    pub fn add_if_due(&mut self, name: &PortName, sample: &PortSample, batch: &mut Batch) {
        let (last, total) = (self.0.get(name), &sample.measurement);
        let is_due =
            |last: &Sent| batch.time - last.time >= PERIOD && (sample.time.is_none() || sample.time != last.sampled);
        if !last.is_none_or(is_due) || batch.measurements.len() >= MOST_IN_A_BATCH || *total == Measurement::default() {
            return;
        }
        let bins = total.histogram.iter().zip(last.iter().flat_map(|last| &last.histogram));
        let histogram = bins.map(|(now, then)| now.checked_sub(*then)).collect::<Option<_>>().unwrap_or_default();
        // UFM's rates are means since the counters were cleared, so they are sent only where no count gives a newer one.
        let has =
            |signal| sample.counters.iter().chain(sample.wide.iter()).any(|(counter, _)| counter.signal() == signal);
        let ber = Ber {
            raw: total.ber.raw.filter(|_| !has(Signal::CorrectedErrors)),
            effective: total.ber.effective.filter(|_| !has(Signal::UncorrectedErrors)),
            symbol: total.ber.symbol.filter(|_| !has(Signal::SymbolErrors)),
            ..Ber::default()
        };
        let measurement = Measurement { ber, histogram, ..total.clone() };
        batch.measurements.push(PortMeasurement { name: name.clone(), measurement });
        self.0
            .insert(name.clone(), Sent { time: batch.time, sampled: sample.time, histogram: total.histogram.clone() });
    }
}
