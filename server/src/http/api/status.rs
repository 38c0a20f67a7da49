//! The overview, for programs.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_core::model::{Hostlist, Time};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::http::HttpResult;
use crate::http::extract::Query;
use crate::services::App;
use crate::services::overview::status;
use crate::services::overview::status::Status;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StatusFilter {
    /// Only what concerns the hosts of this hostlist.
    #[param(inline)]
    host: Option<Hostlist>,
    /// Jobs count from then on; by default from a day ago.
    #[param(inline)]
    from: Option<Time>,
}

/// Give hosts, links, firing incidents and troubled jobs, as on the overview
#[utoipa::path(get, path = "/api/v1/status", params(StatusFilter), responses((status = OK, body = Status)))]
pub async fn show(State(app): State<Arc<App>>, Query(filter): Query<StatusFilter>) -> HttpResult<Json<Status>> {
    Ok(Json(status::of(app, filter.host, filter.from).await?))
}
