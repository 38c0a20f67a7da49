//! Jobs that hang or are slowed, and pause storms.

use super::*;

/// Packets a minute: 160 Gb/s.
const BUSY: u64 = 300_000_000;
/// What a file system's pings come to, which is more than a job that has never been busy may have.
const PINGS: u64 = 1200;
const PAUSED: (&str, u64) = ("rx_prio3_pause_duration", 48_000_000);

impl Cluster {
    /// Lets minutes pass, with a report each `every` minutes. `extra` is what n2 counts besides, in a minute.
    async fn carry(&mut self, minutes: u64, every: u64, packets: u64, extra: &[(&str, u64)]) {
        for _ in 0..minutes / every {
            self.site.clock.set(self.now() + every as Millis * MINUTE);
            for host in 1..=self.agents.len() {
                let traffic = [("port_rcv_packets", packets), ("port_rcv_data", packets * 1024)];
                let rises = traffic.iter().chain(if host == 2 { extra } else { &[] });
                self.report(host, &Vec::from_iter(rises.map(|(name, rise)| (*name, rise * every)))).await;
            }
            self.site.pass(0).await;
        }
    }

    async fn listed(&self, state: &str) -> Value {
        self.site.get(&format!("/api/v1/jobs?state={state}")).await["items"].clone()
    }
}

fn time(value: &Value) -> Time {
    value.as_str().unwrap_or_else(|| panic!("{value}")).parse().unwrap()
}

#[tokio::test]
async fn a_hung_job_is_listed_and_sent_once_stays_hung_for_hours_and_resolves_when_its_traffic_is_back() {
    let mut cluster = Cluster::of(2).await;
    let job = json!({"nodes": "n[1-2]", "started": cluster.now(), "gpus": 16});
    cluster.site.ok("PUT", "/api/v1/jobs/7", job.to_string()).await;
    cluster.carry(12, 1, BUSY, &[]).await;
    let stopped = cluster.now();
    cluster.carry(9, 1, PINGS, &[]).await;
    assert_eq!((cluster.listed("hung").await, cluster.sent().len()), (json!([]), 0));
    cluster.carry(3, 1, PINGS, &[]).await;
    assert_eq!((cluster.sent(), cluster.last("severity")), (vec!["JobHung".into()], "info".into()));
    assert_eq!(cluster.site.get("/api/v1/status").await["jobs"]["hung"], 1);

    cluster.carry(288, 2, PINGS, &[]).await;
    let hung = cluster.listed("hung").await[0].clone();
    assert!((time(&hung["activity"]["since"]) - stopped).abs() <= MINUTE, "{hung:#}");
    assert_eq!(hung["activity"]["idle"]["gpu_hours"].as_f64().unwrap().round(), 80.0);
    assert_eq!((&hung["verdict"], cluster.sent().len()), (&json!("inconclusive"), 1));

    cluster.carry(5, 1, BUSY, &[]).await;
    assert_eq!((cluster.listed("hung").await, cluster.sent()), (json!([]), vec!["JobHung".into(), "resolved".into()]));
}

#[tokio::test]
async fn a_job_that_is_first_reported_hours_into_its_hang_gets_the_right_start_and_its_link() {
    let mut cluster = Cluster::of(2).await;
    let started = cluster.now();
    cluster.carry(12, 1, BUSY, &[]).await;
    let stopped = cluster.now();
    cluster.set_link(2, PortState::Down).await;
    cluster.carry(300, 10, 0, &[]).await;
    cluster.site.ok("PUT", "/api/v1/jobs/7", json!({"nodes": "n[1-2]", "started": started}).to_string()).await;
    let diagnosis = cluster.site.get("/api/v1/jobs/7/diagnosis").await;
    assert!((time(&diagnosis["activity"]["since"]) - stopped).abs() <= MINUTE, "{diagnosis:#}");
    assert_eq!([&diagnosis["verdict"], &diagnosis["suspects"][0]["ends"][0]["node"]], ["fabric", "n2"]);
    assert_eq!(diagnosis["activity"]["idle"].get("gpu_hours"), None);
}

#[tokio::test]
async fn a_quiet_phase_of_hours_ago_is_part_of_the_habit() {
    let mut cluster = Cluster::of(2).await;
    let started = cluster.now();
    for (minutes, packets) in [(10, BUSY), (20, 0), (150, BUSY)] {
        cluster.carry(minutes, 10, packets, &[]).await;
    }
    cluster.site.ok("PUT", "/api/v1/jobs/7", json!({"nodes": "n[1-2]", "started": started}).to_string()).await;
    cluster.carry(50, 2, 0, &[]).await;
    assert!(!cluster.sent().contains(&"JobHung".into()));
    cluster.carry(14, 2, 0, &[]).await;
    assert_eq!(cluster.listed("hung").await[0]["id"], "7");
}

