//! Classifies uploads by their headers, before reading or decompressing them, and defers (503) those with no free
//! slot.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fabricwatch_core::wire;
use http_body_util::BodyExt;

use super::HttpError;
use crate::services::App;

/// Larger uploads need an admission slot. One reading of a node is a few kB.
const BULKY_BYTES: usize = 32 << 10;
/// About as many backlog uploads as a server stores in a second.
const RETRIES_PER_SECOND: usize = 200;
/// A slow sender must not hold its admission slot for longer than this.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// Marks a request that holds an admission slot, which other uploads may be waiting for.
#[derive(Clone)]
pub struct HoldsAdmissionSlot;

fn is_bulky(headers: &HeaderMap) -> bool {
    let length = headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
    headers.contains_key(header::CONTENT_ENCODING) || length.is_none_or(|length| length > BULKY_BYTES)
}

pub async fn admit(app: &App, mut request: Request, next: Next) -> Response {
    let is_backlog = request.headers().get("priority").is_some_and(|value| value == wire::BACKLOG_PRIORITY);
    if request.uri().path() != wire::PATH || !(is_backlog || is_bulky(request.headers())) {
        return next.run(request).await;
    }
    let place = match is_backlog {
        true if app.cache.read().has_too_many_pending_flows() => None,
        true => app.ingest.backlog.enter().await,
        false => app.ingest.bulky.enter().await,
    };
    request.extensions_mut().insert(HoldsAdmissionSlot);
    match place {
        Some(_place) => tokio::time::timeout(UPLOAD_TIMEOUT, next.run(request)).await.unwrap_or_else(|_| {
            HttpError::new(StatusCode::REQUEST_TIMEOUT, "the upload took over a minute").into_response()
        }),
        None => deferral(app, request.into_body(), is_backlog).await,
    }
}

async fn deferral(app: &App, mut body: Body, is_backlog: bool) -> Response {
    // Drain the body: many clients do not read the response until they have sent all of it.
    _ = tokio::time::timeout(Duration::from_secs(5), async { while let Some(Ok(_)) = body.frame().await {} }).await;
    app.metrics.deferral.with_label_values(&[if is_backlog { "backlog" } else { "live" }]).inc();
    let why = if is_backlog { "is busy with other agents' backlog" } else { "is overloaded" };
    let refusal = HttpError::new(StatusCode::SERVICE_UNAVAILABLE, format!("the server {why}: try again shortly"));
    let mut response = refusal.into_response();
    if is_backlog {
        let longest = 1 + 2 * app.cache.read().seen.reporters.len() / RETRIES_PER_SECOND;
        response.headers_mut().insert(header::RETRY_AFTER, fastrand::usize(1..=longest).into());
    }
    response
}
