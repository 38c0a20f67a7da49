//! Follows files of job output on a thread of its own, and yields excerpts of them.
//!
//! `watch` or a scheduler names the files. `follower` gives each its turn, `followed_path` keeps up with one name through
//! rotation and truncation, and `cursor` reads one file, through `decoded` if it is packed or UTF-16.
//! `open` and `rights` decide what may be read. `dumps` finds the flight recorder's dumps beside the output.

mod cursor;
mod decoded;
pub mod dumps;
mod followed_path;
mod follower;
#[cfg(test)]
mod tests;
mod watch;

use self::dumps::Request;
use fabricwatch_core::wire::JobLineUp;
use std::collections::BTreeMap;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use fabricwatch_core::logs::{Attempt, Output};
use fabricwatch_core::model::{SourceState, SourceStatus, Span, Time};
use fabricwatch_core::wire::Batch;
use fabricwatch_system::open;
pub use fabricwatch_system::rights::User;
use serde_json::value::RawValue;

use self::follower::Follower;
pub use self::watch::watch;
use super::{Source, Turn, status_of_parts};
use crate::clock::{self, Clock};
use crate::spool::Past;

/// Files are polled, since NFS and Lustre give no events.
const PAUSE: Duration = Duration::from_millis(500);
/// Looking for changes takes at most one part in this many of the time, however many files there are.
const REST_FACTOR: u32 = 20;
const CATCH_UP_PAUSE: Duration = Duration::from_millis(10);
const MAX_WAITING_BYTES: usize = 1 << 20;
const STUCK_AFTER: Duration = Duration::from_secs(60);

/// A file to follow, and whose it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub path: String,
    pub job: String,
    /// As [`Output::is_job_guessed`].
    pub is_job_guessed: bool,
    pub claim: Option<Claim>,
}

/// What a scheduler says of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub attempt: Attempt,
    pub user: User,
    /// Text that was written at another time is not this job's.
    pub span: Span,
    /// When the scheduler was asked. A file that was recreated or truncated since then may be another job's.
    pub as_of: Time,
    /// Whether to report it if the file is missing.
    pub must_exist: bool,
}

/// Returns the files to follow and any problems, or `None` while they are not yet known.
pub type Lister = Box<dyn FnMut() -> Option<(Vec<Target>, Vec<String>)> + Send>;

/// Where each path's readers stand, the oldest generation first.
pub type Positions = BTreeMap<String, Vec<Output>>;

pub struct Files {
    name: &'static str,
    /// Held here until the thread starts.
    lister: Option<Lister>,
    /// Without a lister, why there is none.
    off: Option<&'static str>,
    clock: Option<Clock>,
    /// The read positions as of the last batch.
    positions: Positions,
    inbox: Arc<Mutex<Inbox>>,
    /// Present once the threads have started.
    dumps: Option<SyncSender<Request>>,
}

#[derive(Default)]
struct Inbox {
    output: Vec<Output>,
    line_ups: Vec<JobLineUp>,
    moved: Positions,
    files: usize,
    problems: Vec<String>,
    busy_since: Option<Instant>,
}

fn lock(inbox: &Mutex<Inbox>) -> MutexGuard<'_, Inbox> {
    inbox.lock().expect("no thread panics while it holds the inbox")
}

impl Files {
    pub fn new(name: &'static str, lister: Result<Lister, &'static str>) -> Files {
        let off = lister.as_ref().err().copied();
        Files {
            name,
            lister: lister.ok(),
            off,
            clock: None,
            positions: Positions::new(),
            inbox: Arc::default(),
            dumps: None,
        }
    }

    /// Goes on from saved `positions` and the batches since. `is_ours` picks this source's output from those.
    pub fn resume_from(&mut self, positions: Positions, past: &Past, is_ours: impl Fn(&Output) -> bool) {
        self.positions = positions;
        let sent = past.batches.iter().flat_map(|batch| &batch.output);
        for output in sent.filter(|output| is_ours(output) && output.refusal.is_none()) {
            let known = self.positions.entry(output.path.clone()).or_default();
            known.retain(|known| known.pass.reader == output.pass.reader && known.pass != output.pass);
            known.push(Output { excerpts: Vec::new(), dropped: 0, ..output.clone() });
            known.sort_by_key(|known| known.pass);
        }
    }

    /// Has a job's dumps sought. Its line-up comes with later news.
    pub fn find_dumps(&self, request: Request) {
        self.dumps.iter().zip([request]).for_each(|(dumps, request)| _ = dumps.try_send(request));
    }

    pub fn positions(&self) -> &Positions {
        &self.positions
    }
}

