//! `--slurm`: learns jobs from `squeue` and `sacct`, and follows their output with their users' rights.

mod poller;
mod targets;
#[cfg(test)]
mod tests;

use super::output::dumps::Request;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use fabricwatch_core::logs::Output;
use fabricwatch_core::model::{JobReport, SourceState, SourceStatus, Time};
use fabricwatch_core::slurm::KnownJobs;
use fabricwatch_core::wire::Batch;
use serde::Deserialize;
use serde_json::value::RawValue;

use self::poller::{Poller, Round};
use self::targets::Targets;
use super::output::{Files, Lister, Positions, Target, spawn_and_await_first_round};
use super::{Source, Turn, status_of_parts};
use crate::clock;
use crate::spool::Past;

const NAME: &str = "slurm";
/// A slow controller is asked less often: the pause is this many times as long as its answer took.
const REST_FACTOR: u32 = 5;
/// Well within the five minutes for which Slurm remembers an ended job by default.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Slurm {
    /// The time between listings, until the thread starts.
    interval: Option<Duration>,
    /// The jobs as of the last batch.
    known_jobs: KnownJobs,
    /// Every job that ended before this is in a batch.
    complete_until: Time,
    files: Files,
    inbox: Arc<Mutex<Inbox>>,
}

#[derive(Default, Deserialize)]
struct Saved(KnownJobs, Positions, #[serde(default)] Option<Time>);

#[derive(Default)]
struct Inbox {
    jobs: Vec<JobReport>,
    refusals: Vec<Output>,
    /// For the jobs of `jobs` that have ended.
    dumps: Vec<Request>,
    known_jobs: Option<(KnownJobs, Time)>,
    targets: Option<Vec<Target>>,
    error: Option<String>,
    problems: Vec<String>,
    asked: Option<Instant>,
}

fn lock(inbox: &Mutex<Inbox>) -> MutexGuard<'_, Inbox> {
    inbox.lock().expect("no thread panics while it holds the inbox")
}

impl Slurm {
    /// Off with no `interval`.
    pub fn new(interval: Option<Duration>) -> Slurm {
        let inbox = Arc::<Mutex<Inbox>>::default();
        let shared = Arc::clone(&inbox);
        let lister: Lister = Box::new(move || Some((lock(&shared).targets.clone()?, Vec::new())));
        let files = Files::new(NAME, interval.map(|_| lister).ok_or("--slurm was not given"));
        Slurm { interval, known_jobs: KnownJobs::default(), complete_until: clock::wall(), files, inbox }
    }
}

impl Source for Slurm {
    fn status(&self) -> SourceStatus {
        let (files, inbox) = (self.files.status(), lock(&self.inbox));
        let is_stuck = inbox.asked.is_some_and(|asked| asked.elapsed() > LONGEST_PAUSE);
        match inbox.error.clone().or(is_stuck.then(|| "squeue does not answer".into())) {
            Some(error) => status_of_parts(NAME, 0, SourceState::Failing, &[error]),
            None if !inbox.problems.is_empty() => {
                let problems: Vec<String> = inbox.problems.iter().cloned().chain(files.reason).collect();
                status_of_parts(NAME, 1, SourceState::Working, &problems)
            }
            // Jobs are still reported when their files cannot be read.
            None if files.state == SourceState::Failing => SourceStatus { state: SourceState::Working, ..files },
            None => files,
        }
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        if let Some(interval) = self.interval.take() {
            let (poller, inbox) =
                (Poller::resume(self.known_jobs.clone(), self.complete_until), Arc::clone(&self.inbox));
            if let Err(error) =
                spawn_and_await_first_round("squeue", move |round| poll(poller, interval, &inbox, round))
            {
                lock(&self.inbox).error = Some(error.to_string());
            }
        }
        self.files.read(turn, batch);
    }

    /// Output is taken first, so that its job is in this batch at the latest.
    fn take_news(&mut self, batch: &mut Batch) {
        self.files.take_news(batch);
        let mut inbox = lock(&self.inbox);
        batch.jobs.append(&mut inbox.jobs);
        batch.output.append(&mut inbox.refusals);
        inbox.dumps.drain(..).for_each(|request| self.files.find_dumps(request));
        if let Some(latest) = inbox.known_jobs.take() {
            (self.known_jobs, self.complete_until) = latest;
        }
    }

    fn save(&self) -> Option<Box<RawValue>> {
        serde_json::value::to_raw_value(&(&self.known_jobs, self.files.positions(), self.complete_until)).ok()
    }

    fn resume(&mut self, past: &Past) {
        let Saved(known_jobs, positions, complete_until) = past.state(NAME).unwrap_or_default();
        (self.known_jobs, self.complete_until) = (known_jobs, complete_until.unwrap_or(self.complete_until));
        past.batches.iter().flat_map(|batch| &batch.jobs).for_each(|report| self.known_jobs.note(report.clone()));
        self.files.resume_from(positions, past, |output| output.attempt.is_some());
    }
}

fn poll(mut poller: Poller, interval: Duration, inbox: &Mutex<Inbox>, round_done: &dyn Fn(bool)) {
    let (mut targets, mut pause) = (Targets::default(), interval);
    loop {
        let (asked, as_of) = (Instant::now(), clock::wall());
        lock(inbox).asked = Some(asked);
        let round = poller.poll(&clock::wall);
        let took = asked.elapsed();
        let mut has_news = false;
        match round {
            Ok(Round { jobs, news, problems }) => {
                let (files, refusals) = targets.update(&jobs, &poller.known_jobs, as_of);
                has_news = !news.is_empty() || !refusals.is_empty();
                let dumps = targets::dumps(&jobs, &news);
                let mut inbox = lock(inbox);
                inbox.dumps.extend(dumps);
                inbox.jobs.extend(news);
                inbox.refusals.extend(refusals);
                inbox.known_jobs = Some((poller.known_jobs.clone(), poller.complete_until()));
                (inbox.targets, inbox.error, inbox.problems) = (Some(files), None, problems);
                pause = interval.saturating_sub(took).max((took * REST_FACTOR).min(LONGEST_PAUSE));
            }
            Err(error) => {
                lock(inbox).error = Some(format!("{error:#}"));
                pause = (pause * 2).min(LONGEST_PAUSE).max(interval);
            }
        }
        lock(inbox).asked = None;
        round_done(has_news);
        thread::sleep(pause);
    }
}
