//! The ordered record of commits that caches follow.

use fabricwatch_core::alerts::LoggedErrors;
use fabricwatch_core::wire::Batch;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_as, query_scalar};

use crate::{ReadTransaction, Result, Store, WriteTransaction, pack, unpack};

/// One change in the journal.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Readings {
        host: String,
        simulated: bool,
        batches: Vec<Batch>,
    },
    /// Recent QP errors in a job's log.
    LogErrors {
        job: String,
        simulated: bool,
        errors: Vec<LoggedErrors>,
    },
    Recabled,
    /// An admin changed what is retired, or the baseline.
    ExpectationsChanged,
    /// Closes a generation, at the same place for every server.
    Sealed,
    Checkpointed {
        position: i64,
    },
    CableFindingsChanged,
    /// A link failed a test, or passed one after that.
    FailedTestsChanged,
}

pub struct Commit {
    pub position: i64,
    pub entries: Vec<Entry>,
}

impl WriteTransaction {
    /// Appends to the journal. Call it last: it locks the head until the commit, which keeps positions in commit
    /// order.
    pub async fn journal(&mut self, entries: &[Entry]) -> Result<i64> {
        let advance = "UPDATE positions SET position = position + 1 WHERE name = 'head' RETURNING position";
        let position: i64 = query_scalar(advance).fetch_one(&mut *self.0).await?;
        query("INSERT INTO journal (id, entries) VALUES ($1, $2)")
            .bind(position)
            .bind(pack(&entries)?)
            .execute(&mut *self.0)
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
        let commit = |(position, stored): (i64, Vec<u8>)| Ok(Commit { position, entries: unpack(&stored)? });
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
