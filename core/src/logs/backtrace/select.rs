//! Picks out the lines of backtraces and of banners that name a version.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use regex::bytes::Regex;

use crate::logs::clean::compile;
use crate::logs::select::{line_end, line_start};

/// Up to this many other lines may come between two frames: source lines, and other ranks' output.
const GAP: usize = 12;

/// The search is vectorised on each word's first bytes, so each is cut to begin with rare ones.
const OPENINGS: [&str; 8] =
    ["cktrace", "t recent call", "forrtl:", "signal ***", "[ 0] ", "in MPI_", "in PMPI_", "in internal_"];
const BANNERS: [&str; 7] =
    ["NCCL version", ") MPI Library", "Open MPI v", "MVAPICH", "MV2_", "MVP_", "bfabric version"];

/// The words that begin a backtrace or name a version.
pub fn words() -> impl Iterator<Item = &'static str> {
    OPENINGS.into_iter().chain(BANNERS)
}

static WORDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::DFA));
    builder.build(words()).expect("a few short literals fit")
});

static LIKE_A_FRAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"\[0x | \d\s+0x[0-9a-f]{4} | \(0x[0-9a-f]+\x20in | File\x20" | \x20[0-9A-F]{16}\x20 | \#\d+\x20"#)
});

#[derive(Default)]
pub struct Selector {
    /// How many more lines to select after the last opening or frame.
    owed: usize,
}

impl Selector {
    /// Whether it selects nothing before the next of [`words`].
    pub fn is_idle(&self) -> bool {
        self.owed == 0
    }

    /// Gives `take` each line, and whether it is the first after a gap, until it returns false. `text` is whole lines.
    pub fn select(&mut self, text: &[u8], mut take: impl FnMut(Range<usize>, bool) -> bool) {
        let mut at = 0;
        while at < text.len() {
            let after_gap = self.owed == 0;
            if after_gap {
                let Some(opening) = WORDS.find(&text[at..]) else { return };
                at = line_start(text, at, at + opening.start());
            }
            let range = at..line_end(text, at);
            let line = &text[range.clone()];
            at = range.end;
            let goes_on = (!after_gap && LIKE_A_FRAME.is_match(line))
                || WORDS.find_iter(line).any(|word| word.pattern().as_usize() < OPENINGS.len());
            self.owed = if goes_on { GAP } else { self.owed.saturating_sub(1) };
            if !take(range, after_gap) {
                return;
            }
        }
    }
}

/// The parts of `text` that hold backtraces and banners.
pub fn ranges(text: &[u8], may_begin_within: bool) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    Selector { owed: if may_begin_within { GAP } else { 0 } }.select(text, |line, _| {
        match ranges.last_mut() {
            Some(last) if last.end == line.start => last.end = line.end,
            _ => ranges.push(line),
        }
        true
    });
    ranges
}
