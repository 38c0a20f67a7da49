//! Logging a browser in through the site's OpenID Connect provider.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use fabricwatch_core::model::{MINUTE, Millis};
use serde::Deserialize;

use super::login::{go_to, refusal};
use super::request::is_own_path;
use crate::http::extract::Query;
use crate::http::{HttpError, HttpResult, auth};
use crate::platform::oidc::Attempt;
use crate::platform::secrets;
use crate::services::App;
use crate::services::access::{Caller, Peer, Throttle};

/// Holds the attempt's secret, a dot, and in hex the page to go on to.
const COOKIE: &str = "fabricwatch_sign_on";
const PATIENCE: Millis = 15 * MINUTE;
const LONGEST_NEXT: usize = 1000;

#[derive(Deserialize)]
pub struct Asked {
    #[serde(default)]
    next: String,
}

#[derive(Deserialize)]
pub struct Returned {
    code: Option<String>,
    state: Option<String>,
    error: Option<String>,
}

fn attempt<'a>(app: &App, secret: &'a str) -> Attempt<'a> {
    Attempt { secret, callback: format!("{}/login/callback", app.settings.external_url) }
}

fn not_set_up() -> HttpError {
    HttpError::not_found("this server has no [sign_on] in its settings")
}

/// The cause may name the provider's internals, so it goes only to the log.
fn failure(app: &App, next: &str, error: &anyhow::Error) -> HttpResult<Response> {
    tracing::error!("a sign-on failed: {error:#}");
    refusal(app, StatusCode::BAD_GATEWAY, next, "signing on failed: the server's log says why")
}

pub async fn begin(State(app): State<Arc<App>>, Query(Asked { next }): Query<Asked>) -> HttpResult<Response> {
    let (config, secret) = (app.config(), secrets::random_secret()?);
    let next = if is_own_path(&next) && next.len() <= LONGEST_NEXT { &next } else { "/" };
    match config.sign_on.as_ref().ok_or_else(not_set_up)?.provider().begin(&attempt(&app, &secret)).await {
        Ok(url) => {
            let cookie = auth::set_cookie(&app, COOKIE, &format!("{secret}.{}", hex::encode(next)), PATIENCE);
            Ok(([(header::SET_COOKIE, cookie)], Redirect::to(url.as_str())).into_response())
        }
        Err(error) => failure(&app, next, &error),
    }
}

pub async fn finish(
    State(app): State<Arc<App>>,
    peer: Peer,
    headers: HeaderMap,
    Query(returned): Query<Returned>,
) -> HttpResult<Response> {
    let (config, now) = (app.config(), app.clock.now());
    let provider = config.sign_on.as_ref().ok_or_else(not_set_up)?.provider();
    let (secret, next) =
        auth::named_cookie(&headers, COOKIE).and_then(|value| value.split_once('.')).unwrap_or_default();
    let next = hex::decode(next).ok().and_then(|bytes| String::from_utf8(bytes).ok()).filter(|next| is_own_path(next));
    let (next, attempt) = (next.as_deref().unwrap_or("/"), attempt(&app, secret));
    if secret.is_empty() || returned.state != Some(attempt.state()) {
        return refusal(
            &app,
            StatusCode::UNAUTHORIZED,
            next,
            "this sign-on took too long, or began in another browser: try again",
        );
    }
    let Some(code) = returned.code else {
        let why = format!("the provider refused: {:.100}", returned.error.unwrap_or_default());
        return refusal(&app, StatusCode::UNAUTHORIZED, next, &why);
    };
    if !app.throttle.allows(peer, "", now) {
        return refusal(&app, StatusCode::TOO_MANY_REQUESTS, next, Throttle::REFUSAL);
    }
    let account = match provider.finish(&attempt, &code, now).await {
        Ok(account) => account,
        Err(error) => {
            app.throttle.note_wrong(peer, &secrets::hash(&code), now);
            return failure(&app, next, &error);
        }
    };
    let Some(caller) = Caller::of_account(&app, &account) else {
        tracing::info!("{:?} signed on, and none of these groups has a role: {:?}", account.name, account.groups);
        return refusal(
            &app,
            StatusCode::FORBIDDEN,
            next,
            &format!("none of the groups of {} has a role here", account.name),
        );
    };
    Ok(go_to(&app, next, auth::log_in(&app, &caller).await?))
}
