//! What admins have recorded outlives imports, reports and reused ids.

use fabricwatch_core::model::{DAY, HOUR, MINUTE, PortState};
use serde_json::{Value, json};

use crate::alerts::site_with_receiver;
use crate::site::{Site, request_by};

const REPLACEMENT: &str = "/api/v1/cables/n1%20mlx5_0:1/replacement";

async fn cable(site: &Site) -> Value {
    site.get("/api/v1/cables").await["items"][0].clone()
}

#[tokio::test]
async fn an_import_that_reveals_the_far_end_keeps_the_label_the_mark_and_the_incident() {
    let (site, deliveries) = site_with_receiver(0).await;
    let mut agent = site.agent("n1").await;
    site.report(&mut agent, &[("symbol_error", 500)]).await;
    site.ok("POST", "/api/v1/cable-labels", "link,label,serial\nn1 mlx5_0:1,R12,OLD\n").await;
    site.pass(1000).await;
    site.ok("POST", REPLACEMENT, json!({"serial": "NEW"}).to_string()).await;
    let old_id = cable(&site).await["id"].clone();
    site.ok("POST", "/api/v1/topology", "host,device,switch,port\nn1,mlx5_0,tor1,1\n").await;
    site.report(&mut agent, &[("symbol_error", 500)]).await;
    let now = cable(&site).await;
    assert_ne!(now["id"], old_id);
    assert_eq!((&now["label"], &now["serial"], now["replaced"].is_object()), (&json!("R12"), &json!("NEW"), true));
    assert_eq!(site.get("/api/v1/incidents").await["total"], 1);
    assert_eq!(deliveries.lock().len(), 1);
    assert!(site.page(&format!("/links/{}", old_id.as_str().unwrap())).await.contains("tor1"));
    site.ok("DELETE", REPLACEMENT, "").await;
    assert_eq!(cable(&site).await["serial"], "OLD");
    site.ok("DELETE", "/api/v1/cables/tor1%20port%201/label", "").await;
    assert_eq!(cable(&site).await["label"], Value::Null);
}

#[tokio::test]
async fn an_old_sheet_restores_no_serial_and_an_unclosed_quote_stores_nothing() {
    let site = Site::new().await;
    let mut agent = site.agent("n1").await;
    site.ok("POST", REPLACEMENT, json!({"serial": "FIRST"}).to_string()).await;
    let exported = site.page("/cables.csv").await;
    site.report(&mut agent, &[]).await;
    site.ok("POST", REPLACEMENT, json!({"serial": "SECOND"}).to_string()).await;
    site.report(&mut agent, &[]).await;
    for sheet in [exported, "link,serial\nn1 mlx5_0:1,first\n".into()] {
        assert_eq!(site.ok("POST", "/api/v1/cable-labels", sheet).await["outdated_serials"], 1);
    }
    let sheet = "link,label\r\nn1 mlx5_0:1,\"R12\r\nn2 mlx5_0:1,R13\r\n";
    let (status, answer) = site.send(request_by("admin", "POST", "/api/v1/cable-labels"), sheet).await;
    assert!(status == 400 && answer["error"].as_str().unwrap().contains("line 2"), "{answer}");
    let cable = cable(&site).await;
    assert_eq!((&cable["serial"], &cable["label"]), (&json!("SECOND"), &Value::Null));
}

#[tokio::test]
async fn a_spreadsheets_changes_to_numbers_spoil_no_label() {
    let site = Site::new().await;
    site.report(&mut site.agent("n1").await, &[("symbol_error", 500)]).await;
    site.ok("POST", "/api/v1/topology", "host,device,switch,port\nn1,mlx5_0,tor1,swp2\n").await;
    for label in ["0042", "42"] {
        site.ok("POST", "/api/v1/cable-labels", format!("switch;port;label\ntor1;2;{label}\n")).await;
    }
    let (status, answer) =
        site.send(request_by("admin", "POST", "/api/v1/cable-labels"), "end,serial\ntor1 swp2,1.23457E+14\n").await;
    assert!(status == 400 && answer["error"].as_str().unwrap().contains("rounded"), "{answer}");
    assert_eq!(cable(&site).await["label"], "0042");
}

