//! Splits a batch that is too large for one upload, such as a large subnet's sweep, into batches that stand alone.

use std::io;
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::Batch;
use crate::model::PortName;
use crate::topology::Discovery;

/// Port names from `from` up to but not including `until`. An absent bound is open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PortRange {
    pub from: Option<PortName>,
    pub until: Option<PortName>,
}

/// About the most JSON in one part. A part is larger if a single item is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PartLimits {
    pub readings: usize,
    /// Larger, since the server rewrites the whole topology for each such part.
    pub discovery: usize,
}

impl Default for PartLimits {
    fn default() -> PartLimits {
        PartLimits { readings: super::MAX_UPLOAD_BYTES / 16, discovery: super::MAX_UPLOAD_BYTES / 4 }
    }
}

impl Batch {
    /// Whether a port that this batch leaves out is known not to have changed.
    pub fn speaks_for(&self, port: &PortName) -> bool {
        self.port_range.as_deref().is_none_or(|PortRange { from, until }| {
            from.as_ref().is_none_or(|from| from <= port) && until.as_ref().is_none_or(|until| port < until)
        })
    }

    /// The parts, in the order to deliver them, and without their numbers. The first has all that is not split.
    pub fn split(mut self, limits: PartLimits) -> Vec<Batch> {
        let (discovery, jobs, output) = (self.discovery.take(), take(&mut self.jobs), take(&mut self.output));
        let line_ups = take(&mut self.line_ups);
        let empty = Batch { time: self.time, ..Batch::default() };
        let mut parts = Batch { seq: 0, ..self }.split_ports(limits.readings);
        parts.retain(|part| *part != empty);
        let found = discovery.into_iter().flat_map(|found| split_discovery(*found, limits.discovery));
        parts.extend(found.map(|found| Batch { discovery: Some(Box::new(found)), ..empty.clone() }));
        parts.extend(chunks(jobs, limits.readings).into_iter().map(|jobs| Batch { jobs, ..empty.clone() }));
        parts.extend(chunks(output, limits.readings).into_iter().map(|output| Batch { output, ..empty.clone() }));
        parts.extend(chunks(line_ups, limits.readings).into_iter().map(|line_ups| Batch { line_ups, ..empty.clone() }));
        parts
    }

    /// The parts' ranges leave no gap, so that each port that did not change is in exactly one.
    fn split_ports(mut self, bytes: usize) -> Vec<Batch> {
        self.ports.sort_by(|a, b| (&a.device, a.port).cmp(&(&b.device, b.port)));
        let mut chunks = chunks(take(&mut self.ports), bytes).into_iter();
        self.ports = chunks.next().unwrap_or_default();
        let mut parts = Vec::new();
        for ports in chunks {
            let from = Some(ports[0].name());
            let until = std::mem::replace(&mut self.port_range.get_or_insert_default().until, from.clone());
            let (Batch { time, since, thinned, .. }, port_range) = (&self, Some(Box::new(PortRange { from, until })));
            let next = Batch { time: *time, since: *since, thinned: *thinned, ports, port_range, ..Batch::default() };
            parts.push(std::mem::replace(&mut self, next));
        }
        parts.push(self);
        parts
    }
}

/// The unplugged ports follow the cables: a cable that has moved must be known at its new port by then.
fn split_discovery(found: Discovery, bytes: usize) -> Vec<Discovery> {
    if json_bytes(&found) <= bytes {
        return vec![found];
    }
    let cables = chunks(found.cables, bytes).into_iter().map(|cables| Discovery { cables, ..Discovery::default() });
    let unplugged =
        chunks(found.unplugged, bytes).into_iter().map(|unplugged| Discovery { unplugged, ..Discovery::default() });
    // Base64 takes four characters for three ports.
    let routes =
        found.routes.split(bytes / 4 * 3).into_iter().map(|routes| Discovery { routes, ..Discovery::default() });
    let wires = chunks(found.wires, bytes).into_iter().map(|wires| Discovery { wires, ..Discovery::default() });
    cables.chain(wires).chain(unplugged).chain(routes).collect()
}

