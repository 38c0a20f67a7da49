//! Finds the lines of a text that are worth an excerpt.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::ending::{self, TAIL_LINES};
use super::row::SHORT_REACH;
use super::select::{LEAD, Selector, line_end, line_start, lines_back};
use super::view::entries;

/// Wider than today's rows, since a later version reads stored excerpts again.
const ERROR_HINT_WORDS: &str = "error|err=| err |fail|fatal|abort|warn|signal|kill|timeout|timed out|exception|assert|panic|\
    segfault|segmentation|corrupt|traceback|backtrace|terminat|cancelled|out of memory|oom-|oom_|memlock|locked memory|\
    cannot|can't|unable to|refused|unreachable|exceeded|no active|link down|exit code|exitcode|exited|mlx4|mlx5|mthca|\
    hfi1|ibv_|infiniband|openfabrics|libfabric|dapl|psm2|psm3|nvrm|slurmstepd|srun:|local host|peer host|nranks|\
    running at|mpi startup|mcw rank| pid ";

static ERROR_HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA));
    builder.build(ERROR_HINT_WORDS.split('|')).expect("a few short literals fit")
});

pub fn lines_on(text: &[u8], start: usize, count: usize) -> usize {
    (0..count).fold(start, |at, _| line_end(text, at))
}

/// The lines around messages that this version reads.
pub fn messages(text: &[u8]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    Selector::default().select(text, |line, _| match ranges.last_mut() {
        Some(last) if last.end == line.start => last.end = line.end,
        _ => ranges.push(line),
    });
    ranges
}

/// The lines around words that may indicate an error.
pub fn telling(text: &[u8]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let (mut floor, mut at) = (0, 0);
    while let Some(word) = ERROR_HINTS.find(&text[at..]) {
        let start = line_start(text, at, at + word.start());
        let around = lines_back(text, floor, start, LEAD)..lines_on(text, start, 1 + SHORT_REACH);
        match ranges.last_mut() {
            Some(last) if last.contains(&around.start) => last.end = last.end.max(around.end),
            _ => ranges.push(around),
        }
        at = line_end(text, start);
        floor = at;
    }
    ranges
}

/// A log's `tail` with all lines emptied except known messages, the last error-like line and the last step count.
pub fn blank_ordinary(tail: &[u8]) -> Vec<u8> {
    let (known, last_lines) = (messages(tail), lines_back(tail, 0, tail.len(), TAIL_LINES));
    let (mut kept, mut at) = (Vec::new(), 0);
    while at < tail.len() {
        let line = &tail[at..line_end(tail, at)];
        let tells_ending = || {
            let mut entries = entries(line, 1, 0).into_iter();
            entries.any(|entry| ending::complaint(&entry).is_some() || ending::Progress::default().note(&entry))
        };
        if known.iter().any(|range| range.contains(&at)) || at >= last_lines && tells_ending() {
            kept.extend_from_slice(line);
        } else if line.ends_with(b"\n") {
            kept.push(b'\n');
        }
        at += line.len();
    }
    kept
}

/// The same bytes in ordered ranges that do not touch.
pub fn merge(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

/// The whole lines at the start of `range` that fit in `room` bytes.
pub fn first_lines(text: &[u8], range: Range<usize>, room: usize) -> Range<usize> {
    if range.len() <= room { range } else { range.start..line_start(text, range.start, range.start + room) }
}
