//! The pages' routes: they gather a view model and hand it to `fabricwatch-web`.

mod array;
mod audit_log;
mod cables;
mod drains;
mod report;
mod sign_on;

mod diagnose;
mod fabric;
mod forms;
mod incidents;
mod job;
mod jobs;
mod links_in_range;
mod login;
mod overview;
mod part;
mod receivers;
mod request;
mod search;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::middleware::{from_fn_with_state, map_response_with_state};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use fabricwatch_core::model::{Role, Time};
use fabricwatch_web::{ErrorPage, Frame, LoginPage, Page, RunbookPage};

pub use self::forms::SentForm;
use self::forms::Views;
use self::request::PageRequest;
use crate::http::extract::Id;
use crate::http::{HttpError, HttpResult, auth};
use crate::services::App;

pub fn router(app: &Arc<App>) -> Router<Arc<App>> {
    let guard = |role: Role| from_fn_with_state((app.clone(), role), auth::require);
    let read = Router::new()
        .route("/cables", get(cables::show))
        .route("/cables.csv", get(cables::export))
        .route("/links/{id}", get(part::link))
        .route("/hosts/{name}", get(part::host))
        .route("/switches/{id}", get(part::switch))
        .route("/incidents", get(incidents::list))
        .route("/incidents/{id}", get(incidents::show))
        .route("/receivers", get(receivers::show))
        .route("/runbook", get(runbook))
        .route("/search", get(search::show))
        .route("/fabric", get(fabric::show))
        .route("/diagnose", get(diagnose::show))
        .route("/arrays/{id}", get(array::show))
        .route("/drains", get(drains::list))
        .route("/report", get(report::show))
        .route("/report.csv", get(report::export))
        .route_layer(guard(Role::Read));
    // These get their jobs from `Visible`.
    let user = Router::new()
        .route("/", get(start))
        .route("/jobs", get(jobs::show))
        .route("/jobs/{id}/ticket", get(job::ticket))
        .route("/jobs/{id}", get(job::show))
        .route_layer(guard(Role::User));
    let read = read.merge(user).route("/audit-log", get(audit_log::show).route_layer(guard(Role::Admin)));
    let views = Views { app: app.clone(), router: read.clone().with_state(app.clone()) };
    let admin = Router::new()
        .route("/incidents/{id}/acknowledgement", post(incidents::acknowledge))
        .route("/silences", post(incidents::silence))
        .route("/silences/{id}/end", post(incidents::end_silence))
        .route("/cables/{id}/replacement", post(cables::replace))
        .route("/cables/{id}/label/remove", post(cables::remove_label))
        .route("/cables/labels", post(cables::upload_labels))
        .route("/receivers/{name}/test", post(receivers::test))
        .route("/jobs/{id}/ruling", post(job::overrule))
        .route("/jobs/{id}/ruling/withdraw", post(job::withdraw))
        .route("/drains", post(drains::order))
        .route("/drains/{id}/end", post(drains::end))
        .route_layer(from_fn_with_state(app.clone(), super::audit::record))
        .route_layer(from_fn_with_state(app.clone(), forms::save_once))
        .route_layer(guard(Role::Admin));
    let forms = admin
        .route("/diagnose", post(diagnose::submit).route_layer(guard(Role::Read)))
        .route("/logout", post(login::log_out))
        .route_layer(from_fn_with_state(views.clone(), forms::show_refused_form));
    read.route_layer(from_fn_with_state(views.clone(), forms::show_refused_filter))
        .merge(forms)
        .route("/login", get(login::show).post(login::submit).layer(Extension(views)))
        .route("/login/sign-on", get(sign_on::begin))
        .route("/login/callback", get(sign_on::finish))
        .route("/assets/{id}", get(asset))
        .route_layer(map_response_with_state(app.clone(), show_error))
}

async fn start(
    State(app): State<Arc<App>>,
    visible: crate::services::jobs::Visible,
    request: axum::extract::Request,
) -> Response {
    match visible.is_limited() {
        true => Redirect::to(&format!("{}/jobs", app.settings.base_path())).into_response(),
        false => axum::handler::Handler::call(overview::show, request, app).await,
    }
}

/// A browser gets a page, and a program JSON.
pub async fn not_found(request: PageRequest, headers: HeaderMap) -> Response {
    let accepted = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if accepted.starts_with("text/html") && !request.0.path.starts_with("/api/") {
        show_error(request, HttpError::not_found("there is no such page").into_response()).await
    } else {
        HttpError::not_found("there is no such route").into_response()
    }
}

/// A form's address stays in the browser after a refusal, and opening it leads to the form's page.
pub async fn wrong_method(State(app): State<Arc<App>>, method: Method, uri: Uri) -> HttpResult<Redirect> {
    let page = forms::usual_page(&uri).filter(|_| method == Method::GET);
    let page = page.ok_or(HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method"))?;
    Ok(Redirect::to(&format!("{}{page}", app.settings.base_path())))
}

/// The frame for pages that need no login.
fn bare_frame(app: &App) -> Frame {
    Frame {
        base: app.settings.base_path(),
        now: app.clock.now(),
        has_sign_on: app.config().sign_on.is_some(),
        ..Frame::default()
    }
}

async fn runbook(PageRequest(frame): PageRequest) -> HttpResult<Html<String>> {
    render(&RunbookPage { frame })
}

fn render(page: &impl Page) -> HttpResult<Html<String>> {
    Ok(Html(page.render().map_err(anyhow::Error::from)?))
}

fn csv_download(subject: &str, day: Time, bytes: Vec<u8>) -> impl IntoResponse + use<> {
    let name = format!("attachment; filename=\"{subject}-{}.csv\"", day.timestamp().strftime("%F"));
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (header::CONTENT_DISPOSITION, name)], bytes)
}

/// An asset's address changes with its content, so a browser may keep it.
async fn asset(Id(name): Id) -> HttpResult<impl IntoResponse> {
    let (kind, bytes) = fabricwatch_web::asset(&name).ok_or_else(|| HttpError::not_found("there is no such file"))?;
    Ok(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")], bytes))
}

/// Turns an error's JSON into a page with the same status. Whoever is not logged in gets the form in place.
async fn show_error(PageRequest(frame): PageRequest, response: Response) -> Response {
    let Some(HttpError { status, message }) = response.extensions().get().cloned() else { return response };
    let page = if status == StatusCode::UNAUTHORIZED {
        render(&LoginPage { next: frame.asked.clone(), frame, problem: None, unsaved: None })
    } else {
        let title = status.canonical_reason().unwrap_or_default().into();
        render(&ErrorPage { frame, status: Some(status.as_u16()), title, message })
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    (head, page).into_response()
}
