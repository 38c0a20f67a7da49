//! Keeps the stored diagnoses current. Every server takes batches of jobs from the queue in the database.

use fabricwatch_core::model::Activity;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use fabricwatch_core::model::{FailureRecord, HOUR, MINUTE, Millis, SECOND, Span, Time, Verdict};
use fabricwatch_core::verdict::{AGENTS_TURN_WITHIN, Diagnosis, SHORTEST_HANG};
use fabricwatch_store::{ClaimedJob, JobInputs, LAST_REVIEW, Review, Schedule, StoredJob, Urgency};

use super::diagnose::{Findings, compute};
use super::sources::{Sources, wait};
use super::urgency::{NEWS_WITHIN, is_retrying, rank_changed};
use crate::services::App;

/// When to review a troubled job after its end: first when its last readings are in, last when later jobs are known.
const REVIEWS: [Millis; 5] = [FIRST_REVIEW, 10 * MINUTE, ALL_EVIDENCE_IN, 6 * HOUR, LAST_REVIEW];
pub(super) const FIRST_REVIEW: Millis = MINUTE;
/// Later reviews are only for a diagnosis that reads other jobs. Evidence that comes later asks for its own.
const ALL_EVIDENCE_IN: Millis = HOUR;
const WHILE_RUNNING: Millis = 30 * SECOND;
/// A job whose traffic stops is seen to be quiet before it can count as hung.
const MAX_REVIEW_DELAY: Millis = SHORTEST_HANG;
/// A review's cost grows with the job's hosts. This pace bounds what healthy running jobs take together.
const TIME_PER_HOST: Millis = 50;
/// A job on so few hosts is diagnosed as fast as its stored account is read, for as long as its readings are whole.
const FEW_HOSTS: usize = 16;

/// How soon a job is reviewed again if the series store was away.
const WITHOUT_TRAFFIC: Millis = 10 * MINUTE;

/// A server that is frozen or killed loses its jobs to the others after this.
const CLAIM: Millis = 15 * SECOND;
const RENEW_CLAIM_EVERY: Duration = Duration::from_secs(5);
/// A batch gives back the jobs that it has not begun by then.
const BATCH_TIME: Duration = Duration::from_millis(500);
const BATCH_SIZES: (usize, usize) = (32, 2048);
/// The jobs whose logs and traffic are loaded together.
const GROUP_SIZE: usize = 128;
const GROUP_LOG_BYTES: u64 = 4 << 20;
const PENDING_AT_ONCE: i64 = 20;

/// Each server runs one of each, so that no review that cannot alert holds up one that can.
#[derive(Clone, Copy, PartialEq)]
pub enum Reviewer {
    /// It takes only jobs that could alert, the newest first.
    Urgent,
    /// It takes whichever jobs are most overdue for their urgency, so that none waits for ever.
    General,
}

impl Reviewer {
    fn choose(self, due: &[(Urgency, Time)]) -> Option<Urgency> {
        let patience = |urgency| match urgency {
            Urgency::Suspect => 0,
            Urgency::Parallel => 5 * SECOND,
            Urgency::Running => 30 * SECOND,
            Urgency::Failed => MINUTE,
            Urgency::Routine => 10 * MINUTE,
        };
        match self {
            Reviewer::Urgent => {
                due.iter().map(|(urgency, _)| *urgency).min().filter(|urgency| *urgency <= Urgency::Parallel)
            }
            Reviewer::General => {
                due.iter().min_by_key(|(urgency, since)| *since + patience(*urgency)).map(|(urgency, _)| *urgency)
            }
        }
    }
}

