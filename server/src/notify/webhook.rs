//! A receiver of Alertmanager's webhook payload, version 4.

use std::str::FromStr;
use std::time::Duration;

use fabricwatch_core::model::{Millis, SECOND};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use crate::alerts::Incident;

pub(super) const TIMEOUT: Duration = Duration::from_secs(8);

/// Its URL often holds a secret, so it has no `Debug` and is named by its host alone.
#[derive(Clone)]
pub struct Webhook {
    url: Url,
    pub(super) key: String,
}

pub(super) enum Outcome {
    Delivered,
    TryAgain {
        after: Option<Millis>,
    },
    /// The receiver understood and said no.
    Rejected,
}

impl FromStr for Webhook {
    type Err = String;

    fn from_str(text: &str) -> Result<Webhook, String> {
        let url = Url::parse(text).map_err(|error| format!("a webhook's URL is malformed: {error}"))?;
        match url.scheme() {
            "http" | "https" => Ok(Webhook { key: crate::tokens::hash(url.as_str()), url }),
            _ => Err("a webhook's URL must start with http:// or https://".into()),
        }
    }
}

impl Webhook {
    pub(super) fn name(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// Makes one attempt, and says in words how it went.
    pub(super) async fn send(&self, client: &reqwest::Client, body: String) -> (Outcome, String) {
        let request =
            client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").timeout(TIMEOUT).body(body);
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                return (Outcome::TryAgain { after: None }, format!("{:#}", anyhow::Error::from(error.without_url())));
            }
        };
        let status = response.status();
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
        let outcome = match status {
            _ if status.is_success() => Outcome::Delivered,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => {
                Outcome::TryAgain { after: seconds.map(millis) }
            }
            _ if status.is_server_error() => Outcome::TryAgain { after: seconds.map(millis) },
            _ => Outcome::Rejected,
        };
        (outcome, status.to_string())
    }
}

fn millis(seconds: u16) -> Millis {
    Millis::from(seconds) * SECOND
}

pub(super) fn payload(stored: &Incident, external_url: &str) -> Value {
    let (ended, annotations) = (stored.ended, stored.annotations());
    let (alert, status) = (&stored.alert, if ended.is_some() { "resolved" } else { "firing" });
    let selectors: Vec<String> = alert.labels.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
    json!({
        "version": "4",
        "groupKey": format!("{{}}:{{{}}}", selectors.join(", ")),
        "truncatedAlerts": 0,
        "status": status,
        "receiver": "fabricwatch",
        "groupLabels": alert.labels,
        "commonLabels": alert.labels,
        "commonAnnotations": annotations,
        "externalURL": external_url,
        "notification_reason": if ended.is_some() { "all alerts resolved" } else { "first notification" },
        "alerts": [{
            "status": status,
            "labels": alert.labels,
            "annotations": annotations,
            "startsAt": stored.started,
            // Alertmanager writes Go's zero time for an alert that has not ended.
            "endsAt": ended.map_or_else(|| "0001-01-01T00:00:00Z".into(), |time| time.to_string()),
            "generatorURL": stored.url(external_url),
            "fingerprint": alert.fingerprint(),
        }],
    })
}
