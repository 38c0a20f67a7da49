//! Serves one connection's requests. Between an agent's uploads, the connection frees its HTTP buffers.

use crate::services::access::Peer;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use fabricwatch_core::wire;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::{Instant, sleep};

use super::ConnectionHandler;

/// The buffer of an idle connection, only used to detect the next request. Larger reads bypass it.
const IDLE_BUFFER_BYTES: usize = 64;

const READ_UPLOADS_EVERY: Duration = Duration::from_millis(200);
/// With fewer connections, too few uploads arrive in that time to gain from it.
const MANY_CONNECTIONS: usize = 200;
/// An agent that sends again sooner has a backlog or a burst.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// How long to wait before reading the request that begins with `start`. Periodic uploads are read together, since the
/// first after a pause costs several times the CPU of those that follow it.
fn delay_of(start: &[u8], idle: Duration, connections: usize, uptime: Duration) -> Duration {
    let is_upload = || memchr::memmem::find(start, wire::PATH.as_bytes()).is_some();
    match connections >= MANY_CONNECTIONS && idle >= SHORTEST_INTERVAL && is_upload() {
        true => READ_UPLOADS_EVERY - Duration::from_nanos_u128(uptime.as_nanos() % READ_UPLOADS_EVERY.as_nanos()),
        false => Duration::ZERO,
    }
}

impl ConnectionHandler {
    pub(super) async fn serve_requests(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: Peer,
        router: &Router,
    ) {
        let mut stream = BufReader::with_capacity(IDLE_BUFFER_BYTES, stream);
        // Box the future, so that an idle connection does not hold its memory.
        while Box::pin(self.serve_until_idle(&mut stream, peer, router)).await {
            let idle_since = Instant::now();
            let next = tokio::select! {
                biased;
                next = self.in_time(self.limits.idle, stream.fill_buf()) => next.and_then(Result::ok).unwrap_or_default(),
                () = self.crowded.notified() => &[],
            };
            if next.is_empty() {
                self.in_time(self.limits.greeting, stream.shutdown()).await;
                return;
            }
            let delay = delay_of(next, idle_since.elapsed(), self.open.load(Relaxed), self.started.elapsed());
            if !delay.is_zero() {
                sleep(delay).await;
            }
        }
    }

    /// Serves requests until an upload is answered. Returns whether the connection can be reused.
    async fn serve_until_idle(&self, stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, router: &Router) -> bool {
        let (asked, took_upload) = (&AtomicBool::new(false), &AtomicBool::new(false));
        let router = TowerToHyperService::new(router.clone());
        let service = service_fn(|mut request: hyper::Request<_>| {
            request.extensions_mut().insert(peer);
            asked.store(true, Relaxed);
            took_upload.store(false, Relaxed);
            let closes = request.version() != hyper::Version::HTTP_11
                || request.headers().get("connection").is_some_and(|it| it != "keep-alive");
            let (is_upload, answer) = (request.uri().path().ends_with(wire::PATH) && !closes, router.call(request));
            Box::pin(async move {
                // Only a 200 response guarantees that the upload's body was read to the end.
                answer
                    .await
                    .inspect(|answer| took_upload.store(is_upload && answer.status() == StatusCode::OK, Relaxed))
            })
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(self.limits.idle);
        let mut connection = http.serve_connection(TokioIo::new(stream), service);
        let mut greeting = pin!(sleep(self.limits.greeting));
        let rests = loop {
            let until_upload = poll_fn(|context| match Pin::new(&mut connection).poll(context) {
                Poll::Pending if took_upload.load(Relaxed) => Poll::Ready(true),
                polled => polled.map(|_| false),
            });
            tokio::select! {
                biased;
                is_open = until_upload => if is_open { break true } else { return false },
                () = &mut greeting, if !asked.load(Relaxed) => if !asked.load(Relaxed) { return false },
                () = self.crowded.notified() => if asked.load(Relaxed) { break false },
                () = self.stopped() => if asked.load(Relaxed) { break false } else { return false },
            }
        };
        // After an upload the response's headers are already written, so this sends no `Connection: close`.
        Pin::new(&mut connection).graceful_shutdown();
        if !rests {
            _ = connection.await;
            return false;
        }
        // Reuse the connection only if hyper has buffered no pipelined request, which would be lost.
        connection.without_shutdown().await.is_ok_and(|parts| parts.read_buf.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_periodic_uploads_of_a_large_site_wait_and_they_wake_together() {
        let delay = |request: &str, idle, connections, uptime| {
            let [idle, uptime] = [idle, uptime].map(Duration::from_millis);
            delay_of(request.as_bytes(), idle, connections, uptime).as_millis()
        };
        let upload = "POST /api/v1/ingest HTTP/1.1";
        assert_eq!([delay(upload, 5000, 1000, 1010), delay(upload, 5000, 1000, 1190)], [190, 10]);
        assert_eq!(delay("GET /fabric HTTP/1.1", 5000, 1000, 1010), 0);
        assert_eq!([delay(upload, 20, 1000, 1010), delay(upload, 5000, 24, 1010)], [0, 0]);
    }
}
