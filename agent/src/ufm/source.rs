//! Joins UFM's endpoints into one source of batches.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use fabricwatch_core::model::{
    Counter, CounterMap, Guid, PortInfo, PortName, PortState, Signal, SourceState, SourceStatus, Time,
};
use fabricwatch_core::physical::line_rate;
use fabricwatch_core::topology::{Cable, Discovery};
use fabricwatch_core::ufm::{self, PortSample, Socket};
use fabricwatch_core::wire::Batch;
use serde_json::value::{RawValue, to_raw_value};
use ureq::http::Uri;

use super::endpoint::Endpoint;
use super::measurements::Measurements;
use crate::sources::{Source, Turn};
use crate::spool::Past;
use crate::sweep::changes::{ChangeRecorder, PortValues};

pub const NAME: &str = "ufm";

/// One port, from every endpoint that has it.
#[derive(Default)]
struct Joined {
    info: PortInfo,
    counters: CounterMap<u64>,
    wide: CounterMap<u64>,
}

pub struct UfmSource {
    endpoints: Vec<Endpoint>,
    /// The one endpoint that each counter is taken from. Their samples differ in age, so a mix would go up and down.
    owners: BTreeMap<Counter, usize>,
    /// A link knows an adapter by its port's GUID, which not every endpoint gives.
    port_guids: HashMap<Socket, Guid>,
    /// For a port whose received bits UFM does not count: the time of its last sample, and the bits until then.
    received_bits: HashMap<Socket, (Time, u64)>,
    /// Each endpoint's current ports at the last reading.
    recorded: Vec<BTreeSet<Socket>>,
    reported_cables: Vec<Cable>,
    last_poll: Option<Time>,
    change_recorder: ChangeRecorder,
    measurements: Measurements,
}

impl UfmSource {
    pub fn new(urls: Vec<Uri>, interval: Duration) -> UfmSource {
        let endpoints = urls.into_iter().map(|url| Endpoint::new(url, interval)).collect();
        let (owners, port_guids, received_bits, recorded, reported_cables, last_poll, change_recorder, measurements) =
            Default::default();
        UfmSource {
            endpoints,
            owners,
            port_guids,
            received_bits,
            recorded,
            reported_cables,
            last_poll,
            change_recorder,
            measurements,
        }
    }

    pub fn poll_into(&mut self, batch: &mut Batch, wants_snapshot: bool, now: Time) {
        self.endpoints.iter_mut().for_each(|endpoint| endpoint.poll(now));
        let last_poll = self.last_poll.replace(now);
        batch.time = now;
        self.choose_owners(last_poll.is_none());
        if wants_snapshot {
            self.change_recorder.recorder.resend_snapshots();
            self.reported_cables.clear();
        }
        let sockets: Vec<_> = self.endpoints.iter().map(Endpoint::sockets).collect();
        let answering = self.endpoints.iter().zip(&sockets).filter(|(_, sockets)| !sockets.is_empty());
        let fastest = answering.map(|(endpoint, _)| endpoint).min_by_key(|endpoint| endpoint.has_link_quality());
        if fastest.is_some_and(|endpoint| !endpoint.is_renewed) && sockets == self.recorded && !wants_snapshot {
            // The next sample will tell this time's errors and traffic. Until then the ports are not known to be idle.
            (batch.since, batch.thinned) = (last_poll, true);
            return;
        }
        self.recorded = sockets;
        self.record(batch);
    }

    /// An endpoint with both widths of a counter comes first, and then the one with the fast counters.
    fn choose_owners(&mut self, is_first: bool) {
        let mut offers = Vec::new();
        for (index, endpoint) in self.endpoints.iter().enumerate() {
            let is_slow = endpoint.has_link_quality();
            offers.extend(endpoint.counters.iter().map(|(counter, has_both)| ((!has_both, is_slow, index), *counter)));
        }
        offers.sort_unstable_by(|one, other| other.cmp(one));
        let owners: BTreeMap<Counter, usize> =
            offers.into_iter().map(|((.., index), counter)| (counter, index)).collect();
        let has_moved = self.owners.iter().any(|(counter, owner)| owners.get(counter) != Some(owner));
        // An earlier run's values may be from an endpoint that has not answered this one.
        if has_moved || is_first && self.endpoints.iter().any(|endpoint| endpoint.counters.is_empty()) {
            self.change_recorder.recorder.forget_values();
        }
        self.owners = owners;
    }

