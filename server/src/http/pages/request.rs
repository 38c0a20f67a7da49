//! What a page needs to know of the request that it answers.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use fabricwatch_core::model::Role;
use fabricwatch_web::{Frame, Range};

use crate::http::auth::{self, Caller};
use crate::http::{HttpError, HttpResult};
use crate::services::App;

pub struct PageRequest(pub Frame);

impl FromRequestParts<Arc<App>> for PageRequest {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<PageRequest, Infallible> {
        let query = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(PageRequest(Frame {
            base: app.settings.base_path(),
            now: app.clock.now(),
            simulated: false,
            is_admin: parts.extensions.get::<Caller>().is_some_and(|caller| caller.role == Role::Admin),
            csrf: auth::cookie(&parts.headers).map(crate::http::csrf::token).unwrap_or_default(),
            path: parts.uri.path().into(),
            query: query.into_owned().collect(),
        }))
    }
}

/// The time range in a page's address, or else `default`.
pub fn range(frame: &Frame, default: &str) -> HttpResult<Range> {
    frame.range(default).map_err(HttpError::bad_request)
}
