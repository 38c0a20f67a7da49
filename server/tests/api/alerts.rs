use std::sync::Arc;

use axum::http::StatusCode;
use axum::{Json, Router};
use fabricwatch_core::model::{DAY, HOUR, MINUTE, SECOND};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::site::{INTERVAL, START, Site, retry_exceeded};

const BURST: &[(&str, u64)] = &[("req_cqe_error", 12), ("req_remote_access_errors", 12)];

pub type Deliveries = Arc<Mutex<Vec<Value>>>;

/// Gives its URL. It refuses this many deliveries first.
pub async fn receiver(refusals: usize) -> (String, Deliveries) {
    let (deliveries, listener) = (Deliveries::default(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (url, received) = (format!("http://{}/", listener.local_addr().unwrap()), deliveries.clone());
    let receive = async move |Json(payload): Json<Value>| {
        received.lock().push(payload);
        if received.lock().len() > refusals { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
    (url, deliveries)
}

pub async fn site_with_receiver(refusals: usize) -> (Site, Deliveries) {
    let (url, deliveries) = receiver(refusals).await;
    (Site::with(|settings| settings.webhooks = vec![url.parse().unwrap()]).await, deliveries)
}

fn statuses(deliveries: &Deliveries) -> Vec<Value> {
    deliveries.lock().iter().map(|payload| payload["status"].clone()).collect()
}

#[tokio::test]
async fn a_burst_that_goes_on_is_one_notification_and_the_next_is_another() {
    let (mut site, deliveries) = site_with_receiver(0).await;
    let mut agent = site.agent("n1").await;
    site.report(&mut agent, BURST).await;
    let labels = deliveries.lock()[0]["alerts"][0]["labels"].clone();
    assert_eq!((labels["alertname"].as_str(), labels["host"].as_str()), (Some("QpErrorBurst"), Some("n1")));
    site.restart().await;
    for _ in 0..30 {
        site.report(&mut agent, BURST).await;
    }
    assert_eq!(statuses(&deliveries), ["firing"]);
    site.pass(10 * MINUTE).await;
    site.report(&mut agent, &[]).await;
    site.report(&mut agent, BURST).await;
    assert_eq!(statuses(&deliveries), ["firing", "resolved", "firing"]);
}

#[tokio::test]
async fn a_refused_delivery_is_retried_after_a_restart_and_then_never_again() {
    let (mut site, deliveries) = site_with_receiver(1).await;
    site.report(&mut site.agent("n1").await, BURST).await;
    site.restart().await;
    site.pass(9 * SECOND).await;
    assert_eq!(statuses(&deliveries).len(), 2);
    site.pass(MINUTE).await;
    assert_eq!(statuses(&deliveries).len(), 2);
}

#[tokio::test]
async fn flushes_and_errors_seen_twice_make_no_burst() {
    let (site, deliveries) = site_with_receiver(0).await;
    let rises = [("req_cqe_error", 506), ("req_cqe_flush_error", 500), ("req_transport_retries_exceeded", 6)];
    site.report(&mut site.agent("n1").await, &rises).await;
    site.end_job("1", "n[1-2]", START, &retry_exceeded("n1", "n2").repeat(6)).await;
    site.pass(SECOND).await;
    assert_eq!(statuses(&deliveries).len(), 0);
    site.end_job("2", "n[1-2]", START, &retry_exceeded("n1", "n2").repeat(6)).await;
    site.pass(SECOND).await;
    assert_eq!(statuses(&deliveries), ["firing"]);
}

#[tokio::test]
async fn a_backlog_and_an_old_jobs_log_page_nobody() {
    let (site, deliveries) = site_with_receiver(0).await;
    let mut agent = site.agent("n1").await;
    let backlog = agent.read(site.clock.now() + INTERVAL, BURST);
    site.end_job("1", "n[1-2]", START, "").await;
    site.pass(HOUR).await;
    site.upload(&agent, &[backlog]).await;
    site.ok("POST", "/api/v1/jobs/1/log", retry_exceeded("n1", "n2").repeat(50)).await;
    site.ok("PUT", "/api/v1/jobs/2", json!({"nodes": "n[1-2]", "started": START - DAY}).to_string()).await;
    site.ok("POST", "/api/v1/jobs/2/log", retry_exceeded("n1", "n2").repeat(50)).await;
    site.pass(SECOND).await;
    assert_eq!(statuses(&deliveries).len(), 0);
}

#[tokio::test]
async fn a_log_that_is_only_tried_is_not_stored_and_pages_nobody() {
    let (site, deliveries) = site_with_receiver(0).await;
    site.agent("n1").await;
    let (log, before) = (retry_exceeded("n1", "n2").repeat(50), site.stored_bytes());
    let trial = serde_json::json!({"excerpts": [{"line": 1, "text": log}]});
    assert_eq!(site.ok("POST", "/api/v1/diagnose", trial.to_string()).await["errors"][49]["wc_status"], 12);
    assert!(site.stored_bytes() == before);
    site.pass(SECOND).await;
    assert_eq!((statuses(&deliveries).len(), &site.get("/api/v1/jobs").await["total"]), (0, &0.into()));
    site.end_job("1", "n[1-2]", START, &log).await;
    site.pass(SECOND).await;
    assert!(statuses(&deliveries) == ["firing"] && site.stored_bytes() != before);
}
