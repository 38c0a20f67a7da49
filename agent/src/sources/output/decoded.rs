//! Reads a file's text by offset, also when the file is packed or in UTF-16.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use fabricwatch_core::model::{Millis, Time};
use fabricwatch_core::text::{MAGIC_BYTES, decode, is_plain};

use super::open::Opened;

const MAX_UNPACKED_BYTES: u64 = 512 << 20;
/// An encoded file is decoded from its start whenever it changes. Waiting a second for each MB bounds that work.
const BYTES_PER_MILLISECOND_OF_REST: u64 = 1000;

#[derive(Default)]
pub enum Text {
    #[default]
    Unknown,
    Plain,
    Encoded(Decoded),
}

impl Text {
    /// Takes in the file as it now stands, and returns the length of its text.
    pub fn look(&mut self, file: &Opened, now: Time) -> io::Result<u64> {
        let is_current = |decoded: &Decoded| {
            let is_resting = now - decoded.made < (decoded.length / BYTES_PER_MILLISECOND_OF_REST) as Millis;
            decoded.inode == file.inode() && (decoded.version == (file.length(), file.modified()) || is_resting)
        };
        match self {
            Text::Plain => return Ok(file.length()),
            Text::Encoded(decoded) if is_current(decoded) => return Ok(decoded.length),
            _ => {}
        }
        let magic = file.bytes(0..MAGIC_BYTES as u64)?;
        if is_plain(&magic) {
            *self = if magic.len() == MAGIC_BYTES { Text::Plain } else { Text::Unknown };
            return Ok(file.length());
        }
        let decoded = Decoded::of(file, now)?;
        let length = decoded.length;
        *self = Text::Encoded(decoded);
        Ok(length)
    }

    /// The bytes in `range`, or fewer if the text is shorter. Call [`Text::look`] on the same file first.
    pub fn bytes(&mut self, file: &Opened, range: Range<u64>) -> io::Result<Vec<u8>> {
        match self {
            Text::Encoded(decoded) => decoded.bytes(file, range),
            _ => file.bytes(range),
        }
    }

    /// Why the text ends before the file does.
    pub fn problem(&self) -> Option<&str> {
        match self {
            Text::Encoded(decoded) => decoded.problem.as_deref(),
            _ => None,
        }
    }
}

/// One version of an encoded file. It is cheap to read forwards, and to read the last range again.
pub struct Decoded {
    inode: u64,
    /// The file's own length and time.
    version: (u64, Time),
    made: Time,
    length: u64,
    problem: Option<String>,
    /// The text from `start` on, which `rest` continues.
    held: Vec<u8>,
    start: u64,
    rest: Option<Box<dyn Read + Send>>,
}

impl Decoded {
    fn of(file: &Opened, made: Time) -> io::Result<Decoded> {
        let mut counted = text_of(file)?.take(u64::MAX);
        let error = io::copy(&mut counted, &mut io::sink()).err();
        Ok(Decoded {
            inode: file.inode(),
            version: (file.length(), file.modified()),
            made,
            length: u64::MAX - counted.limit(),
            problem: error.map(|error| format!("its end cannot be unpacked ({error})")),
            held: Vec::new(),
            start: 0,
            rest: None,
        })
    }

    fn bytes(&mut self, file: &Opened, range: Range<u64>) -> io::Result<Vec<u8>> {
        let (start, end) = (range.start.min(self.length), range.end.min(self.length));
        if start < self.start || end > self.start + self.held.len() as u64 {
            let mut rest = match self.rest.take().filter(|_| start >= self.start) {
                Some(rest) => rest,
                None => {
                    (self.start, self.held) = (0, Vec::new());
                    text_of(file)?
                }
            };
            let reached = self.start + self.held.len() as u64;
            io::copy(&mut rest.by_ref().take(start.saturating_sub(reached)), &mut io::sink())?;
            self.held.drain(..(start.min(reached) - self.start) as usize);
            self.start = start;
            rest.by_ref().take(end - start.max(reached)).read_to_end(&mut self.held)?;
            // A decoder's window may be large, so the decoder is dropped at the end of the text.
            self.rest = (end < self.length).then_some(rest);
        }
        self.held.drain(..(start - self.start) as usize);
        self.held.shrink_to_fit();
        self.start = start;
        Ok(self.held[..self.held.len().min((end - start) as usize)].to_vec())
    }
}

fn text_of(file: &Opened) -> io::Result<Box<dyn Read + Send>> {
    decode(FromStart { file: file.file.try_clone()?, offset: 0 }.take(file.length()), MAX_UNPACKED_BYTES)
}

/// Keeps its own offset, since the copies of a file descriptor share one.
struct FromStart {
    file: File,
    offset: u64,
}

impl Read for FromStart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
