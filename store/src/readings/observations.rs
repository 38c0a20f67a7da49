//! Loads what was seen in a window of time.

use std::collections::HashSet;
use std::sync::Arc;

use fabricwatch_core::model::{Change, Counter, Span, Time};
use fabricwatch_core::telemetry::{Observations, PortId};
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, query_as, query_scalar};

use crate::{ReadTransaction, Result};

/// The most history to cache. A noisy fabric is cached for less long, and the rest is read from the database.
#[derive(Clone, Copy)]
pub struct CacheLimits {
    pub changes: usize,
    /// The limit for each of: events, kernel lines, and the versions of ports and of hosts after their first.
    pub records: usize,
}

impl ReadTransaction {
    /// Loads the window's observations, except flows, processes, and coverage that has not reached a checkpoint.
    /// Replaced hosts are left out.
    pub async fn observations(&mut self, window: Span) -> Result<Observations> {
        self.observations_where(crate::replaced::IS_CURRENT, window).await
    }

    /// `chosen` is SQL that follows a column of host names.
    pub(crate) async fn observations_where(&mut self, chosen: &str, window: Span) -> Result<Observations> {
        let mut seen = Observations::default();
        let hosts = self.load_hosts(&mut seen, chosen, window).await?;
        self.load_ports(&mut seen, chosen, window).await?;
        self.load_kernel_lines(&mut seen, window).await?;
        seen.reporters.retain(|name, _| hosts.contains(&**name));

        Ok(seen)
    }

    /// The earliest time, from `since` on, whose observations up to the present fit in `room`.
    pub async fn earliest_that_fits(&mut self, room: CacheLimits, since: Time) -> Result<Time> {
        let records = [
            "events WHERE",
            "kernel_lines WHERE",
            "port_versions v WHERE EXISTS (SELECT 1 FROM port_versions WHERE port = v.port AND time < v.time) AND",
            "host_versions v WHERE EXISTS (SELECT 1 FROM host_versions WHERE host = v.host AND time < v.time) AND",
        ];
        let records = records.map(|rows| (rows, room.records));
        let mut earliest = since;
        for (rows, most) in records.into_iter().chain([("counter_changes WHERE", room.changes)]) {
            let sql = format!("SELECT time FROM {rows} time >= $1 ORDER BY time DESC LIMIT 1 OFFSET $2");
            let one_too_many = query_scalar::<_, i64>(AssertSqlSafe(sql)).bind(earliest.0).bind(most as i64);
            earliest = one_too_many.fetch_optional(&mut *self.0).await?.map_or(earliest, |time| Time(time) + 1);
        }
        Ok(earliest)
    }

    pub(crate) async fn rows<Row>(&mut self, sql: impl sqlx::SqlSafeStr, window: Span) -> Result<Vec<Row>>
    where
        Row: for<'r> sqlx::FromRow<'r, sqlx::any::AnyRow> + Send + Unpin,
    {
        Ok(query_as(sql).bind(window.from.0).bind(window.to.0).fetch_all(&mut *self.0).await?)
    }

    /// Returns the chosen hosts. Others with rows in the window get a reporter too.
    async fn load_hosts(&mut self, seen: &mut Observations, chosen: &str, window: Span) -> Result<HashSet<String>> {
        let hosts = query_as(AssertSqlSafe(format!("SELECT name, simulated FROM hosts WHERE name {chosen}")));
        let hosts: Vec<(String, i64)> = hosts.fetch_all(&mut *self.0).await?;
        for (host, simulated) in &hosts {
            seen.reporter_mut(host).simulated = *simulated != 0;
        }
        let versions =
            "SELECT v.host, v.time, v.info FROM hosts h JOIN host_versions v ON v.host = h.name AND v.time <= $2
            AND v.time >= COALESCE((SELECT MAX(time) FROM host_versions WHERE host = h.name AND time <= $1), $1)";
        let versions = AssertSqlSafe(format!("{versions} WHERE h.name {chosen}"));
        for (host, time, info) in self.rows::<(String, i64, String)>(versions, window).await? {
            seen.reporter_mut(&host).add_version(Time(time), Arc::new(serde_json::from_str(&info)?));
        }
        // With the last span before the window, which says when a silent agent was last heard.
        let coverage = "SELECT host, since, until FROM coverage WHERE until >= $1 AND since <= $2
            UNION ALL SELECT host, MAX(until), MAX(until) FROM coverage WHERE until < $1 GROUP BY host";
        for (host, since, until) in self.rows::<(String, i64, i64)>(coverage, window).await? {
            seen.reporter_mut(&host).coverage.insert(Span::new(Time(since), Time(until)));
        }
        let losses = "SELECT host, since, until FROM losses WHERE what = 'readings' AND until >= $1 AND since <= $2";
        for (host, since, until) in self.rows::<(String, i64, i64)>(losses, window).await? {
            seen.reporter_mut(&host).losses.insert(Span::new(Time(since), Time(until)));
        }
        let events = "SELECT host, event FROM events WHERE time >= $1 AND time <= $2 ORDER BY time, id";
        // Row by row, since a storm's rows take far more memory than what is kept of them.
        let mut rows =
            query_as::<_, (String, String)>(events).bind(window.from.0).bind(window.to.0).fetch(&mut *self.0);
        while let Some((host, event)) = rows.try_next().await? {
            seen.reporter_mut(&host).add_event(serde_json::from_str(&event)?);
        }
        Ok(hosts.into_iter().map(|(host, _)| host).collect())
    }

    async fn load_ports(&mut self, seen: &mut Observations, chosen: &str, window: Span) -> Result<()> {
        let ports =
            query_as(AssertSqlSafe(format!("SELECT host, device, number, was_ever_up FROM ports WHERE host {chosen}")));
        let ports: Vec<(String, String, i64, i64)> = ports.fetch_all(&mut *self.0).await?;
        for (host, device, number, was_ever_up) in ports {
            seen.port_mut(&host, &device, number as u32).was_ever_up = was_ever_up != 0;
        }
        let versions = "SELECT v.port, v.version FROM ports p JOIN port_versions v ON v.port = p.id AND v.time <= $2
            AND v.time >= COALESCE((SELECT MAX(time) FROM port_versions WHERE port = p.id AND time <= $1), $1)";
        let versions = AssertSqlSafe(format!("{versions} WHERE p.host {chosen}"));
        for (port, version) in self.rows::<(i64, String)>(versions, window).await? {
            if let Some(history) = seen.ports.get_mut(&PortId(port.cast_unsigned())) {
                history.add_version(Arc::new(serde_json::from_str(&version)?));
            }
        }
        let changes = "SELECT port, counter, since, time, earlier, later FROM counter_changes WHERE time >= $1 AND since <= $2 ORDER BY time";
        for (port, name, since, time, earlier, later) in
            self.rows::<(i64, String, i64, i64, i64, i64)>(changes, window).await?
        {
            let history = seen.ports.get_mut(&PortId(port.cast_unsigned()));
            if let Some((history, counter)) = history.zip(Counter::named(&name)) {
                let change = Change(earlier.cast_unsigned(), later.cast_unsigned());
                history.add_change(counter, Span::new(Time(since), Time(time)), change);
            }
        }
        Ok(())
    }
}
