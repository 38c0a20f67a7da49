//! A job whose epilog ran on this node, and how much is known of it so far.

use anyhow::Context;
use fabricwatch_core::collectives::LineUp;
use fabricwatch_core::logs::LogExcerpts;
use fabricwatch_core::model::{Hostlist, JobReport, MINUTE, Time};
use fabricwatch_core::slurm::{KnownJobs, Listed, amend, lacks_final_state, paths};
use fabricwatch_system::dumps::Search;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EndedJob {
    pub id: String,
    /// While a job completes, Slurm lists only the nodes that have not finished.
    pub nodes: Hostlist,
    pub noticed: Time,
    /// Absent until Slurm has answered.
    pub report: Option<JobReport>,
    /// Whether the server has the current report.
    pub is_sent: bool,
    pub to_read: Vec<OutputFile>,
    pub to_send: Vec<(String, LogExcerpts)>,
    pub dumps_to_find: Option<DumpSearch>,
    pub line_up_to_send: Option<LineUp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DumpSearch {
    pub search: Search,
    pub uid: u32,
    pub gid: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputFile {
    pub path: String,
    pub uid: u32,
    pub gid: u32,
}

impl EndedJob {
    /// Every node of a job runs the epilog. Only the first node of its first component reports it.
    pub fn of_epilog(variable: &dyn Fn(&str) -> Option<String>, now: Time) -> anyhow::Result<Option<EndedJob>> {
        let needed = |name| variable(name).with_context(|| format!("{name} is not set: run this as Slurm's Epilog"));
        let id = needed("SLURM_JOB_ID")?.parse::<u32>().context("SLURM_JOB_ID is not a number")?.to_string();
        let nodes: Hostlist = variable("SLURM_JOB_NODELIST").map_or_else(|| needed("SLURM_NODELIST"), Ok)?.parse()?;
        let is_first = nodes.iter().next() == Some(needed("SLURMD_NODENAME")?);
        let is_leader = variable("SLURM_HET_JOB_ID").is_none_or(|leader| leader == id);
        if is_first && is_leader {
            nodes.check_for_a_job().with_context(|| format!("job {id} is not reported"))?;
        }
        Ok((is_first && is_leader).then(|| EndedJob { id, nodes, noticed: now, ..EndedJob::default() }))
    }

    /// How many files and folders are still to be read, and how many results to be sent.
    pub fn backlog(&self) -> (usize, usize) {
        let (dumps, line_up) = (usize::from(self.dumps_to_find.is_some()), usize::from(self.line_up_to_send.is_some()));
        (self.to_read.len() + dumps, self.to_send.len() + line_up)
    }

    pub fn has_final_state(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.run.state.is_some())
    }

    /// Updates the report from `squeue`'s list. Calls `accounted` only if the list does not say how the attempt ended.
    pub fn learn(&mut self, mut listed: Vec<Listed>, accounted: impl FnOnce() -> Vec<Listed>, now: Time) {
        listed.retain(|job| job.id == self.id);
        let Some(known) = &self.report else {
            if !listed.into_iter().any(|job| self.begin(job, now)) {
                let mut attempts = accounted();
                attempts.sort_by_key(|job| std::cmp::Reverse(job.started));
                _ = attempts.into_iter().any(|job| job.id == self.id && self.begin_from_accounting(job, now));
            }
            return;
        };
        let mut known_jobs = KnownJobs::default();
        known_jobs.note(known.clone());
        let news = known_jobs.update(&listed, now).into_iter().find(|report| report.run.started == known.run.started);
        if let Some(mut report) = news {
            if lacks_final_state(&report) {
                amend(&mut report, &accounted());
            }
            (self.report, self.is_sent) = (Some(report), false);
        }
    }

    /// Starts the report if this is the attempt whose epilog ran. Slurm delays a requeued job's next attempt by two
    /// minutes.
    fn begin(&mut self, mut job: Listed, now: Time) -> bool {
        job.nodes = job.nodes.union(&self.nodes);
        let report = KnownJobs::default().update(std::slice::from_ref(&job), now).pop();
        self.report = report.filter(|report| report.run.started <= self.noticed + MINUTE);
        if let Some(report) = &self.report {
            let search = Search::of_slurm(&job, &report.run, self.noticed);
            self.dumps_to_find = search.map(|search| DumpSearch { search, uid: job.uid, gid: job.gid });
            self.to_read =
                paths::of(&job).into_iter().map(|path| OutputFile { path, uid: job.uid, gid: job.gid }).collect();
        }
        self.report.is_some()
    }

    /// As `begin`, for an accounting row. There `requeued` means an ended attempt, but `KnownJobs` reads it as a
    /// waiting job.
    fn begin_from_accounting(&mut self, job: Listed, now: Time) -> bool {
        let is_it = self.begin(Listed { state: "completing".into(), ..job.clone() }, now);
        if let Some(report) = &mut self.report {
            report.run.state = Some("unknown".into());
            amend(report, &[job]);
        }
        is_it
    }
}
