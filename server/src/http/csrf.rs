//! CSRF protection. Browsers send the cookie with other sites' forms too, so a change also needs a token from our
//! pages.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};

use super::extract::{Limited, MOST_FORM_BYTES};
use super::{HttpError, HttpResult};
use crate::platform::secrets;

pub const FIELD: &str = "csrf";
const HEADER: &str = "x-csrf-token";

/// Derived from the cookie, which scripts cannot read, so that no server has to remember it.
pub fn token(cookie: &str) -> String {
    secrets::hash(&format!("csrf {cookie}"))
}

/// Gives the request back if it has this cookie's token, in a header or in a form's field.
pub async fn check(request: Request, cookie: &str) -> HttpResult<Request> {
    // Comparing hashes leaks nothing through timing.
    let wanted = secrets::hash(&token(cookie));
    let is_right = |sent: &str| secrets::hash(sent) == wanted;
    let [sent, kind] = [HEADER, header::CONTENT_TYPE.as_str()]
        .map(|name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default());
    if is_right(sent) {
        return Ok(request);
    }
    if kind.starts_with("application/x-www-form-urlencoded") {
        let (parts, body) = request.into_parts();
        let form = Limited::new(Request::from_parts(parts.clone(), body), MOST_FORM_BYTES)?.bytes().await?;
        if url::form_urlencoded::parse(&form).any(|(key, value)| key == FIELD && is_right(&value)) {
            return Ok(Request::from_parts(parts, Body::from(form)));
        }
    }
    Err(HttpError::new(
        StatusCode::FORBIDDEN,
        "this form did not come from a page of this login, so it was not saved: check it and send it again",
    ))
}
