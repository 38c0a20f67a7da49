//! Renders a page again for the same caller, with a form or filter that came back.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Request, StatusCode, header};
use axum::response::Response;
use fabricwatch_web::ReturnedForm;
use tower::ServiceExt;

use crate::services::App;

#[derive(Clone)]
pub struct Views {
    pub app: Arc<App>,
    /// The routes that only show something, with their access checks.
    pub router: Router,
}

impl Views {
    /// `None` if this address gives no page.
    pub async fn show(&self, address: &str, headers: &HeaderMap, returned: Arc<ReturnedForm>) -> Option<Response> {
        let mut request = Request::get(address).extension(returned).body(Body::empty()).ok()?;
        for name in [header::AUTHORIZATION, header::COOKIE] {
            for value in headers.get_all(&name) {
                request.headers_mut().append(&name, value.clone());
            }
        }
        let Ok(response) = self.router.clone().oneshot(request).await;
        let is_html = response.headers().get(header::CONTENT_TYPE)?.as_bytes().starts_with(b"text/html");
        (is_html && response.status() == StatusCode::OK).then_some(response)
    }
}
