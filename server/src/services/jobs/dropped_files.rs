//! Reads the files that a user gives for one job: output, flight recorder dumps and RAS reports.

use fabricwatch_core::audit::{AmongLogs, ToolOutput};
use std::io::{self, Cursor, Read};

use fabricwatch_core::flight_recorder::{self, Dumps, HEAD_BYTES};
use fabricwatch_core::logs::{Excerpter, Excerpts, LogFacts, Place, Reader, Scope};
use fabricwatch_core::text::{Chunks, Content, IS_BINARY, decode};

use super::loose_log::MAX_EXCERPT_BYTES;

const MOST_NOTES: usize = 4;
/// A fabric tool's output is held whole.
const MAX_AUDITED_BYTES: usize = 64 << 20;

/// Why nothing at all could be read.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("this {IS_BINARY}")]
    Binary,
    #[error("the log could not be read: {0}")]
    Failed(String),
    #[error("the log is empty")]
    Empty,
}

pub struct Files {
    /// How many more bytes may be unpacked, over all files.
    room: u64,
    reader: Reader,
    excerpts: Excerpts,
    dumps: Dumps,
    tools: AmongLogs,
    buffer: Vec<u8>,
    has_text: bool,
    unread: Vec<String>,
    first_refusal: Option<Unreadable>,
}

pub struct Reading {
    pub facts: LogFacts,
    pub excerpts: Excerpts,
    pub tools: ToolOutput,
    /// What could not be read, in sentences.
    pub unread: Vec<String>,
}

impl Files {
    pub fn new(room: u64) -> Files {
        let (reader, excerpts, dumps, buffer, unread) = Default::default();
        let tools = AmongLogs::new(MAX_AUDITED_BYTES);
        Files { room, reader, excerpts, dumps, tools, buffer, has_text: false, unread, first_refusal: None }
    }

    pub fn add(&mut self, name: &str, input: impl Read + Send) {
        let subject = if name.is_empty() { "The log" } else { name };
        let (note, refusal) = match self.read(name, input) {
            (Content::Text, None) => return,
            (Content::Text, Some(why)) => (format!("{subject} could be read only in part: {why}."), None),
            (Content::Binary, _) => (format!("{subject} {IS_BINARY}."), Some(Unreadable::Binary)),
            (_, Some(why)) => {
                (format!("{subject} could not be read: {why}."), Some(Unreadable::Failed(why.to_string())))
            }
            (_, None) => return,
        };
        self.first_refusal = self.first_refusal.take().or(refusal);
        self.unread.extend((self.unread.len() < MOST_NOTES).then_some(note));
    }

    fn read(&mut self, name: &str, input: impl Read + Send) -> (Content, Option<io::Error>) {
        let (mut text, mut head) = match decode(input, self.room) {
            Ok(text) => (text.take(u64::MAX), Vec::new()),
            Err(error) => return (Content::Blank, Some(error)),
        };
        let mut error = text.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head).err();
        let (is_dump, mut content) = (flight_recorder::is_dump(&head), Content::Text);
        let whole = Cursor::new(head).chain(text.by_ref().take(if error.is_some() { 0 } else { u64::MAX }));
        if is_dump {
            self.dumps.add(name, flight_recorder::read(name, None, whole, &mut self.buffer));
        } else {
            let (mut chunks, mut excerpter) = (Chunks::new(whole, 0), Excerpter::new(Scope::Job));
            self.reader.start(Place { file: name.to_owned(), line: 1 });
            for chunk in &mut chunks {
                if self.tools.feed(&chunk) {
                    self.reader.feed(&chunk);
                    excerpter.feed(&chunk);
                }
            }
            self.tools.end_file(name);
            self.excerpts.add(name, excerpter.finish(), MAX_EXCERPT_BYTES);
            (content, error) = (chunks.content, error.or(chunks.error.take()));
            self.has_text |= content == Content::Text;
        }
        self.room = self.room.saturating_sub(u64::MAX - text.limit());
        (content, error)
    }

    pub fn finish(self) -> Result<Reading, Unreadable> {
        if !self.has_text {
            self.dumps.refusal().map_or(Ok(()), |reason| Err(Unreadable::Failed(reason)))?;
            if self.dumps.is_empty() {
                return Err(self.first_refusal.unwrap_or(Unreadable::Empty));
            }
        }
        let mut facts = self.reader.finish();
        facts.line_ups.extend(self.dumps.line_up());
        Ok(Reading { facts, excerpts: self.excerpts, tools: self.tools.finish(), unread: self.unread })
    }
}
