//! Splits a batch when traffic goes to a series store, so that other servers follow only what is sparse.
//!
//! They still need each counter's latest value, and bit error rates. For those, a port's readings are merged into one
//! summary a minute.

use std::collections::{BTreeMap, HashMap};

use super::PortId;
use super::pauses::mostly_paused;
use crate::model::{Change, MINUTE, Millis, Span, Time};
use crate::wire::{Batch, PortReading};

const PERIOD: Millis = MINUTE;

/// The readings that this server took and has not yet summed up for the others, by reporter.
#[derive(Default)]
pub struct Summaries(HashMap<String, Unsent>);

#[derive(Default)]
struct Unsent {
    newest: Time,
    /// Each with the time of its last reading. A hash table would keep its room after a summary.
    ports: BTreeMap<PortId, (PortReading, Time)>,
}

pub struct Split {
    /// These come before `sparse`, since bit error rates take a port's readings in order.
    pub summaries: Vec<Batch>,
    /// The batch without the readings that hold only traffic.
    pub sparse: Batch,
    /// All of its changes and gauges.
    pub dense: Batch,
    /// A later batch of this reporter came first.
    pub is_late: bool,
}

impl Summaries {
    pub fn split(&mut self, host: &str, mut batch: Batch) -> Split {
        let unsent = self.0.entry(host.into()).or_default();
        let (is_late, mut due) = (batch.time < unsent.newest, Vec::new());
        unsent.newest = unsent.newest.max(batch.coverage().map_or(Time(0), |span| span.to));
        let mut ports = std::mem::take(&mut batch.ports);
        for reading in &mut ports {
            let port = PortId::of(host, &reading.device, reading.port);
            if is_sparse(&batch, reading) {
                due.extend(unsent.ports.remove(&port));
                batch.ports.push(PortReading { snapshot: reading.snapshot.take(), ..reading.clone() });
            } else if !is_late {
                due.extend(unsent.merge(port, reading, batch.span_of(reading)));
            }
        }
        let old = unsent.ports.extract_if(.., |_, (held, _)| held.since <= Some(batch.time - PERIOD));
        let mut by_time: BTreeMap<Time, Vec<PortReading>> = BTreeMap::new();
        for (reading, time) in due.into_iter().chain(old.map(|(_, held)| held)) {
            by_time.entry(time).or_default().push(reading);
        }
        let summaries = by_time.into_iter().map(|(time, ports)| Batch { time, ports, ..Batch::default() }).collect();
        let Batch { time, since, thinned, .. } = batch;
        let (gauges, port_range) = (batch.gauges.clone(), batch.port_range.clone());
        let dense = Batch { time, since, ports, port_range, gauges, thinned, ..Batch::default() };
        Split { summaries, sparse: batch, dense, is_late }
    }

    /// Forgets the reporters that have stopped or gone to another server, and those from before the clock stepped back.
    pub fn forget_old(&mut self, now: Time) {
        self.0.retain(|_, unsent| (-MINUTE..10 * PERIOD).contains(&(now - unsent.newest)));
    }
}

/// Whether an alert or a diagnosis may rest on this very reading.
fn is_sparse(batch: &Batch, reading: &PortReading) -> bool {
    batch.since.is_none()
        || reading.snapshot.is_some()
        || batch.error_changes(reading).next().is_some()
        || mostly_paused(batch, reading).is_some()
}

impl Unsent {
    /// Returns the port's summary so far if the reading does not go on from it, as after a wrap or a turn at another
    /// server.
    fn merge(&mut self, port: PortId, reading: &PortReading, span: Span) -> Option<(PortReading, Time)> {
        let continues = |(held, _): &&mut (PortReading, Time)| {
            let follows =
                |counter, change: &Change| held.changes.get(counter).is_none_or(|it| it.1 == change.0 && it.0 <= it.1);
            reading.changes.iter().all(|(counter, change)| change.0 <= change.1 && follows(counter, change))
        };
        let Some((held, until)) = self.ports.get_mut(&port).filter(continues) else {
            return self.ports.insert(port, (PortReading { since: Some(span.from), ..reading.clone() }, span.to));
        };
        for (counter, change) in reading.changes.iter() {
            held.changes.insert(counter, Change(held.changes.get(counter).unwrap_or(change).0, change.1));
        }
        *until = span.to;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Counter, SECOND};

    fn batch(step: u64, counters: &[&str]) -> Batch {
        let changes = counters.iter().map(|name| (Counter::named(name).unwrap(), Change(step - 1, step))).collect();
        let ports = vec![PortReading { device: "mlx5_0".into(), port: 1, since: None, changes, snapshot: None }];
        let time = Time(step.cast_signed() * 5 * SECOND);
        Batch { time, since: Some(time - 5 * SECOND), ports, ..Batch::default() }
    }

    #[test]
    fn traffic_is_summed_up_each_minute_and_before_an_error_or_a_gap() {
        let (mut summaries, mut sent, mut sparse) = (Summaries::default(), Vec::new(), Vec::new());
        for step in (1..=20).chain([3, 24]) {
            let counters = &["port_xmit_data", "symbol_error"][..if step == 15 { 2 } else { 1 }];
            let split = summaries.split("n1", batch(step, counters));
            assert_eq!(split.dense.ports, batch(step, counters).ports);
            sent.extend(split.summaries.iter().flat_map(|it| it.ports[0].changes.iter().map(|(_, change)| *change)));
            sparse.extend(split.sparse.ports.iter().map(|_| step));
        }
        assert_eq!((sent, sparse), (vec![Change(0, 12), Change(12, 14), Change(15, 20)], vec![15]));
    }
}
