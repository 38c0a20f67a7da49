//! Looks for jobs' flight recorder dumps on a thread of its own, so that a large job's do not hold up anyone's output.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use fabricwatch_core::logs::{Output, Place, Reader};
use fabricwatch_core::model::{DAY, Span};
use fabricwatch_core::wire::{JobLineUp, KnownBy};
use fabricwatch_system::dumps::{Folder, Search};
use fabricwatch_system::open::open;
use fabricwatch_system::rights::User;

/// The pauses before each look. Ranks write their dumps at different times, and NFS shows new files late.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(10), Duration::from_secs(70)];
const MOST_WAITING: usize = 4096;
/// Searching takes at most one part in this many of the time.
const REST_FACTOR: u32 = 3;
const LONGEST_REST: Duration = Duration::from_secs(10);

pub struct Request {
    pub search: Search,
    pub known_by: KnownBy,
    pub uid: u32,
    pub gid: u32,
}

impl Request {
    /// With no scheduler to say when a job ends, its dumps are sought when its output shows ranks waiting.
    pub fn after(output: &Output) -> Option<Request> {
        let mut reader = Some(Reader::default()).filter(|_| output.attempt.is_none() && !output.excerpts.is_empty())?;
        for piece in &output.excerpts {
            reader.start(Place { file: String::new(), line: piece.lines_before + 1 });
            reader.feed(&piece.text);
        }
        let path = Some(Path::new(&output.path)).filter(|_| !reader.finish().line_ups.is_empty())?;
        let file = open(path, false).ok()?;
        let run = Span::new(file.created().unwrap_or(output.written - DAY).min(output.written), output.written);
        let known_by = KnownBy::File { path: output.path.clone(), inode: output.inode };
        Some(Request {
            search: Search::beside(&output.job, run, [path]),
            known_by,
            uid: file.owner(),
            gid: file.group(),
        })
    }
}

/// A request, how many looks it has had, and what the last one found.
struct Pending(Request, usize, Vec<Folder>);

/// Starts the thread, which ends with the last sender. A request that finds the queue full is dropped.
pub fn start(found: impl Fn(JobLineUp) + Send + 'static) -> std::io::Result<SyncSender<Request>> {
    let (sender, requests) = mpsc::sync_channel::<Request>(MOST_WAITING);
    thread::Builder::new().name("dumps".into()).spawn(move || {
        let (mut pending, mut users) = (BTreeMap::<Instant, Pending>::new(), HashMap::new());
        loop {
            let wait = pending.keys().next().map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
            match requests.recv_timeout(wait) {
                Ok(request) => {
                    pending.retain(|_, Pending(held, ..)| {
                        (&held.search.job, &held.known_by) != (&request.search.job, &request.known_by)
                    });
                    if pending.len() >= MOST_WAITING {
                        pending.pop_last();
                    }
                    pending.insert(Instant::now() + PAUSES[0], Pending(request, 0, Vec::new()));
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {}
            }
            let Some((_, Pending(request, looks, known))) = pending.pop_first() else { continue };
            let (began, Request { search, uid, gid, .. }) = (Instant::now(), &request);
            let (groups, home) = users.entry(*uid).or_insert_with(|| (User::groups_of(*uid), User::home_of(*uid)));
            let look = || {
                let folders = search.find(home.as_deref());
                ((folders != known).then(|| search.read(&folders)).flatten(), folders)
            };
            let (line_up, folders) =
                User { uid: *uid, gid: *gid, groups: groups.clone() }.act(look).unwrap_or_default();
            if let Some(line_up) = line_up {
                found(JobLineUp { job: search.job.clone(), known_by: request.known_by.clone(), line_up });
            }
            if let Some(pause) = PAUSES.get(looks + 1) {
                pending.insert(Instant::now() + *pause, Pending(request, looks + 1, folders));
            }
            if pending.is_empty() || looks + 1 == PAUSES.len() {
                users.clear();
            }
            thread::sleep((began.elapsed() * REST_FACTOR).min(LONGEST_REST));
        }
    })?;
    Ok(sender)
}
