//! Deletes old rows, a few at a time, and measures what is left.

use fabricwatch_core::model::{DAY, Millis, Outcome, Span, Time};
use sqlx::{AssertSqlSafe, Executor, query, query_as, query_scalar};

use crate::jobs::outcomes::has_outcome;
use crate::series::LEVELS;
use crate::{Horizons, ReadTransaction, Result, Store, WriteTransaction};

/// Keeps each transaction short, since uploads wait for it.
const ROWS_AT_ONCE: u64 = 2000;

/// A table, its key, and which of its rows are not needed from `$1` on.
type Old = (&'static str, &'static str, &'static str);

const READINGS: [Old; 9] = [
    ("counter_changes", "time, id", "time < $1"),
    ("events", "time, id", "time < $1"),
    ("kernel_lines", "time, id", "time < $1"),
    ("losses", "id", "until < $1"),
    ("processes", "host, pid, fingerprint", "ended < $1"),
    (
        "port_versions",
        "port, time",
        "time < $1 AND EXISTS (SELECT 1 FROM port_versions WHERE port = old.port AND time > old.time AND time <= $1)",
    ),
    (
        "host_versions",
        "host, time",
        "time < $1 AND EXISTS (SELECT 1 FROM host_versions WHERE host = old.host AND time > old.time AND time <= $1)",
    ),
    ("topology", "id", "EXISTS (SELECT 1 FROM topology WHERE part = old.part AND id > old.id AND since <= $1)"),
    (
        "outbox",
        "id",
        "next_attempt IS NULL AND created < $1 AND NOT EXISTS (SELECT 1 FROM alerts WHERE id = old.alert AND COALESCE(ended, $1) >= $1)",
    ),
];

const DIAGNOSES: [Old; 6] = [
    ("audit_log", "id", "time < $1"),
    ("drains", "id", "changed < $1 AND state NOT IN ('held', 'ordered', 'drained', 'resuming')"),
    ("cable_findings", "link, since", "until < $1"),
    ("alerts", "id", "ended < $1 AND NOT EXISTS (SELECT 1 FROM outbox WHERE alert = old.id)"),
    ("silences", "id", "until < $1"),
    ("streams", "id, host", "last_upload < $1"),
];

/// A port's last pass or failure stays for ever, since its link's health rests on it.
const SUPERSEDED_TESTS: &str = "began < $1 AND (outcome NOT IN ('pass', 'fail') OR EXISTS
    (SELECT 1 FROM link_tests WHERE port = old.port AND began > old.began AND outcome IN ('pass', 'fail')))";

/// PostgreSQL's files do not shrink after deletes, so size is estimated by row. Each table, with its rows' extra
/// bytes.
const WEIGHED: [(&str, &str); 17] = [
    ("link_tests", "octet_length(test)"),
    ("pods", "octet_length(run) + 200"),
    ("gauge_rollups", "octet_length(ports)"),
    ("flow_rollups", "octet_length(ports)"),
    ("flows", "octet_length(ports)"),
    ("journal", "octet_length(entries)"),
    ("counter_changes", "100"),
    ("events", "octet_length(event)"),
    ("kernel_lines", "octet_length(text)"),
    ("processes", "octet_length(process) + 100"),
    ("port_versions", "octet_length(version)"),
    ("topology", "octet_length(content)"),
    ("jobs", "octet_length(nodes) + 200"),
    ("log_excerpts", "octet_length(text)"),
    ("diagnoses", "octet_length(diagnosis) + COALESCE(octet_length(account), 0)"),
    ("alerts", "octet_length(alert)"),
    ("outbox", "octet_length(body)"),
];
const ROW_BYTES: u64 = 120;

