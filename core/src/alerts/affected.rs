//! The jobs and hosts that a fault touches.

use std::collections::{BTreeSet, HashMap};

use super::finding::Finding;
use super::{AffectedJob, Rule, Scope};
use crate::model::{Job, JobSummary, Millis, SECOND, Time, Verdict, short_name};

/// The errors that end a job show only in the next reading, up to this long after the job's end.
const ENDING: Millis = 30 * SECOND;

impl From<&Job> for AffectedJob {
    fn from(job: &Job) -> AffectedJob {
        AffectedJob {
            id: job.id.clone(),
            cluster: job.cluster.clone(),
            attempt: Some(job.attempt),
            started: (!job.is_unreported_by_scheduler()).then_some(job.run.started),
            array_task: job.run.array_task.clone(),
        }
    }
}

pub fn is_the_jobs_own(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Application | Verdict::Configuration)
}

/// The jobs that are running or ended recently.
#[derive(Default)]
pub struct RecentJobs {
    jobs: Vec<JobSummary>,
    /// Indexes into `jobs`, by short host name.
    by_host: HashMap<String, Vec<usize>>,
    by_id: HashMap<String, Vec<usize>>,
}

impl RecentJobs {
    /// `jobs` must be ordered newest first.
    pub fn new(jobs: Vec<JobSummary>) -> RecentJobs {
        let mut recent = RecentJobs::default();
        for (at, listed) in jobs.iter().enumerate() {
            recent.by_id.entry(listed.job.id.clone()).or_default().push(at);
            listed
                .job
                .run
                .nodes
                .iter_for_a_job()
                .for_each(|host| recent.by_host.entry(short_name(&host)).or_default().push(at));
        }
        RecentJobs { jobs, ..recent }
    }

    pub fn count(&self) -> usize {
        self.jobs.len()
    }

    /// Several clusters can use one id, so a job that is known by its id alone must have run on one of `hosts`.
    fn find(&self, job: &AffectedJob, hosts: &BTreeSet<String>) -> Option<&JobSummary> {
        let is_it = |at: &&usize| match &self.jobs[**at].job {
            listed if job.attempt.is_some() => job.is_same_attempt(&listed.into()),
            listed if listed.is_unreported_by_scheduler() => true,
            _ => hosts.iter().filter_map(|host| self.by_host.get(&short_name(host))).any(|here| here.contains(at)),
        };
        self.by_id.get(&job.id)?.iter().find(is_it).map(|at| &self.jobs[*at])
    }

    /// The most serious conclusive verdict among the scope's jobs.
    pub fn verdict_of(&self, Scope { jobs, hosts, .. }: &Scope) -> Option<Verdict> {
        jobs.iter().filter_map(|job| self.find(job, hosts)?.verdict).min().filter(|it| *it < Verdict::Inconclusive)
    }

    /// Adds the jobs that ran on the finding's hosts at its onset. If it already names jobs, fills in their details.
    pub fn attach(&self, finding: &mut Finding, now: Time) {
        let (scope, onset) = (&mut finding.scope, finding.onset);
        if !scope.jobs.is_empty() {
            let in_full = |job: AffectedJob| match self.find(&job, &scope.hosts) {
                Some(listed) => AffectedJob::from(&listed.job),
                None => job,
            };
            scope.jobs = std::mem::take(&mut scope.jobs).into_iter().map(in_full).collect();
        } else if finding.rule.descriptor().affects_jobs {
            let here = scope.hosts.iter().filter_map(|host| self.by_host.get(&short_name(host))).flatten();
            let here = here.map(|at| &self.jobs[*at].job);
            let running: BTreeSet<_> =
                here.clone().filter(|job| job.run.span(now).overlaps(onset)).map(AffectedJob::from).collect();
            let just_ended = here
                .filter(|job| job.run.outcome().is_cut_short() && job.run.span(now).widened(0, ENDING).overlaps(onset));
            scope.jobs = if running.is_empty() { just_ended.map(AffectedJob::from).collect() } else { running };
        }
        if finding.rule == Rule::QpErrorBurst {
            scope.verdict = self.verdict_of(scope).or(scope.verdict);
        }
    }
}
