//! Each counter's newest raw value, whatever order batches arrive in.

use super::PortSignal;
use crate::model::{Rate, Span};
use crate::physical::Measurement;
use serde::{Deserialize, Serialize};

use crate::model::{Counter, CounterMap, Gauge, Signal, Time};
use crate::wire::PortReading;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Latest {
    /// When the set of readable counters was last stated.
    listed_at: i64,
    /// Each value with the time of its reading.
    values: CounterMap<Read>,
    /// Each gauge's name, value and time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gauges: Vec<(String, f64, Time)>,
    /// Present once the port has counted FEC's work, or its module has been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<Box<PortSignal>>,
}

/// A value and its time. Packed, since these are the largest part of a port's memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[repr(C, packed(2))]
struct Read(u64, i64);

impl Latest {
    pub fn apply(&mut self, reading: &PortReading, Time(time): Time) {
        if time < self.listed_at {
            return;
        }
        if let Some(snapshot) = &reading.snapshot {
            self.listed_at = time;
            self.values.retain(|_, read| read.1 > time);
            snapshot.counters.iter().for_each(|(counter, value)| self.set(counter, *value, time));
            self.values.shrink_to_fit();
        } else {
            reading.changes.iter().for_each(|(counter, change)| self.set(counter, change.1, time));
        }
    }

    /// Moves timestamps that are after `now` back to it, so that any reading from `now` on replaces the values.
    pub fn backdate(&mut self, Time(now): Time) {
        self.listed_at = self.listed_at.min(now);
        self.gauges.retain(|(.., read_at)| read_at.0 <= now);
        self.signal.iter_mut().for_each(|signal| signal.backdate(Time(now)));
        self.values = self.values.iter().map(|(counter, read)| (counter, Read(read.0, now.min(read.1)))).collect();
    }

    pub fn add_to_signal(&mut self, reading: &PortReading, span: Span) {
        if self.signal.is_some() || reading.changes.iter().any(|(counter, _)| counter.signal().is_of_fec()) {
            self.signal.get_or_insert_default().add(reading, span);
        }
    }

    /// Empty if nothing is known of its physical layer.
    pub fn measurement(&self, rate: Option<&Rate>, now: Time) -> Measurement {
        self.signal.as_ref().map(|signal| signal.measurement(rate, |it| self.counts(it), now)).unwrap_or_default()
    }

    pub fn set_gauge(&mut self, gauge: &Gauge, value: f64, time: Time) {
        self.gauges.retain(|(name, _, read_at)| name != gauge.name || *read_at > time);
        if self.gauges.iter().all(|(name, ..)| name != gauge.name) {
            self.gauges.push((gauge.name.into(), value, time));
        }
    }

    /// The gauge's value, unless it was last read before `since`.
    pub fn gauge(&self, gauge: &Gauge, since: Time) -> Option<f64> {
        self.gauges
            .iter()
            .find(|(name, _, read_at)| name == gauge.name && *read_at >= since)
            .map(|(_, value, _)| *value)
    }

    fn set(&mut self, counter: Counter, value: u64, time: i64) {
        match self.values.get_mut(counter) {
            Some(read) if read.1 > time => {}
            Some(read) => *read = Read(value, time),
            None => _ = self.values.insert(counter, Read(value, time)),
        }
    }

    /// Whether the port has a counter of this signal that is not saturated.
    pub fn counts(&self, signal: Signal) -> bool {
        self.values().any(|(counter, value)| counter.signal() == signal && !counter.is_saturated(value))
    }

    pub fn values(&self) -> impl Iterator<Item = (Counter, u64)> + '_ {
        self.values.iter().map(|(counter, read)| (counter, read.0))
    }
}
