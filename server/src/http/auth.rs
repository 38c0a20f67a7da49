//! Checks a request's token, MUNGE credential or login cookie against the role that its route needs.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{Extensions, HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use axum::{Extension, Json};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use fabricwatch_core::model::{Millis, Role, Time};
use fabricwatch_store::SessionKind;
use serde::Serialize;
use utoipa::ToSchema;

use super::{HttpError, HttpResult};
use crate::platform::secrets;
use crate::services::App;
use crate::services::access::{Caller, Denial, Peer, Throttle};
use crate::services::jobs::Visible;

const COOKIE: &str = "fabricwatch_session";

impl From<Denial> for HttpError {
    fn from(denial: Denial) -> HttpError {
        match denial {
            Denial::Unknown(why) => HttpError::new(StatusCode::UNAUTHORIZED, why),
            Denial::TooManyTries => HttpError::new(StatusCode::TOO_MANY_REQUESTS, Throttle::REFUSAL),
        }
    }
}

pub fn peer(extensions: &Extensions) -> Peer {
    extensions.get().copied().unwrap_or_default()
}

impl<S: Sync> FromRequestParts<S> for Peer {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Peer, Infallible> {
        Ok(peer(&parts.extensions))
    }
}

impl<S: Sync> FromRequestParts<S> for Visible {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> HttpResult<Visible> {
        Ok(parts.extensions.get::<Caller>().context("a route that shows jobs has no guard")?.into())
    }
}

/// Returns the value for `Set-Cookie`.
pub async fn log_in(app: &App, caller: &Caller) -> HttpResult<String> {
    let session = caller.new_session(app, SessionKind::Cookie).await?;
    let (secret, lifetime) =
        session.ok_or(HttpError::new(StatusCode::FORBIDDEN, "a MUNGE credential gives no login"))?;
    Ok(set_cookie(app, COOKIE, &secret, lifetime))
}

/// Returns the value for `Set-Cookie`.
pub async fn log_out(app: &App, headers: &HeaderMap) -> anyhow::Result<String> {
    if let Some(secret) = cookie(headers) {
        app.store.end_session(&secrets::hash(secret)).await?;
    }
    Ok(set_cookie(app, COOKIE, "", 0))
}

pub fn set_cookie(app: &App, name: &str, secret: &str, lifetime: Millis) -> String {
    // Limit the cookie to our path, so that other applications behind the same proxy do not get it.
    let base = app.settings.base_path();
    let cookie = Cookie::build((name, secret)).path(if base.is_empty() { "/" } else { &base });
    let cookie = cookie.max_age(Duration::milliseconds(lifetime)).http_only(true).same_site(SameSite::Lax);
    cookie.secure(app.settings.external_url.starts_with("https:")).to_string()
}

pub fn cookie(headers: &HeaderMap) -> Option<&str> {
    named_cookie(headers, COOKIE)
}

pub fn named_cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lists = headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?.value_raw()
}

/// Who sent these headers, and the login cookie if that is what says so.
pub async fn identify(app: &App, peer: Peer, headers: &HeaderMap) -> HttpResult<(Caller, Option<String>)> {
    let unauthorized = |why: &str| HttpError::new(StatusCode::UNAUTHORIZED, why);
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let login = cookie(headers).map(String::from).filter(|_| bearer.is_none());
    let caller = match (bearer, &login) {
        (Some((_, secret)), _) => Caller::of_secret(app, peer, secret).await?,
        (None, Some(secret)) => Caller::of_session(app, secret, SessionKind::Cookie)
            .await?
            .ok_or_else(|| unauthorized("this login has ended"))?,
        (None, None) => return Err(unauthorized("this route needs the header Authorization: Bearer TOKEN")),
    };
    Ok((caller, login))
}

/// Middleware, with the role that is needed in its state. Guarded routes find the [`Caller`] in the request's extensions.
pub async fn require(
    State((app, needed)): State<(Arc<App>, Role)>,
    mut request: Request,
    next: Next,
) -> HttpResult<Response> {
    let (caller, login) = identify(&app, peer(request.extensions()), request.headers()).await?;
    if !caller.role.may_act_as(needed) {
        let (needed, held) =
            (if needed == Role::User { "user or read" } else { needed.as_str() }, caller.role.as_str());
        let holder = if login.is_some() { "this login" } else { "that token" };
        let why = format!("this route needs the {needed} role, and {holder} has the {held} role");
        return Err(HttpError::new(StatusCode::FORBIDDEN, why));
    }
    if let Some(secret) = login.filter(|_| !request.method().is_safe()) {
        request = super::csrf::check(request, &secret).await?;
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

#[derive(Serialize, ToSchema)]
pub struct LoginLink {
    url: String,
    expires: Time,
}

/// Make a link that logs a browser in
///
/// It works once, within an hour, so that the token itself is never in a URL.
#[utoipa::path(post, path = "/api/v1/login-links", responses((status = OK, body = LoginLink)))]
pub async fn login_link(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
) -> HttpResult<Json<LoginLink>> {
    let link = caller.new_session(&app, SessionKind::Link).await?;
    let (code, lifetime) = link.ok_or(HttpError::new(StatusCode::FORBIDDEN, "only a token can make a login link"))?;
    let url = format!("{}/login?code={code}", app.settings.external_url);
    Ok(Json(LoginLink { url, expires: app.clock.now() + lifetime }))
}
