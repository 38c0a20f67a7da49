//! Spools a batch that is too large for one upload as several, whether its size or a refusal showed that.

use std::fs::File;
use std::sync::Arc;

use bytesize::ByteSize;
use fabricwatch_core::wire::{Batch, PartLimits, json_bytes};

use super::checkpoint::Checkpoint;
use super::{PendingUpload, Spool, record};

impl Spool {
    /// Numbers and queues the parts, in segments that each make one upload. Returns the file of the first.
    pub(super) fn write_parts(&mut self, parts: Vec<Batch>) -> Option<Arc<File>> {
        // The checkpoint names one segment. Resuming from it would report the other segments' changes again.
        record::remove(&Checkpoint::path(&self.dir));
        self.is_checkpoint_due = true;
        let mut first = None;
        for mut part in parts {
            if self.segments.last().is_some_and(|last| last.length >= self.segment_bytes()) {
                self.push_segment();
                if let Err(error) = self.open_last_segment() {
                    self.do_without_disk(&error);
                }
            }
            part.seq = self.next_seq;
            let file = self.write(&part, &record::encode(&part));
            first.get_or_insert(file);
        }
        first.flatten()
    }

    /// Queues a batch of `upload` again in smaller parts, after a server or a proxy refused it for its size. Later
    /// batches are split as finely. What cannot be split is reported as lost.
    pub fn split_refused(&mut self, upload: &PendingUpload, mut batch: Batch) {
        let bytes = json_bytes(&batch);
        let PartLimits { readings, discovery } = self.part_limits;
        self.part_limits = PartLimits { readings: readings.min(bytes / 2), discovery: discovery.min(bytes / 2) };
        // The parts go out after later batches, so they must not be the last word on the ports or the cabling.
        self.wants_snapshot |=
            batch.discovery.take().is_some() || batch.ports.iter().any(|port| port.snapshot.is_some());
        batch.shift(upload.clock_lead);
        let is_smaller = |part: &Batch| upload.host == self.owner.host && json_bytes(part) < bytes / 4 * 3;
        let (parts, dropped): (Vec<_>, Vec<_>) = batch.split(self.part_limits).into_iter().partition(is_smaller);
        let refusal = format!("the server or a proxy refused a batch of {} as too large", ByteSize(bytes as u64));
        if dropped.is_empty() {
            tracing::warn!("{refusal}: sending it in smaller parts");
        } else {
            tracing::warn!("{refusal}: dropping what cannot be split");
            self.too_large = Some(format!("{refusal}, and what could not be split was dropped"));
            dropped.into_iter().for_each(|part| self.losses.add_batch(part));
        }
        self.write_parts(parts);
    }
}
