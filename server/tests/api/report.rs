//! The report of costs.

use fabricwatch_core::model::{DAY, HOUR, MINUTE, PortState};
use serde_json::{Value, json};

use crate::site::{START, Site, retry_exceeded};

async fn add(site: &Site, id: u32, days_ago: i64, hours: i64, more: Value) {
    let ended = START - days_ago * DAY;
    let mut job = json!({"name": "=solver", "user": "alice", "nodes": "n[1-4]", "started": ended - hours * HOUR, "ended": ended, "exit_code": 1});
    job.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    site.ok("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
    let log =
        "Traceback (most recent call last):\n  File \"/home/alice/t.py\", line 9, in <module>\nKeyError: 'label'\n";
    site.ok("POST", &format!("/api/v1/jobs/{id}/log"), if job["exit_code"] == 0 { "done\n" } else { log }).await;
}

#[tokio::test]
async fn losses_are_summed_by_the_verdict_that_stands() {
    let site = Site::new().await;
    add(&site, 1, 1, 2, json!({"gpus": 32})).await;
    add(&site, 2, 15, 5, json!({})).await;
    add(&site, 3, 1, 9, json!({"exit_code": 0})).await;
    add(&site, 4, 1, 9, json!({"state": "cancelled"})).await;
    add(&site, 5, 40, 9, json!({})).await;
    site.ok("PUT", "/api/v1/jobs/2/ruling", json!({"verdict": "fabric", "note": "alice's private note"}).to_string())
        .await;
    let report = site.get("/api/v1/report").await;
    assert_eq!(
        report["lost"]["application"],
        json!({"jobs": 1, "node_hours": 8.0, "gpu_hours": 64.0, "jobs_with_gpus": 1})
    );
    assert_eq!(
        report["links"],
        json!([{"name": null, "lost": {"jobs": 1, "node_hours": 20.0, "gpu_hours": 0.0, "jobs_with_gpus": 0}}])
    );
    assert_eq!(report["overruled"], json!({"application": {"jobs": 2, "overruled": 1, "confirmed": 0}}));
    let weeks =
        Vec::from_iter(report["weeks"].as_array().unwrap().iter().map(|week| &week["start"].as_str().unwrap()[..10]));
    assert_eq!(weeks, ["2026-12-28", "2027-01-04", "2027-01-11"]);
    let csv = site.page("/report.csv").await;
    assert!(csv.contains("\"fabric\",1,20.00,\"\",") && csv.contains("\"'=solver\""), "{csv}");
    let page = site.page("/report").await;
    assert!(
        page.contains("not known") && page.contains("checkpoints") && page.contains("/jobs/2/bug-report"),
        "{page}"
    );
    let exported = site.get("/api/v1/jobs/2/bug-report").await;
    assert_eq!(
        (&exported["ruled_verdict"], &exported["diagnosis"]["verdict"]),
        (&json!("fabric"), &json!("application"))
    );
    let text = exported.to_string();
    assert!(
        text.contains("KeyError") && !["alice", "solver", "\"n1\"", "n[1-4]"].iter().any(|name| text.contains(name)),
        "{text}"
    );
}

#[tokio::test]
async fn a_link_is_charged_and_its_repair_is_timed() {
    let site = Site::new().await;
    let (mut agent, _peer) = (site.agent("n1").await, site.agent("n2").await);
    agent.info.state = PortState::Down;
    site.report(&mut agent, &[("link_downed", 1)]).await;
    site.report(&mut agent, &[]).await;
    site.end_job("1", "n[1-2]", START - HOUR, &retry_exceeded("n2", "n1")).await;
    site.pass(30 * MINUTE).await;
    site.ok("POST", "/api/v1/cables/n1%20mlx5_0:1/replacement", "{}").await;
    let report = site.get("/api/v1/report").await;
    assert_eq!(report["links"][0]["name"], "n1 mlx5_0:1", "{report}");
    assert!((report["repairs"]["cables"]["median_hours"].as_f64().unwrap() - 0.5).abs() < 0.01, "{report}");
    assert!(report["repairs"]["hosts"].is_null());
}
