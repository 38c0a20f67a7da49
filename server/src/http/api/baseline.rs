//! How the fabric differs from the baseline, and accepting it as the next.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::http::HttpResult;
use crate::http::extract::{Paged, Paging, Query};
use crate::services::baseline::Comparison;
use crate::services::{App, baseline};

/// List how the fabric differs from the baseline
#[utoipa::path(get, path = "/api/v1/baseline", params(Paging), responses((status = OK, body = Comparison)))]
pub async fn show(State(app): State<Arc<App>>, Paged(page): Paged) -> HttpResult<Json<Comparison>> {
    Ok(Json(baseline::show(&app, page).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Seen {
    /// Accept only if the differences still have this digest.
    digest: Option<String>,
}

/// Accept the fabric as the baseline
///
/// Answers with the differences that it accepted.
#[utoipa::path(
    put,
    path = "/api/v1/baseline",
    params(Seen, Paging),
    responses((status = OK, body = Comparison), (status = CONFLICT, description = "No link is known, or the differences have another digest"))
)]
pub async fn accept(
    State(app): State<Arc<App>>,
    Query(seen): Query<Seen>,
    Paged(page): Paged,
) -> HttpResult<Json<Comparison>> {
    Ok(Json(baseline::accept(&app, seen.digest, page).await?))
}

/// Forget the baseline
///
/// Answers with what differs once there is none.
#[utoipa::path(delete, path = "/api/v1/baseline", params(Paging), responses((status = OK, body = Comparison)))]
pub async fn forget(State(app): State<Arc<App>>, Paged(page): Paged) -> HttpResult<Json<Comparison>> {
    Ok(Json(baseline::forget(&app, page).await?))
}
