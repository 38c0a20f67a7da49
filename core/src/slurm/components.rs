//! Makes one job of a heterogeneous job's components, which Slurm lists as jobs with ids of their own.

use std::collections::HashMap;

use super::Listed;
use super::known_jobs::is_final;
use crate::model::Step;

/// Takes each row with its leader's id, if it has one. The script and its output are the leader's alone.
pub fn join(rows: Vec<(Listed, Option<String>)>) -> Vec<Listed> {
    let (mut jobs, mut components, mut leaders) = (Vec::new(), Vec::new(), HashMap::<String, Vec<usize>>::new());
    for (job, leader) in rows {
        match leader {
            Some(leader) if leader != job.id => components.push((leader, job)),
            Some(leader) => {
                leaders.entry(leader).or_default().push(jobs.len());
                jobs.push(job);
            }
            None => jobs.push(job),
        }
    }
    for (leader, component) in components {
        // Accounting has a row for each attempt.
        let start = |job: &Listed| job.started.map_or(0, |time| time.0);
        let attempts = leaders.get(&leader).into_iter().flatten().copied();
        if let Some(index) = attempts.min_by_key(|index| start(&jobs[*index]).abs_diff(start(&component))) {
            add(&mut jobs[index], component);
        }
    }
    jobs
}

fn add(job: &mut Listed, component: Listed) {
    job.nodes = job.nodes.union(&component.nodes);
    job.gpus = job.gpus.into_iter().chain(component.gpus).reduce(u32::saturating_add);
    job.ended = job.ended.zip(component.ended).map(|(own, other)| own.max(other));
    if weight(&component) > weight(job) {
        (job.state, job.wait_status) = (component.state, component.wait_status);
    }
    job.components.push(component.id);
}

/// A job runs while any component does. It then takes the state of the component whose end explains the others'.
fn weight(job: &Listed) -> (u8, bool) {
    let rank = match job.state.as_str() {
        "completed" => 0,
        "cancelled" => 1,
        "failed" => 2,
        state if is_final(state) || state == "requeued" => 3,
        "completing" => 4,
        _ => 5,
    };
    (rank, job.wait_status.is_some_and(|status| status != 0))
}

/// A step that spans components is listed once for each.
pub fn add_steps(jobs: &mut [Listed], steps: &[(String, Step)]) {
    let mut by_job: HashMap<&String, Vec<&Step>> = HashMap::new();
    steps.iter().for_each(|(id, step)| by_job.entry(id).or_default().push(step));
    for job in jobs {
        let parts = [&job.id].into_iter().chain(&job.components).filter_map(|id| by_job.get(id)).flatten();
        // The list may be older than this attempt.
        for part in parts.filter(|step| Some(step.started) >= job.started) {
            let same = if job.components.is_empty() { None } else { job.steps.iter_mut().find(|it| it.id == part.id) };
            match same {
                Some(step) => step.nodes = step.nodes.union(&part.nodes),
                None => job.steps.push((*part).clone()),
            }
        }
    }
}
