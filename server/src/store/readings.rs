//! What agents send: written at ingest, and listed row by row.

use fabricwatch_core::fabric::{PortId, PortVersion};
use fabricwatch_core::model::wire::{Batch, Loss, PortReading};
use fabricwatch_core::model::{Change, Counter, Event, Span, Time};
use serde::Serialize;
use sqlx::{query, query_as, query_scalar};
use utoipa::ToSchema;

use super::{Listing, Page, Result, Store, Writing, from_name};

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = CounterChange)]
pub struct StoredChange {
    pub host: String,
    pub device: String,
    pub port: u32,
    pub counter: String,
    pub since: Time,
    pub time: Time,
    pub from: u64,
    pub to: u64,
    pub rise: Option<u64>,
}

#[derive(Debug)]
pub struct StoredLoss {
    pub host: String,
    pub loss: Loss,
}

impl Writing {
    pub async fn add_host(&mut self, host: &str, simulated: bool) -> Result<()> {
        query("INSERT INTO hosts (name, simulated) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET simulated = $2")
            .bind(host)
            .bind(i64::from(simulated))
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    /// Writes what is kept row by row. Flows, coverage and latest values go from the journal to a checkpoint.
    pub async fn add_batch(&mut self, host: &str, batch: &Batch) -> Result<()> {
        if let Some(info) = &batch.host {
            query("INSERT INTO host_versions (host, time, info) VALUES ($1, $2, $3) ON CONFLICT (host, time) DO UPDATE SET info = $3")
                .bind(host)
                .bind(batch.time.0)
                .bind(serde_json::to_string(info)?)
                .execute(&mut *self.0)
                .await?;
        }
        for reading in &batch.ports {
            self.add_reading(host, batch, reading).await?;
        }
        for event in &batch.events {
            query("INSERT INTO events (host, time, event) VALUES ($1, $2, $3)")
                .bind(host)
                .bind(event.time.0)
                .bind(serde_json::to_string(event)?)
                .execute(&mut *self.0)
                .await?;
        }
        for loss in &batch.losses {
            query("INSERT INTO losses (host, what, count, since, until) VALUES ($1, $2, $3, $4, $5)")
                .bind(host)
                .bind(loss.what.as_str())
                .bind(loss.count.cast_signed())
                .bind(loss.span.from.0)
                .bind(loss.span.to.0)
                .execute(&mut *self.0)
                .await?;
        }
        Ok(())
    }

    async fn add_reading(&mut self, host: &str, batch: &Batch, reading: &PortReading) -> Result<()> {
        if reading.snapshot.is_none() && batch.error_changes(reading).next().is_none() {
            return Ok(());
        }
        let port = PortId::of(host, &reading.device, reading.port).0.cast_signed();
        let is_up = reading.snapshot.as_ref().is_some_and(|snapshot| snapshot.info.state.is_up());
        query(
            "INSERT INTO ports (id, host, device, number, was_ever_up) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET was_ever_up = 1 WHERE ports.was_ever_up < $5",
        )
        .bind(port)
        .bind(host)
        .bind(&reading.device)
        .bind(i64::from(reading.port))
        .bind(i64::from(is_up))
        .execute(&mut *self.0)
        .await?;
        if let Some(snapshot) = &reading.snapshot {
            query("INSERT INTO port_versions (port, time, version) VALUES ($1, $2, $3) ON CONFLICT (port, time) DO UPDATE SET version = $3")
                .bind(port)
                .bind(batch.time.0)
                .bind(serde_json::to_string(&PortVersion::new(batch.time, snapshot))?)
                .execute(&mut *self.0)
                .await?;
        }
        for (counter, span, Change(earlier, later)) in batch.error_changes(reading) {
            query("INSERT INTO counter_changes (port, counter, since, time, earlier, later) VALUES ($1, $2, $3, $4, $5, $6)")
                .bind(port)
                .bind(counter.name())
                .bind(span.from.0)
                .bind(span.to.0)
                .bind(earlier.cast_signed())
                .bind(later.cast_signed())
                .execute(&mut *self.0)
                .await?;
        }
        Ok(())
    }
}

impl Store {
    /// Newest first.
    pub async fn events(&self, host: Option<&str>, page: Page) -> Result<Listing<(String, Event)>> {
        let (count, list) = match host {
            Some(_) => (
                "SELECT COUNT(*) FROM events WHERE host = $1",
                "SELECT host, event FROM events WHERE host = $1 ORDER BY time DESC, id DESC LIMIT $2 OFFSET $3",
            ),
            None => (
                "SELECT COUNT(*) FROM events WHERE $1 = ''",
                "SELECT host, event FROM events WHERE $1 = '' ORDER BY time DESC, id DESC LIMIT $2 OFFSET $3",
            ),
        };
        let (host, mut reading) = (host.unwrap_or(""), self.read().await?);
        let total: i64 = query_scalar(count).bind(host).fetch_one(&mut *reading.0).await?;
        let rows = query_as(list).bind(host).bind(i64::from(page.limit)).bind(i64::from(page.offset));
        let rows: Vec<(String, String)> = rows.fetch_all(&mut *reading.0).await?;
        let items = rows.into_iter().map(|(host, event)| Ok((host, serde_json::from_str(&event)?)));
        Ok(Listing { total: total as usize, items: items.collect::<Result<_>>()? })
    }

