//! Shows a page whose filter is refused without that filter, and with the reason and what was typed.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fabricwatch_web::{RANGE_KEYS, ReturnedForm};

use super::Views;
use crate::http::HttpError;

/// Each costs one more attempt at the page.
const MOST_FILTERS_TRIED: usize = 12;
/// These say which job is meant. Without them, a job's page would be another job's.
const OF_THE_JOB: [&str; 2] = ["cluster", "attempt"];

type Query = Vec<(String, String)>;

/// Middleware for the routes that only show something.
pub async fn show_refused_filter(State(views): State<Views>, request: Request, next: Next) -> Response {
    let (uri, headers) = (request.uri().clone(), request.headers().clone());
    let response = next.run(request).await;
    let Some(HttpError { status: status @ (StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND), message }) =
        response.extensions().get().cloned()
    else {
        return response;
    };
    let query: Query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    for (left_out, kept) in attempts(&query) {
        let address = format!("{}?{}", uri.path(), serde_urlencoded::to_string(kept).unwrap_or_default());
        let returned = Arc::new(ReturnedForm::refused_filter(left_out, message.clone()));
        if let Some(page) = views.show(address.trim_end_matches('?'), &headers, returned).await {
            return (status, page).into_response();
        }
    }
    response
}

/// What to leave out and what to keep: each filter in turn, each with the time range, all but the range, and then all.
fn attempts(query: &Query) -> Vec<(Query, Query)> {
    let has_job = query.iter().any(|(key, _)| key == "job");
    let filter_of = |(key, _): &(String, String)| match key.as_str() {
        key if RANGE_KEYS.contains(&key) => Some("range".to_owned()),
        key if OF_THE_JOB.contains(&key) => has_job.then(|| "job".to_owned()),
        key => Some(key.to_owned()),
    };
    let without = |is_meant: &dyn Fn(&str) -> bool| -> (Query, Query) {
        query.iter().cloned().partition(|pair| filter_of(pair).is_some_and(|filter| is_meant(&filter)))
    };
    let given = query.iter().filter(|(_, value)| !value.is_empty()).filter_map(filter_of).take(MOST_FILTERS_TRIED);
    let each = given.clone().map(|one| without(&|filter| filter == one));
    let with_range = given.map(|one| without(&|filter| filter == one || filter == "range"));
    let mut attempts = Vec::new();
    for attempt in each.chain(with_range).chain([without(&|filter| filter != "range"), without(&|_| true)]) {
        if !attempt.0.is_empty() && !attempts.contains(&attempt) {
            attempts.push(attempt);
        }
    }
    attempts
}
