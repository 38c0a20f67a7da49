//! `/drains`, and the forms that drain and resume.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::{Html, Redirect};
use fabricwatch_store::Page;
use fabricwatch_web::DrainsPage;

use super::render;
use super::request::{self, PageRequest};
use crate::http::HttpResult;
use crate::http::extract::{Form, Id};
use crate::services::App;
use crate::services::access::Caller;
use crate::services::fence::manual;

const MOST_ROWS: u32 = 200;

pub async fn list(State(app): State<Arc<App>>, PageRequest(frame): PageRequest) -> HttpResult<Html<String>> {
    let range = request::range(&frame, "7d")?;
    let listed = app.store.drains(range.span(frame.now), Page::first(MOST_ROWS)).await?;
    render(&DrainsPage {
        frame,
        range,
        settings: app.config().fence.clone(),
        drains: listed.items,
        total: listed.total,
    })
}

#[derive(serde::Deserialize)]
pub struct Asked {
    hosts: String,
    incident: Option<i64>,
    #[serde(default)]
    note: String,
}

pub async fn order(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    PageRequest(frame): PageRequest,
    Form(Asked { hosts, incident, note }): Form<Asked>,
) -> HttpResult<Redirect> {
    let hosts = hosts.trim().parse().map_err(|error| crate::http::HttpError::bad_request(format!("hosts: {error}")))?;
    manual::drain(&app, &caller.name, manual::NewDrain { hosts, incident, note }).await?;
    Ok(Redirect::to(&frame.url("/drains", &[])))
}

pub async fn end(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
) -> HttpResult<Redirect> {
    manual::end(&app, &caller.name, &id).await?;
    Ok(Redirect::to(&frame.url("/drains", &[])))
}
