//! Decides which job the text of a followed file belongs to.

use fabricwatch_core::logs::Output;
use fabricwatch_core::model::{DAY, Job, JobUpdate, MINUTE, Span, Time};
use fabricwatch_store::{GuessedFile, StoredJob, WriteTransaction};

/// Finds the attempt that the scheduler named (returned with `true`), or else the one that ran when the text was
/// written. If no attempt fits, creates a job for the text.
pub async fn job_of(
    writing: &mut WriteTransaction,
    output: &Output,
    simulated: bool,
    now: Time,
) -> anyhow::Result<(StoredJob, bool)> {
    if let Some(log) = fabricwatch_core::model::PodLog::parse(&output.path)
        && let Some(stored) = writing.job_of_pod_log(log).await?
    {
        return Ok((stored, true));
    }
    let (mut unreported, mut attempts): (Vec<_>, Vec<_>) =
        writing.attempts(&output.job).await?.into_iter().partition(|stored| stored.job.is_unreported_by_scheduler());
    if let Some(named) = &output.attempt {
        attempts.retain(|stored| stored.job.cluster == named.cluster);
        if let Some(stored) = attempts.iter().find(|stored| stored.job.run.started == named.started) {
            return Ok((stored.clone(), true));
        }
    }
    let then = attempt_at(&attempts, output.written, now);
    let mut id = output.job.clone();
    if output.is_job_guessed {
        let file = GuessedFile { id: &output.job, path: &output.path, owner: &output.owner };
        let announced = then.or(attempts.first());
        let is_refused = match announced {
            Some(stored) => !file.is_of_job(&stored.job.run.user),
            // With no owner, only its id can mark the job as guessed.
            None => file.owner.is_empty() && !file.has_schedulers_name(),
        };
        // A user's files named with a scheduler's job number belong to that job in any folder. Other names may match
        // by chance.
        if is_refused || then.is_none() || !Job::is_number(&id) {
            let own = writing.attempts(&file.own_id()).await?;
            let holder = then.or(unreported.first());
            let is_anothers = holder.is_some_and(|stored| file.is_of_other_user(&stored.job.run.user));
            if is_refused || is_anothers || !own.is_empty() || is_of_other_files(writing, holder, output).await? {
                (id, unreported) = (file.own_id(), own);
            }
        }
    } else if let Some(guessed) = unreported.first().filter(|stored| !stored.job.run.user.is_empty())
        && then.is_none()
        && is_of_other_files(writing, Some(guessed), output).await?
    {
        writing.give_own_id(guessed, now).await?;
        unreported.clear();
    }
    if let Some(stored) = then.filter(|_| id == output.job) {
        return Ok((stored.clone(), false));
    }
    let spans = unreported.iter().map(|stored| stored.job.run.span(now));
    let Span { from: started, to } = spans.fold(Span::at(output.written), Span::hull);
    let name = output.path.rsplit('/').next().unwrap_or_default().to_owned();
    let user = unreported.first().map_or(&output.owner, |stored| &stored.job.run.user).clone();
    let run = JobUpdate { name, user, started, ended: Some(to), simulated, ..JobUpdate::default() };
    Ok((writing.put_unreported(&id, &run, now).await?, false))
}

/// `attempts` has the latest first. What a file held before the first began is not the job's, but clocks differ a little.
fn attempt_at(attempts: &[StoredJob], written: Time, now: Time) -> Option<&StoredJob> {
    let first = || attempts.last().filter(|first| first.job.run.started - MINUTE <= written);
    let then = attempts.iter().find(|stored| stored.job.run.started <= written).or_else(first);
    // Ids wrap, so an attempt that ended long before is another job.
    then.filter(|stored| written - stored.job.run.span(now).to < DAY)
}

async fn is_of_other_files(
    writing: &mut WriteTransaction,
    job: Option<&StoredJob>,
    output: &Output,
) -> anyhow::Result<bool> {
    let Some(job) = job else { return Ok(false) };
    let files = writing.followed_files(job.key).await?;
    // Two hosts may mount one file system in different places.
    let is_this = |(path, inode): &(String, u64)| {
        let same_name = path.rsplit('/').next() == output.path.rsplit('/').next();
        GuessedFile::stem(path) == GuessedFile::stem(&output.path) || *inode == output.inode && same_name
    };
    Ok(!files.is_empty() && !files.iter().any(is_this))
}
