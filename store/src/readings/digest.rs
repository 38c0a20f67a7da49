//! Loads a long time range for a few ports, with their errors summed by the database.

use crate::database::rows::listed;
use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::model::{Change, Counter, Millis, Span, Time};
use fabricwatch_core::telemetry::{Observations, PortId, Rise};
use sqlx::{AssertSqlSafe, query_as};

use crate::{ReadTransaction, Result};

/// Only this many of the newest events are loaded, since one storm can have millions.
const MOST_EVENTS: usize = 5000;
/// Matches a plain increase. Any other change is a reset or a wrap, which must be decoded for each counter in Rust.
const IS_PLAIN: &str = "earlier >= 0 AND later >= earlier";

impl ReadTransaction {
    async fn select<Row>(&mut self, sql: String, window: Span) -> Result<Vec<Row>>
    where
        Row: for<'r> sqlx::FromRow<'r, sqlx::any::AnyRow> + Send + Unpin,
    {
        Ok(query_as(AssertSqlSafe(sql)).bind(window.from.0).bind(window.to.0).fetch_all(&mut *self.0).await?)
    }

    /// The ports that counted link errors or a link down in the window.
    pub async fn ports_with_link_errors(&mut self, window: Span) -> Result<Vec<PortId>> {
        let counters = Counter::all().filter(|counter| counter.signal().is_link_error_or_down());
        let names = counters.map(|counter| format!("'{counter}'")).collect::<Vec<_>>().join(",");
        let sql = format!(
            "SELECT DISTINCT port FROM counter_changes WHERE counter IN ({names}) AND time >= $1 AND time <= $2"
        );
        Ok(self.select::<(i64,)>(sql, window).await?.into_iter().map(|(port,)| PortId(port.cast_unsigned())).collect())
    }

    /// Loads these ports and their reporters. A counter's rises within each `grain` of time are summed into one,
    /// though never across the ends of `exact`.
    pub async fn digest(
        &mut self,
        ports: &BTreeSet<PortId>,
        window: Span,
        exact: Span,
        grain: Millis,
    ) -> Result<Observations> {
        let mut seen = Observations::default();
        if ports.is_empty() {
            return Ok(seen);
        }
        let ids = listed(ports.iter().map(|port| port.0.cast_signed()));
        let named = format!(
            "SELECT host, device, number, was_ever_up, simulated FROM ports JOIN hosts ON name = host WHERE id IN ({ids}) AND $1 <= $2"
        );
        for (host, device, number, was_up, simulated) in
            self.select::<(String, String, i64, i64, i64)>(named, window).await?
        {
            seen.port_mut(&host, &device, number as u32).was_ever_up = was_up != 0;
            seen.reporter_mut(&host).simulated = simulated != 0;
        }
        self.digest_reporters(&mut seen, &ids, window).await?;
        let versions = format!(
            "SELECT v.port, v.version FROM ports p JOIN port_versions v ON v.port = p.id AND v.time <= $2
             AND v.time >= COALESCE((SELECT MAX(time) FROM port_versions WHERE port = p.id AND time <= $1), $1) WHERE p.id IN ({ids})"
        );
        for (port, version) in self.select::<(i64, String)>(versions, window).await? {
            if let Some(history) = seen.ports.get_mut(&PortId(port.cast_unsigned())) {
                history.add_version(Arc::new(serde_json::from_str(&version)?));
            }
        }
        self.digest_changes(&mut seen, &ids, window, exact, grain).await?;
        Ok(seen)
    }

    async fn digest_reporters(&mut self, seen: &mut Observations, ids: &str, window: Span) -> Result<()> {
        let hosts = format!("(SELECT host FROM ports WHERE id IN ({ids}))");
        let versions = format!(
            "SELECT v.host, v.time, v.info FROM hosts h JOIN host_versions v ON v.host = h.name AND v.time <= $2
             AND v.time >= COALESCE((SELECT MAX(time) FROM host_versions WHERE host = h.name AND time <= $1), $1) WHERE h.name IN {hosts}"
        );
        for (host, time, info) in self.select::<(String, i64, String)>(versions, window).await? {
            seen.reporter_mut(&host).add_version(Time(time), Arc::new(serde_json::from_str(&info)?));
        }
        let coverage =
            format!("SELECT host, since, until FROM coverage WHERE host IN {hosts} AND until >= $1 AND since <= $2");
        for (host, since, until) in self.select::<(String, i64, i64)>(coverage, window).await? {
            seen.reporter_mut(&host).coverage.insert(Span::new(Time(since), Time(until)));
        }
        let events = format!(
            "SELECT host, event FROM events WHERE host IN {hosts} AND time >= $1 AND time <= $2 ORDER BY time DESC LIMIT {MOST_EVENTS}"
        );
        for (host, event) in self.select::<(String, String)>(events, window).await?.into_iter().rev() {
            seen.reporter_mut(&host).add_event(serde_json::from_str(&event)?);
        }
        Ok(())
    }

    async fn digest_changes(
        &mut self,
        seen: &mut Observations,
        ids: &str,
        window: Span,
        exact: Span,
        grain: Millis,
    ) -> Result<()> {
        let Span { from: Time(from), to: Time(to) } = exact;
        let changes = format!("FROM counter_changes WHERE port IN ({ids}) AND time >= $1 AND time <= $2");
        // Sum as a float, since an integer sum that overflows is an SQL error.
        let sums = format!(
            "SELECT port, counter, MIN(since), MAX(time), SUM(CAST(later - earlier AS DOUBLE PRECISION)) {changes} AND {IS_PLAIN}
             GROUP BY port, counter, time / {grain}, time > {from}, time > {to} ORDER BY 4"
        );
        for (port, name, since, time, amount) in self.select::<(i64, String, i64, i64, f64)>(sums, window).await? {
            let found = seen.ports.get_mut(&PortId(port.cast_unsigned())).zip(Counter::named(&name));
            if let Some((history, counter)) = found.filter(|_| amount > 0.0) {
                history.add_rise(Rise { counter, span: Span::new(Time(since), Time(time)), amount: amount as u64 });
            }
        }
        let odd = format!("SELECT port, counter, since, time, earlier, later {changes} AND NOT ({IS_PLAIN})");
        for (port, name, since, time, earlier, later) in
            self.select::<(i64, String, i64, i64, i64, i64)>(odd, window).await?
        {
            if let Some((history, counter)) =
                seen.ports.get_mut(&PortId(port.cast_unsigned())).zip(Counter::named(&name))
            {
                let change = Change(earlier.cast_unsigned(), later.cast_unsigned());
                history.add_change(counter, Span::new(Time(since), Time(time)), change);
            }
        }
        Ok(())
    }
}
