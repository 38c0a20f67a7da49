//! Reads `sacct`, which remembers the attempts that `squeue` has forgotten.

use super::rows::{self, Row};
use super::{Listed, SlurmError, Version, components};

const FIELDS: [&str; 14] = [
    "JobIDRaw",
    "JobID",
    "Cluster",
    "State",
    "Start",
    "End",
    "ExitCode",
    "NodeList",
    "AllocTRES",
    "UID",
    "GID",
    "User",
    "JobName",
    "WorkDir",
];
/// Optional fields, each with the first release that has it.
const LATER_FIELDS: [(&str, Version); 4] =
    [("StdOut", Version(24, 5)), ("StdErr", Version(24, 5)), ("Restarts", Version(24, 11)), ("SLUID", Version(25, 11))];

pub fn fields(version: Version) -> Vec<&'static str> {
    let later = LATER_FIELDS.into_iter().filter(|(_, first)| version >= *first);
    FIELDS.into_iter().chain(later.map(|(field, _)| field)).collect()
}

/// The attempts that ran and have ended. A row that cannot be read is left out.
pub fn jobs(text: &str, version: Version, mark: &str) -> Result<Vec<Listed>, SlurmError> {
    let rows = rows::read("sacct", text, &fields(version), mark, |row| job(row, version))?;
    let mut jobs = components::join(rows.into_iter().flatten().collect());
    jobs.retain(|job| job.started.is_some() && job.ended.is_some() && !job.nodes.is_empty() && job.state != "resizing");
    Ok(jobs)
}

/// The job, with its leader's id if it is a component.
fn job(row: Row, version: Version) -> Option<(Listed, Option<String>)> {
    let (name, nodes) = (row.text("JobID"), row.nodes("NodeList").ok()?);
    // Accounting does not say whether it was a batch job, nor where its script ran, which is nearly always first.
    let batch_host = nodes.iter().next();
    let job = Listed {
        id: row.id("JobIDRaw").ok()?.to_string(),
        cluster: row.text("Cluster").into(),
        version,
        // Such as "CANCELLED by 1000".
        state: row.text("State").split(' ').next()?.to_lowercase(),
        started: row.time("Start"),
        ended: row.time("End"),
        wait_status: row.wait_status("ExitCode"),
        nodes,
        gpus: row.gpus("AllocTRES"),
        array: name.split_once('_').and_then(|(array, task)| Some((array.into(), task.parse().ok()?))),
        uid: row.id("UID").ok()?,
        gid: row.id("GID").ok()?,
        user: row.text("User").into(),
        batch_host,
        restarts: row.text("Restarts").parse().unwrap_or_default(),
        sluid: row.text("SLUID").into(),
        name: row.text("JobName").into(),
        work_dir: row.text("WorkDir").into(),
        stdout: row.text("StdOut").into(),
        stderr: row.text("StdErr").into(),
        ..Listed::default()
    };
    Some((job, name.split_once('+').map(|(leader, _)| leader.into())))
}
