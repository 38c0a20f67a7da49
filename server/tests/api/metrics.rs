//! `/metrics`: its series, the setting that trims them, and what the manual says of both.

use std::collections::BTreeSet;
use std::io::Read;

use axum::body::Body;
use fabricwatch_core::model::{AsyncEvent, Counter, Event, HOUR, HostInfo};
use fabricwatch_core::wire::Batch;
use tower::ServiceExt;

use crate::site::{Agent, INTERVAL, Site, request_by};
use crate::topology::cabling;

const MANUAL: &str = include_str!("../../../docs/reference/metrics.md");

async fn series(site: &Site) -> Vec<String> {
    let text = site.get("/metrics").await;
    let lines = text.as_str().unwrap().lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.strip_prefix("fabricwatch_").unwrap().to_owned()).collect()
}

fn starting<'a>(series: &'a [String], start: &str) -> Vec<&'a str> {
    series.iter().filter_map(|line| line.strip_prefix(start)).collect()
}

fn configure(site: &Site, settings: &str) -> anyhow::Result<()> {
    site.configure(&format!("[metrics]\n{settings}"))
}

/// n1 has an agent, and an adapter with the 21 standard counters and 19 of mlx5's. n2 has no agent.
async fn cabled_site() -> (Site, Agent) {
    let (site, mut agent) = (Site::new().await, Agent::new("n1"));
    site.ok("POST", "/api/v1/topology", cabling(&[1])).await;
    let from = |first: &'static str, count| Counter::all().skip_while(move |it| it.name() != first).take(count);
    agent.counters = from("symbol_error", 21).chain(from("req_cqe_error", 19)).map(|counter| (counter, 0)).collect();
    agent.info.rate = fabricwatch_core::model::Rate::from_lanes(4, "HDR");
    site.report(&mut agent, &[]).await;
    (site, agent)
}

async fn add_sweeper(site: &Site) {
    let mut sweeper = Agent::new("n1.sweep");
    let mut batch = sweeper.read(site.clock.now(), &[]);
    batch.host = Some(HostInfo { sweeps: true, interval_ms: INTERVAL, ..HostInfo::default() });
    batch.ports[0].device = fabricwatch_core::model::Guid(0xa1).to_string();
    let next = sweeper.read(site.clock.now() + 1, &[]);
    site.upload(&sweeper, &[batch, next]).await;
}

