//! Sends one node's readings as its agent would: on a connection of its own, new readings and backlog in turn.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use fabricwatch_core::model::{Millis, SECOND, Time};

use super::Totals;
use super::node::Node;
use crate::client::{Client, announce_retry, is_passing, retry_after};

/// About what a segment of an agent's spool holds of a node with 8 ports.
const READINGS_PER_PARCEL: u64 = 60;

pub struct Agent {
    pub node: Node,
    pub client: Client,
    /// What was read while the server was away. The newest goes first.
    pub backlog: Range<u64>,
    pub stops: Option<Time>,
}

impl Agent {
    pub async fn run(mut self) -> Result<Totals> {
        let (mut totals, mut describes, mut backlog_due) = (Totals::default(), false, Time(0));
        let last = self.stops.map_or(u64::MAX, |stops| self.node.readings_by(stops).max(self.backlog.end));
        // The server knew the node before it went away.
        self.sleep_until(self.node.time_of(self.backlog.end.saturating_sub(1))).await;
        while self.backlog.end > 0 && self.send(0..1, &mut describes, false, &mut totals).await?.is_some() {
            self.sleep_until(self.now() + SECOND).await;
        }
        self.backlog.start = self.backlog.end.min(1);
        let (mut unsent, mut live_due) = (self.backlog.end, Time(0));
        while unsent < last || !self.backlog.is_empty() {
            let taken = self.node.readings_by(self.now()).min(last).min(unsent + READINGS_PER_PARCEL);
            if unsent < taken && self.now() >= live_due {
                if self.send(unsent..taken, &mut describes, false, &mut totals).await?.is_none() {
                    totals.slowest_ms = totals.slowest_ms.max(self.now() - self.node.time_of(unsent));
                    unsent = taken;
                } else {
                    live_due = self.node.time_of(taken).min(self.now() + 3 * SECOND);
                }
            }
            if !self.backlog.is_empty() && self.now() >= backlog_due {
                let first = self.backlog.end.saturating_sub(READINGS_PER_PARCEL).max(self.backlog.start);
                match self.send(first..self.backlog.end, &mut false, true, &mut totals).await? {
                    None => self.backlog.end = first,
                    Some(pause) => backlog_due = self.now() + pause,
                }
            }
            let live = (unsent < last).then(|| self.node.time_of(unsent).max(live_due));
            let next = live.into_iter().chain((!self.backlog.is_empty()).then_some(backlog_due)).min();
            self.sleep_until(next.unwrap_or_default()).await;
        }
        Ok(totals)
    }

    /// Gives how long to wait if the readings were not taken.
    async fn send(
        &self,
        readings: Range<u64>,
        describes: &mut bool,
        is_backlog: bool,
        totals: &mut Totals,
    ) -> Result<Option<Millis>> {
        let oldest = if self.backlog.is_empty() { readings.start } else { self.backlog.start };
        let batches: Vec<_> =
            readings.clone().map(|it| self.node.batch(it, *describes && it + 1 == readings.end)).collect();
        let changes = batches.iter().flat_map(|batch| batch.ports.iter().flat_map(|port| batch.error_changes(port)));
        let (count, changes) = (batches.len(), changes.count());
        // Thousands of uploads may wait at once, and need not hold their batches too.
        let request = self.client.upload_request(&self.node.name(), &batches, oldest + 1, is_backlog)?;
        drop(batches);
        match request.await {
            Ok(receipt) => {
                *describes = receipt.wants_snapshot;
                (totals.batches, totals.error_changes) = (totals.batches + count, totals.error_changes + changes);
                Ok(None)
            }
            Err(error) if is_passing(&error) => {
                *(if is_backlog { &mut totals.backlog_put_off } else { &mut totals.live_put_off }) += 1;
                let pause = retry_after(&error);
                // One node speaks for all, and being put off is no fault.
                if pause.is_none() && self.node.number == 0 {
                    announce_retry(&error);
                }
                Ok(Some(pause.unwrap_or(SECOND)))
            }
            Err(error) => Err(error),
        }
    }

    fn now(&self) -> Time {
        (self.client.clock)()
    }

    async fn sleep_until(&self, time: Time) {
        tokio::time::sleep(Duration::from_millis((time - self.now()).max(0).cast_unsigned())).await;
    }
}
