//! Bit error rates and modules, from uploads to health, alerts, pages and `/metrics`.

use fabricwatch_core::model::{DAY, HOUR, LinkLayer, MINUTE, Millis, PortName, PortState, Rate};
use fabricwatch_core::physical::{Levels, Measurement, Medium, Module};
use fabricwatch_core::wire::{Batch, PortMeasurement};
use serde_json::{Value, json};

use crate::alerts::{Deliveries, site_with_receiver};
use crate::site::{Agent, Site, retry_exceeded};

async fn roce_host(site: &Site, host: &str) -> Agent {
    let mut agent = Agent::new(host);
    (agent.info.link_layer, agent.info.rate) = (LinkLayer::Ethernet, Rate::from_lanes(4, "NDR"));
    site.report(&mut agent, &[]).await;
    agent
}

/// One reading after `length`, with every error on the third lane.
async fn err(site: &Site, agent: &mut Agent, length: Millis, rate: f64) {
    site.clock.set(site.clock.now() + length);
    let bits = 4.25e8 * length as f64;
    let errors = (bits * rate) as u64;
    let rises = [("rx_bits_phy", bits as u64), ("rx_corrected_bits_phy", errors), ("rx_err_lane_2_phy", errors)];
    let batch = agent.read(site.clock.now(), &rises);
    site.upload(agent, &[batch]).await;
    site.pass(0).await;
}

async fn err_for(site: &Site, agent: &mut Agent, minutes: usize, rate: f64) {
    for _ in 0..minutes {
        err(site, agent, MINUTE, rate).await;
    }
}

async fn plug(site: &Site, agent: &mut Agent, serial: &str, light: f32) {
    site.clock.set(site.clock.now() + MINUTE);
    let tx_power = Levels { values: vec![Some(1.0), Some(light)], low: Some(-8.0), high: Some(6.0) };
    let module = Module {
        vendor: "<b>Acme".into(),
        serial: serial.into(),
        medium: Medium::Optical,
        tx_power,
        ..Module::default()
    };
    let measurement = Measurement { module: Some(module), ..Measurement::default() };
    let measurements = vec![PortMeasurement { name: PortName::new("mlx5_0", 1), measurement }];
    let batch = Batch { measurements, ..agent.read(site.clock.now(), &[]) };
    site.upload(agent, &[batch]).await;
    site.pass(0).await;
}

async fn link(site: &Site, host: &str) -> Value {
    site.get(&format!("/api/v1/links?host={host}")).await["items"][0].clone()
}

fn alerts(deliveries: &Deliveries) -> Vec<String> {
    let name = |it: &Value| format!("{} {}", it["alerts"][0]["labels"]["alertname"], it["status"]).replace('"', "");
    deliveries.lock().iter().map(name).collect()
}

