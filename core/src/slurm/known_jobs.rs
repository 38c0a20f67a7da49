//! Compares successive listings, and reports the starts, steps and ends of attempts.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::{Listed, Listing};
use crate::model::{JobReport, JobUpdate, SECOND, Span, Step, Time};

/// Only the latest steps are kept.
const MAX_STEPS: usize = 100;
const FINAL_STATES: [&str; 9] =
    ["completed", "failed", "cancelled", "timeout", "node_fail", "out_of_memory", "preempted", "boot_fail", "deadline"];
/// A job's start is not fixed until its nodes have booted.
const WAITING_STATES: [&str; 7] =
    ["pending", "configuring", "requeued", "requeue_hold", "requeue_fed", "resv_del_hold", "special_exit"];

/// What was last reported of the latest attempt of each job that Slurm lists.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KnownJobs(BTreeMap<String, JobReport>);

impl KnownJobs {
    pub fn note(&mut self, report: JobReport) {
        self.0.insert(report.id.clone(), report);
    }

    pub fn get(&self, id: &str) -> Option<&JobReport> {
        self.0.get(id)
    }

    /// As [`KnownJobs::update`]. A job whose row could not be read stays as it was.
    pub fn update_from(&mut self, listing: &Listing, now: Time) -> Vec<JobReport> {
        let unread: Vec<_> = listing.unread.iter().filter_map(|(id, _)| self.0.remove_entry(id)).collect();
        let news = self.update(&listing.jobs, now);
        self.0.extend(unread);
        news
    }

    /// Picks from accounting the attempts that ended during `absence`, and that are in neither the known jobs nor the
    /// listing. Returns those that were their job's last, and reports of the others.
    pub fn missed(
        &self,
        mut accounted: Vec<Listed>,
        listing: &Listing,
        absence: Span,
    ) -> (Vec<Listed>, Vec<JobReport>) {
        // Slurm's times are whole seconds.
        accounted.retain(|job| job.ended.is_some_and(|ended| absence.widened(SECOND, 0).contains(ended)));
        accounted.sort_by_key(|job| std::cmp::Reverse(job.started));
        let mut starts: HashMap<_, _> = listing.jobs.iter().map(|job| (job.id.clone(), job.started)).collect();
        let (mut latest, mut earlier) = (Vec::new(), Vec::new());
        for job in accounted {
            let known = self.get(&job.id).map(|known| &known.run);
            let has_later =
                starts.contains_key(&job.id) || known.is_some_and(|known| Some(known.started) > job.started);
            let is_listed = starts.get(&job.id) == Some(&job.started);
            starts.entry(job.id.clone()).or_insert(job.started);
            if is_listed || known.is_some_and(|known| Some(known.started) == job.started && known.state.is_some()) {
                continue;
            }
            if is_final(&job.state) && !has_later {
                latest.push(job);
            } else if let Some(started) = job.started {
                let run = run_of(&job, started, true, None, absence.to);
                earlier.push(JobReport { cluster: job.cluster, id: job.id, run });
            }
        }
        (latest, earlier)
    }

    /// Returns what has changed.
    pub fn update(&mut self, listing: &[Listed], now: Time) -> Vec<JobReport> {
        let (mut before, mut news) = (std::mem::take(&mut self.0), Vec::new());
        for job in listing {
            let is_final = is_final(&job.state);
            let mut known = before.remove(&job.id);
            // A completing job's list of nodes shrinks, and may be empty.
            let has_run = !job.nodes.is_empty() || (job.state == "completing" && known.is_some());
            let started = job.started.filter(|_| has_run && !WAITING_STATES.contains(&job.state.as_str()));
            if let Some(earlier) = known.take_if(|known| Some(known.run.started) != started) {
                news.extend(close(earlier, "requeued", started.map_or(now, |next| next.min(now))));
            }
            let Some(started) = started else { continue };
            let run = run_of(job, started, is_final, known.as_ref().map(|known| &known.run), now);
            let report = JobReport { cluster: job.cluster.clone(), id: job.id.clone(), run };
            if known.as_ref() != Some(&report) {
                news.push(report.clone());
            }
            self.note(report);
        }
        // Slurm forgets a job some minutes after its end.
        news.extend(before.into_values().filter_map(|gone| close(gone, "unknown", now)));
        news
    }
}

