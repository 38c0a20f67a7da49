//! Silences, past and present.

use fabricwatch_core::alerts::Silence;
use fabricwatch_core::model::Time;
use sqlx::{query, query_as, query_scalar};

use crate::{Result, Store, storable};

type SilenceRow = (i64, String, String, String, i64, i64);

fn silence((id, hosts, switches, note, since, until): SilenceRow) -> Result<Silence> {
    Ok(Silence { id, hosts, switches: serde_json::from_str(&switches)?, note, since: Time(since), until: Time(until) })
}

impl Store {
    /// Stores a silence, and returns it with its id.
    pub async fn add_silence(&self, silence: Silence) -> Result<Silence> {
        let insert =
            "INSERT INTO silences (hosts, switches, note, since, until) VALUES ($1, $2, $3, $4, $5) RETURNING id";
        let insert =
            query_scalar(insert).bind(storable(&silence.hosts)).bind(serde_json::to_string(&silence.switches)?);
        let mut writing = self.write_under(crate::Lock::Rows).await?;
        let insert = insert.bind(storable(&silence.note)).bind(silence.since.0).bind(silence.until.0);
        let id = insert.fetch_one(&mut *writing.0).await?;
        writing.commit().await?;
        Ok(Silence { id, ..silence })
    }

    /// The silences that had not ended by `time`, newest first.
    pub async fn silences_since(&self, time: Time) -> Result<Vec<Silence>> {
        let sql = "SELECT id, hosts, switches, note, since, until FROM silences WHERE until > $1 ORDER BY id DESC";
        query_as(sql).bind(time.0).fetch_all(&self.readers).await?.into_iter().map(silence).collect()
    }

    /// Ends a silence now, or cancels one that has not begun. `None` if there is no such silence.
    pub async fn end_silence(&self, id: i64, now: Time) -> Result<Option<Silence>> {
        let end = "UPDATE silences SET until = $2, since = CASE WHEN since > $2 THEN $2 ELSE since END
            WHERE id = $1 AND until > $2";
        query(end).bind(id).bind(now.0).execute(&self.writer).await?;
        let found = query_as("SELECT id, hosts, switches, note, since, until FROM silences WHERE id = $1").bind(id);
        found.fetch_optional(&self.readers).await?.map(silence).transpose()
    }
}
