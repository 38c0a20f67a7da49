//! The routes of the API, and the role that each needs.

pub mod answer;
pub mod arrays;
pub mod audit_log;
pub mod backfill;
pub mod baseline;
pub mod cables;
pub mod drains;
pub mod hosts;
pub mod incidents;
pub mod job_logs;
pub mod jobs;
pub mod link_tests;
pub mod links;
pub mod metrics;
pub mod node;
pub mod openapi;
pub mod pods;
pub mod processes;
pub mod receivers;
pub mod report;
pub mod retired;
pub mod ruling;
pub mod status;
pub mod tokens;
pub mod topology;

use std::sync::Arc;

use axum::http::StatusCode;
use fabricwatch_core::model::Role;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{HttpError, HttpResult, auth};
use crate::services::App;

/// The guards and the OpenAPI document are both made from this.
pub(super) fn routes_by_role() -> [(Option<Role>, OpenApiRouter<Arc<App>>); 7] {
    let open = OpenApiRouter::default().routes(routes!(health)).routes(routes!(ready));
    let metrics = OpenApiRouter::default().routes(routes!(metrics::scrape)).layer(metrics::compression());
    let read = OpenApiRouter::default()
        .routes(routes!(status::show))
        .routes(routes!(openapi::serve))
        .routes(routes!(hosts::hosts))
        .routes(routes!(hosts::ports))
        .routes(routes!(hosts::events))
        .routes(routes!(hosts::changes))
        .routes(routes!(processes::list))
        .routes(routes!(processes::kernel_log))
        .routes(routes!(links::list))
        .routes(routes!(link_tests::list))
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
        .routes(routes!(jobs::try_log))
        .routes(routes!(arrays::show))
        .routes(routes!(drains::list))
        .routes(routes!(report::show))
        .routes(routes!(report::bug_report));
    // These get their jobs from `Visible`.
    let user = OpenApiRouter::default()
        .routes(routes!(jobs::list))
        .routes(routes!(jobs::show))
        .routes(routes!(jobs::diagnosis))
        .routes(routes!(answer::show))
        .routes(routes!(pods::list))
        .routes(routes!(auth::login_link));
    let fence = OpenApiRouter::default().routes(routes!(drains::exchange));
    let agent = OpenApiRouter::default()
        .routes(routes!(hosts::ingest))
        .routes(routes!(node::show))
        .routes(routes!(link_tests::record))
        .routes(routes!(pods::jobs))
        .routes(routes!(jobs::put))
        .routes(routes!(jobs::end))
        .routes(routes!(job_logs::log))
        .routes(routes!(job_logs::earlier_output, job_logs::put_earlier_output))
        .routes(routes!(job_logs::put_line_up))
        .routes(routes!(job_logs::excerpts));
    let admin = OpenApiRouter::default()
        .routes(routes!(retired::retire_host, retired::restore_host))
        .routes(routes!(retired::retire_link, retired::restore_link))
        .routes(routes!(cables::post_replacement, cables::delete_replacement))
        .routes(routes!(cables::import_labels))
        .routes(routes!(cables::remove_label))
        .routes(routes!(receivers::test))
        .routes(routes!(baseline::accept, baseline::forget))
        .routes(routes!(ruling::put, ruling::delete))
        .routes(routes!(incidents::acknowledge, incidents::unacknowledge))
        .routes(routes!(incidents::silence))
        .routes(routes!(incidents::end_silence))
        .routes(routes!(tokens::list_tokens, tokens::create_token))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(audit_log::list))
        .routes(routes!(drains::order))
        .routes(routes!(drains::end))
        .routes(routes!(backfill::readings))
        .routes(routes!(backfill::jobs))
        .routes(routes!(topology::import));
    [
        (None, open),
        (Some(Role::Metrics), metrics),
        (Some(Role::User), user),
        (Some(Role::Read), read),
        (Some(Role::Fence), fence),
        (Some(Role::Agent), agent),
        (Some(Role::Admin), admin),
    ]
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
