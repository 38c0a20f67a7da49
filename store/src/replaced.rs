//! The hosts whose place another has taken. Their readings stay in the database, and are loaded only when asked for.

use std::collections::{BTreeSet, HashMap};

use fabricwatch_core::model::{Span, Time};
use fabricwatch_core::telemetry::{Latest, Observations, PortId, Succession};
use sqlx::{AssertSqlSafe, query, query_as, query_scalar};

use crate::database::rows::{self, Rows};
use crate::{ReadTransaction, Result, Store, unpack};

/// Follows a column of host names, as the condition that the host has not been replaced.
pub(crate) const IS_CURRENT: &str = "NOT IN (SELECT host FROM replaced_hosts WHERE is_back = 0)";

const HOSTS_PER_WRITE: usize = 200;

pub struct ReplacedHost {
    pub succession: Succession,
    /// It has reported again, and so is a host like any other.
    pub is_back: bool,
}

pub enum ReplacedFilter<'a> {
    Named(&'a str),
    /// They were heard at some time in the span.
    During(Span),
    WithPorts(&'a [PortId]),
    /// They had one of these sets of adapters under an earlier name, at some time in the span.
    WithAdapters(&'a [u64], Span),
}

fn id_of(host: &str) -> u64 {
    PortId::of(host, "", 0).0
}

fn listed(ids: impl IntoIterator<Item = u64>) -> String {
    rows::listed(ids.into_iter().map(u64::cast_signed))
}

/// As [`IS_CURRENT`], for being one of these.
fn is_among<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    format!("IN (SELECT host FROM replaced_hosts WHERE id IN ({}))", listed(hosts.into_iter().map(id_of)))
}

impl ReadTransaction {
    /// As [`ReadTransaction::observations`], of replaced hosts alone.
    pub async fn observations_of(&mut self, hosts: &[Succession], window: Span) -> Result<Observations> {
        self.observations_where(&is_among(hosts.iter().map(|it| &*it.host)), window).await
    }
}

impl Store {
    async fn replaced_where(&self, condition: String) -> Result<Vec<ReplacedHost>> {
        let sql = format!(
            "SELECT host, successor, adapters, first_heard, last_heard, is_back FROM replaced_hosts WHERE {condition} ORDER BY last_heard"
        );
        let rows: Vec<(String, String, Option<i64>, i64, i64, i64)> =
            query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.readers).await?;
        let read = |(host, successor, adapters, first, last, is_back): (_, _, Option<i64>, _, _, _)| {
            let (adapters, heard) = (adapters.map(i64::cast_unsigned), Span::new(Time(first), Time(last)));
            ReplacedHost { succession: Succession { host, successor, adapters, heard }, is_back: is_back != 0_i64 }
        };
        Ok(rows.into_iter().map(read).collect())
    }

    /// Those that have not come back, the latest last.
    pub async fn replaced_hosts(&self, filter: ReplacedFilter<'_>) -> Result<Vec<Succession>> {
        let during = |span: Span| format!("last_heard >= {} AND first_heard <= {}", span.from.0, span.to.0);
        let condition = match filter {
            ReplacedFilter::Named(host) => format!("id = {}", id_of(host).cast_signed()),
            ReplacedFilter::During(span) => during(span),
            ReplacedFilter::WithPorts(ports) => {
                format!("host IN (SELECT host FROM ports WHERE id IN ({}))", listed(ports.iter().map(|port| port.0)))
            }
            ReplacedFilter::WithAdapters(sets, span) => {
                format!("adapters IN ({}) AND {}", listed(sets.iter().copied()), during(span))
            }
        };
        let found = self.replaced_where(format!("is_back = 0 AND {condition}")).await?;
        Ok(found.into_iter().map(|it| it.succession).collect())
    }

    /// The records of these hosts, and of all that were last heard from `since` on.
    pub async fn replacements_around(&self, hosts: &[&str], since: Time) -> Result<Vec<ReplacedHost>> {
        self.replaced_where(format!(
            "last_heard >= {} OR id IN ({})",
            since.0,
            listed(hosts.iter().map(|it| id_of(it)))
        ))
        .await
    }

    /// Two numbers that change when a host is replaced or comes back.
    pub async fn replaced_counts(&self) -> Result<(i64, i64)> {
        let counts = "SELECT COUNT(*), CAST(COALESCE(SUM(is_back), 0) AS BIGINT) FROM replaced_hosts";
        Ok(query_as(counts).fetch_one(&self.readers).await?)
    }

    /// When each host that has not been replaced first described itself.
    pub async fn first_heard(&self) -> Result<HashMap<String, Time>> {
        let sql = format!(
            "SELECT name, (SELECT MIN(time) FROM host_versions WHERE host = name) FROM hosts WHERE name {IS_CURRENT}"
        );
        let rows: Vec<(String, Option<i64>)> = query_as(AssertSqlSafe(sql)).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().filter_map(|(host, time)| Some((host, Time(time?)))).collect())
    }

    pub async fn put_replaced(&self, hosts: &[ReplacedHost]) -> Result<()> {
        for hosts in hosts.chunks(HOSTS_PER_WRITE) {
            let replace = "ON CONFLICT (id) DO UPDATE SET successor = excluded.successor, adapters = excluded.adapters,
                last_heard = excluded.last_heard, is_back = excluded.is_back";
            let mut rows =
                Rows::new("replaced_hosts", "id, host, successor, adapters, first_heard, last_heard, is_back", replace);
            for ReplacedHost { succession: it, is_back } in hosts {
                let row = rows.row().add(id_of(&it.host).cast_signed()).add(&it.host).add(&it.successor);
                row.add(it.adapters.map(u64::cast_signed))
                    .add(it.heard.from.0)
                    .add(it.heard.to.0)
                    .add(i64::from(*is_back));
            }
            let mut writing = self.write_under(crate::Lock::Upkeep).await?;
            writing.insert_all(rows).await?;
            // Nobody will report these exits. The record of each process still says that none was seen.
            let gone = is_among(hosts.iter().filter(|it| !it.is_back).map(|it| &*it.succession.host));
            let end = format!(
                "UPDATE processes SET ended = (SELECT last_heard FROM replaced_hosts r WHERE r.host = processes.host)
                 WHERE ended IS NULL AND host {gone}"
            );
            query(AssertSqlSafe(end)).persistent(false).execute(&mut *writing.0).await?;
            writing.commit().await?;
        }
        Ok(())
    }

    /// The last values of these ports, as far as they reached a checkpoint.
    pub async fn last_values(&self, ports: &BTreeSet<PortId>) -> Result<Vec<(PortId, Latest)>> {
        let ids = listed(ports.iter().map(|port| port.0));
        let sql = format!("SELECT ports FROM latest_values WHERE host IN (SELECT host FROM ports WHERE id IN ({ids}))");
        let mut values = Vec::new();
        for packed in query_scalar::<_, Vec<u8>>(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.readers).await? {
            values
                .extend(unpack::<Vec<(PortId, Latest)>>(&packed)?.into_iter().filter(|(port, _)| ports.contains(port)));
        }
        Ok(values)
    }

    /// Deletes the replaced hosts that were last heard before `horizon`, with their ports.
    pub async fn delete_replaced_before(&self, horizon: Time) -> Result<()> {
        let old = self.replaced_where(format!("last_heard < {}", horizon.0)).await?;
        for hosts in old.chunks(HOSTS_PER_WRITE) {
            let gone = is_among(hosts.iter().filter(|it| !it.is_back).map(|it| &*it.succession.host));
            let mut writing = self.write_under(crate::Lock::Upkeep).await?;
            for rows in [
                format!("port_versions WHERE port IN (SELECT id FROM ports WHERE host {gone})"),
                format!("ports WHERE host {gone}"),
                format!("host_versions WHERE host {gone}"),
                format!("coverage WHERE host {gone}"),
                format!("latest_values WHERE host {gone}"),
                format!("hosts WHERE name {gone}"),
                format!("replaced_hosts WHERE id IN ({})", listed(hosts.iter().map(|it| id_of(&it.succession.host)))),
            ] {
                query(AssertSqlSafe(format!("DELETE FROM {rows}"))).persistent(false).execute(&mut *writing.0).await?;
            }
            writing.commit().await?;
        }
        Ok(())
    }
}
