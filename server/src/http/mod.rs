//! The HTTP layer: the listener, access checks, the API, the pages and `/metrics`. Only it knows a status code.

mod admission;
pub mod api;
mod audit;
pub mod auth;
pub mod csrf;
mod error;
pub mod extract;
pub mod listener;
mod metrics;
mod pages;
mod prefix;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::response::Response;
pub use error::{HttpError, HttpResult};
use tower_http::decompression::RequestDecompressionLayer;

use crate::services::App;
use fabricwatch_core::model::Role;

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The headers of every answer that does not set its own.
const ALWAYS: [(header::HeaderName, HeaderValue); 4] = [
    (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY)),
    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
    (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
];

pub fn router(app: &Arc<App>) -> Router {
    let guard = |role: Role| from_fn_with_state((app.clone(), role), auth::require);
    let guarded = api::routes_by_role().map(|(role, routes)| match role {
        Some(Role::Admin) => Router::from(routes)
            .route_layer(from_fn_with_state(app.clone(), audit::record))
            .route_layer(guard(Role::Admin)),
        Some(role) => Router::from(routes).route_layer(guard(role)),
        None => routes.into(),
    });
    let router = guarded
        .into_iter()
        .fold(Router::new(), Router::merge)
        .merge(pages::router(app))
        .fallback(pages::not_found)
        .method_not_allowed_fallback(pages::wrong_method)
        .layer(RequestDecompressionLayer::new())
        .layer(from_fn_with_state(app.clone(), around_each_request))
        .with_state(app.clone());
    prefix::under(app.settings.base_path(), router)
}

/// One layer for all of this, since axum copies every inner layer at each one, for each upload.
async fn around_each_request(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let counting = api::metrics::Counting::begin(&request);
    // No name has a NUL, and PostgreSQL would fail the query.
    let mut response = match request.uri().path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
        true => HttpError::bad_request("the URL holds a NUL, which is a control character").into_response(),
        false => explain_encoding(admission::admit(&app, request, next).await),
    };
    for (name, value) in ALWAYS {
        response.headers_mut().entry(name).or_insert(value);
    }
    counting.end(&app, response.status());
    response
}

/// The decompression layer refuses with an empty body.
fn explain_encoding(response: Response) -> Response {
    match response.status() {
        status @ StatusCode::UNSUPPORTED_MEDIA_TYPE if response.headers().contains_key(header::ACCEPT_ENCODING) => {
            HttpError::new(status, "Content-Encoding must be gzip or zstd").into_response()
        }
        _ => response,
    }
}
