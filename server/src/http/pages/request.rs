//! What a page needs to know of the request that it answers.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use fabricwatch_core::model::Role;
use fabricwatch_web::{Frame, Range};

use crate::http::auth;
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::access::Caller;

pub struct PageRequest(pub Frame);

impl FromRequestParts<Arc<App>> for PageRequest {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<PageRequest, Infallible> {
        let query = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(PageRequest(Frame {
            base: app.settings.base_path(),
            now: app.clock.now(),
            simulated: false,
            // Only for those who may see the fabric.
            missing_traffic: app
                .cache
                .series_fault()
                .filter(|_| parts.extensions.get::<Caller>().is_some_and(|it| it.owner.is_none())),
            is_admin: parts.extensions.get::<Caller>().is_some_and(|caller| caller.role == Role::Admin),
            is_owner: parts.extensions.get::<Caller>().is_some_and(|caller| caller.owner.is_some()),
            has_sign_on: app.config().sign_on.is_some(),
            csrf: auth::cookie(&parts.headers).map(crate::http::csrf::token).unwrap_or_default(),
            form_key: format!("{:x}", fastrand::u128(..)),
            returned: parts.extensions.get().cloned(),
            asked: parts.uri.path_and_query().map_or("/", |target| target.as_str()).into(),
            path: parts.uri.path().into(),
            query: query.into_owned().collect(),
        }))
    }
}

/// The time range in a page's address, or else `default`.
pub fn range(frame: &Frame, default: &str) -> HttpResult<Range> {
    frame.range(default).map_err(HttpError::bad_request)
}

/// A browser takes `//host` and `/\host` for another site, and drops tabs and line ends before it looks.
pub fn is_own_path(path: &str) -> bool {
    path.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']))
        && path.bytes().all(|byte| byte.is_ascii_graphic())
        && !path.contains("%00")
}
