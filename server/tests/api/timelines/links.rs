use fabricwatch_core::model::PortState::{Active, Down, Init};

use super::*;

#[tokio::test]
async fn a_cable_pulled_twice_is_sent_twice_whichever_ends_see_it() {
    let mut cluster = Cluster::swept(8).await;
    cluster.start_job("7", "n[1-2]").await;
    cluster.start_job("8", "n[3-4]").await;
    cluster.set_link(2, Down).await;
    cluster.step(2 * SECOND).await;
    assert_eq!(cluster.sent(), ["LinkDown"]);
    assert_eq!(cluster.last("summary"), "Link n2 mlx5_0:1 ↔ leaf1 port 2 is down");
    let sent = ["host", "severity", "verdict", "jobs", "exclude"].map(|name| cluster.last(name));
    assert_eq!(sent, ["n2", "critical", "fabric", "7", "--exclude=n2"]);
    cluster.run(4 * MINUTE).await;
    cluster.set_link(2, Active).await;
    cluster.site.clock.set(cluster.now() + SECOND);
    cluster.report(2, &[("symbol_error", 500)]).await;
    cluster.run(MINUTE).await;
    assert_eq!(cluster.sent(), ["LinkDown"], "it holds for its quiet time");
    cluster.run(2 * MINUTE).await;
    assert_eq!(cluster.sent(), ["LinkDown", "resolved"], "errors from plugging it in are no damage");
    cluster.set_link(2, Down).await;
    cluster.step(2 * SECOND).await;
    assert_eq!(cluster.sent(), ["LinkDown", "resolved", "LinkDown"]);
}

#[tokio::test]
async fn a_link_that_keeps_going_down_is_held_open_as_flapping() {
    let mut cluster = Cluster::of(4).await;
    for _ in 0..5 {
        cluster.report(1, &[("link_downed", 1)]).await;
        cluster.step(2 * SECOND).await;
        cluster.run(3 * MINUTE).await;
    }
    assert_eq!(cluster.sent(), ["LinkDown", "resolved", "LinkDown", "resolved", "LinkFlapping"]);
}

#[tokio::test]
async fn a_failed_leaf_is_one_notification_with_its_hosts_and_jobs() {
    let mut cluster = Cluster::swept(12).await;
    cluster.start_job("7", "n[4-5]").await;
    cluster.start_job("8", "n[8-9]").await;
    cluster.start_job("9", "n[1-2]").await;
    for host in 5..=8 {
        cluster.set_link(host, Down).await;
        cluster.site.pass(100).await;
    }
    cluster.step(2 * SECOND).await;
    let sent = ["switch", "hosts", "jobs", "exclude"].map(|name| cluster.last(name));
    assert_eq!(sent, ["leaf2", "n[5-8]", "7, 8", "--exclude=n[5-8]"]);
    cluster.report(4, &[("req_cqe_error", 40)]).await;
    cluster.run(3 * MINUTE).await;
    assert_eq!(cluster.sent(), ["LinkDown"]);
    cluster.set_link(9, Down).await;
    cluster.step(2 * SECOND).await;
    assert_eq!((cluster.sent().len(), cluster.last("host")), (2, "n9".into()), "a later fault is another");
}

#[tokio::test]
async fn a_leaf_that_polling_finds_dead_host_by_host_is_still_one() {
    let mut cluster = Cluster::of(8).await;
    for host in 1..=4 {
        cluster.site.clock.set(cluster.now() + SECOND);
        cluster.agents[host - 1].info.state = Down;
        cluster.report(host, &[]).await;
        cluster.site.pass(0).await;
    }
    cluster.run(INTERVAL).await;
    assert_eq!((cluster.sent().len(), &cluster.only_incident().await["hosts"]), (1, &json!("n[1-4]")));
}

#[tokio::test]
async fn a_leaf_that_only_the_spine_misses_has_its_hosts_listed() {
    let mut cluster = Cluster::swept(8).await;
    cluster.start_job("7", "n[4-5]").await;
    cluster.sweeper.as_mut().unwrap().ports.get_mut(&(SPINE, 2)).unwrap().state = Down;
    cluster.run(2 * INTERVAL).await;
    assert_eq!(cluster.sent(), ["LinkDown"]);
    assert_eq!(["switch", "hosts", "jobs"].map(|name| cluster.last(name)), ["leaf2", "n[5-8]", "7"]);
}

