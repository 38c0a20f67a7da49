//! What a server does by itself. Each duty is a plain function of the clock; the loops only say how often.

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
/// Counting grows with the number of jobs, and may take one part in this many of the time.
const COUNTING_SHARE: u32 = 100;

impl App {
    /// Does every duty that is due, once. With a manual clock, this is how time takes effect.
    pub async fn settle(&self) -> anyhow::Result<()> {
        self.tokens.refresh(&self.store).await?;
        self.cache.catch_up().await?;
        self.cache.write().forget_the_old(self.clock.now());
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

    /// Deletes what is past its age, or does not fit.
    pub async fn retain(&self) -> anyhow::Result<()> {
        crate::retention::enforce(self).await
    }

    async fn renew_lease(&self, is_leader: &AtomicBool) -> anyhow::Result<()> {
        let now = self.clock.now();
        let outcome = self.store.hold_lease(&self.lease_holder, now, now + LEASE).await;
        let is_held = matches!(outcome, Ok(true));
        if is_held && !is_leader.load(Ordering::Relaxed) {
            // Agents need time to come back after an outage or another server's death, and are not silent meanwhile.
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

    /// Runs until the set is dropped.
    pub fn start_duties(self: &Arc<App>) -> JoinSet<()> {
        let (mut duties, is_leader) = (JoinSet::new(), Arc::new(AtomicBool::new(false)));
        let mut every = |name: &'static str, millis: u64, duty: Duty| {
            duties.spawn(repeat(self.clone(), is_leader.clone(), name, Duration::from_millis(millis), duty));
        };
        every("renew the lease", 2000, Duty::Lease);
        every("follow the journal", 500, Duty::Follow);
        every("read the tokens", 1000, Duty::Tokens);
        every("tidy the cache", 60_000, Duty::Tidy);
        every("count for metrics", 1000, Duty::Count);
        every("evaluate alerts", 500, Duty::Alerts);
        every("review diagnoses", 1000, Duty::Review);
        every("write a checkpoint", 500, Duty::Checkpoint { last: Instant::now() });
        every("roll up flows", 30_000, Duty::RollUp);
        // PostgreSQL is weighed row by row.
        every("keep to the retention", if self.store.file().is_some() { 30_000 } else { 600_000 }, Duty::Retain);
        every("deliver alerts", 500, Duty::Deliver(notify::Couriers::default()));
        duties
    }
}

enum Duty {
    Lease,
    Follow,
    Tokens,
    Tidy,
    Count,
    Deliver(notify::Couriers),
    Alerts,
    Review,
    RollUp,
    Retain,
    Checkpoint { last: Instant },
}

impl Duty {
    async fn run(&mut self, app: &Arc<App>, is_leader: &AtomicBool) -> anyhow::Result<()> {
        let now = app.clock.now();
        match self {
            Duty::Lease => app.renew_lease(is_leader).await?,
            Duty::Follow => {
                app.cache.keep_in_step().await?;
                app.cache.catch_up().await?;
            }
            Duty::Tokens => app.tokens.refresh(&app.store).await?,
            Duty::Tidy => app.cache.write().forget_the_old(now),
            Duty::Count => crate::metrics::count(app).await?,
            Duty::Deliver(couriers) => couriers.muster(app).await?,
            _ if app.metrics.leased_until.lock().is_none_or(|until| until < now) => {}
            Duty::Alerts => {
                alerts::evaluate(app).await?;
                alerts::announce(app).await?;
            }
            Duty::Review => while jobs::review(app).await? > 0 && app.clock.now() - now < LEASE / 3 {},
            Duty::RollUp => app.store.roll_up_flows().await?,
            Duty::Retain => app.retain().await?,
            Duty::Checkpoint { last } => {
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
            Duty::Follow => Some(&app.committed),
            Duty::Deliver(_) => Some(&app.enqueued),
            _ => None,
        }
    }
}

async fn repeat(app: Arc<App>, is_leader: Arc<AtomicBool>, name: &'static str, pause: Duration, mut duty: Duty) {
    // A counter that begins at its first failure would hide that one from `increase`.
    let (failures, mut was_failing) = (app.metrics.failures.with_label_values(&[name]), false);
    loop {
        let began = Instant::now();
        let outcome = duty.run(&app, &is_leader).await;
        let pause = match duty {
            Duty::Count => (began.elapsed() * COUNTING_SHARE).clamp(pause, 15 * pause),
            _ => pause,
        };
        if let Err(error) = &outcome {
            failures.inc();
            if !crate::store::note_full_disk(error) && !was_failing {
                tracing::error!("cannot {name}: {error:#}");
            }
        }
        was_failing = outcome.is_err();
        match duty.wakes_on(&app) {
            Some(signal) => _ = tokio::time::timeout(pause, signal.notified()).await,
            None => sleep(pause).await,
        }
    }
}
