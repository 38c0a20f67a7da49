//! Lists what agents saw inside their hosts: processes, and the kernel's lines about faults.

use crate::services::check_text;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_core::model::{self, ExitKind, SourceState, Time};
use fabricwatch_core::telemetry::Reporter;
use fabricwatch_store::{Listing, ProcessFilter};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::hosts::OfHost;
use crate::http::HttpResult;
use crate::http::extract::{Paged, Paging, Query};
use crate::services::App;
use crate::services::jobs::{self, Choice};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wanted {
    /// Only this job's, by its id or as an array task such as `88123_4`.
    job: Option<String>,
    /// Only those that have exited, or only the others.
    exited: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct Process {
    host: String,
    pid: u32,
    started: Time,
    /// `running`, `exited` or `unobserved`.
    state: &'static str,
    job: Option<String>,
    /// The job's other name, if it is an array task.
    array_task: Option<String>,
    step: Option<String>,
    rank: Option<u32>,
    user: Option<String>,
    program: Option<String>,
    devices: Vec<String>,
    /// Bytes, or `"unlimited"`.
    memlock_limit: Option<Value>,
    pinned_bytes: Option<u64>,
    exit: Option<Exit>,
    simulated: bool,
}

#[derive(Serialize, ToSchema)]
struct Exit {
    after: Time,
    by: Time,
    code: Option<i32>,
    signal: Option<u8>,
    out_of_memory: bool,
}

impl From<model::Exit> for Exit {
    fn from(model::Exit { span, manner }: model::Exit) -> Exit {
        const SIGKILL: u8 = 9;
        let (code, signal) = match manner {
            Some(ExitKind::Code(code)) => (Some(code), None),
            Some(ExitKind::Signal(signal)) => (None, Some(signal)),
            Some(ExitKind::OutOfMemory) => (None, Some(SIGKILL)),
            None => (None, None),
        };
        Exit { after: span.from, by: span.to, code, signal, out_of_memory: manner == Some(ExitKind::OutOfMemory) }
    }
}

/// List processes that held an RDMA device, with rank and exit
#[utoipa::path(
    get,
    path = "/api/v1/processes",
    params(OfHost, Wanted, Paging),
    responses((status = OK, body = Listing<Process>))
)]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(of_host): Query<OfHost>,
    Query(wanted): Query<Wanted>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<Process>>> {
    let (host, now) = (of_host.resolved(&app), app.clock.now());
    let job = match wanted.job {
        Some(id) => {
            check_text("job", &id)?;
            Some(jobs::find(&app.store, &id, &Choice::default()).await?.map_or(id, |stored| stored.job.id))
        }
        None => None,
    };
    let filter = ProcessFilter { host: host.as_deref(), job: job.as_deref(), has_exited: wanted.exited };
    let Listing { total, items } = app.store.processes(filter, page).await?;
    let tasks = app.store.task_labels(items.iter().filter_map(|(_, process)| process.job.clone()).collect()).await?;
    app.cache.catch_up().await?;
    let live = app.cache.read();
    let items = items.into_iter().map(|(host, process)| {
        let agent = live.seen.reporters.get(&*host);
        let state = match process.exit {
            Some(_) => "exited",
            None if agent.is_some_and(|agent| follows_processes(agent, now)) => "running",
            None => "unobserved",
        };
        Process {
            array_task: tasks.of(process.job.as_deref(), &host, process.started),
            host,
            pid: process.pid,
            started: process.started,
            state,
            job: process.job,
            step: process.step,
            rank: process.rank,
            user: process.user,
            program: process.program,
            devices: process.devices,
            memlock_limit: process
                .memlock_limit
                .map(|it| if it == model::Process::UNLIMITED { json!("unlimited") } else { json!(it) }),
            pinned_bytes: process.pinned_bytes,
            exit: process.exit.map(Exit::from),
            simulated: agent.is_some_and(|agent| agent.simulated),
        }
    });
    Ok(Json(Listing { total, items: items.collect() }))
}

fn follows_processes(agent: &Reporter, now: Time) -> bool {
    let mut sources = agent.versions.last().into_iter().flat_map(|version| &version.1.sources);
    agent.is_reporting(now)
        && sources.any(|source| source.name == model::Process::SOURCE && source.state == SourceState::Working)
}

#[derive(Serialize, ToSchema)]
#[schema(as = HostKernelLine)]
pub struct KernelLine {
    host: String,
    #[serde(flatten)]
    line: model::KernelLine,
    simulated: bool,
}

/// List the kernel's lines about faults and OOM kills, newest first
#[utoipa::path(
    get,
    path = "/api/v1/kernel-log",
    params(OfHost, Paging),
    responses((status = OK, body = Listing<KernelLine>))
)]
pub async fn kernel_log(
    State(app): State<Arc<App>>,
    Query(of_host): Query<OfHost>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<KernelLine>>> {
    let Listing { total, items } = app.store.kernel_lines(of_host.resolved(&app).as_deref(), page).await?;
    let live = app.cache.read();
    let is_simulated = |host: &str| live.seen.reporters.get(host).is_some_and(|agent| agent.simulated);
    let items = items.into_iter().map(|(host, line)| KernelLine { simulated: is_simulated(&host), host, line });
    Ok(Json(Listing { total, items: items.collect() }))
}
