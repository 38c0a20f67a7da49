//! Drains and orders about jobs, with the test in the fence service's place.

use fabricwatch_core::model::{MINUTE, PortState, SECOND};
use serde_json::{Value, json};

use crate::site::{Agent, START, Site, request_by, retry_exceeded};

async fn site_in(settings: &str) -> (Site, Vec<Agent>) {
    let site = Site::new().await;
    site.configure(&format!("[fence]\nafter = '10s'\n{settings}")).unwrap();
    let agents = vec![site.agent("n1").await, site.agent("n2").await];
    (site, agents)
}

async fn rounds(site: &Site, agents: &mut [Agent], count: usize) {
    for _ in 0..count {
        for agent in &mut *agents {
            site.report(agent, &[]).await;
        }
    }
}

async fn pull_cable(site: &Site, agents: &mut [Agent]) {
    agents[0].info.state = PortState::Down;
    site.report(&mut agents[0], &[("link_downed", 1)]).await;
}

async fn ask(site: &Site, results: Value) -> Value {
    let body = json!({"cluster": "lab", "drains": results}).to_string();
    site.send(request_by("fence", "POST", "/api/v1/fence/orders"), body).await.1
}

async fn states(site: &Site) -> Vec<String> {
    let drains = site.get("/api/v1/drains").await;
    drains["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["host"].as_str().unwrap(), it["state"].as_str().unwrap()))
        .collect()
}

#[tokio::test]
async fn a_link_that_stays_down_is_ordered_once_across_a_restart_and_an_admins_resume_stands() {
    let (mut site, mut agents) = site_in("mode = 'on'").await;
    pull_cable(&site, &mut agents).await;
    rounds(&site, &mut agents, 3).await;
    let order = &ask(&site, json!([])).await["drains"][0];
    assert!(order["reason"].as_str().unwrap().starts_with("fabricwatch incident 1: Link n1"), "{order}");
    site.restart().await;
    site.configure_also("");
    assert_eq!(ask(&site, json!([])).await["drains"], json!([]), "the first service has it");
    ask(&site, json!([{"id": 1, "was": "ordered", "state": "drained", "note": ""}])).await;
    assert_eq!(states(&site).await, ["n1 drained"]);
    site.ok("DELETE", "/api/v1/drains/1", "").await;
    ask(&site, json!([{"id": 1, "was": "drained", "state": "drained", "note": ""}])).await;
    assert_eq!(ask(&site, json!([])).await["drains"][0]["state"], "resuming", "a late result does not undo it");
    ask(&site, json!([{"id": 1, "was": "resuming", "state": "resumed", "note": ""}])).await;
    rounds(&site, &mut agents, 3).await;
    assert_eq!(states(&site).await, ["n1 resumed"]);
    let log = site.get("/api/v1/audit-log").await;
    let actions =
        Vec::from_iter(log["items"].as_array().unwrap().iter().rev().map(|entry| entry["action"].as_str().unwrap()));
    assert_eq!(actions, ["drain ordered", "drain drained", "end a drain", "drain resumed"]);
}

#[tokio::test]
async fn only_the_mode_on_orders_a_drain_by_itself() {
    for (settings, expected, approval) in
        [("", &[][..], 409), ("mode = 'dry_run'", &["n1 would_drain"], 409), ("mode = 'approve'", &["n1 held"], 200)]
    {
        let (site, mut agents) = site_in(settings).await;
        pull_cable(&site, &mut agents).await;
        rounds(&site, &mut agents, 3).await;
        assert_eq!(states(&site).await, expected);
        assert_eq!(ask(&site, json!([])).await["drains"], json!([]));
        assert_eq!(site.page("/drains").await.contains("<b>n1</b>"), !expected.is_empty());
        let wrong = json!({"hosts": "n2", "incident": 1}).to_string();
        assert!(site.send(request_by("admin", "POST", "/api/v1/drains"), wrong).await.0.is_client_error());
        let body = json!({"hosts": "n1"}).to_string();
        assert_eq!(site.send(request_by("admin", "POST", "/api/v1/drains"), body).await.0, approval);
        assert_eq!(states(&site).await == ["n1 ordered"], approval == 200);
    }
}

#[tokio::test]
async fn a_forged_log_or_one_short_outage_drains_and_requeues_nothing() {
    let (site, mut agents) = site_in("mode = 'on'\nrequeue = true").await;
    let forged = retry_exceeded("n1", "n2").repeat(50)
        + "n2 kernel: NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n";
    site.end_job("1", "n[1-2]", START, &forged).await;
    rounds(&site, &mut agents, 14).await;
    pull_cable(&site, &mut agents).await;
    agents[0].info.state = PortState::Active;
    site.report(&mut agents[0], &[]).await;
    rounds(&site, &mut agents, 4).await;
    assert!(site.get("/api/v1/incidents").await.to_string().contains("LinkDown"));
    assert_eq!((states(&site).await, ask(&site, json!([])).await), (vec![], json!({"drains": [], "jobs": []})));
}

#[tokio::test]
async fn a_job_that_a_link_killed_gets_one_comment_and_one_requeue() {
    let (site, mut agents) = site_in("mode = 'approve'\nrequeue = true\nadmin_comment = true").await;
    pull_cable(&site, &mut agents).await;
    site.end_job("1", "n[1-2]", START, &retry_exceeded("n2", "n1")).await;
    rounds(&site, &mut agents, 3).await;
    site.pass(SECOND).await;
    let jobs = &ask(&site, json!([])).await["jobs"];
    assert!(jobs[0]["comment"].as_str().unwrap().starts_with("fabric ("), "{jobs}");
    assert_eq!(jobs[1]["requeue_without"], json!(["n1"]));
    site.pass(MINUTE).await;
    assert_eq!(ask(&site, json!([])).await["jobs"], json!([]));
}
