//! Turns one switch's successive readings into what changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use fabricwatch_core::model::{
    Change, Counter, CounterMap, LinkLayer, Millis, PortInfo, PortName, Rate, SECOND, Signal, Time,
};
use fabricwatch_core::physical::Measurement;
use fabricwatch_core::topology::canonical_port;
use fabricwatch_core::wire::{Batch, PortMeasurement, Recorder};
use serde::{Deserialize, Serialize};

use super::feeds::{MODULE_INTERVAL, News};
use super::reading::{Count, PFC_RECEIVED, PFC_SENT, PRIORITIES, Port, Reading};

/// A switch may take this long to answer, however short the interval.
const LEAST_PATIENCE: Millis = 12 * SECOND;
/// Some agents work the time of a port's last change out anew for each request.
const LAST_CHANGE_JITTER: Millis = SECOND / 2;
/// The longest pause that one frame can ask for, as the bits that the link would carry meanwhile.
const BITS_PER_PAUSE: f64 = 65535.0 * 512.0;
/// Ordinary flow control sends many pauses too, but the link stays busy. In a storm it carries less than this share.
const STORM_LOAD: f64 = 0.1;
const LEAST_STORM_SHARE: f64 = 0.3;
/// A batch's measurements are not split into parts, so a large fabric's take several readings.
const MOST_MEASUREMENTS: usize = 8000;

/// The counters that are worked on here.
struct Counters {
    link_downs: Counter,
    /// Three ways to count corrupted frames, the best first.
    bad_frames: [Counter; 3],
    /// For pauses received and then sent.
    directions: [Direction; 2],
}

struct Direction {
    by_priority: [Counter; PRIORITIES],
    whole: [Counter; 2],
    /// The traffic that those pauses stop.
    bytes: Counter,
    storm: Counter,
}

static COUNTERS: LazyLock<Counters> = LazyLock::new(|| {
    let named = |name| Counter::named(name).expect("the counter table has it");
    let direction = |pfc: Count, names: [&'static str; 4]| {
        let [all, pause, bytes, storm] = names.map(named);
        let by_priority =
            std::array::from_fn(|priority| pfc.counter(Some(priority)).expect("the counter table has it"));
        Direction { by_priority, whole: [all, pause], bytes, storm }
    };
    Counters {
        link_downs: named("switch_link_downs"),
        bad_frames: ["switch_fcs_errors", "switch_fcs_errors_32", "switch_in_errors"].map(named),
        directions: [
            direction(PFC_RECEIVED, ["switch_rx_pfc", "switch_rx_pause", "switch_tx_bytes", "switch_storm_paused"]),
            direction(PFC_SENT, ["switch_tx_pfc", "switch_tx_pause", "switch_rx_bytes", "switch_storm_pausing"]),
        ],
    }
});

/// Which priorities must not drop packets.
#[derive(Clone, Copy, Default)]
pub struct Lossless {
    pub priorities: [bool; PRIORITIES],
    /// The user has named them, so none is learnt.
    pub is_stated: bool,
}

impl Lossless {
    /// A switch sends PFC only on a lossless priority. It counts whatever it receives, so that speaks for one port alone.
    pub fn learn(&mut self, reading: &Reading) {
        for (is_lossless, counter) in self.priorities.iter_mut().zip(COUNTERS.directions[1].by_priority) {
            *is_lossless |= !self.is_stated && reading.ports.values().any(|port| port.counters.get(counter) > Some(&0));
        }
    }

    fn holds_at(&self, port: &Port, priority: usize) -> bool {
        self.priorities[priority]
            || !self.is_stated && port.counters.get(COUNTERS.directions[0].by_priority[priority]) > Some(&0)
    }
}

