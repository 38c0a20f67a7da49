//! `/audit-log`

use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_store::Page;
use fabricwatch_web::{AuditLogPage, AuditRow, Paging};

use super::incidents::Place;
use super::render;
use super::request::{self, PageRequest};
use crate::http::HttpResult;
use crate::http::extract::Query;
use crate::services::App;

const PER_PAGE: usize = 100;

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Query(place): Query<Place>,
) -> HttpResult<Html<String>> {
    let range = request::range(&frame, "30d")?;
    let span = range.span(frame.now);
    let paging = Paging::new(place.page.unwrap_or(1), PER_PAGE, app.store.audit_log(span, Page::first(0)).await?.total);
    let listed = app.store.audit_log(span, Page { limit: PER_PAGE as u32, offset: paging.rows().start as u32 }).await?;
    let rows = listed.items.into_iter().map(|it| AuditRow {
        time: it.time,
        who: it.who,
        action: it.action,
        detail: it.detail,
    });
    render(&AuditLogPage { frame, range, paging, rows: rows.collect() })
}
