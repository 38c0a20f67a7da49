//! Asks NCCL's RAS service which ranks a job waits for, once the job's traffic on this host has stopped.
//!
//! `silence` says when to ask, `listener` whether the job itself listens, and `client` asks. The server decides whether
//! the silence is a hang.

mod client;
mod listener;
mod silence;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fabricwatch_core::collectives::{LineUp, Origin};
use fabricwatch_core::model::{SourceState, SourceStatus};
use fabricwatch_core::wire::{Batch, JobLineUp, KnownBy};

use self::silence::{Silences, SilentJob};
use super::{Registry, Source, Turn, status_of_parts};

const NAME: &str = "nccl_ras";
/// Ranks' counts differ in a working job too, so RAS is asked twice, this far apart.
const BETWEEN_QUESTIONS: Duration = Duration::from_secs(10);

pub struct Ras {
    /// `None` if it is turned off.
    procfs: Option<PathBuf>,
    registry: Registry,
    silences: Silences,
    /// One job is asked about at a time.
    asking: Option<JoinHandle<Result<Option<JobLineUp>, String>>>,
    problem: Option<String>,
}

impl Ras {
    pub fn new(procfs: Option<PathBuf>, registry: Registry) -> Ras {
        Ras { procfs, registry, silences: Silences::default(), asking: None, problem: None }
    }
}

impl Source for Ras {
    fn status(&self) -> SourceStatus {
        match self.procfs {
            Some(_) => status_of_parts(NAME, 1, SourceState::Working, self.problem.as_slice()),
            None => status_of_parts(NAME, 0, SourceState::Off, &["--no-ras was given".into()]),
        }
    }

    /// It comes after the counters, whose changes it reads from the batch.
    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        let Some(procfs) = &self.procfs else { return };
        self.silences.note(batch);
        if let Some(answer) = self.asking.take_if(|asking| asking.is_finished()).and_then(|it| it.join().ok()) {
            self.problem = answer.as_ref().err().cloned();
            batch.line_ups.extend(answer.ok().flatten());
        }
        if self.asking.is_none()
            && let Some(job) = self.silences.take_due(batch.time, || self.registry.living())
        {
            let (procfs, clock) = (procfs.clone(), turn.clock);
            let ask = move || {
                let line_up = ask(&procfs, &job, || thread::sleep(BETWEEN_QUESTIONS));
                let line_up = line_up.map_err(|error| format!("job {} did not answer: {error}", job.id))?;
                // The server fills in the host, by the name that it knows.
                let origin = Some(Origin { place: String::new(), time: clock.now() });
                Ok(line_up.map(|it| JobLineUp {
                    job: job.id,
                    known_by: KnownBy::Processes,
                    line_up: LineUp { origin, ..it },
                }))
            };
            self.asking = thread::Builder::new().name(NAME.into()).spawn(ask).ok();
        }
    }
}

/// `None` unless the job, and nothing else, listens on its RAS port.
fn ask(procfs: &std::path::Path, job: &SilentJob, pause: impl FnOnce()) -> std::io::Result<Option<LineUp>> {
    let question = || listener::of(procfs, &job.pids).map(client::ask).transpose();
    let Some(first) = question()? else { return Ok(None) };
    pause();
    Ok(question()?.and_then(|second| fabricwatch_core::collectives::ras::line_up(&[first, second])))
}
