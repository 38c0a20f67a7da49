//! How jobs ended: requeues, and the states that are no success.

use fabricwatch_core::model::{HOUR, JobUpdate, MINUTE, Outcome};
use serde_json::{Value, json};

use crate::site::*;

#[tokio::test]
async fn the_lists_filters_agree_with_each_jobs_outcome() {
    let (site, mut runs) = (Site::new().await, Vec::new());
    let states = Outcome::STATES.map(|(state, _)| state).into_iter().chain(["completed", "unknown", "TIMEOUT"]);
    for state in states.map(Some).chain([None]) {
        for (exit_code, ended) in [(None, None), (None, Some(NOW)), (Some(0), Some(NOW)), (Some(143), Some(NOW))] {
            let job =
                json!({"nodes": "n1", "started": NOW - HOUR, "ended": ended, "exit_code": exit_code, "state": state});
            let reply = site.send("PUT", &format!("/api/v1/jobs/{}", runs.len()), &[ADMIN], job.to_string()).await;
            runs.push(serde_json::from_str::<JobUpdate>(&reply.text).unwrap());
        }
    }
    for (filter, outcomes) in [
        ("running", &[Outcome::Running][..]),
        ("completed", &[Outcome::Succeeded]),
        ("cancelled", &[Outcome::Cancelled]),
        ("preempted", &[Outcome::Preempted]),
        ("requeued", &[Outcome::Requeued]),
        ("failed", &[Outcome::Failed, Outcome::TimedOut, Outcome::NodeFailed, Outcome::OutOfMemory]),
    ] {
        let reply = site.get(&format!("/api/v1/jobs?state={filter}&limit=1000"), &[READER]).await;
        let listing: Value = serde_json::from_str(&reply.text).unwrap();
        let ids = listing["items"].as_array().unwrap().iter().map(|job| job["id"].as_str().unwrap().parse().unwrap());
        let mut ids: Vec<usize> = ids.collect();
        ids.sort_unstable();
        assert_eq!(
            ids,
            Vec::from_iter((0..runs.len()).filter(|id| outcomes.contains(&runs[*id].outcome()))),
            "{filter}"
        );
    }
}

#[tokio::test]
async fn a_job_that_was_cut_short_is_never_shown_as_a_success() {
    let site = Site::new().await;
    for (state, exit_code, word) in [
        ("cancelled", 0, "cancelled"),
        ("preempted", 0, "preempted"),
        ("requeued", 0, "requeued"),
        ("timeout", 0, "timeout"),
        ("failed", 0, "failed"),
        ("completed", 3, "exit 3"),
    ] {
        let job = json!({"nodes": "n1", "started": NOW - HOUR, "ended": NOW, "exit_code": exit_code, "state": state});
        site.write("PUT", &format!("/api/v1/jobs/{state}"), job.to_string()).await;
        let page = site.get(&format!("/jobs/{state}"), &[READER]).await.text;
        assert!(page.contains(&format!("State: {word}\n")), "{state}");
        assert!(!page.contains("verdict no_fault_found") && !page.contains("succeeded"), "{state}");
    }
    let list = site.get("/jobs", &[READER]).await.text;
    assert!(!list.contains("badge no_fault_found") && !list.contains("succeeded"));
}

#[tokio::test]
async fn a_requeued_job_leads_with_what_ended_its_earlier_attempts() {
    let site = Site::at("https://head/watch").await;
    for (user, minutes, state) in
        [("bob", 90, "timeout"), ("ana", 60, "node_fail"), ("ana", 40, "preempted"), ("ana", 20, "completed")]
    {
        let started = NOW - minutes * MINUTE;
        let job = json!({"name": "solver", "user": user, "nodes": "n1", "started": started,
            "ended": started + MINUTE, "state": state});
        site.write("PUT", "/api/v1/jobs/7", job.to_string()).await;
    }
    let is_in_order =
        |text: &str, parts: &[&str]| parts.iter().try_fold(text, |rest, part| Some(rest.split_once(part)?.1)).is_some();
    let ticket = site.get("/jobs/7/ticket", &[READER]).await.text;
    let link = "https://head/watch/jobs/7?attempt=2";
    let parts = ["Attempt 2: node fail", "Node: ", link, "Attempt 3: preempted", "Attempt 4: completed\nVerdict: "];
    assert!(is_in_order(&ticket, &parts), "{ticket}");
    assert!(!ticket.contains("Attempt 1"), "an id that another user had is another job");

    let page = site.get("/jobs/7", &[READER]).await.text;
    let parts =
        ["/watch/jobs/7?attempt=2", "badge node", "node fail", "lost one of its hosts", "preempted", "panel verdict"];
    assert!(is_in_order(&page, &parts), "{page}");
    assert!(!site.get("/jobs/7?attempt=2", &[READER]).await.text.contains("earlier attempt"));
}
