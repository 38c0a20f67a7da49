//! Takes connections, plain or TLS. No peer can hold up another, or keep a connection for ever.

mod connection;
mod identity;
mod stall;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
pub use identity::Identity;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use stall::WriteTimeoutStream;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::http::HttpError;

/// File descriptors reserved for the database, receivers and files.
const SPARE_DESCRIPTORS: u64 = 128;
/// The listen backlog. All agents connect at once after a restart. The kernel caps it at `somaxconn`.
const BACKLOG: u32 = 4096;
const CROWDED_PAUSE: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);
const HANDSHAKE_RECORD: u8 = 0x16;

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
    identity: Option<Arc<Identity>>,
    limits: Limits,
    /// Signalled when connections run out, so that those which have been served close.
    crowded: Notify,
    stopping: watch::Sender<bool>,
    failed_handshakes: ThrottledWarning,
}

/// Ends after `stop`, once the requests under way are answered.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    identity: Option<Arc<Identity>>,
    limits: Limits,
    stop: impl Future<Output = ()>,
) {
    let (crowded, stopping, failed_handshakes) = Default::default();
    let handler = Arc::new(ConnectionHandler { router, identity, limits, crowded, stopping, failed_handshakes });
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
        match &self.identity {
            None => self.serve_requests(WriteTimeoutStream::new(stream, self.limits.idle), &self.router).await,
            // Box the future, so that a plain connection does not hold memory for TLS.
            Some(identity) => Box::pin(self.handle_tls_connection(stream, peer, identity)).await,
        }
    }

    async fn handle_tls_connection(&self, stream: TcpStream, peer: SocketAddr, identity: &Identity) {
        let Limits { greeting, idle, .. } = self.limits;
        let mut first = [0];
        let Some(Ok(1)) = self.in_time(greeting, stream.peek(&mut first)).await else { return };
        let stream = WriteTimeoutStream::new(stream, idle);
        if first != [HANDSHAKE_RECORD] {
            // Not 400, which an agent takes as a fault in its readings.
            let refusal = HttpError::new(StatusCode::UPGRADE_REQUIRED, "this port speaks TLS: use https://");
            return self.serve_requests(stream, &Router::new().fallback(refusal)).await;
        }
        match self.in_time(greeting, identity.acceptor().accept(stream)).await {
            Some(Ok(stream)) => self.serve_requests(stream, &self.router).await,
            Some(Err(error)) => self.failed_handshakes.make(&format!("TLS with {} failed: {error}", peer.ip())),
            None => {}
        }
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
