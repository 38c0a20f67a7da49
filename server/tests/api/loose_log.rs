//! `fabricwatch diagnose --server`, against a server on loopback.

use std::fs::{self, File};
use std::process::{Command, Output};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use fabricwatch_core::model::{DAY, HOUR, SECOND, Time};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::site::{Site, retry_exceeded};

/// Returns what the command printed, and the body that the server got. The log was last written at `written`.
async fn run(site: &Site, token: &str, log: &str, written: Time, flags: &[&str]) -> (Output, String) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let sent = Arc::new(Mutex::new(String::new()));
    let seen = sent.clone();
    let record = move |request: Request, next: Next| {
        let seen = seen.clone();
        async move {
            let (parts, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap();
            *seen.lock() = String::from_utf8_lossy(&body).into();
            next.run(Request::from_parts(parts, Body::from(body))).await
        }
    };
    tokio::spawn(axum::serve(listener, fabricwatch::router(&site.app).layer(from_fn(record))).into_future());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, log).unwrap();
    File::open(&file).unwrap().set_modified(UNIX_EPOCH + Duration::from_millis(written.0 as u64)).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwatch"));
    command.args(["diagnose", "--json", "--server", &url]).args(flags).arg(file.path()).env("FABRICWATCH_TOKEN", token);
    let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
    (output, sent.lock().clone())
}

async fn diagnose(site: &Site, log: &str, written: Time, flags: &[&str]) -> Value {
    let (output, _) = run(site, "read", log, written, flags).await;
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Returns when a job would have failed of it. A day has passed since.
async fn site_where_n2_fell() -> (Site, Time) {
    let site = Site::new().await;
    site.report(&mut site.agent("n2").await, &[("link_downed", 1)]).await;
    let failed = site.clock.now() + 10 * SECOND;
    site.pass(DAY).await;
    (site, failed)
}

#[tokio::test]
async fn the_time_comes_from_the_lines_then_a_flag_then_the_file() {
    let (site, failed) = site_where_n2_fell().await;
    let (log, later) = (retry_exceeded("n1", "n2"), failed + 5 * HOUR);
    for (log, written, flags, source) in [
        (&log, failed, &[][..], "last written"),
        (&log, later, &["--at", &failed.to_string()], "the time given"),
        (&format!("{failed} {log}"), later, &["--at", &later.to_string()], "the log's lines"),
    ] {
        let got = diagnose(&site, log, written, flags).await;
        assert_eq!(
            (&got["verdict"], &got["suspects"][0]["ends"][0]["node"]),
            (&json!("fabric"), &json!("n2")),
            "{got}"
        );
        assert!(got["evidence"].to_string().contains(source), "{got}");
        assert!(source != "last written" || got["confidence"] != "high", "{got}");
    }
    assert_eq!(diagnose(&site, &log, later, &[]).await["verdict"], "inconclusive");
}

#[tokio::test]
async fn another_host_that_the_log_names_is_not_taken_for_the_peer() {
    let (site, failed) = site_where_n2_fell().await;
    let log = "[n1:41:0:41] ib_mlx5_log.c:177 Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)\n\
        mpirun noticed that process rank 9 with PID 7 on node n2 exited on signal 15 (Terminated).\n";
    let at = failed.to_string();
    let guessed = diagnose(&site, log, failed, &["--at", &at]).await;
    let told = diagnose(&site, log, failed, &["--at", &at, "--nodes", "n[1-2]"]).await;
    assert_eq!((&told["verdict"], &told["confidence"]), (&json!("fabric"), &json!("high")), "{told}");
    assert_ne!(guessed["confidence"], "high", "{guessed}");
}

#[tokio::test]
async fn only_excerpts_leave_the_machine_and_they_keep_their_lines() {
    let site = Site::new().await;
    let (private, chatter) = ("result 42 is private\n", "step\n".repeat(30_000));
    let log = [private, &chatter, &retry_exceeded("n1", "n2"), &chatter, private].concat();
    let (output, sent) = run(&site, "read", &log, site.clock.now(), &[]).await;
    assert!(sent.len() < 1000 && !sent.contains("private"), "{sent}");
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["errors"][0]["line"], 30_002);
}

#[tokio::test]
async fn a_refusal_is_told_and_the_log_is_still_judged() {
    let site = Site::new().await;
    let (output, _) = run(&site, "agent", &retry_exceeded("n1", "n2"), site.clock.now(), &[]).await;
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs the read role"));
    let got: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(got["errors"][0]["wc_status"] == 12 && got["missing"][0].as_str().unwrap().contains("403"), "{got}");
    let (output, sent) = run(&site, "", "text\n", site.clock.now(), &[]).await;
    assert_eq!((output.status.code(), sent.as_str()), (Some(2), ""));
}
