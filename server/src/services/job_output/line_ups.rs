//! Keeps the line-ups of a job's ranks, and gives a job only those that are surely its own.

use fabricwatch_core::collectives::{LineUp, Source};
use fabricwatch_core::model::{Time, short_name};
use fabricwatch_core::wire::{JobLineUp, KnownBy};
use fabricwatch_store::Lock;
use fabricwatch_store::{JobKey, Store, StoredJob, WriteTransaction};

/// Saves what the agent of `host` sent. One of a job that nobody has reported is dropped: no page would show it.
pub async fn save_sent(
    writing: &mut WriteTransaction,
    host: &str,
    mut sent: JobLineUp,
    now: Time,
) -> anyhow::Result<()> {
    if let Some(origin) = sent.line_up.origin.as_mut().filter(|_| sent.known_by == KnownBy::Processes) {
        host.clone_into(&mut origin.place);
    }
    let fits = |stored: &&StoredJob| match &sent.known_by {
        KnownBy::Scheduler(attempt) => {
            stored.job.cluster == attempt.cluster && stored.job.run.started == attempt.started
        }
        _ => {
            let run = &stored.job.run;
            let was_running = sent.line_up.asked().is_some_and(|asked| run.started <= asked);
            was_running && run.nodes.iter().any(|node| short_name(&node) == short_name(host))
        }
    };
    let job = match &sent.known_by {
        KnownBy::File { path, inode } => writing.job_of_file(path, *inode).await?,
        _ => writing.attempts(&sent.job).await?.iter().find(fits).map(|stored| stored.key),
    };
    match job {
        Some(job) => keep(writing, job, &sent.line_up, now).await,
        None => Ok(()),
    }
}

pub async fn save(store: &Store, job: JobKey, line_up: &LineUp, now: Time) -> anyhow::Result<()> {
    let mut writing = store.write_under(Lock::Job(job)).await?;
    keep(&mut writing, job, line_up, now).await?;
    writing.commit().await
}

async fn keep(writing: &mut WriteTransaction, job: JobKey, line_up: &LineUp, now: Time) -> anyhow::Result<()> {
    writing.put_line_up(job, line_up).await?;
    writing.touch_job(job, now).await?;
    // Another job that had these dumps may have to give them up.
    if let Some(origin) = &line_up.origin {
        for other in writing.jobs_with_dumps(origin).await?.into_iter().filter(|other| other.key != job) {
            writing.touch_job(other.key, now).await?;
        }
    }
    Ok(())
}

/// The job's line-ups, and a sentence for each that was left out. Nothing in a dump names its job, so dumps that lie
/// beside several jobs count only for the one that did not succeed.
pub async fn of(store: &Store, job: &StoredJob) -> anyhow::Result<(Vec<LineUp>, Vec<String>)> {
    let (mut own, mut left_out) = (Vec::new(), Vec::new());
    for line_up in store.line_ups(job.key).await? {
        let Some(origin) = line_up.origin.as_ref().filter(|_| line_up.source == Source::Dumps) else {
            own.push(line_up);
            continue;
        };
        let is_cut_short = |it: &StoredJob| it.job.run.outcome().is_cut_short();
        let could_be_its = |other: &StoredJob| other.key != job.key && (is_cut_short(other) || !is_cut_short(job));
        match store.jobs_with_dumps(origin).await?.into_iter().find(could_be_its) {
            Some(other) => left_out.push(format!(
                "The flight recorder's dumps in {} were left out: job {} may have written them.",
                origin.place, other.job.id
            )),
            None => own.push(line_up),
        }
    }
    Ok((own, left_out))
}
