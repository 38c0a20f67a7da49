//! Keeps the stored diagnoses current.

use fabricwatch_core::verdict::SHORTEST_HANG;
use std::collections::HashMap;

use fabricwatch_core::model::{HOUR, MINUTE, Millis, SECOND, Signal, Span, Time, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_store::{JobKey, LAST_REVIEW, StoredJob};

use super::diagnose::{Findings, compute};
use crate::services::App;

/// When to review a troubled job after its end: first when its last readings are in, last when later jobs are known.
const REVIEWS: [Millis; 5] = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, LAST_REVIEW];
const WHILE_RUNNING: Millis = 30 * SECOND;
/// A job whose traffic stops is seen to be quiet before it can count as hung.
const MAX_REVIEW_DELAY: Millis = SHORTEST_HANG;
/// A review's cost grows with the job's hosts. This pace bounds what healthy running jobs take together.
const TIME_PER_HOST: Millis = 50;
const REVIEWS_PER_TURN: i64 = 20;

/// Running jobs whose last review found nothing, or only a slowdown.
#[derive(Default)]
pub struct HealthyJobs(parking_lot::Mutex<HashMap<JobKey, LastReview>>);

#[derive(Clone, Copy)]
struct LastReview {
    revision: i64,
    time: Time,
    hosts: usize,
    /// When the job will count as hung, if it stays quiet.
    hung_at: Option<Time>,
}

/// Stores a fresh diagnosis for the jobs that changed or have new evidence. Returns how many were due.
pub async fn review(app: &App, healthy: &HealthyJobs) -> anyhow::Result<usize> {
    let now = app.clock.now();
    let new_evidence = app.cache.write().new_evidence.take();
    if let Some(span) = new_evidence {
        mark_jobs(app, span, now).await.inspect_err(|_| app.cache.write().note_evidence(span))?;
    }
    healthy.0.lock().retain(|_, last| now - last.time < MAX_REVIEW_DELAY);
    let pause = healthy.0.lock().values().map(|last| last.hosts as Millis * TIME_PER_HOST).sum();
    let (due, mut passed_over) = (app.store.jobs_to_review(now, REVIEWS_PER_TURN).await?, Vec::new());
    if due.is_empty() {
        return match app.store.index_pending_hosts().await? {
            0 => app.store.release_pending_reviews(now, REVIEWS_PER_TURN).await,
            indexed => Ok(indexed),
        };
    }
    for job in &due {
        if can_skip_review(app, healthy, job, pause, now) {
            passed_over.push((job, Some(now + WHILE_RUNNING)));
        } else if has_outlived_its_readings(app, job).await? {
            passed_over.push((job, None));
        } else {
            review_one(app, healthy, job, now).await?;
        }
    }
    if !passed_over.is_empty() {
        let mut writing = app.store.write().await?;
        for (job, next) in passed_over {
            writing.review_next(job, next).await?;
        }
        writing.commit().await?;
    }
    Ok(due.len())
}

async fn mark_jobs(app: &App, span: Span, now: Time) -> anyhow::Result<()> {
    let from = app.store.read().await?.horizons().await?.minutes.max(span.from);
    let mut writing = app.store.write().await?;
    writing.review_jobs_during(Span::new(from, span.to.max(from)), now).await?;
    writing.commit().await
}

async fn review_one(app: &App, healthy: &HealthyJobs, job: &StoredJob, now: Time) -> anyhow::Result<()> {
    let Findings { diagnosis, account } = compute(app, job, job.job.run.ended.is_some()).await?;
    let is_troubled = is_troubled(job, &diagnosis);
    let next = match job.job.run.ended {
        None => Some(now + WHILE_RUNNING),
        Some(ended) => REVIEWS.map(|after| ended + after).into_iter().find(|next| *next > now && is_troubled),
    };
    let is_news =
        diagnosis.failure_record.is_some() && app.store.failure_record(job.key).await? != diagnosis.failure_record;
    app.store.save_diagnosis(job, &diagnosis, account.filter(|_| is_troubled).as_ref(), now, next).await?;
    if let Some(failure_record) = diagnosis.failure_record.as_ref().filter(|_| is_news && job.job.run.ended.is_some()) {
        app.store.review_related(job, failure_record, now).await?;
    }
    let mut healthy = healthy.0.lock();
    if is_troubled && !diagnosis.is_of_a_slowdown() || job.job.run.ended.is_some() {
        healthy.remove(&job.key);
    } else {
        let (hosts, hung_at) = (job.job.run.nodes.len(), diagnosis.activity.and_then(|activity| activity.hung_at));
        healthy.insert(job.key, LastReview { revision: job.revision, time: now, hosts, hung_at });
    }
    Ok(())
}

/// Whether a healthy running job was reviewed within `pause`, cannot have hung yet, and has no transport errors: it
/// cannot stall without them.
fn can_skip_review(app: &App, healthy: &HealthyJobs, job: &StoredJob, pause: Millis, now: Time) -> bool {
    let is_due = |last: &LastReview| {
        last.revision != job.revision || now - last.time >= pause || last.hung_at.is_some_and(|time| time <= now)
    };
    if healthy.0.lock().get(&job.key).is_none_or(is_due) {
        return false;
    }
    let live = app.cache.read();
    // A stall shows only some minutes after its retries.
    let (fabric, lately) = (live.fabric(now), Span::new(now - 5 * MINUTE, Time(i64::MAX)));
    let hosts = job.job.run.nodes.iter().filter_map(|host| fabric.hosts.resolve(&host));
    let mut rises = hosts.flat_map(|host| live.seen.ports_of(host)).flat_map(|(_, port)| port.rises_in(lately));
    !rises.any(|rise| rise.counter.signal() == Signal::Timeouts || rise.counter.signal().is_failed_request())
}

/// Whether the stored diagnosis was made from counters and events that have since been deleted.
async fn has_outlived_its_readings(app: &App, job: &StoredJob) -> anyhow::Result<bool> {
    let horizon = app.store.read().await?.horizons().await?.readings;
    let Some(ended) = job.job.run.ended.filter(|ended| *ended < horizon) else { return Ok(false) };
    let while_kept = ended + (app.clock.now() - horizon);
    Ok(app.store.diagnosed_at(job.key).await?.is_some_and(|computed| computed < while_kept))
}

fn is_troubled(job: &StoredJob, diagnosis: &Diagnosis) -> bool {
    job.job.run.failed() || diagnosis.verdict != Verdict::NoFaultFound
}