fn kinds(horizons: &mut Horizons) -> [(&'static str, &mut Time); 6] {
    let Horizons { minutes, ten_minutes, readings, diagnoses, successful_logs, successful_jobs } = horizons;
    [
        ("minutes", minutes),
        ("ten_minutes", ten_minutes),
        ("readings", readings),
        ("diagnoses", diagnoses),
        ("successful_logs", successful_logs),
        ("successful_jobs", successful_jobs),
    ]
}

/// How long after its end a job is last reviewed.
pub const LAST_REVIEW: Millis = DAY;

impl ReadTransaction {
    pub async fn horizons(&mut self) -> Result<Horizons> {
        let stored: Vec<(String, i64)> = query_as("SELECT kind, since FROM horizons").fetch_all(&mut *self.0).await?;
        let mut horizons = Horizons::default();
        for (kind, horizon) in kinds(&mut horizons) {
            *horizon = stored.iter().find(|it| it.0 == kind).map_or(Time(0), |it| Time(it.1));
        }
        Ok(horizons)
    }
}

impl WriteTransaction {
    async fn old_jobs(&mut self, chosen: &str, horizon: Time) -> Result<Vec<i64>> {
        let old = format!(
            "SELECT key FROM jobs JOIN diagnoses ON job = key WHERE ended < $1 AND review_at IS NULL AND {chosen} LIMIT 100"
        );
        Ok(query_scalar(AssertSqlSafe(old)).bind(horizon.0).fetch_all(&mut *self.0).await?)
    }

    async fn move_horizons(&mut self, mut horizons: Horizons) -> Result<()> {
        for (kind, horizon) in kinds(&mut horizons) {
            let put = "INSERT INTO horizons (kind, since) VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET since = $2 WHERE horizons.since < $2";
            query(put).bind(kind).bind(horizon.0).execute(&mut *self.0).await?;
        }
        // Cancel reviews of jobs whose per-minute traffic is deleted: they would replace a diagnosis with a poorer
        // one.
        let settle = "UPDATE jobs SET review_at = NULL WHERE review_at IS NOT NULL AND ended < $1
            AND review_at <= ended + $2 AND EXISTS (SELECT 1 FROM diagnoses WHERE job = key)";
        query(settle).bind(horizons.minutes.0).bind(LAST_REVIEW).execute(&mut *self.0).await?;
        self.cut_coverage(horizons.readings).await
    }

    /// Trims coverage, so that time whose errors are deleted does not look clean. Keeps when a silent agent last
    /// reported.
    async fn cut_coverage(&mut self, horizon: Time) -> Result<()> {
        let cut = "DELETE FROM coverage WHERE since < $1 RETURNING host, until";
        let cut: Vec<(String, i64)> = query_as(cut).bind(horizon.0).fetch_all(&mut *self.0).await?;
        let mut ends = std::collections::BTreeMap::<&str, Time>::new();
        for (host, until) in &cut {
            ends.entry(host).and_modify(|end| *end = Time(*until).max(*end)).or_insert(Time(*until));
        }
        self.put_coverage(ends.into_iter().map(|(host, end)| (host, Span::new(horizon.min(end), end))).collect()).await
    }
}

impl Store {
    /// Deletes data before the horizons. They move first, so that an interrupted run never shows partial data as
    /// complete.
    pub async fn forget_before(&self, horizons: Horizons) -> Result<()> {
        if self.read().await?.horizons().await? == horizons && self.has_forgotten(horizons) {
            return Ok(());
        }
        let mut writing = self.write_under(crate::Lock::Upkeep).await?;
        writing.move_horizons(horizons).await?;
        writing.commit().await?;
        self.drop_partitions(horizons.readings).await?;
        for level in LEVELS {
            let old = format!("width = {} AND start <= $1", level.width);
            self.delete("flow_rollups", "width, start, shard", &old, level.kept_since(&horizons) - level.block).await?;
            self.delete("gauge_rollups", "width, start, gauge, shard", &old, level.kept_since(&horizons) - level.width)
                .await?;
        }
        for (tables, horizon) in [(&READINGS[..], horizons.readings), (&DIAGNOSES, horizons.diagnoses)] {
            for (table, key, old) in tables {
                self.delete(table, key, old, horizon).await?;
            }
        }
        self.delete("link_tests", "port, began", SUPERSEDED_TESTS, horizons.readings).await?;
        // A prolog tests every port before every job, so what found no fault goes sooner.
        let routine = format!("outcome IN ('pass', 'not_run') AND {SUPERSEDED_TESTS}");
        self.delete("link_tests", "port, began", &routine, horizons.minutes).await?;
        // A job that was uploaded recently is kept until its diagnosis is old too.
        self.delete_jobs("computed < $1", horizons.diagnoses).await?;
        let is_routine =
            format!("verdict = 'no_fault_found' AND ruling IS NULL AND {}", has_outcome(|it| it == Outcome::Succeeded));
        self.delete_jobs(&is_routine, horizons.successful_jobs).await?;
        self.delete_logs(&is_routine, horizons.successful_logs).await?;
        *self.forgotten.lock() = Some(horizons);
        Ok(())
    }

    fn has_forgotten(&self, horizons: Horizons) -> bool {
        *self.forgotten.lock() == Some(horizons)
    }

    async fn delete(&self, table: &str, key: &str, old: &str, horizon: Time) -> Result<()> {
        let found = format!("SELECT {key} FROM {table} old WHERE {old} LIMIT {ROWS_AT_ONCE}");
        // Check on a read connection first: finding nothing can take a table scan, which must not block writers.
        while query(AssertSqlSafe(&*found)).bind(horizon.0).fetch_optional(&self.readers).await?.is_some() {
            let mut writing = self.write_under(crate::Lock::Upkeep).await?;
            let delete = format!("DELETE FROM {table} WHERE ({key}) IN ({found})");
            query(AssertSqlSafe(delete)).bind(horizon.0).execute(&mut *writing.0).await?;
            writing.commit().await?;
        }
        Ok(())
    }

    /// Deletes the output of the `chosen` jobs that ended before `horizon`, and leaves a note of that with each.
    async fn delete_logs(&self, chosen: &str, horizon: Time) -> Result<()> {
        loop {
            let mut writing = self.write_under(crate::Lock::Upkeep).await?;
            let keys = writing.old_jobs(&format!("log_bytes_kept > 0 AND {chosen}"), horizon).await?;
            if keys.is_empty() {
                return Ok(());
            }
            for key in keys {
                query("DELETE FROM log_excerpts WHERE job = $1").bind(key).execute(&mut *writing.0).await?;
                query("UPDATE jobs SET log_bytes_kept = 0 WHERE key = $1").bind(key).execute(&mut *writing.0).await?;
                writing
                    .add_unread_log(
                        crate::JobKey(key),
                        "its files",
                        "it was deleted to keep the database under its size limit",
                    )
                    .await?;
            }
            writing.commit().await?;
        }
    }

    /// Deletes the `chosen` jobs that ended before `horizon`.
    async fn delete_jobs(&self, chosen: &str, horizon: Time) -> Result<()> {
        loop {
            let mut writing = self.write_under(crate::Lock::Upkeep).await?;
            let keys = writing.old_jobs(chosen, horizon).await?;
            if keys.is_empty() {
                return Ok(());
            }
            for key in keys {
                writing.delete_job(crate::JobKey(key)).await?;
            }
            writing.commit().await?;
        }
    }

    /// The earliest time in the tables that take the most space.
    pub async fn oldest(&self) -> Result<Option<Time>> {
        let oldest = "SELECT MIN(time) FROM (SELECT MIN(start) AS time FROM flow_rollups WHERE width = $1
            UNION ALL SELECT MIN(time) FROM counter_changes UNION ALL SELECT MIN(time) FROM events
            UNION ALL SELECT MIN(ended) FROM jobs) each_kind";
        let oldest = query_scalar(oldest).bind(fabricwatch_core::model::HOUR).fetch_one(&self.readers).await?;
        Ok(Option::<i64>::map(oldest, Time))
    }

    /// What the data takes, without the room that deleted rows have left.
    pub async fn size(&self) -> Result<u64> {
        let sql = if self.file.is_some() {
            "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size".into()
        } else {
            let weigh = |(table, long)| format!("(SELECT COALESCE(SUM({long} + {ROW_BYTES}), 0) FROM {table})");
            format!("SELECT CAST({} AS BIGINT)", WEIGHED.map(weigh).join(" + "))
        };
        Ok(query_scalar::<_, i64>(AssertSqlSafe(sql)).fetch_one(&self.readers).await?.cast_unsigned())
    }

    /// Shrinks a SQLite file that is larger than `limit` or a third empty, if it was created with auto-vacuum.
    pub async fn give_back_space(&self, limit: u64) -> Result<()> {
        let spare =
            "SELECT freelist_count FROM pragma_freelist_count, pragma_page_count, pragma_page_size, pragma_auto_vacuum
            WHERE (page_count * page_size > $1 OR freelist_count > MAX(page_count / 3, 4000)) AND freelist_count > 0 AND auto_vacuum = 2";
        let spare = || query(spare).bind(limit.cast_signed()).fetch_optional(&self.readers);
        while self.file.is_some() && spare().await?.is_some() {
            self.writer.execute("PRAGMA incremental_vacuum(2000)").await?;
        }
        Ok(())
    }
}
