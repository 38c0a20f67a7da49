//! Sees every process's QP, CQ, SRQ and WQ events, through a probe on the kernel functions that deliver them.

mod event_buffer;
mod kernel;
mod listener;
mod program;
mod record;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fabricwatch_core::model::{SourceState, SourceStatus};
use fabricwatch_core::wire::Batch;

use self::event_buffer::EventBuffer;
use self::kernel::Uverbs;
use self::listener::Listener;
use super::backoff::Backoff;
use super::processes::Registry;
use super::{Source, Turn};
use crate::clock::Clock;
use crate::settings::Settings;

const TIME_TO_LOAD: Duration = Duration::from_secs(1);

pub struct Probe {
    is_wanted: bool,
    sysfs: PathBuf,
    /// `None` if the agent cannot look the host's PIDs up.
    owners: Option<Registry>,
    buffer: Arc<Mutex<EventBuffer>>,
    uverbs: Option<Uverbs>,
    listener: Option<Listener>,
    backoff: Backoff,
    /// A healthy job can raise routine events all the time, so they trigger an early batch only once per interval.
    is_routine_news: bool,
    /// Why it is not working.
    obstacle: Option<(SourceState, String)>,
}

impl Probe {
    pub fn new(settings: &Settings, owners: Registry) -> Probe {
        let reason = if settings.probe { "it has not been loaded yet" } else { "--no-probe was given" };
        Probe {
            is_wanted: settings.probe,
            sysfs: settings.devices.sysfs.clone(),
            owners: (!kernel::hides_host_pids(&settings.procfs)).then_some(owners),
            buffer: Arc::new(Mutex::new(EventBuffer::new(settings.devices.clone()))),
            uverbs: None,
            listener: None,
            backoff: Backoff::default(),
            is_routine_news: true,
            obstacle: Some((SourceState::Off, reason.into())),
        }
    }

    fn keep_attached(&mut self, clock: Clock) {
        let found = kernel::inspect(&self.sysfs, &fs::read_to_string("/proc/self/status").unwrap_or_default());
        if self.uverbs != found.ok() {
            (self.uverbs, self.listener, self.backoff) = (found.ok(), None, Backoff::default());
        }
        if let Err((state, reason)) = found {
            self.obstacle = Some((state, reason.into()));
        } else if self.listener.is_none() && self.backoff.is_due() {
            self.load(clock);
        }
        while let Some(outcome) = self.listener.as_ref().and_then(|listener| listener.outcomes.try_recv().ok()) {
            self.note(outcome);
        }
    }

    fn load(&mut self, clock: Clock) {
        match Listener::start(clock, self.owners.clone(), Arc::clone(&self.buffer)) {
            Ok(listener) => {
                let loaded = listener.outcomes.recv_timeout(TIME_TO_LOAD);
                (self.listener, self.obstacle) =
                    (Some(listener), Some((SourceState::Off, "it is still loading".into())));
                loaded.into_iter().for_each(|outcome| self.note(outcome));
            }
            Err(error) => self.note(Err(error.into())),
        }
    }

    fn note(&mut self, outcome: anyhow::Result<()>) {
        self.obstacle = outcome.err().map(|error| (SourceState::Failing, format!("{error:#}")));
        if self.obstacle.is_some() {
            self.listener = None;
            self.backoff.failed();
        }
    }

    fn buffer(&self) -> MutexGuard<'_, EventBuffer> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Source for Probe {
    fn status(&self) -> SourceStatus {
        let limit = "its events have no job or rank: give the agent the host's PID namespace, or the host's --procfs";
        let (state, reason) = match &self.obstacle {
            Some((state, reason)) => (*state, Some(reason.clone())),
            None => (SourceState::Working, self.owners.is_none().then(|| limit.into())),
        };
        SourceStatus { name: "probe".into(), state, reason }
    }

    fn is_starting(&self) -> bool {
        self.listener.is_some() && self.obstacle.is_some()
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        if self.is_wanted {
            self.keep_attached(turn.clock);
        }
        self.is_routine_news |= turn.events.is_empty();
        let mut buffer = self.buffer();
        batch.events.extend(buffer.routine.take());
        batch.losses.extend(buffer.loss.take());
    }

    fn take_news(&mut self, batch: &mut Batch) {
        batch.events.extend(self.buffer().faults.take());
        if self.is_routine_news {
            let routine = self.buffer().routine.take();
            self.is_routine_news = routine.is_empty();
            batch.events.extend(routine);
        }
    }
}
