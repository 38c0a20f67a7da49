//! Groups the lines of backtraces by process, and keeps a summary of each backtrace.

use std::collections::{BTreeMap, VecDeque};

use super::formats::{self, Line, Process};
use super::select::Selector;
use super::{Backtrace, CallSite, owner};
use crate::logs::select::{MAX_LINE, count_newlines};
use crate::logs::{LogFacts, Place, Software, clean};
use crate::model::StackFrame;

/// The limit on backtrace lines that are read. The backtrace that matters is near the first error.
const MAX_LINES: usize = 20_000;
const MAX_FRAMES: usize = 128;
/// The limit on processes that are printing a backtrace at once.
const MAX_OPEN: usize = 64;

#[derive(Default)]
pub struct Gatherer {
    selector: Selector,
    file: String,
    lines_read: usize,
    /// Each rank's unfinished line: Open MPI prints a frame in three writes.
    unfinished: BTreeMap<Option<u32>, Vec<u8>>,
    open: VecDeque<Stack>,
    done: Vec<Backtrace>,
    software: Software,
    lines_noted: usize,
}

#[derive(Default)]
struct Stack {
    process: Process,
    trace: Backtrace,
    innermost_first: VecDeque<StackFrame>,
    last_number: Option<u32>,
}

impl Gatherer {
    pub fn enter(&mut self, file: &str) {
        self.close_all();
        self.selector = Selector::default();
        file.clone_into(&mut self.file);
    }

    /// `text` is whole lines, of which the first `seen` bytes were given before. `has_words` says whether it holds
    /// any of [`super::words`].
    pub fn read(&mut self, text: &[u8], seen: usize, mut lines_before: u64, has_words: bool) {
        if lines_before == 0 && seen == 0 {
            self.software.note_first_line(text);
        }
        if self.lines_read >= MAX_LINES || !has_words && self.selector.is_idle() {
            return;
        }
        let (mut selector, mut counted) = (std::mem::take(&mut self.selector), 0);
        selector.select(&text[seen..], |line, after_gap| {
            let line = seen + line.start..seen + line.end;
            lines_before += count_newlines(&text[counted..line.start]);
            counted = line.start;
            if after_gap {
                self.close_all();
            }
            self.read_line(&text[line], lines_before + 1);
            self.lines_read += 1;
            self.lines_read < MAX_LINES
        });
        self.selector = selector;
    }

    /// A line near an error may name the network or scheduler that the error's own line does not.
    pub fn note_software(&mut self, line: &[u8]) {
        const MOST_NOTED: usize = 500;
        if self.lines_noted < MOST_NOTED {
            self.lines_noted += 1;
            self.software.note(&line[..line.len().min(MAX_LINE)]);
        }
    }

    pub fn finish(mut self, facts: &mut LogFacts) {
        self.close_all();
        facts.errors.iter().for_each(|error| self.software.note_error(error));
        (facts.backtraces, facts.software) = (self.done, self.software);
    }

    fn read_line(&mut self, raw: &[u8], line: u64) {
        self.software.note(raw);
        for piece in clean::pieces(raw) {
            let rank = piece.label.rank;
            let mut text = self.unfinished.remove(&rank).unwrap_or_default();
            text.extend_from_slice(&piece.text);
            if !piece.ends_line && rank.is_some() && text.len() < MAX_LINE && self.unfinished.len() < MAX_OPEN {
                self.unfinished.insert(rank, text);
            } else if let Some((mut process, rest)) = formats::process(text.trim_ascii()) {
                process.rank = process.rank.or(rank);
                formats::read(rest.trim_ascii()).into_iter().for_each(|read| self.add(&process, read, line));
            }
        }
    }

    fn add(&mut self, process: &Process, read: Line, line: u64) {
        let is_own = |stack: &Stack| match process.rank {
            Some(_) => stack.process.rank == process.rank,
            None => stack.process == *process,
        };
        let own = self.open.iter().position(is_own).and_then(|at| self.open.remove(at));
        let goes_on = |stack: &Stack| match &read {
            Line::Opening { .. } | Line::FailedCall { .. } => false,
            Line::StackFrame { number, .. } => number.is_none() || *number > stack.last_number,
            Line::Source(_) => true,
        };
        let mut stack = match own {
            Some(stack) if goes_on(&stack) => stack,
            ended => {
                ended.into_iter().for_each(|stack| self.close(stack));
                Stack::new(process, Place { file: self.file.clone(), line })
            }
        };
        stack.add(read, line);
        self.open.push_back(stack);
        if self.open.len() > MAX_OPEN {
            self.close_oldest();
        }
    }

    fn close_all(&mut self) {
        self.unfinished.clear();
        while !self.open.is_empty() {
            self.close_oldest();
        }
    }

    fn close_oldest(&mut self) {
        self.open.pop_front().into_iter().for_each(|stack| self.close(stack));
    }

    fn close(&mut self, Stack { mut trace, mut innermost_first, .. }: Stack) {
        (trace.site.call, trace.site.frame) = owner::call_and_caller(innermost_first.make_contiguous());
        if trace.site.call.is_some() || trace.site.frame.is_some() {
            self.done.push(trace);
        }
    }
}

impl Stack {
    fn new(process: &Process, place: Place) -> Stack {
        let site = CallSite { host: process.host.clone(), rank: process.rank, place, ..CallSite::default() };
        let trace = Backtrace { site, task: process.task, ..Backtrace::default() };
        Stack { process: process.clone(), trace, ..Stack::default() }
    }

    fn add(&mut self, read: Line, line: u64) {
        let (trace, frames) = (&mut self.trace, &mut self.innermost_first);
        trace.last_line = line;
        match read {
            Line::Opening { task, is_bystander } => {
                (trace.task, trace.is_bystander) = (trace.task.or(task), is_bystander)
            }
            Line::FailedCall { function, rank } => {
                trace.site.rank = trace.site.rank.or(rank);
                frames.push_back(StackFrame { function: Some(function), ..StackFrame::default() });
            }
            Line::StackFrame { frame, number, is_outermost_first } => {
                self.last_number = number;
                if is_outermost_first {
                    frames.push_front(frame)
                } else {
                    frames.push_back(frame)
                }
                frames.truncate(MAX_FRAMES);
            }
            Line::Source(at) => {
                if let Some(frame) = frames.back_mut().filter(|frame| frame.source.is_none()) {
                    (frame.source, frame.line) = (at.source, at.line);
                }
            }
        }
    }
}
