//! What failures cost over a range of time, how long repairs took, and how often verdicts were overruled.

pub mod anonymous;
mod repairs;
mod tally;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use repairs::{Repairs, Waits};
pub use tally::{EndedJob, Tally};

use crate::model::{Time, Verdict};

pub const BASIS: &str = "Hours run from each job's start to its end, since checkpoints are not known.";

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub from: Time,
    pub to: Time,
    /// How the hours are counted.
    pub basis: String,
    /// By verdict, after rulings.
    pub lost: BTreeMap<String, Loss>,
    /// The failed jobs that have no verdict yet.
    pub not_judged: Loss,
    pub weeks: Vec<Week>,
    /// Of the verdict `fabric`. A job with several suspects is shared among them.
    pub links: Vec<Costly>,
    /// Of the verdict `node`.
    pub hosts: Vec<Costly>,
    /// Of the verdicts `application` and `configuration`, by the job's name.
    pub programs: Vec<Costly>,
    pub repairs: Repairs,
    /// By the computed verdict.
    pub overruled: BTreeMap<String, Overrulings>,
    /// The latest jobs whose verdict an admin changed.
    pub overruled_jobs: Vec<OverruledJob>,
    /// Present if jobs before this time, which is within the range, are no longer kept.
    pub kept_since: Option<Time>,
    /// Some of the jobs are simulated.
    pub simulated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Loss {
    pub jobs: u64,
    pub node_hours: f64,
    /// Of the jobs whose scheduler gave their GPUs.
    pub gpu_hours: f64,
    pub jobs_with_gpus: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Week {
    /// Monday, 00:00 UTC. The first and last weeks count only what is within the range.
    pub start: Time,
    pub lost: BTreeMap<String, Loss>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Costly {
    /// Null for the jobs whose verdict names none.
    pub name: Option<String>,
    pub lost: Loss,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Overrulings {
    pub jobs: u64,
    /// How many an admin gave another verdict.
    pub overruled: u64,
    /// How many an admin gave the same.
    pub confirmed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OverruledJob {
    pub id: String,
    pub cluster: String,
    pub attempt: u32,
    pub computed: Verdict,
    pub ruled: Verdict,
}

impl Loss {
    fn add(&mut self, job: &Loss, share: f64) {
        self.jobs += job.jobs;
        self.jobs_with_gpus += job.jobs_with_gpus;
        self.node_hours += share * job.node_hours;
        self.gpu_hours += share * job.gpu_hours;
    }

    pub fn sum<'a>(losses: impl IntoIterator<Item = &'a Loss>) -> Loss {
        let mut sum = Loss::default();
        losses.into_iter().for_each(|loss| sum.add(loss, 1.0));
        sum
    }

    /// `None` if jobs were lost, and the GPUs of none of them are known.
    pub fn known_gpu_hours(&self) -> Option<f64> {
        (self.jobs == 0 || self.jobs_with_gpus > 0).then_some(self.gpu_hours)
    }
}

impl Report {
    /// Each verdict with its loss, in the usual order of verdicts.
    pub fn by_verdict(&self) -> Vec<(Verdict, Loss)> {
        Verdict::ALL.into_iter().map(|it| (it, self.lost.get(it.as_str()).copied().unwrap_or_default())).collect()
    }

    /// Each list of what cost most, with what it lists.
    pub fn rankings(&self) -> [(&'static str, &[Costly]); 3] {
        [("link", &self.links), ("host", &self.hosts), ("program", &self.programs)]
    }
}
