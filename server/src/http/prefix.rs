//! Serves under the path of `--external-url`, whether or not a proxy strips it.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};

pub fn under(prefix: String, router: Router) -> Router {
    if prefix.is_empty() {
        return router;
    }
    // A router's own layers run after it has chosen a route, which is too late.
    Router::new().fallback_service(router).layer(from_fn_with_state(prefix, strip))
}

async fn strip(State(prefix): State<String>, mut request: Request, next: Next) -> Response {
    let is_bare = request.uri().path() == prefix;
    let rest = request.uri().path_and_query().and_then(|target| target.as_str().strip_prefix(&prefix));
    if let Some(uri) = rest.filter(|rest| rest.starts_with('/')).and_then(|rest| rest.parse().ok()) {
        *request.uri_mut() = uri;
    }
    // With the prefix /fabric, a bare /fabric may be the fabric page from a proxy that strips it. Redirect only on
    // 404.
    let response = next.run(request).await;
    if is_bare && response.status() == StatusCode::NOT_FOUND {
        return Redirect::temporary(&format!("{prefix}/")).into_response();
    }
    response
}