#[tokio::test]
async fn a_raw_rate_past_its_limit_degrades_a_link_through_a_restart_until_it_is_well_under() {
    let (mut site, deliveries) = site_with_receiver(0).await;
    let mut agent = roce_host(&site, "n1").await;
    assert_eq!(link(&site, "n1").await["raw_ber"], Value::Null);
    err_for(&site, &mut agent, 3, 1e-9).await;
    assert_eq!(link(&site, "n1").await["health"], "ok");
    err_for(&site, &mut agent, 18, 2e-4).await;
    site.restart().await;
    let bad = link(&site, "n1").await;
    assert_eq!((&bad["health"], &bad["finding"]["advice"]["action"]), (&json!("degraded"), &json!("reseat")));
    assert!(bad["reasons"].to_string().contains("is 2e-4 (8e-4 on lane 3), over the limit of 1e-5"), "{bad}");
    let metrics = site.page("/metrics").await;
    assert!(
        metrics.contains(r#"fabricwatch_port_lane_raw_ber{host="n1",device="mlx5_0",port="1",lane="3"} 0.000"#),
        "{metrics}"
    );
    assert!(site.page(&format!("/links/{}", bad["id"].as_str().unwrap())).await.contains("Past its limit"));
    assert!(site.page("/fabric?layer=ber").await.contains("n1"));
    err_for(&site, &mut agent, 12, 9e-6).await;
    assert_eq!(link(&site, "n1").await["health"], "degraded");
    err_for(&site, &mut agent, 45, 1e-9).await;
    assert_eq!(link(&site, "n1").await["finding"], Value::Null);
    assert_eq!(alerts(&deliveries), ["HighBitErrorRate firing", "HighBitErrorRate resolved"]);
}

#[tokio::test]
async fn a_site_may_set_its_own_limit() {
    let site = Site::new().await;
    site.configure("[thresholds]\nraw_ber = 1e-3").unwrap();
    let mut agent = roce_host(&site, "n1").await;
    err_for(&site, &mut agent, 3, 2e-4).await;
    assert_eq!(link(&site, "n1").await["health"], "ok");
    assert!(site.configure("[thresholds]\nraw_ber = 7.0").is_err());
}

#[tokio::test]
async fn a_steady_rise_says_how_long_the_margin_lasts() {
    let (site, deliveries) = site_with_receiver(0).await;
    site.configure("[rules.agents_silent]\nenabled = false").unwrap();
    let mut agent = roce_host(&site, "n1").await;
    // Tenfold a day, up to 1e-7: the limit is two days off.
    for hour in 0..=3 * DAY / HOUR {
        err(&site, &mut agent, HOUR, 1e-10 * 10_f64.powf(hour as f64 / 24.0)).await;
    }
    err_for(&site, &mut agent, 11, 1e-7).await;
    let found = link(&site, "n1").await;
    assert_eq!(
        (&found["health"], &found["finding"]["symptoms"][0]["kind"]),
        (&json!("ok"), &json!("rising")),
        "{found}"
    );
    assert!((1.5..3.0).contains(&found["finding"]["days_left"].as_f64().unwrap()), "{found}");
    assert_eq!(site.get("/api/v1/links?at_risk=true").await["total"], 1);
    assert!(site.page("/cables").await.contains("Replace these before they cost a job"));
    assert!(site.page("/metrics").await.contains("fabricwatch_link_margin_seconds{"));
    assert_eq!(alerts(&deliveries), ["CableAtRisk firing"]);
}

#[tokio::test]
async fn errors_while_a_link_trains_do_not_count_but_coming_back_worse_does() {
    for (after, kind) in [(2e-9, Value::Null), (5e-7, json!("worse_after_flap"))] {
        let site = Site::new().await;
        let mut agent = roce_host(&site, "n1").await;
        err_for(&site, &mut agent, 10, 1e-9).await;
        for state in [PortState::Down, PortState::Active] {
            agent.info.state = state;
            err(&site, &mut agent, MINUTE, 1e-2).await;
        }
        err_for(&site, &mut agent, 7, after).await;
        assert_eq!(link(&site, "n1").await["finding"]["symptoms"][0]["kind"], kind);
    }
}

#[tokio::test]
async fn a_swap_is_noticed_and_a_bad_module_takes_its_record_to_the_next_port() {
    let mut site = Site::new().await;
    let (mut first, mut second) = (roce_host(&site, "n1").await, roce_host(&site, "n2").await);
    plug(&site, &mut second, "SPARE", 0.5).await;
    plug(&site, &mut first, "MT0001", -12.0).await;
    let dim = link(&site, "n1").await;
    assert_eq!(
        (&dim["health"], &dim["finding"]["advice"]["action"]),
        (&json!("ok"), &json!("replace_module")),
        "{dim}"
    );
    site.restart().await;
    plug(&site, &mut first, "MT0002", 0.5).await;
    assert_eq!(link(&site, "n1").await["finding"], Value::Null);
    let cables = site.get("/api/v1/cables").await.to_string();
    assert!(cables.contains("Noticed by its serial number") && cables.contains("MT0002"), "{cables}");
    plug(&site, &mut second, "MT0001", 0.5).await;
    let moved = link(&site, "n2").await;
    assert_eq!(moved["finding"]["advice"]["action"], "watch", "{moved}");
    assert!(moved["finding"]["symptoms"][0]["text"].as_str().unwrap().contains("came from n1 mlx5_0:1, where lane 2"));
    let page = site.page(&format!("/links/{}", moved["id"].as_str().unwrap())).await;
    assert!(page.contains("Where its modules have been") && page.contains("Acme") && !page.contains("<b>Acme"));
}

#[tokio::test]
async fn a_high_rate_on_the_failing_path_is_a_lead_but_no_verdict() {
    let site = Site::new().await;
    let (mut first, mut second) = (roce_host(&site, "n1").await, roce_host(&site, "n2").await);
    let started = site.clock.now();
    for _ in 0..3 {
        err(&site, &mut first, MINUTE, 1e-3).await;
        site.report(&mut second, &[]).await;
    }
    site.end_job("7", "n[1-2]", started, &retry_exceeded("n2", "n1")).await;
    site.report(&mut first, &[]).await;
    site.report(&mut second, &[]).await;
    let diagnosis = site.get("/api/v1/jobs/7/diagnosis").await;
    assert_eq!(diagnosis["verdict"], "inconclusive", "{diagnosis:#}");
    assert!(diagnosis["evidence"].to_string().contains("link n1 mlx5_0:1 had a high bit error rate"), "{diagnosis:#}");
}

#[tokio::test]
async fn a_swap_within_one_upload_is_noticed_and_a_pulled_module_takes_its_finding_along() {
    let site = Site::new().await;
    let mut agent = roce_host(&site, "n1").await;
    let read = |agent: &mut Agent, serial: Option<&str>| {
        site.clock.set(site.clock.now() + MINUTE);
        let module = serial.map(|serial| Module { serial: serial.into(), ..Module::default() });
        let measurement = Measurement { module, ..Measurement::default() };
        let measurements = vec![PortMeasurement { name: PortName::new("mlx5_0", 1), measurement }];
        Batch { measurements, ..agent.read(site.clock.now(), &[]) }
    };
    let backlog = ["OLD", "NEW", "NEW"].map(|serial| read(&mut agent, Some(serial)));
    site.upload(&agent, &backlog).await;
    assert!(site.get("/api/v1/cables").await.to_string().contains("has serial NEW, and had serial OLD"));
    err_for(&site, &mut agent, 3, 1e-3).await;
    assert_eq!(link(&site, "n1").await["finding"]["degraded"], true);
    agent.info.state = PortState::Down;
    let pulled = read(&mut agent, None);
    site.upload(&agent, &[pulled]).await;
    assert_eq!(link(&site, "n1").await["finding"], Value::Null);
}
