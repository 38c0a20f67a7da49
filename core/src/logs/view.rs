//! Neighbouring lines as one text, so that a pattern can match a message that was wrapped.

use std::ops::Range;

use super::clean::Piece;
use super::{Fault, LogError, Place, Quotation, clean};

const MAX_TEXT: usize = 320;

/// A byte of a passage: its piece's number, and its offset in that piece.
pub type Position = (u64, usize);

/// A piece in its passage.
pub struct Entry {
    pub piece: Piece,
    /// The piece's number in its passage.
    pub number: u64,
    pub line: u64,
    /// The length of its line as it arrived.
    pub width: usize,
    pub quotation: Quotation,
}

/// The pieces of a line, numbered on from `pieces_before`.
pub fn entries(raw: &[u8], line: u64, pieces_before: u64) -> Vec<Entry> {
    let width = raw.iter().rposition(|byte| !matches!(byte, b'\n' | b'\r')).map_or(0, |last| last + 1);
    let numbered = clean::pieces(raw).into_iter().zip(pieces_before + 1..);
    numbered.map(|(piece, number)| Entry { piece, number, line, width, quotation: Quotation::default() }).collect()
}

impl Entry {
    /// An error that is this whole piece.
    pub fn error(&self, fault: Fault, meaning: &str) -> LogError {
        let label = &self.piece.label;
        LogError {
            fault,
            meaning: meaning.to_owned(),
            host: label.host.clone(),
            rank: label.rank,
            time: label.time,
            uptime: label.uptime,
            quotation: self.quotation,
            place: Place { file: String::new(), line: self.line },
            text: quoted(&self.piece.text),
            ..LogError::default()
        }
    }
}

/// On one line, of a bounded length, and safe to print.
pub fn quoted(text: &[u8]) -> String {
    let mut words = words(&text[..text.len().min(MAX_TEXT)]);
    if !is_printable(words.as_bytes()) {
        words.retain(|letter| !letter.is_control());
    }
    words
}

/// The words of `text`, with single spaces between them.
pub fn words(text: &[u8]) -> String {
    let has_double_space =
        text.iter().zip(text.iter().skip(1)).fold(false, |any, (a, b)| any | (*a == b' ') & (*b == b' '));
    match str::from_utf8(text) {
        Ok(plain) if is_printable(text) && !has_double_space => plain.trim_ascii().to_owned(),
        _ => String::from_utf8_lossy(text).split_whitespace().collect::<Vec<_>>().join(" "),
    }
}

fn is_printable(text: &[u8]) -> bool {
    text.iter().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'))
}

/// A guess at how the text was wrapped.
#[derive(Clone, Copy, PartialEq)]
pub enum Wrap {
    /// Some terminals print the character at the break twice.
    Terminal { width: usize, doubled: bool },
    /// Editors mark each break with `\`, and quoted-printable mail with `=`.
    Marked,
}

pub struct View<'a> {
    pub text: Vec<u8>,
    /// Each entry, and where it starts in `text`.
    starts: Vec<(usize, &'a Entry)>,
}

impl<'a> View<'a> {
    /// Line breaks stay, except those that `wrap` explains.
    pub fn new(entries: &[&'a Entry], wrap: Option<Wrap>) -> View<'a> {
        let mut text = Vec::with_capacity(entries.iter().map(|entry| entry.piece.text.len() + 1).sum());
        let mut starts = Vec::with_capacity(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            starts.push((text.len(), *entry));
            text.extend_from_slice(&entry.piece.text);
            match (wrap, entries.get(index + 1)) {
                (Some(Wrap::Marked), Some(_)) if ends_marked(entry) => text.truncate(text.len() - 1),
                (Some(Wrap::Terminal { width, doubled }), Some(next))
                    if width == entry.width && entry.piece.ends_line =>
                {
                    text.truncate(
                        text.len() - usize::from(doubled && (is_doubled(entry, next) || ends_doubled(entry))),
                    );
                }
                _ if entry.piece.ends_line => text.push(b'\n'),
                _ => {}
            }
        }
        View { text, starts }
    }

    fn start_of(&self, offset: usize) -> (usize, &'a Entry) {
        self.starts[self.starts.partition_point(|(start, _)| *start <= offset) - 1]
    }

    pub fn entry_at(&self, offset: usize) -> &'a Entry {
        self.start_of(offset).1
    }

    /// From its first byte to past its last.
    pub fn span(&self, range: &Range<usize>) -> Range<Position> {
        let position = |offset: usize, past: usize| {
            let (start, entry) = self.start_of(offset);
            (entry.number, offset - start + past)
        };
        position(range.start, 0)..position(range.end.max(range.start + 1) - 1, 1)
    }

    /// The first offset at or after `position`.
    pub fn offset(&self, (number, within): Position) -> usize {
        let offset = match self.starts.get(self.starts.partition_point(|(_, entry)| entry.number < number)) {
            Some((start, entry)) if entry.number == number => start + within,
            Some((start, _)) => *start,
            None => self.text.len(),
        };
        offset.min(self.text.len())
    }

    /// `range` without the blanks that a pattern took in at its ends.
    pub fn trim(&self, range: Range<usize>) -> Range<usize> {
        let rest = self.text[range.clone()].trim_ascii_start();
        let start = range.end - rest.len();
        start..start + rest.trim_ascii_end().len()
    }

    pub fn line_end(&self, offset: usize) -> usize {
        memchr::memchr(b'\n', &self.text[offset..]).map_or(self.text.len(), |newline| offset + newline)
    }
}

pub fn ends_marked(entry: &Entry) -> bool {
    entry.piece.ends_line && matches!(entry.piece.text[..], [.., before, last @ (b'\\' | b'=')] if before != last)
}

pub fn ends_doubled(entry: &Entry) -> bool {
    matches!(entry.piece.text[..], [.., a, b] if a == b)
}

pub fn is_doubled(entry: &Entry, next: &Entry) -> bool {
    entry.piece.text.last().is_some_and(|last| next.piece.text.first() == Some(last))
}
