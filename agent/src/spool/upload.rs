//! Selects batches for upload, the live ones apart from the backlog, and records which were delivered.

use std::io;
use std::ops::Range;

use fabricwatch_core::model::{Millis, Time};
use fabricwatch_core::wire::{Batch, Loss};
use serde_json::value::RawValue;

use super::segment::Segment;
use super::{Lane, Spool};
use crate::clock::{self, Clock};

/// A server admits only a few uploads of over 32 KiB at once.
const LIVE_BYTES: u64 = 24 << 10;

/// Batches for one upload.
pub struct PendingUpload {
    pub stream: String,
    pub host: String,
    pub oldest_seq: u64,
    pub batches: Vec<Box<RawValue>>,
    /// From this run's stream.
    pub is_current: bool,
    pub lane: Lane,
    /// The batches must arrive oldest first.
    pub keeps_order: bool,
    clock: Clock,
    /// How far `clock` is ahead of the one that timed the batches.
    pub(super) clock_lead: Millis,
    segment: u64,
    bytes: Vec<Range<u64>>,
    corruption: Option<Loss>,
}

impl PendingUpload {
    /// The current time on the clock that timed the batches.
    pub fn now(&self) -> Time {
        self.clock.now() - self.clock_lead
    }
}

impl Spool {
    /// With `keeps_order` every batch counts as live, since the newest has to wait for all the others.
    pub fn has(&self, lane: Lane) -> bool {
        if self.keeps_order { lane == Lane::Live && !self.is_empty() } else { self.newest_with(lane).is_some() }
    }

    /// The newest live batches, or the newest of the backlog if there is none or with `backlog_first`.
    pub fn next_upload(&mut self, backlog_first: bool) -> io::Result<Option<PendingUpload>> {
        let is_backlog = self.has(Lane::Backlog) && (backlog_first || !self.has(Lane::Live));
        let lane = if is_backlog { Lane::Backlog } else { Lane::Live };
        let chosen = if self.keeps_order {
            self.segments.iter().find(|segment| !segment.is_delivered()).map(|it| (it, it.unsent.all()))
        } else {
            self.newest_with(lane).map(|it| (it, it.unsent.of(lane).collect()))
        };
        let Some((segment, bytes)) = chosen else { return Ok(None) };
        let (header, now) = (&segment.header, self.clock.now());
        let contents = segment.contents(&bytes, now)?;
        // Delivery is recorded only by removing a segment, so any batch that is still on disk may be sent again.
        let oldest = self.segments.iter().find(|other| other.header.stream == header.stream).unwrap_or(segment);
        let pending = PendingUpload {
            stream: header.stream.clone(),
            host: header.host.clone(),
            oldest_seq: oldest.header.first_seq,
            batches: contents.batches,
            is_current: header.stream == self.stream,
            lane,
            keeps_order: self.keeps_order,
            clock: self.clock,
            clock_lead: if header.clock == self.clock { 0 } else { now - (clock::wall() - header.wall_lead) },
            segment: segment.number,
            bytes,
            corruption: contents.corruption,
        };
        self.in_flight = Some(pending.segment);
        Ok(Some(pending))
    }

    /// Records that the server has these batches, except those that it `refused` permanently.
    pub fn delivered(&mut self, pending: PendingUpload, refused: Vec<Batch>) {
        if let Some(segment) = self.segments.iter_mut().find(|segment| segment.number == pending.segment) {
            pending.bytes.iter().for_each(|sent| segment.unsent.remove(sent));
        }
        self.note_corruption(pending.corruption);
        refused.into_iter().for_each(|batch| self.losses.add_batch(batch));
        self.not_delivered();
    }

    /// Records that the upload failed, so that none is in flight.
    pub fn not_delivered(&mut self) {
        self.in_flight = None;
        self.remove_delivered();
    }

    /// Keeps the first upload after an outage small, so that it does not queue with everybody's backlog.
    pub(super) fn trim_live(&mut self, now: Time) {
        let live = self.segments.iter().flat_map(|segment| segment.unsent.of(Lane::Live));
        let mut excess = live.map(|bytes| bytes.end - bytes.start).sum::<u64>().saturating_sub(LIVE_BYTES);
        if excess > 0 {
            self.segments.iter_mut().for_each(|segment| segment.unsent.demote(&mut excess, now));
        }
    }

    fn newest_with(&self, lane: Lane) -> Option<&Segment> {
        self.segments.iter().rfind(|segment| segment.unsent.has(lane))
    }
}
