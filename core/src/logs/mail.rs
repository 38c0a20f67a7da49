//! A mail thread holds a log once for each reply that quotes it. This finds the copies, so that each error counts
//! as often as the fullest copy has it.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{Fault, LogError};

/// A mail program can wrap a quoted line into a few that have lost their marks. More such lines end the quotation.
const MOST_WRAPPED_LINES: usize = 3;
const DEEPEST: usize = 64;
const MOST_COUNTS: usize = 100_000;
/// Mail programs that put no marks before the earlier message begin it with one of these, between dashes.
pub const SEPARATORS: [&str; 2] = ["Original Message", "Forwarded message"];

/// One quotation, or the unquoted text of one message. All of a log that is no mail has the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Quotation(u64);

/// Follows the quotations of a text, line by line.
pub struct Quotations {
    /// The open quotation at each depth. The unquoted text is always there.
    open: Vec<Quotation>,
    last: u64,
    follows_blank: bool,
    /// How many lines in a row were outside the deepest open quotation.
    lines_outside: usize,
}

impl Default for Quotations {
    fn default() -> Quotations {
        Quotations { open: vec![Quotation::default()], last: 0, follows_blank: false, lines_outside: 0 }
    }
}

impl Quotations {
    pub fn read(&mut self, line: &[u8]) -> Quotation {
        let (depth, text) = unquoted(line);
        self.lines_outside = if depth + 1 < self.open.len() { self.lines_outside + 1 } else { 0 };
        let begins_paragraph = self.follows_blank && !text.is_empty();
        if is_separator(text) {
            self.open.truncate(depth);
        } else if begins_paragraph || text.ends_with(b"wrote:") || self.lines_outside > MOST_WRAPPED_LINES {
            self.open.truncate(depth + 1);
        }
        self.follows_blank = text.is_empty();
        while self.open.len() <= depth {
            self.last += 1;
            self.open.push(Quotation(self.last));
        }
        self.open[depth]
    }

    /// Takes lines that hold no error. They matter only while they can end a quotation.
    pub fn skip(&mut self, mut text: &[u8]) {
        while self.open.len() > 1 && !text.is_empty() {
            let line;
            (line, text) = text.split_at(super::select::line_end(text, 0));
            self.read(line);
        }
    }
}

/// How many quote marks the line begins with, and what follows them.
fn unquoted(line: &[u8]) -> (usize, &[u8]) {
    let (mut depth, mut text) = (0, line.trim_ascii());
    while let Some(rest) = text.strip_prefix(b">").or_else(|| text.strip_prefix(b"&gt;")).filter(|_| depth < DEEPEST) {
        // Mail programs also write no-break spaces after a mark.
        let blanks = std::iter::successors(Some(rest.trim_ascii_start()), |rest| {
            Some(rest.strip_prefix("\u{a0}".as_bytes())?.trim_ascii_start())
        });
        (depth, text) = (depth + 1, blanks.last().unwrap_or(rest));
    }
    (depth, text)
}

fn is_separator(text: &[u8]) -> bool {
    let words = || str::from_utf8(text).unwrap_or_default().trim_matches(['-', ' ']);
    text.starts_with(b"--") && SEPARATORS.contains(&words())
}

/// Finds the errors that are copies of one that was kept from another quotation.
#[derive(Default)]
pub struct Copies {
    /// How many errors with each identity a quotation has had.
    counts: HashMap<(u64, Quotation), usize>,
    /// Where the nth error with each identity is among those kept.
    originals: HashMap<(u64, usize), usize>,
    /// The quotations that have been counted in.
    quotations: HashSet<Quotation>,
}

impl Copies {
    /// The index of the error that this one is a copy of. Otherwise this one is an original, to be kept at `index`.
    pub fn original_of(&mut self, error: &LogError, index: Option<usize>) -> Option<usize> {
        // A log that is no mail has no copies, and may have millions of errors that are not kept.
        if index.is_none() && self.quotations.iter().all(|other| *other == error.quotation) {
            return None;
        }
        let identity = identity(error);
        let nth = self.counts.get(&(identity, error.quotation)).copied().unwrap_or(0);
        let original = self.originals.get(&(identity, nth)).copied();
        if original.or(index).is_none() || self.counts.len() >= MOST_COUNTS {
            return None;
        }
        self.quotations.insert(error.quotation);
        self.counts.insert((identity, error.quotation), nth + 1);
        self.originals.extend(original.or(index).map(|index| ((identity, nth), index)));
        original
    }
}

/// Each copy may be wrapped differently, so the text counts only where nothing else is known, and only its start.
fn identity(error: &LogError) -> u64 {
    const START: usize = 30;
    let is_vague = matches!(error.fault, Fault::Failure | Fault::Unrecognised | Fault::Crash) && error.signal.is_none();
    let ink = error.text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    let start: Vec<u8> = ink.take(if is_vague { START } else { 0 }).collect();
    let what =
        (error.fault, &error.meaning, &error.reason, error.signal, error.wc_status, error.async_event, error.repeats);
    let who = (&error.place.file, &error.host, error.rank, error.pid, &error.device, error.port, error.qp);
    let peer = (&error.peer_host, error.peer_rank, &error.peer_addr, error.peer_lid);
    let when = (error.time.or(error.local_time).map(|time| time.0), error.uptime);
    BuildHasherDefault::<DefaultHasher>::default().hash_one((what, who, peer, when, start))
}
