//! Imports, the fabric's shape, and routes through it.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::links::{Fabric, Layout, Switch, Trace, TraceError, health};
use fabricwatch_core::topology::formats;
use fabricwatch_store::Listing;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::http::extract::{Limited, Paged, Paging, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::topology::{self, Imported, Options};

/// `dump_fts` prints about 300 MiB for 700 switches and 5,000 LIDs.
pub const MAX_TOPOLOGY_BYTES: usize = 512 << 20;
pub const TRACE_PATH: &str = "/api/v1/trace";

/// Import cabling, routes or node names
#[utoipa::path(
    post,
    path = topology::PATH,
    params(Options),
    request_body(content = String, content_type = "text/plain"),
    responses((status = OK, body = Imported))
)]
pub async fn import(
    State(app): State<Arc<App>>,
    Query(options): Query<Options>,
    request: Request,
) -> HttpResult<Json<Imported>> {
    let host = options.host.clone();
    host.iter()
        .try_for_each(|host| fabricwatch_core::wire::check::name("host", host))
        .map_err(HttpError::bad_request)?;
    let text = Limited::new(request, MAX_TOPOLOGY_BYTES)?.bytes().await?;
    let parse = move || formats::parse(&text, host.as_deref());
    let import = tokio::task::spawn_blocking(parse).await?.map_err(HttpError::bad_request)?;
    Ok(Json(topology::import(&app.cache, import, &options).await?))
}

async fn layout_now(app: Arc<App>) -> HttpResult<Layout> {
    let fabric = move || -> Arc<Fabric> { app.cache.read().fabric(app.clock.now()) };
    Ok(tokio::task::spawn_blocking(move || Layout::of(&fabric())).await?)
}

/// Show the subnets, chassis and rails
#[utoipa::path(get, path = topology::PATH, responses((status = OK, body = Layout)))]
pub async fn layout(State(app): State<Arc<App>>) -> HttpResult<Json<Layout>> {
    layout_now(app).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SwitchFilter {
    /// A position in the layout's `subnets`.
    subnet: Option<usize>,
    /// Only switches of this tier.
    tier: Option<usize>,
}

/// List switches, with their places in the layout
#[utoipa::path(
    get,
    path = "/api/v1/switches",
    params(SwitchFilter, Paging),
    responses((status = OK, body = Listing<Switch>))
)]
pub async fn switches(
    State(app): State<Arc<App>>,
    Query(filter): Query<SwitchFilter>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<Switch>>> {
    let mut switches = layout_now(app).await?.switches;
    switches.retain(|switch| {
        filter.subnet.is_none_or(|subnet| subnet == switch.subnet) && filter.tier.is_none_or(|tier| tier == switch.tier)
    });
    Ok(Json(page.of(switches, |switch| switch)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Ends {
    /// The host at one end.
    from: String,
    /// The host at the other.
    to: String,
}

/// Show the route between two hosts, with each link's health
#[utoipa::path(
    get,
    path = TRACE_PATH,
    params(Ends),
    responses((status = OK, body = Trace), (status = NOT_FOUND, description = "A host is unknown, or nothing joins the two"))
)]
pub async fn trace(State(app): State<Arc<App>>, Query(ends): Query<Ends>) -> HttpResult<Json<Trace>> {
    let trace = move || {
        let (live, now) = (app.cache.read(), app.clock.now());
        live.fabric(now).trace(&ends.from, &ends.to, |link| health(link, &live.seen, now, &app.config().thresholds))
    };
    tokio::task::spawn_blocking(trace).await?.map(Json).map_err(|error| match error {
        TraceError::Ambiguous(_) | TraceError::Loopback(_) => HttpError::bad_request(error),
        _ => HttpError::not_found(error),
    })
}
