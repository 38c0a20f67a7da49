//! Checkpoints, which compact the journal into flows, coverage and each counter's latest value.

use crate::Lock;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fabricwatch_core::model::{Span, Spans, Time};
use fabricwatch_core::telemetry::{Generation, Latest, PortId};
use sqlx::{query, query_as, query_scalar};

use crate::database::rows::Rows;
use crate::{Entry, ReadTransaction, Result, Store, WriteTransaction, pack, unpack};

pub struct Checkpoint {
    /// The checkpoint that this one follows.
    pub previous: i64,
    pub position: i64,
    pub generations: Vec<Arc<Generation>>,
}

/// The latest values of one host's ports, as they are stored.
pub struct HostValues {
    host: String,
    packed: Vec<u8>,
}

impl HostValues {
    pub fn of(host: &str, ports: &[(PortId, &Latest)]) -> Result<HostValues> {
        Ok(HostValues { host: host.into(), packed: pack(&ports)? })
    }
}

impl Store {
    /// When a reporter was watching in `window`, as far as that has reached a checkpoint.
    pub async fn coverage_of(&self, host: &str, window: Span) -> Result<Vec<Span>> {
        let rows = query_as("SELECT since, until FROM coverage WHERE host = $1 AND until >= $2 AND since <= $3");
        let rows: Vec<(i64, i64)> =
            rows.bind(host).bind(window.from.0).bind(window.to.0).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(since, until)| Span::new(Time(since), Time(until))).collect())
    }

    /// Call it before [`Store::save_checkpoint`], for a few hosts at a time. The values may be newer than the checkpoint:
    /// replaying older readings over them changes nothing.
    pub async fn save_latest_values(&self, hosts: Vec<HostValues>) -> Result<()> {
        let mut rows =
            Rows::new("latest_values", "host, ports", "ON CONFLICT (host) DO UPDATE SET ports = excluded.ports");
        hosts.into_iter().for_each(|HostValues { host, packed }| _ = rows.row().add(host).add(packed));
        let mut writing = self.write_under(Lock::Upkeep).await?;
        writing.insert_all(rows).await?;
        writing.commit().await
    }

    /// Does nothing if another server has written one meanwhile.
    pub async fn save_checkpoint(&self, checkpoint: Checkpoint) -> Result<()> {
        let mut writing = self.write_under(Lock::Upkeep).await?;
        let advanced = query("UPDATE positions SET position = $1 WHERE name = 'checkpoint' AND position = $2");
        if advanced.bind(checkpoint.position).bind(checkpoint.previous).execute(&mut *writing.0).await?.rows_affected()
            == 0
        {
            return Ok(());
        }
        for generation in &checkpoint.generations {
            writing.add_flows(checkpoint.position, generation).await?;
            writing.add_gauges(generation).await?;
            writing.add_coverage(&generation.coverage).await?;
        }

        // The commits since the previous checkpoint stay, for servers that are a little behind.
        query("DELETE FROM journal WHERE id <= $1").bind(checkpoint.previous).execute(&mut *writing.0).await?;
        writing.journal(&[Entry::Checkpointed { position: checkpoint.position }])?;
        writing.commit().await
    }
}

impl WriteTransaction {
    /// Lengthens the row that each span continues, so that an agent that never stops has one row.
    async fn add_coverage(&mut self, coverage: &HashMap<String, Spans>) -> Result<()> {
        let spans = || coverage.iter().flat_map(|(host, spans)| spans.iter().map(move |span| (&**host, span)));
        let Some(earliest) = spans().map(|(_, span)| span.from).min() else { return Ok(()) };
        let rows = query_as("SELECT host, since, until FROM coverage WHERE until >= $1").bind(earliest.0);
        let mut held: HashMap<String, Vec<Span>> = HashMap::new();
        for (host, since, until) in rows.fetch_all(&mut *self.0).await? {
            held.entry(host).or_default().push(Span::new(Time(since), Time(until)));
        }
        let mut ends: BTreeMap<(&str, Time), Time> = BTreeMap::new();
        for (host, span) in spans() {
            let continued = held.get(host).into_iter().flatten().filter(|held| held.contains(span.from));
            let end = ends.entry((host, continued.map(|held| held.from).max().unwrap_or(span.from))).or_default();
            *end = span.to.max(*end);
        }
        self.put_coverage(ends.into_iter().map(|((host, since), until)| (host, Span::new(since, until))).collect())
            .await
    }

    /// Inserts or extends coverage rows. No two spans may have the same host and start.
    pub(crate) async fn put_coverage(&mut self, spans: Vec<(&str, Span)>) -> Result<()> {
        let tail =
            "ON CONFLICT (host, since) DO UPDATE SET until = excluded.until WHERE coverage.until < excluded.until";
        let mut rows = Rows::new("coverage", "host, since, until", tail);
        for (host, span) in spans {
            rows.row().add(host).add(span.from.0).add(span.to.0);
        }
        self.insert_all(rows).await
    }
}

impl ReadTransaction {
    pub async fn latest_values(&mut self) -> Result<Vec<(PortId, Latest)>> {
        let current = format!("SELECT ports FROM latest_values WHERE host {}", crate::replaced::IS_CURRENT);
        let hosts: Vec<Vec<u8>> = query_scalar(sqlx::AssertSqlSafe(current)).fetch_all(&mut *self.0).await?;
        let mut ports = Vec::new();
        for packed in hosts {
            // Cloning drops the spare capacity that deserializing leaves in each map.
            ports.extend_from_slice(&unpack::<Vec<(PortId, Latest)>>(&packed)?);
        }
        Ok(ports)
    }
}
