//! The results of link tests.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::wire::link_tests::{LinkTestUpload, PATH};
use fabricwatch_store::Listing;

use crate::http::HttpResult;
use crate::http::extract::{Limited, Paged, Paging, Query};
use crate::services::link_tests::{ListedLinkTest, Selection, StoredLinkTests};
use crate::services::{App, link_tests};

const MOST_BYTES: usize = 16 << 20;

/// List the results of link tests, newest first
#[utoipa::path(
    get,
    path = PATH,
    params(Selection, Paging),
    responses((status = OK, body = Listing<ListedLinkTest>), (status = NOT_FOUND, description = "There is no such link"))
)]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(selection): Query<Selection>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<ListedLinkTest>>> {
    Ok(Json(link_tests::list(&app, selection, page).await?))
}

/// Store the results of one run of `fabricwatch-agent linktest`
#[utoipa::path(post, path = PATH, request_body = LinkTestUpload, responses((status = OK, body = StoredLinkTests)))]
pub async fn record(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<StoredLinkTests>> {
    Ok(Json(link_tests::record(&app, Limited::new(request, MOST_BYTES)?.json().await?).await?))
}
