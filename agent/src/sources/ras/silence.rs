//! Says when a job's adapters on this host have been quiet for long enough to ask about it. No I/O.

use fabricwatch_core::wire::PortReading;
use std::collections::BTreeMap;

use fabricwatch_core::model::{MINUTE, Millis, Process, SECOND, Time};
use fabricwatch_core::telemetry::Flow;
use fabricwatch_core::verdict::is_moving_data;
use fabricwatch_core::wire::Batch;

/// Well within the ten minutes after which PyTorch ends a job that waits.
const FIRST_QUESTION: Millis = 2 * MINUTE;
const LONGEST_PAUSE: Millis = 30 * MINUTE;
/// The hosts of one job ask this far apart.
const TURN: Millis = 20 * SECOND;

#[derive(Default)]
pub struct Silences {
    /// When each device last moved data.
    last_busy: BTreeMap<String, Time>,
    /// When each job was last asked about.
    asked: BTreeMap<String, Time>,
}

#[derive(Debug, PartialEq)]
pub struct SilentJob {
    pub id: String,
    pub pids: Vec<u32>,
}

impl Silences {
    pub fn note(&mut self, batch: &Batch) {
        let flow = |reading: &PortReading| Flow::from_changes(&reading.changes, batch.span_of(reading).length());
        for reading in batch.ports.iter().filter(|reading| is_moving_data(&flow(reading))) {
            self.last_busy.insert(reading.device.clone(), batch.time);
        }
    }

    /// A job that is due. Each pause between questions is as long as the silence before it, up to a limit.
    pub fn take_due(&mut self, now: Time, living: impl FnOnce() -> Vec<Process>) -> Option<SilentJob> {
        if self.last_busy.values().all(|busy| now - *busy < FIRST_QUESTION) {
            return None;
        }
        let mut jobs: BTreeMap<String, Vec<Process>> = BTreeMap::new();
        for process in living() {
            process.job.clone().into_iter().zip([process]).for_each(|(job, it)| jobs.entry(job).or_default().push(it));
        }
        self.asked.retain(|job, _| jobs.contains_key(job));
        let is_due = |(job, processes): &(String, Vec<Process>)| {
            let busy = processes.iter().flat_map(|process| {
                let used = process.devices.iter().filter_map(|device| self.last_busy.get(device));
                used.filter(|busy| **busy >= process.started)
            });
            let Some((&since, turn)) = busy.max().zip(turn(processes)) else { return false };
            now >= match self.asked.get(job).filter(|asked| **asked > since) {
                Some(&asked) => asked + (asked - since).min(LONGEST_PAUSE),
                None => since + FIRST_QUESTION + turn * TURN,
            }
        };
        let (id, processes) = jobs.into_iter().find(is_due)?;
        self.asked.insert(id.clone(), now);
        Some(SilentJob { id, pids: processes.iter().map(|process| process.pid).collect() })
    }
}

/// RAS answers for the whole job by asking every rank, so few hosts may ask: those with rank 0 or a power of two. That
/// is at least two, in case one of them is at fault.
fn turn(processes: &[Process]) -> Option<Millis> {
    let ranks = processes.iter().map(|process| process.rank.unwrap_or(0));
    let rank = ranks.filter(|rank| *rank == 0 || rank.is_power_of_two()).min()?;
    Some(rank.checked_ilog2().map_or(0, |power| Millis::from(power) + 1))
}
