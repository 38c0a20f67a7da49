//! Each cable once, with its health and its congestion.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_store::Listing;

use crate::http::HttpResult;
use crate::http::extract::{Paged, Paging, Query};
use crate::services::links::{LinkFilter, LinkReport};
use crate::services::{App, links};

/// List each cable once, worst first, with its health and congestion
#[utoipa::path(
    get,
    path = "/api/v1/links",
    params(LinkFilter, Paging),
    responses((status = OK, body = Listing<LinkReport>))
)]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(filter): Query<LinkFilter>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<LinkReport>>> {
    Ok(Json(links::list(&app, filter, page).await?))
}
