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
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
pub use error::{HttpError, HttpResult};
use tower_http::decompression::RequestDecompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::services::App;
use fabricwatch_core::model::Role;

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn router(app: &Arc<App>) -> Router {
    let guard = |role: Role| from_fn_with_state((app.clone(), role), auth::require);
    let guarded = api::routes_by_role().map(|(role, routes)| match role {
        Some(Role::Admin) => Router::from(routes)
            .route_layer(from_fn_with_state(app.clone(), audit::record))
            .route_layer(guard(Role::Admin)),
        Some(role) => Router::from(routes).route_layer(guard(role)),
        None => routes.into(),
    });
    let always = |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    let router = guarded
        .into_iter()
        .fold(Router::new(), Router::merge)
        .merge(pages::router(app))
        .fallback(pages::not_found)
        .method_not_allowed_fallback(pages::wrong_method)
        .layer(axum::middleware::map_request(refuse_nul))
        .layer(RequestDecompressionLayer::new())
        .layer(axum::middleware::map_response(explain_encoding))
        .layer(from_fn_with_state(app.clone(), admission::admit))
        .layer(always(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .layer(always(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(always(header::REFERRER_POLICY, "same-origin"))
        .layer(always(header::CACHE_CONTROL, "no-store"))
        .layer(from_fn_with_state(app.clone(), api::metrics::count_request))
        .with_state(app.clone());
    prefix::under(app.settings.base_path(), router)
}

/// The decompression layer refuses with an empty body.
async fn explain_encoding(response: axum::response::Response) -> axum::response::Response {
    match response.status() {
        status @ StatusCode::UNSUPPORTED_MEDIA_TYPE if response.headers().contains_key(header::ACCEPT_ENCODING) => {
            HttpError::new(status, "Content-Encoding must be gzip or zstd").into_response()
        }
        _ => response,
    }
}

/// Refuses a URL that contains NUL: no name has one, and PostgreSQL would fail the query.
async fn refuse_nul(request: axum::extract::Request) -> HttpResult<axum::extract::Request> {
    match request.uri().path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
        true => Err(HttpError::bad_request("the URL holds a NUL, which is a control character")),
        false => Ok(request),
    }
}
