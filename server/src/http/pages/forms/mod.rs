//! What happens around every form and filter: one that is refused comes back on its page, with the reason and what was
//! typed, and one that is sent twice is saved once. Handlers only return their error.

mod filters;
mod once;
mod sent;
mod views;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fabricwatch_web::{ErrorPage, Frame, LoginPage, ReturnedForm, UnsavedForm};
pub use filters::show_refused_filter;
pub use once::save_once;
pub use sent::SentForm;
pub use sent::UploadedFile;
pub use views::Views;

use super::{bare_frame, render};
use crate::http::extract::MOST_FORM_BYTES;
use crate::http::{HttpError, auth};

/// How much is read from someone who is not logged in. Encoded once more, it still fits into the login form.
const MOST_UNSAVED_BYTES: usize = 16 << 10;

/// A handler's answer if it has something to tell: the form's page is shown with this message.
#[derive(Clone)]
pub struct Saved(pub String);

impl IntoResponse for Saved {
    fn into_response(self) -> Response {
        axum::Extension(self).into_response()
    }
}

/// The page that has the form with this address, if the form does not say which it was on.
pub fn usual_page(action: &Uri) -> Option<String> {
    Some(match action.path().split('/').collect::<Vec<_>>()[1..] {
        ["silences", ..] => "/incidents".into(),
        ["incidents", id, _] => format!("/incidents/{id}"),
        ["jobs", id, "ruling", ..] => format!("/jobs/{id}?{}", action.query().unwrap_or_default()),
        [page @ ("cables" | "drains" | "receivers"), _, ..] | [page @ ("diagnose" | "drains")] => format!("/{page}"),
        ["logout"] => "/".into(),
        _ => return None,
    })
}

/// Middleware for the routes that take a form. It runs before the login is checked.
pub async fn show_refused_form(State(views): State<Views>, request: Request, next: Next) -> Response {
    let (action, headers) = (request.uri().clone(), request.headers().clone());
    let is_known = auth::identify(&views.app, auth::peer(request.extensions()), &headers).await.is_ok();
    let (sent, response) =
        match SentForm::read(request, if is_known { MOST_FORM_BYTES } else { MOST_UNSAVED_BYTES }).await {
            Ok((sent, request)) => (sent, next.run(request).await),
            Err(error) if error.status == StatusCode::PAYLOAD_TOO_LARGE && !is_known => {
                return login_page(&views, "/".into(), UnsavedForm::TooLarge);
            }
            Err(error) => (Arc::default(), error.into_response()),
        };
    // Another site must not get its text into an admin's form.
    if headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site") {
        return response;
    }
    let page = sent.page().map(String::from).or_else(|| usual_page(&action)).unwrap_or("/".into());
    let (status, returned) = match (response.extensions().get().cloned(), response.extensions().get().cloned()) {
        (Some(HttpError { status: StatusCode::UNAUTHORIZED, .. }), _) => {
            let typed = serde_urlencoded::to_string(sent.typed()).unwrap_or_default();
            return login_page(&views, page, UnsavedForm::Kept { action: action.path().into(), typed });
        }
        (Some(HttpError { status, message }), _) => {
            (status, ReturnedForm::refused(action.path(), sent.typed(), message))
        }
        (None, Some(Saved(message))) => (StatusCode::OK, ReturnedForm::saved(action.path(), message)),
        (None, None) => return response,
    };
    (status, show_form(&views, &page, &headers, returned).await).into_response()
}

/// The page with this form. If that page cannot be shown, the message and what was typed still are.
pub async fn show_form(views: &Views, page: &str, headers: &HeaderMap, returned: ReturnedForm) -> Response {
    let returned = Arc::new(returned);
    views.show(page, headers, returned.clone()).await.unwrap_or_else(|| {
        let frame = Frame { returned: Some(returned), ..bare_frame(&views.app) };
        let (title, message) = ("No page to show".into(), "the page that this form was on cannot be shown now".into());
        render(&ErrorPage { frame, status: None, title, message }).into_response()
    })
}

fn login_page(views: &Views, next: String, unsaved: UnsavedForm) -> Response {
    let page = LoginPage { frame: bare_frame(&views.app), next, problem: None, unsaved: Some(unsaved) };
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], render(&page)).into_response()
}
