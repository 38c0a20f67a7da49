//! Parses the output of Slurm's commands, from 22.05 on, and turns it into job reports.

mod components;
mod known_jobs;
pub mod paths;
mod rows;
pub mod sacct;
pub mod squeue;
#[cfg(test)]
mod tests;

use std::str::FromStr;

pub use self::known_jobs::{KnownJobs, amend, lacks_final_state, report_of_ended};
use crate::model::{Hostlist, Step, Time};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SlurmError {
    #[error("squeue gave {0:.40?} as its version")]
    Version(String),
    #[error("{0} did not print the fields asked for")]
    Fields(&'static str),
    #[error("its {0} is {1:.40?}")]
    Value(&'static str, String),
}

/// A release's year and month.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

impl Version {
    /// From 25.11 a job has a SLUID, and the patterns of output files are expanded by other code.
    fn has_sluids(self) -> bool {
        self >= Version(25, 11)
    }
}

/// From `slurm 24.11.5`, or Debian's `slurm-wlm 24.11.5`.
impl FromStr for Version {
    type Err = SlurmError;

    fn from_str(text: &str) -> Result<Version, SlurmError> {
        let version = |word: &str| {
            let mut numbers = word.split('.').map(str::parse);
            Some(Version(numbers.next()?.ok()?, numbers.next()?.ok()?))
        };
        text.split_whitespace().find_map(version).ok_or_else(|| SlurmError::Version(text.trim().into()))
    }
}

/// The settings that decide what Slurm may be asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub has_accounting: bool,
    /// Nodes manage steps, so listing them calls a node for each job.
    pub has_step_managers: bool,
}

impl Site {
    /// From what `scontrol show config` prints.
    pub fn of(config: &str) -> Site {
        let holds = |name: &str, word: &str| {
            let mut settings = config.lines().filter_map(|line| line.split_once('='));
            settings.any(|(key, value)| key.trim() == name && value.contains(word))
        };
        Site {
            has_accounting: holds("AccountingStorageType", "slurmdbd"),
            has_step_managers: holds("SlurmctldParameters", "enable_stepmgr"),
        }
    }
}

/// A job as `squeue` or `sacct` lists it.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    pub id: String,
    pub cluster: String,
    pub version: Version,
    /// In lower case.
    pub state: String,
    pub started: Option<Time>,
    /// For a running job, this is when its time limit runs out.
    pub ended: Option<Time>,
    pub wait_status: Option<u16>,
    pub nodes: Hostlist,
    /// Absent where it has none, or the site does not account for GPUs.
    pub gpus: Option<u32>,
    /// The array's id and the task's index.
    pub array: Option<(String, u32)>,
    /// The ids of a heterogeneous job's other components.
    pub components: Vec<String>,
    pub uid: u32,
    pub gid: u32,
    pub user: String,
    /// The node that runs the script. Only a batch job has files of output.
    pub batch_host: Option<String>,
    /// That node's host name, if [`paths::needs_host_name`].
    pub batch_host_name: Option<String>,
    /// How many attempts came before this one.
    pub restarts: u32,
    pub sluid: String,
    pub name: String,
    pub work_dir: String,
    pub stdout: String,
    pub stderr: String,
    pub steps: Vec<Step>,
}

/// One answer of `squeue`.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub jobs: Vec<Listed>,
    /// The ids of the rows that could not be read, each with the reason.
    pub unread: Vec<(String, String)>,
}

impl Listing {
    /// Takes steps with the id of their job or component.
    pub fn add_steps(&mut self, steps: &[(String, Step)]) {
        components::add_steps(&mut self.jobs, steps);
    }
}
