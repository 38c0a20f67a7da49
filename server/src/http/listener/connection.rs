//! Serves one connection's requests. Between an agent's uploads, the connection frees its HTTP buffers.

use crate::services::access::Peer;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use axum::Router;
use axum::http::StatusCode;
use fabricwatch_core::wire;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::sleep;

use super::ConnectionHandler;

/// The buffer of an idle connection, only used to detect the next request. Larger reads bypass it.
const IDLE_BUFFER_BYTES: usize = 64;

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
            let has_next = tokio::select! {
                biased;
                next = self.in_time(self.limits.idle, stream.fill_buf()) => matches!(next, Some(Ok([_, ..]))),
                () = self.crowded.notified() => false,
            };
            if !has_next {
                self.in_time(self.limits.greeting, stream.shutdown()).await;
                return;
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
