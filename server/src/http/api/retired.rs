//! Retiring hosts and links, and taking them back.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::links::{Fabric, Retirable, Retirement};
use fabricwatch_store::Listing;
use serde::Deserialize;
use utoipa::ToSchema;

use super::jobs::check_text;
use crate::http::extract::{Id, Limited, Paged, Paging};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::cables::current_fabric;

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
    retire(app, Retirable::Host, name, request).await
}

/// Bring a retired host back
#[utoipa::path(
    delete,
    path = "/api/v1/retired/hosts/{name}",
    params(("name" = String, Path, description = "The host's name")),
    responses((status = OK, body = Retirement))
)]
pub async fn restore_host(State(app): State<Arc<App>>, Id(name): Id) -> HttpResult<Json<Retirement>> {
    restore(app, Retirable::Host, name).await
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
    retire(app, Retirable::Link, name, request).await
}

/// Bring a retired link back
#[utoipa::path(
    delete,
    path = "/api/v1/retired/links/{name}",
    params(("name" = String, Path, description = "The link's id, or one of its ends")),
    responses((status = OK, body = Retirement))
)]
pub async fn restore_link(State(app): State<Arc<App>>, Id(name): Id) -> HttpResult<Json<Retirement>> {
    restore(app, Retirable::Link, name).await
}

async fn retire(app: Arc<App>, kind: Retirable, asked: String, request: Request) -> HttpResult<Json<Retirement>> {
    let Reason { note } = Limited::new(request, MAX_NOTE_BODY_BYTES)?.json_or_default().await?;
    check_text("note", &note)?;
    let (id, name) = identify(&*current_fabric(&app).await?, kind, &asked)?;
    let retired = Retirement { kind, id, name, note, time: app.clock.now() };
    let mut writing = app.store.write().await?;
    writing.retire(&retired).await?;
    app.cache.commit_expectations(writing).await?;
    Ok(Json(retired))
}

/// Undoes a retirement. A host or link that has since left the fabric can be named by its id in the retired list.
async fn restore(app: Arc<App>, kind: Retirable, asked: String) -> HttpResult<Json<Retirement>> {
    let known = identify(&*current_fabric(&app).await?, kind, &asked).ok();
    let is_meant = |retired: &&Retirement| {
        retired.kind == kind && (retired.id == asked || known.as_ref().is_some_and(|(id, _)| *id == retired.id))
    };
    let retired = app.cache.read().expectations.retirements.iter().find(is_meant).cloned();
    let retired = retired.ok_or_else(|| HttpError::not_found(format!("no {} {asked:?} is retired", kind.as_str())))?;
    let mut writing = app.store.write().await?;
    writing.restore(kind, &retired.id).await?;
    app.cache.commit_expectations(writing).await?;
    Ok(Json(retired))
}

/// The id and the name of a host, or of the link that has this id or this end.
pub(super) fn identify(fabric: &Fabric, kind: Retirable, asked: &str) -> HttpResult<(String, String)> {
    if kind == Retirable::Host {
        let unknown = || HttpError::not_found(format!("no single host is known as {asked:?}"));
        return fabric.hosts.resolve(asked).map(|host| (host.into(), host.into())).ok_or_else(unknown);
    }
    let mut fitting = fabric.links.iter().filter(|link| {
        let mut names = link.ends.iter().map(|end| end.end.to_string()).chain([link.id.to_string()]);
        names.any(|name| name.eq_ignore_ascii_case(asked))
    });
    match (fitting.next(), fitting.next()) {
        (Some(link), None) => Ok((link.id.to_string(), link.name())),
        (Some(_), Some(_)) => {
            Err(HttpError::bad_request(format!("several links end at {asked:?}: give the id of one")))
        }
        (None, _) => Err(HttpError::not_found(format!(
            "there is no link {asked:?}: give its id, or an end such as \"n01 mlx5_0:1\" or \"leaf1 port 7\""
        ))),
    }
}
