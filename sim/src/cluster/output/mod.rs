//! What a job prints, and what is left of it.

mod launcher;
mod library;
mod python;
mod watchdog;

use fabricwatch_core::model::{Millis, Time};
use fastrand::Rng;
pub use library::Library;
pub use watchdog::Wait;

use super::{Program, Rank};

const RULE: &str = "--------------------------------------------------------------------------";

/// How a log reaches the server incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// A full disk ends it in mid-line.
    EndLost,
    /// Only its last passages were kept.
    StartLost,
    AllLost,
    /// The ranks write to files of their own, so only the launcher's lines are in it.
    LauncherOnly,
}

pub struct Output {
    /// How far the time that programs print, with no zone, is ahead of UTC.
    pub zone: Millis,
    /// `NCCL_DEBUG` is unset, so NCCL prints no warnings.
    pub hides_warnings: bool,
    program: Program,
    job: u64,
    started: Time,
    /// Open MPI's name for the run.
    family: u16,
    passages: Vec<Passage>,
    rng: Rng,
}

struct Passage {
    time: Time,
    text: String,
    /// It points at what really went wrong, as a timeout or a killed rank does not.
    shows_cause: bool,
    is_launchers: bool,
}

impl Output {
    pub(super) fn new(program: Program, job: u64, started: Time, mut rng: Rng) -> Output {
        let mut output = Output {
            zone: 0,
            hides_warnings: false,
            program,
            job,
            started,
            family: rng.u16(1000..),
            passages: Vec::new(),
            rng,
        };
        output.print(started, format!("{}: starting (simulated)", program.name));
        output
    }

    pub fn print(&mut self, time: Time, text: String) {
        self.passages.push(Passage { time, text, shows_cause: false, is_launchers: false });
    }

    pub fn print_cause(&mut self, time: Time, text: String) {
        self.passages.push(Passage { time, text, shows_cause: true, is_launchers: false });
    }

    /// What was printed before this time was of trouble that the job survived.
    pub fn disown_causes_before(&mut self, time: Time) {
        self.passages.iter_mut().filter(|passage| passage.time < time).for_each(|passage| passage.shows_cause = false);
    }

    fn launcher_says(&mut self, time: Time, text: String, shows_cause: bool) {
        self.passages.push(Passage { time, text, shows_cause, is_launchers: true });
    }

    /// The time as this rank's host would print it.
    pub fn local_time(&self, time: Time, rank: &Rank, format: &str) -> String {
        (time + rank.skew + self.zone).timestamp().strftime(format).to_string()
    }

    fn progress_until(&mut self, time: Time) {
        for step in 1..=5 {
            let residual = (1.0 + self.rng.f64()) / 10f64.powi(step);
            let printed = self.started + (time - self.started) * i64::from(step) / 6;
            self.print(printed, format!("step {:4}  residual {residual:.3e}", step * 200));
        }
    }

    pub(super) fn end_well(&mut self, time: Time) {
        self.progress_until(time);
        self.print(time, "converged".into());
    }

    /// What is left, and whether that shows the cause.
    pub(super) fn text(mut self, cut: Option<Cut>) -> (String, bool) {
        self.passages.sort_by_key(|passage| passage.time);
        let count = self.passages.len();
        let last_few = count - self.rng.usize(1..=count.min(4));
        let mut torn = String::new();
        match cut {
            Some(Cut::EndLost) => {
                let next = self.passages.split_off(last_few).swap_remove(0).text;
                torn = next.chars().take(self.rng.usize(..=next.len().min(40))).collect();
            }
            Some(Cut::StartLost) => drop(self.passages.drain(..last_few)),
            Some(Cut::AllLost) => self.passages.clear(),
            Some(Cut::LauncherOnly) => self.passages.retain(|passage| passage.is_launchers),
            None => {}
        }
        let whole: String = self.passages.iter().flat_map(|passage| [&passage.text, "\n"]).collect();
        (whole + &torn, self.passages.iter().any(|passage| passage.shows_cause))
    }
}
