//! What goes with age and under the cap, what stays, and that nothing gone passes for healthy.

use fabricwatch_core::model::{DAY, HOUR, KernelLine, MINUTE, Time};
use fabricwatch_core::wire::Batch;
use serde_json::Value;

use crate::site::{Agent, Site, request_by, retry_exceeded};

const DIAGNOSIS: &str = "/api/v1/jobs/1/diagnosis";

/// A job on n1 and n2 dies of n1's cable.
async fn site_with_a_failure() -> (Site, Agent, Value) {
    let site = Site::new().await;
    let (mut agent, started) = (site.agent("n1").await, site.clock.now());
    site.report(&mut agent, &[("symbol_error", 4000), ("port_rcv_errors", 900), ("port_xmit_data", 1 << 30)]).await;
    site.end_job("1", "n[1-2]", started, &retry_exceeded("n1", "n2")).await;
    site.report(&mut agent, &[]).await;
    let diagnosis = site.get(DIAGNOSIS).await;
    assert_eq!(diagnosis["verdict"], "fabric");
    (site, agent, diagnosis)
}

/// The agent's one reading covers all of the time.
async fn live_through(site: &mut Site, agent: &mut Agent, length: i64) {
    site.pass(length).await;
    site.report(agent, &[]).await;
    site.app.checkpoint().await.unwrap();
    site.app.retain().await.unwrap();
    site.restart().await;
}

async fn total(site: &Site, list: &str) -> Value {
    site.get(&format!("/api/v1/{list}")).await["total"].clone()
}

async fn gauge(site: &Site, name: &str) -> f64 {
    let metrics = site.get("/metrics").await;
    let value = |line: &str| line.strip_prefix(&format!("fabricwatch_{name} "))?.parse().ok();
    metrics.as_str().unwrap().lines().find_map(value).unwrap()
}

#[tokio::test]
async fn errors_stay_for_months_and_a_diagnosis_and_its_incident_outlive_them() {
    let (mut site, mut agent, before) = site_with_a_failure().await;
    let incidents = total(&site, "incidents").await;
    assert!(incidents.as_u64() > Some(0));
    live_through(&mut site, &mut agent, 2 * DAY).await;
    live_through(&mut site, &mut agent, 177 * DAY).await;
    assert_eq!(total(&site, "changes").await, 2);

    live_through(&mut site, &mut agent, 2 * DAY).await;
    assert_eq!(total(&site, "changes").await, 0);
    site.ok("POST", "/api/v1/jobs/1/log", "a late line\n").await;
    let after = site.get(DIAGNOSIS).await;
    assert_eq!((&after["verdict"], &after["suspects"]), (&before["verdict"], &before["suspects"]));
    assert!(total(&site, "incidents").await.as_u64() >= incidents.as_u64());
    assert_eq!(site.get("/api/v1/links").await["items"][0]["health"], "ok");

    live_through(&mut site, &mut agent, 600 * DAY).await;
    assert_eq!(site.send(request_by("read", "GET", DIAGNOSIS), "").await.0, 404);
    assert_eq!(site.send(request_by("read", "GET", "/api/v1/incidents/1"), "").await.0, 404);
}

#[tokio::test]
async fn time_whose_errors_are_gone_does_not_clear_the_network() {
    let (mut site, mut agent, _) = site_with_a_failure().await;
    let failed = site.clock.now();
    live_through(&mut site, &mut agent, 181 * DAY).await;
    let job = serde_json::json!({"nodes": "n1", "started": failed - MINUTE, "ended": failed, "exit_code": 1});
    site.ok("PUT", "/api/v1/jobs/2", job.to_string()).await;
    site.ok("POST", "/api/v1/jobs/2/log", retry_exceeded("n1", "n2")).await;
    site.app.retain().await.unwrap();
    let diagnosis = site.get("/api/v1/jobs/2/diagnosis").await;
    assert_eq!(diagnosis["verdict"], "inconclusive");
    assert!(diagnosis["missing"].to_string().contains("no longer kept"), "{diagnosis}");
    assert!(!diagnosis["evidence"].to_string().contains("clean"), "{diagnosis}");
}

