use super::*;
use crate::site::retry_exceeded;

const BURST: &[(&str, u64)] = &[("req_cqe_error", 12), ("req_remote_access_errors", 12)];

#[tokio::test]
async fn a_cable_that_has_errors_then_goes_down_then_kills_a_job_is_one_incident() {
    let mut cluster = Cluster::of(8).await;
    let (url, pages) = crate::alerts::receiver(0).await;
    cluster
        .configure(&format!("[[receivers]]\nname = 'pager'\nkind = 'webhook'\nurl = '{url}'\nseverity = 'critical'"))
        .unwrap();
    let started = cluster.start_job("7", "n[1-6]").await;
    cluster.run(INTERVAL).await;
    cluster.report(5, &[("symbol_error", 4200)]).await;
    cluster.site.pass(0).await;
    assert_eq!(["alertname", "severity"].map(|name| cluster.last(name)), ["LinkDamaged", "warning"]);
    cluster.run(3 * MINUTE).await;
    assert_eq!(pages.lock().len(), 0);
    cluster.set_link(5, PortState::Down).await;
    cluster.run(10 * SECOND).await;
    cluster.report(1, &[("local_ack_timeout_err", 84), ("req_cqe_error", 12)]).await;
    cluster.site.end_job("7", "n[1-6]", started, &retry_exceeded("n1", "n5").repeat(12)).await;
    cluster.run(20 * SECOND).await;
    let incident = cluster.only_incident().await;
    assert_eq!(
        ["severity", "verdict", "hosts", "exclude"].map(|key| &incident[key]),
        ["critical", "fabric", "n5", "n5"]
    );
    assert!(incident["description"].as_str().unwrap().contains("Job 7 failed because of the fabric"), "{incident:#}");
    assert_eq!((cluster.sent().len(), cluster.last("escalated")), (2, "critical".into()));
    assert_eq!(pages.lock().len(), 1, "whoever takes only what is critical hears of the outage");
}

#[tokio::test]
async fn a_jobs_burst_on_many_hosts_is_one_notification_at_once_or_in_a_trickle() {
    for (pause, label, value) in [(None, "job_id", "7"), (Some(100), "host", "n1")] {
        let mut cluster = Cluster::of(44).await;
        cluster.start_job("7", "n[1-40]").await;
        cluster.start_job("8", "n[41-44]").await;
        cluster.site.pass(SECOND).await;
        for host in 1..=40 {
            cluster.report(host, BURST).await;
            if let Some(pause) = pause {
                cluster.site.pass(pause).await;
            }
        }
        cluster.run(INTERVAL).await;
        assert_eq!((cluster.sent(), cluster.last(label)), (vec!["QpErrorBurst".into()], value.into()));
        let incident = cluster.only_incident().await;
        assert_eq!((&incident["hosts"], &incident["exclude"]), (&json!("n[1-40]"), &Value::Null));
        cluster.report(41, BURST).await;
        cluster.site.pass(0).await;
        assert_eq!((cluster.sent().len(), cluster.last("jobs")), (2, "8".into()), "another job's is another");
    }
}

#[tokio::test]
async fn a_burst_takes_on_its_jobs_verdict() {
    let mut cluster = Cluster::of(4).await;
    let started = cluster.start_job("7", "n[1-2]").await;
    cluster.run(INTERVAL).await;
    cluster.report(1, BURST).await;
    cluster.run(2 * MINUTE).await;
    assert_eq!(cluster.last("verdict"), "inconclusive");
    let log = retry_exceeded("n1", "n2")
        .replace("RETRY EXCEEDED ERROR status number 12", "REMOTE ACCESS ERROR status number 10");
    cluster.site.end_job("7", "n[1-2]", started, &log).await;
    cluster.run(15 * SECOND).await;
    assert_eq!(cluster.only_incident().await["verdict"], "application");
}

