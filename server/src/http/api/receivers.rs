//! Receivers, their tests and the delivery log.

use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use fabricwatch_store::{Delivery, DeliveryFilter, Listing};

use crate::http::HttpResult;
use crate::http::extract::{Id, Paged, Paging, Query};
use crate::services::App;
use crate::services::notify::{ReceiverStatus, send_test, statuses};

/// List the receivers of alerts
#[utoipa::path(get, path = "/api/v1/receivers", params(Paging), responses((status = OK, body = Listing<ReceiverStatus>)))]
pub async fn list(State(app): State<Arc<App>>, Paged(page): Paged) -> HttpResult<Json<Listing<ReceiverStatus>>> {
    Ok(Json(page.of(statuses(&app).await?, |status| status)))
}

/// List the delivery log, newest first
#[utoipa::path(
    get,
    path = "/api/v1/deliveries",
    params(DeliveryFilter, Paging),
    responses((status = OK, body = Listing<Delivery>))
)]
pub async fn deliveries(
    State(app): State<Arc<App>>,
    Query(filter): Query<DeliveryFilter>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<Delivery>>> {
    Ok(Json(app.store.deliveries(&filter, page).await?))
}

/// Send a receiver a test
///
/// The answer is 200 whatever the receiver says: its `state`, `status` and `response` tell how it went.
#[utoipa::path(
    post,
    path = "/api/v1/receivers/{name}/test",
    params(("name" = String, Path, description = "The receiver's name")),
    responses((status = OK, body = Delivery))
)]
pub async fn test(State(app): State<Arc<App>>, Id(name): Id) -> HttpResult<Json<Delivery>> {
    let id = send_test(&app, &name).await?;
    Ok(Json(app.store.delivery(id).await?.context("a test is missing from the delivery log")?))
}
