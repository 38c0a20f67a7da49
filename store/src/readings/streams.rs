//! Which batches of each spool are stored.

use std::collections::BTreeMap;

use fabricwatch_core::model::{Millis, Span, Time};

use sqlx::{AssertSqlSafe, FromRow, query, query_as};

use crate::database::rows::{Rows, array};
use crate::{Received, Result, Store, WriteTransaction};

pub struct Stream {
    pub received: Received,
    /// What to add to the agent's clock.
    pub clock_offset: Millis,
    /// A larger offset that the last upload suggested, which may only have been slow.
    pub doubted_offset: Option<Millis>,
    /// The time given to the batch with the highest number.
    pub newest: Time,
    /// The name that its readings are stored under. `None` until its host has been described.
    pub stored_as: Option<String>,
    /// Batches were skipped, as after a restore. The agent sends only changes, so it must describe its host again.
    pub wants_snapshot: bool,
}

/// Streams by their id and host.
pub type Streams = BTreeMap<(String, String), Stream>;

impl WriteTransaction {
    /// Replaces each of these streams with its stored state. A stream that is not stored keeps the given state.
    pub async fn streams(&mut self, mut streams: Streams) -> Result<Streams> {
        let ids = Vec::from_iter(streams.keys().map(|(id, _)| id));
        let (ids, is_listed) = match self.1.is_shared {
            true => (array(ids.into_iter().map(Some)), "id = ANY($1::text::text[])"),
            false => (serde_json::to_string(&ids)?, "id IN (SELECT value FROM json_each($1))"),
        };
        let held = format!(
            "SELECT id, host, received, clock_offset, newest, stored_as, wants_snapshot, doubted_offset FROM streams WHERE {is_listed}"
        );
        for row in query(AssertSqlSafe(held)).bind(ids).fetch_all(&mut *self.0).await? {
            let (id, host, received, clock_offset, newest, stored_as, wants, doubted_offset): (
                String,
                String,
                String,
                i64,
                i64,
                _,
                i64,
                _,
            ) = FromRow::from_row(&row)?;
            if let Some(stream) = streams.get_mut(&(id, host)) {
                *stream = Stream {
                    received: serde_json::from_str(&received)?,
                    clock_offset,
                    newest: Time(newest),
                    wants_snapshot: wants != 0,
                    doubted_offset,
                    stored_as,
                };
            }
        }
        Ok(streams)
    }

    pub async fn save_streams(&mut self, streams: &Streams, now: Time) -> Result<()> {
        let tail = "ON CONFLICT (id, host) DO UPDATE SET received = excluded.received,
            clock_offset = excluded.clock_offset, newest = excluded.newest, last_upload = excluded.last_upload, stored_as = excluded.stored_as,
            wants_snapshot = excluded.wants_snapshot, doubted_offset = excluded.doubted_offset";
        let mut rows = Rows::new(
            "streams",
            "id, host, received, clock_offset, newest, last_upload, stored_as, wants_snapshot, doubted_offset",
            tail,
        );
        for ((id, host), stream) in streams {
            let row = rows.row().add(id).add(host).add(serde_json::to_string(&stream.received)?);
            row.add(stream.clock_offset)
                .add(stream.newest.0)
                .add(now.0)
                .add(stream.stored_as.clone())
                .add(i64::from(stream.wants_snapshot))
                .add(stream.doubted_offset);
        }
        self.insert_all(rows).await
    }
}

impl Store {
    /// The host, id and newest batch time of each stream active in `during`, for hosts with several such streams.
    pub async fn streams_sharing_a_host(&self, during: Span) -> Result<Vec<(String, String, Time)>> {
        let sql = "SELECT host, id, newest FROM streams WHERE newest BETWEEN $1 AND $2 AND host IN
            (SELECT host FROM streams WHERE newest BETWEEN $1 AND $2 GROUP BY host HAVING COUNT(*) > 1)";
        let rows: Vec<(String, String, i64)> =
            query_as(sql).bind(during.from.0).bind(during.to.0).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(host, id, newest)| (host, id, Time(newest))).collect())
    }
}
