//! One attempt at one request, and whether another could help.

use super::gather::GatherConnector;
use super::tls::TlsConnector;
use fabricwatch_core::model::LinkTest;
use fabricwatch_core::wire::link_tests::LinkTestUpload;
use fabricwatch_trust::{PlainHttpError, Trust};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fabricwatch_core::model::tls_advice;
use fabricwatch_core::wire::{self, NodeStatus, Receipt, Upload};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::value::RawValue;
use ureq::Body;
use ureq::http::Response;
use ureq::unversioned::transport::{Connector, TcpConnector};

use super::Credentials;
use super::addresses::Addresses;
use crate::spool::Lane;

/// Smaller uploads are not worth the node's CPU.
const COMPRESS_FROM_BYTES: usize = 64 << 10;

/// A quarter of ureq's own, which stay in memory for the life of the connection.
const BUFFER_BYTES: usize = 32 << 10;

pub struct Client {
    credentials: Credentials,
    session: Mutex<Session>,
    addresses: Addresses,
    /// One URL, or several with commas between.
    pub server: String,
    /// Selects the server in use. It starts at random, which spreads a cluster's agents over the servers.
    turn: AtomicUsize,
    /// The readings come from a simulator.
    pub is_simulated: bool,
}

/// What was last read of the credentials.
#[derive(Clone)]
struct Session {
    agent: ureq::Agent,
    trust: Trust,
}

