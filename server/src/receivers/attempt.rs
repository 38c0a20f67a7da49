//! Makes one request to a receiver, and decides whether a retry could help.

use std::time::Duration;

use fabricwatch_core::model::{HOUR, Millis, SECOND, Time};
use fabricwatch_store::Receipt;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode};

use super::{Kind, Receiver, alertmanager, chat, mask, signature};
use crate::platform::Clock;

pub const TIMEOUT: Duration = Duration::from_secs(8);
/// The cap on `Retry-After`, so that one wrong header cannot stop alerts for days.
const LONGEST_REST: Millis = HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Delivered,
    /// Retry after the wait that the receiver asked for, which may be 0.
    TryAgain(Millis),
    /// The receiver understood and said no.
    Rejected,
    /// The receiver answered 410 Gone.
    Gone,
}

impl Receiver {
    pub(crate) async fn attempt(&self, id: &str, body: &str, clock: &Clock) -> (Outcome, Receipt) {
        let (outcome, status, words, response) = match self.post(id, body, clock.now()).await {
            Ok(answer) => {
                let (status, outcome) = (answer.status(), judge(&answer, clock.now()));
                let remark = if status.is_redirection() { ": redirects are not followed" } else { "" };
                let words = format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
                (outcome, Some(status.as_u16()), format!("{}{remark}", words.trim()), start_of(answer).await)
            }
            Err(error) => (Outcome::TryAgain(0), None, self.mask.apply(explain(&error).as_bytes()), Vec::new()),
        };
        let time = clock.now();
        let asked = if let Outcome::TryAgain(wait) = outcome { wait } else { 0 };
        let rest = asked.max(if self.kind == Kind::Slack { chat::PACE } else { 0 });
        self.schedule.lock().rests_until = if rest > 0 { time + rest } else { Time::default() };
        let (is_delivered, response) = (outcome == Outcome::Delivered, self.mask.apply(&response));
        (outcome, Receipt { time, is_delivered, status, outcome: words, response })
    }

    async fn post(&self, id: &str, body: &str, now: Time) -> anyhow::Result<Response> {
        let body = if self.kind == Kind::Alertmanager { alertmanager::dated(body, now)? } else { body.into() };
        let mut request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").timeout(TIMEOUT);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        // Receivers refuse a signature that is minutes old, so each attempt has its own.
        let seconds = now.timestamp().as_second();
        if self.kind == Kind::Webhook {
            request = request.header("webhook-id", id).header("webhook-timestamp", seconds);
        }
        if self.is_signed() {
            request = request.header("webhook-signature", signature::sign(&self.signing_keys, id, seconds, &body));
        }
        Ok(request.body(body).send().await.map_err(reqwest::Error::without_url)?)
    }
}

fn explain(error: &anyhow::Error) -> String {
    match error.downcast_ref::<reqwest::Error>() {
        Some(cause) if cause.is_timeout() => format!("no answer within {} s", TIMEOUT.as_secs()),
        Some(cause) if cause.is_connect() => format!("cannot connect: {}", error.root_cause()),
        _ => format!("no answer: {}", error.root_cause()),
    }
}

fn judge(answer: &Response, now: Time) -> Outcome {
    let status = answer.status();
    let is_passing = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
    if status.is_success() {
        Outcome::Delivered
    } else if is_passing || status.is_server_error() {
        let asked = answer.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?, now));
        Outcome::TryAgain(asked.unwrap_or(0).clamp(0, LONGEST_REST))
    } else if status == StatusCode::GONE {
        Outcome::Gone
    } else {
        Outcome::Rejected
    }
}

/// Parses `Retry-After`, which is either seconds or a date.
fn retry_after(value: &str, now: Time) -> Option<Millis> {
    let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
    let seconds = value.parse::<f64>().ok().map(|seconds| (seconds * SECOND as f64) as Millis);
    seconds.or_else(|| Some(Time::from(date()?) - now))
}

/// Reads the start of the response body. A read error is ignored, since the status has already decided the outcome.
async fn start_of(mut answer: Response) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < mask::MOST_READ
        && let Ok(Some(chunk)) = answer.chunk().await
    {
        body.extend(chunk);
    }
    body
}