#[tokio::test]
async fn a_reboot_pages_nobody_unless_its_link_stays_down() {
    for (sees_the_fall, comes_up) in [(false, true), (true, true), (true, false)] {
        let mut cluster = Cluster::swept(4).await;
        if sees_the_fall {
            cluster.set_link(3, Down).await;
        }
        cluster.silent.push(3);
        cluster.sweeper.as_mut().unwrap().set_link(3, Down);
        cluster.run(30 * SECOND).await;
        cluster.run(6 * MINUTE).await;
        cluster.agents[2].info.state = Init;
        cluster.boot(3, "second").await;
        cluster.run(20 * SECOND).await;
        if comes_up {
            cluster.set_link(3, Active).await;
        }
        assert_eq!(cluster.sent(), NOTHING);
        cluster.run(6 * MINUTE).await;
        assert_eq!(cluster.sent(), ["LinkDown"][..usize::from(!comes_up)]);
    }
}

#[tokio::test]
async fn an_empty_port_old_totals_and_a_backlog_page_nobody() {
    let mut cluster = Cluster::of(4).await;
    let (mut empty, mut old) = (Agent::new("spare"), Agent::new("old"));
    empty.info.state = Down;
    old.counters.insert(Counter::named("symbol_error").unwrap(), 9000);
    old.counters.insert(Counter::named("link_downed").unwrap(), 40);
    cluster.agents.extend([empty, old]);
    cluster.silent.push(1);
    let backlog =
        cluster.agents[0].read(cluster.site.clock.now() + INTERVAL, &[("link_downed", 4), ("symbol_error", 900)]);
    cluster.run(3 * MINUTE).await;
    cluster.site.upload(&cluster.agents[0], &[backlog]).await;
    cluster.silent.clear();
    cluster.run(30 * SECOND).await;
    assert_eq!(cluster.sent(), NOTHING);
}

#[tokio::test]
async fn a_slow_link_is_sent_until_it_is_fixed_and_does_not_hide_its_outage() {
    let mut cluster = Cluster::of(8).await;
    cluster.agents[2].info.rate = Rate::from_lanes(2, "HDR");
    cluster.run(INTERVAL).await;
    assert_eq!((cluster.sent(), cluster.last("host")), (vec!["LinkSlow".into()], "n3".into()));
    cluster.run(7 * MINUTE).await;
    cluster.set_link(3, Down).await;
    cluster.step(2 * SECOND).await;
    assert_eq!(cluster.sent(), ["LinkSlow", "LinkDown"]);
    cluster.agents[2].info.rate = Rate::from_lanes(4, "HDR");
    cluster.set_link(3, Active).await;
    cluster.run(6 * MINUTE).await;
    assert_eq!(cluster.sent(), ["LinkSlow", "LinkDown", "resolved", "resolved"]);
}

#[tokio::test]
async fn a_failed_adapter_and_its_link_are_one_incident_of_the_node() {
    let mut cluster = Cluster::swept(4).await;
    cluster.set_link(1, Down).await;
    cluster.raise(1, AsyncEvent::DEVICE_FATAL, &[]).await;
    cluster.step(2 * SECOND).await;
    assert_eq!(
        ["verdict", "exclude", "summary"].map(|it| cluster.last(it)),
        ["node", "--exclude=n1", "Adapter mlx5_0 of n1 failed"]
    );
    cluster.run(MINUTE).await;
    let text = "mlx5_core 0000:5d:00.0: poll_health:471:(pid 0): device's health compromised - reached miss count";
    let line = KernelLine { time: cluster.now(), text: text.into() };
    cluster.report_with(2, &[], |batch| batch.kernel_lines.push(line)).await;
    cluster.run(INTERVAL).await;
    cluster.agents[2].info.gone = true;
    cluster.run(INTERVAL).await;
    assert_eq!((cluster.sent(), cluster.last("host")), (vec!["AdapterFatal".to_owned(); 3], "n3".into()));
}

#[tokio::test]
async fn errors_all_over_the_fabric_at_once_are_one_notification() {
    let mut cluster = Cluster::of(12).await;
    cluster.site.clock.set(cluster.now() + SECOND);
    for host in 1..=12 {
        cluster.report(host, &[("symbol_error", if host == 12 { 30 } else { 500 })]).await;
    }
    cluster.run(INTERVAL).await;
    assert_eq!((cluster.sent().len(), cluster.last("summary")), (1, "11 links have errors".into()));
}

