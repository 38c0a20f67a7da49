//! What really happened to a job.

use fabricwatch_core::model::{End, Span, Suspect, Time, Verdict};

use crate::cluster::{Cut, Program};

#[derive(Clone, Debug)]
pub struct Truth {
    pub id: String,
    pub name: String,
    /// Slurm's word for how it ended, if more than that it failed or passed.
    pub state: Option<&'static str>,
    pub program: Program,
    pub hosts: Vec<String>,
    pub run: Span,
    /// `None` for a job that passed.
    pub cause: Option<Cause>,
    /// The ends of each request that failed, the sender first.
    pub failed_pairs: Vec<[End; 2]>,
    pub cut: Option<Cut>,
    /// What else happened during its run, and did not affect it.
    pub bystanders: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Cause {
    pub kind: &'static str,
    pub verdict: Verdict,
    pub time: Time,
    /// The link, switch or host at fault, where one is.
    pub culprit: Option<Suspect>,
    /// Something that reached the server sets it apart from faults of other verdicts.
    pub left_a_trace: bool,
}

impl Truth {
    pub fn verdict(&self) -> Verdict {
        self.cause.as_ref().map_or(Verdict::NoFaultFound, |cause| cause.verdict)
    }
}