impl Source for Files {
    fn status(&self) -> SourceStatus {
        let inbox = lock(&self.inbox);
        if let Some(reason) = self.off {
            return status_of_parts(self.name, 0, SourceState::Off, &[reason.into()]);
        }
        if inbox.busy_since.is_some_and(|since| since.elapsed() > STUCK_AFTER) {
            return status_of_parts(self.name, 0, SourceState::Failing, &["a file system does not answer".into()]);
        }
        let working = inbox.files + usize::from(inbox.problems.is_empty());
        status_of_parts(self.name, working, SourceState::Failing, &inbox.problems)
    }

    fn read(&mut self, turn: &Turn, _: &mut Batch) {
        let Some(lister) = self.lister.take() else { return };
        self.clock = Some(turn.clock);
        let (follower, inbox) = (Follower::resume(self.positions.clone(), clock::wall()), Arc::clone(&self.inbox));
        let (found, runner) = (Arc::clone(&self.inbox), thread::current());
        let dumps = dumps::start(move |line_up| {
            lock(&found).line_ups.push(line_up);
            runner.unpark();
        });
        let started = dumps.and_then(|dumps| {
            self.dumps = Some(dumps.clone());
            spawn_and_await_first_round(self.name, move |round| follow(follower, lister, &inbox, &dumps, round))
        });
        if let Err(error) = started {
            lock(&self.inbox).problems = vec![error.to_string()];
        }
    }

    fn take_news(&mut self, batch: &mut Batch) {
        let mut inbox = lock(&self.inbox);
        // Files and schedulers go by the wall clock.
        let lead = self.clock.map_or(0, |clock| clock.now() - clock::wall());
        batch.output.extend(inbox.output.drain(..).map(|output| Output { written: output.written + lead, ..output }));
        batch.line_ups.append(&mut inbox.line_ups);
        for (path, positions) in std::mem::take(&mut inbox.moved) {
            if positions.is_empty() {
                self.positions.remove(&path);
            } else {
                self.positions.insert(path, positions);
            }
        }
    }

    fn save(&self) -> Option<Box<RawValue>> {
        serde_json::value::to_raw_value(&self.positions).ok().filter(|_| self.off.is_none())
    }

    fn resume(&mut self, past: &Past) {
        self.resume_from(past.state(self.name).unwrap_or_default(), past, |output| {
            output.attempt.is_none() && !output.is_of_pod()
        });
    }
}

/// `work` calls its argument after each round, with whether it has news. Waiting for the first round makes the first
/// status accurate.
pub fn spawn_and_await_first_round(
    name: &str,
    work: impl FnOnce(&dyn Fn(bool)) + Send + 'static,
) -> std::io::Result<()> {
    let (runner, (done, first)) = (thread::current(), mpsc::channel());
    thread::Builder::new().name(name.into()).spawn(move || {
        work(&|has_news| {
            _ = done.send(());
            if has_news {
                runner.unpark();
            }
        });
    })?;
    _ = first.recv_timeout(Duration::from_secs(1));
    Ok(())
}

fn follow(
    mut follower: Follower,
    mut lister: Lister,
    inbox: &Mutex<Inbox>,
    dumps: &SyncSender<Request>,
    round_done: &dyn Fn(bool),
) {
    let (mut listing, mut next_listing) = (None, Instant::now());
    loop {
        let began = Instant::now();
        lock(inbox).busy_since = Some(began);
        if began >= next_listing {
            listing = lister();
            next_listing = began + PAUSE.max(began.elapsed() * REST_FACTOR).min(STUCK_AFTER / 3);
        }
        let (listed, mut pause) = (Instant::now(), PAUSE);
        if let Some((targets, problems)) = &listing {
            let round = follower.poll(targets, &clock::wall, &mut |path, positions, output| {
                let waiting = |inbox: &Inbox| -> usize {
                    inbox.output.iter().flat_map(|output| &output.excerpts).map(|piece| piece.text.len()).sum()
                };
                while waiting(&lock(inbox)) > MAX_WAITING_BYTES {
                    round_done(true);
                    thread::sleep(CATCH_UP_PAUSE);
                }
                output
                    .iter()
                    .filter(|output| output.live && !output.is_of_pod())
                    .filter_map(Request::after)
                    .for_each(|request| _ = dumps.try_send(request));
                let mut inbox = lock(inbox);
                inbox.output.extend(output);
                inbox.moved.insert(path.into(), positions);
            });
            let mut inbox = lock(inbox);
            (inbox.files, inbox.problems) = (round.files, [problems.clone(), round.problems].concat());
            pause = match round {
                _ if round.is_behind => CATCH_UP_PAUSE.max(listed.elapsed()),
                _ => PAUSE.max(listed.elapsed().saturating_sub(round.reading) * REST_FACTOR).min(STUCK_AFTER / 6),
            };
        }
        let has_news = {
            let mut inbox = lock(inbox);
            inbox.busy_since = None;
            !inbox.output.is_empty()
        };
        round_done(has_news);
        thread::sleep(pause);
    }
}
