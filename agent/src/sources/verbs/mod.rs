//! Listens for port and device events through libibverbs. Other processes' queue events never come this way.

mod context;

use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use fabricwatch_core::model::{Event, SourceState, SourceStatus};
use fabricwatch_core::wire::Batch;
use rustix::event::{PollFd, PollFlags, poll};

use self::context::Context;
use super::backoff::Backoff;
use super::inbox::Inbox;
use super::{Source, Turn, status_of_parts};
use crate::clock::Clock;
use crate::platform::Devices;
use crate::platform::devices::DeviceId;

const NAME: &str = "verbs";
const TIME_TO_OPEN: Duration = Duration::from_millis(500);

pub struct Verbs {
    devices: Devices,
    watches: BTreeMap<DeviceId, Watch>,
    inbox: Arc<Mutex<Inbox>>,
}

#[derive(Default)]
struct Watch {
    listener: Option<Listener>,
    /// `None` until the first attempt to open the device returns.
    outcome: Option<io::Result<()>>,
    backoff: Backoff,
}

/// A thread for one device, since opening it can hang.
struct Listener {
    /// Success once the device is open. After an error the thread ends.
    outcomes: Receiver<io::Result<()>>,
    /// Dropping it ends the thread, which closes the device so that its driver can unload.
    _stop_pipe: PipeWriter,
}

impl Verbs {
    pub fn new(devices: Devices) -> Verbs {
        Verbs { devices, watches: BTreeMap::new(), inbox: Arc::default() }
    }
}

impl Source for Verbs {
    fn status(&self) -> SourceStatus {
        if self.watches.is_empty() {
            let (state, reason) = self.devices.why_none();
            return status_of_parts(NAME, 0, state, &[reason]);
        }
        let (mut problems, mut unsupported) = (Vec::new(), 0);
        for (id, watch) in &self.watches {
            match &watch.outcome {
                Some(Ok(())) => {}
                Some(Err(error)) => {
                    unsupported += usize::from(error.kind() == io::ErrorKind::Unsupported);
                    problems.push(format!("{}: {error}", id.name));
                }
                None => problems.push(format!("{}: opening it has not returned", id.name)),
            }
        }
        let otherwise = if unsupported == problems.len() { SourceState::Unsupported } else { SourceState::Failing };
        status_of_parts(NAME, self.watches.len() - problems.len(), otherwise, &problems)
    }

    fn is_starting(&self) -> bool {
        self.watches.values().any(|watch| watch.outcome.is_none())
    }

    fn read(&mut self, turn: &Turn, _batch: &mut Batch) {
        // If listing fails, the counters source reports it.
        if let Ok(present) = self.devices.list() {
            self.watches.retain(|id, _| present.contains(id));
            present.into_iter().for_each(|id| _ = self.watches.entry(id).or_default());
        }
        let deadline = Instant::now() + TIME_TO_OPEN;
        for (id, watch) in &mut self.watches {
            if watch.listener.is_none() && watch.backoff.is_due() {
                match Listener::start(id.name.clone(), turn.clock, Arc::clone(&self.inbox)) {
                    Ok(listener) => {
                        let opened = listener.outcomes.recv_timeout(deadline.saturating_duration_since(Instant::now()));
                        watch.listener = Some(listener);
                        opened.into_iter().for_each(|outcome| watch.note(outcome));
                    }
                    Err(error) => watch.note(Err(error)),
                }
            }
            while let Some(outcome) = watch.listener.as_ref().and_then(|listener| listener.outcomes.try_recv().ok()) {
                watch.note(outcome);
            }
        }
    }

    fn take_news(&mut self, batch: &mut Batch) {
        batch.events.extend(self.inbox.lock().unwrap_or_else(PoisonError::into_inner).take());
    }
}

impl Watch {
    fn note(&mut self, outcome: io::Result<()>) {
        if outcome.is_err() {
            self.listener = None;
            self.backoff.failed();
        }
        self.outcome = Some(outcome);
    }
}

impl Listener {
    fn start(device: String, clock: Clock, inbox: Arc<Mutex<Inbox>>) -> io::Result<Listener> {
        let (stop_pipe, held_end) = io::pipe()?;
        let (report, outcomes) = mpsc::channel();
        let runner = thread::current();
        thread::Builder::new().name("verbs".into()).spawn(move || {
            let deliver = |event| {
                inbox.lock().unwrap_or_else(PoisonError::into_inner).push(event);
                runner.unpark();
            };
            if let Err(error) = listen(&device, clock, &stop_pipe, &report, deliver) {
                _ = report.send(Err(error));
            }
        })?;
        Ok(Listener { outcomes, _stop_pipe: held_end })
    }
}

fn listen(
    device: &str,
    clock: Clock,
    stop_pipe: &PipeReader,
    report: &Sender<io::Result<()>>,
    deliver: impl Fn(Event),
) -> io::Result<()> {
    let context = Context::open(device)?;
    _ = report.send(Ok(()));
    loop {
        let mut waiting = [PollFd::new(&context, PollFlags::IN), PollFd::new(stop_pipe, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
        if waiting[0].revents().is_empty() {
            return Ok(());
        }
        let (kind, port) = context.next_event()?;
        deliver(Event { port, ..Event::new(clock.now(), device, kind) });
    }
}
