//! Reads `squeue`'s text with explicit fields: its JSON is large, and changes between versions.

use super::rows::{self, Row};
use super::{Listed, Listing, SlurmError, Version, components};
use crate::model::{Millis, SECOND, Step, Time};

const JOB_FIELDS: [&str; 21] = [
    "JobID",
    "Cluster",
    "State",
    "StartTime",
    "EndTime",
    "exit_code",
    "NodeList",
    "tres-alloc",
    "ArrayJobID",
    "ArrayTaskID",
    "HetJobID",
    "UserID",
    "GroupID",
    "UserName",
    "BatchFlag",
    "BatchHost",
    "RestartCnt",
    "Name",
    "WorkDir",
    "STDOUT",
    "STDERR",
];
const STEP_FIELDS: [&str; 5] = ["JobId", "StepID", "StartTime", "Nodes", "StepName"];
/// How far the controller's clock may be ahead of ours.
const CLOCK_LEAD: Millis = 2 * SECOND;

pub(super) fn job_fields(version: Version) -> Vec<&'static str> {
    JOB_FIELDS.into_iter().chain(version.has_sluids().then_some("SLUID")).collect()
}

pub fn job_format(version: Version, mark: &str) -> String {
    format(&job_fields(version), mark)
}

pub fn step_format(mark: &str) -> String {
    format(&STEP_FIELDS, mark)
}

fn format(fields: &[&str], mark: &str) -> String {
    fields.iter().map(|field| format!("{field}:{mark}")).collect::<Vec<_>>().join(",")
}

pub fn jobs(text: &str, version: Version, mark: &str, now: Time) -> Result<Listing, SlurmError> {
    let read = |row: Row| {
        let leader = Some(row.text("HetJobID")).filter(|id| id.parse::<u32>().is_ok()).map(String::from);
        let job = job(row, version, now).map_err(|error| (row.text("JobID").to_owned(), error.to_string()))?;
        Ok((job, leader))
    };
    let (mut jobs, mut unread) = (Vec::new(), Vec::new());
    for row in rows::read("squeue", text, &job_fields(version), mark, read)? {
        match row {
            Ok(job) => jobs.push(job),
            Err(problem) => unread.push(problem),
        }
    }
    Ok(Listing { jobs: components::join(jobs), unread })
}

fn job(row: Row, version: Version, now: Time) -> Result<Listed, SlurmError> {
    let (state, ended) = (row.text("State").to_lowercase(), row.time("EndTime"));
    // While a requeued attempt completes, the job has no end and already counts the restart.
    let is_being_requeued = state == "completing" && ended.is_none_or(|ended| ended > now + CLOCK_LEAD);
    Ok(Listed {
        id: row.id("JobID")?.to_string(),
        cluster: row.text("Cluster").into(),
        version,
        state,
        started: row.time("StartTime"),
        ended,
        wait_status: row.wait_status("exit_code"),
        nodes: row.nodes("NodeList")?,
        gpus: row.gpus("tres-alloc"),
        array: row.text("ArrayTaskID").parse().ok().map(|task| (row.text("ArrayJobID").into(), task)),
        uid: row.id("UserID")?,
        gid: row.id("GroupID")?,
        user: row.text("UserName").into(),
        batch_host: (row.text("BatchFlag") != "0").then(|| row.text("BatchHost").into()),
        restarts: row.id("RestartCnt")?.saturating_sub(is_being_requeued.into()),
        sluid: row.text("SLUID").into(),
        name: row.text("Name").into(),
        work_dir: row.text("WorkDir").into(),
        stdout: row.text("STDOUT").into(),
        stderr: row.text("STDERR").into(),
        ..Listed::default()
    })
}

/// The steps, each with the id of its job or component.
pub fn steps(text: &str, mark: &str) -> Result<Vec<(String, Step)>, SlurmError> {
    Ok(rows::read("squeue", text, &STEP_FIELDS, mark, step)?.into_iter().flatten().collect())
}

/// The batch script and the `extern` container are the job itself. `7.0+1` is a part of step 0.
fn step(row: Row) -> Option<(String, Step)> {
    let id = row.text("StepID").rsplit_once('.')?.1.split('+').next()?.parse::<u32>().ok()?.to_string();
    let (name, nodes) = (row.text("StepName").chars().take(100).collect(), row.nodes("Nodes").ok()?);
    Some((row.id("JobId").ok()?.to_string(), Step { id, name, nodes, started: row.time("StartTime")?, ended: None }))
}
