//! Stores a group of uploads in one transaction.

use std::time::Duration;

use anyhow::Context;
use fabricwatch_core::model::Time;
use fabricwatch_core::telemetry::likely_name;
use fabricwatch_core::wire::{Batch, Receipt, Upload};
use fabricwatch_store::{Commit, Entry, Holds, Lock, ReadingRows, Streams, WriteTransaction};

use super::streams::{admit, first_of, name_streams};
use super::sweep;
use crate::services::job_output::{line_ups, save_followed};
use crate::state::{Cache, Traffic};

pub struct Stored {
    /// One for each upload. `None` if another writer holds its host, so that it was not stored.
    pub receipts: Vec<Option<Receipt>>,
    pub commit: Option<Commit>,
    /// What goes to the series store.
    pub traffic: Vec<Traffic>,
}

/// Each upload comes with the time of its arrival, and is emptied if it is stored. It fails if a job stays locked for
/// `patience`.
pub async fn store(cache: &Cache, all: &mut [(Upload, Time)], patience: Duration) -> anyhow::Result<Stored> {
    let mut writing = cache.store.write_under(Lock::AsNeeded(patience)).await?;
    let held = writing.lock_hosts(&Vec::from_iter(all.iter().map(|(upload, _)| &*upload.host))).await?;
    let is_free = Vec::from_iter(all.iter().map(|(upload, _)| !held.contains(&*upload.host)));
    let take = |(upload, arrived): &mut (Upload, Time)| (take_batches(upload), *arrived);
    let uploads = Vec::from_iter(all.iter_mut().zip(&is_free).filter(|(_, is_free)| **is_free).map(|(it, _)| take(it)));

    let key = |upload: &Upload| (upload.stream.clone(), upload.host.clone());
    let now = uploads.iter().map(|(_, arrived)| *arrived).max().unwrap_or_default();
    let firsts: Streams =
        uploads.iter().rev().map(|(upload, arrived)| (key(upload), first_of(upload, *arrived))).collect();
    let mut streams = writing.streams(firsts).await?;
    name_streams(cache, &mut streams, &uploads, now).await?;
    let (mut receipts, mut entries, mut traffic, mut rows) =
        (Vec::new(), Vec::new(), Vec::new(), ReadingRows::default());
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
            if touches_jobs_or_topology(batch) {
                entries.extend(save_jobs_and_topology(&mut writing, &host, batch, simulated, arrived).await?);
            }
        }
        let wants_snapshot = stream.wants_snapshot || is_unknown;
        receipts.push(Receipt {
            stored: batches.len(),
            repeated: sent - batches.len(),
            wants_snapshot,
            ..Receipt::default()
        });
        match &cache.series {
            Some(series) => {
                traffic.extend(batches.into_iter().map(|it| series.split(&host, simulated, it, &mut entries)))
            }
            None if batches.is_empty() => {}
            None => entries.push(Entry::Readings { host, simulated, holds: Holds::All, batches }),
        }
    }
    writing.add_readings(rows).await?;
    writing.save_streams(&streams, now).await?;
    let (commit, mut receipts) = (writing.commit_with(entries).await?, receipts.into_iter());
    let receipts = is_free.into_iter().map(|is_free| is_free.then(|| receipts.next()).flatten()).collect();
    Ok(Stored { receipts, commit, traffic })
}

/// Moves the batches to a copy of the upload, without copying them.
pub fn take_batches(upload: &mut Upload) -> Upload {
    Upload { batches: std::mem::take(&mut upload.batches), ..upload.clone() }
}

/// Whether storing it takes more than its own host's rows.
pub fn touches_jobs_or_topology(batch: &Batch) -> bool {
    let of_jobs = batch.processes.len() + batch.jobs.len() + batch.output.len() + batch.line_ups.len();
    of_jobs > 0 || batch.lists_all_processes || batch.discovery.is_some()
}

/// Takes out of the batch what caches have no use for, so that it stays out of the journal.
async fn save_jobs_and_topology(
    writing: &mut WriteTransaction,
    host: &str,
    batch: &mut Batch,
    simulated: bool,
    arrived: Time,
) -> anyhow::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    writing.add_processes(host, batch).await?;
    if let Some(found) = batch.discovery.take() {
        sweep::save_discovery(writing, *found, simulated, batch.time).await?;
    }
    writing.put_jobs(&std::mem::take(&mut batch.jobs), arrived).await?;
    for output in std::mem::take(&mut batch.output) {
        entries.extend(save_followed(writing, output, simulated, arrived).await?);
    }
    for sent in std::mem::take(&mut batch.line_ups) {
        line_ups::save_sent(writing, host, sent, arrived).await?;
    }
    Ok(entries)
}
