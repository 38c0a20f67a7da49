//! What agents send, and the lists made of it.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use fabricwatch_core::model::{AsyncEvent, Counter, CounterMap, DAY, HostInfo, PortInfo, Span, Time};
use fabricwatch_core::wire::check::{check, version_of};
use fabricwatch_core::wire::{self, Loss, Receipt, Upload};
use fabricwatch_store::{Listing, StoredChange};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::http::admission::HoldsAdmissionSlot;
use crate::http::extract::{Limited, Paged, Paging, Query, parse_json};
use crate::http::{HttpError, HttpResult};
use crate::services::App;

/// Store an agent's readings
#[utoipa::path(
    post,
    path = wire::PATH,
    request_body(content = Object, description = "The agent's own versioned format, not meant for scripts"),
    responses((status = OK, body = Receipt))
)]
pub async fn ingest(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<Receipt>> {
    let (arrived, holds_place) = (app.clock.now(), request.extensions().get::<HoldsAdmissionSlot>().is_some());
    let mut upload = parse_upload(&Limited::new(request, wire::MAX_UPLOAD_BYTES)?.bytes().await?)?;
    let left_out = wire::check::remove_oversized_jobs(&mut upload);
    check(&upload).map_err(HttpError::bad_request)?;
    left_out.iter().for_each(|reason| tracing::warn!("from {}, {reason}", upload.host));
    let agents = {
        let live = app.cache.read();
        crate::services::ingest::sweep::add_ports_out_of_sight(&mut upload, &live.seen);
        live.seen.reporters.len()
    };
    let (sent, losses) =
        (upload.batches.len(), upload.batches.iter().flat_map(|batch| batch.losses.clone()).collect::<Vec<_>>());
    let count = |result: &str, batches: usize| app.metrics.batches.with_label_values(&[result]).inc_by(batches as u64);
    // Do not delay an upload that holds an admission slot: the uploads that it would wait for need that slot.
    let peers_to_wait_for = if holds_place { 0 } else { agents };
    let stored = app.ingest.store(upload, arrived, peers_to_wait_for).await.inspect_err(|_| count("refused", sent));
    let receipt = stored.map_err(|refusal| HttpError::new(StatusCode::SERVICE_UNAVAILABLE, refusal))?;
    count("stored", receipt.stored);
    count("repeated", receipt.repeated);
    for loss in losses.iter().filter(|_| receipt.stored > 0) {
        app.metrics.losses.with_label_values(&[loss.what.as_str()]).inc_by(loss.count);
    }
    Ok(Json(Receipt { left_out, ..receipt }))
}

fn parse_upload(body: &[u8]) -> HttpResult<Upload> {
    parse_json(body).map_err(|unparsed| version_of(body).map_or_else(HttpError::bad_request, |()| unparsed))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OfHost {
    /// Only this host.
    host: Option<String>,
}

impl OfHost {
    /// The name under which its agent reports.
    pub(super) fn resolved(self, app: &App) -> Option<String> {
        let (host, live) = (self.host?, app.cache.read());
        if live.seen.reporters.contains_key(&*host) {
            return Some(host);
        }
        Some(live.fabric(app.clock.now()).hosts.resolve(&host).unwrap_or(&host).to_owned())
    }
}

#[derive(Serialize, ToSchema)]
pub struct Host {
    host: String,
    reporting: bool,
    last_heard: Option<Time>,
    simulated: bool,
    #[serde(flatten)]
    #[schema(value_type = HostInfo)]
    info: Option<HostInfo>,
    /// In the last 30 days.
    losses: Vec<Loss>,
}

/// List agents and sweepers, with the state of their sources and what they could not keep
#[utoipa::path(get, path = "/api/v1/hosts", params(OfHost, Paging), responses((status = OK, body = Listing<Host>)))]
pub async fn hosts(
    State(app): State<Arc<App>>,
    Query(filter): Query<OfHost>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<Host>>> {
    let (wanted, now) = (filter.resolved(&app), app.clock.now());
    let losses = app.store.losses(Span::at(now).widened(30 * DAY, DAY)).await?;
    let live = app.cache.read();
    let retired = live.retired_hosts(now);
    let mut agents: Vec<_> = live
        .seen
        .reporters
        .iter()
        .filter(|(host, agent)| {
            wanted.as_deref().map_or(!agent.is_backfilled() && !retired.contains(&***host), |wanted| wanted == &***host)
        })
        .collect();
    agents.sort_by_key(|(host, _)| *host);
    Ok(Json(page.of(agents, |(host, agent)| Host {
        host: host.to_string(),
        reporting: agent.is_reporting(now),
        last_heard: agent.last_heard(),
        simulated: agent.simulated,
        info: agent.versions.last().map(|version| HostInfo::clone(&version.1)),
        losses: losses.iter().filter(|stored| stored.host == **host).map(|stored| stored.loss.clone()).collect(),
    })))
}

#[derive(Serialize, ToSchema)]
pub struct Port {
    host: String,
    device: String,
    port: u32,
    #[serde(flatten)]
    info: PortInfo,
    #[schema(value_type = std::collections::BTreeMap<String, u64>)]
    counters: CounterMap<u64>,
    saturated: Vec<Counter>,
    /// The values are as of this time, and current only while `reporting`.
    last_heard: Option<Time>,
    reporting: bool,
    simulated: bool,
}

/// List ports, with their attributes and latest raw counters
#[utoipa::path(get, path = "/api/v1/ports", params(OfHost, Paging), responses((status = OK, body = Listing<Port>)))]
pub async fn ports(
    State(app): State<Arc<App>>,
    Query(filter): Query<OfHost>,
    Paged(page): Paged,
) -> Json<Listing<Port>> {
    let (wanted, now) = (filter.resolved(&app), app.clock.now());
    let live = app.cache.read();
    let ports: Vec<_> = match &wanted {
        Some(host) if live.seen.reporters.contains_key(&**host) => {
            live.seen.ports_of(host).map(|(id, port)| (id, port, None)).collect()
        }
        // A switch, or a host with no agent, has the ports that a sweeper watches.
        Some(node) => {
            let fabric = live.fabric(now);
            let ends = fabric.links.iter().flat_map(|link| &link.ends).filter(|at| at.end.node == *node);
            let watched = ends.filter_map(|at| Some((*at.watchers.first()?, at.end.clone())));
            watched.filter_map(|(id, end)| Some((id, live.seen.ports.get(&id)?, Some(end)))).collect()
        }
        None => {
            let retired = live.retired_hosts(now);
            let in_use = live.seen.ports.iter().filter(|(_, port)| !retired.contains(&*port.reporter));
            in_use.map(|(id, port)| (*id, port, None)).collect()
        }
    };
    let described = ports.into_iter().filter_map(|(id, port, end)| Some((id, port, end, &port.versions.last()?.info)));
    let mut present: Vec<_> = described.filter(|(.., info)| !info.gone).collect();
    present.sort_by_key(|(_, port, ..)| (&port.reporter, &port.name));
    Json(page.of(present, |(id, port, end, info)| {
        let counters: CounterMap<u64> = live.latest.get(&id).iter().flat_map(|latest| latest.values()).collect();
        let agent = &live.seen.reporters[&port.reporter];
        Port {
            host: end.as_ref().map_or_else(|| port.reporter.to_string(), |end| end.node.clone()),
            device: end.and_then(|end| end.device).unwrap_or_else(|| port.name.device.clone()),
            port: port.name.port,
            info: info.clone(),
            saturated: counters
                .iter()
                .filter(|(counter, value)| counter.is_saturated(**value))
                .map(|(counter, _)| counter)
                .collect(),
            counters,
            last_heard: agent.last_heard(),
            reporting: agent.is_reporting(now),
            simulated: agent.simulated,
        }
    }))
}

#[derive(Serialize, ToSchema)]
pub struct Event {
    time: Time,
    host: String,
    device: String,
    async_event: AsyncEvent,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    qp: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<String>,
    /// The job's other name, if it is an array task.
    #[serde(skip_serializing_if = "Option::is_none")]
    array_task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<u32>,
    count: u32,
    simulated: bool,
}

/// List verbs events, newest first
#[utoipa::path(get, path = "/api/v1/events", params(OfHost, Paging), responses((status = OK, body = Listing<Event>)))]
pub async fn events(
    State(app): State<Arc<App>>,
    Query(filter): Query<OfHost>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<Event>>> {
    let listing = app.store.events(filter.resolved(&app).as_deref(), page).await?;
    let tasks =
        app.store.task_labels(listing.items.iter().filter_map(|(_, event)| event.job.clone()).collect()).await?;
    let live = app.cache.read();
    let items = listing.items.into_iter().map(|(host, event)| {
        let fabricwatch_core::model::Event { time, device, kind, port, qp, pid, job, rank, count } = event;
        let simulated = live.seen.reporters.get(&*host).is_some_and(|agent| agent.simulated);
        let array_task = tasks.of(job.as_deref(), &host, time);
        Event { time, host, device, async_event: kind, port, qp, pid, job, array_task, rank, count, simulated }
    });
    Ok(Json(Listing { total: listing.total, items: items.collect() }))
}

/// List changes of error counters and resets of the count of data sent, newest first
#[utoipa::path(
    get,
    path = "/api/v1/changes",
    params(OfHost, Paging),
    responses((status = OK, body = Listing<StoredChange>))
)]
pub async fn changes(
    State(app): State<Arc<App>>,
    Query(filter): Query<OfHost>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<StoredChange>>> {
    Ok(Json(app.store.changes(filter.resolved(&app).as_deref(), page).await?))
}
