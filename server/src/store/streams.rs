//! Which batches of each spool are stored. All the streams of a commit are read in one statement and written in one.

use std::collections::BTreeMap;

use fabricwatch_core::model::{Millis, Time};
use sqlx::Row;

use super::rows::Values;
use super::{Result, Writing};
use crate::ingest::Received;

const COLUMNS: &str = "id, host, received, clock_offset, newest, last_upload";

pub struct Stream {
    pub received: Received,
    /// What to add to the agent's clock.
    pub clock_offset: Millis,
    /// The time given to the batch with the highest number.
    pub newest: Time,
}

/// By id and host.
pub type Streams = BTreeMap<(String, String), Stream>;

fn values(streams: &Streams, now: Time) -> Result<Values> {
    let mut values = Values::default();
    for ((id, host), stream) in streams {
        values.add(id)?.add(host)?.add(serde_json::to_string(&stream.received)?)?;
        values.add(stream.clock_offset)?.add(stream.newest.0)?.add(now.0)?;
    }
    Ok(values)
}

impl Writing {
    /// These streams as they are stored. A new one starts as it is given.
    pub async fn streams(&mut self, firsts: &Streams, now: Time) -> Result<Streams> {
        let tail = "ON CONFLICT (id, host) DO UPDATE SET last_upload = excluded.last_upload
            RETURNING id, host, received, clock_offset, newest";
        let mut streams = Streams::new();
        for row in self.insert("streams", COLUMNS, values(firsts, now)?, tail).await? {
            let received = serde_json::from_str(&row.try_get::<String, _>(2)?)?;
            let stream = Stream { received, clock_offset: row.try_get(3)?, newest: Time(row.try_get(4)?) };
            streams.insert((row.try_get(0)?, row.try_get(1)?), stream);
        }
        Ok(streams)
    }

    pub async fn save_streams(&mut self, streams: &Streams, now: Time) -> Result<()> {
        let tail = "ON CONFLICT (id, host) DO UPDATE
            SET received = excluded.received, clock_offset = excluded.clock_offset, newest = excluded.newest";
        self.insert("streams", COLUMNS, values(streams, now)?, tail).await.map(drop)
    }
}
