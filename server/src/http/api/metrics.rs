//! `/metrics`, and the count of requests that it shows.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{Method, header};
use axum::response::IntoResponse;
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

/// A request that is being answered.
pub struct Counting {
    route: Option<MatchedPath>,
    method: Method,
    began: Instant,
}

impl Counting {
    pub fn begin(request: &Request) -> Counting {
        Counting { route: request.extensions().get().cloned(), method: request.method().clone(), began: Instant::now() }
    }

    /// Unknown routes and methods become `other`, so that callers cannot create label values.
    pub fn end(self, app: &App, status: axum::http::StatusCode) {
        const METHODS: [Method; 5] = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::DELETE];
        let route = self.route.as_ref().map_or("other", MatchedPath::as_str);
        let method = if METHODS.contains(&self.method) { self.method.as_str() } else { "other" };
        app.metrics.request_seconds.with_label_values(&[route]).observe(self.began.elapsed().as_secs_f64());
        app.metrics.requests.with_label_values(&[route, method, status.as_str()]).inc();
    }
}
