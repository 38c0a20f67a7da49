//! Follows one path through rotation, truncation and replacement.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use fabricwatch_core::logs::{Output, Pass};
use fabricwatch_core::model::{HOUR, Millis, SECOND, Time};

use super::Target;
use super::cursor::Cursor;
use super::open::{Opened, open};
use crate::platform::Stamp;

/// A file that has not changed for an hour is looked at only this often.
const IDLE_PAUSE: Millis = 10 * SECOND;

/// The files that are being followed, by folder and inode, so that a rotated one is not taken for a new one.
pub type Taken = HashSet<(PathBuf, u64)>;

pub struct FollowedPath {
    pub target: Target,
    pub listed: Time,
    pub refusal: Option<String>,
    /// One cursor per file. The last is for the file that has the path, or had it last.
    cursors: Vec<Cursor>,
    /// When the path, or the listing that lacked it, was last looked at.
    looked: Option<Time>,
    /// Of the file at the path, just before it was last opened.
    stamp: Option<Stamp>,
}

impl FollowedPath {
    pub fn new(target: Target, now: Time, last_listing: Option<Time>) -> FollowedPath {
        FollowedPath { target, listed: now, refusal: None, cursors: Vec::new(), looked: last_listing, stamp: None }
    }

    pub fn resume(positions: Vec<Output>, now: Time) -> Option<FollowedPath> {
        let last = positions.last()?;
        let target =
            Target { path: last.path.clone(), job: last.job.clone(), is_job_guessed: last.is_job_guessed, claim: None };
        // A file that a scheduler named is not read until the scheduler names its user again.
        let listed = if last.attempt.is_some() { now - HOUR / 2 } else { now - 1 };
        Some(FollowedPath {
            cursors: positions.into_iter().map(Cursor::resume).collect(),
            ..FollowedPath::new(target, listed, None)
        })
    }

    pub fn list(&mut self, target: &Target, now: Time) {
        if target.job != self.target.job {
            self.close_files();
            self.cursors.drain(..self.cursors.len().saturating_sub(1));
            self.refusal = None;
        }
        self.target.clone_from(target);
        self.listed = now;
    }

    /// Whether another job may append to this path later: a scheduler named it, and it does not hold the job's id.
    pub fn may_pass_on(&self) -> bool {
        let is_schedulers = self.cursors.last().is_some_and(|cursor| cursor.position.attempt.is_some());
        is_schedulers && !self.target.path.contains(&self.target.job)
    }

    pub fn close_files(&mut self) {
        self.cursors.iter_mut().for_each(|cursor| cursor.held = None);
    }

