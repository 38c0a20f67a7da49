//! Decides which parts of a log are kept, for the agent, the commands and the server alike.
//!
//! They are the lines around known messages up to a limit, and past it the first message of each kind; a few lines
//! around words such as "error"; and the log's last lines. They do not depend on how much has arrived at each look.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ending::TAIL_LINES;
use super::excerpt_lines::{first_lines, lines_on, merge, messages, telling};
use super::row::{LONG_REACH, Subject, subject_of};
use super::select::{LEAD, MAX_LINE, Selector, count_newlines, line_end, lines_back};
use crate::logs::LogPiece;

/// The last lines that are read again with what follows, and that end a log's excerpts.
const CONTEXT_LINES: usize = LONG_REACH + LEAD + 1;
const _: () = assert!(TAIL_LINES <= CONTEXT_LINES);
/// The limit on the size of the last lines, unless those that a reader always looks at are longer.
const MAX_TAIL_BYTES: usize = 16 << 10;
/// Limits on the messages taken past the size limit: their number, their number for one row, and the size of each.
const MAX_LATE: usize = 128;
const MAX_LATE_PER_ROW: usize = 8;
const MAX_LATE_BYTES: usize = MAX_LINE;

/// How much of a log its excerpts show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// All that is stored for a job.
    #[default]
    Job,
    /// Known messages, and those of the last lines that bear on the verdict. The rest shows the user's own work.
    Messages,
}

/// A message that was taken past the limit, as the first of its kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateMessage {
    row: usize,
    kind: u64,
    offset: u64,
}

/// How far a file has been read. The last lines are read again with what follows, since a message may go on there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Where those last lines begin, and how many come before them.
    pub context: u64,
    pub lines: u64,
    pub read: u64,
    /// The checksum of the bytes from `context` to `read`. Logs begin alike, so their latest lines identify them best.
    pub checksum: u64,
    /// Where the last excerpt ended.
    pub taken: u64,
    /// The ranges between excerpts in those last lines. They are taken after all if the log ends there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Range<u64>>,
    /// The length of all excerpts so far, also of those past the limit.
    pub total: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub late: Vec<LateMessage>,
    /// The length of the lines on ranks' positions that were taken past the limit.
    #[serde(skip_serializing_if = "is_zero")]
    pub late_positions: u64,
}

impl Progress {
    pub const MAX_BYTES: u64 = 4 << 20;
    /// Past this only known messages are taken, so that a job which prints "error = 0.01" for a week leaves room for
    /// the line that ends it.
    pub const MAX_VAGUE_BYTES: u64 = 16 << 10;

    /// A timeout of thousands of ranks fills the limit with backtraces, and the rank to blame shows only among all of
    /// their lines. So those are taken up to this limit of their own.
    pub const MAX_POSITION_BYTES: u64 = 6 << 20;

    /// Whether `text`, which begins at `context`, is from the file that was read before.
    pub fn is_continued_by(&self, text: &[u8]) -> bool {
        self.read == 0 || text.get(..self.overlap()).is_some_and(|known| checksum(known) == self.checksum)
    }

    pub fn overlap(&self) -> usize {
        self.read.saturating_sub(self.context) as usize
    }

    /// Reads `text`, which begins at `context`. Returns the new excerpts, and how many bytes were past the limit.
    pub fn advance(&mut self, text: &[u8]) -> (Vec<LogPiece>, u64) {
        self.advance_within(Scope::Job, text)
    }

    pub(super) fn advance_within(&mut self, scope: Scope, text: &[u8]) -> (Vec<LogPiece>, u64) {
        let (untaken, total_before) = (self.untaken(), self.total);
        // Past the limit `taken` stands still, and what was read before has been counted.
        let uncounted = if self.total > Progress::MAX_BYTES { untaken.max(self.overlap()) } else { untaken };
        let mut ranges = Vec::new();
        for range in self.wanted(scope, text) {
            let new = range.start.max(uncounted).min(range.end)..range.end;
            let room = Progress::MAX_BYTES.saturating_sub(self.total) as usize;
            self.total += new.len() as u64;
            ranges.push(first_lines(text, new, room));
        }
        ranges.retain(|range| !range.is_empty());
        if self.total > Progress::MAX_BYTES {
            let floor = ranges.last().map_or(untaken, |last| last.end);
            ranges.extend(self.late_messages(text, floor));
        }
        let pieces = self.take(text, merge(ranges));
        let kept: u64 = pieces.iter().map(|piece| piece.text.len() as u64).sum();
        self.pass(text);
        (pieces, (self.total - total_before).saturating_sub(kept))
    }

