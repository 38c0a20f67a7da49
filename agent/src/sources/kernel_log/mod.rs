//! Watches the kernel's log, and yields the lines that report adapter, PCIe and GPU faults and OOM kills.

pub mod faults;
mod rate_limit;
mod reader;
pub mod record;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::{io, mem};

use fabricwatch_core::model::{MINUTE, SourceState, SourceStatus, Time};
use fabricwatch_core::wire::Batch;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use self::reader::{Inbox, Reader};
pub use self::reader::{RECORD_BYTES, open};
use self::record::Lag;
use super::backoff::Backoff;
use super::{Registry, Source, Turn, status_of_parts};
use crate::clock::Clock;
use crate::platform::Devices;
use crate::spool::Past;

const NAME: &str = fabricwatch_core::model::KernelLine::SOURCE;

pub struct KernelLog {
    path: PathBuf,
    devices: Devices,
    registry: Registry,
    inbox: Arc<Mutex<Inbox>>,
    /// The position in the log as of the last batch.
    cursor: Cursor,
    reader: Option<JoinHandle<io::Result<()>>>,
    trouble: Option<io::Error>,
    backoff: Backoff,
}

/// How far the log has been read.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Cursor {
    /// The next record's number.
    next: Option<u64>,
    lag: Lag,
    /// The lines from there on that an earlier run has spooled, each with how often.
    spooled: HashMap<String, u32>,
    /// When that run made its last batch.
    spooled_until: Time,
}

impl Cursor {
    /// Whether an earlier run has spooled the line. If so, removes one occurrence from `spooled`.
    fn take_spooled(&mut self, text: &str, time: Time) -> bool {
        // Lines that have not come up again by now were overwritten in the kernel's ring buffer.
        if time > self.spooled_until + MINUTE {
            self.spooled.clear();
        }
        let Some((text, count)) = self.spooled.remove_entry(text) else { return false };
        self.spooled.extend((count > 1).then(|| (text, count - 1)));
        true
    }
}

impl KernelLog {
    pub fn new(path: PathBuf, devices: Devices, registry: Registry) -> KernelLog {
        let (inbox, cursor, backoff) = Default::default();
        KernelLog { path, devices, registry, inbox, cursor, reader: None, trouble: None, backoff }
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(&mut self, clock: Clock) -> io::Result<JoinHandle<io::Result<()>>> {
        let log = reader::open(&self.path)?;
        let reader = Reader {
            clock,
            devices: self.devices.clone(),
            registry: self.registry.clone(),
            inbox: Arc::clone(&self.inbox),
            runner: thread::current(),
            rate_limiter: Default::default(),
        };
        thread::Builder::new().name(NAME.into()).spawn(move || reader.follow(log))
    }
}

impl Source for KernelLog {
    fn status(&self) -> SourceStatus {
        let Some(error) = &self.trouble else { return status_of_parts(NAME, 1, SourceState::Working, &[]) };
        let path = self.path.display();
        let (state, reason) = match error.kind() {
            io::ErrorKind::PermissionDenied => (SourceState::Off, format!("reading {path} needs root or CAP_SYSLOG")),
            io::ErrorKind::NotFound => (SourceState::Off, format!("there is no {path}, as in most containers")),
            _ => (SourceState::Failing, format!("cannot read {path}: {error}")),
        };
        status_of_parts(NAME, 0, state, &[reason])
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        if let Some(ended) = self.reader.take_if(|reader| reader.is_finished()) {
            self.trouble =
                Some(ended.join().ok().and_then(Result::err).unwrap_or(io::Error::other("its reader failed")));
            self.backoff.failed();
        } else if self.reader.is_none() && self.backoff.is_due() {
            match self.start(turn.clock) {
                Ok(reader) => (self.reader, self.trouble) = (Some(reader), None),
                Err(error) => {
                    self.trouble = Some(error);
                    self.backoff.failed();
                }
            }
        }
        self.take_news(batch);
        batch.losses.extend(self.inbox().left_out.take());
    }

    fn take_news(&mut self, batch: &mut Batch) {
        let (lines, cursor) = {
            let mut inbox = self.inbox();
            (mem::take(&mut inbox.lines), inbox.cursor.clone())
        };
        batch.kernel_lines.extend(lines);
        self.cursor = cursor;
    }

    fn save(&self) -> Option<Box<RawValue>> {
        to_raw_value(&self.cursor).ok()
    }

    fn resume(&mut self, past: &Past) {
        let Some(mut cursor) = past.state::<Cursor>(NAME).filter(|_| past.is_same_boot()) else { return };
        for batch in &past.batches {
            batch.kernel_lines.iter().for_each(|line| *cursor.spooled.entry(line.text.clone()).or_default() += 1);
            cursor.spooled_until = batch.time;
        }
        self.inbox().cursor = cursor.clone();
        self.cursor = cursor;
    }
}
