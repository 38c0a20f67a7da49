//! Where readings come from. Each source is optional, and says whether it works.
//!
//! These read the agent's own node. For a source that reads other devices, such as switches, see the `sweep` module.

mod backoff;
mod counters;
mod inbox;
pub mod kernel_log;
mod modules;
mod output;
mod pods;
mod probe;
mod processes;
mod ras;
mod slurm;
mod verbs;

pub use counters::{DEADLINE as DEVICE_DEADLINE, Sample, read_once};
use fabricwatch_core::model::{Event, SourceState, SourceStatus};
use fabricwatch_core::wire::Batch;
pub use processes::Registry;
use serde_json::value::RawValue;

use crate::clock::Clock;
use crate::settings::Settings;
use crate::spool::Past;

/// Attributes that seldom change, and raise an event when they do, are read only once in this many readings.
pub const READINGS_PER_RESCAN: u64 = 24;

/// Verbs come first, so that no event can fall between the first reading and the start of listening.
pub fn of_a_node(settings: &Settings) -> Vec<Box<dyn Source>> {
    let registry = Registry::new(settings.procfs.clone(), settings.devices.clone());
    vec![
        Box::new(verbs::Verbs::new(settings.devices.clone())),
        Box::new(counters::Counters::new(settings.devices.clone())),
        Box::new(modules::Modules::new(&settings.devices.sysfs, settings.mlxlink.clone())),
        Box::new(processes::Processes::new(registry.clone(), settings.dev.join("infiniband"))),
        Box::new(probe::Probe::new(settings, registry.clone())),
        Box::new(kernel_log::KernelLog::new(settings.dev.join("kmsg"), settings.devices.clone(), registry.clone())),
        Box::new(ras::Ras::new(settings.asks_ras.then(|| settings.procfs.clone()), registry.clone())),
        Box::new(output::watch(&settings.watch)),
        Box::new(slurm::Slurm::new(settings.slurm_interval)),
        Box::new(pods::Pods::new(settings, registry)),
    ]
}

/// The circumstances of one reading.
pub struct Turn<'a> {
    pub clock: Clock,
    /// The events that triggered this reading, if it is not a regular one.
    pub events: &'a [Event],
    /// The server needs everything described again.
    pub wants_snapshot: bool,
}

pub trait Source {
    fn status(&self) -> SourceStatus;

    /// Adds to the batch that is made once an interval, and after news. It must not wait long for a device.
    fn read(&mut self, turn: &Turn, batch: &mut Batch);

    /// Whether the status is still provisional: a later reading will show whether the source could be set up.
    fn is_starting(&self) -> bool {
        false
    }

    /// Adds what cannot wait for the next reading.
    fn take_news(&mut self, _batch: &mut Batch) {}

    /// What [`Source::resume`] needs, as of the last batch.
    fn save(&self) -> Option<Box<RawValue>> {
        None
    }

    /// Goes on from where an earlier run on this host stopped.
    fn resume(&mut self, _past: &Past) {}
}

/// The status of a source that has one part for each device: it works while any part does.
pub fn status_of_parts(name: &str, working: usize, otherwise: SourceState, problems: &[String]) -> SourceStatus {
    const LISTED: usize = 8;
    let mut reason = problems[..problems.len().min(LISTED)].join("; ");
    if problems.len() > LISTED {
        reason += &format!("; and {} more", problems.len() - LISTED);
    }
    SourceStatus {
        name: name.into(),
        state: if working > 0 { SourceState::Working } else { otherwise },
        reason: (!reason.is_empty()).then_some(reason),
    }
}
