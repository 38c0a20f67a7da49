//! The windows of diagnoses. Loading one and building its fabric take as long as the site is large, so the jobs that
//! are diagnosed together share them.

use std::sync::Arc;

use fabricwatch_core::model::{HOUR, MINUTE, Millis, Span, Time};
use fabricwatch_core::telemetry::Observations;

use super::{FabricWindow, replaced, with_aftermath};
use crate::state::Cache;

/// A window that is older than the cache's recent memory is widened to whole steps, shared or not.
const STEP: Millis = 10 * MINUTE;

pub struct SharedWindows {
    now: Time,
    recent: (Time, Arc<Observations>),
    /// The last older window that was loaded.
    older: Option<(Span, Arc<Observations>)>,
    present: Option<FabricWindow>,
    /// The last fabric that was built, with the times for which it holds.
    past: Option<(Span, FabricWindow)>,
    has_many_users: bool,
}

impl SharedWindows {
    /// They show all that was committed before the call.
    pub async fn new(cache: &Cache, now: Time, has_many_users: bool) -> anyhow::Result<SharedWindows> {
        cache.catch_up().await?;
        let live = cache.read();
        let recent = (live.horizon, live.seen.clone());
        Ok(SharedWindows { now, recent, older: None, present: None, past: None, has_many_users })
    }

    /// Loads a window with its processes, on the cabling and routes of `time`. Links lost later in the window are
    /// marked.
    pub async fn load(&mut self, cache: &Arc<Cache>, window: Span, time: Time) -> anyhow::Result<FabricWindow> {
        let seen = self.observations(cache, window).await?;
        if time >= self.now && Arc::ptr_eq(&seen, &self.recent.1) {
            let present = || FabricWindow { fabric: cache.read().fabric(self.now), seen };
            return Ok(self.present.get_or_insert_with(present).clone());
        }
        if time < window.to || !self.has_many_users {
            return FabricWindow::build(cache, seen, window, time).await;
        }
        if let Some((_, built)) =
            self.past.as_ref().filter(|(steady, it)| steady.contains(time) && Arc::ptr_eq(&it.seen, &seen))
        {
            return Ok(built.clone());
        }
        let built = FabricWindow::build(cache, seen, window, time).await?;
        let limit = Span::at(time).widened(HOUR, HOUR).intersection(built.fabric.steady_around(&built.seen, time));
        self.past = Some((cache.store.unchanged_around(time, limit.unwrap_or(Span::at(time))).await?, built.clone()));
        Ok(built)
    }

    async fn observations(&mut self, cache: &Arc<Cache>, window: Span) -> anyhow::Result<Arc<Observations>> {
        if window.from >= self.recent.0 {
            return Ok(self.recent.1.clone());
        }
        let window = Span::new(window.from.floor(STEP), window.to.floor(STEP) + STEP);
        if let Some((_, seen)) = self.older.as_ref().filter(|(loaded, _)| *loaded == window) {
            return Ok(seen.clone());
        }
        Ok(self.older.insert((window, Arc::new(with_processes(cache, window).await?))).1.clone())
    }
}

pub(super) async fn with_processes(cache: &Arc<Cache>, window: Span) -> anyhow::Result<Observations> {
    let mut seen = replaced::older_with(cache, window, window).await?;
    cache.store.read().await?.load_processes(&mut seen, with_aftermath(window)).await?;
    Ok(seen)
}
