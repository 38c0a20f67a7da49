//! Reads one file as it grows, and knows when each part of it arrived.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use fabricwatch_core::logs::{Output, Pass, Progress};
use fabricwatch_core::model::{DAY, MINUTE, Millis, SECOND, Time};
use fabricwatch_core::text::Content;

use super::decoded::Text;
use super::open::Opened;
use super::{Claim, Target};
use crate::platform::user_name;

/// The limit for one file in one turn, so that a noisy job cannot starve the others.
const BYTES_PER_TURN: u64 = 512 << 10;
/// Text that appeared between two looks this close together was followed live.
const LIVE_WITHIN: Millis = 30 * SECOND;
/// How long half a line waits for its end.
const LINE_PATIENCE: Millis = 2 * SECOND;
/// A file's last lines are sent once it has been idle for twice its longest pause so far, within these bounds. So a
/// job that prints now and then sends few of its lines.
const TAIL_PATIENCE: (Millis, Millis) = (5 * SECOND, 10 * MINUTE);
/// A file that was last written before this is not read. If it grows, that is another run, which is read alone.
const DORMANT_AFTER: Millis = 7 * DAY;
const MAX_GROWTHS: usize = 256;

pub struct Cursor {
    /// The reader's position, as an `Output` with no excerpts.
    pub position: Output,
    /// Where the file was last found, unless it is lost.
    pub at: Option<PathBuf>,
    /// Kept while the file is in use, for its last lines should it be moved away or deleted.
    pub held: Option<File>,
    /// The server has been notified that this file is being read.
    pub is_announced: bool,
    pub is_behind: bool,
    pub changed: Time,
    longest_pause: Millis,
    /// A cache. It is a `RefCell` because comparing files fills it too.
    text: RefCell<Text>,
    unread: VecDeque<Growth>,
    looked: Option<Time>,
    /// When this file was found to have replaced another.
    began: Option<Time>,
}

/// The file was seen to have grown to `end`.
#[derive(Clone, Copy)]
struct Growth {
    end: u64,
    written: Time,
    seen: Time,
    live: bool,
    /// The file did not change for over a week after this growth, so the text belongs to an earlier run.
    is_of_earlier_run: bool,
}

