//! Adds each change that an admin makes to the audit log. It wraps all the admin's routes, so a new one is recorded too.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::Response;
use fabricwatch_store::AuditEntry;
use percent_encoding::percent_decode_str;

use super::HttpResult;
use super::extract::Limited;
use super::pages::SentForm;
use crate::services::App;
use crate::services::access::Caller;

/// A larger body is a file, and is not repeated.
const MOST_BODY_BYTES: usize = 4 << 10;

/// A part of a route, with what a request to it does and what a DELETE does. The first that fits is taken.
const ACTIONS: [(&str, &str, &str); 16] = [
    ("/ruling/withdraw", "withdraw a ruling", ""),
    ("/ruling", "overrule", "withdraw a ruling"),
    ("/acknowledgement", "acknowledge", "take back an acknowledgement"),
    ("/silences/{id}", "end a silence", "end a silence"),
    ("/silences", "silence", ""),
    ("/retired", "retire", "bring back"),
    ("/replacement", "record a replacement", "take back a replacement"),
    ("/drains/{id}", "end a drain", "end a drain"),
    ("/drains", "drain", ""),
    ("/tokens", "create a token", "revoke a token"),
    ("/baseline", "accept a baseline", "drop the baseline"),
    ("/topology", "import a topology", ""),
    ("labels", "import labels", ""),
    ("/label", "remove a label", "remove a label"),
    ("/test", "test a receiver", ""),
    ("/", "change", "delete"),
];

/// Middleware, inside the check of the caller's role.
pub async fn record(State(app): State<Arc<App>>, request: Request, next: Next) -> HttpResult<Response> {
    let route = request.extensions().get::<MatchedPath>().map_or("/", MatchedPath::as_str);
    // A backfill sends thousands of requests, and changes no decision.
    let caller =
        request.extensions().get::<Caller>().filter(|_| !request.method().is_safe() && !route.contains("/backfill/"));
    let (Some(caller), Some((_, does, undoes))) = (caller, ACTIONS.iter().find(|action| route.contains(action.0)))
    else {
        return Ok(next.run(request).await);
    };
    let form = request.extensions().get::<Arc<SentForm>>().map(|form| form.typed());
    let is_undo = request.method() == Method::DELETE
        || form.iter().flatten().any(|(key, value)| key == "undo" && value == "true");
    let (who, action) = (caller.name.clone(), if is_undo { undoes } else { does }.to_string());
    let target = request.uri().to_string();
    let target = percent_decode_str(target.trim_start_matches("/api/v1")).decode_utf8_lossy().into_owned();
    let (request, values) = match form {
        Some(fields) => {
            let filled = fields.iter().filter(|(_, value)| !value.is_empty());
            (request, Vec::from_iter(filled.map(|(key, value)| format!("{key}={value:?}"))).join(" "))
        }
        None => with_short_body(request).await?,
    };
    // A client that hangs up must not keep its change out of the log.
    let answering = tokio::spawn(async move {
        let response = next.run(request).await;
        if response.status().is_success() || response.status().is_redirection() {
            let detail = format!("{target} {values:.MOST_BODY_BYTES$}").trim_end().to_owned();
            let entry = AuditEntry { time: app.clock.now(), who, action, detail };
            if let Err(error) = app.store.audit(&entry).await {
                tracing::error!("cannot add {entry:?} to the audit log: {error:#}");
            }
        }
        response
    });
    Ok(answering.await?)
}

async fn with_short_body(request: Request) -> HttpResult<(Request, String)> {
    use axum::body::HttpBody;
    let stated = request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    if request.body().size_hint().exact().or(stated).is_none_or(|length| length > MOST_BODY_BYTES as u64) {
        return Ok((request, String::new()));
    }
    let (head, body) = request.into_parts();
    let bytes = Limited::new(Request::from_parts(head.clone(), body), MOST_BODY_BYTES)?.bytes().await?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Ok((Request::from_parts(head, Body::from(bytes)), text))
}
