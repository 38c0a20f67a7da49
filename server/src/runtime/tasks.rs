//! The one table of background tasks. A server runs each in a loop, and tests run the same rows once.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::Instance;
use crate::services::jobs::Reviewer;
use crate::services::{alerts, cables, jobs, replaced, retention, retired};

pub(super) const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);
/// A task that grows with the site may take one part in this many of the time.
const TIME_SHARE: u32 = 100;

struct Task {
    /// The `duty` label of `fabricwatch_duty_failures_total`.
    name: &'static str,
    group: Group,
    /// Only the holder of the lease runs it.
    needs_lease: bool,
    /// The pause after a run that took the given time.
    pause: fn(&Instance, Duration) -> Duration,
    /// What ends the pause early.
    wakes_on: Option<fn(&Instance) -> &Notify>,
    run: fn(&Instance) -> BoxFuture<'_, anyhow::Result<()>>,
}

/// The tasks that a test with a manual clock runs together.
#[derive(Clone, Copy, PartialEq)]
enum Group {
    Lease,
    Routine,
    Checkpoint,
    Retention,
}

static TASKS: &[Task] = &[
    Task {
        name: "renew the lease",
        group: Group::Lease,
        needs_lease: false,
        pause: |_, _| Duration::from_secs(2),
        wakes_on: None,
        run: |server| Box::pin(server.renew_lease()),
    },
    Task {
        name: "read the tokens",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_secs(1),
        wakes_on: None,
        run: |server| Box::pin(server.tokens.refresh(&server.store)),
    },
    Task {
        name: "follow the journal",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_millis(500),
        wakes_on: Some(|server| &server.cache.committed),
        run: |server| Box::pin(follow_journal(server)),
    },
    Task {
        name: "send to the series store",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_secs(1),
        wakes_on: None,
        run: |server| Box::pin(send_series(server)),
    },
    Task {
        name: "read back from the series store",
        group: Group::Retention,
        needs_lease: false,
        pause: |_, _| Duration::from_secs(10),
        wakes_on: None,
        run: |server| Box::pin(read_back_series(server)),
    },
    Task {
        name: "rebuild a large fabric",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, took| (took * 4).max(Duration::from_secs(2)),
        wakes_on: None,
        run: |server| Box::pin(server.cache.rebuild_large_fabric()),
    },
    Task {
        name: "tidy the cache",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_secs(60),
        wakes_on: None,
        run: |server| Box::pin(tidy_cache(server)),
    },
    Task {
        name: "follow replaced hosts",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, took| (took * 20).clamp(Duration::from_secs(2), Duration::from_secs(60)),
        wakes_on: None,
        run: |server| {
            Box::pin(async {
                replaced::follow(server, &mut *server.replaced_hosts.lock().await, server.holds_lease()).await
            })
        },
    },
    Task {
        name: "follow what is retired",
        group: Group::Routine,
        needs_lease: true,
        pause: |_, took| (took * TIME_SHARE).max(Duration::from_secs(2)),
        wakes_on: None,
        run: |server| Box::pin(retired::follow_retirements(server)),
    },
    Task {
        name: "judge the cables",
        group: Group::Routine,
        needs_lease: true,
        pause: |_, took| (took * TIME_SHARE).clamp(Duration::from_secs(2), Duration::from_secs(60)),
        wakes_on: None,
        run: |server| Box::pin(async { cables::assess(server, &mut *server.assessor.lock().await).await }),
    },
    Task {
        name: "evaluate alerts",
        group: Group::Routine,
        needs_lease: true,
        pause: |_, _| Duration::from_millis(500),
        wakes_on: None,
        run: |server| Box::pin(evaluate_alerts(server)),
    },
    Task {
        name: "plan drains",
        group: Group::Routine,
        needs_lease: true,
        pause: |_, took| (took * TIME_SHARE).clamp(Duration::from_secs(2), Duration::from_secs(30)),
        wakes_on: None,
        run: |server| Box::pin(crate::services::fence::review(server)),
    },
    Task {
        name: "deliver alerts",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_millis(500),
        wakes_on: Some(|server| &server.enqueued),
        run: |server| Box::pin(async { server.deliveries.lock().await.start_missing(server).await }),
    },
    Task {
        name: "follow Kubernetes",
        group: Group::Routine,
        needs_lease: true,
        pause: |_, took| took.max(Duration::from_millis(500)),
        wakes_on: None,
        run: |server| Box::pin(async { server.kubernetes.lock().await.turn(server).await }),
    },
    Task {
        name: "write Kubernetes Events",
        group: Group::Routine,
        needs_lease: true,
        pause: |_, _| Duration::from_secs(3),
        wakes_on: None,
        run: |server| Box::pin(crate::services::kubernetes::announce(server)),
    },
    Task {
        name: "note that a server runs",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_secs(31),
        wakes_on: None,
        run: |server| Box::pin(jobs::note_uptime(server)),
    },
    Task {
        name: "follow new evidence",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_secs(1),
        wakes_on: None,
        run: |server| Box::pin(jobs::follow_evidence(server, server.holds_lease())),
    },
    Task {
        name: "review urgent diagnoses",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_millis(500),
        wakes_on: None,
        run: |server| Box::pin(jobs::review(server, Reviewer::Urgent)),
    },
    Task {
        name: "review diagnoses",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, _| Duration::from_secs(1),
        wakes_on: None,
        run: |server| Box::pin(jobs::review(server, Reviewer::General)),
    },
    Task {
        name: "count for metrics",
        group: Group::Routine,
        needs_lease: false,
        pause: |_, took| (took * TIME_SHARE).clamp(Duration::from_secs(1), Duration::from_secs(15)),
        wakes_on: None,
        run: |server| Box::pin(server.metrics.count_stored(&server.cache)),
    },
    Task {
        name: "write a checkpoint",
        group: Group::Checkpoint,
        needs_lease: true,
        pause: |_, _| Duration::from_millis(500),
        wakes_on: None,
        run: |server| Box::pin(write_checkpoint(server)),
    },
    Task {
        name: "roll up flows",
        group: Group::Checkpoint,
        needs_lease: true,
        pause: |_, _| Duration::from_secs(30),
        wakes_on: None,
        run: |server| Box::pin(server.store.roll_up_flows()),
    },
    Task {
        name: "keep to the retention",
        group: Group::Retention,
        needs_lease: true,
        // PostgreSQL's size is summed row by row, which is slow.
        pause: |server, _| Duration::from_secs(if server.store.file().is_some() { 30 } else { 600 }),
        wakes_on: None,
        run: |server| Box::pin(retention::enforce(server)),
    },
];