    pub fn has_tail(&self) -> bool {
        self.taken < self.read || !self.gaps.is_empty()
    }

    /// The last lines that no excerpt holds yet. `text` runs from `context` to `read`.
    pub fn tail(&mut self, text: &[u8]) -> Vec<LogPiece> {
        let mut start = self.untaken().min(text.len());
        let always_read = lines_back(text, 0, text.len(), TAIL_LINES);
        while text.len() - start > MAX_TAIL_BYTES && start < always_read {
            start = line_end(text, start);
        }
        let within = |offset: u64| (offset.saturating_sub(self.context) as usize).max(always_read).min(text.len());
        let gaps = self.gaps.iter().map(|gap| within(gap.start)..within(gap.end));
        let ranges = merge(gaps.chain(std::iter::once(start..text.len())).collect());
        let pieces = self.take(text, ranges);
        (self.taken, self.gaps) = (self.read, Vec::new());
        pieces
    }

    /// Resets the limits, because what follows is another job's output.
    pub fn restart(&mut self) {
        (self.total, self.taken, self.late, self.late_positions) = (0, self.read, Vec::new(), 0);
        self.gaps.clear();
    }

    fn untaken(&self) -> usize {
        self.taken.saturating_sub(self.context) as usize
    }

    fn wanted(&self, scope: Scope, text: &[u8]) -> Vec<Range<usize>> {
        let mut ranges = messages(text);
        if scope == Scope::Messages {
            return ranges;
        }
        // A backtrace can be longer than the context, and then the last excerpt ran to the end of what was read.
        ranges.extend(super::backtrace::ranges(text, self.context > 0 && self.taken >= self.read));
        let mut room = Progress::MAX_VAGUE_BYTES.saturating_sub(self.total) as usize;
        for range in if room > 0 { telling(text) } else { Vec::new() } {
            let from = range.start.max(self.untaken()).min(range.end);
            let fitting = (range.end - from).min(room);
            room -= fitting;
            ranges.push(from..from + fitting);
        }
        merge(ranges)
    }

