//! Follows each process that holds an RDMA device, and yields its job, rank and limits, and when and how it ends.

mod exit_tracker;
mod exits;
mod identity;
mod opens;
mod procfs;
mod registry;
mod scanner;
mod search;
mod table;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{io, thread};

use fabricwatch_core::model::{Millis, Process, SECOND, SourceState, SourceStatus, Time};
use fabricwatch_core::wire::Batch;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

pub use self::registry::Registry;
use self::scanner::Scanner;
use super::{Source, Turn, status_of_parts};
use crate::clock::Clock;
use crate::spool::Past;

const NAME: &str = Process::SOURCE;
/// How long a reading waits for the scan.
const DEADLINE: Duration = Duration::from_millis(500);
/// While the source works, the server assumes that its processes are alive. So a scan later than this counts as
/// stuck.
const STUCK_AFTER: Millis = 3 * SECOND;

pub struct Processes {
    registry: Registry,
    device_files: PathBuf,
    worker: Option<Worker>,
    status: SourceStatus,
    /// When the last scan to finish began.
    checked: Time,
    /// A list of every living process still has to be sent to the server.
    owes_list: bool,
    /// What an earlier run had reported alive, and whether the host has restarted since.
    inherited: Option<(Saved, bool)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Saved {
    alive: Vec<Process>,
    checked: Time,
}

/// Scans on a thread of its own: reading the files of a stuck process can block.
struct Worker {
    requests: SyncSender<()>,
    answers: Receiver<SourceStatus>,
    busy_since: Option<Time>,
}

impl Processes {
    pub fn new(registry: Registry, device_files: PathBuf) -> Processes {
        let status = status_of_parts(NAME, 0, SourceState::Off, &["the first scan has not finished".into()]);
        Processes { registry, device_files, worker: None, status, checked: Time(0), owes_list: true, inherited: None }
    }

    fn start(&mut self, clock: Clock) -> io::Result<Worker> {
        self.registry.start(clock);
        if let Some((Saved { alive, checked }, has_restarted)) = self.inherited.take() {
            self.checked = checked;
            let mut table = self.registry.table();
            for process in alive {
                let alive_at = checked.max(process.started);
                let entry = table.add_reported(process, alive_at);
                if has_restarted {
                    entry.tracker.seen_gone(clock.booted().max(alive_at), None);
                }
            }
        }
        let mut scanner = Scanner::new(self.registry.clone(), clock, self.device_files.clone());
        let ((requests, asked), (answer, answers)) = (mpsc::sync_channel(1), mpsc::channel());
        thread::Builder::new()
            .name(NAME.into())
            .spawn(move || asked.iter().try_for_each(|()| answer.send(scanner.run())))?;
        Ok(Worker { requests, answers, busy_since: None })
    }

    /// Returns whether a scan has finished.
    fn scan(&mut self, clock: Clock) -> io::Result<bool> {
        let worker = match self.worker.take() {
            Some(worker) => worker,
            None => self.start(clock)?,
        };
        let worker = self.worker.insert(worker);
        // The result of a scan that outlasted the last reading is stale, so another scan follows it.
        let late = worker.answer(Duration::ZERO);
        let patience = if worker.ask(clock.now()) { DEADLINE } else { Duration::ZERO };
        match worker.answer(patience).or(late) {
            Some(answer) => {
                (self.checked, self.status) = answer;
                Ok(true)
            }
            None if worker.busy_since.is_some_and(|began| clock.now() - began > STUCK_AFTER) => {
                Err(io::Error::other("a read of procfs has not returned"))
            }
            None => Ok(false),
        }
    }
}

impl Worker {
    /// Starts a scan, and returns false if the worker is still busy.
    fn ask(&mut self, now: Time) -> bool {
        let is_free = self.busy_since.is_none();
        if is_free {
            self.busy_since = Some(now);
            _ = self.requests.try_send(());
        }
        is_free
    }

    /// The finished scan's status, with when it was requested.
    fn answer(&mut self, patience: Duration) -> Option<(Time, SourceStatus)> {
        let status = self.answers.recv_timeout(patience).ok()?;
        Some((self.busy_since.take()?, status))
    }
}

impl Source for Processes {
    fn status(&self) -> SourceStatus {
        self.status.clone()
    }

    fn is_starting(&self) -> bool {
        self.status.state == SourceState::Off && self.worker.as_ref().is_some_and(|worker| worker.busy_since.is_some())
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        self.owes_list |= turn.wants_snapshot;
        let has_scanned = self.scan(turn.clock).unwrap_or_else(|error| {
            self.status = status_of_parts(NAME, 0, SourceState::Failing, &[error.to_string()]);
            false
        });
        let mut table = self.registry.table();
        batch.lists_all_processes = self.owes_list && has_scanned && self.status.state == SourceState::Working;
        if batch.lists_all_processes {
            self.owes_list = false;
            table.settle_all();
        }
        batch.processes = table.take_changes(batch.lists_all_processes, turn.clock.now());
    }

    fn take_news(&mut self, batch: &mut Batch) {
        batch.processes = self.registry.table().take_failures();
    }

    fn save(&self) -> Option<Box<RawValue>> {
        let current = || Saved { alive: self.registry.table().reported_alive(), checked: self.checked };
        to_raw_value(&self.inherited.as_ref().map_or_else(current, |(saved, _)| saved.clone())).ok()
    }

    fn resume(&mut self, past: &Past) {
        let Some(Saved { alive, checked }) = past.state(NAME) else { return };
        let reported = alive.into_iter().chain(past.batches.iter().flat_map(|batch| batch.processes.clone()));
        let latest: BTreeMap<_, _> = reported.map(|process| ((process.pid, process.started), process)).collect();
        let alive = latest.into_values().filter(|process| process.exit.is_none()).collect();
        // The last reading may have gone out before its scan had finished, so only the one before it is certain.
        let certain = past.batches.iter().rev().find_map(|batch| batch.since).map(|since| since - STUCK_AFTER);
        let checked = certain.map_or(checked, |certain| certain.max(checked));
        self.inherited = Some((Saved { alive, checked }, !past.is_same_boot()));
    }
}
