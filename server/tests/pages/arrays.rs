//! Job arrays: their tasks' names, and the array's own page.

use fabricwatch_core::model::{HOUR, MINUTE};
use serde_json::{Value, json};

use crate::site::*;

/// Slurm gives the array's own id to its last task.
const LAST: u64 = 9;

async fn put_task(site: &Site, index: u64, changes: Value) {
    let mut job = json!({"name": "sweep", "user": "ana", "nodes": format!("n{index}"), "started": NOW - HOUR,
        "ended": NOW - 30 * MINUTE, "exit_code": 0, "state": "completed", "array_task": format!("5100_{index}")});
    job.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let id = if index == LAST { 5100 } else { 5101 + index };
    site.write("PUT", &format!("/api/v1/jobs/{id}?cluster=east"), job.to_string()).await;
}

/// Tasks 2, 3 and 6 misuse a queue, 4 runs out of time, 5 is cancelled, and 7 succeeds at its second attempt.
async fn site_with_array() -> Site {
    let site = Site::new().await;
    for index in [0, 1, 8, LAST] {
        put_task(&site, index, json!({})).await;
    }
    for index in [2, 3, 6] {
        put_task(&site, index, json!({"state": "failed", "exit_code": 1})).await;
        let log = format!(
            "[[1,1],{index}][btl_openib_component.c:3492:handle_wc] from n{index} to: n{index} error polling LP CQ with \
             status REMOTE ACCESS ERROR status number 10 for wr_id 1 opcode 1  vendor error 136 qp_idx 0\n"
        );
        site.write("POST", &format!("/api/v1/jobs/5100_{index}/log"), log).await;
    }
    put_task(&site, 4, json!({"state": "timeout"})).await;
    put_task(&site, 5, json!({"state": "cancelled"})).await;
    put_task(&site, 7, json!({"state": "node_fail", "exit_code": null})).await;
    put_task(&site, 7, json!({"started": NOW - 20 * MINUTE, "ended": NOW})).await;
    let neighbour = json!({"nodes": "n1", "started": NOW, "array_task": "51000_2"});
    site.write("PUT", "/api/v1/jobs/51003?cluster=east", neighbour.to_string()).await;
    site
}

async fn api(site: &Site, path: &str) -> Value {
    serde_json::from_str(&site.get(&format!("/api/v1/{path}"), &[READER]).await.text).unwrap()
}

async fn listed(site: &Site, path: &str) -> Vec<String> {
    let page = site.get(path, &[READER]).await.text;
    let label = |row: &str| row.split("<b>").nth(1).unwrap().split('<').next().unwrap().to_owned();
    page.split("<td class=\"job\">").skip(1).map(label).collect()
}

#[tokio::test]
async fn a_task_is_shown_and_found_by_its_label() {
    let site = site_with_array().await;
    for path in ["/jobs/5100_2", "/jobs/5103"] {
        let page = site.get(path, &[READER]).await.text;
        assert!(page.contains("<title>Job 5100_2") && page.contains("<h1>Job 5100_2"), "{path}");
        assert!(page.contains("href=\"/arrays/5100?cluster=east\""));
        assert!(site.get(&format!("{path}/ticket"), &[READER]).await.text.starts_with("Job: 5100_2\nRaw id: 5103\n"));
    }
    for text in ["5100_2", "5103", "slurm-5100_2.out", "5100_2.batch"] {
        let reply = site.get(&format!("/search?q={text}"), &[READER]).await;
        assert!(reply.header("location").starts_with("/jobs/5100_2?"), "{text}");
    }
    assert_eq!(listed(&site, "/jobs?array=5100&verdict=application").await, ["5100_6", "5100_3", "5100_2"]);
    assert_eq!(api(&site, "jobs?array=5100").await["total"], 11);
    let job = api(&site, "jobs/5100_2").await;
    assert_eq!([&job["id"], &job["array_task"]], ["5103", "5100_2"]);
}

#[tokio::test]
async fn the_arrays_id_means_the_array_to_people_and_its_last_task_to_programs() {
    let site = site_with_array().await;
    for text in ["5100", "5100_%5B3-9%5D"] {
        assert_eq!(
            site.get(&format!("/search?q={text}"), &[READER]).await.header("location"),
            "/arrays/5100?cluster=east"
        );
    }
    assert!(site.get("/jobs/5100", &[READER]).await.text.contains("<h1>Array 5100"));
    assert!(site.get("/jobs/5100?attempt=1", &[READER]).await.text.contains("<h1>Job 5100_9"));
    assert_eq!(api(&site, "jobs/5100").await["array_task"], "5100_9");

    let plain = json!({"nodes": "m1", "started": NOW});
    site.write("PUT", "/api/v1/jobs/5100?cluster=west", plain.to_string()).await;
    assert!(site.get("/jobs/5100", &[READER]).await.text.contains("<h1>Job 5100 "));
    assert!(site.get("/jobs/5100?cluster=east", &[READER]).await.text.contains("<h1>Array 5100"));
    let found = site.get("/search?q=5100", &[READER]).await.text;
    assert!(found.contains("/arrays/5100?cluster=east") && found.contains("/jobs/5100?cluster=west"));
}

#[tokio::test]
async fn an_array_groups_the_tasks_that_did_not_succeed_by_cause() {
    let site = site_with_array().await;
    let array = api(&site, "arrays/5100").await;
    assert_eq!(array["outcomes"], json!({"succeeded": 5, "failed": 3, "timed_out": 1, "cancelled": 1}));
    assert_eq!([&array["tasks"], &array["requeued"]], [10, 1]);
    let causes = array["causes"]["items"].as_array().unwrap();
    assert_eq!(Vec::from_iter(causes.iter().map(|cause| &cause["indexes"])), ["2-3,6", "4", "5"]);
    assert_eq!(causes[0]["verdict"], "application");

    for (query, indexes) in
        [("", "23456"), ("like=3", "236"), ("tasks=rerun", "7"), ("tasks=succeeded&page=9", "01789")]
    {
        let expected = Vec::from_iter(indexes.chars().map(|index| format!("5100_{index}")));
        assert_eq!(listed(&site, &format!("/arrays/5100?{query}")).await, expected, "{query}");
    }
    site.write("PUT", "/api/v1/jobs/5100_3/ruling", json!({"verdict": "node", "note": "<i>DIMM"}).to_string()).await;
    let page = site.get("/arrays/5100", &[READER]).await.text;
    assert!(page.contains("5100_[2,6]") && page.contains("DIMM") && !page.contains("<i>DIMM"));
    for (path, status) in [
        ("/arrays/510", 404),
        ("/arrays/5100?cluster=west", 404),
        ("/arrays/5100?like=77", 404),
        ("/arrays/5100?tasks=lost", 400),
        ("/api/v1/arrays/5100_2", 400),
        ("/api/v1/jobs?array=five", 400),
    ] {
        assert_eq!(site.get(path, &[READER]).await.status, status, "{path}");
    }
}

#[tokio::test]
async fn an_array_is_found_before_its_last_task_starts_and_by_ids_alone() {
    let site = Site::new().await;
    site.add_job("77_1", "sweep", NOW, 2).await;
    assert_eq!(listed(&site, "/jobs/77").await, ["77_1"]);
}
