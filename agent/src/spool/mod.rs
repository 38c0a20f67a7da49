//! A bounded queue of batches on disk, which outlives the agent.
//!
//! Each run writes a stream of its own. So no number is used twice, whatever happened to the files, and hosts cloned
//! from one image share only what the image held: that goes out under its first host's name, and counts once.

mod checkpoint;
mod limit;
mod losses;
mod parts;
mod record;
mod relocate;
mod segment;
#[cfg(test)]
mod tests;
pub mod unsent;
mod upload;

use std::fs::{DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use fabricwatch_core::model::{SourceState, SourceStatus, Span};
use fabricwatch_core::wire::{Batch, Loss, Lost, PartLimits};

use self::checkpoint::Checkpoint;
use self::losses::Losses;
pub use self::relocate::{Relocation, relocate};
use self::segment::{Header, Segment};
use crate::clock;
use crate::clock::Clock;

pub use self::checkpoint::{Owner, Past, States};
pub use self::unsent::Lane;
pub use self::upload::PendingUpload;

/// An upload holds at most this much, and one more batch.
const SEGMENT_BYTES: u64 = 256 << 10;
const ID_FILE: &str = "id";

pub struct Spool {
    dir: PathBuf,
    limit: u64,
    owner: Owner,
    clock: Clock,
    stream: String,
    next_seq: u64,
    /// Oldest first. The last one takes new batches, and stays even when delivered, because the checkpoint refers to
    /// it.
    segments: Vec<Segment>,
    /// The last segment's file.
    writer: Option<Arc<File>>,
    /// The segment that is being uploaded, which must not be changed.
    in_flight: Option<u64>,
    /// Losses that the next batch will report.
    losses: Losses,
    disk_error: Option<String>,
    part_limits: PartLimits,
    /// The size of the largest batch that had to be split.
    largest_split: u64,
    /// Parts were written after the checkpoint was removed, or a sweeper's state has changed.
    is_checkpoint_due: bool,
    /// What was last dropped because it was too large, and could not be split.
    too_large: Option<String>,
    /// Set when the server lacks, or may lack, the ports' descriptions.
    pub wants_snapshot: bool,
    /// The oldest batches go first, for a reporter whose batches build on each other.
    pub keeps_order: bool,
    _lock: File,
}

impl Spool {
    /// Call [`Spool::begin_segment`] next, once the sources have resumed.
    pub fn open(dir: &Path, limit: u64, owner: Owner) -> io::Result<(Spool, Option<Past>)> {
        let (lock, numbers) = (lock(dir)?, Segment::numbers_in(dir)?);
        let opened = numbers.iter().map(|number| Segment::open(dir, *number)).collect::<io::Result<Vec<_>>>()?;
        let headless: Vec<_> = numbers.iter().zip(&opened).filter(|it| it.1.is_none()).map(|it| *it.0).collect();
        let segments: Vec<_> = opened.into_iter().flatten().collect();
        let past = Past::recover(dir, &owner, &segments)?;
        let clock = past.as_ref().and_then(|past| past.clock).unwrap_or_else(Clock::set_from_wall);
        let mut losses = Losses::default();
        for path in headless.into_iter().map(|number| Segment::path(dir, number)) {
            tracing::warn!("discarding {}, whose header is corrupt", path.display());
            let bytes = fs::read(&path).unwrap_or_default();
            let mut batches = record::lines(&bytes).filter_map(record::decode).peekable();
            if batches.peek().is_none() {
                losses.add(Loss { what: Lost::Readings, count: 1, span: Span::at(clock.now()) });
            }
            batches.for_each(|batch| losses.add_batch(batch));
            // The next segment may get this one's number, and would be mistaken for the batches made since the
            // checkpoint.
            record::remove(&Checkpoint::path(dir));
            record::remove(&path);
        }
        let random = || getrandom::u64().map_err(|error| io::Error::other(error.to_string()));
        let spool = Spool {
            dir: dir.into(),
            limit,
            owner,
            clock,
            stream: format!("{:016x}{:016x}", random()?, random()?),
            next_seq: 1,
            segments,
            writer: None,
            in_flight: None,
            losses,
            disk_error: None,
            part_limits: PartLimits::default(),
            largest_split: 0,
            is_checkpoint_due: false,
            too_large: None,
            wants_snapshot: false,
            keeps_order: false,
            _lock: lock,
        };
        Ok((spool, past))
    }

    /// The name of the first stream that was written here. It lasts as long as the spool's files do.
    pub fn id(&self) -> String {
        let path = self.dir.join(ID_FILE);
        fs::read_to_string(&path).ok().filter(|id| id.len() == self.stream.len()).unwrap_or_else(|| {
            // Ignore a failure: such a disk keeps no readings either, so the next run should have another id.
            _ = fs::write(&path, &self.stream);
            self.stream.clone()
        })
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn status(&self) -> SourceStatus {
        let (state, reason) = match (&self.disk_error, &self.too_large) {
            (Some(error), _) => (SourceState::Failing, Some(format!("readings wait in memory: {error}"))),
            (None, Some(dropped)) => (SourceState::Partial, Some(dropped.clone())),
            (None, None) => (SourceState::Working, None),
        };
        SourceStatus { name: "spool".into(), state, reason }
    }

    /// `states` must be as of the last batch appended.
    pub fn begin_segment(&mut self, states: States) {
        let segment = self.push_segment();
        let (owner, clock) = (self.owner.clone(), self.clock);
        let checkpoint = record::encode(&Checkpoint { version: record::VERSION, owner, clock, segment, states });
        (self.disk_error, self.is_checkpoint_due) = (None, false);
        if let Err(error) = self.store_last_segment(&checkpoint) {
            self.do_without_disk(&error);
        }
        self.remove_delivered();
    }

    /// Numbers the batch and queues it. Returns the file that holds it, for a caller that wants it synced.
    pub fn append(&mut self, mut batch: Batch, states: impl FnOnce() -> States) -> Option<Arc<File>> {
        self.enforce_limit();
        // A sweeper describes itself anew when switches begin to answer, and its batches do not tell which address is which.
        self.is_checkpoint_due |= self.keeps_order && batch.host.is_some();
        batch.seq = self.next_seq;
        batch.losses.append(&mut self.losses.0);
        let line = record::encode(&batch);
        let time = batch.time;
        let file = if line.len() > self.part_limits.readings {
            self.largest_split = self.largest_split.max(line.len() as u64);
            drop(line);
            self.write_parts(batch.split(self.part_limits))
        } else {
            self.write(&batch, &line)
        };
        let last = self.segments.last_mut().expect("a segment has begun");
        // Batches in memory are lost if the agent is killed, so the disk is tried again at each batch.
        let (has_disk_again, end) = (self.disk_error.is_some() && last.store().is_ok(), last.length);
        self.trim_live(time);
        if has_disk_again || self.is_checkpoint_due || end >= self.segment_bytes() {
            self.begin_segment(states());
        }
        file
    }

    /// Adds `line`, which is `batch` under the next number, to the last segment.
    fn write(&mut self, batch: &Batch, line: &[u8]) -> Option<Arc<File>> {
        let mut file = self.writer.clone();
        if let Some(Err(error)) = file.as_deref().map(|mut file| file.write_all(line)) {
            if let Some((file, last)) = file.take().zip(self.segments.last()) {
                _ = file.set_len(last.length);
            }
            self.do_without_disk(&error);
        }
        self.next_seq += 1;
        let last = self.segments.last_mut().expect("a segment has begun");
        last.in_memory.iter_mut().for_each(|bytes| bytes.extend(line));
        let end = last.length + line.len() as u64;
        last.unsent.add(last.length..end, batch);
        last.length = end;
        file
    }

    pub fn is_empty(&self) -> bool {
        self.segments.iter().all(Segment::is_delivered)
    }

    fn segment_bytes(&self) -> u64 {
        SEGMENT_BYTES.min(self.limit / 8)
    }

    fn push_segment(&mut self) -> u64 {
        let number = self.segments.last().map_or(1, |last| last.number + 1);
        let began = self.clock.now();
        let header = Header {
            version: record::VERSION,
            stream: self.stream.clone(),
            host: self.owner.host.clone(),
            first_seq: self.next_seq,
            began,
            clock: self.clock,
            wall_lead: clock::wall() - began,
            thinned: false,
        };
        self.segments.push(Segment::new(&self.dir, number, header, &[]));
        number
    }

    fn open_last_segment(&mut self) -> io::Result<()> {
        let last = self.segments.last_mut().expect("a segment has begun");
        last.store()?;
        self.writer = Some(Arc::new(File::options().append(true).open(&last.path)?));
        Ok(())
    }

    fn store_last_segment(&mut self, checkpoint: &[u8]) -> io::Result<()> {
        self.open_last_segment()?;
        record::replace(&Checkpoint::path(&self.dir), checkpoint, false)?;
        self.segments.iter_mut().filter(|segment| !segment.is_delivered()).try_for_each(Segment::store)
    }

    /// Keeps batches in memory until the last segment can be written to disk.
    fn do_without_disk(&mut self, error: &io::Error) {
        // Batches will now be sent that the disk does not hold: resuming from it would report their changes again.
        record::remove(&Checkpoint::path(&self.dir));
        self.writer = None;
        self.disk_error = Some(error.to_string());
        if self.segments.last().is_some_and(|last| last.in_memory.is_none()) {
            self.push_segment();
        }
    }

    fn remove_delivered(&mut self) {
        let closed = ..self.segments.len().saturating_sub(1);
        self.segments.extract_if(closed, |segment| segment.is_delivered()).for_each(|segment| segment.remove());
    }

    fn note_corruption(&mut self, corruption: Option<Loss>) {
        if let Some(loss) = corruption {
            tracing::warn!("{} corrupt batches in the spool, from {} to {}", loss.count, loss.span.from, loss.span.to);
            self.losses.add(loss);
            self.wants_snapshot = true;
        }
    }
}

/// Creates the folder if need be, and keeps other agents out of it until the file is dropped.
fn lock(dir: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let lock = File::create(dir.join("lock"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::other("another agent is using it; give each its own --state-dir"),
        TryLockError::Error(error) => error,
    })?;
    Ok(lock)
}
