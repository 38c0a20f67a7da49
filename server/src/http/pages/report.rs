//! `/report` and its CSV.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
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
    let name = format!("attachment; filename=\"cost-{}.csv\"", span.to.timestamp().strftime("%F"));
    let headers = [(header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (header::CONTENT_DISPOSITION, name)];
    Ok((headers, report::as_csv(&report::of(&app, span).await?)?))
}
