//! Reads a job's output and dumps. Their paths are its user's choice, so they are opened with that user's rights.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use fabricwatch_core::collectives::LineUp;
use fabricwatch_core::logs::LogExcerpts;
use fabricwatch_core::model::{MINUTE, Span};
use fabricwatch_system::dumps::Search;
use fabricwatch_system::open::open;
use fabricwatch_system::rights::User;

use super::log_upload;

/// Asks the site's directory for the groups.
pub fn user(uid: u32, gid: u32) -> User {
    User { uid, gid, groups: User::groups_of(uid) }
}

/// The excerpts of a file that was last written during `run`, or why there are none.
pub fn read_output(user: &User, path: &str, run: Span) -> LogExcerpts {
    let read = || {
        let opened = open(Path::new(path), true)?;
        // A job prints while it is being killed, and the file server has a clock of its own.
        if !run.widened(MINUTE, MINUTE).contains(opened.modified()) {
            return Err(io::Error::other("it was last written before or after this job"));
        }
        Ok(log_upload::excerpts(opened.file))
    };
    user.act(read).flatten().unwrap_or_else(|error| unread(&error.to_string()))
}

pub fn read_dumps(user: &User, search: &Search) -> Option<LineUp> {
    let home = User::home_of(user.uid);
    user.act(|| search.read(&search.find(home.as_deref()))).ok().flatten()
}

pub fn unread(reason: &str) -> LogExcerpts {
    LogExcerpts { unread: Some(reason.into()), ..LogExcerpts::default() }
}

/// A file system may never answer, and the thread ends with the process.
pub fn in_time<T: Send + 'static>(limit: Duration, read: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (done, result) = mpsc::channel();
    thread::spawn(move || _ = done.send(read()));
    result.recv_timeout(limit).ok()
}