#[tokio::test]
async fn a_clock_that_is_years_ahead_deletes_nothing_while_no_agent_reports() {
    let (mut site, ..) = site_with_a_failure().await;
    site.clock.set(site.clock.now() + 3000 * DAY);
    site.restart().await;
    site.app.retain().await.unwrap();
    assert_eq!(total(&site, "changes").await, 2);
}

#[tokio::test]
async fn the_cap_is_kept_by_dropping_the_oldest_and_one_that_cannot_be_kept_is_reported() {
    let (site, mut agent, _) = site_with_a_failure().await;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let day = (1..=12).map(|step| {
            let time = site.clock.now() + step * 2 * HOUR;
            let mut batch = agent.read(time, &[("port_xmit_data", 1 << 30), ("symbol_error", 1)]);
            let text = std::iter::repeat_with(|| random.alphanumeric()).take(16_000).collect();
            batch.kernel_lines.push(KernelLine { time, text });
            batch
        });
        let day: Vec<_> = day.collect();
        site.clock.set(site.clock.now() + DAY);
        site.upload(&agent, &day).await;
        site.app.checkpoint().await.unwrap();
    }
    site.app.checkpoint().await.unwrap();
    site.configure("[retention]\nmax_size = '3 mib'").unwrap();
    site.app.retain().await.unwrap();
    assert!(gauge(&site, "database_bytes").await <= f64::from(3 << 20));
    let changes = site.get("/api/v1/changes").await;
    let oldest: Time =
        serde_json::from_value(changes["items"].as_array().unwrap().last().unwrap()["time"].clone()).unwrap();
    assert!((5 * DAY..19 * DAY).contains(&(site.clock.now() - oldest)), "{oldest}");
    assert_eq!(changes["total"], (site.clock.now() - oldest) / (2 * HOUR) + 1, "no gap in what is left");
    assert_eq!(site.get(DIAGNOSIS).await["verdict"], "fabric");

    let lines = (0..300).map(|_| KernelLine { time: site.clock.now(), text: "x".repeat(8000) });
    let batch = Batch { kernel_lines: lines.collect(), ..agent.read(site.clock.now(), &[]) };
    site.upload(&agent, &[batch]).await;
    site.configure("[retention]\nmax_size = '1MiB'").unwrap();
    assert!(site.app.retain().await.unwrap_err().to_string().contains("the last day alone"));
    assert!(total(&site, "changes").await.as_u64() >= Some(12));
}

#[tokio::test]
async fn settings_that_would_keep_too_little_are_refused_with_their_line() {
    let site = Site::new().await;
    for (setting, cause) in [("readings = '5m'", "at least"), ("max_size = '20'", "such as"), ("days = 3", "unknown")] {
        let refusal = site.configure(&format!("[retention]\n{setting}")).unwrap_err().to_string();
        assert!(refusal.contains("line 2") && refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn at_the_cap_the_logs_of_successful_jobs_go_before_any_error() {
    let (site, mut agent, _) = site_with_a_failure().await;
    let (errors, mut random) = (site.get("/api/v1/changes").await["total"].clone(), fastrand::Rng::with_seed(1));
    for id in 100..140 {
        let job =
            serde_json::json!({"nodes": "n1", "started": site.clock.now(), "ended": site.clock.now(), "exit_code": 0});
        site.ok("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
        for file in 0..4 {
            let line = |_| String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(200)) + "\n";
            site.ok(
                "POST",
                &format!("/api/v1/jobs/{id}/log?source={file}&offset=0"),
                String::from_iter((0..100).map(line)),
            )
            .await;
        }
    }
    site.clock.set(site.clock.now() + 5 * DAY);
    site.report(&mut agent, &[]).await;
    site.app.checkpoint().await.unwrap();
    site.app.retain().await.unwrap();
    let limit = gauge(&site, "database_bytes").await as u64 - 200_000;
    site.configure(&format!("[retention]\nmax_size = '{limit}'")).unwrap();
    site.app.retain().await.unwrap();
    assert_eq!(site.get("/api/v1/changes").await["total"], errors);
    assert!(site.get("/api/v1/jobs/100/diagnosis").await["missing"].to_string().contains("size limit"));
    assert_eq!(site.get(DIAGNOSIS).await["verdict"], "fabric");
}