    fn record(&mut self, batch: &mut Batch) {
        let samples =
            || self.endpoints.iter().enumerate().flat_map(|(index, it)| it.current().map(move |port| (index, port)));
        self.port_guids.extend(samples().filter_map(|(_, port)| Some((port.socket, port.port_guid?))));
        let name =
            |socket: &Socket| PortName::new(self.port_guids.get(socket).unwrap_or(&socket.0).to_string(), socket.1);
        let mut ports: BTreeMap<Socket, Joined> = BTreeMap::new();
        for (index, sample) in samples() {
            let port = ports.entry(sample.socket).or_default();
            if port.info.state == PortState::Unknown && port.info.rate.is_none() {
                port.info = sample.info.clone();
            }
            // With no divisor, the errors of a slow sample would pass for those of one short reading.
            let has_bits = sample.counters.iter().any(|(counter, _)| counter.signal() == Signal::ReceivedBits)
                || sample.time.is_some() && sample.info.rate.is_some();
            let is_owned = |(counter, _): &(Counter, &u64)| {
                self.owners.get(counter) == Some(&index) && (has_bits || !counter.signal().is_of_fec())
            };
            sample
                .counters
                .iter()
                .filter(is_owned)
                .for_each(|(counter, value)| _ = port.counters.insert(counter, *value));
            sample.wide.iter().filter(is_owned).for_each(|(counter, value)| _ = port.wide.insert(counter, *value));
            let has_fec =
                sample.counters.iter().filter(is_owned).any(|(counter, _)| counter.signal() == Signal::CorrectedErrors);
            if has_fec && let Some((counter, bits)) = received_bits(&mut self.received_bits, sample) {
                port.counters.insert(counter, bits);
            }
            self.measurements.add_if_due(&name(&sample.socket), sample, batch);
        }
        let values = ports.iter().map(|(socket, Joined { info, counters, wide })| PortValues {
            name: name(socket),
            info,
            counters,
            wide,
        });
        self.change_recorder.record_ports(values, batch.time, batch);
        let cables = self.endpoints.iter().map(|endpoint| ufm::cables(endpoint.current())).max_by_key(Vec::len);
        if let Some(cables) = cables.filter(|cables| !cables.is_empty() && *cables != self.reported_cables) {
            self.reported_cables.clone_from(&cables);
            batch.discovery = Some(Box::new(Discovery { cables, ..Discovery::default() }));
        }
    }
}

/// Counts bits from the line rate and UFM's own times. FEC counts rise only with each slow sample, so the time between
/// two of our readings would be the wrong divisor.
fn received_bits(counted: &mut HashMap<Socket, (Time, u64)>, sample: &PortSample) -> Option<(Counter, u64)> {
    let time =
        sample.time.filter(|_| sample.counters.iter().all(|(counter, _)| counter.signal() != Signal::ReceivedBits))?;
    let per_milli = line_rate(sample.info.rate.as_ref()?) / 1000.0;
    let (last, bits) = counted.entry(sample.socket).or_insert((time, 0));
    *bits = bits.wrapping_add(((time - std::mem::replace(last, time)) as f64 * per_milli) as u64);
    Some((Counter::named("phy_received_bits")?, *bits))
}

impl Source for UfmSource {
    fn status(&self) -> SourceStatus {
        let shortfalls: Vec<String> = self.endpoints.iter().filter_map(Endpoint::shortfall).collect();
        let state = match self.recorded.iter().all(BTreeSet::is_empty) {
            _ if self.last_poll.is_none() => {
                return SourceStatus { name: NAME.into(), state: SourceState::Off, reason: None };
            }
            true => SourceState::Failing,
            false if shortfalls.is_empty() => SourceState::Working,
            false => SourceState::Partial,
        };
        SourceStatus { name: NAME.into(), state, reason: (!shortfalls.is_empty()).then(|| shortfalls.join("; ")) }
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        self.poll_into(batch, turn.wants_snapshot, turn.clock.now());
    }

    fn save(&self) -> Option<Box<RawValue>> {
        to_raw_value(&self.change_recorder.baselines()).ok()
    }

    fn resume(&mut self, past: &Past) {
        if let Some(baselines) = past.state(NAME).filter(|_| past.is_unbroken) {
            self.change_recorder.resume(baselines, &past.batches);
        }
    }
}
