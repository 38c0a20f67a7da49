//! A busy node whose counters are a function of the reading's number, so that any reading can be made at any moment.

use std::sync::{Arc, LazyLock};

use fabricwatch_core::model::counters::Width;
use fabricwatch_core::model::{Change, Counter, CounterMap, HOUR, HostInfo, Millis, SECOND, Time};
use fabricwatch_core::wire::{Batch, PortReading, Snapshot};
use fastrand::Rng;

use crate::cluster::{FatTree, Network, Port, counter};

/// Each with what it gains in a second at 200 Gb/s, and which of the port's random streams it follows.
static TRAFFIC: LazyLock<[(Counter, u64, u64); 10]> = LazyLock::new(|| {
    [
        ("port_xmit_wait", 20_000, 0),
        ("port_xmit_data", 6_000_000_000, 1),
        ("port_rcv_data", 6_000_000_000, 2),
        ("port_xmit_packets", 7_000_000, 3),
        ("port_rcv_packets", 7_000_000, 4),
        ("unicast_xmit_packets", 7_000_000, 3),
        ("unicast_rcv_packets", 7_000_000, 4),
        ("multicast_rcv_packets", 20, 5),
        ("rx_write_requests", 300_000, 6),
        ("rx_read_requests", 50_000, 7),
    ]
    .map(|(name, rate, stream)| (counter(name), rate, stream))
});
static ERRORS: LazyLock<Counter> = LazyLock::new(|| counter("symbol_error"));
/// One port in so many counts a symbol error each hour, as some always do.
const PORTS_PER_NOISY: usize = 100;
/// Counters stand as high as after so long a time.
const UPTIME: Millis = 1000 * HOUR;

pub struct Node {
    pub network: Arc<Network>,
    pub number: usize,
    /// When reading 0 is taken.
    pub start: Time,
    pub interval: Millis,
}

impl Node {
    pub fn name(&self) -> String {
        self.network.tree.host_name(self.number)
    }

    pub fn time_of(&self, reading: u64) -> Time {
        self.start + reading.cast_signed() * self.interval
    }

    /// How many readings have been taken by then.
    pub fn readings_by(&self, time: Time) -> u64 {
        ((time - self.start).div_euclid(self.interval) + 1).max(0).cast_unsigned()
    }

    /// The first always describes the node.
    pub fn batch(&self, reading: u64, describes: bool) -> Batch {
        let (earlier, describes) = (reading.checked_sub(1), describes || reading == 0);
        let port = |rail| {
            let before = earlier.into_iter().flat_map(|earlier| self.moving(rail, earlier));
            let changes = before.zip(self.moving(rail, reading)).filter(|(from, to)| from != to);
            PortReading {
                device: FatTree::device(rail),
                port: 1,
                since: None,
                changes: changes.map(|((counter, from), (_, to))| (counter, Change(from, to))).collect(),
                snapshot: describes.then(|| Box::new(self.snapshot(rail, reading))),
            }
        };
        Batch {
            seq: reading + 1,
            time: self.time_of(reading),
            since: earlier.map(|earlier| self.time_of(earlier)),
            host: describes.then(|| HostInfo {
                boot_id: Some(format!("{}-boot", self.name())),
                addresses: vec![self.network.tree.address(self.number).into()],
                agent_version: env!("CARGO_PKG_VERSION").into(),
                interval_ms: self.interval,
                ..HostInfo::default()
            }),
            ports: (0..self.network.tree.rails).map(port).collect(),
            ..Batch::default()
        }
    }

    pub fn counters(&self, rail: usize, reading: u64) -> CounterMap<u64> {
        self.snapshot(rail, reading).counters
    }

    fn snapshot(&self, rail: usize, reading: u64) -> Snapshot {
        let Port { info, mut counters, .. } = Port::new(&self.network, self.network.adapter(self.number, rail));
        self.moving(rail, reading).for_each(|(counter, value)| _ = counters.insert(counter, value));
        Snapshot { info, counters }
    }

    fn moving(&self, rail: usize, reading: u64) -> impl Iterator<Item = (Counter, u64)> {
        let (port, interval) = (self.number * self.network.tree.rails + rail, self.interval);
        let random = move |stream: u64, reading: u64| Rng::with_seed((port as u64) << 36 ^ reading << 4 ^ stream).f64();
        let (share, steps) = (0.05 + 0.5 * random(15, 0), (UPTIME / interval).cast_unsigned() + reading);
        let traffic = TRAFFIC.iter().map(move |&(counter, rate, stream)| {
            // A steady climb, and on top of it less than one step at random, so that it never drops or stands still.
            let step = (rate as f64 * share * interval as f64 / SECOND as f64) as u64 + 2;
            let value = steps * step + (random(stream, reading) * (step - 1) as f64) as u64;
            (counter, if let Width::Wraps(bits) = counter.spec().width { value % (1 << bits) } else { value })
        });
        let hours = (reading.cast_signed() * interval + (random(14, 0) * HOUR as f64) as i64) / HOUR;
        let errors = (*ERRORS, if port.is_multiple_of(PORTS_PER_NOISY) { hours.cast_unsigned() } else { 0 });
        [errors].into_iter().chain(traffic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_made_apart_join_up_and_every_traffic_counter_moves() {
        let network = Arc::new(Network::new(FatTree { rails: 2, ..FatTree::plain("load", 2, 1, 32, 0) }));
        let node = Node { network, number: 0, start: Time(0), interval: 10 * SECOND };
        let mut counters = node.batch(0, false).ports[0].snapshot.clone().unwrap().counters;
        for reading in 1..=720 {
            let changes = &node.batch(reading, false).ports[0].changes;
            assert!(TRAFFIC.iter().all(|(counter, ..)| changes.get(*counter).is_some()));
            for (counter, Change(from, to)) in changes.iter() {
                assert_eq!(counters.insert(counter, *to), Some(*from));
                assert!(to > from || matches!(counter.spec().width, Width::Wraps(_)));
            }
        }
        assert_eq!((counters.len(), counters.get(*ERRORS)), (40, Some(&2)));
        assert_eq!(counters, node.counters(0, 720));
    }
}
