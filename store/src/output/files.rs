//! Which followed files a job's excerpts came from, and which could not be read.

use std::ops::Range;

use fabricwatch_core::logs::{LogPiece, Output, Pass};
use fabricwatch_core::model::Time;
use sqlx::{query, query_as};

use super::excerpts::piece;
use crate::{JobKey, Result, WriteTransaction};

/// One source of a job's output, as it relates to a pass over a file.
pub struct LogSource {
    pub name: String,
    pub path: String,
    pub has_inode: bool,
    pub has_pass: bool,
    /// The same reader has written other generations to it.
    pub has_other_generation: bool,
}

pub struct HeldPiece {
    pub source: String,
    pub piece: LogPiece,
    pub pass: Option<Pass>,
}

impl WriteTransaction {
    pub async fn log_sources(&mut self, job: JobKey, inode: u64, pass: Pass) -> Result<Vec<LogSource>> {
        let rows = query_as(
            "SELECT source, MIN(path), MAX(CASE WHEN inode = $2 THEN 1 ELSE 0 END),
                 MAX(CASE WHEN reader = $3 AND generation = $4 THEN 1 ELSE 0 END),
                 MAX(CASE WHEN reader = $3 AND generation <> $4 THEN 1 ELSE 0 END)
             FROM log_files WHERE job = $1 GROUP BY source ORDER BY LENGTH(source), source",
        );
        let rows = rows.bind(job.0).bind(inode.cast_signed()).bind(pass.reader.cast_signed());
        let rows = rows.bind(i64::from(pass.generation)).fetch_all(&mut *self.0).await?;
        let source = |(name, path, inode, same, other): (_, _, i64, i64, i64)| LogSource {
            name,
            path,
            has_inode: inode != 0,
            has_pass: same != 0,
            has_other_generation: other != 0,
        };
        Ok(rows.into_iter().map(source).collect())
    }

    /// The path and inode of each file that has been followed for a job.
    pub async fn followed_files(&mut self, job: JobKey) -> Result<Vec<(String, u64)>> {
        let files = query_as("SELECT DISTINCT path, inode FROM log_files WHERE job = $1").bind(job.0);
        let files: Vec<(String, i64)> = files.fetch_all(&mut *self.0).await?;
        Ok(files.into_iter().map(|(path, inode)| (path, inode.cast_unsigned())).collect())
    }

    /// The pieces of all sources that overlap these offsets, by their start.
    pub async fn log_pieces_at(&mut self, job: JobKey, within: Range<u64>) -> Result<Vec<HeldPiece>> {
        let rows = query_as(
            "SELECT source, start, lines_before, text, reader, generation FROM log_excerpts
             WHERE job = $1 AND start + LENGTH(text) > $2 AND start < $3 ORDER BY start",
        );
        let rows = rows.bind(job.0).bind(within.start as i64).bind(within.end as i64).fetch_all(&mut *self.0).await?;
        let held = |(source, start, lines, text, reader, generation): (_, _, _, _, Option<i64>, Option<i64>)| {
            let pass = |(reader, generation): (i64, i64)| Pass {
                reader: reader.cast_unsigned(),
                generation: generation as u32,
            };
            HeldPiece { source, piece: piece((start, lines, text)), pass: reader.zip(generation).map(pass) }
        };
        Ok(rows.into_iter().map(held).collect())
    }

    pub async fn add_log_file(&mut self, job: JobKey, source: &str, output: &Output) -> Result<()> {
        query(
            "INSERT INTO log_files (job, source, reader, generation, path, inode) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT DO NOTHING",
        )
        .bind(job.0)
        .bind(source)
        .bind(output.pass.reader.cast_signed())
        .bind(i64::from(output.pass.generation))
        .bind(&output.path)
        .bind(output.inode.cast_signed())
        .execute(&mut *self.0)
        .await?;
        self.forget_unread_log(job, &output.path).await
    }

    pub async fn forget_unread_log(&mut self, job: JobKey, path: &str) -> Result<()> {
        query("DELETE FROM unread_logs WHERE job = $1 AND path = $2")
            .bind(job.0)
            .bind(path)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    pub async fn add_unread_log(&mut self, job: JobKey, path: &str, reason: &str) -> Result<()> {
        self.forget_unread_log(job, path).await?;
        let add = "INSERT INTO unread_logs (job, path, reason) VALUES ($1, $2, $3)";
        query(add).bind(job.0).bind(path).bind(reason).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Gives another job the excerpts that were `written` in that time, or all of them.
    pub(crate) async fn move_log(
        &mut self,
        from: JobKey,
        to: JobKey,
        written: Option<Range<Time>>,
        now: Time,
    ) -> Result<()> {
        let (is_all, written) = (i64::from(written.is_none()), written.unwrap_or_default());
        let moved = query(
            "UPDATE log_excerpts SET job = $2 WHERE job = $1 AND ($3 = 1 OR (written >= $4 AND written < $5))
                 AND NOT EXISTS (SELECT 1 FROM log_excerpts held
                     WHERE held.job = $2 AND held.source = log_excerpts.source AND held.start = log_excerpts.start)",
        );
        moved
            .bind(from.0)
            .bind(to.0)
            .bind(is_all)
            .bind(written.start.0)
            .bind(written.end.0)
            .execute(&mut *self.0)
            .await?;
        let files = query(
            "INSERT INTO log_files (job, source, reader, generation, path, inode)
             SELECT $2, source, reader, generation, path, inode FROM log_files
             WHERE job = $1 AND ($3 = 1 OR source IN (SELECT source FROM log_excerpts WHERE job = $2))
             ON CONFLICT DO NOTHING",
        );
        files.bind(from.0).bind(to.0).bind(is_all).execute(&mut *self.0).await?;
        let line_ups = query(
            "UPDATE line_ups SET job = $2 WHERE job = $1 AND ($3 = 1 OR (time >= $4 AND time < $5))
             AND NOT EXISTS (SELECT 1 FROM line_ups held WHERE held.job = $2 AND held.source = line_ups.source)",
        );
        let line_ups = line_ups.bind(from.0).bind(to.0).bind(is_all).bind(written.start.0).bind(written.end.0);
        line_ups.execute(&mut *self.0).await?;
        self.recount_logs(from, to, is_all == 1, now).await
    }

    /// After excerpts have moved. With `is_all`, what `from` had dropped counts for `to` too.
    pub(crate) async fn recount_logs(&mut self, from: JobKey, to: JobKey, is_all: bool, now: Time) -> Result<()> {
        let totals = query(
            "UPDATE jobs SET review_at = $4, revision = revision + 1,
                 log_bytes_kept = (SELECT COALESCE(SUM(LENGTH(text)), 0) FROM log_excerpts WHERE job = jobs.key),
                 log_bytes_dropped = log_bytes_dropped
                     + CASE WHEN key = $2 THEN $3 * (SELECT log_bytes_dropped FROM jobs donor WHERE donor.key = $1) ELSE 0 END
             WHERE key IN ($1, $2)",
        );
        totals.bind(from.0).bind(to.0).bind(i64::from(is_all)).bind(now.0).execute(&mut *self.0).await?;
        Ok(())
    }
}