    pub fn positions(&self) -> Vec<Output> {
        self.cursors.iter().filter(|cursor| cursor.is_announced).map(|cursor| cursor.position.clone()).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = (PathBuf, u64)> {
        let found = self.cursors.iter().filter(|cursor| cursor.at.is_some());
        found.map(|cursor| (self.folder().to_owned(), cursor.position.inode))
    }

    pub fn is_behind(&self) -> bool {
        self.cursors.iter().any(|cursor| cursor.is_behind)
    }

    pub fn look(&mut self, taken: &mut Taken, now: Time) -> Vec<Output> {
        let is_idle = self.target.claim.is_none() && !self.cursors.is_empty();
        let is_idle = is_idle && self.cursors.iter().all(|cursor| !cursor.is_behind && now - cursor.changed > HOUR);
        if is_idle && self.looked.is_some_and(|looked| (0..IDLE_PAUSE).contains(&(now - looked))) {
            return Vec::new();
        }
        let mut output = Vec::new();
        let outcome = match self.target.claim.clone() {
            Some(claim) => claim.user.act(|| self.read(taken, now, &mut output)).flatten(),
            None => self.read(taken, now, &mut output),
        };
        self.looked = Some(now);
        let is_awaited = self.cursors.is_empty() && self.target.claim.as_ref().is_some_and(|claim| claim.must_exist);
        let refusal = outcome.err().filter(|error| error.kind() != ErrorKind::NotFound || is_awaited);
        let refusal = refusal.map(|error| match error.kind() {
            ErrorKind::NotFound => "the agent's host has no such file".to_owned(),
            _ => error.to_string(),
        });
        if let Some(claim) = self.target.claim.as_ref().filter(|_| refusal.is_some() && refusal != self.refusal) {
            let Target { path, job, .. } = self.target.clone();
            let attempt = Some(claim.attempt.clone());
            output.push(Output { job, attempt, path, written: now, refusal: refusal.clone(), ..Output::default() });
        }
        self.refusal = refusal;
        output
    }

    fn read(&mut self, taken: &mut Taken, now: Time, output: &mut Vec<Output>) -> io::Result<()> {
        let path = PathBuf::from(&self.target.path);
        let is_held = self.cursors.iter().any(|cursor| cursor.held.is_some());
        let before = std::mem::replace(&mut self.stamp, is_held.then(|| Stamp::of(&path)).flatten());
        // Most looks find nothing new. The file need not then be opened again, and compared with what was read.
        if let ([cursor], Some(stamp)) = (&mut self.cursors[..], self.stamp.filter(|stamp| Some(*stamp) == before))
            && (cursor.at.as_ref(), cursor.position.inode) == (Some(&path), stamp.inode)
            && cursor.is_labelled(&self.target)
            && let Some(file) = cursor.held.take()
        {
            return cursor.read(Opened::of(file)?, self.target.claim.as_ref(), now, output);
        }
        let (mut named, mut outcome) = match self.open(&path) {
            Ok(file) => (Some(file), Ok(())),
            Err(error) => (None, Err(error)),
        };
        let mut cursors = std::mem::take(&mut self.cursors);
        let latest = cursors.last().map(|cursor| cursor.position.pass);
        cursors.retain_mut(|cursor| {
            let is_latest = Some(cursor.position.pass) == latest;
            let file = if is_latest {
                self.locate(cursor, &mut named, taken, now)
            } else {
                self.locate(cursor, &mut None, taken, now)
            };
            let is_found = file.is_some();
            if cursor.at.as_ref() == Some(&path) {
                cursor.label(&self.target);
            }
            let read = file.map_or(Ok(()), |file| cursor.read(file, self.target.claim.as_ref(), now, output));
            outcome = std::mem::replace(&mut outcome, Ok(())).and(read);
            is_found || is_latest
        });
        let is_new = |file: &Opened| taken.insert((self.folder().into(), file.inode())) || self.target.claim.is_some();
        if let Some(file) = named.filter(is_new) {
            let next = latest.map(|pass| Pass { generation: pass.generation.wrapping_add(1), ..pass });
            let pass = next.unwrap_or_else(|| Pass { reader: fastrand::u64(..), generation: 0 });
            let mut cursor = Cursor::new(&self.target, &file, pass, self.looked, now);
            outcome = outcome.and(cursor.read(file, self.target.claim.as_ref(), now, output));
            cursors.push(cursor);
        }
        self.cursors = cursors;
        outcome
    }

    /// Finds a cursor's file: where it was, renamed, replaced by one with the same content, copied, or deleted but
    /// still open. Takes `named` if that is the file.
    fn locate(&self, cursor: &mut Cursor, named: &mut Option<Opened>, taken: &mut Taken, now: Time) -> Option<Opened> {
        let path = Path::new(&self.target.path);
        let (inode, has_read) = (cursor.position.inode, cursor.position.progress.read > 0);
        let was_at = cursor.at.take();
        if named.as_ref().is_some_and(|file| cursor.is_rewritten(file, self.target.claim.as_ref())) {
            cursor.held = None;
            return None;
        }
        let is_it = |file: &Opened| file.inode() == inode && cursor.fits(file, now);
        let at = |place: PathBuf| Some((self.open(&place).ok()?, place));
        let mut found = named.take_if(|file| is_it(file)).map(|file| (file, path.to_owned()));
        found = found.or_else(|| at(was_at.clone().filter(|was| was != path)?).filter(|(file, _)| is_it(file)));
        if found.is_none() {
            taken.remove(&(self.folder().into(), inode));
            // Listing a folder is expensive, so a file that was not found is not sought again.
            let entries = was_at.and_then(|_| self.folder().read_dir().ok()).into_iter().flatten().flatten();
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            let may_be_it = |entry: &std::fs::DirEntry| {
                (entry.ino() == inode || entry.file_name().as_encoded_bytes().starts_with(name)) && entry.path() != path
            };
            let others = entries.filter(may_be_it).filter_map(|entry| at(entry.path()));
            let is_like = |file: &Opened| {
                let is_free = !taken.contains(&(self.folder().into(), file.inode()));
                has_read && is_free && file.modified() >= cursor.position.written - SECOND && cursor.fits(file, now)
            };
            let best = others.filter(|(file, _)| is_it(file) || is_like(file));
            let mut best = best.max_by_key(|(file, _)| (file.inode() == inode, file.modified()));
            let renamed = best.take_if(|(file, _)| file.inode() == inode);
            found = renamed.or_else(|| Some((named.take_if(|file| is_like(file))?, path.to_owned()))).or(best);
        }
        match found {
            Some((file, place)) => {
                taken.insert((self.folder().into(), file.inode()));
                (cursor.at, cursor.position.inode) = (Some(place), file.inode());
                Some(file)
            }
            None => cursor.held.take().and_then(|file| Opened::of(file).ok()).filter(|file| cursor.fits(file, now)),
        }
    }

    fn open(&self, path: &Path) -> io::Result<Opened> {
        open(path, self.target.claim.is_some())
    }

    fn folder(&self) -> &Path {
        Path::new(&self.target.path).parent().unwrap_or(Path::new("/"))
    }
}
