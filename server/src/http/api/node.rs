//! What a node may ask about itself with the token that it has.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_core::wire;
use fabricwatch_core::wire::NodeStatus;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::http::HttpResult;
use crate::http::extract::Query;
use crate::services::App;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HostQuery {
    /// The host that asks.
    host: String,
}

/// Say whether a host is reporting, and how its links and adapters are
#[utoipa::path(get, path = wire::NODE_STATUS_PATH, params(HostQuery), responses((status = OK, body = NodeStatus)))]
pub async fn show(State(app): State<Arc<App>>, Query(asker): Query<HostQuery>) -> HttpResult<Json<NodeStatus>> {
    Ok(Json(tokio::task::spawn_blocking(move || crate::services::node_status::of(&app, &asker.host)).await?))
}
