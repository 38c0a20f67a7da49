//! Keeps the spool within its limit.

use std::io;

use fabricwatch_core::wire::Batch;

use super::segment::{Header, Segment};
use super::{Spool, losses};

/// The limit on what waits in memory while the disk refuses writes.
const MEMORY_BYTES: u64 = 4 << 20;

impl Spool {
    /// Thins the oldest segments, and drops one only when none is left to thin.
    pub(super) fn enforce_limit(&mut self) {
        loop {
            let in_memory = |segment: &&Segment| segment.in_memory.is_some();
            let closed = &self.segments[..self.segments.len().saturating_sub(1)];
            // A segment's worth is kept free for the live one, and another for the checkpoint and rewriting.
            // A large subnet's description can exceed any limit. It must fit beside the sweeps that follow it, or it
            // would be dropped and made again for ever.
            let extra = 2 * self.largest_split;
            let allowed = (self.limit - 2 * self.segment_bytes()).max(extra);
            let spool_is_full = closed.iter().map(|segment| segment.length).sum::<u64>() > allowed;
            if !spool_is_full
                && closed.iter().filter(in_memory).map(|it| it.length).sum::<u64>() <= MEMORY_BYTES.max(extra)
            {
                return;
            }
            let candidates = closed
                .iter()
                .enumerate()
                .filter(|(_, segment)| Some(segment.number) != self.in_flight && (spool_is_full || in_memory(segment)));
            let Some((index, _)) = candidates.min_by_key(|(_, segment)| segment.header.thinned) else { return };
            let freed = if closed[index].header.thinned { self.drop_segment(index) } else { self.thin_segment(index) };
            if let Err(error) = freed {
                tracing::warn!("cannot free space in the spool: {error}");
                return;
            }
        }
    }

    fn drop_segment(&mut self, index: usize) -> io::Result<()> {
        let contents = self.segments[index].undelivered(self.clock.now())?;
        tracing::warn!("the spool is full: dropping its {} oldest batches", contents.batches.len());
        self.note_corruption(contents.corruption);
        contents.batches.into_iter().for_each(|batch| self.losses.add_batch(batch));
        self.segments.remove(index).remove();
        self.wants_snapshot = true;
        Ok(())
    }

    /// What is left joins the previous segment if that has room, so that a long outage does not create many files.
    fn thin_segment(&mut self, index: usize) -> io::Result<()> {
        let (segment, now) = (&self.segments[index], self.clock.now());
        let joins = index.checked_sub(1).filter(|before| {
            let before = &self.segments[*before];
            (before.header.thinned && before.header.stream == segment.header.stream)
                && (before.length < self.segment_bytes() / 2 && Some(before.number) != self.in_flight)
                && before.in_memory.is_some() == segment.in_memory.is_some()
        });
        let first = joins.unwrap_or(index);
        let parts = self.segments[first..=index].iter().map(|part| part.undelivered::<Batch>(now));
        let mut batches = Vec::new();
        for contents in parts.collect::<io::Result<Vec<_>>>()? {
            self.note_corruption(contents.corruption);
            batches.extend(contents.batches);
        }
        let header = Header { thinned: true, ..self.segments[first].header.clone() };
        let batches = losses::thin(batches, &mut self.losses);
        let mut thinned = Segment::new(&self.dir, self.segments[first].number, header, &batches);
        if thinned.store().is_err() {
            // The segment stays in memory. Remove its file to free disk space.
            thinned.remove();
        }
        self.segments[first] = thinned;
        if joins.is_some() {
            self.segments.remove(index).remove();
        }
        Ok(())
    }
}