#[tokio::test]
async fn a_job_that_a_node_failed_is_sent_only_if_more_than_its_log_says_so() {
    let mut cluster = Cluster::of(4).await;
    let started = cluster.start_job("7", "n[1-2]").await;
    cluster.run(MINUTE).await;
    cluster.silent.push(2);
    cluster.run(20 * SECOND).await;
    cluster.report(1, &[("local_ack_timeout_err", 7), ("req_cqe_error", 1)]).await;
    cluster.run(20 * SECOND).await;
    cluster.boot(2, "second").await;
    cluster.site.end_job("7", "n[1-2]", started, &retry_exceeded("n1", "n2")).await;
    cluster.run(10 * SECOND).await;
    assert_eq!(cluster.sent(), ["JobFailed"]);
    assert_eq!(["job_id", "verdict", "exclude"].map(|name| cluster.last(name)), ["7", "node", "--exclude=n2"]);

    let claim = "slurmstepd: error: *** JOB 8 ON n3 CANCELLED AT 2027-01-15T08:01:50 DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***\n";
    cluster.site.end_job("8", "n[3-4]", started, claim).await;
    cluster.run(10 * SECOND).await;
    assert_eq!(cluster.sent(), ["JobFailed"], "a log alone pages nobody");

    let old = json!({"nodes": "n[3-4]", "started": started - DAY, "ended": started - HOUR, "state": "node_fail"});
    cluster.site.ok("PUT", "/api/v1/jobs/9", old.to_string()).await;
    cluster.run(7 * MINUTE).await;
    assert_eq!(cluster.sent(), ["JobFailed", "resolved"]);
}

#[tokio::test]
async fn a_stalled_job_is_sent_and_resolves_when_its_traffic_is_back() {
    let mut cluster = Cluster::of(2).await;
    cluster.start_job("7", "n[1-2]").await;
    let (busy, stuck) = (("port_rcv_packets", 1_000_000), ("local_ack_timeout_err", 3));
    for (rise, minutes, sent) in [(busy, 3, 0), (stuck, 4, 1), (busy, 5, 2)] {
        for _ in 0..minutes * 4 {
            cluster.site.clock.set(cluster.now() + 3 * INTERVAL);
            cluster.report(1, &[rise]).await;
            cluster.report(2, &[rise]).await;
            cluster.site.pass(0).await;
        }
        assert_eq!(cluster.sent(), ["JobStalled", "resolved"][..sent]);
    }
}

#[tokio::test]
async fn an_incident_names_an_array_task_by_its_label() {
    let mut cluster = Cluster::of(2).await;
    let task = json!({"nodes": "n1", "started": cluster.now() - MINUTE, "ended": cluster.now(), "state": "node_fail",
        "array_task": "5100_2"});
    cluster.site.ok("PUT", "/api/v1/jobs/5103", task.to_string()).await;
    cluster.run(10 * SECOND).await;
    let sent = ["job_id", "array_task", "jobs", "summary"].map(|name| cluster.last(name));
    assert_eq!(sent, ["5103", "5100_2", "5100_2", "Job 5100_2 failed because of a node"]);
    assert_eq!(cluster.only_incident().await["jobs"][0]["array_task"], "5100_2");
}

#[tokio::test]
async fn an_incident_keeps_its_attempt_when_an_earlier_one_is_reported_late() {
    for (wait, state) in [(10 * SECOND, "firing"), (7 * MINUTE, "resolved")] {
        let mut cluster = Cluster::of(2).await;
        let now = cluster.now();
        let run = |nodes, ended: Time, state| json!({"nodes": nodes, "started": ended - MINUTE, "ended": ended, "state": state});
        cluster.site.ok("PUT", "/api/v1/jobs/7", run("n1", now, "node_fail").to_string()).await;
        cluster.run(wait).await;
        assert_eq!(cluster.only_incident().await["jobs"][0]["attempt"], 1);
        cluster.site.ok("PUT", "/api/v1/jobs/7", run("n2", now - 5 * MINUTE, "preempted").to_string()).await;
        cluster.run(10 * SECOND).await;
        let incident = cluster.only_incident().await;
        assert_eq!(incident["state"], state);
        assert_eq!(incident["jobs"], json!([{"id": "7", "cluster": "", "attempt": 2, "started": now - MINUTE}]));
        assert_eq!(cluster.sent().iter().filter(|name| *name == "JobFailed").count(), 1);
    }
}

