//! One running server: its services, and the background tasks that drive them.

pub mod reload;
mod tasks;

use crate::services::cables::Assessor;
use std::ops::Deref;
use std::sync::Arc;

use fabricwatch_core::model::{Millis, SECOND};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::platform::Clock;
use crate::platform::secrets::random_secret;
use crate::services::App;
use crate::services::alerts::Evaluator;

use crate::services::notify::DeliveryTasks;
use crate::settings::Settings;

const LEASE: Millis = 15 * SECOND;

/// The services, with what the background tasks keep between their runs.
pub struct Instance {
    app: Arc<App>,
    lease_holder: String,

    evaluator: Mutex<Evaluator>,
    assessor: Mutex<Assessor>,
    kubernetes: Mutex<crate::services::kubernetes::Follower>,
    replaced_hosts: Mutex<crate::services::replaced::LastRound>,
    deliveries: Mutex<DeliveryTasks>,
    next_checkpoint: Mutex<Instant>,
}

impl Deref for Instance {
    type Target = Arc<App>;

    fn deref(&self) -> &Arc<App> {
        &self.app
    }
}

impl Instance {
    pub async fn open(settings: Settings, clock: Clock) -> anyhow::Result<Arc<Instance>> {
        let app = App::open(settings, clock).await?;
        // A claim that cannot be ended, as on a full disk, expires.
        if app.store.file().is_some() {
            _ = app.store.end_claims().await;
        }
        Ok(Arc::new(Instance {
            // One machine owns a SQLite file, so a restarted server need not wait for its old lease to run out.
            lease_holder: if app.store.file().is_some() { "this machine".into() } else { random_secret()? },

            evaluator: Evaluator::new(app.clock.now()).into(),
            assessor: Mutex::default(),
            kubernetes: Mutex::default(),
            replaced_hosts: Mutex::default(),
            deliveries: Mutex::default(),
            next_checkpoint: (Instant::now() + tasks::CHECKPOINT_INTERVAL).into(),
            app,
        }))
    }

    /// Lets another server take over at once, and closes the database.
    pub(crate) async fn close(&self) {
        _ = self.store.release_lease(&self.lease_holder).await;
        self.store.close().await;
        if let Err(error) = tasks::send_series(self).await {
            tracing::warn!("the last traffic did not reach the series store: {error:#}");
        }
    }

    /// With a manual clock no lease is taken, and the one server is its holder.
    fn holds_lease(&self) -> bool {
        matches!(self.clock, Clock::Manual(_)) || self.metrics.holds_lease(self.clock.now())
    }

    async fn renew_lease(&self) -> anyhow::Result<()> {
        let now = self.clock.now();
        let outcome = self.store.hold_lease(&self.lease_holder, now, now + LEASE).await;
        let is_held = matches!(outcome, Ok(true));
        if is_held && self.metrics.leased_until.lock().is_none() {
            // Agents need time to reconnect after an outage or another server's death, and do not count as silent yet.
            *self.evaluator.lock().await = Evaluator::new(now);
        }
        if matches!(outcome, Ok(false)) {
            // Another server measures the database now, and watches Kubernetes.
            *self.metrics.usage.lock() = None;
            self.kubernetes.try_lock().into_iter().for_each(|mut follower| *follower = Default::default());
        }

        *self.metrics.leased_until.lock() = is_held.then_some(now + LEASE);
        outcome?;
        self.store.note_running(&self.lease_holder, now).await
    }
}
