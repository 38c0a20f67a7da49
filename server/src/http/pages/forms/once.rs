//! Answers a form that is sent again, as by a double click, with the first sending's redirect.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use super::sent::SentForm;
use crate::http::HttpResult;
use crate::services::{App, submissions};

/// Middleware for the forms that change something. It runs after the login has been checked.
pub async fn save_once(State(app): State<Arc<App>>, request: Request, next: Next) -> HttpResult<Response> {
    let sent = request.extensions().get::<Arc<SentForm>>();
    let Some(hash) = sent.and_then(|sent| sent.hash(&request.uri().to_string())) else {
        return Ok(next.run(request).await);
    };
    // A second click makes the browser drop the first request, which must still run to its end.
    let saving = tokio::spawn(async move {
        if let Some(location) = submissions::begin(&app, &hash).await? {
            return HttpResult::Ok(Redirect::to(&location).into_response());
        }
        let response = next.run(request).await;
        let location = response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok()).map(String::from);
        submissions::end(&app, &hash, location.as_deref()).await;
        Ok(response)
    });
    saving.await?
}
