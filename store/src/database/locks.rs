//! What a writer locks on PostgreSQL. SQLite has one writer at a time, and needs none of this.

use std::collections::HashSet;
use std::time::Duration;

use fabricwatch_core::model::short_name;
use fabricwatch_core::topology::stable_hash;
use sqlx::{AssertSqlSafe, Executor, query, query_scalar};
use tokio::time::Instant;

use super::rows::array;
use crate::{JobKey, Result, Store, WriteTransaction, Writing};

/// How long a statement waits for a lock, unless its writer asks for less.
pub(crate) const LOCK_TIMEOUT_MS: u128 = 60_000;
/// Longer than a frozen server's transaction may stay open.
const PATIENCE: Duration = Duration::from_secs(40);
const RETRY_PAUSE: Duration = Duration::from_millis(300);
/// A frozen server lets go before its lease, or its claim on a notification, passes to another.
const BRIEF: &str = "SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// Writers under one lock take turns, so what they have read of its subject still holds when they write.
#[derive(Clone, Copy)]
pub enum Lock<'a> {
    /// The topology, tokens, drains and the other things that change seldom.
    Site,
    Alerts,
    /// Checkpoints, rollups and deleting old data.
    Upkeep,
    /// None but those of the few rows that it changes.
    Rows,
    /// Every attempt that has this id.
    JobId(&'a str),
    Job(JobKey),
    /// Nothing yet. The writer locks each host or job that it comes to, and gives up on a wait of this length.
    AsNeeded(Duration),
}

fn key(kind: &str, name: &str) -> i64 {
    stable_hash(&[b"fabricwatch", kind.as_bytes(), name.as_bytes()]).cast_signed()
}

impl Lock<'_> {
    /// For background work on several jobs, which is tried again in any case.
    pub const SOME_JOBS: Lock<'static> = Lock::AsNeeded(Duration::from_millis(500));

    fn statement(self) -> String {
        let take = |kind, name| format!("SELECT pg_advisory_xact_lock({})", key(kind, name));
        match self {
            Lock::Site => take("site", ""),
            Lock::Alerts => format!("{BRIEF}; {}", take("alerts", "")),
            Lock::Rows => BRIEF.into(),
            Lock::Upkeep => take("upkeep", ""),
            // Files whose id was guessed are kept under that id, `~` and a suffix.
            Lock::JobId(id) => take("job", id.split('~').next().unwrap_or(id)),
            Lock::Job(JobKey(key)) => format!("SELECT 1 FROM jobs WHERE key = {key} FOR NO KEY UPDATE"),
            Lock::AsNeeded(_) => "SELECT 1".into(),
        }
    }
}

/// Whether another writer was in the way (`lock_not_available` or `deadlock_detected`), so that a retry may succeed.
pub fn is_contention(error: &anyhow::Error) -> bool {
    super::has_code(error, &["55P03", "40P01"])
}

impl Store {
    /// Gives its connection back between tries, or those who wait for one frozen server would use up the pool.
    pub(crate) async fn write_shared(&self, lock: Lock<'_>) -> Result<WriteTransaction> {
        let later = if let Lock::AsNeeded(wait) = lock { wait.as_millis() } else { LOCK_TIMEOUT_MS };
        let take = format!("SET LOCAL lock_timeout = 100; {}; SET LOCAL lock_timeout = {later}", lock.statement());
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut transaction = self.writer.begin().await?;
            match transaction.execute(AssertSqlSafe(&*take)).await.map_err(anyhow::Error::from) {
                Ok(_) => return Ok(WriteTransaction(transaction, Writing { is_shared: true, journal: Vec::new() })),
                Err(error) if is_contention(&error) && Instant::now() < deadline => transaction.rollback().await?,
                Err(error) => return Err(error),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

impl WriteTransaction {
    /// Takes one more lock, until the commit.
    pub async fn lock(&mut self, lock: Lock<'_>) -> Result<()> {
        if self.1.is_shared {
            self.0.execute(AssertSqlSafe(lock.statement())).await?;
        }
        Ok(())
    }

    /// Locks the streams and readings of these hosts, and of their namesakes in other domains. It does not wait, and
    /// returns the hosts that another writer holds.
    pub async fn lock_hosts<'a>(&mut self, hosts: &[&'a str]) -> Result<HashSet<&'a str>> {
        if !self.1.is_shared {
            return Ok(HashSet::new());
        }
        let keys = Vec::from_iter(hosts.iter().map(|host| key("host", &short_name(host))));
        let take = "SELECT key FROM unnest($1::text::bigint[]) key WHERE NOT pg_try_advisory_xact_lock(key)";
        let held: Vec<i64> = query_scalar(take).bind(array(keys.iter().map(Some))).fetch_all(&mut *self.0).await?;
        Ok(hosts.iter().zip(keys).filter(|(_, key)| held.contains(key)).map(|(host, _)| *host).collect())
    }

    /// Locks the attempts that have these ids or are these array tasks, and keeps others from adding one.
    pub(crate) async fn lock_attempts(&mut self, ids: &[&str]) -> Result<()> {
        if self.1.is_shared {
            let take = Vec::from_iter(ids.iter().map(|id| Lock::JobId(id).statement()));
            self.0.execute(AssertSqlSafe(take.join("; "))).await?;
            let rows = "SELECT 1 FROM jobs WHERE id = ANY($1::text::text[]) OR array_task = ANY($1::text::text[])
                ORDER BY key FOR NO KEY UPDATE";
            query(rows).bind(array(ids.iter().map(Some))).execute(&mut *self.0).await?;
        }
        Ok(())
    }
}
