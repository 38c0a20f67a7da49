//! A job array at a glance: how its tasks ended, and those that did not succeed, grouped by cause.

use std::cmp::Reverse;
use std::collections::HashMap;

use fabricwatch_core::model::{ArrayTask, Job, Outcome, Span, Time, Verdict};
use fabricwatch_store::{JobKey, Store, TaskAttempt};

use super::Choice;
use crate::services::{App, ServiceError, ServiceResult, check_text};

pub struct Array {
    /// The last task to start. It supplies the array's name, user and cluster.
    pub latest: Job,
    /// From the first start to the last end, or to now.
    pub span: Span,
    /// Sorted by index.
    pub tasks: Vec<Task>,
    /// Failures first, and then the largest.
    pub causes: Vec<Cause>,
}

/// A task as of its latest attempt.
pub struct Task {
    pub key: JobKey,
    pub index: u64,
    pub outcome: Outcome,
    pub was_requeued: bool,
    /// The task's index in [`Array::causes`]. `None` if nothing is wrong with it.
    pub cause: Option<usize>,
}

/// Tasks that ended in the same way, with the same verdict and the same summary but for its numbers.
pub struct Cause {
    pub verdict: Option<Verdict>,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    /// The first task's summary.
    pub summary: Option<String>,
    /// Ascending, and never empty.
    pub indexes: Vec<u64>,
}

/// The array that a bare id stands for. One task has that id too, and choosing an attempt means that task.
pub async fn meant_by(store: &Store, id: &str, choice: &Choice) -> anyhow::Result<Option<u64>> {
    let Some(array) = ArrayTask::number(id).filter(|_| choice.attempt.is_none()) else { return Ok(None) };
    let Some(latest) = store.latest_task(array, choice.cluster.as_deref()).await? else { return Ok(None) };
    // Another cluster, or a later time, can have a plain job with this id.
    let is_older = |job: Job| job.run.started <= latest.run.started;
    Ok(super::find(store, id, choice).await?.is_none_or(|stored| is_older(stored.job)).then_some(array))
}

pub fn parse_id(text: &str) -> ServiceResult<u64> {
    let refusal =
        || ServiceError::invalid(format!("array: {text:?} is not an array's id, which is a number such as 88123"));
    ArrayTask::number(text).ok_or_else(refusal)
}

pub async fn require(app: &App, id: u64, cluster: Option<&str>) -> ServiceResult<Array> {
    cluster.map_or(Ok(()), |cluster| check_text("cluster", cluster))?;
    let array = Array::load(&app.store, id, cluster, app.clock.now()).await?;
    array.ok_or_else(|| ServiceError::not_found(format!("no task of array {id} is known")))
}

impl Array {
    /// Loads an array. With no `cluster`, uses the cluster of the task that started last.
    pub async fn load(store: &Store, id: u64, cluster: Option<&str>, now: Time) -> anyhow::Result<Option<Array>> {
        let Some(latest) = store.latest_task(id, cluster).await? else { return Ok(None) };
        let attempts = store.task_attempts(id, &latest.cluster).await?;
        Ok(Some(tokio::task::spawn_blocking(move || Array::of(latest, attempts, now)).await?))
    }

    fn of(latest: Job, mut attempts: Vec<TaskAttempt>, now: Time) -> Array {
        attempts.sort_by_key(|it| (it.index, Reverse((it.run.started, it.attempt))));
        attempts.dedup_by_key(|it| it.index);
        let span = attempts.iter().fold(latest.run.span(now), |span, it| span.hull(it.run.span(now)));
        let mut causes = HashMap::new();
        for it in &attempts {
            let outcome = outcome(it);
            let has_fault = it.verdict.is_some_and(|verdict| verdict != Verdict::NoFaultFound);
            if !has_fault && !outcome.is_cut_short() {
                continue;
            }
            let (verdict, exit_code) = (it.verdict, it.run.exit_code);
            let summary = it.ruling.as_ref().map(|ruling| ruling.summary()).or_else(|| it.summary.clone());
            let pattern = summary.as_deref().map(|summary| pattern(summary, verdict));
            let key = (verdict.map(Verdict::as_str), outcome.as_str(), exit_code, pattern);
            let new = Cause { verdict, outcome, exit_code, summary, indexes: Vec::new() };
            causes.entry(key).or_insert(new).indexes.push(it.index);
        }
        let mut causes: Vec<Cause> = causes.into_values().collect();
        causes.sort_by_key(|cause| (!cause.outcome.is_failure(), Reverse(cause.indexes.len()), cause.indexes[0]));
        let places = causes.iter().enumerate();
        let places: HashMap<u64, usize> =
            places.flat_map(|(place, cause)| cause.indexes.iter().map(move |index| (*index, place))).collect();
        let task = |it: &TaskAttempt| Task {
            key: it.key,
            index: it.index,
            outcome: outcome(it),
            was_requeued: it.attempt > 1,
            cause: places.get(&it.index).copied(),
        };
        Array { latest, span, tasks: attempts.iter().map(task).collect(), causes }
    }

    /// How many tasks have each outcome that occurs.
    pub fn outcomes(&self) -> Vec<(Outcome, usize)> {
        let count = |outcome| (outcome, self.tasks.iter().filter(|task| task.outcome == outcome).count());
        Outcome::ALL.into_iter().map(count).filter(|(_, count)| *count > 0).collect()
    }

    pub fn requeued(&self) -> usize {
        self.tasks.iter().filter(|task| task.was_requeued).count()
    }
}

/// The task's outcome. It is unknown for attempt 0, which has output but no report from the scheduler.
fn outcome(task: &TaskAttempt) -> Outcome {
    if task.attempt == 0 { Outcome::Unknown } else { task.run.outcome() }
}

/// A summary without what differs between tasks with one cause: ranks, times, sizes and hosts. Where a link or a host is
/// at fault, its name is the cause, so only words that start with a digit are dropped.
fn pattern(summary: &str, verdict: Option<Verdict>) -> String {
    let names_matter = matches!(verdict, Some(Verdict::Fabric | Verdict::Node));
    let is_digit = |c: char| c.is_ascii_digit();
    let varies = |word: &&str| if names_matter { word.starts_with(is_digit) } else { word.contains(is_digit) };
    summary.split_whitespace().filter(|word| !varies(word)).collect::<Vec<_>>().join(" ")
}

impl Cause {
    /// The task indexes, as `sbatch --array` takes them: `3,7-9`.
    pub fn ranges(&self) -> String {
        let range = |run: &[u64]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        self.indexes.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosts_name_tells_causes_apart_only_where_the_host_is_at_fault() {
        let is_alike = |verdict, [a, b]: [&str; 2]| pattern(a, Some(verdict)) == pattern(b, Some(verdict));
        assert!(is_alike(Verdict::Application, ["Rank 3 on n01 crashed.", "Rank 12 on n07 crashed."]));
        assert!(!is_alike(Verdict::Application, ["Rank 3 raised KeyError.", "Rank 3 raised ValueError."]));
        assert!(is_alike(Verdict::Node, ["Host n01 restarted 5 s before.", "Host n01 restarted 9 s before."]));
        assert!(!is_alike(Verdict::Node, ["Host n01 restarted.", "Host n02 restarted."]));
    }
}
