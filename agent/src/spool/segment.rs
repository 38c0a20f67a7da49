//! One file of the spool: a header, then batches of one stream in order.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use fabricwatch_core::model::{Millis, Span, Time};
use fabricwatch_core::wire::{Batch, Loss, Lost};
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record;
use super::unsent::Unsent;
use crate::clock::Clock;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub stream: String,
    pub host: String,
    pub first_seq: u64,
    pub began: Time,
    pub clock: Clock,
    /// How far the wall clock was ahead of `clock`, which lets a later boot work out what `clock` would show.
    pub wall_lead: Millis,
    pub thinned: bool,
}

pub struct Segment {
    pub number: u64,
    pub path: PathBuf,
    pub header: Header,
    /// The content, if the disk would not take it.
    pub in_memory: Option<Vec<u8>>,
    pub length: u64,
    pub unsent: Unsent,
}

/// The batches that a segment has yet to deliver.
pub struct Contents<B> {
    pub batches: Vec<B>,
    pub corruption: Option<Loss>,
}

impl Segment {
    pub fn path(dir: &Path, number: u64) -> PathBuf {
        dir.join(format!("{number:012}.batches"))
    }

    pub fn number_of(path: &Path) -> Option<u64> {
        path.file_name()?.to_str()?.strip_suffix(".batches")?.parse().ok()
    }

    /// The numbers of a folder's segments, oldest first.
    pub fn numbers_in(dir: &Path) -> io::Result<Vec<u64>> {
        let mut numbers: Vec<_> = dir.read_dir()?.flatten().filter_map(|it| Segment::number_of(&it.path())).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// A segment that is in memory until it is stored.
    pub fn new(dir: &Path, number: u64, header: Header, batches: &[Batch]) -> Segment {
        let mut bytes = record::encode(&header);
        let start = bytes.len() as u64;
        bytes.extend(batches.iter().flat_map(record::encode));
        let (path, length) = (Segment::path(dir, number), bytes.len() as u64);
        Segment { number, path, header, in_memory: Some(bytes), length, unsent: Unsent::backlog(start..length) }
    }

    /// `None` if the header is corrupt.
    pub fn open(dir: &Path, number: u64) -> io::Result<Option<Segment>> {
        let path = Segment::path(dir, number);
        let file = File::open(&path)?;
        let length = file.metadata()?.len();
        let mut line = Vec::new();
        if BufReader::new(file).take(4096).read_until(b'\n', &mut line).is_err() {
            return Ok(None);
        }
        let unsent = Unsent::backlog(line.len() as u64..length);
        let header = record::decode_versioned(&line)?;
        Ok(header.map(|header| Segment { number, path, header, in_memory: None, length, unsent }))
    }

    pub fn store(&mut self) -> io::Result<()> {
        if let Some(bytes) = &self.in_memory {
            // Without the sync, a power cut could leave nothing of the batches that this replaces.
            record::replace(&self.path, bytes, !self.is_delivered())?;
            self.in_memory = None;
        }
        Ok(())
    }

    pub fn is_delivered(&self) -> bool {
        self.unsent.is_empty()
    }

    pub fn undelivered_bytes(&self) -> io::Result<Vec<u8>> {
        self.read(&self.unsent.all())
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(content) = &self.in_memory {
            ranges.iter().for_each(|range| bytes.extend(&content[range.start as usize..range.end as usize]));
            return Ok(bytes);
        }
        let file = File::open(&self.path)?;
        for range in ranges {
            let start = bytes.len();
            bytes.resize(start + (range.end - range.start) as usize, 0);
            match file.read_exact_at(&mut bytes[start..], range.start) {
                // What is missing from a truncated file stays zero, and so reads as corrupt.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                outcome => outcome?,
            }
        }
        Ok(bytes)
    }

    pub fn undelivered<B: DeserializeOwned>(&self, now: Time) -> io::Result<Contents<B>> {
        self.contents(&self.unsent.all(), now)
    }

    /// Fails only on a temporary lack of resources. A file that cannot be read counts as corrupt.
    pub fn contents<B: DeserializeOwned>(&self, ranges: &[Range<u64>], now: Time) -> io::Result<Contents<B>> {
        let bytes = match self.read(ranges) {
            Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM)) => {
                return Err(error);
            }
            bytes => bytes.unwrap_or_else(|_| vec![0]),
        };
        let batches: Vec<B> = record::lines(&bytes).filter_map(record::decode).collect();
        let corrupt = (record::lines(&bytes).count() - batches.len()) as u64;
        let corruption =
            (corrupt > 0).then(|| Loss { what: Lost::Readings, count: corrupt, span: self.corrupt_span(&bytes, now) });
        Ok(Contents { batches, corruption })
    }

    /// From the last valid batch before the corrupt lines to the first one after them.
    fn corrupt_span(&self, bytes: &[u8], now: Time) -> Span {
        let times: Vec<_> = record::lines(bytes).map(|line| record::decode::<Batch>(line).map(|it| it.time)).collect();
        let from = times.iter().map_while(|time| *time).last().unwrap_or(self.header.began);
        Span::new(from, times.iter().rev().map_while(|time| *time).last().unwrap_or(now))
    }

    pub fn remove(&self) {
        record::remove(&self.path);
    }
}