/// Reviews the jobs that are due. Those that come due meanwhile may wait for the next call, so that a stream of jobs
/// makes a few large batches. One whose review fails is tried again when its claim ends, and holds up no other.
pub async fn review(app: &Arc<App>, reviewer: Reviewer) -> anyhow::Result<()> {
    let (mut size, mut outcome, mut began) = (BATCH_SIZES.0, Ok(()), app.clock.now());
    loop {
        let (mut queue, own) = (app.store.review_queue(app.clock.now()).await?, app.clone());
        if queue.has_changed_jobs {
            let has_more = tokio::task::spawn_blocking(move || rank_changed(&own)).await??;
            queue = app.store.review_queue(app.clock.now()).await?;
            // An urgent job may be among those that are not ranked yet.
            if reviewer == Reviewer::Urgent && has_more && reviewer.choose(&queue.due) != Some(Urgency::Suspect) {
                continue;
            }
        }
        let now = app.clock.now();
        let waited = Vec::from_iter(queue.due.iter().copied().filter(|(_, since)| *since <= began));
        let jobs = match reviewer.choose(&waited).and(reviewer.choose(&queue.due)) {
            Some(urgency) => {
                app.store
                    .claim_reviews(urgency, reviewer == Reviewer::Urgent, size, Span::new(now, now + CLAIM))
                    .await?
            }
            None if reviewer == Reviewer::General && queue.due.is_empty() && do_idle_work(app).await? => {
                began = app.clock.now();
                continue;
            }
            None => Vec::new(),
        };
        if jobs.is_empty() {
            return outcome;
        }
        let (done, failure) = review_claimed(app, jobs.into(), reviewer).await?;
        (size, outcome) = ((2 * done).clamp(BATCH_SIZES.0, BATCH_SIZES.1), outcome.and(failure));
    }
}

/// As [`Batch::run`]. It renews the claims meanwhile, or reviewers would take a very large job from each other for ever.
async fn review_claimed(
    app: &Arc<App>,
    jobs: Arc<[ClaimedJob]>,
    reviewer: Reviewer,
) -> anyhow::Result<(usize, anyhow::Result<()>)> {
    let (own_app, own_jobs) = (app.clone(), jobs.clone());
    let mut batch = tokio::task::spawn_blocking(move || Batch::run(&own_app, &own_jobs, reviewer));
    loop {
        if let Ok(outcome) = tokio::time::timeout(RENEW_CLAIM_EVERY, &mut batch).await {
            return outcome?;
        }
        // Ignore a failure: a claim that expires costs only a second review.
        _ = app.store.extend_claims(&jobs, app.clock.now() + CLAIM).await;
    }
}

/// Returns whether there was any.
async fn do_idle_work(app: &App) -> anyhow::Result<bool> {
    Ok(app.store.index_pending_hosts().await? > 0
        || app.store.release_pending_reviews(app.clock.now(), PENDING_AT_ONCE).await? > 0)
}

struct Batch<'a> {
    sources: Sources<'a>,
    /// How long a healthy running job may go without a review.
    pause: Millis,
    unsaved: Vec<Review>,
    /// The unsaved failures that are new to other jobs' diagnoses.
    new_failures: Vec<(&'a StoredJob, FailureRecord)>,
    /// One of the unsaved jobs is new to the history of others.
    changes_history: bool,
}

