//! Keeps excerpts of a job's output, each byte once, and reads them back into facts.

mod attribution;
mod followed;
pub mod line_ups;

use fabricwatch_store::Lock;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use fabricwatch_core::alerts::LoggedErrors;
use fabricwatch_core::logs::{LogExcerpts, LogFacts, LogPiece, Output, Place, Reader, within_quota};
use fabricwatch_core::model::{HOUR, JobUpdate, MINUTE, Millis, Time};
use fabricwatch_store::{Entry, KeptPiece, Provenance, StoredJob, WriteTransaction};
use serde::Serialize;
use utoipa::ToSchema;

use crate::state::Cache;

pub use followed::save_followed;

/// The limit on one job's excerpts, over all of its files.
const MAX_KEPT_BYTES: u64 = 16 << 20;
/// What a job that is over its limit is cut to. The margin spares most uploads from reading all of its excerpts.
const TRIMMED_BYTES: u64 = 12 << 20;
/// If a job has been running for longer than this, its first upload is treated as old output.
const BACKLOG_AFTER: Millis = 2 * HOUR;

/// Where some output lies. With no `offset` it follows what its source has so far.
#[derive(Debug, Default)]
pub struct Origin {
    pub source: String,
    pub offset: Option<u64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Saved {
    /// Of new excerpts. A repeat adds none.
    pub bytes_kept: u64,
    /// Of known messages past the limit for one upload.
    pub bytes_dropped: u64,
}

/// Saves uploaded excerpts. The offsets in `output` are relative to `origin`.
pub async fn save(cache: &Cache, job: &StoredJob, origin: &Origin, output: LogExcerpts) -> anyhow::Result<Saved> {
    // Other writers wait for the transaction, so the text is read before it. Only a partial repeat is read again.
    let (key, is_recent) = (job.key, job.job.run.ended.is_none_or(|ended| cache.clock.now() - ended <= MINUTE));
    let all = is_recent.then(|| output.pieces.clone());
    let read_before = tokio::task::spawn_blocking(move || all.map(facts_of)).await?;
    let (mut writing, now) = (cache.store.write_under(Lock::Job(key)).await?, cache.clock.now());
    let job = writing.touch_job(key, now).await?;
    let before = writing.log_piece_before(key, &origin.source, origin.offset.unwrap_or(u64::MAX)).await?;
    let offset = origin.offset.unwrap_or_else(|| before.as_ref().map_or(0, |piece| piece.range().end));
    let lines_before = before.map_or(0, |piece| piece.part(piece.start..offset.min(piece.range().end)).lines_through());
    let length = output.pieces.last().map_or(0, |last| last.range().end);
    let held = writing.log_ranges(key, &origin.source, offset..offset + length).await?;
    let (mut pieces, dropped) = (Vec::new(), output.dropped);
    for piece in output.pieces.iter().flat_map(LogPiece::split) {
        let piece = LogPiece { start: piece.start + offset, lines_before: piece.lines_before + lines_before, ..piece };
        pieces.extend(without(piece.range(), &held).into_iter().map(|new| piece.part(new)));
    }
    keep(&mut writing, &job, &origin.source, &pieces, dropped, Provenance::default(), now).await?;
    match &output.unread {
        Some(reason) => writing.add_unread_log(key, &origin.source, reason).await?,
        None if offset == 0 && length > 0 => writing.forget_unread_log(key, &origin.source).await?,
        // An empty file has been read too.
        None if offset == 0 => {
            let file = Output { path: origin.source.clone(), ..Output::default() };
            writing.add_log_file(key, &origin.source, &file).await?;
        }
        None => {}
    }
    let bytes_kept = pieces.iter().map(|piece| piece.text.len() as u64).sum();
    let run = job.job.run.clone();
    let is_backlog = offset == 0 && run.ended.is_none() && now - run.started > BACKLOG_AFTER;
    let latest = run.ended.map_or(now, |ended| ended.min(now));
    let errors = match read_before.filter(|_| held.is_empty()) {
        Some(facts) => count_qp_errors(&facts, &run, latest, is_backlog, now),
        None => tokio::task::spawn_blocking(move || recent_qp_errors(pieces, &run, latest, is_backlog, now)).await?,
    };
    if !errors.is_empty() {
        writing.journal(&[Entry::LogErrors { job: job.job.id, simulated: job.job.run.simulated, errors }])?;
    }
    writing.commit().await?;
    cache.committed.notify_one();
    Ok(Saved { bytes_kept, bytes_dropped: dropped })
}

/// Stores new pieces. A job that is then over its limit loses the middles of its longest files.
pub(super) async fn keep(
    writing: &mut WriteTransaction,
    job: &StoredJob,
    source: &str,
    pieces: &[LogPiece],
    dropped: u64,
    provenance: Provenance,
    now: Time,
) -> anyhow::Result<()> {
    let parts: Vec<_> = pieces.iter().flat_map(LogPiece::split).collect();
    writing.add_log(job.key, source, &parts, dropped, provenance, now).await?;
    if job.log_bytes_kept + parts.iter().map(|part| part.text.len() as u64).sum::<u64>() <= MAX_KEPT_BYTES {
        return Ok(());
    }
    let all = writing.log(job.key).await?;
    let surplus = tokio::task::spawn_blocking(move || {
        let files: Vec<_> = all.iter().map(|kept| (kept.source.as_str(), &kept.piece)).collect();
        let is_kept = within_quota(&files, TRIMMED_BYTES);
        all.into_iter().zip(is_kept).filter(|(_, is_kept)| !is_kept).map(|(piece, _)| piece).collect::<Vec<_>>()
    });
    writing.drop_log_pieces(job.key, &surplus.await?).await
}

/// The parts of `range` outside the ordered ranges `held`.
pub(super) fn without(range: Range<u64>, held: &[Range<u64>]) -> Vec<Range<u64>> {
    let (mut parts, mut from) = (Vec::new(), range.start);
    let overlapping = held[held.partition_point(|taken| taken.end <= range.start)..].iter();
    for taken in overlapping.take_while(|taken| taken.start < range.end) {
        parts.push(from..taken.start);
        from = taken.end;
    }
    parts.push(from..range.end);
    parts.retain(|part| part.start < part.end);
    parts
}

/// Counts the last minute's QP errors. No line is later than `latest`; undated lines get that time, unless
/// `is_backlog`.
pub(super) fn recent_qp_errors(
    pieces: Vec<LogPiece>,
    job: &JobUpdate,
    latest: Time,
    is_backlog: bool,
    now: Time,
) -> Vec<LoggedErrors> {
    if now - latest > MINUTE {
        return Vec::new();
    }
    count_qp_errors(&facts_of(pieces), job, latest, is_backlog, now)
}

fn facts_of(pieces: Vec<LogPiece>) -> LogFacts {
    read(pieces.into_iter().map(|piece| KeptPiece { source: String::new(), piece, arrived: None }).collect())
}

fn count_qp_errors(facts: &LogFacts, job: &JobUpdate, latest: Time, is_backlog: bool, now: Time) -> Vec<LoggedErrors> {
    let mut counts: BTreeMap<(String, Time), u64> = BTreeMap::new();
    for error in facts.errors.iter().filter(|error| error.is_qp_error() && (error.time.is_some() || !is_backlog)) {
        let only_host = || job.nodes.iter().next().filter(|_| job.nodes.len() == 1);
        let host = error.host.clone().or_else(|| facts.rank_hosts.get(&error.rank?).cloned()).or_else(only_host);
        let time = error.time.map_or(latest, |time| time.min(latest));
        if let Some(host) = host.filter(|_| now - time <= MINUTE) {
            *counts.entry((host, time)).or_default() += 1;
        }
    }
    counts.into_iter().map(|((host, time), count)| LoggedErrors { host, time, count }).collect()
}

/// Reads each source in the order of its bytes, and takes turns between sources in the order of arrival.
/// An error with no time of its own gets that of its arrival, where that is known.
pub fn read(arrivals: Vec<KeptPiece>) -> LogFacts {
    let turns: Vec<String> = arrivals.iter().map(|kept| kept.source.clone()).collect();
    let mut times_from_line: HashMap<String, BTreeMap<u64, Option<Time>>> = HashMap::new();
    let mut sources: HashMap<String, BTreeMap<u64, LogPiece>> = HashMap::new();
    for KeptPiece { source, piece, arrived } in arrivals {
        times_from_line.entry(source.clone()).or_default().insert(piece.lines_before + 1, arrived);
        sources.entry(source).or_default().insert(piece.start, piece);
    }
    let mut reader = Reader::default();
    let mut reached: Option<(&str, u64, bool)> = None;
    for turn in &turns {
        // A line that was cut between two arrivals is finished before another source has its turn.
        let continues = |(source, end, _): &(&str, u64, bool)| sources[*source].contains_key(end);
        let cut_line = reached.filter(|reached| reached.2).filter(continues).map(|reached| reached.0);
        let next_waiting = || turns.iter().map(String::as_str).find(|source| !sources[*source].is_empty());
        let source =
            cut_line.or(Some(turn.as_str()).filter(|source| !sources[*source].is_empty())).or_else(next_waiting);
        let Some((source, (_, piece))) =
            source.and_then(|source| Some((source, sources.get_mut(source)?.pop_first()?)))
        else {
            break;
        };
        if reached.is_none_or(|reached| (reached.0, reached.1) != (source, piece.start)) {
            reader.start(Place { file: source.to_owned(), line: piece.lines_before + 1 });
        }
        reader.feed(&piece.text);
        reached = Some((source, piece.range().end, !piece.text.ends_with(b"\n")));
    }
    let mut facts = reader.finish();
    for error in &mut facts.errors {
        let arrived = || *times_from_line.get(&error.place.file)?.range(..=error.place.line).next_back()?.1;
        error.time = error.time.or_else(arrived);
    }
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bytes_that_are_not_held_are_new() {
        assert_eq!(without(10..50, &[0..12, 20..30, 45..60]), [12..20, 30..45]);
        assert_eq!(without(10..20, &[0..5, 8..25]), []);
    }
}