impl Cursor {
    /// `absent` is when the file was last known not to be there.
    pub fn new(target: &Target, file: &Opened, pass: Pass, absent: Option<Time>, now: Time) -> Cursor {
        let (path, written) = (target.path.clone(), file.modified().min(now));
        let position = Output { path, inode: file.inode(), pass, written, ..Output::default() };
        // A file that is moved into place is new here, but its text is older. A truncated file keeps its creation
        // time.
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
            longest_pause: 0,
            text: RefCell::default(),
            unread: VecDeque::new(),
            looked: None,
            began: None,
            position,
        }
    }

    pub fn is_labelled(&self, target: &Target) -> bool {
        let attempt = target.claim.as_ref().map(|claim| &claim.attempt);
        self.position.job == target.job && self.position.attempt.as_ref() == attempt
    }

    /// Assigns what follows to this job: another job or attempt can append to the same path.
    pub fn label(&mut self, target: &Target) {
        let (attempt, is_new) = (target.claim.as_ref().map(|claim| &claim.attempt), !self.is_labelled(target));
        let position = &mut self.position;
        position.is_job_guessed = target.is_job_guessed;
        if is_new {
            (position.job, position.attempt) = (target.job.clone(), attempt.cloned());
            position.progress.restart();
            (self.is_announced, self.longest_pause) = (false, 0);
        }
    }

    /// Whether this file holds what has been read so far.
    pub fn fits(&self, file: &Opened, now: Time) -> bool {
        let (progress, mut text) = (&self.position.progress, self.text.borrow_mut());
        let known = text.look(file, now).and_then(|_| text.bytes(file, progress.context..progress.read));
        known.is_ok_and(|known| progress.is_continued_by(&known))
    }

    /// Whether a job that began since the last read rewrote the file to the same length. That happens when a job is
    /// resubmitted, truncates the file and fails in the same way.
    pub fn is_rewritten(&self, file: &Opened, claim: Option<&Claim>) -> bool {
        let Output { progress, written, attempt, .. } = &self.position;
        let claim = claim.filter(|claim| attempt.as_ref() != Some(&claim.attempt));
        let began_since = |claim: &Claim| (*written + SECOND..=file.modified()).contains(&claim.attempt.started);
        progress.read > 0 && file.length() == progress.read && claim.is_some_and(began_since)
    }

    pub fn read(&mut self, file: Opened, claim: Option<&Claim>, now: Time, output: &mut Vec<Output>) -> io::Result<()> {
        if self.position.is_job_guessed && self.position.owner.is_empty() {
            self.position.owner = user_name(file.owner());
        }
        // With nothing read yet any file matches, and its encoding may differ from the last file's.
        if self.position.progress.read == 0 && matches!(self.text.get_mut(), Text::Plain) {
            self.text.take();
        }
        let length = self.text.get_mut().look(&file, now)?;
        self.notice_growth(&file, length, now);
        self.is_behind = false;
        let is_confirmed = claim.zip(self.began).is_none_or(|(claim, began)| claim.as_of >= began);
        let is_dormant = !self.is_announced && now - self.changed > DORMANT_AFTER;
        if is_confirmed && !is_dormant {
            let before = output.len();
            self.read_growths(&file, claim, now, output)?;
            self.send_tail(&file, claim, now, output)?;
            if !std::mem::replace(&mut self.is_announced, true) && output.len() == before {
                output.push(self.position.clone());
            }
        }
        // A pod's log is deleted with it, which may be long after its last line.
        let is_awaited = self.at.is_some() && self.position.progress.has_tail();
        self.held = (now - self.changed < MINUTE || self.is_behind || is_awaited).then_some(file.file);
        self.text.get_mut().problem().map_or(Ok(()), |problem| Err(io::Error::other(problem)))
    }

    fn send_tail(
        &mut self,
        file: &Opened,
        claim: Option<&Claim>,
        now: Time,
        output: &mut Vec<Output>,
    ) -> io::Result<()> {
        let has_ended = self.at.is_none() || claim.is_some_and(|claim| claim.span.to < Time(i64::MAX));
        let (least, most) = TAIL_PATIENCE;
        let patience = if has_ended { LINE_PATIENCE } else { (2 * self.longest_pause).clamp(least, most) };
        let progress = &mut self.position.progress;
        if self.is_behind || !progress.has_tail() || now - self.changed < patience {
            return Ok(());
        }
        let text = self.text.get_mut().bytes(file, progress.context..progress.read)?;
        let mut excerpts = if progress.is_continued_by(&text) { progress.tail(&text) } else { Vec::new() };
        excerpts.retain(|piece| Content::of(&piece.text) != Content::Binary);
        if !excerpts.is_empty() {
            output.push(Output { excerpts, ..self.position.clone() });
        }
        Ok(())
    }

    fn notice_growth(&mut self, file: &Opened, length: u64, now: Time) {
        self.unread.retain(|growth| growth.end <= length);
        let looked = self.looked.replace(now).filter(|looked| (0..=LIVE_WITHIN).contains(&(now - *looked)));
        if length <= self.unread.back().map_or(self.position.progress.read, |growth| growth.end) {
            return;
        }
        // Use the file's modification time, which is more exact, but bound it by our own clock.
        let written = file.modified().clamp(looked.unwrap_or(Time(0)).min(now), now);
        let pause = written - self.changed;
        if pause > DORMANT_AFTER {
            self.unread.iter_mut().for_each(|growth| growth.is_of_earlier_run = true);
        } else if self.is_announced {
            self.longest_pause = self.longest_pause.max(pause);
        }
        let mut growth = Growth { end: length, written, seen: now, live: looked.is_some(), is_of_earlier_run: false };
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
        while let Some(&Growth { end, written, seen, live, is_of_earlier_run }) = self.unread.front() {
            if claim.is_some_and(|claim| written > claim.span.to) {
                break;
            }
            let progress = &mut self.position.progress;
            let mut text = self.text.get_mut().bytes(file, progress.context..end.min(limit))?;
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
            if is_of_earlier_run || claim.is_some_and(|claim| written < claim.span.from) {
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
