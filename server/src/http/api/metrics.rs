//! `/metrics`, and the count of requests that it shows.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tower_http::compression::{CompressionLayer, CompressionLevel};

use crate::http::HttpResult;
use crate::services::App;

/// Uses the fastest level: the text is so repetitive that it compresses nearly as well as with the best.
pub fn compression() -> CompressionLayer {
    CompressionLayer::new().no_zstd().quality(CompressionLevel::Fastest)
}

/// Give the metrics, in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
pub async fn scrape(State(app): State<Arc<App>>) -> HttpResult<impl IntoResponse> {
    let chunks = tokio::task::spawn_blocking(move || crate::http::metrics::scrape(&app)).await?;
    // Yield between chunks, or a fast reader would monopolise this worker thread.
    let chunks = stream::iter(chunks.map_err(anyhow::Error::from)?).then(|chunk| async move {
        tokio::task::yield_now().await;
        Ok::<_, Infallible>(chunk)
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], Body::from_stream(chunks)))
}

/// Counts requests. Unknown routes and methods become `other`, so that callers cannot create label values.
pub async fn count_request(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    const METHODS: [Method; 5] = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::DELETE];
    let (route, method) = (request.extensions().get::<MatchedPath>().cloned(), request.method().clone());
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let method = if METHODS.contains(&method) { method.as_str() } else { "other" };
    let began = Instant::now();
    let response = next.run(request).await;
    app.metrics.request_seconds.with_label_values(&[route]).observe(began.elapsed().as_secs_f64());
    app.metrics.requests.with_label_values(&[route, method, response.status().as_str()]).inc();
    response
}
