//! Empties the spool into the server, on a thread of its own.

mod addresses;
mod client;
mod credentials;
mod gather;
#[cfg(test)]
mod large_sweep_tests;
mod scheduler;
#[cfg(test)]
mod tests;
mod tls;

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, thread};

use fabricwatch_core::model::SourceStatus;
use fabricwatch_core::wire::{self, Batch, Upload};
use serde_json::value::RawValue;

pub use self::client::Client;
use self::client::Failure;
pub use self::credentials::Credentials;
use self::scheduler::{Step, UploadScheduler};
use crate::spool::unsent::is_news;
use crate::spool::{Lane, PendingUpload, Spool, States};

const LEAST_PROXY_LIMIT: usize = 64 << 10;
const MOST_REASONS: usize = 64;
const NO_PANIC: &str = "no thread panics while it holds the spool";

pub struct Uplink(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    spool: Spool,
    scheduler: UploadScheduler,
}

/// The server's response to one upload.
#[derive(Default)]
struct Delivery {
    refused: Vec<Batch>,
    too_large: Vec<Batch>,
    wants_snapshot: bool,
}

impl Uplink {
    pub fn start(spool: Spool, client: Client) -> io::Result<Uplink> {
        let state = Mutex::new(State { spool, scheduler: UploadScheduler::default() });
        let shared = Arc::new(Shared { state, changed: Condvar::new() });
        let uplink = Uplink(Arc::clone(&shared));
        thread::Builder::new().name("uplink".into()).spawn(move || shared.deliver_for_ever(&client))?;
        Ok(uplink)
    }

    /// Spools the batch. `states` gives the sources' states as of this batch, and is seldom called.
    pub fn send(&self, batch: Batch, states: impl FnOnce() -> States) {
        let has_events = !batch.events.is_empty() || !batch.kernel_lines.is_empty();
        let mut state = self.0.state();
        if is_news(&batch) {
            state.scheduler.hear_news();
        }
        let file = state.spool.append(batch, states);
        drop(state);
        self.0.changed.notify_all();
        // Sync events at once, since the host may be about to crash. The rest can wait for the kernel's write-back.
        if let Some(Err(error)) = file.filter(|_| has_events).map(|file| file.sync_data()) {
            tracing::warn!("cannot sync the spool: {error}");
        }
    }

    pub fn take_snapshot_request(&self) -> bool {
        std::mem::take(&mut self.0.state().spool.wants_snapshot)
    }

    pub fn spool_status(&self) -> SourceStatus {
        self.0.state().spool.status()
    }

    /// Waits for the spool to empty. What is left goes out with the next run.
    pub fn drain(&self, limit: Duration) {
        drop(self.0.changed.wait_timeout_while(self.0.state(), limit, |state| !state.spool.is_empty()));
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(NO_PANIC)
    }

    fn deliver_for_ever(&self, client: &Client) {
        let (mut live_trouble, mut backlog_trouble) = (HashSet::new(), HashSet::new());
        loop {
            let (state, lane) = self.await_turn();
            let trouble = if lane == Lane::Live { &mut live_trouble } else { &mut backlog_trouble };
            match self.deliver(state, lane, client) {
                // A long backlog may be deferred many times. Log that only once.
                Ok(has_backlog) if has_backlog && lane == Lane::Backlog => {}
                Ok(_) if std::mem::take(trouble).is_empty() => {}
                Ok(_) if lane == Lane::Live => tracing::info!("the server takes readings again"),
                Ok(_) => tracing::info!("the server has taken the backlog"),
                Err(failure) => {
                    let mut state = self.state();
                    state.spool.not_delivered();
                    state.scheduler.failed(lane, failure.retry_after, Instant::now());
                    drop(state);
                    // Servers that fail in turn would fill the log.
                    if trouble.len() >= MOST_REASONS {
                        trouble.clear();
                    }
                    if trouble.insert(failure.reason.clone()) {
                        let which = if lane == Lane::Live { "readings" } else { "older readings" };
                        tracing::warn!("{which} stay in the spool: {}", failure.reason);
                    }
                }
            }
        }
    }

    fn await_turn(&self) -> (MutexGuard<'_, State>, Lane) {
        let mut state = self.state();
        loop {
            let (State { spool, scheduler }, now) = (&mut *state, Instant::now());
            state = match scheduler.step(now, |lane| spool.has(lane)) {
                Step::Send(lane) => return (state, lane),
                Step::WaitUntil(end) => self.changed.wait_timeout(state, end - now).expect(NO_PANIC).0,
                Step::Idle => self.changed.wait(state).expect(NO_PANIC),
            };
        }
    }

    /// Makes one upload. Returns whether backlog is left.
    fn deliver(&self, mut state: MutexGuard<'_, State>, lane: Lane, client: &Client) -> Result<bool, Failure> {
        let pending = state.spool.next_upload(lane == Lane::Backlog)?.expect("the lane has batches");
        drop(state);
        let mut delivery = Delivery::default();
        if !pending.batches.is_empty() {
            delivery.post(client, &pending, &pending.batches)?;
        }
        let mut state = self.state();
        state.spool.wants_snapshot |= delivery.wants_snapshot && pending.is_current;
        delivery.too_large.into_iter().for_each(|batch| state.spool.split_refused(&pending, batch));
        state.spool.delivered(pending, delivery.refused);
        state.scheduler.succeeded(lane);
        self.changed.notify_all();
        Ok(state.spool.has(Lane::Backlog))
    }
}

impl Delivery {
    /// Halves a refused upload until the batch at fault stands alone.
    fn post(&mut self, client: &Client, pending: &PendingUpload, batches: &[Box<RawValue>]) -> Result<(), Failure> {
        match (self.attempt(client, pending, batches), batches) {
            (Err(failure), [batch]) if failure.is_refusal() => {
                // A server that refuses an empty upload too objects to the agent, not the batch, which is then kept.
                self.attempt(client, pending, &[])?;
                // Try once more: the server may have been refusing everything until just now.
                match self.attempt(client, pending, batches) {
                    // An unstable proxy can refuse anything for a while. Only its limit on size is permanent.
                    Err(failure)
                        if failure.is_refusal()
                            && (failure.is_the_servers || batch.get().len() >= LEAST_PROXY_LIMIT) =>
                    {
                        if failure.status == Some(413) {
                            self.too_large.extend(serde_json::from_str(batch.get()));
                        } else {
                            tracing::warn!("dropping a batch: {}", failure.reason);
                            self.refused.extend(serde_json::from_str(batch.get()));
                        }
                        Ok(())
                    }
                    outcome => outcome,
                }
            }
            (Err(failure), [_, _, ..]) if failure.is_refusal() => {
                let (older, newer) = batches.split_at(batches.len() / 2);
                // A sweeper's batches build on each other.
                let (first, second) = if pending.keeps_order { (older, newer) } else { (newer, older) };
                self.post(client, pending, first)?;
                self.post(client, pending, second)
            }
            (outcome, _) => outcome,
        }
    }

    fn attempt(&mut self, client: &Client, pending: &PendingUpload, batches: &[Box<RawValue>]) -> Result<(), Failure> {
        let upload = Upload {
            version: wire::VERSION,
            stream: pending.stream.clone(),
            host: pending.host.clone(),
            simulated: client.is_simulated,
            sent: pending.now(),
            oldest_seq: pending.oldest_seq,
            batches: batches.iter().map(Box::as_ref).collect(),
        };
        self.wants_snapshot |= client.post(&upload, pending.lane)?.wants_snapshot;
        Ok(())
    }
}
