//! The order of reviews, and the alerts of those that come late.

use std::sync::Arc;

use fabricwatch::Instance;

use super::*;
use crate::site::retry_exceeded;

/// Nothing but the job's end says that its node failed, so only its review can alert.
async fn report_node_failure(site: &Site, id: &str, nodes: &str, ended: Time) {
    let job = json!({"nodes": nodes, "started": ended - MINUTE, "ended": ended, "state": "node_fail"});
    site.ok("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
}

async fn report_tasks(cluster: &Cluster, first: usize, count: usize) {
    for task in first..first + count {
        let job = json!({"name": "sweep", "nodes": format!("n{}", task % 4 + 1), "started": cluster.now() - MINUTE,
            "ended": cluster.now(), "exit_code": 1, "array_task": format!("1000_{task}")});
        cluster.site.ok("PUT", &format!("/api/v1/jobs/{}", 1000 + task), job.to_string()).await;
    }
}

/// The stored verdict of each job that has one. Listing jobs reviews none.
async fn reviewed(site: &Site) -> Vec<(String, String)> {
    let jobs = site.ok("GET", "/api/v1/jobs?limit=1000", "").await;
    let text = |value: &Value| value.as_str().map(String::from);
    jobs["items"].as_array().unwrap().iter().filter_map(|job| text(&job["id"]).zip(text(&job["verdict"]))).collect()
}

fn jobs_sent(cluster: &Cluster) -> Vec<String> {
    let deliveries = cluster.deliveries.lock();
    let alerts = deliveries.iter().flat_map(|payload| payload["alerts"].as_array().unwrap());
    let failures = alerts.filter(|alert| alert["status"] == "firing" && alert["labels"]["alertname"] == "JobFailed");
    let mut jobs = Vec::from_iter(failures.map(|alert| alert["labels"]["job_id"].as_str().unwrap().to_owned()));
    jobs.sort();
    jobs
}

#[tokio::test]
async fn a_job_that_a_cable_killed_is_reviewed_before_the_tasks_on_either_side_of_it() {
    let mut cluster = Cluster::of(8).await;
    let started = cluster.start_job("7", "n[5-6]").await;
    cluster.run(MINUTE).await;
    cluster.set_link(5, PortState::Down).await;
    report_tasks(&cluster, 0, 100).await;
    cluster.site.end_job("7", "n[5-6]", started, &retry_exceeded("n6", "n5")).await;
    report_tasks(&cluster, 100, 100).await;
    cluster.site.app.run_task("review urgent diagnoses").await.unwrap();
    assert_eq!(reviewed(&cluster.site).await, [("7".into(), "fabric".into())]);
    cluster.site.pass(0).await;
    assert_eq!(reviewed(&cluster.site).await.len(), 201);
}

#[tokio::test]
async fn a_review_in_a_batch_says_what_a_diagnosis_of_that_job_alone_says() {
    let mut cluster = Cluster::of(8).await;
    cluster.run(2 * MINUTE).await;
    cluster.set_link(2, PortState::Down).await;
    cluster.run(INTERVAL).await;
    report_tasks(&cluster, 0, 40).await;
    for task in (0..40).step_by(3) {
        let log = retry_exceeded(&format!("n{}", task % 4 + 1), "n8");
        cluster.site.ok("POST", &format!("/api/v1/jobs/{}/log", 1000 + task), log).await;
    }
    cluster.run(2 * MINUTE).await;
    let listed = cluster.site.get("/api/v1/jobs?limit=1000").await;
    let mut verdicts = std::collections::BTreeSet::new();
    for job in listed["items"].as_array().unwrap() {
        let alone = cluster.site.get(&format!("/api/v1/jobs/{}/diagnosis", job["id"].as_str().unwrap())).await;
        assert_eq!((&job["verdict"], &job["summary"]), (&alone["verdict"], &alone["summary"]), "{job}");
        verdicts.insert(job["verdict"].to_string());
    }
    assert!(verdicts.len() > 1, "{verdicts:?}");
}

#[tokio::test]
async fn a_failure_is_sent_once_wherever_its_server_was_killed_for_a_day() {
    let tasks = ["review urgent diagnoses", "evaluate alerts"];
    for done in 0..=tasks.len() {
        let mut cluster = Cluster::of(4).await;
        report_node_failure(&cluster.site, "7", "n1", cluster.now()).await;
        for task in &tasks[..done] {
            cluster.site.app.run_task(task).await.unwrap();
        }
        cluster.site.clock.set(cluster.now() + DAY);
        for length in [15 * SECOND, 11 * MINUTE] {
            cluster.site.restart().await;
            cluster.run(length).await;
            assert_eq!(jobs_sent(&cluster), ["7"], "after {done} tasks");
        }
    }
}

#[tokio::test]
async fn the_failures_of_an_outage_are_sent_after_it_and_older_ones_are_not() {
    let mut cluster = Cluster::of(12).await;
    let stopped = cluster.now();
    report_node_failure(&cluster.site, "stored", "n1", stopped).await;
    cluster.site.clock.set(stopped + 3 * HOUR);
    cluster.site.restart().await;
    report_node_failure(&cluster.site, "spooled", "n5", stopped + HOUR).await;
    report_node_failure(&cluster.site, "old", "n9", stopped - HOUR).await;
    let run = json!({"nodes": "n10", "started": stopped, "ended": stopped + 2 * HOUR, "state": "node_fail"});
    let imported = json!([{"cluster": "", "id": "imported", "run": run}]);
    cluster.site.ok("POST", fabricwatch_core::backfill::JOBS_PATH, imported.to_string()).await;
    cluster.run(MINUTE).await;
    assert_eq!(jobs_sent(&cluster), ["spooled", "stored"]);
    cluster.run(20 * MINUTE).await;
    report_node_failure(&cluster.site, "entered", "n11", stopped + HOUR).await;
    cluster.run(MINUTE).await;
    assert_eq!(jobs_sent(&cluster), ["spooled", "stored"], "the agents have long caught up");
}

#[tokio::test]
async fn servers_share_the_reviews_without_a_lease() {
    let cluster = Cluster::of(4).await;
    let other = cluster.site.other_server().await;
    report_tasks(&cluster, 0, 200).await;
    let review = async |server: &Arc<Instance>| server.run_task("review diagnoses").await.unwrap();
    tokio::join!(review(&cluster.site.app), review(&other));
    assert_eq!(reviewed(&cluster.site).await.len(), 200);
}
