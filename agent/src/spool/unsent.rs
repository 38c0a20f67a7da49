//! Which of a segment's batches the server still lacks, and which of those should not wait.

use std::ops::Range;

use fabricwatch_core::model::{MINUTE, Millis, SECOND, Time};
use fabricwatch_core::wire::Batch;

/// How long a batch stays live, however much is waiting.
const ROUTINE_GRACE: Millis = 10 * SECOND;
const NEWS_GRACE: Millis = MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// What an alert may be waiting for.
    Live,
    Backlog,
}

/// Byte ranges of whole lines, in order.
#[derive(Default)]
pub struct Unsent(Vec<Piece>);

struct Piece {
    bytes: Range<u64>,
    /// After this it may join the backlog. `None` once it has.
    live_until: Option<Time>,
}

impl Piece {
    fn lane(&self) -> Lane {
        if self.live_until.is_some() { Lane::Live } else { Lane::Backlog }
    }
}

impl Unsent {
    pub fn backlog(bytes: Range<u64>) -> Unsent {
        Unsent(if bytes.is_empty() { Vec::new() } else { vec![Piece { bytes, live_until: None }] })
    }

    pub fn add(&mut self, bytes: Range<u64>, batch: &Batch) {
        let grace = if is_news(batch) { NEWS_GRACE } else { ROUTINE_GRACE };
        self.0.push(Piece { bytes, live_until: Some(batch.time + grace) });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> Vec<Range<u64>> {
        self.0.iter().map(|piece| piece.bytes.clone()).collect()
    }

    pub fn of(&self, lane: Lane) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().filter(move |piece| piece.lane() == lane).map(|piece| piece.bytes.clone())
    }

    pub fn has(&self, lane: Lane) -> bool {
        self.of(lane).next().is_some()
    }

    /// Moves batches whose grace has run out to the backlog, oldest first, until `excess` bytes have gone.
    pub fn demote(&mut self, excess: &mut u64, now: Time) {
        for piece in &mut self.0 {
            if *excess > 0 && piece.live_until.take_if(|until| *until < now).is_some() {
                *excess = excess.saturating_sub(piece.bytes.end - piece.bytes.start);
            }
        }
        self.0.dedup_by(|next, last| {
            let joins = last.bytes.end == next.bytes.start && last.live_until.or(next.live_until).is_none();
            if joins {
                last.bytes.end = next.bytes.end;
            }
            joins
        });
    }

    /// What was sent may meanwhile have become part of a larger piece.
    pub fn remove(&mut self, sent: &Range<u64>) {
        let Some(at) = self.0.iter().position(|piece| piece.bytes.contains(&sent.start)) else { return };
        let (whole, live_until) = (self.0[at].bytes.clone(), self.0[at].live_until);
        let rest = [whole.start..sent.start, sent.end..whole.end].into_iter().filter(|bytes| !bytes.is_empty());
        self.0.splice(at..=at, rest.map(|bytes| Piece { bytes, live_until }));
    }
}

/// Whether the batch reports anything but traffic.
pub fn is_news(batch: &Batch) -> bool {
    batch.ports.iter().any(|port| port.snapshot.is_some() || batch.error_changes(port).next().is_some())
        || !batch.events.is_empty()
        || !batch.kernel_lines.is_empty()
        || !batch.jobs.is_empty()
        || !batch.output.is_empty()
        || batch.processes.iter().any(|process| process.exit.is_some())
}