#[derive(Default)]
pub struct Switch {
    pub address: String,
    /// What its ports are reported under. It has no space.
    pub name: Option<String>,
    /// Why its ports are not read.
    pub failure: Option<String>,
    /// The last reading that was recorded.
    pub last: Option<Reading>,
    /// When its counters were last read, perhaps by an earlier run.
    last_read: Option<Time>,
    was_in_last_batch: bool,
    /// The counters that SNMP has given. The other protocol's values are of another age, so they never stand in.
    polled: BTreeSet<Counter>,
    measurements: BTreeMap<String, Measurement>,
    subscribed_measurements_taken: Option<Time>,
}

/// A switch's name and error counters, for the next run. Each port's values are in the order of `counters`.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub address: String,
    name: String,
    time: Time,
    counters: Vec<String>,
    ports: Vec<(String, Vec<Option<u64>>)>,
}

impl Switch {
    pub fn new(address: String) -> Switch {
        Switch { address, ..Switch::default() }
    }

    /// The reading that is to be recorded, if there is a new one.
    pub fn take_in(&mut self, news: News, interval: Millis, now: Time) -> Option<Reading> {
        for (port, module) in news.modules.into_iter().flatten() {
            self.measurements.entry(port).or_default().module = Some(module);
        }
        let mut reading = match news.main {
            Some(Ok(reading)) => reading,
            Some(Err(why)) => {
                self.failure = Some(why);
                return None;
            }
            None => {
                let is_overdue =
                    self.last.as_ref().is_none_or(|last| now - last.time > (2 * interval).max(LEAST_PATIENCE));
                self.failure = self.failure.take().or(is_overdue.then(|| "it has not answered in time".into()));
                return None;
            }
        };
        self.failure = None;
        self.polled.extend(reading.ports.values().flat_map(|port| port.counters.iter().map(|(counter, _)| counter)));
        match news.extra {
            Some(Ok(extra)) => self.fill_in(&mut reading, extra),
            Some(Err(why)) => reading.shortfall = Some(why),
            None => {}
        }
        let is_due = self.subscribed_measurements_taken.is_none_or(|taken| now - taken >= MODULE_INTERVAL);
        for (name, port) in &mut reading.ports {
            if let Some(measurement) = port.measurement.take().filter(|_| is_due) {
                let held = self.measurements.remove(name).unwrap_or_default();
                self.measurements.insert(name.clone(), held.or(*measurement));
                self.subscribed_measurements_taken = Some(now);
            }
            count_bad_frames_once(port);
        }
        Some(reading)
    }

    fn fill_in(&self, reading: &mut Reading, extra: Reading) {
        let has_own_names = extra.ports.keys().any(|name| !reading.ports.contains_key(name));
        let mut extra: BTreeMap<String, Port> =
            extra.ports.into_iter().map(|(name, port)| (canonical_port(&name), port)).collect();
        for (name, port) in &mut reading.ports {
            let by_alias =
                port.alias.as_ref().filter(|_| has_own_names).and_then(|alias| extra.remove(&canonical_port(alias)));
            let Some(other) = by_alias.or_else(|| extra.remove(&canonical_port(name))) else { continue };
            for (counter, value) in other.counters.iter().filter(|(counter, _)| !self.polled.contains(counter)) {
                port.counters.insert(counter, *value);
            }
            port.measurement = other.measurement;
            if port.neighbours.is_empty() {
                port.neighbours = other.neighbours;
            }
        }
    }

