//! Refuses an upload that no agent of ours would send.

use super::JobLineUp;
use super::KnownBy;
use super::Upload;
use crate::collectives::LineUp;
use crate::logs::{LogPiece, Output};
use crate::model::JobUpdate;
use crate::wire;

const MAX_NAME_BYTES: usize = 255;
const MAX_TEXT_BYTES: usize = 4096;
pub const MAX_LINE_UP_BYTES: usize = 4 << 20;

/// Checks only the wire version, so that a newer agent gets a clear error even if the rest cannot be parsed.
pub fn version_of(body: &[u8]) -> Result<(), String> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    serde_json::from_slice(body).map_or(Ok(()), |upload: Versioned| version(upload.version))
}

fn version(spoken: u32) -> Result<(), String> {
    if spoken > wire::VERSION {
        return Err(format!(
            "this agent speaks wire version {spoken} and this server {}: upgrade the server",
            wire::VERSION
        ));
    }
    Ok(())
}

/// Takes the jobs with too many hosts out of an upload, and says why for the first few. Users choose a job's size, so
/// it must not cost the readings beside it.
pub fn remove_oversized_jobs(upload: &mut Upload) -> Vec<String> {
    const MOST_NAMED: usize = 10;
    let mut reasons = Vec::new();
    for batch in &mut upload.batches {
        batch.jobs.retain(|report| {
            let refusal = report.run.check_hosts().err();
            let named = refusal.iter().filter(|_| reasons.len() < MOST_NAMED);
            let reason = named.map(|why| format!("job {:?} was left out: {why}", format!("{:.255}", report.id))).next();
            reasons.extend(reason);
            refusal.is_none()
        });
    }
    reasons
}

pub fn check(upload: &Upload) -> Result<(), String> {
    version(upload.version)?;
    name("stream", &upload.stream)?;
    name("host", &upload.host)?;
    for batch in &upload.batches {
        let devices = batch.ports.iter().map(|port| &port.device).chain(batch.events.iter().map(|event| &event.device));
        devices.into_iter().try_for_each(|device| name("device", device))?;
        let mut ends = batch.discovery.iter().flat_map(|found| &found.wires).flatten();
        ends.try_for_each(|end| name("node", &end.node).and(name("interface", &end.interface)))?;
        batch.jobs.iter().try_for_each(|report| job(&report.cluster, &report.id, &report.run))?;
        batch.output.iter().try_for_each(output)?;
        batch.line_ups.iter().try_for_each(job_line_up)?;
        batch.processes.iter().filter_map(|process| process.job.as_ref()).try_for_each(|job| name("job", job))?;
    }
    Ok(())
}

/// Checks a name that users or agents choose, and that is used as a database key.
pub fn name(what: &str, text: &str) -> Result<(), String> {
    match text {
        "" => Err(format!("the {what} is empty")),
        _ if text.len() > MAX_NAME_BYTES => Err(format!("the {what} is longer than {MAX_NAME_BYTES} bytes")),
        _ if text.contains(char::is_control) => Err(format!("the {what} {text:?} holds a control character")),
        _ => Ok(()),
    }
}

pub fn job(cluster: &str, id: &str, run: &JobUpdate) -> Result<(), String> {
    name("id", id)?;
    run.check_hosts().map_err(|error| error.to_string())?;
    let names = [("cluster", Some(cluster).filter(|it| !it.is_empty())), ("state", run.state.as_deref())];
    for (what, value) in names.into_iter().chain([("array task", run.array_task.as_deref())]) {
        value.map_or(Ok(()), |value| name(what, value))?;
    }
    text("name", &run.name).and(text("user", &run.user))?;
    match run.ended {
        Some(ended) if ended < run.started => {
            Err(format!("the job ended at {ended}, before it started at {}", run.started))
        }
        _ if run.nodes.is_empty() => Err("nodes names no host".into()),
        _ => Ok(()),
    }
}

fn output(output: &Output) -> Result<(), String> {
    name("job", &output.job)?;
    text("owner", &output.owner)?;
    text("path", &output.path).and(text("refusal", output.refusal.as_deref().unwrap_or_default()))?;
    pieces(&output.excerpts, output.dropped)
}

/// Checks the excerpts of one file.
pub fn pieces(pieces: &[LogPiece], dropped: u64) -> Result<(), String> {
    let numbers = pieces.iter().flat_map(|piece| [piece.start, piece.lines_before]);
    if numbers.chain([dropped]).any(|number| number > 1 << 50) {
        return Err("an excerpt lies beyond any file".into());
    }
    if !pieces.is_sorted_by(|earlier, later| earlier.range().end <= later.start) {
        return Err("a file's excerpts overlap or are out of order".into());
    }
    Ok(())
}

/// Checks one job's line-ups against the limits of what this release makes, with room for a later one.
pub fn line_ups(line_ups: &[LineUp]) -> Result<(), String> {
    const MOST_ITEMS: usize = 64;

    let is_too_large = |it: &LineUp| {
        let (rows, hosts) =
            (it.lateness.as_ref().map_or(0, |it| it.rows.len()), it.culprits.iter().map(|it| it.hosts.len()));
        let lengths = [it.culprits.len(), it.waits.len(), it.stragglers.len(), it.missing.len(), rows];
        let has_long_row = it.lateness.iter().flat_map(|it| &it.rows).any(|row| row.cells.len() > 4 * MOST_ITEMS);
        lengths.into_iter().chain(hosts).any(|length| length > MOST_ITEMS)
            || has_long_row
            || wire::json_bytes(it) > MAX_LINE_UP_BYTES
    };
    match line_ups.len() > 3 || line_ups.iter().any(is_too_large) {
        true => Err(format!(
            "there are at most 3 line-ups, each of {} MiB with {MOST_ITEMS} items in a list",
            MAX_LINE_UP_BYTES >> 20
        )),
        false => Ok(()),
    }
}

fn job_line_up(sent: &JobLineUp) -> Result<(), String> {
    name("job", &sent.job)?;
    if let KnownBy::File { path, .. } = &sent.known_by {
        text("path", path)?;
    }
    stored_line_up(&sent.line_up)
}

/// Checks a line-up that will be kept with a job.
pub fn stored_line_up(line_up: &LineUp) -> Result<(), String> {
    text("the origin's place", &line_up.origin.as_ref().ok_or("the line-up has no origin")?.place)?;
    line_ups(std::slice::from_ref(line_up))
}

/// Checks free text that will be stored.
pub fn text(what: &str, text: &str) -> Result<(), String> {
    match text {
        _ if text.len() > MAX_TEXT_BYTES => Err(format!("{what} is longer than {MAX_TEXT_BYTES} bytes")),
        _ if text.contains('\0') => Err(format!("{what} holds a NUL character")),
        _ => Ok(()),
    }
}