#[tokio::test]
async fn what_is_retired_or_switched_off_is_quiet_and_settings_are_obeyed() {
    let mut cluster = Cluster::of(8).await;
    cluster.site.ok("PUT", "/api/v1/retired/hosts/n1", "").await;
    cluster.site.ok("PUT", "/api/v1/retired/links/leaf2%20port%201", "").await;
    cluster
        .configure("[rules.link_damaged]\nenabled = false\n[rules.link_down]\nseverity = 'info'\nquiet = '30s'")
        .unwrap();
    cluster.set_link(1, Down).await;
    cluster.set_link(5, Down).await;
    cluster.report(1, &[("req_cqe_error", 40)]).await;
    cluster.report(2, &[("symbol_error", 900)]).await;
    cluster.run(10 * SECOND).await;
    assert_eq!(cluster.sent(), NOTHING);
    cluster.report(3, &[("link_downed", 1)]).await;
    cluster.run(50 * SECOND).await;
    assert_eq!((cluster.sent(), cluster.last("severity")), (vec!["LinkDown".into(), "resolved".into()], "info".into()));
    for fault in ["[rules.link_dwon]", "[rules.link_down]\nquite = '1m'", "[rules.link_flapping]\nwithin = '2h'"] {
        let error = cluster.configure(&format!("\n{fault}")).unwrap_err().to_string();
        assert!(error.contains(&format!("line {}:", fault.lines().count() + 1)), "{error}");
    }
}

#[tokio::test]
async fn a_simulated_fault_says_so() {
    let cluster = Cluster::of(4).await;
    let mut agent = Agent::new("made-up");
    let batches = vec![agent.read(cluster.now() - INTERVAL, &[]), agent.read(cluster.now(), &[("symbol_error", 900)])];
    let (stream, host, sent) = ("sim".into(), agent.host, cluster.now());
    let upload = Upload { version: wire::VERSION, stream, host, simulated: true, sent, oldest_seq: 0, batches };
    cluster.site.ok("POST", wire::PATH, json!(upload).to_string()).await;
    cluster.site.pass(SECOND).await;
    assert_eq!(["alertname", "simulated"].map(|name| cluster.last(name)), ["LinkDamaged", "true"]);
}

#[tokio::test]
async fn a_virtual_function_that_moves_into_a_pod_is_no_fault() {
    let mut cluster = Cluster::swept(2).await;
    let function = |state, gone| {
        let (physical_device, pci_address) = (Some("mlx5_0".into()), Some("0000:5d:00.2".into()));
        let info =
            PortInfo { state, gone, physical_device, pci_address, guid: Some(Guid(0x1001)), ..PortInfo::default() };
        let snapshot = Some(Box::new(wire::Snapshot { info, counters: CounterMap::default() }));
        wire::PortReading { device: "mlx5_2".into(), port: 1, since: None, changes: CounterMap::default(), snapshot }
    };
    cluster.report_with(1, &[], |batch| batch.ports.push(function(Active, false))).await;
    cluster.run(INTERVAL).await;
    let text = "mlx5_core 0000:5d:00.2: poll_health:471:(pid 0): device's health compromised - reached miss count";
    let (time, kinds) = (cluster.now(), [AsyncEvent::PORT_ERR, AsyncEvent::DEVICE_FATAL]);
    let leave = |batch: &mut Batch| {
        batch.ports.push(function(Down, false));
        batch.events.extend(kinds.map(|kind| Event::new(time, "mlx5_2", kind)));
        batch.kernel_lines.push(KernelLine { time, text: text.into() });
    };
    cluster.report_with(1, &[], leave).await;
    cluster.run(INTERVAL).await;
    cluster.report_with(1, &[], |batch| batch.ports.push(function(PortState::Unknown, true))).await;
    cluster.run(MINUTE).await;
    assert_eq!(cluster.sent(), NOTHING);
    assert_eq!(cluster.site.get("/api/v1/links?health=ok").await["total"], 3);
    assert_eq!(cluster.site.get("/api/v1/links").await["total"], 3);
}
