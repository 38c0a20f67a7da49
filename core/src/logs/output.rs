//! What an agent sends of a file of job output: excerpts, never the whole.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::logs::Progress;
use crate::model::Time;

/// New excerpts of one file, and its reader's position after them. With no excerpts it only says that the file is
/// being read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    pub job: String,
    /// `job` was guessed from the file's name, with no `%j` pattern, so other files may give the same id by chance.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_job_guessed: bool,
    /// With a guessed job: the name of the file's owner, or the uid if the agent's host knows no name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub owner: String,
    /// Known if a scheduler named the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// The name under which the file was found, which it keeps when it is rotated.
    pub path: String,
    pub inode: u64,
    pub pass: Pass,
    pub progress: Progress,
    /// When the text was written, if it was followed `live`. Otherwise the latest time at which it can have been
    /// written.
    pub written: Time,
    pub live: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excerpts: Vec<LogPiece>,
    /// Bytes of excerpts past the file's limit.
    pub dropped: u64,
    /// Why the file is not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

impl Output {
    /// Whether it is a container's log, which the agent follows because the server knows its pod.
    pub fn is_of_pod(&self) -> bool {
        !self.is_job_guessed && self.attempt.is_none() && crate::model::PodLog::parse(&self.path).is_some()
    }
}

/// One run of a job, as its scheduler knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub cluster: String,
    pub started: Time,
}

/// One agent's reading of one file from its first byte. Two generations of one reader never share a line, even if
/// they hold the same bytes; two readers may have read the same file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pass {
    /// A random id for the reader.
    pub reader: u64,
    /// Rises each time the path is found truncated or replaced.
    pub generation: u32,
}

/// The excerpts of one file of a job's output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LogExcerpts {
    /// In order, with no overlap.
    pub pieces: Vec<LogPiece>,
    /// Bytes of known messages past the file's limit.
    #[serde(default)]
    pub dropped: u64,
    /// Why the file was not read, or not to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread: Option<String>,
}

impl LogExcerpts {
    /// Joins `piece` to the last one if it continues it.
    pub fn push(&mut self, piece: LogPiece) {
        match self.pieces.last_mut() {
            Some(last) if last.range().end == piece.start => last.text.extend(piece.text),
            _ => self.pieces.push(piece),
        }
    }
}

/// Some bytes of one source of a job's output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LogPiece {
    /// Its offset in the decoded text.
    pub start: u64,
    pub lines_before: u64,
    /// One character, U+0000 to U+00FF, for each byte.
    #[serde(with = "latin_1")]
    #[schema(value_type = String)]
    pub text: Vec<u8>,
}

impl LogPiece {
    /// The unit in which excerpts are stored, and dropped when there are too many.
    const PART_BYTES: usize = 16 << 10;

    /// The same bytes in short pieces, cut between lines where there are any.
    pub fn split(&self) -> Vec<LogPiece> {
        let (mut parts, mut rest) = (Vec::<LogPiece>::new(), &self.text[..]);
        while !rest.is_empty() {
            let most = &rest[..rest.len().min(LogPiece::PART_BYTES)];
            let newline = memchr::memrchr(b'\n', most).filter(|_| most.len() < rest.len());
            let (text, after) = rest.split_at(newline.map_or(most.len(), |at| at + 1));
            let (start, lines_before) =
                parts.last().map_or((self.start, self.lines_before), |last| (last.range().end, last.lines_through()));
            parts.push(LogPiece { start, lines_before, text: text.to_vec() });
            rest = after;
        }
        parts
    }

    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.text.len() as u64
    }

    pub fn lines_through(&self) -> u64 {
        self.lines_before + memchr::memchr_iter(b'\n', &self.text).count() as u64
    }

    /// `range` lies within [`LogPiece::range`].
    pub fn part(&self, range: Range<u64>) -> LogPiece {
        let (from, to) = ((range.start - self.start) as usize, (range.end - self.start) as usize);
        let skipped_lines = memchr::memchr_iter(b'\n', &self.text[..from]).count() as u64;
        LogPiece {
            start: range.start,
            lines_before: self.lines_before + skipped_lines,
            text: self.text[from..to].to_vec(),
        }
    }
}

/// Encodes each byte as one character: output need not be UTF-8, and byte offsets must stay valid.
mod latin_1 {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&bytes.iter().copied().map(char::from).collect::<String>())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        String::deserialize(deserializer)?.chars().map(|c| u8::try_from(c).map_err(de::Error::custom)).collect()
    }
}