impl Session {
    fn new(trust: Trust, addresses: &Addresses) -> Session {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // The token goes to the server that was named and nowhere else.
            .proxy(None)
            .max_redirects(0)
            .input_buffer_size(BUFFER_BYTES)
            .output_buffer_size(BUFFER_BYTES)
            .max_response_header_size(BUFFER_BYTES / 2)
            .user_agent(concat!("fabricwatch-agent/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(Duration::from_secs(5)))
            .timeout_global(Some(Duration::from_secs(30)))
            .max_idle_age(Duration::from_secs(60));
        let connector = ().chain(TcpConnector::default()).chain(TlsConnector(trust.tls())).chain(GatherConnector);
        Session { agent: ureq::Agent::with_parts(config.build(), connector, addresses.clone()), trust }
    }

    fn authorization(&self, server: &str) -> Result<String, PlainHttpError> {
        self.trust.check_url(server).map(|()| format!("Bearer {}", self.trust.secret()))
    }
}

pub struct Failure {
    pub reason: String,
    /// `None` if no answer came.
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// The error response has our server's format, so it did not come from a proxy.
    pub is_the_servers: bool,
}

impl Failure {
    /// The server objects to the content, so sending the same again is no use.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, Some(400 | 413 | 422))
    }

    /// Whether the server is healthy, but deferred a backlog upload (429 or 503, with `Retry-After`).
    fn is_deferral(&self, lane: Lane) -> bool {
        lane == Lane::Backlog && matches!(self.status, Some(429 | 503)) && self.retry_after.is_some()
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure {
            reason: tls_advice::explained(&error.to_string()),
            status: None,
            retry_after: None,
            is_the_servers: false,
        }
    }
}

impl Client {
    pub fn new(server: &str, credentials: Credentials) -> anyhow::Result<Client> {
        let addresses = Addresses::default();
        Ok(Client {
            session: Session::new(credentials.trust(None)?, &addresses).into(),
            addresses,
            credentials,
            server: server.into(),
            turn: fastrand::usize(..1 << 16).into(),
            is_simulated: false,
        })
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Rereads the token and CA files if they might fix this failure, for the next attempt.
    fn renew(&self, server: &str, failure: &mut Failure) -> anyhow::Result<()> {
        let (mut session, is_denied) = (self.session(), matches!(failure.status, Some(401 | 403)));
        if is_denied {
            failure.reason += &format!("; {}", self.credentials.advice());
        }
        if is_denied || failure.reason.contains("invalid peer certificate") || session.trust.check_url(server).is_err()
        {
            *session = Session::new(self.credentials.trust(Some(session.trust.token()))?, &self.addresses);
        }
        Ok(())
    }

    /// After a failure that another server might not have, the next request goes to the next.
    fn in_turn<T>(&self, lane: Lane, request: impl FnOnce(&str) -> Result<T, Failure>) -> Result<T, Failure> {
        let servers: Vec<&str> = self.server.split(',').collect();
        let server = servers[self.turn.load(Ordering::Relaxed) % servers.len()];
        request(server).map_err(|mut failure| {
            if let Err(error) = self.renew(server, &mut failure) {
                failure.reason += &format!("; {error:#}");
            }
            if failure.is_refusal() || failure.is_deferral(lane) {
                return failure;
            }
            self.addresses.forget();
            if servers.len() > 1 {
                self.turn.fetch_add(1, Ordering::Relaxed);
                failure.reason = format!("{server}: {}", failure.reason);
            }
            failure
        })
    }

    /// Tries one server only: an upload says when it was sent, so each attempt needs a new one.
    pub fn post(&self, upload: &Upload<&RawValue>, lane: Lane) -> Result<Receipt, Failure> {
        self.in_turn(lane, |server| self.post_to(server, upload, lane))
    }

    /// The host's status, from the first server that answers.
    pub fn node_status(&self, host: &str) -> Result<NodeStatus, Failure> {
        let ask = || self.in_turn(Lane::Live, |server| self.node_status_at(server, host));
        self.server.matches(',').fold(ask(), |answer, _| answer.or_else(|_| ask()))
    }

    /// By UID, the job of each of these pods that has one.
    pub fn jobs_of_pods(&self, pods: Vec<String>) -> Result<std::collections::BTreeMap<String, String>, Failure> {
        self.in_turn(Lane::Live, |server| {
            let session = self.session().clone();
            let request =
                session.agent.post(format!("{server}{}", wire::POD_JOBS_PATH)).content_type("application/json");
            let request = request.header("Authorization", session.authorization(server)?);
            let reply = reply_of(request.send(serde_json::to_vec(&wire::PodQuery { pods })?)?)?;
            Ok(serde_json::from_slice::<wire::PodJobs>(&reply)?.jobs)
        })
    }

    /// Stores the results on the first server that answers.
    pub fn post_link_tests(&self, tests: &[LinkTest]) -> Result<(), Failure> {
        let post = || {
            self.in_turn(Lane::Live, |server| {
                let (session, upload) =
                    (self.session().clone(), LinkTestUpload { sent: crate::clock::wall(), tests: tests.to_vec() });
                let request =
                    session.agent.post(format!("{server}{}", wire::link_tests::PATH)).content_type("application/json");
                let request = request.header("Authorization", session.authorization(server)?);
                reply_of(request.send(serde_json::to_vec(&upload)?)?).map(drop)
            })
        };
        self.server.matches(',').fold(post(), |answer, _| answer.or_else(|_| post()))
    }

    /// The token's secret, which the hosts of a link test share.
    pub fn secret(&self) -> String {
        self.session().trust.secret().to_owned()
    }

    fn post_to(&self, server: &str, upload: &Upload<&RawValue>, lane: Lane) -> Result<Receipt, Failure> {
        let mut body = serde_json::to_vec(upload)?;
        let session = self.session().clone();
        let mut request = session
            .agent
            .post(format!("{}{}", server, wire::PATH))
            .header("Authorization", session.authorization(server)?)
            .content_type("application/json");
        if lane == Lane::Backlog {
            request = request.header("Priority", wire::BACKLOG_PRIORITY);
        }
        if body.len() >= COMPRESS_FROM_BYTES {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
            request = request.header("Content-Encoding", "gzip");
        }
        Ok(serde_json::from_slice(&reply_of(request.send(&body)?)?).unwrap_or_default())
    }

    fn node_status_at(&self, server: &str, host: &str) -> Result<NodeStatus, Failure> {
        let session = self.session().clone();
        let request = session.agent.get(format!("{}{}", server, wire::NODE_STATUS_PATH)).query("host", host);
        let response = request.header("Authorization", session.authorization(server)?).call()?;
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
    let seconds = response.headers().get("Retry-After").and_then(|value| value.to_str().ok()?.parse().ok());
    Err(Failure {
        reason,
        status: Some(status.as_u16()),
        retry_after: seconds.map(Duration::from_secs),
        is_the_servers: reply["error"].is_string(),
    })
}
