//! Skips the search of lines that are like one which can hold no anchor.
//!
//! A long log is mostly a few lines over and over, with other numbers. Hashing a line with its digits blurred takes a
//! quarter of the time of searching it. A line is skipped only if no digits in those places would make an anchor.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::FixedState;

use super::scan::Hit;
use super::triggers::{self, Found};

/// A shorter log is searched sooner than the tables for blurred lines are built.
const BYTES_BEFORE_USE: usize = 4 << 20;
/// Longer lines are seldom alike.
const LONGEST_LINE: usize = 1024;
const SLOTS: usize = 1 << 15;

/// What is known of a blurred line. It is kept in the lowest bits of the line's hash.
const STATE: u64 = 3;
const SEEN_ONCE: u64 = 1;
const QUIET: u64 = 2;
const MAY_HOLD_ANCHOR: u64 = 3;

pub struct QuietLines {
    pub bytes_before_use: usize,
    /// A line takes the place of any other that has the same slot.
    slots: Vec<u64>,
    blurred: Vec<u8>,
}

impl Default for QuietLines {
    fn default() -> QuietLines {
        QuietLines { bytes_before_use: BYTES_BEFORE_USE, slots: Vec::new(), blurred: Vec::new() }
    }
}

impl QuietLines {
    /// As [`triggers::find`], without some hits in lines that have no rule. `text` is whole lines.
    pub fn find(&mut self, text: &[u8]) -> Found {
        self.bytes_before_use = self.bytes_before_use.saturating_sub(text.len());
        if self.bytes_before_use > 0 {
            return triggers::find(text);
        }
        self.slots.resize(SLOTS, 0);
        self.blurred.clear();
        self.blurred.extend(text.iter().map(|byte| triggers::blur(*byte)));
        let mut all = Found::default();
        let mut search = |run: Range<usize>| {
            if !run.is_empty() {
                let found = triggers::find(&text[run.clone()]);
                all.hits.extend(found.hits.iter().map(|hit| Hit { end: run.start + hit.end, ..*hit }));
                all.has_backtrace |= found.has_backtrace;
            }
        };
        let (mut unsearched, mut start) = (0, 0);
        for end in memchr::memchr_iter(b'\n', text).map(|newline| newline + 1) {
            if end - start <= LONGEST_LINE && is_quiet(&mut self.slots, &self.blurred[start..end]) {
                search(unsearched..start);
                unsearched = end;
            }
            start = end;
        }
        search(unsearched..text.len());
        all
    }
}

/// A line is judged when it comes for the second time, so that a log without repeats is not searched twice.
fn is_quiet(slots: &mut [u64], blurred: &[u8]) -> bool {
    let hash = FixedState::default().hash_one(blurred);
    let (slot, name) = (&mut slots[(hash >> 32) as usize % SLOTS], hash & !STATE);
    if *slot & !STATE != name {
        *slot = name | SEEN_ONCE;
    } else if *slot & STATE == SEEN_ONCE {
        *slot = name | if triggers::is_always_quiet(blurred) { QUIET } else { MAY_HOLD_ANCHOR };
    }
    *slot & STATE == QUIET
}