fn chunks<T: Serialize>(items: Vec<T>, bytes: usize) -> Vec<Vec<T>> {
    let (mut chunks, mut used) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        let length = json_bytes(&item) + 1;
        used += length;
        match chunks.last_mut().filter(|_| used <= bytes) {
            Some(chunk) => chunk.push(item),
            None => {
                chunks.push(vec![item]);
                used = length;
            }
        }
    }
    chunks
}

pub fn json_bytes(value: &impl Serialize) -> usize {
    struct Length(usize);
    impl io::Write for Length {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut length = Length(0);
    serde_json::to_writer(&mut length, value).expect("the wire's types have string keys");
    length.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::testing::Site;
    use crate::model::{Change, Counter, CounterMap, HostInfo, Time};
    use crate::telemetry::{Generation, Observations};
    use crate::topology::{Cabling, Routes};
    use crate::wire::{PortReading, Snapshot};

    const SMALL: PartLimits = PartLimits { readings: 1000, discovery: 3000 };

    fn reading(number: u32) -> PortReading {
        let (device, changes) = (format!("0x{}", number % 7), CounterMap::default());
        PortReading { device, port: number, since: None, changes, snapshot: None }
    }

    #[test]
    fn parts_give_each_port_the_traffic_and_watched_time_of_the_whole_however_often_they_are_split() {
        let sent = Counter::named("port_xmit_data").unwrap();
        let snapshot = Some(Box::new(Snapshot { counters: [(sent, 0)].into_iter().collect(), ..Snapshot::default() }));
        let ports = (0..300).map(|number| PortReading { snapshot: snapshot.clone(), ..reading(number) }).collect();
        let mut seen = Observations::default();
        seen.add_batch("sweeper", &Batch { ports, ..Batch::default() });
        let busy = |number| PortReading { changes: [(sent, Change(0, 9))].into_iter().collect(), ..reading(number) };
        let (ports, host) = ((0..300).step_by(2).map(busy).collect(), Some(HostInfo::default()));
        let whole = Batch { time: Time(30_000), since: Some(Time(0)), host, ports, ..Batch::default() };
        let flows = |batches: &[Batch]| {
            let mut generation = Generation::default();
            batches.iter().for_each(|batch| generation.add_batch("sweeper", batch, &seen));
            generation.flows
        };
        let parts = whole.clone().split(SMALL);
        let smaller = PartLimits { readings: 300, ..SMALL };
        let again: Vec<Batch> = parts.iter().flat_map(|part| part.clone().split(smaller)).collect();
        assert!(parts.len() > 5 && again.len() > 2 * parts.len() && parts[0].host.is_some());
        let wanted = flows(&[whole]);
        assert_eq!((wanted[&Time(0)].len(), &flows(&parts), &flows(&again)), (300, &wanted, &wanted));
    }

    #[test]
    fn parts_give_the_cabling_and_routes_of_the_whole() {
        let mut site = Site::new(30, 1);
        site.route(|host| 1 + host % 2);
        let mut cables = site.cabling.cables.clone();
        let unplugged = vec![cables.remove(0).ends[1].socket(), cables[5].ends[1].socket()];
        cables[5].ends[1].port = 20;
        let found = Discovery { cables, unplugged, routes: site.routes.clone(), ..Discovery::default() };
        let after = |parts: Vec<Discovery>| {
            parts.iter().fold((site.cabling.clone(), Routes::default()), |(known, routes): (Cabling, _), part| {
                (
                    known.updated(part.cables_after(&known, site.now), false, site.now),
                    routes.updated(&part.routes, site.now),
                )
            })
        };
        let parts = split_discovery(found.clone(), 1000);
        assert!(parts.iter().filter(|part| !part.routes.is_empty()).count() > 1);
        assert!(parts.iter().all(|part| json_bytes(part) < 1200));
        assert_eq!(after(parts), after(vec![found]));
    }
}
