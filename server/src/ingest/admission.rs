//! Lets only a few bulky uploads in at a time, so that a whole cluster's backlog fills no memory and holds up no alert.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

pub struct Lane {
    places: Semaphore,
    waiting: AtomicUsize,
    most_waiting: usize,
    patience: Duration,
}

/// Counts its upload as waiting for as long as it lives, since a client can go away at any moment.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Lane {
    /// Its agent sends nothing live meanwhile, so it must not wait for long.
    pub fn for_backlog() -> Lane {
        Lane::new(4, 32, Duration::from_secs(1))
    }

    /// Sweeps, storms of events, and the backlog of agents that do not say what it is.
    pub fn for_live() -> Lane {
        Lane::new(4, 256, Duration::from_secs(5))
    }

    fn new(places: usize, most_waiting: usize, patience: Duration) -> Lane {
        Lane { places: Semaphore::new(places), waiting: AtomicUsize::new(0), most_waiting, patience }
    }

    pub async fn enter(&self) -> Option<SemaphorePermit<'_>> {
        let (ahead, _waiting) = (self.waiting.fetch_add(1, Ordering::Relaxed), Waiting(&self.waiting));
        if ahead >= self.most_waiting {
            return None;
        }
        tokio::time::timeout(self.patience, self.places.acquire()).await.ok()?.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_lane_refuses_and_a_freed_place_is_taken() {
        let lane = Lane::new(1, 1, Duration::ZERO);
        let first = lane.enter().await;
        assert!(first.is_some() && lane.enter().await.is_none());
        drop(first);
        assert!(lane.enter().await.is_some());
    }
}