    /// The lines from `floor` on around each message that is the first of its kind past the limit.
    fn late_messages(&mut self, text: &[u8], floor: usize) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        Selector::default().select(text, |line, rows| {
            let Some(&row) = rows.first() else { return };
            let offset = self.context + line.start as u64;
            if line.end > floor && self.late.len() < MAX_LATE {
                let (kind, of_row) = (kind_of(&text[line.clone()]), self.late.iter().filter(|it| it.row == row));
                if of_row.clone().count() < MAX_LATE_PER_ROW && of_row.clone().all(|it| it.kind != kind) {
                    self.late.push(LateMessage { row, kind, offset });
                }
            }
            let is_position = matches!(subject_of(&rows), Some(Subject::Position | Subject::Wait));
            if is_position && line.start >= floor && self.late_positions < Progress::MAX_POSITION_BYTES {
                self.late_positions += line.len() as u64;
                ranges.push(line.clone());
            }
            // A message that the last call found may continue in this text.
            if self.late.binary_search_by_key(&offset, |it| it.offset).is_ok() {
                let lead = Some(lines_back(text, 0, line.start, LEAD)).filter(|lead| line.end - lead <= MAX_LATE_BYTES);
                let around = lead.unwrap_or(line.start)..lines_on(text, line.start, 1 + LONG_REACH);
                let around = first_lines(text, around, MAX_LATE_BYTES);
                ranges.push(around.start.max(floor)..around.end);
            }
        });
        ranges
    }

    /// `ranges` are in order.
    fn take(&mut self, text: &[u8], ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<LogPiece> {
        let (mut counted, mut lines_before) = (0, self.lines);
        let piece = |range: Range<usize>| {
            lines_before += count_newlines(&text[counted..range.start]);
            self.gaps.extend(Some(self.taken..self.context + range.start as u64).filter(|gap| !gap.is_empty()));
            (counted, self.taken) = (range.start, self.context + range.end as u64);
            LogPiece { start: self.context + range.start as u64, lines_before, text: text[range].to_vec() }
        };
        ranges.into_iter().map(piece).collect()
    }

    /// Passes over `text`, which begins at `context`, so that none of it is ever taken.
    pub fn skip(&mut self, text: &[u8]) {
        self.pass(text);
        (self.taken, self.gaps) = (self.read, Vec::new());
    }

    fn pass(&mut self, text: &[u8]) {
        let kept = lines_back(text, 0, text.len(), CONTEXT_LINES);
        self.read = self.context + text.len() as u64;
        self.context += kept as u64;
        self.gaps.retain(|gap| gap.end > self.context);
        self.lines += count_newlines(&text[..kept]);
        self.checksum = checksum(&text[kept..]);
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Tells messages apart by their words and status codes, and not by their hosts, ranks, times or addresses.
fn kind_of(line: &[u8]) -> u64 {
    let (mut words, mut before) = (Vec::new(), &b""[..]);
    for word in line.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        let is_code = word.len() <= 3 && matches!(before, b"status" | b"number" | b"error" | b"signal");
        if is_code || !word.iter().any(u8::is_ascii_digit) {
            words.extend_from_slice(word);
        }
        before = word;
    }
    checksum(&words)
}

/// FNV-1a, which an upgrade cannot change.
fn checksum(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |sum, byte| (sum ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FATAL: &str = "mpirun noticed that process rank 1 with PID 7 on node n2 exited on signal 9 (Killed).\n";

    fn follow(parts: &[String]) -> (String, u64) {
        let (mut progress, mut file, mut sent, mut dropped) = (Progress::default(), Vec::new(), Vec::new(), 0);
        for part in parts {
            file.extend(part.bytes());
            let text = &file[progress.context as usize..];
            assert!(progress.is_continued_by(text));
            let (pieces, more) = progress.advance(text);
            for piece in pieces {
                assert_eq!(piece.lines_before, count_newlines(&file[..piece.start as usize]));
                sent.extend(piece.text);
            }
            dropped += more;
        }
        (String::from_utf8(sent).unwrap(), dropped)
    }

    #[test]
    fn line_by_line_takes_the_same_few_lines_as_all_at_once() {
        let mut lines: Vec<String> = (0..300).map(|step| format!("step {step}\n")).collect();
        lines.insert(200, FATAL.into());
        let (sent, _) = follow(&lines);
        assert_eq!(sent, follow(&[lines.concat()]).0);
        assert!(sent.contains(FATAL) && sent.contains("step 199\n") && sent.lines().count() < 60, "{sent}");
    }

    #[test]
    fn vague_words_leave_room_for_a_known_message() {
        let (sent, dropped) = follow(&["residual error 0.01\n".repeat(20_000), FATAL.into()]);
        assert!(sent.ends_with(FATAL) && sent.len() < Progress::MAX_VAGUE_BYTES as usize + 1000);
        assert_eq!(dropped, 0);
    }

    #[test]
    fn what_is_past_the_limit_is_counted() {
        let mut progress = Progress { total: Progress::MAX_BYTES - 10, ..Progress::default() };
        let (pieces, dropped) = progress.advance(FATAL.repeat(100).as_bytes());
        let first_of_its_kind = FATAL.repeat(1 + LONG_REACH);
        assert_eq!((pieces.len(), &pieces[0].text[..]), (1, first_of_its_kind.as_bytes()));
        assert_eq!(dropped as usize, 100 * FATAL.len() - first_of_its_kind.len());
    }
}
