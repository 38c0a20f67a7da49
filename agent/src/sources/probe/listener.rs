//! The thread that loads the program and empties its ring. While no event comes, it sleeps.

use std::collections::HashMap;
use std::io::{self, PipeReader, PipeWriter};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use fabricwatch_core::model::Event;

use super::event_buffer::{EventBuffer, Totals};
use super::program::Program;
use crate::clock::Clock;
use crate::sources::processes::Registry;

/// The first event is passed on at once. A storm gathers in the kernel for this long between drains.
const PAUSE: Duration = Duration::from_millis(250);

pub struct Listener {
    /// Success once the probe is attached. After an error the thread ends.
    pub outcomes: Receiver<anyhow::Result<()>>,
    /// Dropping it ends the thread, which removes the probe.
    _stop_pipe: PipeWriter,
}

struct Drain {
    clock: Clock,
    owners: Option<Registry>,
    buffer: Arc<Mutex<EventBuffer>>,
    totals: Totals,
    runner: Thread,
}

impl Listener {
    pub fn start(clock: Clock, owners: Option<Registry>, buffer: Arc<Mutex<EventBuffer>>) -> io::Result<Listener> {
        let (stop_pipe, held_end) = io::pipe()?;
        let (report, outcomes) = mpsc::channel();
        let mut drain = Drain { clock, owners, buffer, totals: Totals::default(), runner: thread::current() };
        thread::Builder::new().name("probe".into()).spawn(move || {
            if let Err(error) = drain.listen(&stop_pipe, &report) {
                _ = report.send(Err(error));
            }
        })?;
        Ok(Listener { outcomes, _stop_pipe: held_end })
    }
}

impl Drain {
    fn listen(&mut self, stop_pipe: &PipeReader, report: &Sender<anyhow::Result<()>>) -> anyhow::Result<()> {
        let program = Program::attach()?;
        _ = report.send(Ok(()));
        // A rising overflow total does not wake the thread, so it sleeps only after a pass that found nothing.
        let mut is_busy = false;
        while program.wait(stop_pipe, is_busy.then_some(Duration::ZERO))? {
            is_busy = self.pass(&program)?;
            if is_busy {
                self.runner.unpark();
                thread::sleep(PAUSE);
            }
        }
        Ok(())
    }

    /// Returns whether there was anything new.
    fn pass(&mut self, program: &Program) -> anyhow::Result<bool> {
        let (records, overflow, now) = (program.take_records()?, program.overflow()?, self.clock.now());
        let mut known = HashMap::new();
        let mut identify = |event: &mut Event| {
            let Some((pid, owners)) = event.pid.zip(self.owners.as_ref()) else { return };
            if let Some(owner) = known.entry(pid).or_insert_with(|| owners.owner(pid)) {
                (event.job, event.rank) = (owner.job.clone(), owner.rank);
            }
        };
        let mut buffer = self.buffer.lock().unwrap_or_else(PoisonError::into_inner);
        records.iter().for_each(|bytes| buffer.add_record(bytes, self.clock.booted(), now, &mut identify));
        let mut has_news = !records.is_empty();
        for (topic, total) in overflow {
            has_news |= buffer.add_total(&mut self.totals, topic, total, now);
        }
        Ok(has_news)
    }
}
