//! The processes that held RDMA devices, and the kernel's lines about faults.

use fabricwatch_core::model::{Exit, ExitKind, KernelLine, Outcome, Process, Span, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::wire::Batch;
use sea_query::{Expr, ExprTrait, Order};
use sqlx::{AssertSqlSafe, Row, query, query_as};

use crate::database::rows::select;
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
        let mut processes = select("host, process", "processes");
        processes
            .and_where_option(filter.host.map(|host| Expr::col("host").eq(host)))
            .and_where_option(filter.job.map(|job| Expr::col("job").eq(job)))
            .and_where_option(
                filter
                    .has_exited
                    .map(|has| if has { Expr::col("ended").is_not_null() } else { Expr::col("ended").is_null() }),
            )
            .order_by_columns([("started", Order::Desc), ("host", Order::Asc), ("pid", Order::Asc)]);
        self.list(processes, page, |row| Ok((row.try_get(0)?, serde_json::from_str(&row.try_get::<String, _>(1)?)?)))
            .await
    }

    /// Lists kernel log lines, newest first.
    pub async fn kernel_lines(&self, host: Option<&str>, page: Page) -> Result<Listing<(String, KernelLine)>> {
        let mut lines = select("host, time, text", "kernel_lines");
        lines
            .and_where_option(host.map(|host| Expr::col("host").eq(host)))
            .order_by("time", Order::Desc)
            .order_by("id", Order::Desc);
        self.list(lines, page, |row| {
            Ok((row.try_get(0)?, KernelLine { time: Time(row.try_get(1)?), text: row.try_get(2)? }))
        })
        .await
    }
}
