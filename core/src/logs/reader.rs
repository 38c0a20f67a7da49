//! Reads a log as it streams by.

use super::backtrace::Gatherer;
use super::collect::Collector;
use super::ending::TAIL_LINES;
use super::mail::Quotations;
use super::passage::Passage;
use super::quiet::QuietLines;
use super::select::{LEAD, Selector, count_newlines, line_start, lines_back};
use super::{LogFacts, Place};

/// Small enough to stay in the processor's cache between being copied and being searched.
const BATCH: usize = 64 * 1024;

/// The facts do not depend on how the text is cut into calls of [`Reader::feed`], and memory does not grow with it.
#[derive(Default)]
pub struct Reader {
    /// Text from the start of a line: a few skipped lines that a later anchor may need, then what is unread.
    held: Vec<u8>,
    /// The number of lines before `held`.
    lines_before: u64,
    /// Lines were skipped between the passage and `held`.
    skipped: bool,
    quiet: QuietLines,
    selector: Selector,
    quotations: Quotations,
    passage: Passage,
    collector: Collector,
    backtraces: Gatherer,
    /// This many bytes of `held` have been read already.
    seen: usize,
    /// The last lines that were read.
    tail: Vec<u8>,
}

impl Reader {
    /// What follows begins at `place`, and does not continue the line or paragraph that came before.
    pub fn start(&mut self, place: Place) {
        self.end_text();
        self.lines_before = place.line.saturating_sub(1);
        self.skipped = true;
        self.backtraces.enter(&place.file);
        self.collector.enter(place.file);
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(BATCH) {
            self.held.extend_from_slice(chunk);
            if self.held.len() >= BATCH {
                self.read(line_start(&self.held, 0, self.held.len()));
            }
        }
    }

    pub fn finish(mut self) -> LogFacts {
        self.end_text();
        let (mut facts, positions) = self.collector.finish();
        self.backtraces.finish(&mut facts);
        facts.line_ups = positions.finish(&facts);
        facts
    }

    /// A reader that takes the shortcuts for long logs from the first line on, or never.
    #[cfg(test)]
    pub(super) fn with_shortcuts(are_taken: bool) -> Reader {
        let (mut reader, delay) = (Reader::default(), if are_taken { 0 } else { usize::MAX });
        (reader.quiet.bytes_before_use, reader.passage.templates.lines_before_use) = (delay, delay);
        reader
    }

    fn end_text(&mut self) {
        self.read(self.held.len());
        self.passage.close(&mut self.collector);
        self.collector.positions.ras.end_file();
        if !self.tail.is_empty() {
            let first = self.lines_before + count_newlines(&self.held) + 1 - count_newlines(&self.tail);
            self.collector.ending().tail = (std::mem::take(&mut self.tail), first);
        }
        self.held.clear();
        self.seen = 0;
        self.selector = Selector::default();
    }

    fn read(&mut self, length: usize) {
        let text = &self.held[..length];
        let found = self.quiet.find(text);
        self.backtraces.read(text, self.seen, self.lines_before, found.has_backtrace);
        self.collector.positions.ras.read_text(&text[self.seen..], self.lines_before == 0 && self.seen == 0);
        self.tail.extend_from_slice(&text[lines_back(text, self.seen, length, TAIL_LINES)..]);
        self.tail.drain(..lines_back(&self.tail, 0, self.tail.len(), TAIL_LINES));
        let mut done = 0;
        self.selector.select_at(text, &found.hits, |line, rules| {
            let continues = !std::mem::take(&mut self.skipped) && done == line.start;
            if !continues {
                self.passage.close(&mut self.collector);
            }
            self.lines_before += count_newlines(&text[done..line.start]);
            self.quotations.skip(&text[done..line.start]);
            let quotation = self.quotations.read(&text[line.clone()]);
            done = line.end;
            self.backtraces.note_software(&text[line.clone()]);
            self.passage.push(&text[line], self.lines_before + 1, quotation, rules, &mut self.collector);
            self.lines_before += u64::from(text[done - 1] == b'\n');
        });
        let kept = lines_back(text, done, length, LEAD);
        self.skipped |= done < kept;
        self.lines_before += count_newlines(&text[done..kept]);
        self.quotations.skip(&text[done..kept]);
        self.held.drain(..kept);
        self.seen = length - kept;
    }
}