#[tokio::test]
async fn ports_name_their_peers_and_what_is_not_known_is_absent() {
    let (site, _) = cabled_site().await;
    add_sweeper(&site).await;
    let now = series(&site).await;
    let of_host = r#"port_peer_info{host="n1",device="mlx5_0",port="1",node="n1",peer="leaf1",peer_port="1",id="#;
    assert_eq!(starting(&now, of_host).len(), 1, "{now:#?}");
    assert!(starting(&now, r#"port_peer_info{host="n1.sweep""#)[0].contains(r#"node="leaf1",peer="n1",peer_device="#));
    assert_eq!(starting(&now, "hosts{state="), [r#""reporting"} 1"#, r#""silent"} 0"#, r#""no_agent"} 1"#]);
    assert_eq!(starting(&now, "sweep_up"), [r#"{host="n1.sweep"} 1"#]);
    assert!(starting(&now, r#"port_rx_crc_errors_total{host="n1","#).is_empty());

    site.pass(HOUR).await;
    let later = series(&site).await;
    assert!(starting(&later, "port_").is_empty());
    assert!(starting(&later, "link_health").iter().all(|line| line.contains(r#"health="unobserved""#)));
    assert_eq!(starting(&later, "sweep_up"), [r#"{host="n1.sweep"} 0"#]);
}

#[tokio::test]
async fn figures_of_the_database_are_absent_until_they_are_counted() {
    let site = Site::new().await;
    assert!(!site.ok("GET", "/metrics", "").await.as_str().unwrap().contains("jobs_stalled"));
    assert_eq!(starting(&series(&site).await, "jobs_stalled"), [" 0"]);
}

#[tokio::test]
async fn no_label_holds_a_job_a_rank_a_queue_or_a_callers_text_and_the_manual_has_every_family() {
    let (site, mut agent) = cabled_site().await;
    add_sweeper(&site).await;
    let event = Event::new(site.clock.now(), "mlx5_0", AsyncEvent::from_name("IBV_EVENT_QP_FATAL").unwrap());
    let event = Event { job: Some("job777".into()), rank: Some(77701), qp: Some(77702), count: 12, ..event };
    let batch = Batch { events: vec![event], ..agent.read(site.clock.now() + 1, &[("symbol_error", 65_535)]) };
    site.upload(&agent, &[batch]).await;
    site.end_job("job777", "n1", site.clock.now(), "").await;
    site.send(request_by("read", "JOB777", "/job777"), "").await;
    let series = series(&site).await;
    for labels in series.iter().map(|line| line.rsplit_once(' ').unwrap().0.to_lowercase()) {
        assert!(!labels.contains("job777") && !labels.contains("7770"), "{labels}");
    }
    for wanted in [
        r#"async_events_total{host="n1",event="IBV_EVENT_QP_FATAL"} 12"#,
        r#"http_requests_total{code="200",method="PUT",route="/api/v1/jobs/{id}"} 1"#,
        r#"http_requests_total{code="404",method="other",route="other"} 1"#,
        r#"port_saturated{host="n1",device="mlx5_0",port="1",counter="symbol_error"} 1"#,
        "links_blind 1",
    ] {
        assert!(series.iter().any(|line| line == wanted), "{wanted}");
    }
    assert_eq!(starting(&series, "incidents_firing"), [r#"{rule="LinkDamaged",severity="warning"} 1"#]);
    let text = site.get("/metrics").await;
    let families =
        text.as_str().unwrap().lines().filter_map(|it| it.strip_prefix("# TYPE fabricwatch_")?.split(' ').next());
    for family in families.filter(|name| !(name.starts_with("port_") && name.ends_with("_total"))) {
        assert!(MANUAL.contains(&format!("`{family}`")), "docs/reference/metrics.md lacks {family}");
    }
}

#[tokio::test]
async fn the_manual_gives_the_number_of_series_for_each_setting() {
    let (site, _) = cabled_site().await;
    for (ports, counters) in [("all", "all"), ("all", "essential"), ("faulty", "all"), ("none", "all")] {
        configure(&site, &format!("ports = {ports:?}\ncounters = {counters:?}")).unwrap();
        let series = series(&site).await;
        let of_host = series.iter().filter(|line| line.contains("\"n1\"") || line.contains("\"n1 mlx5_0:1"));
        let (of_port, of_host): (Vec<_>, Vec<_>) = of_host.partition(|line| line.contains("mlx5_0"));
        let thousands = 8 * of_port.len() + of_host.len();
        let row = format!("| `{ports}` | `{counters}` | {} | {thousands},000 |", of_port.len());
        assert!(MANUAL.contains(&row), "docs/reference/metrics.md lacks {row}");
    }
}

#[tokio::test]
async fn trimming_keeps_the_chosen_ports_and_every_faulty_link() {
    let (site, mut agent) = cabled_site().await;
    site.agent("n3").await;
    add_sweeper(&site).await;
    site.report(&mut agent, &[("symbol_error", 4000)]).await;
    for (ports, wanted) in [("all", "n1 n1.sweep n3"), ("hosts", "n1 n3"), ("faulty", "n1 n1.sweep"), ("none", "")] {
        configure(&site, &format!("ports = {ports:?}")).unwrap();
        let series = series(&site).await;
        let hosts: BTreeSet<_> = starting(&series, "port_").iter().filter_map(|it| it.split('"').nth(1)).collect();
        assert_eq!(Vec::from_iter(hosts).join(" "), wanted);
        assert_eq!(starting(&series, "link_faulty").len(), 1);
    }
    let error = configure(&site, "ports = \"few\"").unwrap_err().to_string();
    assert!(error.contains("line 2") && error.contains("`faulty`"), "{error}");
    assert_eq!(starting(&series(&site).await, "config_last_reload_successful"), [" 0"]);
}

#[tokio::test]
async fn the_text_is_packed_only_when_that_is_asked_for() {
    let (site, _) = cabled_site().await;
    for (accepted, is_packed) in [("gzip", true), ("gzip;q=0", false), ("identity", false)] {
        let request = request_by("read", "GET", "/metrics").header("accept-encoding", accepted);
        let response = fabricwatch::router(&site.app).oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
        assert_eq!(response.headers().contains_key("content-encoding"), is_packed);
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
        let text: Box<dyn Read> =
            if is_packed { Box::new(flate2::read::GzDecoder::new(&body[..])) } else { Box::new(&body[..]) };
        assert!(std::io::read_to_string(text).unwrap().contains("fabricwatch_port_symbol_error_total{"));
    }
}
