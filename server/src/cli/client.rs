//! What the commands that call a server share.

use fabricwatch_trust::{PublicCas, Trust};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use fabricwatch_core::model::{Time, tls_advice};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::platform::Clock;

#[derive(clap::Args)]
pub struct ServerOption {
    /// The server. Its token is taken from FABRICWATCH_TOKEN
    #[arg(long, value_name = "URL", env = "FABRICWATCH_SERVER", value_parser = server_url)]
    #[arg(default_value = "http://127.0.0.1:9470")]
    pub server: Url,
    #[command(flatten)]
    access: Access,
}

impl ServerOption {
    pub fn client(&self, role: &str) -> anyhow::Result<Client> {
        Client::new(&self.server, &self.access, role)
    }

    /// For one request. With no token given, MUNGE proves who the user is.
    pub fn client_of_user(&self, munge_socket: Option<&std::path::Path>) -> anyhow::Result<Client> {
        if self.access.token_file.is_some() || self.access.token("user").is_ok() {
            return self.client("user").or_else(|_| self.client("read"));
        }
        // Whoever reads a credential on its way can use it in its owner's place.
        ensure!(crate::platform::oidc::is_protected(&self.server), "a MUNGE credential is sent only over https://");
        let credential = fabricwatch_system::munge::credential(munge_socket)
            .context("there is no token in FABRICWATCH_TOKEN, and MUNGE gives no credential")?;
        Client::with_secret(&self.server, &self.access, &credential)
    }
}

#[derive(clap::Args)]
pub struct Access {
    /// Take the token from this file, and not from FABRICWATCH_TOKEN
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Trust the CAs in this PEM file in place of the system's; not needed for the CA that the token names
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_CA_FILE")]
    ca_file: Option<PathBuf>,
}

impl Access {
    fn token(&self, role: &str) -> anyhow::Result<String> {
        if let Some(file) = &self.token_file {
            return Ok(crate::services::access::files::read(file, &[role, "admin"])?.swap_remove(0));
        }
        let token = std::env::var("FABRICWATCH_TOKEN").unwrap_or_default().trim().to_owned();
        ensure!(!token.is_empty(), "--server needs the server's {role} token in FABRICWATCH_TOKEN or --token-file");
        Ok(token)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{status}: {reason:.300}")]
pub struct Refusal {
    pub status: StatusCode,
    reason: String,
}

pub struct Client {
    url: Url,
    trust: Trust,
    http: reqwest::Client,
    runtime: Runtime,
}

impl Client {
    /// `role` is the role that the command's token needs.
    pub fn new(url: &Url, access: &Access, role: &str) -> anyhow::Result<Client> {
        Client::with_secret(url, access, &access.token(role)?)
    }

    fn with_secret(url: &Url, access: &Access, secret: &str) -> anyhow::Result<Client> {
        let trust = Trust::new(secret, access.ca_file.as_deref(), PublicCas::System)?;
        // The token goes to the server that was named and nowhere else.
        let http = crate::platform::http_client(true).no_proxy();
        let http = http.tls_backend_preconfigured(Arc::unwrap_or_clone(trust.tls()));
        let http = http.connect_timeout(Duration::from_secs(5)).timeout(Duration::from_secs(60)).build()?;
        Ok(Client { url: url.clone(), trust, http, runtime: Builder::new_current_thread().enable_all().build()? })
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.url.as_str().trim_end_matches('/'));
        self.http.request(method, url).bearer_auth(self.trust.secret())
    }

    /// The last page of a list, and the items of all of them.
    pub fn list<T: DeserializeOwned>(&self, route: &str) -> anyhow::Result<(Value, Vec<T>)> {
        let mut items = Vec::new();
        loop {
            let request = self.request(Method::GET, &format!("/api/v1/{route}")).query(&[("offset", items.len())]);
            let mut page: Value = self.send(request).with_context(|| self.origin())?;
            let more: Vec<T> = serde_json::from_value(page["items"].take())?;
            let is_last = more.is_empty() || page["total"] == items.len() + more.len();
            items.extend(more);
            if is_last {
                return Ok((page, items));
            }
        }
    }

    pub fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        self.trust.check_url(self.url.as_str())?;
        self.runtime.block_on(async {
            let sent = request.send().await;
            let cause = |error| tls_advice::explained(&anyhow::Error::from(error).root_cause().to_string());
            let response = sent.map_err(cause).map_err(anyhow::Error::msg)?;
            let status = response.status();
            if status.is_success() {
                return response.json().await.ok().context("its answer is not that of a fabricwatch server");
            }
            let reply: serde_json::Value = response.json().await.unwrap_or_default();
            Err(Refusal { status, reason: reply["error"].as_str().unwrap_or("it gave no reason").into() }.into())
        })
    }
}

/// `rest` is empty, or such as `/end`.
pub fn job_path(id: &str, rest: &str) -> String {
    format!("/api/v1/jobs/{}{rest}", utf8_percent_encode(id, NON_ALPHANUMERIC))
}

pub fn server_url(text: &str) -> Result<Url, &'static str> {
    let url = text.parse::<Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL such as https://monitor:9470")
}

pub fn time(text: &str) -> Result<Time, &'static str> {
    let local = || jiff::tz::TimeZone::system().to_timestamp(text.parse().ok()?).ok();
    // A date alone would silently mean midnight.
    let local = || Some(local().filter(|_| text.contains(':'))?.into());
    let ago = || {
        let span: jiff::Span = text.strip_suffix(" ago")?.parse().ok()?;
        let length = span.total(jiff::SpanTotal::from(jiff::Unit::Millisecond).days_are_24_hours()).ok()?;
        Some(Clock::System.now() - length as i64)
    };
    let epoch = || Some(jiff::Timestamp::from_second(text.strip_prefix('@')?.parse().ok()?).ok()?.into());
    let parsed = text.parse().ok().or_else(local).or_else(ago).or_else(epoch);
    parsed.ok_or("expected a time such as \"2026-01-31 02:15\", 2026-01-31T02:15:00Z or \"3h ago\"")
}