#[tokio::test]
async fn a_host_that_was_cut_off_and_lost_its_spool_in_a_later_restart_is_not_blamed() {
    for (spool, is_lost) in [(Some("new"), true), (None, true), (Some("kept"), false)] {
        let mut cluster = Cluster::of(2).await;
        let started = cluster.start_job("7", "n[1-2]").await;
        cluster.run(MINUTE).await;
        cluster.report(2, &[("symbol_error", 2)]).await;
        cluster.silent.push(2);
        cluster.run(30 * SECOND).await;
        cluster.site.end_job("7", "n[1-2]", started, &retry_exceeded("n1", "n2")).await;
        cluster.step(20 * MINUTE).await;
        cluster.boot_with_spool(2, "second", spool).await;
        cluster.run(MINUTE).await;
        for wait in [0, 3 * HOUR] {
            cluster.step(wait + INTERVAL).await;
            let diagnosis = cluster.site.get("/api/v1/jobs/7/diagnosis").await;
            let is_listed = diagnosis["missing"].to_string().contains("Any readings that n2 took");
            assert_eq!((diagnosis["verdict"] == "node", is_listed), (!is_lost, is_lost), "{spool:?} {diagnosis:#}");
            cluster.site.restart().await;
        }
    }
}

#[tokio::test]
async fn a_backlog_leaves_its_link_unobserved_and_then_corrects_the_page_that_blamed_its_host() {
    let mut cluster = Cluster::of(2).await;
    let started = cluster.start_job("7", "n[1-2]").await;
    cluster.run(MINUTE).await;
    cluster.silent.push(2);
    cluster.run(30 * SECOND).await;
    let now = cluster.now();
    let mut backlog = vec![
        cluster.agents[1].read(now - INTERVAL, &[]),
        cluster.agents[1].read(now, &[("symbol_error", 5000), ("port_rcv_errors", 900)]),
    ];
    cluster.site.end_job("7", "n[1-2]", started, &retry_exceeded("n1", "n2")).await;
    cluster.run(2 * MINUTE).await;
    assert_eq!((cluster.sent(), cluster.last("verdict")), (vec!["JobFailed".into()], "node".into()));

    let now = cluster.now();
    backlog.push(cluster.agents[1].read(now, &[]));
    cluster.silent.clear();
    cluster.run(2 * INTERVAL).await;
    let diagnosis = cluster.site.get("/api/v1/jobs/7/diagnosis").await;
    let links = diagnosis["links_examined"].as_array().unwrap();
    let own = links.iter().find(|link| link["ends"].to_string().contains("\"n2\"")).unwrap();
    assert_eq!(own["state"], "unobserved", "{diagnosis:#}");

    cluster.site.upload(&cluster.agents[1], &backlog).await;
    cluster.run(MINUTE).await;
    let deliveries = cluster.deliveries.lock();
    let alerts =
        deliveries.iter().map(|payload| &payload["alerts"][0]).filter(|it| it["labels"]["alertname"] == "JobFailed");
    let verdicts = Vec::from_iter(alerts.map(|it| [&it["status"], &it["annotations"]["verdict"]]));
    assert_eq!(verdicts, [["firing", "node"], ["firing", "fabric"]], "{deliveries:#?}");
}

#[tokio::test]
async fn a_link_between_switches_is_not_clean_if_its_sweeper_missed_the_failure() {
    for (is_silent, state) in [(false, "clean"), (true, "unobserved")] {
        let mut cluster = Cluster::swept(8).await;
        let started = cluster.start_job("7", "n[1,5]").await;
        cluster.run(MINUTE).await;
        cluster.sweeper.as_mut().unwrap().is_silent = is_silent;
        cluster.run(30 * SECOND).await;
        cluster.site.end_job("7", "n[1,5]", started, &retry_exceeded("n1", "n5")).await;
        cluster.run(3 * MINUTE).await;
        let diagnosis = cluster.site.get("/api/v1/jobs/7/diagnosis").await;
        let links = diagnosis["links_examined"].as_array().unwrap();
        let trunks = links.iter().filter(|link| link["ends"].to_string().contains("spine1"));
        assert_eq!(Vec::from_iter(trunks.map(|link| &link["state"])), [state; 2], "{diagnosis:#}");
        assert_eq!(diagnosis["missing"].to_string().contains("sweep@head was silent"), is_silent);
    }
}
