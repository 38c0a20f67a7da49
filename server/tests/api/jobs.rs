use fabricwatch_core::model::{DAY, MINUTE};
use serde_json::json;

use crate::site::{INTERVAL, START, Site, retry_exceeded};

#[tokio::test]
async fn late_evidence_changes_the_verdict_and_it_holds_days_later() {
    let mut site = Site::new().await;
    let mut peer = site.agent("n2").await;
    let delayed = peer.read(site.clock.now() + INTERVAL, &[("link_downed", 1)]);
    site.pass(2 * INTERVAL).await;
    site.end_job("7", "n[1-2]", START, &retry_exceeded("n1", "n2")).await;
    site.pass(10 * MINUTE).await;
    assert_eq!(site.get("/api/v1/jobs?verdict=inconclusive").await["total"], 1);
    site.upload(&peer, &[delayed]).await;
    assert_eq!(site.get("/api/v1/jobs?verdict=fabric").await["total"], 1);
    site.pass(9 * DAY).await;
    site.restart().await;
    let suspect = &site.get("/api/v1/jobs/7/diagnosis").await["suspects"][0];
    assert_eq!(*suspect, json!({"kind": "link", "ends": [{"node": "n2", "device": "mlx5_0", "port": 1}]}));
}

#[tokio::test]
async fn another_start_is_another_attempt_with_a_log_of_its_own() {
    let site = Site::new().await;
    site.end_job("7", "n[1-2]", START - MINUTE, &retry_exceeded("n1", "n2")).await;
    site.end_job("7", "n[1-2]", START, "all is well\n").await;
    assert_eq!(site.get("/api/v1/jobs/7").await["attempt"], 2);
    assert_eq!(site.get("/api/v1/jobs/7/diagnosis").await["errors"], json!([]));
    assert_eq!(site.get("/api/v1/jobs/7/diagnosis?attempt=1").await["errors"][0]["wc_status"], 12);
}

#[tokio::test]
async fn a_line_that_is_cut_repeated_and_out_of_order_counts_once() {
    let site = Site::new().await;
    site.end_job("7", "n[1-2]", START, "").await;
    let line = retry_exceeded("n1", "n2");
    for part in [90..line.len(), 0..100, 0..line.len()] {
        site.ok("POST", &format!("/api/v1/jobs/7/log?source=out&offset={}", part.start), line[part].to_owned()).await;
    }
    let errors = site.get("/api/v1/jobs/7/diagnosis").await["errors"].clone();
    assert_eq!((errors.as_array().unwrap().len(), &errors[0]["peer_host"]), (1, &json!("n2")));
}

#[tokio::test]
async fn a_job_that_floods_past_its_room_keeps_its_first_errors_and_its_last() {
    let site = Site::new().await;
    site.end_job("7", "n[1-2]", START, &retry_exceeded("first", "n2")).await;
    // Long lines fill the room with few errors, which are slow to read in a test.
    let flood = (retry_exceeded("n1", "n2") + &format!("{}\n", ".".repeat(4000)).repeat(6)).repeat(150);
    for _ in 0..5 {
        site.ok("POST", "/api/v1/jobs/7/log", flood.clone()).await;
    }
    site.ok("POST", "/api/v1/jobs/7/log", retry_exceeded("last", "n2")).await;
    let diagnosis = site.get("/api/v1/jobs/7/diagnosis").await;
    let errors = diagnosis["errors"].as_array().unwrap();
    let last = errors.last().unwrap();
    assert_eq!([&errors[0]["host"], &last["host"]], ["first", "last"]);
    assert_eq!(last["line"], 5 * 150 * 7 + 2);
    assert!(errors.len() < 600 && diagnosis["missing"].to_string().contains("were dropped"), "{}", errors.len());
}

#[tokio::test]
async fn a_new_failure_reviews_the_earlier_ones_that_it_bears_on() {
    let site = Site::new().await;
    let refused_at_n9 = async |id: u32| {
        let (host, now) = (format!("n{id}"), site.clock.now());
        let job = json!({
            "name": format!("program{id}"), "user": format!("user{id}"), "nodes": format!("{host},n9"),
            "started": now - MINUTE, "ended": now, "exit_code": 1,
        });
        let log = retry_exceeded(&host, "n9")
            .replace("RETRY EXCEEDED ERROR status number 12", "INVALID REQUEST ERROR status number 9");
        site.ok("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
        site.ok("POST", &format!("/api/v1/jobs/{id}/log"), log).await;
        site.pass(2 * MINUTE).await;
    };
    refused_at_n9(1).await;
    // The first job's next review of its own is then four hours off.
    site.pass(120 * MINUTE).await;
    assert_eq!(site.get("/api/v1/jobs?verdict=application").await["total"], 1);
    for id in 2..=5 {
        refused_at_n9(id).await;
    }
    assert_eq!(site.get("/api/v1/jobs/1/diagnosis").await["verdict"], "node");
    assert_eq!(site.get("/api/v1/jobs?verdict=node").await["total"], 5);
}

#[tokio::test]
async fn reports_that_arrive_together_each_get_their_own_job() {
    let site = Site::new().await;
    let report = async |number: i64| {
        // Each job is reported twice, with two starts.
        let (id, started) = (number % 40, START - MINUTE * (number / 40));
        let run = json!({"nodes": format!("n{id}"), "started": started, "array_task": format!("0_{id}")});
        let job = site.ok("PUT", &format!("/api/v1/jobs/{id}"), run.to_string()).await;
        assert_eq!([&job["id"], &job["started"]], [&json!(id.to_string()), &json!(started)]);
    };
    futures_util::future::join_all((0..80).map(report)).await;
    assert_eq!(site.get("/api/v1/jobs?limit=1").await["total"], 80);
    assert_eq!(site.get("/api/v1/jobs/17?attempt=2").await["started"], json!(START));
}
