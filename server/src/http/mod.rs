//! The routes, and the role that each needs.

pub mod auth;
mod baseline;
pub mod cables;
pub mod csrf;
mod error;
pub mod extract;
mod hosts;
mod incidents;
pub mod jobs;
mod links;
mod processes;
mod retired;
pub mod ruling;
mod standing;
pub mod topology;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::{get, post, put};
pub use error::{HttpError, HttpResult};
use fabricwatch_core::fabric::Retirable;
use fabricwatch_core::model::wire;
use tower_http::decompression::RequestDecompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::app::App;
use crate::tokens::Role;

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn router(app: &Arc<App>) -> Router {
    let guard = |role: Role| from_fn_with_state((app.clone(), role), auth::require);
    let read = Router::new()
        .route("/metrics", get(metrics))
        .route("/api/v1/hosts", get(hosts::hosts))
        .route("/api/v1/ports", get(hosts::ports))
        .route("/api/v1/events", get(hosts::events))
        .route("/api/v1/changes", get(hosts::changes))
        .route("/api/v1/processes", get(processes::list))
        .route("/api/v1/kernel-log", get(processes::kernel_log))
        .route("/api/v1/links", get(links::list))
        .route("/api/v1/cables", get(cables::list))
        .route("/api/v1/retired", get(retired::list))
        .route("/api/v1/incidents", get(incidents::list))
        .route("/api/v1/incidents/{id}", get(incidents::show))
        .route("/api/v1/silences", get(incidents::silences))
        .route("/api/v1/baseline", get(baseline::show))
        .route("/api/v1/switches", get(topology::switches))
        .route(crate::topology::PATH, get(topology::layout))
        .route(topology::TRACE_PATH, get(topology::trace))
        .route("/api/v1/jobs", get(jobs::list))
        .route("/api/v1/jobs/{id}", get(jobs::show))
        .route("/api/v1/jobs/{id}/diagnosis", get(jobs::diagnosis))
        .route(crate::jobs::trial::PATH, post(jobs::try_log))
        .route("/api/v1/login-links", post(auth::login_link));
    let agent = Router::new()
        .route(wire::PATH, post(hosts::ingest))
        .route(wire::STANDING_PATH, get(standing::standing))
        .route("/api/v1/jobs/{id}", put(jobs::put))
        .route("/api/v1/jobs/{id}/end", post(jobs::end))
        .route("/api/v1/jobs/{id}/log", post(jobs::log));
    let admin = Router::new()
        .route("/api/v1/retired/hosts/{name}", retired::routes(Retirable::Host))
        .route("/api/v1/retired/links/{name}", retired::routes(Retirable::Link))
        .route("/api/v1/cables/{id}/replacement", post(cables::post_replacement).delete(cables::delete_replacement))
        .route("/api/v1/incidents/{id}/acknowledgement", put(incidents::acknowledge).delete(incidents::unacknowledge))
        .route("/api/v1/silences", post(incidents::silence))
        .route("/api/v1/silences/{id}", axum::routing::delete(incidents::end_silence))
        .route("/api/v1/cable-labels", post(cables::import_labels))
        .route("/api/v1/baseline", put(baseline::accept).delete(baseline::forget))
        .route("/api/v1/jobs/{id}/ruling", put(ruling::put).delete(ruling::delete))
        .route(crate::topology::PATH, post(topology::import));
    let always = |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    Router::new()
        .route("/healthz", get("ok\n"))
        .merge(read.route_layer(guard(Role::Read)))
        .merge(agent.route_layer(guard(Role::Agent)))
        .merge(admin.route_layer(guard(Role::Admin)))
        .merge(crate::pages::router(app))
        .fallback(crate::pages::not_found)
        .method_not_allowed_fallback(HttpError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "this route does not take that method",
        ))
        .layer(RequestDecompressionLayer::new())
        .layer(axum::middleware::map_response(explain_encoding))
        .layer(always(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .layer(always(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(always(header::REFERRER_POLICY, "same-origin"))
        .layer(always(header::CACHE_CONTROL, "no-store"))
        .with_state(app.clone())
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

async fn metrics(State(app): State<Arc<App>>) -> HttpResult<impl IntoResponse> {
    let text = tokio::task::spawn_blocking(move || crate::metrics::render(&app)).await?.map_err(anyhow::Error::from)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