    /// Adds a new reading to the batch. With none, a switch that has failed is shown as unread.
    pub fn record(&mut self, reading: Option<Reading>, lossless: Lossless, recorder: &mut Recorder, batch: &mut Batch) {
        let Some(switch) = self.name.clone() else { return };
        let since = self.last_read.filter(|_| std::mem::replace(&mut self.was_in_last_batch, reading.is_some()));
        let Some(reading) = reading else {
            if self.failure.is_some() {
                self.record_absent(&switch, false, |_| true, recorder, batch);
            }
            return;
        };
        let has_agent_restarted = self.has_agent_restarted(&reading);
        if has_agent_restarted && self.were_counters_reset(&reading) {
            reading.ports.keys().for_each(|port| recorder.forget(&PortName::on_switch(&switch, port)));
            self.last = None;
        }
        for (interface, port) in &reading.ports {
            let name = PortName::on_switch(&switch, interface);
            let before = self.last.as_ref().and_then(|last| Some((last.time, last.ports.get(interface)?)));
            let mut counters = port.counters.clone();
            counters.retain(|counter, _| {
                counter.lossless_priority().is_none_or(|priority| lossless.holds_at(port, priority))
            });
            // A priority may be learnt to be lossless only in the reading in which it drops.
            for (counter, _) in counters.iter().filter(|(counter, _)| counter.lossless_priority().is_some()) {
                if let Some((time, value)) =
                    before.and_then(|(time, before)| Some((time, *before.counters.get(counter)?)))
                {
                    recorder.backfill(&name, counter, value, time);
                }
            }
            let mut count = |counter, more: u64| {
                counters.insert(counter, recorder.last_value(&name, counter).unwrap_or(0).wrapping_add(more))
            };
            count(
                COUNTERS.link_downs,
                before.is_some_and(|(_, before)| went_down(before, port, has_agent_restarted)).into(),
            );
            for direction in
                COUNTERS.directions.iter().filter(|it| it.pauses().any(|counter| port.counters.get(counter).is_some()))
            {
                count(
                    direction.storm,
                    before
                        .and_then(|(time, before)| direction.storm_micros(before, port, reading.time - time))
                        .unwrap_or(0),
                );
            }
            let mut recorded = recorder.record(&name, &info(port), &counters, since, reading.time);
            // The switch was polled before the last batch was made, and an error can be as old as that poll.
            if let Some(recorded) =
                recorded.as_mut().filter(|it| it.changes.iter().any(|(counter, _)| !counter.signal().is_flow()))
            {
                recorded.since = recorded.since.or(since);
            }
            batch.ports.extend(recorded);
        }
        self.record_absent(&switch, true, |port| !reading.ports.contains_key(port), recorder, batch);
        while batch.measurements.len() < MOST_MEASUREMENTS
            && let Some((port, measurement)) = self.measurements.pop_first()
        {
            batch.measurements.push(PortMeasurement { name: PortName::on_switch(&switch, &port), measurement });
        }
        (self.last_read, self.last, self.was_in_last_batch) = (Some(reading.time), Some(reading), true);
    }

    /// Records the known ports that `is_absent` as having no state and no counters.
    pub fn record_absent(
        &self,
        switch: &str,
        gone: bool,
        is_absent: impl Fn(&str) -> bool,
        recorder: &mut Recorder,
        batch: &mut Batch,
    ) {
        let own = recorder.ports_from(&PortName::on_switch(switch, "")).map_while(|(name, info)| {
            name.switch_and_interface().filter(|(owner, _)| *owner == switch).map(|(_, port)| (name, port, info.gone))
        });
        let absent = Vec::from_iter(
            own.filter(|(_, port, _)| is_absent(port)).map(|(name, _, was_gone)| (name.clone(), was_gone)),
        );
        for (name, was_gone) in absent {
            let info = PortInfo { link_layer: LinkLayer::Ethernet, gone: gone || was_gone, ..PortInfo::default() };
            batch.ports.extend(recorder.record(&name, &info, &CounterMap::default(), None, batch.time));
        }
    }

    /// Also true when the uptime wraps, after 497 days.
    fn has_agent_restarted(&self, reading: &Reading) -> bool {
        let went_back = self.last.as_ref().is_some_and(|last| reading.uptime < last.uptime);
        went_back
            || reading
                .uptime
                .zip(self.last_read)
                .is_some_and(|(uptime, read)| uptime + LEAST_PATIENCE < reading.time - read)
    }

    /// An agent can restart alone, and the errors of that time must not be lost.
    fn were_counters_reset(&self, reading: &Reading) -> bool {
        let Some(last) = &self.last else { return true };
        let mut pairs = reading.ports.iter().filter_map(|(name, port)| Some((last.ports.get(name)?, port)));
        pairs.any(|(before, port)| {
            port.counters.iter().any(|(counter, value)| before.counters.get(counter) > Some(value))
        })
    }

