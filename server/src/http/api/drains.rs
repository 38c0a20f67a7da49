//! Drains, and the fence service's orders.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::{Extension, Json};
use fabricwatch_core::fence::Drain;
use fabricwatch_core::fence::orders::{self, OrderRequest, Orders};
use fabricwatch_store::Listing;

use super::retired::MAX_NOTE_BODY_BYTES;
use crate::http::HttpResult;
use crate::http::extract::{Id, Limited, Paged, Paging, Period, Query};
use crate::services::access::Caller;
use crate::services::fence::manual::{self, NewDrain};
use crate::services::{App, fence};

/// List drains: the open ones, and then those that changed in the period
#[utoipa::path(get, path = "/api/v1/drains", params(Period, Paging), responses((status = OK, body = Listing<Drain>)))]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(period): Query<Period>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<Drain>>> {
    Ok(Json(app.store.drains(period.span()?, page).await?))
}

/// Drain hosts, or approve their held drains
#[utoipa::path(
    post, path = "/api/v1/drains", request_body = NewDrain,
    responses((status = OK, body = Listing<Drain>), (status = CONFLICT, description = "The fence does not act, or the host is being resumed"))
)]
pub async fn order(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> HttpResult<Json<Listing<Drain>>> {
    let items = manual::drain(&app, &caller.name, Limited::new(request, MAX_NOTE_BODY_BYTES)?.json().await?).await?;
    Ok(Json(Listing { total: items.len(), items }))
}

/// Resume a drained host, or dismiss a drain that has not been carried out
#[utoipa::path(
    delete, path = "/api/v1/drains/{id}", params(("id" = i64, Path, description = "The drain's id")),
    responses((status = OK, body = Drain))
)]
pub async fn end(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> HttpResult<Json<Drain>> {
    Ok(Json(manual::end(&app, &caller.name, &id).await?))
}

/// Report what a fence service has done, and fetch its next orders
#[utoipa::path(post, path = orders::PATH, request_body = OrderRequest, responses((status = OK, body = Orders)))]
pub async fn exchange(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<Orders>> {
    Ok(Json(fence::orders::exchange(&app, Limited::new(request, MAX_NOTE_BODY_BYTES)?.json().await?).await?))
}
