//! Logging a browser in, by a token or by a link that works once, and out again.

use super::forms::{Views, show_form};
use super::request::is_own_path;
use axum::Extension;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use fabricwatch_core::model::Role;
use fabricwatch_store::SessionKind;
use fabricwatch_web::{LoginPage, ReturnedForm, UnsavedForm};
use serde::Deserialize;

use super::{bare_frame, render};
use crate::http::auth;
use crate::http::extract::{Form, Query};
use crate::http::{HttpError, HttpResult, csrf};
use crate::services::App;
use crate::services::access::Caller;

/// Anyone may send this form, so it is small.
const MOST_LOGIN_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
pub struct Link {
    code: Option<String>,
}

pub async fn show(
    State(app): State<Arc<App>>,
    method: Method,
    Query(link): Query<Link>,
    headers: HeaderMap,
) -> HttpResult<Response> {
    // Mail scanners and chat previews try a link before its reader does.
    if method == Method::HEAD {
        return form(&app, StatusCode::OK, &Entered::default(), None);
    }
    if let Some(code) = &link.code
        && let Some(caller) = Caller::of_link(&app, code).await?
    {
        return Ok(go_to(&app, "/", auth::log_in(&app, &caller).await?));
    }
    // A second click on a link, in the browser that it has logged in, is no failure.
    if let Some(secret) = auth::cookie(&headers)
        && Caller::of_session(&app, secret, SessionKind::Cookie).await?.is_some()
    {
        return Ok(Redirect::to(&format!("{}/", app.settings.base_path())).into_response());
    }
    match link.code {
        Some(_) => {
            form(&app, StatusCode::UNAUTHORIZED, &Entered::default(), Some("this link has expired or has been used"))
        }
        None => form(&app, StatusCode::OK, &Entered::default(), None),
    }
}

#[derive(Default, Deserialize)]
pub struct Entered {
    token: String,
    #[serde(default)]
    next: String,
    /// The path of a form that was sent after its login had ended.
    form: Option<String>,
    /// That form's fields, URL-encoded.
    #[serde(default)]
    typed: String,
}

impl Entered {
    fn next(&self) -> &str {
        if is_own_path(&self.next) { &self.next } else { "/" }
    }
}

pub async fn submit(
    State(app): State<Arc<App>>,
    Extension(views): Extension<Views>,
    request: Request,
) -> HttpResult<Response> {
    refuse_other_sites(request.headers())?;
    let peer = auth::peer(request.extensions());
    let Form(entered) = Form::<Entered>::within(request, MOST_LOGIN_BYTES).await?;

    // People paste a whole line of the token file.
    let token = entered.token.trim();
    let named = |role: Role| token.strip_prefix(&role.variable())?.strip_prefix('=');
    match Caller::of_secret(&app, peer, Role::ALL.into_iter().find_map(named).unwrap_or(token))
        .await
        .map_err(HttpError::from)
    {
        Ok(caller) if caller.role.may_act_as(Role::User) => {
            go_on(&views, &entered, auth::log_in(&app, &caller).await?).await
        }
        Ok(caller) => {
            let why = format!("that token has the {} role, which cannot read pages", caller.role.as_str());
            form(&app, StatusCode::FORBIDDEN, &entered, Some(&why))
        }
        Err(HttpError { status, message }) => form(&app, status, &entered, Some(&message)),
    }
}

/// Goes to the page that was asked for. An unsaved form is shown, not saved: it may have come from another site.
async fn go_on(views: &Views, entered: &Entered, cookie: String) -> HttpResult<Response> {
    let Some(action) = &entered.form else { return Ok(go_to(&views.app, entered.next(), cookie)) };
    let typed = url::form_urlencoded::parse(entered.typed.as_bytes()).into_owned().collect();
    let returned =
        ReturnedForm::refused(action, typed, "your login had ended, so this was not saved: send it again".into());
    let name_and_value = cookie.split(';').next().unwrap_or_default().parse().map_err(anyhow::Error::from)?;
    let headers = HeaderMap::from_iter([(header::COOKIE, name_and_value)]);
    Ok(([(header::SET_COOKIE, cookie)], show_form(views, entered.next(), &headers, returned).await).into_response())
}

pub async fn log_out(State(app): State<Arc<App>>, request: Request) -> HttpResult<Response> {
    let headers = request.headers().clone();
    refuse_other_sites(&headers)?;
    if let Some(secret) = auth::cookie(&headers) {
        csrf::check(request, secret).await?;
    }
    Ok(go_to(&app, "/login", auth::log_out(&app, &headers).await?))
}

fn form(app: &App, status: StatusCode, entered: &Entered, problem: Option<&str>) -> HttpResult<Response> {
    let unsaved = entered.form.clone().map(|action| UnsavedForm::Kept { action, typed: entered.typed.clone() });
    let page =
        LoginPage { frame: bare_frame(app), next: entered.next().into(), problem: problem.map(String::from), unsaved };
    Ok((status, render(&page)?).into_response())
}

/// The login form again, with why the last try failed.
pub(super) fn refusal(app: &App, status: StatusCode, next: &str, why: &str) -> HttpResult<Response> {
    form(app, status, &Entered { next: next.into(), ..Entered::default() }, Some(why))
}

pub(super) fn go_to(app: &App, path: &str, cookie: String) -> Response {
    ([(header::SET_COOKIE, cookie)], Redirect::to(&format!("{}{path}", app.settings.base_path()))).into_response()
}

fn refuse_other_sites(headers: &HeaderMap) -> HttpResult<()> {
    match headers.get("sec-fetch-site") {
        Some(site) if site == "cross-site" => Err(HttpError::new(StatusCode::FORBIDDEN, "another site sent this form")),
        _ => Ok(()),
    }
}
