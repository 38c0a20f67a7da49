//! A checked receiver. It holds secrets, so it has no `Debug`.

use std::str::FromStr;
use std::sync::Arc;

use fabricwatch_core::model::Time;
use fabricwatch_store::{OutboxMessage, Topic};
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::HeaderValue;
use serde::{Deserialize, Serialize};

use super::mask::Mask;
use super::route::Route;
use super::signature::SigningKey;
use super::{Notice, alertmanager, chat, webhook};
use crate::platform::secrets::hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReceiverKind)]
pub enum Kind {
    Webhook,
    Alertmanager,
    Slack,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Kind::Webhook => "webhook",
            Kind::Alertmanager => "alertmanager",
            Kind::Slack => "slack",
        }
    }
}

pub struct Receiver {
    pub name: String,
    /// The receiver's key in the outbox. A named receiver's key omits the URL, so queued messages follow a corrected
    /// URL.
    pub key: String,
    pub kind: Kind,
    pub route: Route,
    pub is_from_flag: bool,
    pub(crate) url: Url,
    pub(crate) signing_keys: Vec<SigningKey>,
    pub(crate) authorization: Option<HeaderValue>,
    pub(crate) mask: Mask,
    pub(crate) client: reqwest::Client,
    pub(crate) schedule: Mutex<Schedule>,
}

#[derive(Default)]
pub(crate) struct Schedule {
    /// Nothing is sent before this, because of `Retry-After` or the receiver's rate limit.
    pub rests_until: Time,
    pub next_repeat: Time,
}

impl Receiver {
    pub(crate) fn new(
        name: String,
        kind: Kind,
        url: Url,
        secrets: &[String],
        token: Option<&str>,
    ) -> Result<Self, String> {
        let is_alertmanager = kind == Kind::Alertmanager;
        let url = if is_alertmanager { alertmanager::base(url) } else { url };
        let bearer = token.map(|token| HeaderValue::try_from(format!("Bearer {token}"))).transpose();
        let client = crate::platform::http_client(url.scheme() == "https").build();
        Ok(Receiver {
            key: hash(&format!("{} {name}", kind.as_str())),
            name,
            kind,
            route: Route::default(),
            is_from_flag: false,
            signing_keys: secrets.iter().map(|secret| secret.parse()).collect::<Result<_, _>>()?,
            authorization: bearer.map_err(|_| "its bearer token has a character that a header cannot hold")?,
            mask: Mask::new(&url, secrets.iter().map(String::as_str).chain(token)),
            client: client.map_err(|error| format!("cannot set up TLS: {:#}", anyhow::Error::from(error)))?,
            url: if is_alertmanager { alertmanager::endpoint(url) } else { url },
            schedule: Mutex::default(),
        })
    }

    /// The part of its URL that may be shown: scheme, host and port.
    pub fn destination(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn is_signed(&self) -> bool {
        !self.signing_keys.is_empty()
    }

    pub(crate) fn compose(&self, notice: &Notice) -> String {
        let payload = match self.kind {
            Kind::Webhook => webhook::payload(notice, if self.is_from_flag { "fabricwatch" } else { &self.name }),
            Kind::Alertmanager => alertmanager::payload([notice]),
            Kind::Slack => chat::payload(notice),
        };
        payload.to_string()
    }

    pub(crate) fn message<'a>(
        &'a self,
        topic: Topic,
        summary: &'a str,
        body: &'a str,
        created: Time,
    ) -> OutboxMessage<'a> {
        OutboxMessage {
            receiver_key: &self.key,
            receiver_name: &self.name,
            incident: None,
            topic,
            summary,
            body,
            created,
        }
    }
}

/// Parses a receiver's URL. Errors do not quote it, since it may hold a secret.
pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("a webhook's URL is malformed: {error}"))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err("a webhook's URL must start with http:// or https://".into()),
    }
}

/// The receiver of one `--webhook`, which takes every incident.
#[derive(Clone)]
pub struct Webhook(pub(crate) Arc<Receiver>);

impl FromStr for Webhook {
    type Err = String;

    fn from_str(text: &str) -> Result<Webhook, String> {
        let url = parse_url(text)?;
        let key = hash(url.as_str());
        let receiver = Receiver::new(format!("webhook-{key:.6}"), Kind::Webhook, url, &[], None)?;
        Ok(Webhook(Arc::new(Receiver { key, is_from_flag: true, ..receiver })))
    }
}