    /// Newest first.
    pub async fn changes(&self, host: Option<&str>, page: Page) -> Result<Listing<StoredChange>> {
        let (filter, host) = host.map_or(("$1 = ''", ""), |host| ("p.host = $1", host));
        let from = format!("FROM counter_changes c JOIN ports p ON p.id = c.port WHERE {filter}");
        let columns = "p.host, p.device, p.number, c.counter, c.since, c.time, c.earlier, c.later";
        let list = format!("SELECT {columns} {from} ORDER BY c.time DESC, c.id DESC LIMIT $2 OFFSET $3");
        let mut reading = self.read().await?;
        let count = query_scalar(sqlx::AssertSqlSafe(format!("SELECT COUNT(*) {from}"))).bind(host);
        let total: i64 = count.fetch_one(&mut *reading.0).await?;
        let rows =
            query_as(sqlx::AssertSqlSafe(list)).bind(host).bind(i64::from(page.limit)).bind(i64::from(page.offset));
        let rows = rows.fetch_all(&mut *reading.0).await?;
        let change = |(host, device, port, counter, since, time, from, to): (_, _, i64, String, _, _, i64, i64)| {
            let (from, to) = (from.cast_unsigned(), to.cast_unsigned());
            let rise = Counter::named(&counter).map(|counter| counter.rise(Change(from, to)));
            StoredChange {
                host,
                device,
                port: port as u32,
                counter,
                since: Time(since),
                time: Time(time),
                from,
                to,
                rise,
            }
        };
        Ok(Listing { total: total as usize, items: rows.into_iter().map(change).collect() })
    }

    /// What agents could not keep, summed by host and kind.
    pub async fn losses(&self, window: Span) -> Result<Vec<StoredLoss>> {
        let rows: Vec<(String, String, i64, i64, i64)> = query_as(
            "SELECT host, what, CAST(SUM(count) AS BIGINT), MIN(since), MAX(until) FROM losses
             WHERE until >= $1 AND since <= $2 GROUP BY host, what ORDER BY host, what",
        )
        .bind(window.from.0)
        .bind(window.to.0)
        .fetch_all(&self.readers)
        .await?;
        let loss = |(host, what, count, since, until): (_, _, i64, _, _)| {
            let span = Span::new(Time(since), Time(until));
            Ok(StoredLoss { host, loss: Loss { what: from_name(what)?, count: count.cast_unsigned(), span } })
        };
        rows.into_iter().map(loss).collect()
    }
}