    pub fn save(&self, recorder: &Recorder) -> Option<Saved> {
        let (name, last) = (self.name.clone()?, self.last.as_ref());
        let is_error = |counter: &Counter| counter.signal().is_link_error() || counter.signal() == Signal::Discards;
        let ports = || last.into_iter().flat_map(|last| &last.ports);
        let counters: BTreeSet<Counter> =
            ports().flat_map(|(_, port)| port.counters.iter()).map(|(counter, _)| counter).filter(is_error).collect();
        let values = |(port, _): (&String, &Port)| {
            let key = PortName::on_switch(&name, port);
            (port.clone(), counters.iter().map(|counter| recorder.last_value(&key, *counter)).collect())
        };
        let (ports, counters) = (ports().map(values).collect(), counters.iter().map(Counter::to_string).collect());
        Some(Saved { address: self.address.clone(), name, time: self.last_read.unwrap_or_default(), counters, ports })
    }

    /// The counters go on only if nothing was lost since they were saved.
    pub fn resume(&mut self, saved: Saved, is_unbroken: bool, recorder: &mut Recorder) {
        for (port, values) in saved.ports.iter().filter(|_| is_unbroken) {
            let values = saved.counters.iter().zip(values).filter_map(|(name, value)| Counter::named(name).zip(*value));
            recorder.record(
                &PortName::on_switch(&saved.name, port),
                &PortInfo::default(),
                &values.collect(),
                None,
                saved.time,
            );
        }
        (self.name, self.last_read) = (Some(saved.name), is_unbroken.then_some(saved.time));
    }
}

pub fn count_bad_frames_once(port: &mut Port) {
    let best = COUNTERS.bad_frames.into_iter().find(|counter| port.counters.get(*counter).is_some());
    port.counters.retain(|counter, _| Some(counter) == best || !COUNTERS.bad_frames.contains(&counter));
}

fn info(port: &Port) -> PortInfo {
    let mbps = port.mbps.filter(|mbps| *mbps > 0 && port.state.is_up());
    PortInfo {
        state: port.state,
        physical_state: port.is_disabled.then(|| "Disabled".into()),
        link_layer: LinkLayer::Ethernet,
        rate: mbps.map(|mbps| Rate { mbps, lanes: None, generation: None }),
        ..PortInfo::default()
    }
}

/// A port that is up at both polls has been down in between if its last change has moved.
fn went_down(before: &Port, now: &Port, has_agent_restarted: bool) -> bool {
    let has_moved = before
        .last_change
        .zip(now.last_change)
        .is_some_and(|(before, now)| now.saturating_sub(before) > LAST_CHANGE_JITTER);
    before.state.is_up() && (now.state.is_down() || has_moved && !has_agent_restarted)
}

impl Direction {
    fn pauses(&self) -> impl Iterator<Item = Counter> {
        self.by_priority.into_iter().chain(self.whole)
    }

    /// Switches count pause frames and do not time them. The estimate takes each for the longest, as they are in a storm.
    fn storm_micros(&self, before: &Port, now: &Port, elapsed: Millis) -> Option<u64> {
        let rise = |counter: Counter| {
            Some(counter.rise(Change(*before.counters.get(counter)?, *now.counters.get(counter)?)) as f64)
        };
        let line_bits = f64::from(now.mbps.filter(|mbps| *mbps > 0 && elapsed > 0)?) * 1000.0 * elapsed as f64;
        let frames = self.pauses().filter_map(rise).fold(0.0, f64::max);
        let load = rise(self.bytes).unwrap_or(0.0) * 8.0 / line_bits;
        let share = (frames * BITS_PER_PAUSE / line_bits).min(1.0 - load);
        (load < STORM_LOAD && share >= LEAST_STORM_SHARE).then_some((share * 1000.0 * elapsed as f64) as u64)
    }
}
