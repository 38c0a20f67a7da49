//! How a file of output ends: whether the job went on working after an error, and what it said last.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::clean::{Level, compile};
use super::select::line_end;
use super::view::{Entry, entries, quoted};
use super::{Fatality, Fault, LogError, exception};
use crate::model::MINUTE;

/// How many of a file's last lines are read, whatever they hold. A site's job summary often follows the program's last
/// output.
pub const TAIL_LINES: usize = 30;

/// Ranks print the same step, and one more may be in flight, so it takes this many to show that a job went on.
pub const STEPS_OF_PROGRESS: usize = 3;
const MAX_STEPS_KEPT: usize = 32;

static COUNTER: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i) (?:\b|_)(?<name>(?:time)?step|epoch|iter(?:ation)?|batch|cycle|round|update|frame|sample|time|t)s?
               ['\x22]?\x20?[=:\#\[(]?\x20?\[?\x20?(?<count>\d[\d.]*)
             | (?<percent>\d+)%\|",
    )
});
static STUCK: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)\b(?:retry|retrying|attempt|waiting|failed|timed\x20out)\b"));

/// A line at the level of an error, or in the words that shells and C programs use. NCCL prints the calls that an error
/// returns through. "L2 error: 0.003" is none of these.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"^[*!\x20]* (?:[\w./-]+:\x20)? (?: \[?(?:ERROR|SEVERE)\]?(?:\x20in\x20\w+)?[:!\x20-]+ | (?i:\[?error\]?)(?:\x20in\x20\w+)?\x20?[:!]+\x20?
                                          | Error\x20(?:while\x20|[a-z]+ing\x20) | (?:Cannot|Could\x20not|Unable\x20to|Failed\x20to)\x20 )[A-Za-z'"/(\[]
          | ^\[E[\d:.\x20]*\x20\w+\.cpp:\d+\] | NCCL\x20INFO\x20\S+:\d+\x20(?:\(\w+\)\x20)?->\x20[1-6]\b
          | ^\S+:\x20.*\x20(?:command\x20not\x20found | No\x20such\x20file\x20or\x20directory | Permission\x20denied | unbound\x20variable
                            | quota\x20exceeded | left\x20on\x20device | Input/output\x20error | file\x20handle | endpoint\x20shutdown
                            | Read-only\x20file\x20system | Connection\x20(?:refused|timed\x20out) | Is\x20a\x20directory)\x20?$
          | ^\S+:\x20(?:line\x20\d+:\x20syntax\x20error | No\x20module\x20named | \S+:\x20version\x20\S+\x20not\x20found)
          | ^\S+:\d+(?::\d+)?:\x20error: | \x20at\x20\S+\x20line\x20\d+\.$ | ^STOP\x20[1-9] | ^=+\x20\d+\x20(?:failed|errors?)\b
          | has\x20detected\x20the\x20following\x20error | \w:\x20(?:fatal|internal)\x20error\x20in\b"#,
    )
});

static SUCCESS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)^\W*(?:done|finished|ok|success)\W*$ | \bsuccessfully\b | ^=+\x20\d+\x20passed"));

/// The latest lines that count a job's steps.
#[derive(Clone, Default)]
pub struct Progress {
    /// Each line's number, its counters' names with the words before them, and their values.
    steps: VecDeque<(u64, Vec<u8>, Vec<u8>)>,
    /// `since[n]` is the line number before which every line is followed by at least `n + 1` steps.
    since: [u64; STEPS_OF_PROGRESS],
}

impl Progress {
    /// Returns whether the line counts a step.
    pub fn note(&mut self, entry: &Entry) -> bool {
        let text = &entry.piece.text;
        // A service counts no steps, but goes on logging minute after minute.
        let minute = entry.piece.label.local_time.or(entry.piece.label.time).map(|time| time.floor(MINUTE));
        let is_routine = entry
            .piece
            .label
            .level
            .map_or_else(|| text.trim_ascii().starts_with(b"INFO"), |level| level == Level::Info);
        let (mut shape, mut counts) = (Vec::new(), Vec::new());
        match (COUNTER.is_match(text), minute.filter(|_| is_routine)) {
            (false, None) => return false,
            _ if STUCK.is_match(text) => return false,
            (false, Some(minute)) => counts.extend(minute.0.to_le_bytes()),
            (true, _) => {}
        }
        for counter in COUNTER.captures_iter(text) {
            let Some(count) = counter.name("count").or(counter.name("percent")) else { continue };
            if shape.is_empty() {
                shape.extend(text[..count.start()].iter().filter(|byte| byte.is_ascii_alphabetic()).take(80));
                shape.push(b'#');
            }
            counts.extend(count.as_bytes().iter().chain(b" ").take(80_usize.saturating_sub(counts.len())));
        }
        self.steps.retain(|(_, known, counted)| (known, counted) != (&shape, &counts));
        let earlier = self.steps.iter().rev().filter(|(_, known, _)| *known == shape).map(|(line, ..)| *line);
        for (since, line) in self.since.iter_mut().zip([entry.line].into_iter().chain(earlier)) {
            *since = line.max(*since);
        }
        self.steps.push_back((entry.line, shape, counts));
        if self.steps.len() > MAX_STEPS_KEPT {
            self.steps.pop_front();
        }
        true
    }

    /// How many steps follow `line`, up to [`STEPS_OF_PROGRESS`].
    pub fn steps_after(&self, line: u64) -> usize {
        self.since.iter().filter(|since| line < **since).count()
    }
}

/// An error-like line that no row explains. Healthy jobs print these too, so one counts only at the end of the output.
pub fn complaint(entry: &Entry) -> Option<LogError> {
    let text = entry.piece.text.trim_ascii();
    let is_complaint = match entry.piece.label.level {
        Some(level) => level == Level::Error && !text.is_empty(),
        None => COMPLAINT.is_match(text),
    };
    is_complaint.then(|| {
        let mut error = LogError { fatality: Fatality::Possible, ..entry.error(Fault::Failure, "printed an error") };
        exception::classify_words(&mut error);
        error
    })
}

/// What is known of the end of one file.
#[derive(Default)]
pub struct Ending {
    pub progress: Progress,
    /// The last line that a row matched, in whole or in part.
    pub last_explained: u64,
    /// Its last lines so far, and the number of the first of them.
    pub tail: (Vec<u8>, u64),
}

impl Ending {
    /// The error-like line that the file ends with, unless progress or a success message follows it.
    pub fn finish(&mut self) -> Option<LogError> {
        let mut last = None;
        for entry in self.tail_entries().iter().filter(|entry| entry.line > self.last_explained) {
            let found = complaint(entry);
            if found.is_none() && (self.progress.note(entry) || SUCCESS.is_match(&entry.piece.text)) {
                last = None;
            }
            last = last.or(found);
        }
        last
    }

    pub fn last_line(&self) -> Option<(u64, String)> {
        let lines = self.tail_entries().into_iter().map(|entry| (entry.line, quoted(&entry.piece.text)));
        lines.rev().find(|(_, text)| !text.is_empty())
    }

    fn tail_entries(&self) -> Vec<Entry> {
        let (text, mut line, mut at, mut all) = (&self.tail.0, self.tail.1, 0, Vec::new());
        while at < text.len() {
            let end = line_end(text, at);
            all.extend(entries(&text[at..end], line, 0));
            (at, line) = (end, line + u64::from(text[end - 1] == b'\n'));
        }
        all
    }
}
