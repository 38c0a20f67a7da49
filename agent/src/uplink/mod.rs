//! Empties the spool into the server, on a thread of its own.

mod client;
mod credentials;

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;
use std::{io, thread};

use fabricwatch_core::model::SourceStatus;
use fabricwatch_core::model::wire::{self, Batch, Upload};
use serde_json::value::RawValue;

pub use self::client::Client;
use self::client::Failure;
pub use self::credentials::Credentials;
use crate::spool::{Parcel, Spool, States};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Short, so that an alert is not held up for long once the server is back.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const LEAST_PROXY_LIMIT: usize = 64 << 10;
const MOST_REASONS: usize = 64;
const NO_PANIC: &str = "no thread panics while it holds the spool";

pub struct Uplink(Arc<Shared>);

struct Shared {
    spool: Mutex<Spool>,
    changed: Condvar,
}

/// What the server made of a parcel.
#[derive(Default)]
struct Delivery {
    refused: Vec<Batch>,
    wants_snapshot: bool,
}

impl Uplink {
    pub fn start(spool: Spool, client: Client) -> io::Result<Uplink> {
        let shared = Arc::new(Shared { spool: Mutex::new(spool), changed: Condvar::new() });
        let uplink = Uplink(Arc::clone(&shared));
        thread::Builder::new().name("uplink".into()).spawn(move || shared.deliver_for_ever(&client))?;
        Ok(uplink)
    }

    /// Spools the batch. `states` gives the sources' states as of this batch, and is seldom called.
    pub fn send(&self, batch: Batch, states: impl FnOnce() -> States) {
        let has_events = !batch.events.is_empty() || !batch.kernel_lines.is_empty();
        let file = self.0.spool().append(batch, states);
        self.0.changed.notify_all();
        // An event may be the host's last word before it crashes. The rest can wait for the kernel's write-back.
        if let Some(Err(error)) = file.filter(|_| has_events).map(|file| file.sync_data()) {
            tracing::warn!("cannot sync the spool: {error}");
        }
    }

    pub fn take_snapshot_request(&self) -> bool {
        std::mem::take(&mut self.0.spool().wants_snapshot)
    }

    pub fn spool_status(&self) -> SourceStatus {
        self.0.spool().status()
    }

    /// Waits for the spool to empty. What is left goes out with the next run.
    pub fn drain(&self, limit: Duration) {
        drop(self.0.changed.wait_timeout_while(self.0.spool(), limit, |spool| !spool.is_empty()));
    }
}

impl Shared {
    fn spool(&self) -> MutexGuard<'_, Spool> {
        self.spool.lock().expect(NO_PANIC)
    }

    fn deliver_for_ever(&self, client: &Client) {
        let (mut pause, mut trouble, mut was_live) = (FIRST_PAUSE, HashSet::new(), false);
        loop {
            // New batches and the backlog take turns, so that neither holds the other up.
            match self.deliver_next(client, was_live) {
                Ok(is_live) => {
                    if !std::mem::take(&mut trouble).is_empty() {
                        tracing::info!("the server takes readings again");
                    }
                    (pause, was_live) = (FIRST_PAUSE, is_live);
                }
                Err(failure) => {
                    self.spool().not_delivered();
                    // Servers that fail in turn would fill the log.
                    if trouble.len() >= MOST_REASONS {
                        trouble.clear();
                    }
                    if trouble.insert(failure.reason.clone()) {
                        tracing::warn!("readings stay in the spool: {}", failure.reason);
                    }
                    let asked = failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
                    thread::sleep(asked + pause.mul_f64(0.5 + fastrand::f64() / 2.0));
                    (pause, was_live) = (LONGEST_PAUSE.min(pause * 2), false);
                }
            }
        }
    }

    /// Waits for a parcel and delivers it. Returns whether it was a live one.
    fn deliver_next(&self, client: &Client, backlog_first: bool) -> Result<bool, Failure> {
        let mut spool = self.changed.wait_while(self.spool(), |spool| spool.is_empty()).expect(NO_PANIC);
        let Some(parcel) = spool.next_parcel(backlog_first)? else { return Ok(false) };
        drop(spool);
        let mut delivery = Delivery::default();
        if !parcel.batches.is_empty() {
            delivery.post(client, &parcel, &parcel.batches)?;
        }
        let is_live = parcel.is_live;
        let mut spool = self.spool();
        spool.wants_snapshot |= delivery.wants_snapshot && parcel.is_current;
        spool.delivered(parcel, delivery.refused);
        self.changed.notify_all();
        Ok(is_live)
    }
}

impl Delivery {
    /// Halves a refused upload until the batch at fault stands alone.
    fn post(&mut self, client: &Client, parcel: &Parcel, batches: &[Box<RawValue>]) -> Result<(), Failure> {
        match (self.attempt(client, parcel, batches), batches) {
            (Err(failure), [batch]) if failure.is_refusal() => {
                // A server that refuses an empty upload too objects to the agent, not the batch, which is then kept.
                self.attempt(client, parcel, &[])?;
                // A spell of refusing everything may have ended just now.
                match self.attempt(client, parcel, batches) {
                    // A proxy that comes and goes can refuse anything, but its limit on size lasts.
                    Err(failure)
                        if failure.is_refusal()
                            && (failure.is_the_servers || batch.get().len() >= LEAST_PROXY_LIMIT) =>
                    {
                        tracing::warn!("dropping a batch: {}", failure.reason);
                        self.refused.extend(serde_json::from_str(batch.get()));
                        Ok(())
                    }
                    outcome => outcome,
                }
            }
            (Err(failure), [_, _, ..]) if failure.is_refusal() => {
                let (older, newer) = batches.split_at(batches.len() / 2);
                self.post(client, parcel, newer)?;
                self.post(client, parcel, older)
            }
            (outcome, _) => outcome,
        }
    }

    fn attempt(&mut self, client: &Client, parcel: &Parcel, batches: &[Box<RawValue>]) -> Result<(), Failure> {
        let upload = Upload {
            version: wire::VERSION,
            stream: parcel.stream.clone(),
            host: parcel.host.clone(),
            simulated: client.is_simulated,
            sent: parcel.now(),
            oldest_seq: parcel.oldest_seq,
            batches: batches.iter().map(Box::as_ref).collect(),
        };
        self.wants_snapshot |= client.post(&upload)?.wants_snapshot;
        Ok(())
    }
}
