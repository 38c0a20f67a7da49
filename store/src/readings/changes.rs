//! What agents send: written at ingest, and listed row by row.

use std::collections::BTreeMap;

use fabricwatch_core::model::{Change, Counter, Event, PortName, Span, Time};
use fabricwatch_core::telemetry::{PortId, PortVersion};
use fabricwatch_core::wire::{Batch, Loss, PortReading};
use sea_query::{Expr, ExprTrait, Order};
use serde::Serialize;
use sqlx::{FromRow, Row, query_as};
use utoipa::ToSchema;

use crate::database::rows::{Rows, select};
use crate::{Listing, Page, Result, Store, WriteTransaction, from_name, storable};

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

/// What one commit keeps row by row. Flows, coverage and latest values go from the journal to a checkpoint.
/// Rows that replace others are in maps, since one statement may not replace a row twice.
pub struct ReadingRows {
    hosts: BTreeMap<String, bool>,
    host_versions: BTreeMap<(String, Time), String>,
    /// By port id: the host, the port's name, and whether it was up.
    ports: BTreeMap<i64, (String, PortName, bool)>,
    port_versions: BTreeMap<(i64, Time), String>,
    changes: Rows,
    events: Rows,
    kernel_lines: Rows,
    losses: Rows,
}

impl Default for ReadingRows {
    fn default() -> Self {
        ReadingRows {
            hosts: BTreeMap::new(),
            host_versions: BTreeMap::new(),
            ports: BTreeMap::new(),
            port_versions: BTreeMap::new(),
            changes: Rows::new("counter_changes", "port, counter, since, time, earlier, later", ""),
            events: Rows::new("events", "host, time, event", ""),
            kernel_lines: Rows::new("kernel_lines", "host, time, text", ""),
            losses: Rows::new("losses", "host, what, count, since, until", ""),
        }
    }
}

impl ReadingRows {
    pub fn add_host(&mut self, host: &str, simulated: bool) {
        self.hosts.insert(host.into(), simulated);
    }

    pub fn add_batch(&mut self, host: &str, batch: &Batch) -> Result<()> {
        if let Some(info) = &batch.host {
            self.host_versions.insert((host.into(), batch.time), serde_json::to_string(info)?);
        }
        for reading in &batch.ports {
            self.add_reading(host, batch, reading)?;
        }
        for event in &batch.events {
            self.events.row().add(host).add(event.time.0).add(serde_json::to_string(event)?);
        }
        for line in &batch.kernel_lines {
            self.kernel_lines.row().add(host).add(line.time.0).add(storable(&line.text));
        }
        for Loss { what, count, span } in &batch.losses {
            let row = self.losses.row().add(host).add(what.as_str());
            row.add(count.cast_signed()).add(span.from.0).add(span.to.0);
        }
        Ok(())
    }

    fn add_reading(&mut self, host: &str, batch: &Batch, reading: &PortReading) -> Result<()> {
        if reading.snapshot.is_none() && batch.error_changes(reading).next().is_none() {
            return Ok(());
        }
        let port = PortId::of(host, &reading.device, reading.port).0.cast_signed();
        let (.., was_up) = self.ports.entry(port).or_insert_with(|| (host.into(), reading.name(), false));
        if let Some(snapshot) = &reading.snapshot {
            *was_up |= snapshot.info.state.is_up();
            self.port_versions
                .insert((port, batch.time), serde_json::to_string(&PortVersion::new(batch.time, snapshot))?);
        }
        for (counter, span, Change(earlier, later)) in batch.error_changes(reading) {
            let row = self.changes.row().add(port).add(counter.name()).add(span.from.0).add(span.to.0);
            row.add(earlier.cast_signed()).add(later.cast_signed());
        }
        Ok(())
    }
}

impl WriteTransaction {
    pub async fn add_readings(&mut self, added: ReadingRows) -> Result<()> {
        let mut hosts =
            Rows::new("hosts", "name, simulated", "ON CONFLICT (name) DO UPDATE SET simulated = excluded.simulated");
        for (host, simulated) in added.hosts {
            hosts.row().add(host).add(i64::from(simulated));
        }
        let replace = "ON CONFLICT (host, time) DO UPDATE SET info = excluded.info";
        let mut host_versions = Rows::new("host_versions", "host, time, info", replace);
        for ((host, time), info) in added.host_versions {
            host_versions.row().add(host).add(time.0).add(info);
        }
        let raise = "ON CONFLICT (id) DO UPDATE SET was_ever_up = 1 WHERE ports.was_ever_up < excluded.was_ever_up";
        let mut ports = Rows::new("ports", "id, host, device, number, was_ever_up", raise);
        for (id, (host, name, was_up)) in added.ports {
            ports.row().add(id).add(host).add(name.device).add(i64::from(name.port)).add(i64::from(was_up));
        }
        let replace = "ON CONFLICT (port, time) DO UPDATE SET version = excluded.version";
        let mut port_versions = Rows::new("port_versions", "port, time, version", replace);
        for ((port, time), version) in added.port_versions {
            port_versions.row().add(port).add(time.0).add(version);
        }
        let plain = [added.changes, added.events, added.kernel_lines, added.losses];
        for rows in [hosts, host_versions, ports, port_versions].into_iter().chain(plain) {
            self.insert_all(rows).await?;
        }
        Ok(())
    }
}

impl Store {
    /// Newest first.
    pub async fn events(&self, host: Option<&str>, page: Page) -> Result<Listing<(String, Event)>> {
        let mut events = select("host, event", "events");
        events
            .and_where_option(host.map(|host| Expr::col("host").eq(host)))
            .order_by("time", Order::Desc)
            .order_by("id", Order::Desc);
        self.list(events, page, |row| Ok((row.try_get(0)?, serde_json::from_str(&row.try_get::<String, _>(1)?)?))).await
    }

    /// Newest first.
    pub async fn changes(&self, host: Option<&str>, page: Page) -> Result<Listing<StoredChange>> {
        let mut changes = select("host, device, number, counter, since, time, earlier, later", "counter_changes");
        changes
            .inner_join("ports", Expr::cust("ports.id = port"))
            .and_where_option(host.map(|host| Expr::col("host").eq(host)));
        changes.order_by("time", Order::Desc).order_by(("counter_changes", "id"), Order::Desc);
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
        self.list(changes, page, |row| Ok(change(FromRow::from_row(row)?))).await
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