impl<'a> Batch<'a> {
    /// Returns how many jobs it got through, and the first error of one.
    fn run(
        app: &'a Arc<App>,
        jobs: &'a [ClaimedJob],
        reviewer: Reviewer,
    ) -> anyhow::Result<(usize, anyhow::Result<()>)> {
        let has_healthy = jobs.iter().any(|job| job.schedule.healthy.is_some());
        let pause = if has_healthy { wait(app.store.healthy_hosts())? * TIME_PER_HOST } else { 0 };
        let sources = Sources::new(app, jobs.len())?;
        let mut batch = Batch { sources, pause, unsaved: Vec::new(), new_failures: Vec::new(), changes_history: false };
        let mut jobs = Vec::from_iter(jobs);
        // Jobs that end together share the most. The urgent reviewer takes the newest first, in case time runs out.
        jobs.sort_by_key(|job| job.stored.job.run.ended);
        if reviewer == Reviewer::Urgent && jobs.len() >= BATCH_SIZES.0 {
            jobs.reverse();
        }
        let (skipped, due): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| batch.can_skip(job));
        let (later, mut rest) = (Some(batch.sources.now + WHILE_RUNNING), &due[..]);
        batch.unsaved.extend(skipped.iter().map(|job| Review::skipped(job, Schedule { at: later, ..job.schedule })));
        let (began, mut outcome) = (Instant::now(), Ok(()));
        'batch: while !rest.is_empty() {
            let group = &rest[..group_length(rest)];
            batch.sources.expect(group.iter().map(|job| &job.stored.job.run));
            let inputs = wait(app.store.job_inputs(&Vec::from_iter(group.iter().map(|job| job.stored.key))))?;
            for (job, inputs) in group.iter().zip(inputs) {
                let reviewed = catch_unwind(AssertUnwindSafe(|| batch.review(job, inputs)));
                let reviewed = reviewed.unwrap_or_else(|_| Err(anyhow!("its diagnosis panicked")));
                outcome = outcome.and(reviewed.with_context(|| format!("job {:?}", job.stored.job.id)));
                rest = &rest[1..];
                if began.elapsed() >= BATCH_TIME {
                    break 'batch;
                }
            }
        }
        batch.unsaved.extend(rest.iter().map(|job| Review::skipped(job, job.schedule)));
        batch.save().map(|()| (skipped.len() + due.len() - rest.len(), outcome))
    }

    /// Whether a healthy running job was reviewed within the pause, cannot have hung yet, and has no transport errors.
    fn can_skip(&self, job: &ClaimedJob) -> bool {
        let now = self.sources.now;
        let is_fresh = |healthy: Span| (0..self.pause).contains(&(now - healthy.from)) && now < healthy.to;
        job.schedule.healthy.is_some_and(is_fresh) && !is_retrying(&self.sources.app.cache.read(), &job.stored, now)
    }

    /// Whether the stored diagnosis was made from counters and events that have since been deleted.
    fn has_outlived_its_readings(&self, job: &StoredJob, inputs: &JobInputs) -> bool {
        let horizon = self.sources.horizons.readings;
        let while_kept =
            job.job.run.ended.filter(|ended| *ended < horizon).map(|ended| ended + (self.sources.now - horizon));
        while_kept.zip(inputs.last.as_ref()).is_some_and(|(while_kept, last)| last.computed < while_kept)
    }

    fn review(&mut self, job: &'a ClaimedJob, inputs: JobInputs) -> anyhow::Result<()> {
        let (stored, run, now) = (&job.stored, &job.stored.job.run, self.sources.now);
        if self.has_outlived_its_readings(stored, &inputs) {
            self.unsaved.push(Review::skipped(job, Schedule { at: None, is_news: false, ..job.schedule }));
            return Ok(());
        }
        let last_activity = inputs.last.as_ref().and_then(|last| last.activity.as_ref());
        let was_stuck = run.ended.is_none() && last_activity.is_some_and(Activity::is_stalled_or_hung);
        let last_record = inputs.last.as_ref().and_then(|last| last.failure_record.clone());
        let is_costly = run.nodes.len() > FEW_HOSTS || super::views::is_large(self.sources.app, stored);
        let wants_account = run.ended.is_some_and(|ended| is_costly || now - ended >= ALL_EVIDENCE_IN);
        self.sources.has_read_history = false;
        let mut findings = compute(&mut self.sources, stored, inputs, wants_account)?;
        // Its history must have the failures before it, as it would if each were saved at once.
        if self.sources.has_read_history && self.changes_history {
            self.save()?;
            let inputs = wait(self.sources.app.store.job_inputs(&[stored.key]))?.remove(0);
            findings = compute(&mut self.sources, stored, inputs, wants_account)?;
        }
        let Findings { diagnosis, account } = findings;
        let lacks_traffic = self.sources.missing_traffic().is_some();
        // Only traffic could show that the job is moving again.
        if was_stuck && lacks_traffic && !diagnosis.activity.as_ref().is_some_and(Activity::is_stalled_or_hung) {
            self.unsaved.push(Review::skipped(job, Schedule { at: Some(now + WHILE_RUNNING), ..job.schedule }));
            return Ok(());
        }
        let is_troubled = run.failed() || diagnosis.verdict != Verdict::NoFaultFound;
        // A file that is still written to can hold a failure of long ago.
        let is_old = |ended: Time| diagnosis.cause_span.is_none_or(|cause| ended - cause.to > NEWS_WITHIN);
        let may_alert =
            job.schedule.is_news && !(stored.job.is_unreported_by_scheduler() && run.ended.is_some_and(is_old));
        let (mut next, account) =
            (self.next_review(job, &diagnosis, is_troubled), account.as_ref().filter(|_| is_troubled));
        if self.sources.app.cache.series_fault().is_some() && run.ended.is_some_and(|ended| now - ended < LAST_REVIEW) {
            next.at = Some(next.at.into_iter().fold(now + WITHOUT_TRAFFIC, Time::min));
        }
        self.unsaved.push(Review::of(job, (&diagnosis, account), now, may_alert, next)?);
        if run.ended.is_some() && diagnosis.failure_record != last_record {
            self.changes_history = true;
            self.new_failures.extend(diagnosis.failure_record.map(|record| (stored, record)));
        }
        // The next diagnosis is likely to read history too.
        if self.sources.has_read_history { self.save() } else { Ok(()) }
    }

    fn next_review(&self, job: &ClaimedJob, diagnosis: &Diagnosis, is_troubled: bool) -> Schedule {
        let (run, now) = (&job.stored.job.run, self.sources.now);
        let Some(ended) = run.ended else {
            let is_healthy = !is_troubled || diagnosis.is_of_a_slowdown();
            let hung_at = diagnosis.activity.as_ref().and_then(|activity| activity.hung_at);
            let until = hung_at.into_iter().fold(now + MAX_REVIEW_DELAY, Time::min);
            let urgency = if is_healthy && run.nodes.len() <= 1 { Urgency::Routine } else { Urgency::Running };
            return Schedule {
                at: Some(now + WHILE_RUNNING),
                urgency,
                is_news: false,
                healthy: is_healthy.then(|| Span::new(now, until)),
            };
        };
        let is_needed = |after: &Millis| is_troubled && (*after <= ALL_EVIDENCE_IN || self.sources.has_read_history);
        let at = REVIEWS.into_iter().filter(is_needed).map(|after| ended + after).find(|at| *at > now);
        // While a server is lost, the silence of an agent takes longer to count against its host.
        let is_too_early = now - ended < AGENTS_TURN_WITHIN && !self.sources.servers_lost_at.is_empty();
        let at = at.map(|at| if is_too_early { at.min(now + WHILE_RUNNING) } else { at });
        let is_news = job.schedule.is_news && at.is_some_and(|at| at - ended <= NEWS_WITHIN);
        Schedule { at, urgency: if is_news { job.schedule.urgency } else { Urgency::Routine }, is_news, healthy: None }
    }

    fn save(&mut self) -> anyhow::Result<()> {
        let store = &self.sources.app.store;
        wait(store.save_reviews(std::mem::take(&mut self.unsaved)))?;
        self.changes_history = false;
        self.new_failures
            .drain(..)
            .try_for_each(|(job, record)| wait(store.review_related(job, &record, self.sources.now)))
    }
}

/// How many of `jobs` are loaded together with the first.
fn group_length(jobs: &[&ClaimedJob]) -> usize {
    let before = jobs.iter().scan(0, |bytes, job| Some(std::mem::replace(bytes, *bytes + job.stored.log_bytes_kept)));
    before.take(GROUP_SIZE).take_while(|bytes| *bytes < GROUP_LOG_BYTES).count()
}
