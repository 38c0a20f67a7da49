//! Who changed what.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_store::{AuditEntry, Listing};

use crate::http::HttpResult;
use crate::http::extract::{Paged, Paging, Period, Query};
use crate::services::App;

/// List what admins and the fence have changed, the newest first
#[utoipa::path(get, path = "/api/v1/audit-log", params(Period, Paging), responses((status = OK, body = Listing<AuditEntry>)))]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(period): Query<Period>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<AuditEntry>>> {
    Ok(Json(app.store.audit_log(period.span()?, page).await?))
}
