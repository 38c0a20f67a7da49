//! The routes, and the role that each needs.

mod admission;
pub mod arrays;
pub mod auth;
mod baseline;
pub mod cables;
pub mod csrf;
mod error;
pub mod extract;
mod hosts;
mod incidents;
pub mod job_logs;
pub mod jobs;
mod links;
mod metrics;
pub mod openapi;
mod prefix;
mod processes;
pub mod receivers;
mod retired;
pub mod ruling;
mod standing;
pub mod status;
mod tokens;
pub mod topology;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
pub use error::{HttpError, HttpResult};
use tower_http::decompression::RequestDecompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::tokens::Role;

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The guards and the OpenAPI document are both made from this.
fn routes_by_role() -> [(Option<Role>, OpenApiRouter<Arc<App>>); 4] {
    let open = OpenApiRouter::default().routes(routes!(health)).routes(routes!(ready));
    let read = OpenApiRouter::default()
        .routes(routes!(metrics::scrape))
        .layer(metrics::compression())
        .routes(routes!(status::show))
        .routes(routes!(openapi::serve))
        .routes(routes!(hosts::hosts))
        .routes(routes!(hosts::ports))
        .routes(routes!(hosts::events))
        .routes(routes!(hosts::changes))
        .routes(routes!(processes::list))
        .routes(routes!(processes::kernel_log))
        .routes(routes!(links::list))
        .routes(routes!(cables::list))
        .routes(routes!(retired::list))
        .routes(routes!(receivers::list))
        .routes(routes!(receivers::deliveries))
        .routes(routes!(incidents::list))
        .routes(routes!(incidents::show))
        .routes(routes!(incidents::silences))
        .routes(routes!(baseline::show))
        .routes(routes!(topology::switches))
        .routes(routes!(topology::layout))
        .routes(routes!(topology::trace))
        .routes(routes!(jobs::list))
        .routes(routes!(jobs::show))
        .routes(routes!(jobs::diagnosis))
        .routes(routes!(jobs::try_log))
        .routes(routes!(arrays::show))
        .routes(routes!(auth::login_link));
    let agent = OpenApiRouter::default()
        .routes(routes!(hosts::ingest))
        .routes(routes!(standing::standing))
        .routes(routes!(jobs::put))
        .routes(routes!(jobs::end))
        .routes(routes!(job_logs::log))
        .routes(routes!(job_logs::earlier_output, job_logs::put_earlier_output))
        .routes(routes!(job_logs::excerpts));
    let admin = OpenApiRouter::default()
        .routes(routes!(retired::retire_host, retired::restore_host))
        .routes(routes!(retired::retire_link, retired::restore_link))
        .routes(routes!(cables::post_replacement, cables::delete_replacement))
        .routes(routes!(cables::import_labels))
        .routes(routes!(receivers::test))
        .routes(routes!(baseline::accept, baseline::forget))
        .routes(routes!(ruling::put, ruling::delete))
        .routes(routes!(incidents::acknowledge, incidents::unacknowledge))
        .routes(routes!(incidents::silence))
        .routes(routes!(incidents::end_silence))
        .routes(routes!(tokens::list_tokens, tokens::create_token))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(topology::import));
    [(None, open), (Some(Role::Read), read), (Some(Role::Agent), agent), (Some(Role::Admin), admin)]
}

pub fn router(app: &Arc<App>) -> Router {
    let guarded = routes_by_role().map(|(role, routes)| match role {
        Some(role) => Router::from(routes).route_layer(from_fn_with_state((app.clone(), role), auth::require)),
        None => routes.into(),
    });
    let always = |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    let router = guarded
        .into_iter()
        .fold(Router::new(), Router::merge)
        .merge(crate::pages::router(app))
        .fallback(crate::pages::not_found)
        .method_not_allowed_fallback(HttpError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "this route does not take that method",
        ))
        .layer(axum::middleware::map_request(refuse_nul))
        .layer(RequestDecompressionLayer::new())
        .layer(axum::middleware::map_response(explain_encoding))
        .layer(from_fn_with_state(app.clone(), admission::admit))
        .layer(always(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .layer(always(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(always(header::REFERRER_POLICY, "same-origin"))
        .layer(always(header::CACHE_CONTROL, "no-store"))
        .layer(from_fn_with_state(app.clone(), metrics::count_request))
        .with_state(app.clone());
    prefix::under(crate::pages::base(app), router)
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

/// Answer 200 once the server is running
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = str)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Answer 200 while the database is reachable, and 503 otherwise
#[utoipa::path(get, path = "/readyz", responses((status = OK, body = str)))]
async fn ready(axum::extract::State(app): axum::extract::State<Arc<App>>) -> HttpResult<&'static str> {
    let away = |_| HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the database does not answer");
    app.store.check().await.map(|()| "ok\n").map_err(away)
}

/// Refuses a URL that contains NUL: no name has one, and PostgreSQL would fail the query.
async fn refuse_nul(request: axum::extract::Request) -> HttpResult<axum::extract::Request> {
    match request.uri().path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
        true => Err(HttpError::bad_request("the URL holds a NUL, which is a control character")),
        false => Ok(request),
    }
}
