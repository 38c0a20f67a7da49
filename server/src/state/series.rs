//! The way of traffic when there is a series store: past the journal, from the server that took it.

use fabricwatch_core::model::Time;
use fabricwatch_core::telemetry::{PortId, Split, Summaries};
use fabricwatch_core::wire::Batch;
use fabricwatch_store::{Entry, Holds, SeriesStore};
use parking_lot::Mutex;

use super::Cache;

pub struct Series {
    pub store: SeriesStore,
    summaries: Mutex<Summaries>,
}

/// The part of a batch that only this server has.
pub struct Traffic {
    host: String,
    batch: Batch,
    is_late: bool,
}

impl Series {
    pub fn new(store: SeriesStore) -> Series {
        Series { store, summaries: Mutex::default() }
    }

    /// Adds what other servers need of the batch to `entries`.
    pub fn split(&self, host: &str, simulated: bool, batch: Batch, entries: &mut Vec<Entry>) -> Traffic {
        let Split { summaries, sparse, dense, is_late } = self.summaries.lock().split(host, batch);
        let parts =
            [(Holds::Summary, summaries), (Holds::Sparse, vec![sparse])].into_iter().filter(|it| !it.1.is_empty());
        entries.extend(parts.map(|(holds, batches)| Entry::Readings { host: host.into(), simulated, holds, batches }));
        Traffic { host: host.into(), batch: dense, is_late }
    }

    pub fn forget_old(&self, now: Time) {
        self.summaries.lock().forget_old(now);
    }
}

impl Cache {
    /// Queues it for the series store. This server's own latest values need not wait for a summary.
    pub(super) fn take_traffic(&self, traffic: &[Traffic]) {
        let Some(series) = &self.series else { return };
        let mut live = self.write();
        for Traffic { host, batch, .. } in traffic {
            for reading in &batch.ports {
                live.latest
                    .entry(PortId::of(host, &reading.device, reading.port))
                    .or_default()
                    .apply(reading, batch.time);
            }
        }
        let seen = live.seen.clone();
        drop(live);
        traffic.iter().for_each(|it| series.store.add(&it.host, &it.batch, &seen, it.is_late));
    }

    /// Why traffic and congestion that are read now may be missing.
    pub fn series_fault(&self) -> Option<String> {
        self.series.as_ref()?.store.fault(self.clock.now())
    }
}
