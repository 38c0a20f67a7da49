//! Admits only a few large uploads at a time, so that a whole cluster's backlog neither fills memory nor delays
//! alerts.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

pub struct AdmissionQueue {
    places: Semaphore,
    waiting: AtomicUsize,
    most_waiting: usize,
    patience: Duration,
}

/// Counts an upload as waiting until this guard is dropped, since a client can disconnect at any moment.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl AdmissionQueue {
    /// The queue for backlog uploads. Its wait is short, since the agent sends no live readings meanwhile.
    pub fn for_backlog() -> AdmissionQueue {
        AdmissionQueue::new(4, 32, Duration::from_secs(1))
    }

    /// The queue for large live uploads: sweeps, event storms, and backlog that an agent did not mark as such.
    pub fn for_live() -> AdmissionQueue {
        AdmissionQueue::new(4, 256, Duration::from_secs(5))
    }

    fn new(places: usize, most_waiting: usize, patience: Duration) -> AdmissionQueue {
        AdmissionQueue { places: Semaphore::new(places), waiting: AtomicUsize::new(0), most_waiting, patience }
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
        let lane = AdmissionQueue::new(1, 1, Duration::ZERO);
        let first = lane.enter().await;
        assert!(first.is_some() && lane.enter().await.is_none());
        drop(first);
        assert!(lane.enter().await.is_some());
    }
}
