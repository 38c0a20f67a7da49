//! Speaks to the server.

use fabricwatch_trust::Trust;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fabricwatch_core::model::{Millis, SECOND, Time, tls_advice};
use fabricwatch_core::wire::{self, Batch, Receipt, Upload};
use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use crate::cluster::EndedJob;

const TIMEOUT: Duration = Duration::from_secs(60);
const COMPRESS_FROM_BYTES: usize = 64 << 10;

pub type Clock = fn() -> Time;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    trust: Arc<Trust>,
    server: Arc<str>,

    /// Tells this run's streams from those of every other.
    run: u64,
    /// As agents do. It is not worth the time where only the readings matter.
    compresses: bool,
    pub clock: Clock,
}

/// The server answered, and said no.
#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}: {reason:.300}")]
struct Refusal {
    status: StatusCode,
    reason: String,
    retry_after: Option<Millis>,
}

/// Whether trying again could help: it cannot with a wrong token or a request that the server calls bad.
pub fn is_passing(error: &anyhow::Error) -> bool {
    let is_busy = |status| matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
    error.downcast_ref::<Refusal>().is_none_or(|refusal| refusal.status.is_server_error() || is_busy(refusal.status))
}

pub fn announce_retry(error: &anyhow::Error) {
    eprintln!("fabricwatch-sim: will try again: {}", tls_advice::explained(&format!("{error:#}")));
}

pub fn retry_after(error: &anyhow::Error) -> Option<Millis> {
    error.downcast_ref::<Refusal>()?.retry_after
}

fn connections(trust: &Trust) -> Result<reqwest::Client> {
    // The token goes to the server that was named and nowhere else.
    let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
    Ok(http.tls_backend_preconfigured(Arc::unwrap_or_clone(trust.tls())).build()?)
}

impl Client {
    pub fn new(server: &Url, trust: Trust, clock: Clock) -> Result<Client> {
        trust.check_url(server.as_str())?;
        Ok(Client {
            http: connections(&trust)?,
            trust: trust.into(),
            server: server.as_str().trim_end_matches('/').into(),

            run: fastrand::u64(..),
            compresses: false,
            clock,
        })
    }

    /// With a connection of its own.
    pub fn like_an_agent(&self) -> Result<Client> {
        Ok(Client { http: connections(&self.trust)?, compresses: true, ..self.clone() })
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
    pub async fn upload(&self, host: &str, batches: &[Batch], is_backlog: bool) -> Result<Receipt> {
        self.upload_request(host, batches, batches.first().map_or(0, |batch| batch.seq), is_backlog)?.await
    }

    pub fn upload_request(
        &self,
        host: &str,
        batches: &[Batch],
        oldest_seq: u64,
        is_backlog: bool,
    ) -> Result<impl Future<Output = Result<Receipt>> + use<>> {
        let upload = Upload {
            version: wire::VERSION,
            stream: format!("{:016x}-{host}", self.run),
            host: host.into(),
            simulated: true,
            sent: (self.clock)(),
            oldest_seq,
            batches: batches.iter().collect(),
        };
        let mut request = self.request(Method::POST, wire::PATH).header(CONTENT_TYPE, "application/json");
        let mut body = serde_json::to_vec(&upload)?;
        if is_backlog {
            request = request.header("priority", wire::BACKLOG_PRIORITY);
        }
        if self.compresses && body.len() >= COMPRESS_FROM_BYTES {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
            request = request.header(CONTENT_ENCODING, "gzip");
        }
        Ok(async { Ok(send(request.body(body)).await?.json().await?) })
    }

    pub async fn report(&self, job: &EndedJob) -> Result<()> {
        let path = format!("/api/v1/jobs/{}", job.id);
        send(self.request(Method::PUT, &path).json(&job.record)).await?;
        // With a source and an offset, a repeat counts once.
        let log = format!("{path}/log?source=slurm-{}.out&offset=0", job.id);
        send(self.request(Method::POST, &log).body(job.output.clone())).await.map(drop)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.server)).bearer_auth(self.trust.secret())
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    let status = response.status();
    if !status.is_success() {
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<i64>().ok());
        bail!(Refusal {
            status,
            retry_after: seconds.map(|seconds| seconds * SECOND),
            reason: response.text().await.unwrap_or_default()
        });
    }
    Ok(response)
}
