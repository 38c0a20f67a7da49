//! Logging a browser in, by a token or by a link that works once, and out again.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use fabricwatch_core::model::Role;
use fabricwatch_store::SessionKind;
use fabricwatch_web::LoginPage;
use serde::Deserialize;

use super::{bare_frame, render};
use crate::http::auth::{self, Caller};
use crate::http::extract::{Form, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;

/// Anyone may send this form, so it is small.
const MOST_LOGIN_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
pub struct Link {
    code: Option<String>,
}

pub async fn show(State(app): State<Arc<App>>, Query(link): Query<Link>, headers: HeaderMap) -> HttpResult<Response> {
    if let Some(code) = &link.code
        && let Some(caller) = Caller::of_link(&app, code).await?
    {
        return Ok(go_to(&app, "/", caller.log_in(&app).await?));
    }
    // A second click on a link, in the browser that it has logged in, is no failure.
    if let Some(secret) = auth::cookie(&headers)
        && Caller::of_session(&app, secret, SessionKind::Cookie).await?.is_some()
    {
        return Ok(Redirect::to(&format!("{}/", app.settings.base_path())).into_response());
    }
    match link.code {
        Some(_) => form(&app, StatusCode::UNAUTHORIZED, "/", Some("this link has expired or has been used")),
        None => form(&app, StatusCode::OK, "/", None),
    }
}

#[derive(Deserialize)]
pub struct Entered {
    token: String,
    #[serde(default)]
    next: String,
}

pub async fn submit(State(app): State<Arc<App>>, request: Request) -> HttpResult<Response> {
    refuse_other_sites(request.headers())?;
    let Form(entered) = Form::<Entered>::within(request, MOST_LOGIN_BYTES).await?;
    let next = if is_own_path(&entered.next) { &entered.next } else { "/" };
    // People paste a whole line of the token file.
    let token = entered.token.trim();
    let named = |role: Role| token.strip_prefix(&role.variable())?.strip_prefix('=');
    match Caller::of_token(&app, Role::ALL.into_iter().find_map(named).unwrap_or(token)) {
        Some(caller) if caller.role.may_act_as(Role::Read) => Ok(go_to(&app, next, caller.log_in(&app).await?)),
        Some(_) => form(&app, StatusCode::FORBIDDEN, next, Some("that is an agent token, which cannot read pages")),
        None => form(&app, StatusCode::UNAUTHORIZED, next, Some("this server does not know that token")),
    }
}

pub async fn log_out(State(app): State<Arc<App>>, headers: HeaderMap) -> HttpResult<Response> {
    refuse_other_sites(&headers)?;
    Ok(go_to(&app, "/login", auth::log_out(&app, &headers).await?))
}

fn form(app: &App, status: StatusCode, next: &str, problem: Option<&str>) -> HttpResult<Response> {
    let page = LoginPage { frame: bare_frame(app), next: next.into(), problem: problem.map(String::from) };
    Ok((status, render(&page)?).into_response())
}

fn go_to(app: &App, path: &str, cookie: String) -> Response {
    ([(header::SET_COOKIE, cookie)], Redirect::to(&format!("{}{path}", app.settings.base_path()))).into_response()
}

/// A browser takes `//host` and `/\host` for another site, and drops tabs and line ends before it looks.
fn is_own_path(path: &str) -> bool {
    path.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']))
        && path.bytes().all(|byte| byte.is_ascii_graphic())
}

fn refuse_other_sites(headers: &HeaderMap) -> HttpResult<()> {
    match headers.get("sec-fetch-site") {
        Some(site) if site == "cross-site" => Err(HttpError::new(StatusCode::FORBIDDEN, "another site sent this form")),
        _ => Ok(()),
    }
}
