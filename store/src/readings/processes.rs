//! The processes that held RDMA devices, and the kernel's lines about faults.

use fabricwatch_core::model::{Exit, ExitKind, KernelLine, Outcome, Process, Span, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::wire::Batch;
use sqlx::{AssertSqlSafe, query, query_as, query_scalar};

use crate::jobs::outcomes::has_outcome;
use crate::{Listing, Page, ReadTransaction, Result, Store, WriteTransaction};

#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessFilter<'a> {
    pub host: Option<&'a str>,
    pub job: Option<&'a str>,
    pub has_exited: Option<bool>,
}

impl WriteTransaction {
    /// Stores the batch's processes, and replaces each with its stored form, so that caches agree with the database.
    pub async fn add_processes(&mut self, host: &str, batch: &mut Batch) -> Result<()> {
        for process in &mut batch.processes {
            *process = self.merged(host, process, batch.time).await?;
        }
        if batch.lists_all_processes {
            // End the processes that are no longer listed: an agent that lost its state or a batch never reports their
            // exits.
            let unlisted =
                query_as("SELECT process, reported FROM processes WHERE host = $1 AND ended IS NULL AND reported < $2");
            let unlisted: Vec<(String, i64)> = unlisted.bind(host).bind(batch.time.0).fetch_all(&mut *self.0).await?;
            for (process, reported) in unlisted {
                let exit = Exit { span: Span::new(Time(reported), batch.time), manner: None };
                let process = Process { exit: Some(exit), ..serde_json::from_str(&process)? };
                // Keep the time of the last report, so that the agent's own report of the exit wins if it still
                // arrives.
                self.put_process(host, &process, Time(reported)).await?;
                batch.processes.push(process);
            }
        }
        self.review_jobs_of(&batch.processes).await
    }

    /// Merges a report into the stored process. Reports come in any order, and the first start time is kept.
    async fn merged(&mut self, host: &str, report: &Process, time: Time) -> Result<Process> {
        let held: Option<(String, i64)> =
            query_as("SELECT process, reported FROM processes WHERE host = $1 AND pid = $2 AND fingerprint = $3")
                .bind(host)
                .bind(i64::from(report.pid))
                .bind(i64::from(report.fingerprint))
                .fetch_optional(&mut *self.0)
                .await?;
        let (mut process, mut reported) = (report.clone(), time);
        if let Some((held, held_since)) = held {
            let held: Process = serde_json::from_str(&held)?;
            let is_stale = time < Time(held_since);
            let knowledge = |process: &Process| process.exit.as_ref().map(|exit| exit.manner.is_some());
            if knowledge(&held) > knowledge(report) || (is_stale && knowledge(&held) == knowledge(report)) {
                process = held;
            } else {
                process.started = held.started;
            }
            reported = reported.max(Time(held_since));
        }
        self.put_process(host, &process, reported).await?;
        Ok(process)
    }

    async fn put_process(&mut self, host: &str, process: &Process, reported: Time) -> Result<()> {
        query(
            "INSERT INTO processes (host, pid, fingerprint, job, started, ended, reported, process)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (host, pid, fingerprint) DO UPDATE SET job = $4, ended = $6, reported = $7, process = $8",
        )
        .bind(host)
        .bind(i64::from(process.pid))
        .bind(i64::from(process.fingerprint))
        .bind(process.job.as_deref())
        .bind(process.started.0)
        .bind(process.exit.as_ref().map(|exit| exit.span.to.0))
        .bind(reported.0)
        .bind(serde_json::to_string(process)?)
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }

    /// A job that seems sound is diagnosed again only when one of its processes fails.
    async fn review_jobs_of(&mut self, processes: &[Process]) -> Result<()> {
        let mut jobs = std::collections::BTreeMap::<&str, (Time, bool)>::new();
        for (job, process) in processes.iter().filter_map(|process| Some((process.job.as_deref()?, process))) {
            let (started, has_failure) = jobs.entry(job).or_insert((process.started, false));
            *started = process.started.min(*started);
            *has_failure |= process.exit.as_ref().is_some_and(|exit| exit.manner != Some(ExitKind::Code(0)));
        }
        for (job, (started, has_failure)) in jobs {
            query(AssertSqlSafe(format!(
                "UPDATE jobs SET review_at = $2, revision = revision + 1 WHERE id = $1 AND (ended >= $2 OR ended IS NULL)
                 AND ($3 = 1 OR {}
                     OR EXISTS (SELECT 1 FROM diagnoses WHERE job = jobs.key AND verdict <> 'no_fault_found'))",
                has_outcome(Outcome::is_cut_short)
            )))
            .bind(job)
            .bind(started.0)
            .bind(i64::from(has_failure))
            .execute(&mut *self.0)
            .await?;
        }
        Ok(())
    }
}

