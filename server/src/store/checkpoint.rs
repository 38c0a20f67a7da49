//! What the journal is boiled down to: flows, coverage and each counter's latest value.

use std::sync::Arc;

use fabricwatch_core::fabric::PortId;
use fabricwatch_core::model::Span;
use sqlx::{query, query_scalar};

use super::{Reading, Result, Store, Writing, pack, unpack};
use crate::live::{Entry, Generation, Latest};

pub struct Checkpoint {
    /// The checkpoint that this one follows.
    pub previous: i64,
    pub position: i64,
    pub generations: Vec<Arc<Generation>>,
    pub latest: Vec<(Arc<str>, HostValues)>,
}

type HostValues = Vec<(PortId, Latest)>;

impl Store {
    /// Does nothing if another server has written one meanwhile.
    pub async fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        let latest =
            checkpoint.latest.iter().map(|(host, ports)| Ok((host, pack(ports)?))).collect::<Result<Vec<_>>>()?;
        let mut writing = self.write().await?;
        let advanced = query("UPDATE positions SET position = $1 WHERE name = 'checkpoint' AND position = $2");
        if advanced.bind(checkpoint.position).bind(checkpoint.previous).execute(&mut *writing.0).await?.rows_affected()
            == 0
        {
            return Ok(());
        }
        for generation in &checkpoint.generations {
            writing.add_flows(checkpoint.position, generation).await?;
            for (host, spans) in &generation.coverage {
                for span in spans.iter() {
                    writing.add_coverage(host, span).await?;
                }
            }
        }
        for (host, packed) in latest {
            query("UPDATE hosts SET latest = $1 WHERE name = $2")
                .bind(packed)
                .bind(&**host)
                .execute(&mut *writing.0)
                .await?;
        }
        // The commits since the previous checkpoint stay, for servers that are a little behind.
        query("DELETE FROM journal WHERE id <= $1").bind(checkpoint.previous).execute(&mut *writing.0).await?;
        writing.journal(&[Entry::Checkpointed { position: checkpoint.position }]).await?;
        writing.commit().await
    }
}

impl Writing {
    /// Lengthens the row that the span continues, so that an agent that never stops has one row.
    async fn add_coverage(&mut self, host: &str, span: Span) -> Result<()> {
        let continued = query_scalar(
            "SELECT since FROM coverage WHERE host = $1 AND since <= $2 AND until >= $2 ORDER BY since DESC LIMIT 1",
        );
        let since: Option<i64> = continued.bind(host).bind(span.from.0).fetch_optional(&mut *self.0).await?;
        query(
            "INSERT INTO coverage (host, since, until) VALUES ($1, $2, $3)
             ON CONFLICT (host, since) DO UPDATE SET until = $3 WHERE coverage.until < $3",
        )
        .bind(host)
        .bind(since.unwrap_or(span.from.0))
        .bind(span.to.0)
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }
}

impl Reading {
    pub async fn latest_values(&mut self) -> Result<Vec<(PortId, Latest)>> {
        let hosts: Vec<Vec<u8>> =
            query_scalar("SELECT latest FROM hosts WHERE latest IS NOT NULL").fetch_all(&mut *self.0).await?;
        let mut ports = Vec::new();
        for packed in hosts {
            ports.extend(unpack::<Vec<(PortId, Latest)>>(&packed)?);
        }
        Ok(ports)
    }
}
