//! Makes agents' uploads durable, many to a commit, and each batch once. It only writes: caches follow the journal.

mod admission;
mod streams;
pub mod sweep;

use crate::services::job_output::line_ups;
use std::sync::Arc;
use std::time::Duration;

use admission::AdmissionQueue;
use anyhow::Context;
use fabricwatch_core::model::Time;
use fabricwatch_core::telemetry::likely_name;
use fabricwatch_core::wire::{Receipt, Upload};
use fabricwatch_store::{Commit, Entry, ReadingRows, Store, Streams};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use self::streams::{admit, first_of, name_streams};
use crate::services::job_output::save_followed;
use crate::state::Cache;

pub const QUEUE_LENGTH: usize = 4096;
const UPLOADS_PER_COMMIT: usize = 512;
/// Commits are costly, so a routine upload waits for others to share one: this long for each known agent.
const WAIT_PER_AGENT: Duration = Duration::from_micros(500);
const LONGEST_WAIT: Duration = Duration::from_millis(400);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the server is overloaded: try again shortly")]
    Overloaded,
    #[error("the database refused the write: {0}")]
    NotStored(String),
    #[error("{}", fabricwatch_store::DISK_IS_FULL)]
    DiskFull,
}

struct Waiting {
    upload: Upload,
    arrived: Time,
    due: Instant,
    reply: oneshot::Sender<Result<Receipt, Refusal>>,
}

pub struct Ingest {
    queue: mpsc::Sender<Waiting>,
    pub backlog: AdmissionQueue,
    pub bulky: AdmissionQueue,
}

impl Ingest {
    pub fn start(store: Store, cache: Arc<Cache>) -> Ingest {
        let (queue, mut waiting) = mpsc::channel(QUEUE_LENGTH);
        tokio::spawn(async move {
            while let Some(group) = next_group(&mut waiting).await {
                // The next commit waits for the cache, so the cache never falls far behind.
                if let Some(commit) = commit_and_reply(&store, &cache, group).await {
                    cache.take_up(commit).await;
                }
            }
        });
        Ingest { queue, backlog: AdmissionQueue::for_backlog(), bulky: AdmissionQueue::for_live() }
    }

    pub fn waiting(&self) -> usize {
        QUEUE_LENGTH - self.queue.capacity()
    }

    /// Returns once the upload is durable. `agents` is how many others it is worth waiting for.
    pub async fn store(&self, upload: Upload, arrived: Time, agents: usize) -> Result<Receipt, Refusal> {
        let wait = if is_routine(&upload) { LONGEST_WAIT.min(WAIT_PER_AGENT * agents as u32) } else { Duration::ZERO };
        let ((reply, receipt), due) = (oneshot::channel(), Instant::now() + wait);
        self.queue.try_send(Waiting { upload, arrived, due, reply }).map_err(|_| Refusal::Overloaded)?;
        receipt.await.unwrap_or(Err(Refusal::Overloaded))
    }
}

/// Whether the upload is a single reading with nothing that could raise an alert.
fn is_routine(upload: &Upload) -> bool {
    let [batch] = &upload.batches[..] else { return false };
    let is_traffic = |reading| batch.error_changes(reading).next().is_none() && reading.snapshot.is_none();
    let is_plain = batch.events.is_empty() && batch.kernel_lines.is_empty() && batch.output.is_empty();
    is_plain && batch.jobs.is_empty() && batch.discovery.is_none() && batch.ports.iter().all(is_traffic)
}

async fn next_group(waiting: &mut mpsc::Receiver<Waiting>) -> Option<Vec<Waiting>> {
    let mut group = vec![waiting.recv().await?];
    let mut due = group[0].due;
    while group.len() < UPLOADS_PER_COMMIT {
        let next = match waiting.try_recv() {
            Err(_) if Instant::now() < due => timeout_at(due, waiting.recv()).await.ok().flatten(),
            next => next.ok(),
        };
        let Some(next) = next else { break };
        due = due.min(next.due);
        group.push(next);
    }
    Some(group)
}

