//! Checks a request's token or login cookie against the role that its route needs.

use crate::services::access::token_hash;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use axum::{Extension, Json};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use fabricwatch_core::model::{DAY, HOUR, Millis, Role, Time};
use fabricwatch_store::SessionKind;
use serde::Serialize;
use utoipa::ToSchema;

use super::{HttpError, HttpResult};
use crate::platform::secrets;
use crate::services::App;

const COOKIE: &str = "fabricwatch_session";
const COOKIE_LIFETIME: Millis = 30 * DAY;
const LINK_LIFETIME: Millis = HOUR;

/// Who is asking. Guarded routes find it in the request's extensions.
#[derive(Clone, Debug)]
pub struct Caller {
    pub role: Role,
    token_hash: String,
}

impl Caller {
    fn of_hash(app: &App, token_hash: String) -> Option<Caller> {
        Some(Caller { role: app.tokens.role_of_hash(&token_hash)?, token_hash })
    }

    pub fn of_token(app: &App, token: &str) -> Option<Caller> {
        Caller::of_hash(app, token_hash(token.trim()))
    }

    /// The caller that this login cookie or link belongs to.
    pub async fn of_session(app: &App, secret: &str, kind: SessionKind) -> anyhow::Result<Option<Caller>> {
        let token_hash = app.store.session_token(&secrets::hash(secret), kind, app.clock.now()).await?;
        Ok(token_hash.and_then(|hash| Caller::of_hash(app, hash)))
    }

    /// Uses up a login link: of two requests at once, only one gets it.
    pub async fn of_link(app: &App, code: &str) -> anyhow::Result<Option<Caller>> {
        let caller = Caller::of_session(app, code, SessionKind::Link).await?;
        Ok(if caller.is_some() && app.store.end_session(&secrets::hash(code)).await? { caller } else { None })
    }

    async fn new_session(&self, app: &App, kind: SessionKind, lifetime: Millis) -> anyhow::Result<String> {
        let (secret, now) = (secrets::random_secret()?, app.clock.now());
        app.store.add_session(&secrets::hash(&secret), kind, &self.token_hash, now, now + lifetime).await?;
        Ok(secret)
    }

    /// Returns the value for `Set-Cookie`.
    pub async fn log_in(&self, app: &App) -> anyhow::Result<String> {
        Ok(set_cookie(app, &self.new_session(app, SessionKind::Cookie, COOKIE_LIFETIME).await?, COOKIE_LIFETIME))
    }
}

/// Returns the value for `Set-Cookie`.
pub async fn log_out(app: &App, headers: &HeaderMap) -> anyhow::Result<String> {
    if let Some(secret) = cookie(headers) {
        app.store.end_session(&secrets::hash(secret)).await?;
    }
    Ok(set_cookie(app, "", 0))
}

fn set_cookie(app: &App, secret: &str, lifetime: Millis) -> String {
    // Limit the cookie to our path, so that other applications behind the same proxy do not get it.
    let base = app.settings.base_path();
    let cookie = Cookie::build((COOKIE, secret)).path(if base.is_empty() { "/" } else { &base });
    let cookie = cookie.max_age(Duration::milliseconds(lifetime)).http_only(true).same_site(SameSite::Lax);
    cookie.secure(app.settings.external_url.starts_with("https:")).to_string()
}

pub fn cookie(headers: &HeaderMap) -> Option<&str> {
    let lists = headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == COOKIE)?.value_raw()
}

/// Who sent these headers, and the login cookie if that is what says so.
pub async fn identify(app: &App, headers: &HeaderMap) -> HttpResult<(Caller, Option<String>)> {
    let unauthorized = |why: &str| HttpError::new(StatusCode::UNAUTHORIZED, why);
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let session = cookie(headers).map(String::from);
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let login = session.filter(|_| bearer.is_none());
    let caller = match (bearer, &login) {
        (Some((_, token)), _) => {
            Caller::of_token(app, token).ok_or_else(|| unauthorized("this server does not know that token"))?
        }
        (None, Some(secret)) => Caller::of_session(app, secret, SessionKind::Cookie)
            .await?
            .ok_or_else(|| unauthorized("this login has ended"))?,
        (None, None) => return Err(unauthorized("this route needs the header Authorization: Bearer TOKEN")),
    };
    Ok((caller, login))
}

/// Middleware, with the role that is needed in its state.
pub async fn require(
    State((app, needed)): State<(Arc<App>, Role)>,
    mut request: Request,
    next: Next,
) -> HttpResult<Response> {
    let (caller, login) = identify(&app, request.headers()).await?;
    if !caller.role.may_act_as(needed) {
        let why = format!(
            "this route needs the {} role, and that token has the {} role",
            needed.as_str(),
            caller.role.as_str()
        );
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
    let code = caller.new_session(&app, SessionKind::Link, LINK_LIFETIME).await?;
    let url = format!("{}/login?code={code}", app.settings.external_url);
    Ok(Json(LoginLink { url, expires: app.clock.now() + LINK_LIFETIME }))
}
