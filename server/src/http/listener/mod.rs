//! Takes connections, plain or TLS. No peer can hold up another, or keep a connection for ever.

mod connection;
mod identity;
mod own_certificates;
mod stall;

use axum::body::Body;
use futures_util::TryStreamExt;
use http_body_util::{BodyExt, Limited};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio_rustls::TlsAcceptor;

use axum::Router;
use axum::http::StatusCode;
pub use identity::Identity;
pub use own_certificates::OwnCertificates;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use stall::WriteTimeoutStream;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::http::HttpError;
use crate::services::access::Peer;

/// File descriptors reserved for the database, receivers and files.
const SPARE_DESCRIPTORS: u64 = 128;
/// The listen backlog. All agents connect at once after a restart. The kernel caps it at `somaxconn`.
const BACKLOG: u32 = 4096;
const CROWDED_PAUSE: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);
const HANDSHAKE_RECORD: u8 = 0x16;
const USE_TLS: &str = "this port speaks TLS: use https://";
/// An agent logs the first 300 characters.
const USE_TLS_AND_PIN: &str = "this port speaks TLS: use https://, with a token that ends in the server's CA pin \
    (.ca-...), or with its CA in --ca-file. Behind a proxy that speaks plain HTTP, start the server with --plain-http";
/// The most that is read of a refused request's body.
const MOST_REFUSED_BYTES: usize = 4 << 20;

pub enum Tls {
    Off,
    /// The site's certificate. Plain HTTP is refused.
    Given(Arc<Identity>),
    /// Certificates from the server's own CA. Plain HTTP is taken only on loopback.
    Own(OwnCertificates),
}

#[derive(Clone, Copy)]
pub struct Limits {
    connections: usize,
    /// The timeout for the TLS handshake, and again for the first request's headers.
    greeting: Duration,
    /// The timeout for the next request's headers, and for a peer that has stopped reading.
    idle: Duration,
}

impl Limits {
    /// Raises the soft limit on descriptors, often 1,024, since each agent keeps a connection.
    pub fn of_process() -> Limits {
        let maximum = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let connections = (descriptors - SPARE_DESCRIPTORS.min(descriptors / 2)).try_into().unwrap_or(usize::MAX);
        // Agents and nginx keep a connection for 60 s, so they close first and lose no request.
        Limits { connections, greeting: Duration::from_secs(10), idle: Duration::from_secs(75) }
    }
}

pub async fn bind(address: &str) -> std::io::Result<TcpListener> {
    let mut outcome = Err(std::io::Error::other("that name has no address"));
    for address in tokio::net::lookup_host(address).await? {
        outcome = outcome.or_else(|_| {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        });
    }
    outcome
}

struct ConnectionHandler {
    router: Router,
    tls: Tls,
    limits: Limits,
    started: Instant,
    /// The number of connections, as of the last new one.
    open: AtomicUsize,
    /// Signalled when connections run out, so that those which have been served close.
    crowded: Notify,
    stopping: watch::Sender<bool>,
    failed_handshakes: ThrottledWarning,
    plain_requests: ThrottledWarning,
}

/// Ends after `stop`, once the requests under way are answered.
pub async fn serve(listener: TcpListener, router: Router, tls: Tls, limits: Limits, stop: impl Future<Output = ()>) {
    let started = Instant::now();
    let (open, crowded, stopping, failed_handshakes, plain_requests) = Default::default();
    let handler = Arc::new(ConnectionHandler {
        router,
        tls,
        limits,
        started,
        open,
        crowded,
        stopping,
        failed_handshakes,
        plain_requests,
    });
    let mut connections = JoinSet::new();
    tokio::select! {
        () = accept(listener, &handler, &mut connections) => {}
        () = stop => {}
    }
    handler.stopping.send_replace(true);
    while connections.join_next().await.is_some() {}
}