/// The report of an attempt that accounting lists as ended.
pub fn report_of_ended(job: &Listed) -> Option<JobReport> {
    let run = run_of(job, job.started?, true, None, job.ended?);
    Some(JobReport { cluster: job.cluster.clone(), id: job.id.clone(), run })
}

pub(super) fn is_final(state: &str) -> bool {
    FINAL_STATES.contains(&state)
}

/// The attempt has ended, and no listing showed how.
pub fn lacks_final_state(report: &JobReport) -> bool {
    matches!(report.run.state.as_deref(), Some("requeued" | "unknown"))
}

/// Takes from accounting how such an attempt ended: one that was requeued may have been preempted, or lost a node.
pub fn amend(report: &mut JobReport, accounted: &[Listed]) {
    let is_it = |job: &&Listed| job.id == report.id && job.started == Some(report.run.started);
    if lacks_final_state(report)
        && let Some(job) = accounted.iter().find(is_it)
    {
        let run = run_of(job, report.run.started, true, Some(&report.run), report.run.started);
        // sacct takes 128 off an exit code that is larger.
        report.run = JobUpdate { exit_code: report.run.exit_code.or(run.exit_code), ..run };
    }
}

/// Ends an attempt whose final state was never listed.
fn close(mut report: JobReport, state: &str, at: Time) -> Option<JobReport> {
    let run = &mut report.run;
    run.state.is_none().then_some(())?;
    let ended = *run.ended.get_or_insert(at.max(run.started));
    run.state = Some(state.into());
    run.steps = steps(&run.steps, &[], ended);
    Some(report)
}

fn run_of(job: &Listed, started: Time, is_final: bool, known: Option<&JobUpdate>, now: Time) -> JobUpdate {
    let has_ended = is_final || job.state == "completing";
    // A job that is being requeued still shows its time limit as its end.
    let ended = job.ended.filter(|ended| is_final || *ended <= now).or(known.and_then(|known| known.ended));
    let ended = has_ended.then(|| ended.unwrap_or(now).max(started));
    // A job that Slurm itself ended has the status 0, which would look like success.
    let status = job.wait_status.filter(|status| has_ended && (*status != 0 || job.state == "completed"));
    let exit_code = status.map(|status| if status & 0x7f == 0 { status >> 8 } else { 128 + (status & 0x7f) });
    let nodes = known.map(|known| &known.nodes).filter(|nodes| nodes.len() > job.nodes.len()).unwrap_or(&job.nodes);
    JobUpdate {
        name: job.name.chars().take(1000).collect(),
        user: job.user.clone(),
        nodes: nodes.clone(),
        started,
        ended,
        exit_code: exit_code.map(i32::from),
        simulated: false,
        kubernetes: None,
        // A heterogeneous job's components leave the list one by one.
        gpus: job.gpus.max(known.and_then(|known| known.gpus)),
        state: is_final.then(|| job.state.clone()),
        array_task: job.array.as_ref().map(|(array, task)| format!("{array}_{task}")),
        steps: steps(
            known.map_or(&[], |known| &known.steps),
            if has_ended { &[] } else { &job.steps },
            ended.unwrap_or(now),
        ),
    }
}

/// Slurm lists only the steps that run, so one that has left the list ended by `now`.
fn steps(known: &[Step], running: &[Step], now: Time) -> Vec<Step> {
    let gone = known.iter().filter(|step| running.iter().all(|other| other.id != step.id));
    let ended = gone.map(|step| Step { ended: step.ended.or(Some(now.max(step.started))), ..step.clone() });
    let mut steps: Vec<Step> = ended.chain(running.iter().cloned()).collect();
    steps.sort_by(|a, b| (a.started, a.id.len(), &a.id).cmp(&(b.started, b.id.len(), &b.id)));
    steps.split_off(steps.len().saturating_sub(MAX_STEPS))
}
