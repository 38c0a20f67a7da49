//! One attempt at one request, and whether another could help.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fabricwatch_core::model::wire::{self, Receipt, Standing, Upload};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::value::RawValue;
use ureq::Body;
use ureq::http::Response;

/// Smaller uploads are not worth the node's CPU.
const COMPRESS_FROM_BYTES: usize = 64 << 10;

pub struct Client {
    agent: ureq::Agent,
    /// One URL, or several with commas between.
    pub server: String,
    /// Picks the one in use. It starts at random, which spreads a cluster's agents over the servers.
    turn: AtomicUsize,
    /// What it delivers comes from a simulator.
    pub is_simulated: bool,
    authorization: String,
}

pub struct Failure {
    pub reason: String,
    /// `None` if no answer came.
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// The answer gave its cause as our server does, so it did not come from a proxy.
    pub is_the_servers: bool,
}

impl Failure {
    /// The server objects to the content, so sending the same again is no use.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, Some(400 | 413 | 422))
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure { reason: error.to_string(), status: None, retry_after: None, is_the_servers: false }
    }
}

impl Client {
    pub fn new(server: &str, token: &str) -> Client {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // The token goes to the server that was named and nowhere else.
            .proxy(None)
            .max_redirects(0)
            .user_agent(concat!("fabricwatch-agent/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(Duration::from_secs(5)))
            .timeout_global(Some(Duration::from_secs(30)))
            .max_idle_age(Duration::from_secs(60));
        Client {
            agent: config.build().into(),
            server: server.into(),
            turn: fastrand::usize(..1 << 16).into(),
            is_simulated: false,
            authorization: format!("Bearer {token}"),
        }
    }

    /// After a failure that another server might not have, the next request goes to the next.
    fn in_turn<T>(&self, request: impl FnOnce(&str) -> Result<T, Failure>) -> Result<T, Failure> {
        let servers: Vec<&str> = self.server.split(',').collect();
        let server = servers[self.turn.load(Ordering::Relaxed) % servers.len()];
        request(server).map_err(|mut failure| {
            if servers.len() > 1 && !failure.is_refusal() {
                self.turn.fetch_add(1, Ordering::Relaxed);
                failure.reason = format!("{server}: {}", failure.reason);
            }
            failure
        })
    }

    /// Tries one server only: an upload says when it was sent, so each attempt needs a new one.
    pub fn post(&self, upload: &Upload<&RawValue>) -> Result<Receipt, Failure> {
        self.in_turn(|server| self.post_to(server, upload))
    }

    /// From the first server that answers.
    pub fn standing(&self, host: &str) -> Result<Standing, Failure> {
        let ask = || self.in_turn(|server| self.standing_at(server, host));
        self.server.matches(',').fold(ask(), |answer, _| answer.or_else(|_| ask()))
    }

    fn post_to(&self, server: &str, upload: &Upload<&RawValue>) -> Result<Receipt, Failure> {
        let mut body = serde_json::to_vec(upload)?;
        let mut request = self
            .agent
            .post(format!("{}{}", server, wire::PATH))
            .header("Authorization", &self.authorization)
            .content_type("application/json");
        if body.len() >= COMPRESS_FROM_BYTES {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
            request = request.header("Content-Encoding", "gzip");
        }
        Ok(serde_json::from_slice(&reply_of(request.send(&body)?)?).unwrap_or_default())
    }

    fn standing_at(&self, server: &str, host: &str) -> Result<Standing, Failure> {
        let request = self.agent.get(format!("{}{}", server, wire::STANDING_PATH)).query("host", host);
        let response = request.header("Authorization", &self.authorization).call()?;
        let status = Some(response.status().as_u16());
        let reason = "what answered is not a fabricwatch server".into();
        serde_json::from_slice(&reply_of(response)?).map_err(|_| Failure {
            reason,
            status,
            retry_after: None,
            is_the_servers: false,
        })
    }
}

fn reply_of(mut response: Response<Body>) -> Result<Vec<u8>, Failure> {
    let reply = response.body_mut().with_config().limit(64 << 10).read_to_vec().unwrap_or_default();
    let status = response.status();
    if status.is_success() {
        return Ok(reply);
    }
    let reply: serde_json::Value = serde_json::from_slice(&reply).unwrap_or_default();
    let mut reason = format!("the server answered {status}");
    if let Some(error) = reply["error"].as_str() {
        reason += &format!(": {:.300}", error.replace(char::is_control, " "));
    }
    if matches!(status.as_u16(), 401 | 403) {
        reason += "; FABRICWATCH_TOKEN must be the server's agent token";
    }
    let seconds = response.headers().get("Retry-After").and_then(|value| value.to_str().ok()?.parse().ok());
    Err(Failure {
        reason,
        status: Some(status.as_u16()),
        retry_after: seconds.map(Duration::from_secs),
        is_the_servers: reply["error"].is_string(),
    })
}
