//! History from before there were agents.

use fabricwatch_core::backfill::prometheus::{Exporter, Histories, Labels, Series, cables};
use fabricwatch_core::backfill::{JOBS_PATH, NodeHistory, READINGS_PATH, Readings};
use fabricwatch_core::model::{DAY, HOUR, MINUTE, Span, Time};
use serde_json::{Value, json};

use crate::alerts::site_with_receiver;
use crate::site::{START, Site, request_by, retry_exceeded};

fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect()
}

fn series(metric: Labels, span: Span, value: impl Fn(Time) -> u64) -> Series {
    let times = (span.from.0..=span.to.0).step_by(MINUTE as usize);
    Series { metric, values: times.map(|time| (time as f64 / 1000.0, value(Time(time)).to_string())).collect() }
}

/// A host's state, rate and symbol errors, as node_exporter gives them.
fn of_host(host: &str, span: Span, state: impl Fn(Time) -> u64, errors: impl Fn(Time) -> u64) -> Vec<Series> {
    let named = |name| labels(&[("__name__", name), ("instance", host), ("device", "mlx5_0"), ("port", "1")]);
    vec![
        series(named("node_infiniband_state_id"), span, state),
        series(named("node_infiniband_rate_bytes_per_second"), span, |_| {
            if host == "n1" { 1_250_000_000 } else { 25_000_000_000 }
        }),
        series(named("node_infiniband_symbol_error_total"), span, errors),
    ]
}

async fn send(site: &Site, nodes: Vec<NodeHistory>) -> Value {
    site.ok("POST", READINGS_PATH, json!(Readings { nodes, ..Readings::default() }).to_string()).await
}

/// Returns how many readings were added. A run that `is_cut_off` does not end its histories.
async fn backfill(site: &Site, exporter: Exporter, series: &[Series], is_cut_off: bool) -> u64 {
    let mut histories = Histories::default();
    let added = send(site, histories.add(exporter, series, |labels| labels.get("instance").cloned())).await;
    added["open"].as_array().unwrap().iter().for_each(|node| histories.set_open(node.as_str().unwrap(), true));
    if !is_cut_off {
        send(site, histories.endings()).await;
    }
    added["readings"].as_u64().unwrap()
}

