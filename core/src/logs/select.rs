//! Picks out the lines that are worth reading, and skips the rest without splitting it into lines.

use std::ops::Range;

use memchr::{memchr, memrchr};

use super::row::{RULES, RuleId};
use super::scan::Hit;
use super::triggers;

/// A longer line is handled in parts of this length, counted from its start so that chunk boundaries do not matter.
/// A logger's JSON line must fit, and it can hold a whole traceback.
pub const MAX_LINE: usize = 16 << 10;
/// How many lines before its anchor a wrapped message may begin.
pub const LEAD: usize = 3;

/// Carries a selection from one buffer to the next.
#[derive(Default)]
pub struct Selector {
    /// How many more lines to select after the last anchors.
    owed: usize,
}

impl Selector {
    /// Gives `take` each line near an anchor, in order, with the rules anchored in it. `text` is whole lines.
    pub fn select(&mut self, text: &[u8], take: impl FnMut(Range<usize>, Vec<RuleId>)) {
        self.select_at(text, &triggers::find(text).hits, take);
    }

    /// The same, for a text that has been searched.
    pub fn select_at(&mut self, text: &[u8], mut hits: &[Hit], mut take: impl FnMut(Range<usize>, Vec<RuleId>)) {
        let (mut taken, mut at) = (0, 0);
        while at < text.len() {
            if self.owed == 0 {
                let Some(hit) = hits.first() else { return };
                at = line_start(text, at, hit.end - 1);
            }
            let line = at..line_end(text, at);
            at = line.end;
            let own;
            (own, hits) = hits.split_at(hits.iter().take_while(|hit| hit.end <= line.end).count());
            let rules = triggers::rules_in(&text[line.clone()], line.start, own);
            let reach = rules.iter().map(|rule| RULES[*rule].row.reach()).max();
            if self.owed == 0 && reach.is_none() {
                continue;
            }
            let mut lead = lines_back(text, taken, line.start, LEAD);
            while lead < line.start {
                let end = line_end(text, lead);
                take(lead..end, Vec::new());
                lead = end;
            }
            self.owed = self.owed.saturating_sub(1).max(reach.unwrap_or(0));
            taken = line.end;
            take(line, rules);
        }
    }
}

/// The start of the line that holds `position`. `floor` is the start of that line or an earlier one.
pub fn line_start(text: &[u8], floor: usize, position: usize) -> usize {
    let start = memrchr(b'\n', &text[floor..position]).map_or(floor, |newline| floor + newline + 1);
    position - (position - start) % MAX_LINE
}

pub fn line_end(text: &[u8], start: usize) -> usize {
    let limit = text.len().min(start + MAX_LINE);
    memchr(b'\n', &text[start..limit]).map_or(limit, |newline| start + newline + 1)
}

/// The start of the `count`th line before the one at `start`, but not before `floor`.
pub fn lines_back(text: &[u8], floor: usize, start: usize, count: usize) -> usize {
    (0..count).fold(start, |start, _| if start > floor { line_start(text, floor, start - 1) } else { start })
}

pub fn count_newlines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
