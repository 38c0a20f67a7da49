//! Sums ended jobs one at a time, so that a year of them is never held at once.

use std::collections::{BTreeMap, HashMap};

use super::{BASIS, Costly, Loss, OverruledJob, Overrulings, Repairs, Report, Week};
use crate::model::{DAY, End, HOUR, Job, Millis, Span, Suspect, Time, Verdict};
use crate::verdict::{Diagnosis, lost_time};

const WEEK: Millis = 7 * DAY;
/// 1970 began on a Thursday.
const FIRST_MONDAY: Millis = 4 * DAY;
const MOST_LISTED: usize = 20;
/// Weeks with no loss are filled in only over so many.
const MOST_FILLED_WEEKS: Millis = 520;

pub struct EndedJob {
    pub job: Job,
    pub computed: Option<Verdict>,
    pub ruled: Option<Verdict>,
    /// Its computed verdict is of a slowdown.
    pub was_only_slowed: bool,
    /// Needed only for the verdicts `fabric` and `node`.
    pub diagnosis: Option<Diagnosis>,
}

type Ranking = HashMap<Option<String>, Loss>;

/// Jobs are to be added the latest first.
#[derive(Default)]
pub struct Tally {
    weeks: BTreeMap<Time, BTreeMap<String, Loss>>,
    not_judged: Loss,
    links: Ranking,
    hosts: Ranking,
    programs: Ranking,
    overruled: BTreeMap<String, Overrulings>,
    overruled_jobs: Vec<OverruledJob>,
    simulated: bool,
}

impl Tally {
    pub fn add(&mut self, ended: &EndedJob) {
        let (run, verdict) = (&ended.job.run, ended.ruled.or(ended.computed));
        // A job that hung on a bad link is cancelled or requeued, and is as lost as one that fails.
        let was_stopped_for_a_fault = run.outcome().is_interruption()
            && matches!(verdict, Some(Verdict::Fabric | Verdict::Node))
            && (ended.ruled.is_some() || !ended.was_only_slowed);
        let is_lost = run.failed() || was_stopped_for_a_fault;
        if is_lost || ended.ruled.is_some() {
            self.simulated |= run.simulated;
            self.count_ruling(ended);
        }
        if !is_lost {
            return;
        }
        let span = run.span(run.started);
        let hours = span.length() as f64 / HOUR as f64;
        let loss = Loss {
            jobs: 1,
            node_hours: hours * run.nodes.len() as f64,
            gpu_hours: hours * f64::from(run.gpus.unwrap_or(0)),
            jobs_with_gpus: run.gpus.is_some().into(),
        };
        let Some(verdict) = verdict else { return self.not_judged.add(&loss, 1.0) };
        let week = (span.to - FIRST_MONDAY).floor(WEEK) + FIRST_MONDAY;
        self.weeks.entry(week).or_default().entry(verdict.as_str().into()).or_default().add(&loss, 1.0);
        let diagnosis = ended.diagnosis.as_ref();
        let (ranking, mut names) = match verdict {
            Verdict::Fabric => (&mut self.links, diagnosis.map(links_of).unwrap_or_default()),
            Verdict::Node => (&mut self.hosts, vec![diagnosis.and_then(host_of)]),
            Verdict::Application | Verdict::Configuration => {
                (&mut self.programs, vec![Some(run.name.clone()).filter(|name| !name.is_empty())])
            }
            Verdict::Inconclusive | Verdict::NoFaultFound => return,
        };
        names.resize(names.len().max(1), None);
        names.sort_unstable();
        for same in names.chunk_by(|a, b| a == b) {
            ranking.entry(same[0].clone()).or_default().add(&loss, same.len() as f64 / names.len() as f64);
        }
    }

    fn count_ruling(&mut self, EndedJob { job, computed, ruled, .. }: &EndedJob) {
        let Some(computed) = *computed else { return };
        let counts = self.overruled.entry(computed.as_str().into()).or_default();
        counts.jobs += 1;
        counts.confirmed += u64::from(*ruled == Some(computed));
        let Some(ruled) = ruled.filter(|ruled| *ruled != computed) else { return };
        counts.overruled += 1;
        if self.overruled_jobs.len() < MOST_LISTED {
            let (id, cluster) = (job.id.clone(), job.cluster.clone());
            self.overruled_jobs.push(OverruledJob { id, cluster, attempt: job.attempt, computed, ruled });
        }
    }

    pub fn finish(mut self, range: Span, repairs: Repairs, horizon: Time) -> Report {
        if let Some((&first, &last)) = self.weeks.keys().next().zip(self.weeks.keys().next_back()) {
            for number in 0..((last - first) / WEEK).min(MOST_FILLED_WEEKS) {
                self.weeks.entry(last - number * WEEK).or_default();
            }
        }
        let total = |name: &str| Loss::sum(self.weeks.values().filter_map(|week| week.get(name)));
        Report {
            from: range.from,
            to: range.to,
            basis: BASIS.into(),
            lost: Verdict::ALL.into_iter().map(|it| (it.as_str().to_owned(), total(it.as_str()))).collect(),
            not_judged: self.not_judged,
            weeks: self.weeks.into_iter().map(|(start, lost)| Week { start, lost }).collect(),
            links: ranked(self.links),
            hosts: ranked(self.hosts),
            programs: ranked(self.programs),
            repairs,
            overruled: self.overruled,
            overruled_jobs: self.overruled_jobs,
            kept_since: Some(horizon).filter(|horizon| range.from.max(Time(0)) < *horizon),
            simulated: self.simulated,
        }
    }
}

fn links_of(diagnosis: &Diagnosis) -> Vec<Option<String>> {
    match diagnosis.suspects.first() {
        Some(switch @ Suspect::Switch { .. }) => vec![Some(switch.to_string())],
        _ => lost_time::suspects(diagnosis).into_iter().map(|ends| ends.map(End::join)).collect(),
    }
}

fn host_of(diagnosis: &Diagnosis) -> Option<String> {
    diagnosis.suspects.iter().find_map(|it| if let Suspect::Host { name } = it { Some(name.clone()) } else { None })
}

fn ranked(ranking: Ranking) -> Vec<Costly> {
    let mut all = Vec::from_iter(ranking.into_iter().map(|(name, lost)| Costly { name, lost }));
    all.sort_by(|a, b| b.lost.node_hours.total_cmp(&a.lost.node_hours).then_with(|| a.name.cmp(&b.name)));
    all.truncate(MOST_LISTED);
    all
}