async fn commit_and_reply(store: &Store, cache: &Cache, group: Vec<Waiting>) -> Option<Commit> {
    let (uploads, replies): (Vec<_>, Vec<_>) =
        group.into_iter().map(|each| ((each.upload, each.arrived), each.reply)).unzip();
    match commit(store, cache, uploads).await {
        Ok((receipts, commit)) => {
            replies.into_iter().zip(receipts).for_each(|(reply, receipt)| _ = reply.send(Ok(receipt)));
            commit
        }
        Err(error) if fabricwatch_store::note_full_disk(&error) => {
            replies.into_iter().for_each(|reply| _ = reply.send(Err(Refusal::DiskFull)));
            None
        }
        Err(error) => {
            tracing::error!("cannot store readings: {error:#}");
            replies.into_iter().for_each(|reply| _ = reply.send(Err(Refusal::NotStored(error.to_string()))));
            None
        }
    }
}

async fn commit(
    store: &Store,
    cache: &Cache,
    uploads: Vec<(Upload, Time)>,
) -> anyhow::Result<(Vec<Receipt>, Option<Commit>)> {
    let mut writing = store.write().await?;
    let (mut receipts, mut entries, mut rows) = (Vec::new(), Vec::new(), ReadingRows::default());
    let key = |upload: &Upload| (upload.stream.clone(), upload.host.clone());
    let now = uploads.iter().map(|(_, arrived)| *arrived).max().unwrap_or_default();
    let firsts: Streams =
        uploads.iter().rev().map(|(upload, arrived)| (key(upload), first_of(upload, *arrived))).collect();
    let mut streams = writing.streams(firsts).await?;
    name_streams(cache, &mut streams, &uploads, now).await?;
    for (mut upload, arrived) in uploads {
        let sent = upload.batches.len();
        let stream = streams.get_mut(&key(&upload)).context("a stream was not stored")?;
        let is_new = stream.received.is_empty();
        admit(stream, &mut upload, arrived);
        let Upload { host, simulated, mut batches, .. } = upload;
        let is_described = batches.iter().any(|batch| batch.host.is_some());
        let host = match &stream.stored_as {
            Some(name) => name.clone(),
            None if is_described => host,
            None => likely_name(&host, &cache.read().seen),
        };
        if is_new || is_described {
            rows.add_host(&host, simulated);
        }
        let is_unknown = !is_described && !cache.read().knows(&host);
        for batch in &mut batches {
            batch.take_in_measurements();
            rows.add_batch(&host, batch)?;
            writing.add_processes(&host, batch).await?;
            // Caches have no use for these, so they stay out of the journal.
            if let Some(found) = batch.discovery.take() {
                sweep::save_discovery(&mut writing, *found, simulated, batch.time).await?;
            }
            for job in std::mem::take(&mut batch.jobs) {
                writing.put_job(&job.cluster, &job.id, &job.run, arrived).await?;
            }
            for output in std::mem::take(&mut batch.output) {
                entries.extend(save_followed(&mut writing, output, simulated, arrived).await?);
            }
            for sent in std::mem::take(&mut batch.line_ups) {
                line_ups::save_sent(&mut writing, &host, sent, arrived).await?;
            }
        }
        receipts.push(Receipt {
            stored: batches.len(),
            repeated: sent - batches.len(),
            wants_snapshot: stream.wants_snapshot || is_unknown,
            ..Receipt::default()
        });
        if !batches.is_empty() {
            entries.push(Entry::Readings { host, simulated, batches });
        }
    }
    writing.add_readings(rows).await?;
    writing.save_streams(&streams, now).await?;
    let position = if entries.is_empty() { None } else { Some(writing.journal(&entries).await?) };
    writing.commit().await?;
    Ok((receipts, position.map(|position| Commit { position, entries })))
}
