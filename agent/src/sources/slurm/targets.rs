//! Decides which job each file of output belongs to, and whose rights it is read with.

use crate::sources::output::dumps::Request;
use fabricwatch_core::wire::KnownBy;
use fabricwatch_system::dumps::Search;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use fabricwatch_core::logs::{Attempt, Output};
use fabricwatch_core::model::{JobReport, MINUTE, Millis, Span, Time};
use fabricwatch_core::slurm::{KnownJobs, Listed, paths};

use crate::sources::output::{Claim, Target, User};

/// A job prints while it is being killed, and the file server has a clock of its own.
const SLACK: Millis = MINUTE;
const GROUPS_HOLD_FOR: Millis = 10 * MINUTE;

#[derive(Default)]
pub struct Targets {
    /// Each user's groups, with when they were looked up.
    groups: HashMap<u32, (Time, Arc<[u32]>)>,
    /// The jobs, with their starts, and paths that have been reported as shared.
    shared: HashSet<(String, Time, String)>,
}

impl Targets {
    /// Returns the files to follow, and messages about those that cannot be followed.
    pub fn update(&mut self, listing: &[Listed], known_jobs: &KnownJobs, as_of: Time) -> (Vec<Target>, Vec<Output>) {
        self.groups.retain(|_, (looked_up, _)| as_of - *looked_up < GROUPS_HOLD_FOR);
        let mut writers: BTreeMap<String, Vec<(&Listed, &JobReport)>> = BTreeMap::new();
        for (job, report) in listing.iter().filter_map(|job| Some((job, known_jobs.get(&job.id)?))) {
            paths::of(job).into_iter().for_each(|path| writers.entry(path).or_default().push((job, report)));
        }
        let (mut targets, mut refusals, reported) = (Vec::new(), Vec::new(), std::mem::take(&mut self.shared));
        for (path, mut writers) in writers {
            // Jobs often reuse a path, and then the file belongs to the latest job.
            let latest = writers.iter().map(|(_, report)| report.run.started).max();
            writers.retain(|(_, JobReport { run, .. })| {
                Some(run.started) == latest || run.ended.is_none() || run.ended > latest
            });
            let attempt = |report: &JobReport| Attempt { cluster: report.cluster.clone(), started: report.run.started };
            if let [(job, report)] = writers[..] {
                let JobReport { run, .. } = report;
                let claim = Claim {
                    attempt: attempt(report),
                    user: User { uid: job.uid, gid: job.gid, groups: self.groups_of(job.uid, as_of) },
                    span: Span::new(run.started - SLACK, run.ended.map_or(Time(i64::MAX), |ended| ended + SLACK)),
                    as_of,
                    must_exist: run.ended.is_some(),
                };
                targets.push(Target { path, job: job.id.clone(), claim: Some(claim), is_job_guessed: false });
                continue;
            }
            for (job, report) in writers {
                let key = (job.id.clone(), report.run.started, path.clone());
                if !reported.contains(&key) {
                    let refusal =
                        Some("other jobs wrote to it at the same time, so its lines cannot be attributed".into());
                    let (job, attempt, path) = (job.id.clone(), Some(attempt(report)), path.clone());
                    refusals.push(Output { job, attempt, path, written: as_of, refusal, ..Output::default() });
                }
                self.shared.insert(key);
            }
        }
        (targets, refusals)
    }

    fn groups_of(&mut self, uid: u32, now: Time) -> Arc<[u32]> {
        self.groups.entry(uid).or_insert_with(|| (now, User::groups_of(uid))).1.clone()
    }
}

/// A search for the dumps of each job whose end is among the `news`.
pub fn dumps(listing: &[Listed], news: &[JobReport]) -> Vec<Request> {
    let ended: HashMap<&str, &JobReport> =
        news.iter().filter(|it| it.run.ended.is_some()).map(|it| (&*it.id, it)).collect();
    let request = |job: &Listed| {
        let JobReport { cluster, run, .. } = ended.get(&*job.id)?;
        let known_by = KnownBy::Scheduler(Attempt { cluster: cluster.clone(), started: run.started });
        Some(Request { search: Search::of_slurm(job, run, run.ended?)?, known_by, uid: job.uid, gid: job.gid })
    };
    listing.iter().filter_map(request).collect()
}
