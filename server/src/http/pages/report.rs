//! `/report` and its CSV.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{Html, IntoResponse};
use fabricwatch_web::{Frame, Range, ReportPage};

use super::render;
use super::request::{self, PageRequest};
use crate::http::HttpResult;
use crate::services::{App, report};

fn range(frame: &Frame) -> HttpResult<Range> {
    request::range(frame, &format!("{}d", report::DEFAULT_DAYS))
}

pub async fn show(State(app): State<Arc<App>>, PageRequest(frame): PageRequest) -> HttpResult<Html<String>> {
    let range = range(&frame)?;
    let report = report::of(&app, range.span(frame.now)).await?;
    render(&ReportPage { frame: Frame { simulated: report.simulated, ..frame.over(range) }, range, report })
}

pub async fn export(State(app): State<Arc<App>>, PageRequest(frame): PageRequest) -> HttpResult<impl IntoResponse> {
    let span = range(&frame)?.span(frame.now);
    Ok(super::csv_download("cost", span.to, report::as_csv(&report::of(&app, span).await?)?))
}
