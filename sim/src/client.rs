//! Speaks to the server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fabricwatch_core::model::Time;
use fabricwatch_core::model::wire::{self, Batch, Receipt, Upload};
use reqwest::{Certificate, Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use crate::cluster::EndedJob;

const TIMEOUT: Duration = Duration::from_secs(60);

pub type Clock = fn() -> Time;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    server: Arc<str>,
    token: Arc<str>,
    /// Tells this run's streams from those of every other.
    run: u64,
    pub clock: Clock,
}

/// The server answered, and said no.
#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}: {reason:.300}")]
struct Refusal {
    status: StatusCode,
    reason: String,
}

/// Whether trying again could help: it cannot with a wrong token or a request that the server calls bad.
pub fn is_passing(error: &anyhow::Error) -> bool {
    let is_busy = |status| matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
    error.downcast_ref::<Refusal>().is_none_or(|refusal| refusal.status.is_server_error() || is_busy(refusal.status))
}

impl Client {
    /// With no `authorities`, it trusts the system's.
    pub fn new(server: &Url, token: &str, authorities: Vec<Certificate>, clock: Clock) -> Result<Client> {
        let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT);
        let is_public = authorities.is_empty() && server.scheme() == "https";
        Ok(Client {
            http: if is_public { http } else { http.tls_certs_only(authorities) }.build()?,
            server: server.as_str().trim_end_matches('/').into(),
            token: token.into(),
            run: fastrand::u64(..),
            clock,
        })
    }

    pub async fn import_topology(&self, text: String) -> Result<()> {
        let request = self.request(Method::POST, "/api/v1/topology?simulated=true").body(text);
        send(request).await.context("cannot import the topology, which takes the admin token").map(drop)
    }

    /// When the server last had a reading from this host.
    pub async fn last_heard(&self, host: &str) -> Result<Option<Time>> {
        let ports: Value =
            send(self.request(Method::GET, "/api/v1/ports").query(&[("host", host)])).await?.json().await?;
        Ok(serde_json::from_value(ports["items"][0]["last_heard"].clone())?)
    }

    /// `batches` are all that the host has not yet had a receipt for.
    pub async fn upload(&self, host: &str, batches: &[Batch]) -> Result<Receipt> {
        let upload = Upload {
            version: wire::VERSION,
            stream: format!("{:016x}-{host}", self.run),
            host: host.into(),
            simulated: true,
            sent: (self.clock)(),
            oldest_seq: batches.first().map_or(0, |batch| batch.seq),
            batches: batches.iter().collect(),
        };
        Ok(send(self.request(Method::POST, wire::PATH).json(&upload)).await?.json().await?)
    }

    pub async fn report(&self, job: &EndedJob) -> Result<()> {
        let path = format!("/api/v1/jobs/{}", job.id);
        send(self.request(Method::PUT, &path).json(&job.record)).await?;
        // With a source and an offset, a repeat counts once.
        let log = format!("{path}/log?source=slurm-{}.out&offset=0", job.id);
        send(self.request(Method::POST, &log).body(job.output.clone())).await.map(drop)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.server)).bearer_auth(&self.token)
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    let status = response.status();
    if !status.is_success() {
        bail!(Refusal { status, reason: response.text().await.unwrap_or_default() });
    }
    Ok(response)
}