#[tokio::test]
async fn a_new_cables_errors_stand_when_it_then_goes_down() {
    let site = Site::new().await;
    let mut agent = site.agent("n1").await;
    site.ok("POST", REPLACEMENT, "").await;
    site.pass(3 * MINUTE).await;
    site.report(&mut agent, &[]).await;
    site.report(&mut agent, &[("symbol_error", 500)]).await;
    for state in [PortState::Active, PortState::Down, PortState::Active] {
        agent.info.state = state;
        site.report(&mut agent, &[]).await;
        assert_eq!(cable(&site).await["replaced"]["state"], "errors_again", "{state:?}");
    }
}

#[tokio::test]
async fn a_retired_link_is_shown_again_once_it_has_been_away_and_is_back() {
    let site = Site::new().await;
    let mut agent = site.agent("n1").await;
    let mut retired_after = async |state, wait| {
        agent.info.state = state;
        site.report(&mut agent, &[]).await;
        site.clock.set(site.clock.now() + wait);
        site.report(&mut agent, &[]).await;
        site.get("/api/v1/retired").await["total"].clone()
    };
    let retire = async || site.ok("PUT", "/api/v1/retired/links/n1%20mlx5_0:1", "").await;
    retire().await;
    for (state, wait, retired) in [
        (PortState::Down, MINUTE, 1),
        (PortState::Active, 0, 1),
        (PortState::Down, HOUR, 1),
        (PortState::Active, 0, 0),
        (PortState::Down, 0, 0),
    ] {
        assert_eq!(retired_after(state, wait).await, retired, "{state:?} for {wait}");
    }
    retire().await;
    assert_eq!(retired_after(PortState::Active, 0).await, 0);
    assert_eq!(site.get("/api/v1/links").await["total"], 1);
}

#[tokio::test]
async fn neither_an_adapters_model_nor_a_placeholder_becomes_a_node() {
    let site = Site::new().await;
    let (switch, adapter) = ("SW 1 1 0xa1", "CA 2 1 0x1001");
    let names = ("leaf1", "MT4123 ConnectX6 Mellanox Technologies");
    let cabling = format!(
        "{switch} 4x HDR - {adapter} ( '{0}' - '{1}' )\n{adapter} 4x HDR - {switch} ( '{1}' - '{0}' )\n",
        names.0, names.1
    );
    site.ok("POST", "/api/v1/topology", cabling).await;
    let sheet = "host,device,switch,port\nn1,eth0,tor1,1\nn2,eth0,N/A,n/a\nn3,eth0,TBD,4\n-,eth0,tor1,5\nn4,eth0,#NV,1\nn5,eth0,0,0\n";
    let imported = site.ok("POST", "/api/v1/topology", sheet).await;
    assert_eq!((&imported["links"], &imported["unknown_lines"]), (&json!(1), &json!(5)));
    assert_eq!(site.get("/api/v1/status").await["hosts"]["no_agent"], "n1");
    assert_eq!(site.get("/api/v1/links").await["total"], 2);
}

#[tokio::test]
async fn the_end_of_a_job_with_a_reused_id_leaves_the_old_job_alone() {
    let site = Site::new().await;
    site.end_job("7", "n1", site.clock.now() - HOUR, "done\n").await;
    site.ok("POST", "/api/v1/jobs/7/end", json!({"exit_code": 2}).to_string()).await;
    site.clock.set(site.clock.now() + 200 * DAY);
    let (status, answer) =
        site.send(request_by("agent", "POST", "/api/v1/jobs/7/end"), json!({"exit_code": 0}).to_string()).await;
    assert!(status == 404 && answer["error"].as_str().unwrap().contains("no start of a later one"), "{answer}");
    assert_eq!(site.get("/api/v1/jobs/7").await["exit_code"], 2);
}
