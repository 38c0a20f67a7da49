//! When no server was running. A job that failed then is reported late through no fault of its reporter.

use fabricwatch_core::alerts::rules::SHORTEST_OUTAGE;
use fabricwatch_core::model::{Millis, SECOND, Span, Time};
use sqlx::{query, query_as, query_scalar};

use crate::{Result, Store};

const NOTED_EVERY: Millis = 30 * SECOND;

impl Store {
    /// Notes that a server is running. An outage that follows another within `joined` counts as one with it.
    pub async fn note_uptime(&self, now: Time, joined: Millis) -> Result<()> {
        let note = query(
            "INSERT INTO uptime (id, alive, down_until) VALUES (1, $1, $1) ON CONFLICT (id) DO UPDATE SET alive = $1,
                 down_from = CASE WHEN $1 - uptime.alive < $2 THEN uptime.down_from
                     WHEN uptime.alive - uptime.down_until < $3 THEN COALESCE(uptime.down_from, uptime.alive) ELSE uptime.alive END,
                 down_until = CASE WHEN $1 - uptime.alive < $2 THEN uptime.down_until ELSE $1 END
             WHERE ABS($1 - uptime.alive) >= $4",
        );
        note.bind(now.0).bind(SHORTEST_OUTAGE).bind(joined).bind(NOTED_EVERY).execute(&self.writer).await?;
        Ok(())
    }

    /// The end of the last outage, or else when a server first ran.
    pub async fn served_since(&self) -> Result<Option<Time>> {
        let since = query_scalar("SELECT down_until FROM uptime WHERE down_until IS NOT NULL");
        Ok(since.fetch_optional(&self.readers).await?.map(Time))
    }

    pub async fn last_outage(&self) -> Result<Option<Span>> {
        let last = query_as("SELECT down_from, down_until FROM uptime WHERE down_from IS NOT NULL");
        Ok(last.fetch_optional(&self.readers).await?.map(|(from, until)| Span::new(Time(from), Time(until))))
    }
}