async fn accept(listener: TcpListener, handler: &Arc<ConnectionHandler>, connections: &mut JoinSet<()>) {
    let complaint = ThrottledWarning::default();
    loop {
        while connections.try_join_next().is_some() {}
        handler.open.store(connections.len(), Relaxed);
        let trouble = if connections.len() >= handler.limits.connections {
            format!("{} connections are open: closing idle ones; raise the limit on open files", connections.len())
        } else {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    connections.spawn(handler.clone().handle_connection(stream, peer));
                    continue;
                }
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => continue,
                Err(error) => format!("cannot take a connection: {error}"),
            }
        };
        complaint.make(&trouble);
        handler.crowded.notify_waiters();
        sleep(CROWDED_PAUSE).await;
    }
}

impl ConnectionHandler {
    async fn handle_connection(self: Arc<ConnectionHandler>, stream: TcpStream, peer: SocketAddr) {
        _ = stream.set_nodelay(true);
        let (Ok(local), mut first) = (stream.local_addr().map(|local| local.ip().to_canonical()), [0]) else { return };
        if !matches!(self.tls, Tls::Off) {
            let Some(Ok(1)) = self.in_time(self.limits.greeting, stream.peek(&mut first)).await else { return };
        }
        let (stream, peer) = (WriteTimeoutStream::new(stream, self.limits.idle), peer.ip().to_canonical());
        // Box the other futures, so that a plain connection does not hold memory for them.
        let acceptor = match (&self.tls, first == [HANDSHAKE_RECORD]) {
            (Tls::Given(identity), true) => Ok(identity.acceptor()),
            (Tls::Own(certificates), true) => certificates.acceptor(local),
            (Tls::Given(_), false) => return Box::pin(self.refuse_plain(stream, peer, USE_TLS)).await,
            (Tls::Own(_), false) if !(local.is_loopback() && peer.is_loopback()) => {
                return Box::pin(self.refuse_plain(stream, peer, USE_TLS_AND_PIN)).await;
            }
            (Tls::Own(_), false) | (Tls::Off, _) => {
                return self.serve_requests(stream, Peer::at(peer), &self.router).await;
            }
        };
        match acceptor {
            Ok(acceptor) => Box::pin(self.serve_tls(stream, peer, acceptor)).await,
            Err(error) => self.failed_handshakes.make(&format!("cannot issue a certificate for {local}: {error:#}")),
        }
    }

    async fn serve_tls(&self, stream: WriteTimeoutStream, peer: IpAddr, acceptor: TlsAcceptor) {
        match self.in_time(self.limits.greeting, acceptor.accept(stream)).await {
            Some(Ok(stream)) => self.serve_requests(stream, Peer::at(peer), &self.router).await,
            Some(Err(error)) => self.failed_handshakes.make(&format!("TLS with {peer} failed: {error}")),
            None => {}
        }
    }

    async fn refuse_plain(&self, stream: WriteTimeoutStream, peer: IpAddr, why: &'static str) {
        self.plain_requests.make(&format!("refused plain HTTP from {peer}: {why}"));
        let limit = self.limits.greeting;
        let refuse = move |body: Body| async move {
            // A client that is cut off while it sends would report a broken pipe, and not this answer.
            let unread = Limited::new(body, MOST_REFUSED_BYTES).into_data_stream();
            _ = timeout(limit, unread.try_for_each(|_| std::future::ready(Ok(())))).await;
            // Not 400, which an agent takes as a fault in its readings.
            HttpError::new(StatusCode::UPGRADE_REQUIRED, why)
        };
        self.serve_requests(stream, Peer::at(peer), &Router::new().fallback(refuse)).await
    }

    async fn in_time<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = timeout(limit, work) => outcome.ok(),
            () = self.stopped() => None,
        }
    }

    async fn stopped(&self) {
        _ = self.stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }
}

/// A rate-limited warning, since thousands of peers can cause it at once.
#[derive(Default)]
struct ThrottledWarning(Mutex<Option<Instant>>);

impl ThrottledWarning {
    fn make(&self, text: &str) {
        let mut last = self.0.lock();
        if last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("{text} (said once a minute at most)");
        }
    }
}

#[cfg(test)]
mod tests;
