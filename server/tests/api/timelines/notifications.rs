//! No notification is lost, and none names a host that is healthy.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_core::model::Hostlist;
use fabricwatch_core::model::PortState::{Active, Down};

use super::*;
use crate::alerts::receiver;

fn hosts_of(alert: &Value, annotation: &str) -> BTreeSet<String> {
    let list = alert["annotations"][annotation].as_str().unwrap_or_default().trim_start_matches("--exclude=");
    list.parse::<Hostlist>().map(|hosts| hosts.iter().collect()).unwrap_or_default()
}

fn is_critical(alert: &Value) -> bool {
    alert["labels"]["severity"] == "critical" || alert["annotations"]["escalated"] == "critical"
}

#[tokio::test]
async fn an_unrelated_link_down_has_its_own_notification() {
    let mut cluster = Cluster::of(8).await;
    cluster.set_link(1, Down).await;
    cluster.set_link(2, Down).await;
    cluster.run(25 * SECOND).await;
    cluster.set_link(5, Down).await;
    cluster.run(INTERVAL).await;
    assert_eq!((cluster.sent().len(), cluster.last("hosts")), (2, "n5".into()));
}

#[tokio::test]
async fn an_acknowledged_warning_that_turns_critical_is_sent_again_and_keeps_its_notes() {
    let mut cluster = Cluster::of(4).await;
    let (url, alertmanager) = receiver(0).await;
    cluster.configure(&format!("[[receivers]]\nname = 'am'\nkind = 'alertmanager'\nurl = '{url}'")).unwrap();
    cluster.site.clock.set(cluster.now() + 1);
    cluster.report(1, &[("symbol_error", 500)]).await;
    cluster.run(INTERVAL).await;
    for note in ["on Monday", "", "cable ordered", "cable ordered"] {
        cluster.site.ok("PUT", "/api/v1/incidents/1/acknowledgement", json!({"note": note}).to_string()).await;
    }
    cluster.set_link(1, Down).await;
    cluster.run(INTERVAL).await;
    assert_eq!((cluster.sent().len(), cluster.last("escalated")), (2, "critical".into()));
    assert_eq!(cluster.only_incident().await["acknowledged"]["note"], "on Monday\ncable ordered");
    let alerts = alertmanager.lock().last().unwrap().as_array().unwrap().clone();
    assert_eq!(Vec::from_iter(alerts.iter().map(|alert| &alert["labels"]["severity"])), ["warning", "critical"]);
}

#[tokio::test]
async fn after_a_silence_only_what_remains_is_sent() {
    for wait in [INTERVAL, 3 * MINUTE] {
        let mut cluster = Cluster::of(8).await;
        cluster.site.ok("POST", "/api/v1/silences", json!({"hosts": "n[1-3]", "for": "1h"}).to_string()).await;
        for host in 1..=4 {
            cluster.set_link(host, Down).await;
        }
        cluster.run(2 * INTERVAL).await;
        assert_eq!((cluster.sent().len(), cluster.last("exclude")), (1, "--exclude=n4".into()));
        cluster.set_link(1, Active).await;
        cluster.set_link(2, Active).await;
        cluster.run(wait).await;
        cluster.site.ok("DELETE", "/api/v1/silences/1", "").await;
        cluster.run(2 * INTERVAL).await;
        assert_eq!((cluster.sent().len(), cluster.last("exclude")), (2, "--exclude=n3".into()));
        assert_eq!((cluster.last("host"), cluster.last("switch")), ("n3".into(), String::new()));
    }
}

#[tokio::test]
async fn a_leaf_that_dies_just_after_another_cable_of_its_spine_is_named() {
    let mut cluster = Cluster::of(12).await;
    // A second spine, so that leaf1 outlives the loss of one cable.
    let trunk = |leaf: usize| {
        let (near, far) = (format!("SW {} 10 {:#x}", 1000 + leaf, 0xa000 + leaf), format!("SW 2001 {leaf} 0xb2"));
        format!(
            "{near} 4x HDR - {far} ( 'leaf{leaf}' - 'spine2' )\n{far} 4x HDR - {near} ( 'spine2' - 'leaf{leaf}' )\n"
        )
    };
    cluster.site.ok("POST", "/api/v1/topology", cabling(12) + &String::from_iter((1..=3).map(trunk))).await;
    let mut sweeper = Sweeper::of(12);
    (1..=3).for_each(|leaf| sweeper.ports.entry((0xb2, leaf)).or_default().state = Active);
    cluster.sweeper = Some(sweeper);
    cluster.run(2 * INTERVAL).await;
    for ports in [&[(0xb2, 1)][..], &[(SPINE, 2), (0xb2, 2)]] {
        ports.iter().for_each(|port| cluster.sweeper.as_mut().unwrap().ports.get_mut(port).unwrap().state = Down);
        cluster.run(INTERVAL).await;
    }
    cluster.run(MINUTE).await;
    assert_eq!(
        (cluster.sent().len(), cluster.last("switch"), cluster.last("exclude")),
        (2, "leaf2".into(), "--exclude=n[5-8]".into())
    );
    cluster.sweeper.as_mut().unwrap().ports.values_mut().for_each(|port| port.state = Active);
    cluster.run(4 * MINUTE).await;
    let recovered = cluster.site.get("/api/v1/incidents/2").await;
    assert_eq!(
        (&recovered["state"], &recovered["summary"]),
        (&json!("resolved"), &json!("Switch leaf2 has failed or is cut off, with 4 hosts"))
    );
}

