//! The cable worklist, and the pages of links, hosts and switches.

use axum::http::StatusCode;
use fabricwatch_core::model::{HOUR, HostInfo, MINUTE, Millis, PortState, Time};
use serde_json::{Value, json};

use crate::site::{Agent, Site, request_by, retry_exceeded};

const TRAFFIC: (&str, u64) = ("port_xmit_data", 1 << 30);
const REPLACEMENT: &str = "/api/v1/cables/n1%20mlx5_0:1/replacement";

/// Hosts n1 and n2 on one switch.
async fn pair() -> (Site, [Agent; 2]) {
    let site = Site::new().await;
    let agents = [site.agent("n1").await, site.agent("n2").await];
    site.ok("POST", "/api/v1/topology", "host,device,switch,port\nn1,mlx5_0,tor1,1\nn2,mlx5_0,tor1,2\n").await;
    (site, agents)
}

/// In each minute, these counters rise at every agent's port.
async fn run(site: &Site, agents: &mut [Agent], minutes: Millis, rises: &[(&str, u64)]) {
    let start = site.clock.now();
    site.clock.set(start + minutes * MINUTE);
    for agent in agents {
        let batches: Vec<_> = (1..=minutes).map(|minute| agent.read(start + minute * MINUTE, rises)).collect();
        site.upload(agent, &batches).await;
    }
}

async fn cables(site: &Site) -> Vec<Value> {
    site.get("/api/v1/cables").await["items"].as_array().unwrap().clone()
}

async fn text(site: &Site, path: &str) -> String {
    site.get(path).await.as_str().unwrap().into()
}

async fn state(site: &Site) -> Value {
    cables(site).await[0]["replaced"]["state"].clone()
}

#[tokio::test]
async fn tied_suspects_share_a_jobs_hours_and_a_ruling_takes_them_back() {
    let (site, mut agents) = pair().await;
    assert_eq!(cables(&site).await.len(), 0);
    let started: Time = site.clock.now();
    run(&site, &mut agents, 119, &[TRAFFIC]).await;
    run(&site, &mut agents, 1, &[TRAFFIC, ("symbol_error", 5000)]).await;
    site.end_job("7", "n[1-2]", started, &retry_exceeded("n1", "n2")).await;
    let lost = async || cables(&site).await.iter().map(|cable| cable["lost"]["job_hours"].clone()).collect::<Vec<_>>();
    assert_eq!(lost().await, [1.0, 1.0]);
    let first = &cables(&site).await[0];
    assert_eq!((&first["errors"], &first["first_seen"]), (&json!([5000, null]), &json!(started + 2 * HOUR)));
    site.ok("PUT", "/api/v1/jobs/7/ruling", json!({"verdict": "application", "note": "a bug"}).to_string()).await;
    assert_eq!(lost().await, [0.0, 0.0]);
}

#[tokio::test]
async fn the_link_with_more_errors_comes_first_and_shows_its_trend() {
    let (site, mut agents) = pair().await;
    let start = site.clock.now();
    for (agent, [earlier, later]) in agents.iter_mut().zip([[2, 0], [10, 100]]) {
        site.clock.set(start);
        run(&site, std::slice::from_mut(agent), 60, &[("symbol_error", earlier)]).await;
        run(&site, std::slice::from_mut(agent), 70, &[("symbol_error", later)]).await;
    }
    let brief = |cable: &Value| json!([cable["ends"][0]["node"], cable["errors"][0], cable["trend"]]);
    let listed: Vec<_> = cables(&site).await.iter().map(brief).collect();
    assert_eq!(listed, [json!(["n2", 7600, "rising"]), json!(["n1", 120, "quiet"])]);
}

