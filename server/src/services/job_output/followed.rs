//! Keeps what agents send of the files that they follow, each line once however many of them see it.
//!
//! Agents cannot agree on a file's identity: one saw it truncated, another came later, a third found a rotated copy.
//! So text is a repeat if a file of that name or inode already holds the same bytes at the same offset, unless its own
//! reader says that it is a new generation.

use std::collections::BTreeSet;
use std::ops::Range;

use fabricwatch_core::logs::{LogPiece, Output};
use fabricwatch_core::model::Time;
use fabricwatch_store::{Entry, HeldPiece, LogSource, Provenance, WriteTransaction};

use super::attribution::job_of;
use super::{keep, recent_qp_errors, without};

/// Saves followed output. Returns a journal entry with its recent QP errors, if any, for the alert rules.
pub async fn save_followed(
    writing: &mut WriteTransaction,
    output: Output,
    simulated: bool,
    now: Time,
) -> anyhow::Result<Option<Entry>> {
    let (job, is_certain) = job_of(writing, &output, simulated, now).await?;
    if let Some(reason) = &output.refusal {
        writing.add_unread_log(job.key, &output.path, reason).await?;
        writing.touch_job(job.key, now).await?;
        return Ok(None);
    }
    let sources = writing.log_sources(job.key, output.inode, output.pass).await?;
    let held = match (output.excerpts.first(), output.excerpts.last()) {
        (Some(first), Some(last)) => writing.log_pieces_at(job.key, first.start..last.range().end).await?,
        _ => Vec::new(),
    };
    let (source, pieces) = place(&output, &sources, &held);
    let provenance = Provenance {
        pass: Some(output.pass),
        arrived: output.live.then_some(output.written),
        written: (!is_certain).then_some(output.written),
    };
    writing.add_log_file(job.key, &source, &output).await?;
    keep(writing, &job, &source, &pieces, output.dropped, provenance, now).await?;
    writing.touch_job(job.key, now).await?;

    let (run, latest) = (job.job.run, output.written.min(now));
    let simulated = run.simulated;
    let errors = tokio::task::spawn_blocking(move || recent_qp_errors(pieces, &run, latest, !output.live, now)).await?;
    Ok((!errors.is_empty()).then_some(Entry::LogErrors { job: job.job.id, simulated, errors }))
}

/// Returns the source that the output belongs to, and the parts of it that are new.
fn place(output: &Output, sources: &[LogSource], held: &[HeldPiece]) -> (String, Vec<LogPiece>) {
    // A rotated file's name begins with the one that it had.
    let is_namesake =
        |path: &str| !path.is_empty() && (path.starts_with(&output.path) || output.path.starts_with(path));
    let may_be_this_file = |held: &&HeldPiece| {
        let is_other_generation =
            held.pass.is_some_and(|pass| pass.reader == output.pass.reader && pass != output.pass);
        let source = sources.iter().find(|source| source.name == held.source);
        let is_related = source.is_some_and(|source| source.has_inode || is_namesake(&source.path));
        !is_other_generation && (is_related || is_namesake(&held.source))
    };
    let (mut repeats, mut agreeing, mut occupied) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for held in held.iter().filter(may_be_this_file) {
        let same = |(piece, range): &(&LogPiece, Range<u64>)| bytes(piece, range) == bytes(&held.piece, range);
        let shared: Vec<_> = overlaps(&output.excerpts, &held.piece).collect();
        if !shared.is_empty() && shared.iter().all(same) {
            repeats.push(held.piece.range());
            agreeing.insert(&held.source);
        }
    }
    let repeats = repeats.into_iter().fold(Vec::<Range<u64>>::new(), |mut joined, range| {
        match joined.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
        joined
    });
    let parts = |piece: &LogPiece| without(piece.range(), &repeats).into_iter().map(|new| piece.part(new)).collect();
    let new: Vec<LogPiece> = output.excerpts.iter().flat_map(|piece| -> Vec<_> { parts(piece) }).collect();
    occupied.extend(held.iter().filter(|held| overlaps(&new, &held.piece).next().is_some()).map(|held| &held.source));

    let fitting = sources.iter().filter(|source| !source.has_other_generation && !occupied.contains(&source.name));
    let likeness = |source: &LogSource| {
        (agreeing.contains(&source.name), source.has_pass, source.has_inode && is_namesake(&source.path))
    };
    let best = fitting.max_by_key(|source| likeness(source)).filter(|source| likeness(source) != (false, false, false));
    let is_free = |name: &String| !occupied.contains(name) && sources.iter().all(|source| source.name != *name);
    let name = |number| if number == 1 { output.path.clone() } else { format!("{} ({number})", output.path) };
    let source = best.map(|source| source.name.clone()).or_else(|| (1_u64..).map(name).find(is_free));
    (source.expect("some name is free"), new)
}

/// The ordered `pieces` that overlap `other`, each with the overlapping byte range.
fn overlaps<'a>(
    pieces: &'a [LogPiece],
    other: &LogPiece,
) -> impl Iterator<Item = (&'a LogPiece, Range<u64>)> + use<'a> {
    let Range { start, end } = other.range();
    let after = pieces[pieces.partition_point(|piece| piece.range().end <= start)..].iter();
    let shared = move |piece: &'a LogPiece| (piece, piece.start.max(start)..piece.range().end.min(end));
    after.take_while(move |piece| piece.start < end).map(shared)
}

fn bytes<'a>(piece: &'a LogPiece, range: &Range<u64>) -> &'a [u8] {
    &piece.text[(range.start - piece.start) as usize..(range.end - piece.start) as usize]
}
