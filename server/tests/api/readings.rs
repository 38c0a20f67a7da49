use fabricwatch_core::model::{HOUR, MINUTE};
use fabricwatch_core::wire;
use serde_json::json;

use crate::site::{Agent, INTERVAL, START, Site, request_by};

#[tokio::test]
async fn batches_count_once_in_any_order_across_restarts_and_checkpoints() {
    let (mut site, mut agent) = (Site::new().await, Agent::new("n1"));
    let rises = [("symbol_error", 2), ("port_xmit_data", 100)];
    let batches: Vec<_> = (0..6).map(|step| agent.read(START + step * INTERVAL, &rises)).collect();
    site.pass(5 * INTERVAL).await;
    site.upload(&agent, &batches[4..]).await;
    site.restart().await;
    site.upload(&agent, &batches[..2]).await;
    site.app.checkpoint().await.unwrap();
    site.restart().await;
    let receipt = site.upload(&agent, &batches).await;
    assert_eq!((&receipt["stored"], &receipt["repeated"]), (&json!(2), &json!(4)));
    for _ in 0..2 {
        assert_eq!(site.get("/api/v1/changes").await["total"], 5);
        let counters = &site.get("/api/v1/ports?host=N1.cluster").await["items"][0]["counters"];
        assert_eq!((&counters["symbol_error"], &counters["port_xmit_data"]), (&json!(12), &json!(600)));
        site.app.checkpoint().await.unwrap();
        site.restart().await;
    }
}

#[tokio::test]
async fn a_wrong_clock_is_corrected() {
    let (site, mut agent) = (Site::new().await, Agent::new("n1"));
    agent.skew = -3 * HOUR;
    site.report(&mut agent, &[]).await;
    assert_eq!(site.get("/api/v1/hosts").await["items"][0]["last_heard"], json!(site.clock.now()));
}

#[tokio::test]
async fn a_link_is_degraded_by_errors_recovers_and_is_unobserved_once_its_agent_is_silent() {
    let site = Site::new().await;
    let mut agent = site.agent("n1").await;
    let health = async || site.get("/api/v1/links").await["items"][0]["health"].clone();
    assert_eq!(health().await, "ok");
    site.report(&mut agent, &[("symbol_error", 4000)]).await;
    assert_eq!(health().await, "degraded");
    site.pass(HOUR).await;
    site.report(&mut agent, &[]).await;
    assert_eq!(health().await, "ok");
    site.pass(MINUTE).await;
    assert_eq!(health().await, "unobserved");
}

#[tokio::test]
async fn metrics_give_data_in_bytes_and_leave_out_a_silent_host() {
    let site = Site::new().await;
    let mut agent = site.agent("n1").await;
    site.report(&mut agent, &[("port_xmit_data", 1111)]).await;
    let shows_data = async || {
        let metrics = site.get("/metrics").await;
        metrics.as_str().unwrap().lines().any(|line| line.starts_with("fabricwatch_") && line.ends_with(" 4444"))
    };
    assert!(shows_data().await);
    site.pass(HOUR).await;
    assert!(!shows_data().await);
}

#[tokio::test]
async fn backlog_is_deferred_while_memory_is_crowded_and_live_readings_are_not() {
    // With a series store, traffic does not wait in memory for a checkpoint.
    let (site, mut agent) = (Site::with(|settings| settings.series_store = None).await, Agent::new("n1"));
    let hours: Vec<_> = (0..340).map(|hour| agent.read(START + hour * HOUR, &[("port_xmit_data", 1)])).collect();
    site.pass(340 * HOUR).await;
    site.upload(&agent, &hours[10..]).await;
    site.upload(&agent, &hours[..1]).await;
    site.app.run_due_tasks().await.unwrap();
    let backlog =
        json!({"version": 1, "stream": "of n1", "host": "n1", "sent": site.clock.now(), "batches": hours[1..10]});
    let send = || {
        site.send(
            request_by("agent", "POST", wire::PATH).header("priority", wire::BACKLOG_PRIORITY),
            backlog.to_string(),
        )
    };
    let (status, answer) = send().await;
    assert!(status == 503 && answer["error"].as_str().unwrap().contains("backlog"), "{answer}");
    site.report(&mut agent, &[("symbol_error", 1)]).await;
    assert!(site.get("/metrics").await.as_str().unwrap().contains("put_off_total{kind=\"backlog\"} 1"));
    site.app.checkpoint().await.unwrap();
    assert_eq!(send().await.1["stored"], 9);
}
