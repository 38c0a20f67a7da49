//! The sweep as a source of batches.

use std::io;

use fabricwatch_core::model::{Signal, SourceState, SourceStatus, Time};
use fabricwatch_core::wire::{Batch, PortReading};
use serde_json::value::{RawValue, to_raw_value};

use super::changes::ChangeRecorder;
use super::counters::Samples;
use super::exchange::{Exchange, Transport};
use super::sweeper::{Sweep, Sweeper};
use crate::sources::{Source, Turn};
use crate::spool::Past;

const NAME: &str = "sweep";

/// Opens the port again, as after a restart of its driver.
type Reopen<T> = Box<dyn Fn() -> anyhow::Result<T>>;

pub struct SweepSource<T> {
    pub exchange: Exchange<T>,
    reopen: Reopen<T>,
    is_broken: bool,
    pub sweeper: Sweeper,
    change_recorder: ChangeRecorder,
    /// How many ports the last sweep read.
    pub ports_read: usize,
    status: SourceStatus,
}

impl<T: Transport> SweepSource<T> {
    pub fn new(exchange: Exchange<T>, reopen: Reopen<T>, sweeper: Sweeper) -> SweepSource<T> {
        let status = SourceStatus { name: NAME.into(), state: SourceState::Off, reason: None };
        SweepSource {
            exchange,
            reopen,
            is_broken: false,
            sweeper,
            change_recorder: ChangeRecorder::default(),
            ports_read: 0,
            status,
        }
    }

    pub fn sweep_into(&mut self, batch: &mut Batch, now: impl Fn() -> Time) {
        let began = now();
        let samples = match self.attempt(began) {
            Ok(Sweep { samples, discovery }) => {
                let shortfalls = self.sweeper.shortfalls(&samples);
                self.status.state = match (samples.is_empty(), shortfalls.is_empty()) {
                    (true, _) => SourceState::Failing,
                    (false, false) => SourceState::Partial,
                    (false, true) => SourceState::Working,
                };
                self.status.reason = (!shortfalls.is_empty()).then(|| shortfalls.join("; "));
                batch.discovery = discovery.map(Box::new);
                samples
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return,
            Err(error) => {
                (self.is_broken, self.status.state, self.status.reason) =
                    (true, SourceState::Failing, Some(error.to_string()));
                self.sweeper.forget_subnet();
                Samples::new()
            }
        };
        (batch.time, self.ports_read) = (now(), samples.len());
        self.change_recorder.record(&self.sweeper.subnet, &samples, began, batch);
        let went_down =
            |reading: &&PortReading| reading.changes.iter().any(|(counter, _)| counter.signal() == Signal::LinkDowns);
        let mut went_down = batch.ports.iter().filter(went_down).peekable();
        // A port that has no link now leads nowhere new, and one that fails to train may count a link down each time.
        let unplugged = went_down.peek().map(|_| self.sweeper.subnet.unplugged()).unwrap_or_default();
        let is_unplugged =
            |it: &PortReading| it.device.parse().is_ok_and(|node| unplugged.binary_search(&(node, it.port)).is_ok());
        if !went_down.all(is_unplugged) {
            self.sweeper.discover_soon();
        }
    }

    fn attempt(&mut self, now: Time) -> io::Result<Sweep> {
        if self.is_broken {
            self.exchange.transport = (self.reopen)().map_err(|error| io::Error::other(format!("{error:#}")))?;
            self.is_broken = false;
        }
        self.sweeper.sweep(&mut self.exchange, now)
    }
}

impl<T: Transport> Source for SweepSource<T> {
    fn status(&self) -> SourceStatus {
        self.status.clone()
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        if turn.wants_snapshot {
            self.change_recorder.recorder.resend_snapshots();
            self.sweeper.report_all_again();
        }
        self.sweep_into(batch, || turn.clock.now());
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
