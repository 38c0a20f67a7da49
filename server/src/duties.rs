//! The server's background tasks. Each is a plain function of the clock; the loops only set how often it runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fabricwatch_core::model::{Millis, SECOND};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::app::App;
use crate::{alerts, jobs, notify};

const LEASE: Millis = 15 * SECOND;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);
/// Counting for metrics slows as jobs accumulate, so pause this many times as long as the last count took.
const COUNTING_SHARE: u32 = 100;

impl App {
    /// Runs the tasks that are due, once. Tests with a manual clock call this after advancing it.
    pub async fn run_due_tasks(&self) -> anyhow::Result<()> {
        self.tokens.refresh(&self.store).await?;
        self.cache.catch_up().await?;
        self.cache.write().evict_old(self.clock.now());
        alerts::evaluate(self).await?;
        alerts::announce(self).await?;
        notify::deliver_due(self).await?;
        while jobs::review(self).await? > 0 {}
        crate::metrics::count(self).await
    }

    pub async fn checkpoint(&self) -> anyhow::Result<()> {
        self.cache.checkpoint().await?;
        self.store.roll_up_flows().await
    }

    /// Deletes data that is past its retention age or over the size limit.
    pub async fn retain(&self) -> anyhow::Result<()> {
        crate::retention::enforce(self).await
    }

    async fn renew_lease(&self, is_leader: &AtomicBool) -> anyhow::Result<()> {
        let now = self.clock.now();
        let outcome = self.store.hold_lease(&self.lease_holder, now, now + LEASE).await;
        let is_held = matches!(outcome, Ok(true));
        if is_held && !is_leader.load(Ordering::Relaxed) {
            // Reset the evaluator: after an outage or a failover, agents need time to reconnect before they count as
            // silent.
            *self.evaluator.lock().await = alerts::Evaluator::new(now);
        }
        if matches!(outcome, Ok(false)) {
            // Another server measures the database now.
            *self.metrics.usage.lock() = None;
        }
        is_leader.store(is_held, Ordering::Relaxed);
        *self.metrics.leased_until.lock() = is_held.then_some(now + LEASE);
        outcome.map(drop)
    }

    /// Starts the background tasks. They run until the returned set is dropped.
    pub fn start_background_tasks(self: &Arc<App>) -> JoinSet<()> {
        let (mut duties, is_leader) = (JoinSet::new(), Arc::new(AtomicBool::new(false)));
        let mut every = |name: &'static str, millis: u64, task: BackgroundTask| {
            duties.spawn(repeat(self.clone(), is_leader.clone(), name, Duration::from_millis(millis), task));
        };
        every("renew the lease", 2000, BackgroundTask::Lease);
        every("follow the journal", 500, BackgroundTask::Follow);
        every("read the tokens", 1000, BackgroundTask::Tokens);
        every("tidy the cache", 60_000, BackgroundTask::Tidy);
        every("count for metrics", 1000, BackgroundTask::Count);
        every("evaluate alerts", 500, BackgroundTask::Alerts);
        every("review diagnoses", 1000, BackgroundTask::Review);
        every("write a checkpoint", 500, BackgroundTask::Checkpoint { last: Instant::now() });
        every("roll up flows", 30_000, BackgroundTask::RollUp);
        // Measuring PostgreSQL's size scans every row, so do it less often.
        every(
            "keep to the retention",
            if self.store.file().is_some() { 30_000 } else { 600_000 },
            BackgroundTask::Retain,
        );
        every("deliver alerts", 500, BackgroundTask::Deliver(notify::DeliveryTasks::default()));
        duties
    }
}

enum BackgroundTask {
    Lease,
    Follow,
    Tokens,
    Tidy,
    Count,
    Deliver(notify::DeliveryTasks),
    Alerts,
    Review,
    RollUp,
    Retain,
    Checkpoint { last: Instant },
}

impl BackgroundTask {
    async fn run(&mut self, app: &Arc<App>, is_leader: &AtomicBool) -> anyhow::Result<()> {
        let now = app.clock.now();
        match self {
            BackgroundTask::Lease => app.renew_lease(is_leader).await?,
            BackgroundTask::Follow => {
                app.cache.keep_in_step().await?;
                app.cache.catch_up().await?;
            }
            BackgroundTask::Tokens => app.tokens.refresh(&app.store).await?,
            BackgroundTask::Tidy => app.cache.write().evict_old(now),
            BackgroundTask::Count => crate::metrics::count(app).await?,
            BackgroundTask::Deliver(tasks) => tasks.start_missing(app).await?,
            _ if app.metrics.leased_until.lock().is_none_or(|until| until < now) => {}
            BackgroundTask::Alerts => {
                alerts::evaluate(app).await?;
                alerts::announce(app).await?;
            }
            BackgroundTask::Review => while jobs::review(app).await? > 0 && app.clock.now() - now < LEASE / 3 {},
            BackgroundTask::RollUp => app.store.roll_up_flows().await?,
            BackgroundTask::Retain => app.retain().await?,
            BackgroundTask::Checkpoint { last } => {
                if last.elapsed() >= CHECKPOINT_INTERVAL || app.cache.read().needs_checkpoint() {
                    app.checkpoint().await?;
                    *last = Instant::now();
                }
            }
        }
        Ok(())
    }

    fn wakes_on<'a>(&self, app: &'a App) -> Option<&'a Notify> {
        match self {
            BackgroundTask::Follow => Some(&app.committed),
            BackgroundTask::Deliver(_) => Some(&app.enqueued),
            _ => None,
        }
    }
}

async fn repeat(
    app: Arc<App>,
    is_leader: Arc<AtomicBool>,
    name: &'static str,
    pause: Duration,
    mut task: BackgroundTask,
) {
    // Create the counter now: Prometheus's `increase` would miss the first failure if the series began with it.
    let (failures, mut was_failing) = (app.metrics.failures.with_label_values(&[name]), false);
    loop {
        let began = Instant::now();
        let outcome = task.run(&app, &is_leader).await;
        let pause = match task {
            BackgroundTask::Count => (began.elapsed() * COUNTING_SHARE).clamp(pause, 15 * pause),
            _ => pause,
        };
        if let Err(error) = &outcome {
            failures.inc();
            if !crate::store::note_full_disk(error) && !was_failing {
                tracing::error!("cannot {name}: {error:#}");
            }
        }
        was_failing = outcome.is_err();
        match task.wakes_on(&app) {
            Some(signal) => _ = tokio::time::timeout(pause, signal.notified()).await,
            None => sleep(pause).await,
        }
    }
}
