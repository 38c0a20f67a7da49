//! Retiring hosts and links, and taking them back.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::links::{Retirable, Retirement};
use fabricwatch_store::Listing;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::http::HttpResult;
use crate::http::extract::{Id, Limited, Paged, Paging};
use crate::services::App;
use crate::services::retired::{restore, retire};

pub const MAX_NOTE_BODY_BYTES: usize = 1 << 20;

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Reason {
    note: String,
}

/// List retired hosts and links
#[utoipa::path(get, path = "/api/v1/retired", params(Paging), responses((status = OK, body = Listing<Retirement>)))]
pub async fn list(State(app): State<Arc<App>>, Paged(page): Paged) -> Json<Listing<Retirement>> {
    Json(page.of(app.cache.read().expectations.retirements.clone(), |retired| retired))
}

/// Take a host out of the lists and counts
#[utoipa::path(
    put,
    path = "/api/v1/retired/hosts/{name}",
    params(("name" = String, Path, description = "The host's name")),
    request_body = Option<Reason>,
    responses((status = OK, body = Retirement))
)]
pub async fn retire_host(State(app): State<Arc<App>>, Id(name): Id, request: Request) -> HttpResult<Json<Retirement>> {
    Ok(Json(retire(&app, Retirable::Host, &name, note_of(request).await?).await?))
}

/// Bring a retired host back
#[utoipa::path(
    delete,
    path = "/api/v1/retired/hosts/{name}",
    params(("name" = String, Path, description = "The host's name")),
    responses((status = OK, body = Retirement))
)]
pub async fn restore_host(State(app): State<Arc<App>>, Id(name): Id) -> HttpResult<Json<Retirement>> {
    Ok(Json(restore(&app, Retirable::Host, &name).await?))
}

/// Take a link out of the lists and counts
#[utoipa::path(
    put,
    path = "/api/v1/retired/links/{name}",
    params(("name" = String, Path, description = "The link's id, or one of its ends")),
    request_body = Option<Reason>,
    responses((status = OK, body = Retirement))
)]
pub async fn retire_link(State(app): State<Arc<App>>, Id(name): Id, request: Request) -> HttpResult<Json<Retirement>> {
    Ok(Json(retire(&app, Retirable::Link, &name, note_of(request).await?).await?))
}

/// Bring a retired link back
#[utoipa::path(
    delete,
    path = "/api/v1/retired/links/{name}",
    params(("name" = String, Path, description = "The link's id, or one of its ends")),
    responses((status = OK, body = Retirement))
)]
pub async fn restore_link(State(app): State<Arc<App>>, Id(name): Id) -> HttpResult<Json<Retirement>> {
    Ok(Json(restore(&app, Retirable::Link, &name).await?))
}

async fn note_of(request: Request) -> HttpResult<String> {
    Ok(Limited::new(request, MAX_NOTE_BODY_BYTES)?.json_or_default::<Reason>().await?.note)
}