impl ReadTransaction {
    pub async fn load_processes(&mut self, seen: &mut Observations, window: Span) -> Result<()> {
        let processes = "SELECT host, process FROM processes WHERE ended >= $1 AND started <= $2
            UNION ALL SELECT host, process FROM processes WHERE ended IS NULL AND started <= $2";
        for (host, process) in self.rows::<(String, String)>(processes, window).await? {
            seen.reporter_mut(&host).add_process(serde_json::from_str(&process)?);
        }
        Ok(())
    }

    pub(crate) async fn load_kernel_lines(&mut self, seen: &mut Observations, window: Span) -> Result<()> {
        let lines = "SELECT host, time, text FROM kernel_lines WHERE time >= $1 AND time <= $2 ORDER BY time, id";
        for (host, time, text) in self.rows::<(String, i64, String)>(lines, window).await? {
            seen.reporter_mut(&host).add_kernel_line(KernelLine { time: Time(time), text });
        }
        Ok(())
    }
}

impl Store {
    /// Lists processes, the latest start first.
    pub async fn processes(&self, filter: ProcessFilter<'_>, page: Page) -> Result<Listing<(String, Process)>> {
        let exited =
            filter.has_exited.map_or("", |has| if has { "AND ended IS NOT NULL" } else { "AND ended IS NULL" });
        let (host, job) = (equals("host", "$1", filter.host), equals("job", "$2", filter.job));
        let from = format!("FROM processes WHERE {host} AND {job} {exited}");
        let values = [filter.host, filter.job];
        let rows =
            self.list::<(String, String)>("host, process", &from, "started DESC, host, pid", values, page).await?;
        let items = rows.items.into_iter().map(|(host, process)| Ok((host, serde_json::from_str(&process)?)));
        Ok(Listing { total: rows.total, items: items.collect::<Result<_>>()? })
    }

    /// Lists kernel log lines, newest first.
    pub async fn kernel_lines(&self, host: Option<&str>, page: Page) -> Result<Listing<(String, KernelLine)>> {
        let from = format!("FROM kernel_lines WHERE {} AND $2 = ''", equals("host", "$1", host));
        let rows =
            self.list::<(String, i64, String)>("host, time, text", &from, "time DESC, id DESC", [host, None], page);
        let Listing { total, items } = rows.await?;
        let items = items.into_iter().map(|(host, time, text)| (host, KernelLine { time: Time(time), text }));
        Ok(Listing { total, items: items.collect() })
    }

    async fn list<Row>(
        &self,
        columns: &str,
        from: &str,
        order: &str,
        values: [Option<&str>; 2],
        page: Page,
    ) -> Result<Listing<Row>>
    where
        Row: for<'r> sqlx::FromRow<'r, sqlx::any::AnyRow> + Send + Unpin,
    {
        let ([first, second], mut reading) = (values.map(Option::unwrap_or_default), self.read().await?);
        let count = query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) {from}"))).bind(first).bind(second);
        let total: i64 = count.fetch_one(&mut *reading.0).await?;
        let rows = query_as(AssertSqlSafe(format!("SELECT {columns} {from} ORDER BY {order} LIMIT $3 OFFSET $4")));
        let rows = rows.bind(first).bind(second).bind(i64::from(page.limit)).bind(i64::from(page.offset));
        Ok(Listing { total: total as usize, items: rows.fetch_all(&mut *reading.0).await? })
    }
}

/// An SQL condition that `column` equals the parameter. With no `value`, it is always true: bind an empty string.
fn equals(column: &str, parameter: &str, value: Option<&str>) -> String {
    format!("{parameter} = {}", if value.is_some() { column } else { "''" })
}
