//! The ordered record of commits that caches follow.

use anyhow::Context;
use sqlx::{AssertSqlSafe, Executor, Row, query, query_as, query_scalar};

use super::entries;
use super::entries::Entry;
use crate::database::locks::LOCK_TIMEOUT_MS;
use crate::{ReadTransaction, Result, Store, WriteTransaction};

pub struct Commit {
    pub position: i64,
    pub entries: Vec<Entry>,
}

/// Takes the next position and commits, in one message. A server that freezes therefore never holds the head, which
/// every writer needs. Until then the row waits under a number that only this session uses.
const APPEND_AND_COMMIT: &str =
    "WITH head AS (UPDATE positions SET position = position + 1 WHERE name = 'head' RETURNING position)
    UPDATE journal SET id = position FROM head WHERE id = -pg_backend_pid() RETURNING id; COMMIT; BEGIN";

impl WriteTransaction {
    /// Has the commit add these to the journal.
    pub fn journal(&mut self, entries: &[Entry]) -> Result<()> {
        entries::encode(entries, &mut self.1.journal)
    }

    /// Commits, with these last entries. Returns them with their position, if they are all that it added to the journal.
    pub async fn commit_with(mut self, entries: Vec<Entry>) -> Result<Option<Commit>> {
        let is_whole = self.1.journal.is_empty();
        self.journal(&entries)?;
        let position = if self.1.journal.is_empty() { None } else { Some(self.append().await?) };
        self.0.commit().await?;
        Ok(position.filter(|_| is_whole).map(|position| Commit { position, entries }))
    }

    /// Positions have no gaps and are in commit order, since the head stays locked until the commit.
    async fn append(&mut self) -> Result<i64> {
        let (stored, connection) = (std::mem::take(&mut self.1.journal), &mut *self.0);
        if self.1.is_shared {
            query("INSERT INTO journal (id, entries) VALUES (-pg_backend_pid(), $1)")
                .bind(stored)
                .execute(&mut *connection)
                .await?;
            let rows = connection
                .fetch_all(AssertSqlSafe(format!("SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS}; {APPEND_AND_COMMIT}")))
                .await?;
            return Ok(rows.first().context("the journal has no head")?.try_get(0)?);
        }
        let advance = "UPDATE positions SET position = position + 1 WHERE name = 'head' RETURNING position";
        let position: i64 = query_scalar(advance).fetch_one(&mut *connection).await?;
        query("INSERT INTO journal (id, entries) VALUES ($1, $2)")
            .bind(position)
            .bind(stored)
            .execute(connection)
            .await?;
        Ok(position)
    }
}

impl Store {
    pub async fn commits_after(&self, position: i64, limit: i64) -> Result<Vec<Commit>> {
        let rows: Vec<(i64, Vec<u8>)> = query_as("SELECT id, entries FROM journal WHERE id > $1 ORDER BY id LIMIT $2")
            .bind(position)
            .bind(limit)
            .fetch_all(&self.readers)
            .await?;
        let commit = |(position, stored): (i64, Vec<u8>)| Ok(Commit { position, entries: entries::decode(&stored)? });
        rows.into_iter().map(commit).collect()
    }
}

impl ReadTransaction {
    /// The last checkpoint's position and the last commit's.
    pub async fn positions(&mut self) -> Result<(i64, i64)> {
        let both = "SELECT c.position, h.position FROM positions c, positions h WHERE c.name = 'checkpoint' AND h.name = 'head'";
        Ok(query_as(both).fetch_one(&mut *self.0).await?)
    }
}
