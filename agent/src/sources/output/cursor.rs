//! Reads one file as it grows, and knows when each part of it arrived.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use fabricwatch_core::logs::Progress;
use fabricwatch_core::model::{DAY, MINUTE, Millis, Output, Pass, SECOND, Time};

use super::open::Opened;
use super::{Claim, Target};

/// So that a noisy job cannot starve the others.
const BYTES_PER_TURN: u64 = 512 << 10;
/// Text that appeared between two looks this close together was followed live.
const LIVE_WITHIN: Millis = 30 * SECOND;
/// How long half a line waits for its end.
const LINE_PATIENCE: Millis = 2 * SECOND;
/// A file that was last written before this is not read until it grows.
const DORMANT_AFTER: Millis = 7 * DAY;
const MAX_GROWTHS: usize = 256;

pub struct Cursor {
    /// With no excerpts.
    pub position: Output,
    /// Where the file was last found, unless it is lost.
    pub at: Option<PathBuf>,
    /// Kept while the file is in use, for its last lines should it be moved away or deleted.
    pub held: Option<File>,
    /// The server has been told that this file is being read.
    pub is_announced: bool,
    pub is_behind: bool,
    pub changed: Time,
    unread: VecDeque<Growth>,
    looked: Option<Time>,
    /// When it was found to have replaced another.
    began: Option<Time>,
}

/// The file was seen to have grown to `end`.
#[derive(Clone, Copy)]
struct Growth {
    end: u64,
    written: Time,
    seen: Time,
    live: bool,
}

impl Cursor {
    /// `absent` is when the file was last known not to be there.
    pub fn new(target: &Target, file: &Opened, pass: Pass, absent: Option<Time>, now: Time) -> Cursor {
        let (path, written) = (target.path.clone(), file.modified().min(now));
        let position = Output { path, inode: file.inode(), pass, written, ..Output::default() };
        // A file that is moved into place is new here, and its text is not. A truncated one keeps its date of birth.
        let made = file.created().filter(|_| pass.generation == 0).unwrap_or(written);
        let looked = absent.filter(|_| now - made.min(written) <= LIVE_WITHIN);
        let began = (pass.generation > 0).then_some(now);
        let mut cursor = Cursor { is_announced: false, looked, began, ..Cursor::resume(position) };
        cursor.label(target);
        cursor
    }

    pub fn resume(position: Output) -> Cursor {
        Cursor {
            at: Some(position.path.clone().into()),
            held: None,
            is_announced: true,
            is_behind: false,
            changed: position.written,
            unread: VecDeque::new(),
            looked: None,
            began: None,
            position,
        }
    }

    /// What follows is this job's: a path can pass to another job, or another attempt, that appends to it.
    pub fn label(&mut self, target: &Target) {
        let attempt = target.claim.as_ref().map(|claim| &claim.attempt);
        let position = &mut self.position;
        if position.job != target.job || position.attempt.as_ref() != attempt {
            (position.job, position.attempt) = (target.job.clone(), attempt.cloned());
            position.progress.restart();
            self.is_announced = false;
        }
    }

    /// Whether this file holds what has been read so far.
    pub fn fits(&self, file: &Opened) -> bool {
        let progress = &self.position.progress;
        file.bytes(progress.context..progress.read).is_ok_and(|text| progress.is_continued_by(&text))
    }

    pub fn read(&mut self, file: Opened, claim: Option<&Claim>, now: Time, output: &mut Vec<Output>) -> io::Result<()> {
        self.notice_growth(&file, now);
        self.is_behind = false;
        let is_confirmed = claim.zip(self.began).is_none_or(|(claim, began)| claim.as_of >= began);
        let is_dormant = !self.is_announced && now - self.changed > DORMANT_AFTER;
        if is_confirmed && !is_dormant {
            let before = output.len();
            self.read_growths(&file, claim, now, output)?;
            if !std::mem::replace(&mut self.is_announced, true) && output.len() == before {
                output.push(self.position.clone());
            }
        }
        self.held = (now - self.changed < MINUTE || self.is_behind).then_some(file.file);
        Ok(())
    }

    fn notice_growth(&mut self, file: &Opened, now: Time) {
        self.unread.retain(|growth| growth.end <= file.length());
        let looked = self.looked.replace(now).filter(|looked| (0..=LIVE_WITHIN).contains(&(now - *looked)));
        if file.length() <= self.unread.back().map_or(self.position.progress.read, |growth| growth.end) {
            return;
        }
        // The file server's clock is the more exact, and ours bounds its error.
        let written = file.modified().clamp(looked.unwrap_or(Time(0)).min(now), now);
        let mut growth = Growth { end: file.length(), written, seen: now, live: looked.is_some() };
        if self.unread.len() >= MAX_GROWTHS {
            self.unread.pop_back();
            growth.live = false;
        }
        self.unread.push_back(growth);
        self.changed = written;
    }

    fn read_growths(
        &mut self,
        file: &Opened,
        claim: Option<&Claim>,
        now: Time,
        output: &mut Vec<Output>,
    ) -> io::Result<()> {
        let limit = self.position.progress.read + BYTES_PER_TURN;
        while let Some(&Growth { end, written, seen, live }) = self.unread.front() {
            if claim.is_some_and(|claim| written > claim.span.to) {
                break;
            }
            let progress = &mut self.position.progress;
            let mut text = file.bytes(progress.context..end.min(limit))?;
            // It was truncated just now; the next look finds out what became of it.
            if !progress.is_continued_by(&text) {
                break;
            }
            let is_last = self.unread.len() == 1;
            let whole_lines = memchr::memrchr(b'\n', &text[progress.overlap()..]).map_or(0, |newline| newline + 1);
            let is_endless_line = whole_lines == 0 && text.len() - progress.overlap() >= BYTES_PER_TURN as usize;
            let is_abandoned = is_last && end <= limit && now - seen >= LINE_PATIENCE;
            if !is_endless_line && !is_abandoned {
                text.truncate(progress.overlap() + whole_lines);
            }
            let was_within_limit = progress.total <= Progress::MAX_BYTES;
            let (mut excerpts, mut dropped) = (Vec::new(), 0);
            if claim.is_some_and(|claim| written < claim.span.from) {
                progress.skip(&text);
            } else if text.len() > progress.overlap() {
                (excerpts, dropped) = progress.advance(&text);
                self.position.written = written;
            }
            if !excerpts.is_empty() || (dropped > 0 && was_within_limit) {
                output.push(Output { live, excerpts, dropped, ..self.position.clone() });
            }
            self.is_behind = end > limit;
            if self.is_behind || (is_last && self.position.progress.read < end) {
                break;
            }
            self.unread.pop_front();
        }
        Ok(())
    }
}
