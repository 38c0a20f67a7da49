//! The excerpts that are kept of jobs' output.

use std::ops::Range;

use fabricwatch_core::logs::{LogPiece, Pass};
use fabricwatch_core::model::Time;
use sqlx::{query, query_as};

use crate::{JobKey, Result, WriteTransaction};

const LOG: &str = "SELECT source, start, lines_before, text, arrived FROM log_excerpts WHERE job = $1 ORDER BY id";

/// A piece as it is kept.
pub struct KeptPiece {
    pub source: String,
    pub piece: LogPiece,
    /// When the piece was written, if its file was followed live.
    pub arrived: Option<Time>,
}

/// What is known of pieces from a followed file.
#[derive(Clone, Copy, Default)]
pub struct Provenance {
    pub pass: Option<Pass>,
    pub arrived: Option<Time>,
    /// When the pieces were written. Set only if an attempt that is reported later may claim them.
    pub written: Option<Time>,
}

pub(crate) fn piece((start, lines_before, text): (i64, i64, Vec<u8>)) -> LogPiece {
    LogPiece { start: start as u64, lines_before: lines_before as u64, text }
}

fn kept((source, start, lines, text, arrived): (String, i64, i64, Vec<u8>, Option<i64>)) -> KeptPiece {
    KeptPiece { source, piece: piece((start, lines, text)), arrived: arrived.map(Time) }
}

impl WriteTransaction {
    /// The last piece of a source that starts before `offset`.
    pub async fn log_piece_before(&mut self, job: JobKey, source: &str, offset: u64) -> Result<Option<LogPiece>> {
        let last = "SELECT start, lines_before, text FROM log_excerpts WHERE job = $1 AND source = $2 AND start < $3
            ORDER BY start DESC LIMIT 1";
        let offset = i64::try_from(offset).unwrap_or(i64::MAX);
        Ok(query_as(last).bind(job.0).bind(source).bind(offset).fetch_optional(&mut *self.0).await?.map(piece))
    }

    /// The stored byte ranges of a source that overlap `within`, in order.
    pub async fn log_ranges(&mut self, job: JobKey, source: &str, within: Range<u64>) -> Result<Vec<Range<u64>>> {
        let overlapping = "SELECT start, start + LENGTH(text) FROM log_excerpts
            WHERE job = $1 AND source = $2 AND start < $3 AND start + LENGTH(text) > $4 ORDER BY start";
        let rows = query_as(overlapping).bind(job.0).bind(source).bind(within.end as i64).bind(within.start as i64);
        let rows: Vec<(i64, i64)> = rows.fetch_all(&mut *self.0).await?;
        Ok(rows.into_iter().map(|(start, end)| start as u64..end as u64).collect())
    }

    pub async fn add_log(
        &mut self,
        job: JobKey,
        source: &str,
        pieces: &[LogPiece],
        dropped: u64,
        provenance: Provenance,
        now: Time,
    ) -> Result<()> {
        for piece in pieces {
            query("INSERT INTO log_excerpts (job, source, start, lines_before, received, text, arrived, written, reader, generation)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)")
                .bind(job.0)
                .bind(source)
                .bind(piece.start as i64)
                .bind(piece.lines_before as i64)
                .bind(now.0)
                .bind(&piece.text[..])
                .bind(provenance.arrived.map(|time| time.0))
                .bind(provenance.written.map(|time| time.0))
                .bind(provenance.pass.map(|pass| pass.reader.cast_signed()))
                .bind(provenance.pass.map(|pass| i64::from(pass.generation)))
                .execute(&mut *self.0)
                .await?;
        }
        query("UPDATE jobs SET log_bytes_kept = log_bytes_kept + $1, log_bytes_dropped = log_bytes_dropped + $2 WHERE key = $3")
            .bind(pieces.iter().map(|piece| piece.text.len() as i64).sum::<i64>())
            .bind(dropped as i64)
            .bind(job.0)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    /// The job's excerpts, in the order of arrival.
    pub async fn log(&mut self, job: JobKey) -> Result<Vec<KeptPiece>> {
        Ok(query_as(LOG).bind(job.0).fetch_all(&mut *self.0).await?.into_iter().map(kept).collect())
    }

    pub async fn drop_log_pieces(&mut self, job: JobKey, pieces: &[KeptPiece]) -> Result<()> {
        for KeptPiece { source, piece, .. } in pieces {
            let delete = query("DELETE FROM log_excerpts WHERE job = $1 AND source = $2 AND start = $3");
            delete.bind(job.0).bind(source).bind(piece.start as i64).execute(&mut *self.0).await?;
        }
        query("UPDATE jobs SET log_bytes_kept = log_bytes_kept - $1, log_bytes_dropped = log_bytes_dropped + $1 WHERE key = $2")
            .bind(pieces.iter().map(|kept| kept.piece.text.len() as i64).sum::<i64>())
            .bind(job.0)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }
}