#[tokio::test]
async fn a_new_cable_is_clean_only_after_two_hours_under_traffic() {
    let (site, mut agents) = pair().await;
    let n1 = &mut agents[..1];
    site.ok("POST", REPLACEMENT, r#"{"note": "kinked"}"#).await;
    run(&site, n1, 5, &[("symbol_error", 900)]).await;
    n1[0].info.state = PortState::Down;
    run(&site, n1, 20, &[]).await;
    n1[0].info.state = PortState::Active;
    run(&site, n1, 1, &[("link_downed", 1), ("symbol_error", 40)]).await;
    run(&site, n1, 180, &[("port_xmit_data", 72)]).await;
    assert_eq!(state(&site).await, "not_enough_traffic");
    run(&site, n1, 110, &[TRAFFIC]).await;
    assert_eq!(state(&site).await, "not_enough_traffic");
    site.pass(MINUTE).await;
    assert_eq!(state(&site).await, "unobserved");
    run(&site, n1, 15, &[TRAFFIC]).await;
    assert_eq!(state(&site).await, "clean");
    assert_eq!(cables(&site).await[0]["trend"], "quiet");
    run(&site, n1, 1, &[("symbol_error", 3)]).await;
    assert_eq!(state(&site).await, "errors_again");
    assert_eq!(site.send(request_by("read", "DELETE", REPLACEMENT), "").await.0, StatusCode::FORBIDDEN);
    assert_eq!(site.ok("DELETE", REPLACEMENT, "").await["note"], "kinked");
    assert_eq!(cables(&site).await[0]["replaced"], Value::Null);
}

#[tokio::test]
async fn a_saturated_counter_clears_no_cable_and_comes_with_its_command() {
    let (site, mut agents) = pair().await;
    agents[0].info.lid = Some(9);
    run(&site, &mut agents[..1], 1, &[("link_downed", 255)]).await;
    site.ok("POST", REPLACEMENT, "").await;
    run(&site, &mut agents[..1], 130, &[TRAFFIC]).await;
    assert_eq!(state(&site).await, "unobserved");
    assert!(text(&site, "/hosts/N1.example.org").await.contains("perfquery -R -C mlx5_0 -P 1 9 1 0x4"));
}

#[tokio::test]
async fn labels_go_round_a_spreadsheet_as_text_and_a_swap_retires_the_serial() {
    let (site, mut agents) = pair().await;
    run(&site, &mut agents[..1], 1, &[("symbol_error", 7)]).await;
    let list = "\u{feff}Hall B\r\n\r\nSwitch;Port;Label;Serial No\r\nTOR1;1;=1+1;MT123\r\n;;;\r\ntor9;1;x;y\r\n";
    let imported = site.ok("POST", "/api/v1/cable-labels", list).await;
    assert_eq!(
        imported,
        json!({"cables": 1, "outdated_serials": 0, "unknown_rows": 1, "unknown_examples": ["tor9 1"]})
    );
    let sheet = text(&site, "/cables.csv").await;
    assert!(sheet.contains(r#""'=1+1","MT123","n1 mlx5_0:1","tor1 port 1",0.00"#), "{sheet}");
    site.ok("POST", REPLACEMENT, "").await;
    site.pass(MINUTE).await;
    site.ok("POST", "/api/v1/cable-labels", sheet).await;
    let cable = &cables(&site).await[0];
    assert_eq!((&cable["label"], &cable["serial"]), (&json!("=1+1"), &Value::Null));
}

#[tokio::test]
async fn each_part_has_a_page_with_its_charts_events_and_jobs() {
    let (site, mut agents) = pair().await;
    let started = site.clock.now();
    run(&site, &mut agents[..1], 30, &[("port_xmit_data", 1_875_000_000), ("symbol_error", 10)]).await;
    site.end_job("7", "n1", started, "").await;
    site.end_job("8", "elsewhere", started, "").await;
    let link = format!("/links/{}", cables(&site).await[0]["id"].as_str().unwrap());
    for path in [&link, "/hosts/n1", "/switches/tor1"] {
        let page = text(&site, &format!("{path}?range=1h")).await;
        assert!(
            page.contains("symbol_error rose by 300") && page.contains("/jobs/7") && !page.contains("/jobs/8"),
            "{path}"
        );
        let is_charted = page.contains("peak 1 Gb/s") && page.contains("total 300") && page.contains("not measured");
        assert_eq!(is_charted, !path.starts_with("/switches"), "{path}");
    }
    assert!(text(&site, "/cables?layer=traffic").await.contains("tor1 port 1"));
    assert_eq!(site.send(request_by("read", "GET", "/cables?layer=heat"), "").await.0, StatusCode::BAD_REQUEST);
    for path in ["/links/00", "/hosts/n9", "/switches/tor9"] {
        assert_eq!(site.send(request_by("read", "GET", path), "").await.0, StatusCode::NOT_FOUND);
    }
}

#[tokio::test]
async fn the_form_marks_a_cable_for_an_admin_alone() {
    let (site, _) = pair().await;
    let post =
        |role| site.send(request_by(role, "POST", "/cables/tor1%20port%201/replacement"), "note=%3Cb%3Enew&serial=S2");
    assert_eq!((post("read").await.0, post("admin").await.0), (StatusCode::FORBIDDEN, StatusCode::SEE_OTHER));
    let page = site.send(request_by("read", "GET", "/cables"), "").await.1;
    let page = page.as_str().unwrap();
    assert!(page.contains("S/N S2") && page.contains("&#60;b&#62;new") && !page.contains("/replacement"), "{page}");
}

#[tokio::test]
async fn a_restart_puts_no_cable_on_the_list() {
    let (site, mut agents) = pair().await;
    let mut batches = Vec::new();
    for (minute, boot, rises) in [(1, "a", &[][..]), (4, "b", &[("link_downed", 1)])] {
        let mut batch = agents[0].read(site.clock.now() + minute * MINUTE, rises);
        batch.host = Some(HostInfo { boot_id: Some(boot.into()), interval_ms: MINUTE, ..HostInfo::default() });
        batch.since = batch.since.filter(|_| boot == "a");
        batches.push(batch);
    }
    site.pass(4 * MINUTE).await;
    site.upload(&agents[0], &batches).await;
    run(&site, &mut agents[1..], 1, &[("link_downed", 1)]).await;
    assert_eq!(cables(&site).await.iter().map(|cable| cable["ends"][0]["node"].clone()).collect::<Vec<_>>(), ["n2"]);
}