async fn follow_journal(server: &Instance) -> anyhow::Result<()> {
    server.cache.keep_in_step().await?;
    server.cache.catch_up().await
}

pub(super) async fn send_series(server: &Instance) -> anyhow::Result<()> {
    let Some(series) = &server.cache.series else { return Ok(()) };
    series.store.send().await
}

async fn read_back_series(server: &Instance) -> anyhow::Result<()> {
    if let Some(series) = &server.cache.series {
        series.store.read_back(server.clock.now()).await;
    }
    Ok(())
}

async fn tidy_cache(server: &Instance) -> anyhow::Result<()> {
    server.cache.series.iter().for_each(|series| series.forget_old(server.clock.now()));
    server.cache.write().evict_old(server.clock.now());
    server.job_views.forget_old(server.clock.now());
    Ok(())
}

async fn evaluate_alerts(server: &Instance) -> anyhow::Result<()> {
    alerts::evaluate(server, &mut *server.evaluator.lock().await).await?;
    alerts::announce(server).await
}

async fn write_checkpoint(server: &Instance) -> anyhow::Result<()> {
    let mut next = server.next_checkpoint.lock().await;
    if Instant::now() >= *next || server.cache.read().needs_checkpoint() {
        server.cache.checkpoint().await?;
        *next = Instant::now() + CHECKPOINT_INTERVAL;
    }
    Ok(())
}

impl Instance {
    /// Runs every task until the set is dropped.
    pub fn start_background_tasks(self: &Arc<Instance>) -> JoinSet<()> {
        TASKS.iter().map(|task| repeat(self.clone(), task)).collect()
    }

    /// Runs the routine tasks once, as the holder of the lease. With a manual clock, this is how time takes effect.
    pub async fn run_due_tasks(&self) -> anyhow::Result<()> {
        self.run_once(Group::Routine).await
    }

    /// Runs one task alone.
    pub async fn run_task(&self, name: &str) -> anyhow::Result<()> {
        (TASKS.iter().find(|task| task.name == name).context("there is no such task")?.run)(self).await
    }

    /// Writes a checkpoint now, and rolls it up.
    pub async fn checkpoint(&self) -> anyhow::Result<()> {
        *self.next_checkpoint.lock().await = Instant::now();
        self.run_once(Group::Checkpoint).await
    }

    /// Deletes what is past its age, or does not fit.
    pub async fn retain(&self) -> anyhow::Result<()> {
        self.run_once(Group::Retention).await
    }

    async fn run_once(&self, group: Group) -> anyhow::Result<()> {
        for task in TASKS.iter().filter(|task| task.group == group) {
            (task.run)(self).await?;
            self.deliveries.lock().await.finish().await?;
        }
        Ok(())
    }
}

async fn repeat(server: Arc<Instance>, task: &'static Task) {
    // Create the counter at zero, or `increase` would miss its first failure.
    let (failures, mut was_failing) = (server.metrics.failures.with_label_values(&[task.name]), false);
    loop {
        let began = Instant::now();
        let outcome = if task.needs_lease && !server.metrics.holds_lease(server.clock.now()) {
            Ok(())
        } else {
            (task.run)(&server).await
        };
        if let Err(error) = &outcome {
            failures.inc();
            if !fabricwatch_store::note_full_disk(error) && !was_failing {
                tracing::error!("cannot {}: {error:#}", task.name);
            }
        }
        was_failing = outcome.is_err();
        let pause = (task.pause)(&server, began.elapsed());
        match task.wakes_on {
            Some(signal) => _ = timeout(pause, signal(&server).notified()).await,
            None => sleep(pause).await,
        }
    }
}