async fn total_rise(site: &Site) -> u64 {
    site.get("/api/v1/changes?limit=1000").await["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["rise"].as_u64().unwrap())
        .sum()
}

#[tokio::test]
async fn history_pages_nobody_and_says_nothing_of_the_present() {
    for is_cut_off in [false, true] {
        let (mut site, deliveries) = site_with_receiver(0).await;
        // Until this minute, every host counts errors. One is slow, and one's link has been down for 90 minutes.
        let span = Span::new(START - 3 * HOUR, START);
        let state = |host, time| if host == "n2" && time > START - 90 * MINUTE { 1 } else { 4 };
        let hosts = ["n1", "n2", "n3", "n4", "n5"];
        let all =
            hosts.map(|host| of_host(host, span, |time| state(host, time), |time| ((time - span.from) / 200) as u64));
        let recent = all.concat();
        let old = recent.iter().map(|it| Series { values: it.values[..100].to_vec(), ..it.clone() });
        backfill(&site, Exporter::Node, &old.collect::<Vec<_>>(), is_cut_off).await;
        if !is_cut_off {
            assert_eq!(backfill(&site, Exporter::Node, &recent, false).await, 5 * 20, "the last hour is left out");
        }
        for passed in [0, 2, 20, 20] {
            site.pass(passed * MINUTE).await;
            let status = site.get("/api/v1/status").await;
            assert_eq!((&status["hosts"]["silent"], &status["hosts"]["no_agent"]), (&json!(""), &json!("n[1-5]")));
            assert_eq!(site.get("/api/v1/links?health=unobserved").await["total"], 5);
            site.app.checkpoint().await.unwrap();
        }
        site.restart().await;
        assert_eq!(
            site.get("/api/v1/links").await["items"][0]["reasons"],
            json!(["nothing reads counters at either end"])
        );
        for list in ["incidents", "hosts"].into_iter().chain((!is_cut_off).then_some("ports")) {
            assert_eq!(site.get(&format!("/api/v1/{list}")).await["total"], 0, "{list}");
        }
        assert!(deliveries.lock().is_empty() && !site.page("/metrics").await.contains("backfill@"));
        assert!(!site.page("/hosts/n2?range=24h").await.contains("backfill@"));
    }
}

#[tokio::test]
async fn a_second_run_and_an_agents_time_add_nothing_and_its_port_stays_as_it_is() {
    let mut site = Site::new().await;
    let mut agent = site.agent("n1").await;
    site.clock.set(START + 10 * MINUTE);
    site.report(&mut agent, &[("symbol_error", 10)]).await;
    site.clock.set(START + 3 * HOUR);
    let (ports, links) = (site.get("/api/v1/ports").await, site.get("/api/v1/links").await);
    // One error a minute. The agent saw ten of them, in parts of eleven minutes.
    let span = Span::new(START - HOUR, START + HOUR);
    let history = of_host("n1.example.org", span, |_| 4, |time| 7000 + ((time - span.from) / MINUTE) as u64);
    assert_eq!(backfill(&site, Exporter::Node, &history, false).await, 120 - 11);
    for _ in 0..2 {
        assert_eq!(backfill(&site, Exporter::Node, &history, false).await, 0);
        assert_eq!(total_rise(&site).await, 120 - 11 + 10);
        site.app.checkpoint().await.unwrap();
        site.restart().await;
    }
    assert_eq!((site.get("/api/v1/ports").await, site.get("/api/v1/links").await), (ports, links));
}

fn uplink(port: &str, name: &str, guid: &str) -> Labels {
    let near = [("guid", "0xb0"), ("port", port), ("switch", "leaf1")];
    let far =
        [("uplink", name), ("uplink_guid", guid), ("uplink_type", "CA"), ("uplink_port", "1"), ("uplink_lid", port)];
    labels(&[&near[..], &far[..]].concat())
}

async fn send_cables(site: &Site, uplinks: &[Labels]) -> Value {
    let readings = Readings { cables: cables(uplinks), ..Readings::default() };
    site.ok("POST", READINGS_PATH, json!(readings).to_string()).await["cables"].take()
}

fn job(id: &str, ended: Time) -> Value {
    let run =
        json!({"nodes": "n[1-2]", "started": ended - 20 * MINUTE, "ended": ended, "exit_code": 1, "state": "failed"});
    json!({"cluster": "east", "id": id, "run": run})
}

#[tokio::test]
async fn last_weeks_job_is_blamed_on_the_cable_that_either_exporter_saw_fail() {
    for exporter in Exporter::ALL {
        let (site, deliveries) = site_with_receiver(0).await;
        assert_eq!(send_cables(&site, &[uplink("1", "n1 HCA-1", "0xa1"), uplink("2", "n2 mlx5_0", "0xa2")]).await, 2);
        assert_eq!(send_cables(&site, &[uplink("3", "n3 mlx5_0", "0xa3")]).await, 0, "the subnet is known");
        let failed = START - 7 * DAY;
        let (span, errors) = (Span::at(failed).widened(HOUR, HOUR), |time| if time >= failed { 9000 } else { 0 });
        let of_switch = |port| {
            labels(&[("__name__", "infiniband_switch_port_symbol_error_total"), ("guid", "0xb0"), ("port", port)])
        };
        let history = match exporter {
            Exporter::Node => [of_host("n1", span, |_| 4, errors), of_host("n2", span, |_| 4, |_| 0)].concat(),
            Exporter::Infiniband => vec![series(of_switch("1"), span, errors), series(of_switch("2"), span, |_| 0)],
        };
        backfill(&site, exporter, &history, false).await;
        site.ok("POST", JOBS_PATH, json!([job("7", failed)]).to_string()).await;
        site.ok("POST", "/api/v1/jobs/7/log", retry_exceeded("n1", "n2").repeat(20)).await;
        site.pass(2 * MINUTE).await;
        let diagnosis = site.get("/api/v1/jobs/7/diagnosis").await;
        let ends = &diagnosis["suspects"][0]["ends"];
        assert_eq!(
            [&diagnosis["verdict"], &ends[0]["node"], &ends[1]["node"]],
            ["fabric", "n1", "leaf1"],
            "{diagnosis}"
        );
        assert_eq!(site.get("/api/v1/links").await["total"], 2);
        assert!(site.get("/api/v1/incidents").await["total"] == 0 && deliveries.lock().is_empty());
    }
}

#[tokio::test]
async fn only_old_jobs_that_the_server_lacks_are_added() {
    let site = Site::new().await;
    let ended = START - DAY;
    let scripted = json!({"name": "kept", "nodes": "n1", "started": ended - 20 * MINUTE + 900, "ended": ended});
    site.ok("PUT", "/api/v1/jobs/2", scripted.to_string()).await;
    site.ok("POST", "/api/v1/jobs/2/log", "Segmentation fault\n").await;
    site.ok("PUT", "/api/v1/jobs/3?cluster=east", json!({"nodes": "n1", "started": ended - 20 * MINUTE}).to_string())
        .await;
    let jobs =
        json!([job("1", ended + HOUR), job("1", ended), job("2", ended), job("3", ended), job("4", START - MINUTE)]);
    for (added, known) in [(3, 1), (0, 4)] {
        let answer = site.ok("POST", JOBS_PATH, jobs.to_string()).await;
        assert_eq!([&answer["added"], &answer["known"], &answer["skipped"]], [added, known, 1]);
        let wanted = answer["without_output"].as_array().unwrap().iter().map(|job| json!([job["id"], job["attempt"]]));
        assert_eq!(json!(Vec::from_iter(wanted)), json!([["1", 1], ["3", 1], ["1", 2]]));
    }
    assert_eq!(site.get("/api/v1/jobs").await["total"], 4);
    assert_eq!(
        [&site.get("/api/v1/jobs/2").await["name"], &site.get("/api/v1/jobs/3").await["state"]],
        ["kept", "failed"]
    );
}

#[tokio::test]
async fn a_bad_upload_is_refused_with_its_cause() {
    let site = Site::new().await;
    let node = |name: &str, times: Value| json!({"node": name, "interval_ms": 1000, "times": times, "gaps": [], "ports": [], "repeated": 0, "is_open": false, "is_last": false});
    for (path, body, cause) in [
        (READINGS_PATH, json!({"nodes": [node("n1", json!([2, 1]))]}), "out of order"),
        (READINGS_PATH, json!({"nodes": [node("", json!([]))]}), "empty"),
        (READINGS_PATH, json!({"nodes": [node("n1", json!([])), node("n1", json!([]))]}), "twice"),
        (JOBS_PATH, json!(vec![job("1", START); 201]), "at most 200"),
    ] {
        let (status, answer) = site.send(request_by("admin", "POST", path), body.to_string()).await;
        assert!(status == 400 && answer["error"].as_str().unwrap().contains(cause), "{answer}");
    }
}