#[tokio::test]
async fn a_pause_storm_is_a_warning_and_the_job_that_it_slows_is_on_the_worklist_but_never_failed() {
    for ending in [json!({"exit_code": 0}), json!({"state": "cancelled"})] {
        let mut cluster = Cluster::of(4).await;
        cluster.start_job("7", "n[1-4]").await;
        cluster.carry(10, 1, BUSY, &[(PAUSED.0, 2_000_000)]).await;
        assert_eq!(cluster.sent(), NOTHING, "ordinary flow control");
        let began = cluster.now();
        cluster.carry(120, 1, BUSY / 4, &[PAUSED]).await;
        assert_eq!((cluster.sent(), cluster.last("severity")), (vec!["PauseStorm".into()], "warning".into()));
        assert_eq!((cluster.last("host"), cluster.last("exclude")), ("n2".into(), String::new()));
        let slowdown = cluster.site.get("/api/v1/jobs/7/diagnosis").await["slowdown"].clone();
        assert_eq!((&slowdown["cause"], &slowdown["traffic_share"]), (&json!("paused"), &json!(0.25)));
        assert!((time(&slowdown["since"]) - began).abs() <= MINUTE, "{slowdown:#}");

        for is_running in [true, false] {
            let cable = cluster.site.get("/api/v1/cables").await["items"][0].clone();
            assert_eq!((&cable["ends"][0]["node"], &cable["lost"]["slowed_jobs"]), (&json!("n2"), &json!(1)));
            assert!((cable["lost"]["job_hours"].as_f64().unwrap() - 1.5).abs() < 0.05, "{cable:#}");
            if is_running {
                cluster.site.ok("POST", "/api/v1/jobs/7/end", ending.to_string()).await;
                cluster.carry(8, 1, 0, &[]).await;
            }
        }
        assert_eq!(cluster.listed("slowed").await[0]["verdict"], "fabric");
        assert_eq!(cluster.sent(), ["PauseStorm", "resolved"]);
        let metrics = cluster.site.ok("GET", "/metrics", "").await;
        for line in ["fabricwatch_jobs{verdict=\"fabric\"} 0\n", "fabricwatch_jobs_slowed 1\n"] {
            assert!(metrics.as_str().unwrap().contains(line), "{line}");
        }
    }
}

#[tokio::test]
async fn a_storm_over_many_ports_is_one_incident_and_a_short_one_is_none() {
    let mut cluster = Cluster::of(8).await;
    for (readings, sent) in [(6, 0), (15, 1)] {
        for _ in 0..readings {
            cluster.site.clock.set(cluster.now() + INTERVAL);
            for host in 1..=8 {
                cluster.report(host, &[(PAUSED.0, 900 * INTERVAL as u64)]).await;
            }
            cluster.site.pass(0).await;
        }
        cluster.run(30 * SECOND).await;
        assert_eq!(cluster.sent().len(), sent);
    }
    assert_eq!(cluster.last("summary"), "8 links are in a pause storm");
}

#[tokio::test]
async fn what_an_agent_learns_from_ras_names_the_rank_once_the_job_is_hung() {
    let mut cluster = Cluster::of(2).await;
    cluster.start_job("7", "n[1-2]").await;
    cluster.carry(12, 1, BUSY, &[]).await;
    cluster.carry(3, 1, PINGS, &[]).await;
    let (culprits, origin) =
        (json!([{"lapse": "unresponsive", "ranks": "9"}]), json!({"place": "", "time": cluster.now()}));
    let line_up = json!({"source": "ras", "is_stuck": true, "culprits": culprits, "origin": origin});
    let sent = ["7", "8"]
        .map(|job| serde_json::from_value(json!({"job": job, "known_by": "processes", "line_up": line_up})).unwrap());
    cluster.report_with(1, &[], |batch| batch.line_ups = sent.into()).await;
    assert_eq!(cluster.site.get("/api/v1/jobs/7/diagnosis").await["verdict"], "no_fault_found");

    cluster.carry(9, 1, PINGS, &[]).await;
    let hung = cluster.site.get("/api/v1/jobs/7/diagnosis").await;
    assert_eq!([&hung["suspects"][0]["name"], &hung["line_up"]["origin"]["place"]], ["9", "n1"], "{hung:#}");
    assert!(cluster.last("summary").contains("hung") && cluster.site.get("/api/v1/jobs").await["total"] == 1);
}
