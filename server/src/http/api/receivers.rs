//! Receivers, their tests and the delivery log.

use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use fabricwatch_store::{Delivery, DeliveryFilter, Listing};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::extract::{Id, Paged, Paging, Query};
use crate::http::{HttpError, HttpResult};
use crate::receivers::Kind;
use crate::services::{App, notify};

#[derive(Serialize, ToSchema)]
pub struct ReceiverStatus {
    pub name: String,
    pub kind: Kind,
    /// The scheme, host and port of its URL.
    pub destination: String,
    /// It comes from `--webhook`, and not from the settings file.
    pub from_flag: bool,
    pub signed: bool,
    /// Those that it takes; empty for all.
    pub severities: Vec<&'static str>,
    /// Those that it takes; empty for all.
    pub verdicts: Vec<&'static str>,
    /// How many messages wait for it.
    pub waiting: i64,
    /// The one that was last attempted.
    pub last_delivery: Option<Delivery>,
}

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

pub async fn send_test(app: &App, name: &str) -> HttpResult<i64> {
    let receiver = notify::receivers(app).into_iter().find(|receiver| receiver.name == name);
    let receiver = receiver.ok_or_else(|| HttpError::not_found("there is no receiver of that name"))?;
    Ok(notify::send_test(app, &receiver).await?)
}

pub async fn statuses(app: &App) -> HttpResult<Vec<ReceiverStatus>> {
    let (waiting, mut statuses) = (app.store.waiting_deliveries().await?, Vec::new());
    for receiver in notify::receivers(app) {
        statuses.push(ReceiverStatus {
            name: receiver.name.clone(),
            kind: receiver.kind,
            destination: receiver.destination(),
            from_flag: receiver.is_from_flag,
            signed: receiver.is_signed(),
            severities: receiver.route.severities.clone(),
            verdicts: receiver.route.verdicts.clone(),
            waiting: waiting.iter().find(|(key, _)| *key == receiver.key).map_or(0, |(_, count)| *count),
            last_delivery: app.store.last_delivery(&receiver.key).await?,
        });
    }
    Ok(statuses)
}