#[tokio::test]
async fn the_link_of_a_host_with_no_agent_is_critical_only_once_a_restart_is_ruled_out() {
    let (site, deliveries) = site_with_receiver(0).await;
    site.ok("POST", "/api/v1/topology", cabling(4)).await;
    let mut cluster =
        Cluster { site, deliveries, agents: Vec::new(), silent: Vec::new(), sweeper: Some(Sweeper::of(4)) };
    cluster.run(2 * INTERVAL).await;
    for state in [Down, Active, Down, Active, Down, Active] {
        cluster.sweeper.as_mut().unwrap().set_link(1, state);
        cluster.run(MINUTE).await;
    }
    assert!(!cluster.deliveries.lock().iter().any(|payload| is_critical(&payload["alerts"][0])));
    cluster.sweeper.as_mut().unwrap().set_link(2, Down);
    cluster.run(MINUTE).await;
    assert_eq!((cluster.last("host"), cluster.last("severity")), ("n2".into(), "warning".into()));
    cluster.run(15 * MINUTE).await;
    assert_eq!((cluster.last("host"), cluster.last("escalated")), ("n2".into(), "critical".into()));
}

/// What a random run did to one host.
#[derive(Default)]
struct Host {
    down_since: Option<Time>,
    /// Whether it has had errors, and when its link was last down, outside a silence.
    has_erred: bool,
    last_down: Option<Time>,
    silence: Option<Value>,
    /// Since when no silence has covered it.
    unsilenced: Time,
}

/// The incidents that a receiver holds as firing, by fingerprint. Checks each new notification's exclude list.
fn take_in(deliveries: &Deliveries, firing: &mut BTreeMap<String, Value>, hosts: &[Host], now: Time, seed: u64) {
    for payload in deliveries.lock().drain(..) {
        let alert = payload["alerts"][0].clone();
        for name in hosts_of(&alert, "exclude") {
            let host = &hosts[name[1..].parse::<usize>().unwrap() - 1];
            assert!(
                host.has_erred || host.last_down.is_some(),
                "seed {seed}: at {now}, {name} is healthy in {alert:#}"
            );
        }
        let fingerprint = alert["fingerprint"].as_str().unwrap().to_owned();
        _ = if alert["status"] == "firing" { firing.insert(fingerprint, alert) } else { firing.remove(&fingerprint) };
    }
}

#[tokio::test]
async fn every_fault_that_is_not_silenced_reaches_each_receiver_of_its_severity() {
    for seed in 0..4 {
        let (mut random, mut cluster) = (fastrand::Rng::with_seed(seed), Cluster::of(12).await);
        let (url, critical_only) = receiver(0).await;
        cluster
            .configure(&format!(
                "[[receivers]]\nname = 'pager'\nkind = 'webhook'\nseverity = 'critical'\nurl = '{url}'"
            ))
            .unwrap();
        let mut hosts = Vec::from_iter((0..12).map(|_| Host::default()));
        let (mut held, mut checked) = ([BTreeMap::new(), BTreeMap::new()], 0);
        for _ in 0..36 {
            for _ in 0..random.usize(..4) {
                let number = random.usize(1..=12);
                let host = &mut hosts[number - 1];
                match random.u8(..10) {
                    0..5 if host.down_since.is_none() => {
                        cluster.set_link(number, Down).await;
                        host.down_since = Some(cluster.now());
                    }
                    0..3 => {
                        cluster.set_link(number, Active).await;
                        host.down_since = None;
                    }
                    5 if host.down_since.is_none() => {
                        cluster.site.clock.set(cluster.now() + 1);
                        cluster.report(number, &[("symbol_error", 5000)]).await;
                        host.has_erred = true;
                    }
                    6 | 7 => match host.silence.take() {
                        Some(id) => {
                            cluster.site.ok("DELETE", &format!("/api/v1/silences/{id}"), "").await;
                            host.unsilenced = cluster.now();
                        }
                        None => {
                            let silence = json!({"hosts": format!("n{number}"), "for": "1d"}).to_string();
                            host.silence =
                                Some(cluster.site.ok("POST", "/api/v1/silences", silence).await["id"].clone());
                        }
                    },
                    _ => {
                        let firing = cluster.site.ok("GET", "/api/v1/incidents?state=firing", "").await;
                        if let Some(incident) = random.choice(firing["items"].as_array().unwrap()) {
                            cluster
                                .site
                                .ok("PUT", &format!("/api/v1/incidents/{}/acknowledgement", incident["id"]), "")
                                .await;
                        }
                    }
                }
                host.last_down = host.last_down.max(host.down_since.filter(|_| host.silence.is_none()));
            }
            cluster.step(random.choice([INTERVAL, INTERVAL, 6 * INTERVAL]).unwrap()).await;
            let now = cluster.now();
            for (deliveries, firing) in [&cluster.deliveries, &critical_only].into_iter().zip(&mut held) {
                take_in(deliveries, firing, &hosts, now, seed);
                // A fault that joins a notified incident is sent with its next update, after two minutes.
                let is_due = |host: &Host| {
                    host.silence.is_none()
                        && host.down_since.is_some_and(|since| now - since.max(host.unsilenced) > 3 * MINUTE)
                };
                for (number, _) in (1..).zip(&hosts).filter(|(_, host)| is_due(host)) {
                    let is_named =
                        |alert: &Value| is_critical(alert) && hosts_of(alert, "hosts").contains(&format!("n{number}"));
                    assert!(
                        firing.values().any(is_named),
                        "seed {seed}: at {now}, nothing names n{number}: {firing:#?}"
                    );
                    checked += 1;
                }
            }
        }
        assert!(checked > 0, "seed {seed} had no lasting fault");
    }
}
