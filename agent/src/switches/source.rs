//! Puts every switch's news into one batch an interval.

use std::time::{Duration, Instant};

use fabricwatch_core::model::{Millis, SourceState, SourceStatus, Time};
use fabricwatch_core::topology::Discovery;
use fabricwatch_core::wire::{Batch, Recorder};
use serde_json::value::{RawValue, to_raw_value};

use super::cabling::Cabling;
use super::feeds::{Feeds, News};
use super::reading::Reading;
use super::switch::{Lossless, Saved, Switch};
use crate::sources::{Source, Turn, status_of_parts};
use crate::spool::Past;

pub const NAME: &str = "switches";
/// How long the first batch waits for the first polls. No later one waits.
const FIRST_WAIT: Duration = Duration::from_secs(5);

pub struct SwitchesSource {
    feeds: Vec<Feeds>,
    interval: Duration,
    switches: Switches,
}

/// What is known of all switches, apart from how they are read.
#[derive(Default)]
pub struct Switches {
    all: Vec<Switch>,
    lossless: Lossless,
    recorder: Recorder,
    cabling: Cabling,
    interval: Millis,
    last_batch: Option<Time>,
}

impl SwitchesSource {
    pub fn new(feeds: Vec<Feeds>, lossless: &[u8], interval: Duration) -> SwitchesSource {
        let switches =
            Switches::new(feeds.iter().map(|feeds| feeds.address.clone()), lossless, interval.as_millis() as Millis);
        SwitchesSource { feeds, interval, switches }
    }
}

impl Switches {
    pub fn new(addresses: impl Iterator<Item = String>, lossless: &[u8], interval: Millis) -> Switches {
        let priorities = std::array::from_fn(|priority| lossless.contains(&(priority as u8)));
        let lossless = Lossless { priorities, is_stated: !lossless.is_empty() };
        Switches { all: addresses.map(Switch::new).collect(), lossless, interval, ..Switches::default() }
    }

    /// `news` is in the order of the addresses. The batch ends at its `time`.
    pub fn record(&mut self, news: impl Iterator<Item = News>, batch: &mut Batch) {
        batch.since = self.last_batch.replace(batch.time);
        let readings =
            self.all.iter_mut().zip(news).map(|(switch, news)| switch.take_in(news, self.interval, batch.time));
        let readings = Vec::from_iter(readings);
        readings.iter().flatten().for_each(|reading| self.lossless.learn(reading));
        for (index, reading) in readings.into_iter().enumerate() {
            let reading = reading.filter(|reading| self.identify(index, reading, batch));
            self.all[index].record(reading, self.lossless, &mut self.recorder, batch);
        }
        let wires = self.cabling.changes(&self.all);
        batch.discovery = (!wires.is_empty()).then(|| Box::new(Discovery { wires, ..Discovery::default() }));
    }

    /// Names a switch. Returns false if it is another one under a second address.
    fn identify(&mut self, index: usize, reading: &Reading, batch: &mut Batch) -> bool {
        let others = || self.all.iter().enumerate().filter(|(at, _)| *at != index).map(|(_, other)| other);
        let is_same = |other: &&Switch| {
            let has_same_ids = |last: &Reading| {
                reading.chassis.is_some() && (&last.chassis, &last.name) == (&reading.chassis, &reading.name)
            };
            other.last.as_ref().is_some_and(has_same_ids)
        };
        if let Some(address) = others().find(is_same).map(|first| first.address.clone()) {
            self.all[index].failure = Some(format!("it is the same switch as {address}"));
            return false;
        }
        // Switches that keep their default name must not be taken for one.
        let is_free =
            |name: &String| !others().filter_map(|other| other.name.as_ref()).any(|it| it.eq_ignore_ascii_case(name));
        let own = reading.name.as_ref().map(|name| name.replace(char::is_whitespace, "_"));
        let switch = &self.all[index];
        let name =
            own.map_or(switch.name.clone(), |own| Some(own).filter(is_free)).unwrap_or_else(|| switch.address.clone());
        if let Some(old) = switch.name.as_ref().filter(|old| **old != name) {
            switch.record_absent(old, true, |_| true, &mut self.recorder, batch);
        }
        self.all[index].name = Some(name);
        true
    }

    pub fn status(&self) -> SourceStatus {
        let problem = |switch: &Switch| {
            let why = switch.failure.as_ref().or(switch.last.as_ref().and_then(|last| last.shortfall.as_ref()))?;
            let name = switch.name.as_ref().filter(|name| **name != switch.address);
            Some(name.map_or_else(
                || format!("{}: {why}", switch.address),
                |name| format!("{name} ({}): {why}", switch.address),
            ))
        };
        let problems = Vec::from_iter(self.all.iter().filter_map(problem));
        let state = match self.all.iter().all(|switch| switch.failure.is_some()) {
            _ if self.last_batch.is_none() => SourceState::Off,
            true => SourceState::Failing,
            false if problems.is_empty() => SourceState::Working,
            false => SourceState::Partial,
        };
        status_of_parts(NAME, 0, state, &problems)
    }

    pub fn save(&self) -> Vec<Saved> {
        self.all.iter().filter_map(|switch| switch.save(&self.recorder)).collect()
    }

    /// `batches` were made after `saved`. They are absent if any may have been lost.
    pub fn resume(&mut self, saved: Vec<Saved>, batches: Option<&[Batch]>) {
        for saved in saved {
            if let Some(switch) = self.all.iter_mut().find(|switch| switch.address == saved.address) {
                switch.resume(saved, batches.is_some(), &mut self.recorder);
            }
        }
        batches.into_iter().flatten().for_each(|batch| self.recorder.replay(batch));
        self.recorder.resend_snapshots();
    }
}

impl Source for SwitchesSource {
    fn status(&self) -> SourceStatus {
        self.switches.status()
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        let (began, is_first) = (Instant::now(), self.switches.last_batch.is_none());
        for feeds in self.feeds.iter_mut().filter(|_| is_first) {
            if let Err(error) = feeds.start(turn.clock, self.interval) {
                tracing::error!("cannot start to read {}: {error}", feeds.address);
            }
        }
        let collect = |feeds: &Feeds| {
            feeds.collect_first(turn.clock, if is_first { began + FIRST_WAIT.min(self.interval) } else { began })
        };
        let news = Vec::from_iter(self.feeds.iter().map(collect));
        self.feeds.iter().for_each(|feeds| feeds.poll_by(began + self.interval));
        if turn.wants_snapshot {
            self.switches.recorder.resend_snapshots();
            self.switches.cabling.report_all_again();
        }
        batch.time = turn.clock.now();
        self.switches.record(news.into_iter(), batch);
    }

    fn save(&self) -> Option<Box<RawValue>> {
        to_raw_value(&self.switches.save()).ok()
    }

    fn resume(&mut self, past: &Past) {
        self.switches.resume(past.state(NAME).unwrap_or_default(), past.is_unbroken.then_some(&past.batches));
    }
}
