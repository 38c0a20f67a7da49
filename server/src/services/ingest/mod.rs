//! Makes agents' uploads durable, many to a commit, and each batch once. It only writes: caches follow the journal.

mod admission;
mod commit;
mod streams;
pub mod sweep;

use std::sync::Arc;
use std::time::Duration;

use admission::AdmissionQueue;
use fabricwatch_core::model::Time;
use fabricwatch_core::wire::{Receipt, Upload};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout_at};

use crate::state::Cache;

pub const QUEUE_LENGTH: usize = 4096;
const UPLOADS_PER_COMMIT: usize = 512;
/// Commits are costly, so a routine upload waits for others to share one: this long for each known agent.
const WAIT_PER_AGENT: Duration = Duration::from_micros(500);
const LONGEST_WAIT: Duration = Duration::from_millis(400);
/// How long a group waits for a job that another server holds. After that each of its uploads tries alone.
const GROUP_PATIENCE: Duration = Duration::from_millis(200);
const OWN_PATIENCE: Duration = Duration::from_millis(10);
/// An upload whose host or job is held is tried again so often, and then its agent keeps it.
const TRIES: u32 = 8;
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the server is overloaded: try again shortly")]
    Overloaded,
    #[error("another server is writing to this host or its job: try again shortly")]
    Held,
    #[error("the database refused the write: {0}")]
    NotStored(String),
    #[error("{}", fabricwatch_store::DISK_IS_FULL)]
    DiskFull,
}

enum Outcome {
    Done(Result<Receipt, Refusal>),
    /// Another writer was in the way.
    Returned(Upload),
}

struct Waiting {
    upload: Upload,
    arrived: Time,
    due: Instant,
    reply: oneshot::Sender<Outcome>,
}

/// Uploads that are stored in turn, a group at a time.
struct Queue {
    uploads: mpsc::Sender<Waiting>,
    /// One cannot wait, or a group is full. Others join without waking the task that commits.
    hurry: Arc<Notify>,
}

pub struct Ingest {
    readings: Queue,
    /// These can be slow to store, or meet another server's locks, so plain readings never wait behind them.
    with_jobs: Queue,
    pub backlog: AdmissionQueue,
    pub bulky: AdmissionQueue,
}

impl Ingest {
    pub fn start(cache: &Arc<Cache>) -> Ingest {
        let [readings, with_jobs] = [false, true].map(|meets_locks| Queue::start(cache.clone(), meets_locks));
        Ingest { readings, with_jobs, backlog: AdmissionQueue::for_backlog(), bulky: AdmissionQueue::for_live() }
    }

    /// In the fuller of the two queues.
    pub fn waiting(&self) -> usize {
        self.readings.len().max(self.with_jobs.len())
    }

    /// Returns once the upload is durable. `agents` is how many others it is worth waiting for.
    pub async fn store(&self, mut upload: Upload, arrived: Time, agents: usize) -> Result<Receipt, Refusal> {
        let wait = if is_routine(&upload) { LONGEST_WAIT.min(WAIT_PER_AGENT * agents as u32) } else { Duration::ZERO };
        let queue =
            if upload.batches.iter().any(commit::touches_jobs_or_topology) { &self.with_jobs } else { &self.readings };
        for _ in 0..TRIES {
            let ((reply, outcome), due) = (oneshot::channel(), Instant::now() + wait);
            queue.uploads.try_send(Waiting { upload, arrived, due, reply }).map_err(|_| Refusal::Overloaded)?;
            if wait.is_zero() || queue.len() >= UPLOADS_PER_COMMIT {
                queue.hurry.notify_one();
            }
            match outcome.await.map_err(|_| Refusal::Overloaded)? {
                Outcome::Done(result) => return result,
                Outcome::Returned(returned) => upload = returned,
            }
            sleep(RETRY_PAUSE).await;
        }
        Err(Refusal::Held)
    }
}

/// Whether the upload is a single reading with nothing that could raise an alert.
fn is_routine(upload: &Upload) -> bool {
    let [batch] = &upload.batches[..] else { return false };
    let is_traffic = |reading| batch.error_changes(reading).next().is_none() && reading.snapshot.is_none();
    let is_plain = batch.events.is_empty() && batch.kernel_lines.is_empty() && batch.output.is_empty();
    is_plain && batch.jobs.is_empty() && batch.discovery.is_none() && batch.ports.iter().all(is_traffic)
}

impl Queue {
    fn start(cache: Arc<Cache>, meets_locks: bool) -> Queue {
        let ((uploads, mut waiting), hurry) = (mpsc::channel::<Waiting>(QUEUE_LENGTH), Arc::new(Notify::new()));
        let queue = Queue { uploads, hurry: hurry.clone() };
        tokio::spawn(async move {
            while let Some(first) = waiting.recv().await {
                if first.due > Instant::now() && waiting.len() < UPLOADS_PER_COMMIT {
                    _ = timeout_at(first.due, hurry.notified()).await;
                }
                let others = std::iter::from_fn(|| waiting.try_recv().ok());
                let group = Vec::from_iter([first].into_iter().chain(others).take(UPLOADS_PER_COMMIT));
                let may_be_held = meets_locks && cache.store.file().is_none();
                for held in commit_and_reply(&cache, group, may_be_held.then_some(GROUP_PATIENCE)).await {
                    for held in commit_and_reply(&cache, vec![held], Some(OWN_PATIENCE)).await {
                        _ = held.reply.send(Outcome::Returned(held.upload));
                    }
                }
            }
        });
        queue
    }

    fn len(&self) -> usize {
        QUEUE_LENGTH - self.uploads.capacity()
    }
}

/// With a `patience`, it returns the group unanswered if a lock was not to be had in that time.
async fn commit_and_reply(cache: &Cache, mut group: Vec<Waiting>, patience: Option<Duration>) -> Vec<Waiting> {
    let to_store = |each: &mut Waiting| match patience {
        Some(_) => (each.upload.clone(), each.arrived),
        None => (commit::take_batches(&mut each.upload), each.arrived),
    };
    let mut uploads = Vec::from_iter(group.iter_mut().map(to_store));
    let refusal = match commit::store(cache, &mut uploads, patience.unwrap_or(Duration::from_secs(10))).await {
        Ok(commit::Stored { receipts, commit, traffic }) => {
            // Before the replies, so that the cache never falls far behind and an acknowledged batch is queued.
            cache.take_up(commit, traffic).await;
            for ((each, receipt), (upload, _)) in group.into_iter().zip(receipts).zip(uploads) {
                _ = each.reply.send(receipt.map_or(Outcome::Returned(upload), |receipt| Outcome::Done(Ok(receipt))));
            }
            return Vec::new();
        }
        Err(error) if patience.is_some() && fabricwatch_store::is_contention(&error) => return group,
        Err(error) if fabricwatch_store::note_full_disk(&error) => Refusal::DiskFull,
        Err(error) => {
            tracing::error!("cannot store readings: {error:#}");
            Refusal::NotStored(error.to_string())
        }
    };
    group.into_iter().for_each(|each| _ = each.reply.send(Outcome::Done(Err(refusal.clone()))));
    Vec::new()
}
