use super::*;

#[tokio::test]
async fn an_outage_of_the_management_network_is_agents_silent_and_no_link_down() {
    let mut cluster = Cluster::swept(8).await;
    cluster.silent.extend(1..=8);
    cluster.sweeper.as_mut().unwrap().is_silent = true;
    cluster.run(2 * MINUTE).await;
    assert_eq!(["alertname", "hosts", "exclude"].map(|name| cluster.last(name)), ["AgentsSilent", "n[1-8]", ""]);
    cluster.run(20 * MINUTE).await;
    cluster.silent.clear();
    cluster.sweeper.as_mut().unwrap().is_silent = false;
    cluster.run(3 * MINUTE).await;
    assert_eq!(cluster.sent(), ["AgentsSilent", "resolved"]);
}

#[tokio::test]
async fn a_few_silent_agents_get_the_time_of_a_restart_unless_their_links_stay_up() {
    let mut unswept = Cluster::of(8).await;
    unswept.silent.extend(1..=3);
    unswept.run(14 * MINUTE).await;
    assert_eq!(unswept.sent(), NOTHING);
    unswept.run(2 * MINUTE).await;
    assert_eq!((unswept.sent().len(), unswept.last("hosts")), (1, "n[1-3]".into()));
    unswept.silent.extend(4..=8);
    unswept.run(2 * MINUTE).await;
    assert_eq!((unswept.sent().len(), unswept.last("hosts")), (2, "n[4-8]".into()), "dead hosts hide no outage");

    let mut swept = Cluster::swept(8).await;
    swept.silent.extend(1..=3);
    swept.run(2 * MINUTE).await;
    assert_eq!(swept.sent(), ["AgentsSilent"]);
}

#[tokio::test]
async fn the_servers_own_downtime_pages_nobody_again_and_calls_no_agent_silent() {
    let mut cluster = Cluster::of(8).await;
    cluster.set_link(2, PortState::Down).await;
    cluster.run(10 * SECOND).await;
    cluster.site.clock.set(cluster.now() + 20 * MINUTE);
    cluster.site.restart().await;
    for _ in 0..6 {
        cluster.site.pass(INTERVAL).await;
    }
    cluster.run(4 * MINUTE).await;
    assert_eq!(cluster.sent(), ["LinkDown"]);
    cluster.silent.push(2);
    cluster.run(4 * MINUTE).await;
    assert_eq!(cluster.sent(), ["LinkDown"], "a link that nobody sees is not mended");
}

#[tokio::test]
async fn a_dead_hosts_time_runs_on_through_a_restart_and_begins_again_after_an_outage() {
    for (downtime, minutes_after) in [(0, 5), (10 * MINUTE, 15)] {
        let mut cluster = Cluster::of(4).await;
        cluster.silent.push(2);
        cluster.run(10 * MINUTE).await;
        cluster.site.clock.set(cluster.now() + downtime);
        cluster.site.restart().await;
        cluster.run((minutes_after - 1) * MINUTE).await;
        assert_eq!(cluster.sent(), NOTHING);
        cluster.run(2 * MINUTE).await;
        assert_eq!(cluster.sent(), ["AgentsSilent"]);
    }
}

#[tokio::test]
async fn restarts_in_quick_succession_do_not_hold_back_the_alert_for_a_dead_host() {
    let mut cluster = Cluster::of(4).await;
    cluster.silent.push(2);
    cluster.run(14 * MINUTE).await;
    for _ in 0..3 {
        cluster.site.restart().await;
        cluster.run(40 * SECOND).await;
    }
    assert_eq!(cluster.sent(), ["AgentsSilent"]);
}

#[tokio::test]
async fn a_sweep_that_fails_or_stops_is_sent() {
    let mut cluster = Cluster::swept(4).await;
    cluster.sweeper.as_mut().unwrap().failure = Some("the port is down");
    cluster.run(3 * MINUTE).await;
    assert_eq!(cluster.last("summary"), "The sweeper sweep@head is failing: the port is down");
    cluster.sweeper.as_mut().unwrap().failure = None;
    cluster.run(3 * MINUTE).await;
    cluster.sweeper.as_mut().unwrap().is_silent = true;
    cluster.run(3 * MINUTE).await;
    assert_eq!(cluster.sent(), ["SweepFailing", "resolved", "SweepFailing"]);
}
