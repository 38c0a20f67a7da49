//! A rail-optimised RoCE pod, as a poller of its switches and its hosts' agents report it.

use std::collections::BTreeMap;

use fabricwatch_core::model::{Counter, CounterMap, HostInfo, LinkLayer, PortInfo, PortName, PortState, Rate, Time};
use fabricwatch_core::topology::{Discovery, NodeKind, Wire, WireEnd};
use fabricwatch_core::wire::{Batch, Recorder};
use serde_json::{Value, json};

use crate::site::{Agent, INTERVAL, START, Site};

/// A switch's port, a counter and its rise.
type Rise<'a> = (&'a str, &'a str, u64);

/// All of one interval, in microseconds.
const ALWAYS: u64 = 1000 * INTERVAL as u64;

/// Host `nH` has `ens0` on `leafL`, two hosts to each of four leaves, and `ens1` on the same port of `leafL+4`. Each leaf's
/// `swp3` and `swp4` lead to the two spines. Only `ens0` has an agent, with the address 10.1.0.H.
struct Pod {
    site: Site,
    agents: Vec<Agent>,
    poller: Agent,
    ports: BTreeMap<String, (PortState, CounterMap<u64>)>,
    wires: Vec<Wire>,
    silent: &'static str,
    recorder: Recorder,
    last: Option<Time>,
    seq: u64,
}

fn end(node: String, interface: String) -> WireEnd {
    let kind = interface.starts_with("swp").then_some(NodeKind::Switch);
    WireEnd { node, interface, kind, ..WireEnd::default() }
}

fn cabling() -> Vec<Wire> {
    let of_leaf = |leaf: usize| {
        (1..=4).map(move |port| {
            let far = match port {
                1 | 2 => end(format!("n{}.example.org", (leaf - 1) % 4 * 2 + port), format!("ens{}", (leaf - 1) / 4)),
                _ => end(format!("spine{}", port - 2), format!("swp{leaf}")),
            };
            [end(format!("leaf{leaf}"), format!("swp{port}")), far]
        })
    };
    (1..=8).flat_map(of_leaf).collect()
}

impl Pod {
    async fn new() -> Pod {
        Pod::with(8, |_| {}).await
    }

    async fn with(agents: usize, recable: impl FnOnce(&mut Vec<Wire>)) -> Pod {
        let agent = |number| {
            let mut agent = Agent::new(&format!("n{number}"));
            let (gids, mac) =
                (vec![format!("::ffff:10.1.0.{number}").parse().unwrap()], Some(format!("02:00:00:00:00:0{number}")));
            agent.info =
                PortInfo { link_layer: LinkLayer::Ethernet, netdev: Some("ens0".into()), gids, mac, ..agent.info };
            agent
        };
        let mut wires = cabling();
        let counters: CounterMap<u64> = Counter::all().filter(|it| it.is_of_switch()).map(|it| (it, 0)).collect();
        let polled = wires.iter().flatten().filter(|end| end.kind.is_some());
        let ports = polled
            .map(|end| (format!("{} {}", end.node, end.interface), (PortState::Active, counters.clone())))
            .collect();
        recable(&mut wires);
        let (site, agents, poller) =
            (Site::new().await, (1..=agents).map(agent).collect(), Agent::new("switches@head"));
        let mut pod = Pod {
            site,
            agents,
            poller,
            ports,
            wires,
            silent: "none",
            recorder: Recorder::default(),
            last: None,
            seq: 0,
        };
        pod.rounds(2, &[]).await;
        pod
    }

    async fn rounds(&mut self, count: usize, rises: &[Rise<'_>]) {
        for _ in 0..count {
            self.site.clock.set(self.site.clock.now() + INTERVAL);
            let time = self.site.clock.now();
            for (port, counter, rise) in rises {
                let (counters, counter) = (&mut self.ports.get_mut(*port).unwrap().1, Counter::named(counter).unwrap());
                counters.insert(counter, counters.get(counter).unwrap() + rise);
            }
            let since = self.last.replace(time);
            let readings = self.ports.iter().filter_map(|(name, (state, counters))| {
                let rate = Some(Rate { mbps: 400_000, lanes: None, generation: None });
                let read = (
                    PortInfo { state: *state, link_layer: LinkLayer::Ethernet, rate, ..PortInfo::default() },
                    counters.clone(),
                );
                let (info, counters) = if name.starts_with(self.silent) { Default::default() } else { read };
                self.recorder.record(&PortName::new(name, 1), &info, &counters, since, time)
            });
            let (ports, wires) = (readings.collect(), std::mem::take(&mut self.wires));
            let host = since.is_none().then(|| HostInfo { interval_ms: INTERVAL, sweeps: true, ..HostInfo::default() });
            let discovery = (!wires.is_empty()).then(|| Box::new(Discovery { wires, ..Discovery::default() }));
            self.seq += 1;
            self.site
                .upload(
                    &self.poller,
                    &[Batch { seq: self.seq, time, since, host, ports, discovery, ..Batch::default() }],
                )
                .await;
            for agent in &mut self.agents {
                let batch = agent.read(time, &[]);
                self.site.upload(agent, &[batch]).await;
            }
            self.site.app.run_due_tasks().await.unwrap();
        }
    }

    /// The diagnosis of a job on these hosts, in which each pair's requests went unanswered.
    async fn fail(&self, nodes: &str, pairs: &[(u8, u8)]) -> Value {
        let line = |(host, peer): &(u8, u8)| {
            format!(
                "n{host}:840:843 [0] transport/net_ib.cc:1296 NCCL WARN NET/IB : Got completion from peer 10.1.0.{peer}<60030> with error 12, opcode 0, len 0, vendor err 129 (Recv)\n"
            )
        };
        self.site.end_job("1", nodes, START, &pairs.iter().map(line).collect::<String>()).await;
        let diagnosis = self.site.get("/api/v1/jobs/1/diagnosis").await;
        let steps = diagnosis["next_steps"].to_string();
        assert!(
            !["perfquery", "iblinkinfo", "ibqueryerrors", "ibdiagnet"].iter().any(|tool| steps.contains(tool)),
            "{steps}"
        );
        diagnosis
    }

    async fn links(&self, health: &str) -> Vec<String> {
        let links = self.site.get(&format!("/api/v1/links?health={health}")).await;
        links["items"].as_array().unwrap().iter().map(nodes).collect()
    }

    async fn incidents(&self) -> Vec<String> {
        let incidents = self.site.get("/api/v1/incidents").await;
        incidents["items"].as_array().unwrap().iter().map(|it| it["summary"].as_str().unwrap().to_owned()).collect()
    }
}

/// A link's nodes in order of name, or a host's or switch's name.
fn nodes(link: &Value) -> String {
    let Some(ends) = link["ends"].as_array() else { return link["name"].as_str().unwrap_or_default().into() };
    let mut names = Vec::from_iter(ends.iter().map(|end| end["node"].as_str().unwrap()));
    names.sort_unstable();
    names.join(" ")
}

#[track_caller]
fn assert_blames(diagnosis: &Value, verdict: &str, suspect: &str) {
    assert_eq!(
        (&diagnosis["verdict"], &*nodes(&diagnosis["suspects"][0])),
        (&json!(verdict), suspect),
        "{diagnosis:#}"
    );
}

/// n3's adapter pauses leaf2, which pauses n4 and spine1, which pauses leaf1, which pauses n1.
const STORM: [Rise; 7] = [
    ("leaf2 swp1", "switch_storm_paused", ALWAYS),
    ("leaf2 swp2", "switch_storm_pausing", ALWAYS),
    ("leaf2 swp3", "switch_storm_pausing", ALWAYS),
    ("spine1 swp2", "switch_storm_paused", ALWAYS),
    ("spine1 swp1", "switch_storm_pausing", ALWAYS),
    ("leaf1 swp3", "switch_storm_paused", ALWAYS),
    ("leaf1 swp1", "switch_storm_pausing", ALWAYS),
];

#[tokio::test]
async fn cables_join_the_hosts_ports_by_name_or_by_mac_and_a_port_with_no_neighbour_is_watched_too() {
    let mut pod = Pod::with(2, |wires| {
        let mac = "02:00:00:00:00:02".to_owned();
        wires[1][1] = WireEnd { mac: Some(mac.clone()), ..end(mac.clone(), mac) };
        wires.remove(4);
    })
    .await;
    let links = pod.site.get("/api/v1/links?host=n[1-2]").await;
    let ends = BTreeMap::from_iter(
        links["items"].as_array().unwrap().iter().map(|link| (nodes(link), link["ends"][0]["device"].clone())),
    );
    assert_eq!(json!(ends), json!({"leaf1 n1": "mlx5_0", "leaf1 n2": "mlx5_0"}));
    pod.rounds(1, &[("leaf2 swp1", "switch_fcs_errors", 9000), ("spine2 swp3", "switch_fcs_errors", 500)]).await;
    assert_eq!(pod.links("degraded").await, ["leaf2", "leaf3 spine2"]);
}

#[tokio::test]
async fn a_pulled_cable_is_remembered_and_a_silent_switch_is_unobserved() {
    let mut pod = Pod::with(0, |_| {}).await;
    (pod.ports.get_mut("leaf3 swp1").unwrap().0, pod.silent) = (PortState::Down, "leaf1 ");
    pod.rounds(1, &[]).await;
    pod.site.restart().await;
    (pod.recorder, pod.last) = Default::default();
    pod.rounds(2, &[]).await;
    assert_eq!(pod.links("down").await, ["leaf3 n5.example.org"]);
    assert_eq!(pod.links("unobserved").await.len(), 4, "the spines do not see what it receives");
    assert_eq!(pod.links("ok").await.len(), 27);
}

#[tokio::test]
async fn a_storm_is_traced_to_a_host_outside_the_job_although_a_spine_is_silent() {
    let mut pod = Pod::new().await;
    pod.silent = "spine1 ";
    let drops = ("leaf1 swp3", "switch_lossless_drops_prio3", 5000);
    pod.rounds(14, &[&STORM[..], &[drops]].concat()).await;
    assert_eq!(pod.incidents().await, ["Link n3 mlx5_0:1 ↔ leaf2 swp1 is in a pause storm"]);
    let diagnosis = pod.fail("n1,n8", &[(1, 8)]).await;
    assert_blames(&diagnosis, "node", "n3");
    assert!(diagnosis["evidence"].to_string().contains("through leaf2, spine1, leaf1"), "{diagnosis:#}");
    assert!(diagnosis["missing"].to_string().contains("The counters of spine1"), "{diagnosis:#}");
}

#[tokio::test]
async fn a_storm_that_no_host_starts_is_the_switchs() {
    let mut pod = Pod::new().await;
    pod.rounds(3, &STORM[1..]).await;
    assert_blames(&pod.fail("n1,n8", &[(1, 8)]).await, "fabric", "leaf2");
}

#[tokio::test]
async fn switches_that_pause_each_other_in_a_circle_raise_an_alert() {
    let mut pod = Pod::with(0, |_| {}).await;
    let circle = ["leaf1 swp3", "spine1 swp2", "leaf2 swp4", "spine2 swp1"];
    pod.rounds(14, &circle.map(|port| (port, "switch_storm_pausing", ALWAYS))).await;
    assert_eq!(pod.incidents().await, ["4 links are in a pause storm"]);
}

#[tokio::test]
async fn drops_on_a_lossless_priority_come_before_other_discards() {
    let mut pod = Pod::new().await;
    pod.rounds(2, &[("leaf4 swp2", "switch_lossless_drops_prio3", 400), ("leaf1 swp1", "switch_in_discards", 90_000)])
        .await;
    assert_eq!(pod.incidents().await, ["Link n8 mlx5_0:1 ↔ leaf4 swp2 drops lossless traffic"]);
    let diagnosis = pod.fail("n1,n8", &[(1, 8)]).await;
    assert_blames(&diagnosis, "fabric", "leaf4 n8");
    assert!(diagnosis["summary"].as_str().unwrap().contains("lossless priority 3"), "{diagnosis:#}");
}

#[tokio::test]
async fn several_failing_pairs_narrow_ecmps_candidates() {
    let mut pod = Pod::new().await;
    pod.rounds(1, &[("spine1 swp2", "switch_fcs_errors", 90_000), ("spine2 swp1", "switch_fcs_errors", 9000)]).await;
    assert_blames(&pod.fail("n[1-8]", &[(3, 1), (5, 2), (2, 7)]).await, "fabric", "leaf1 spine2");

    let diagnosis = Pod::new().await.fail("n[1-8]", &[(3, 1), (5, 2), (2, 7)]).await;
    assert_eq!(diagnosis["verdict"], "inconclusive");
    assert!(diagnosis["missing"].to_string().contains("All 3 failing pairs could cross only 2 links"), "{diagnosis:#}");
}

#[tokio::test]
async fn no_link_of_a_silent_switch_is_clean() {
    let mut pod = Pod::new().await;
    pod.silent = "leaf1 ";
    pod.rounds(3, &[]).await;
    let diagnosis = pod.fail("n1,n8", &[(1, 8)]).await;
    let examined = diagnosis["links_examined"].as_array().unwrap();
    assert_eq!(examined.len(), 6);
    for link in examined {
        assert_eq!(link["state"], if nodes(link).contains("leaf1") { "unobserved" } else { "clean" }, "{link}");
    }
}

#[tokio::test]
async fn the_three_views_draw_the_rails() {
    let mut pod = Pod::with(0, |_| {}).await;
    pod.rounds(1, &[("leaf6 swp2", "switch_fcs_errors", 9000)]).await;
    let layout = pod.site.get("/api/v1/topology").await;
    assert_eq!((&layout["subnets"][0]["tiers"], &layout["subnets"][0]["hosts"]), (&json!([8, 2]), &json!(8)));
    assert_eq!(layout["rails"], json!([{"device": "ens0", "switches": 4}, {"device": "ens1", "switches": 4}]));
    for (view, expected) in
        [("time", "leaf6 swp2"), ("switches", "Tier 1: leaves, rail ens1"), ("tiers", "4 leaves, rail ens1")]
    {
        let page = pod.site.page(&format!("/fabric?view={view}")).await;
        assert!(page.contains(expected) && page.contains("leaf8") && !page.contains("Nothing reads"), "{view}: {page}");
    }
}

#[tokio::test]
async fn a_port_that_stops_giving_its_errors_is_neither_ok_nor_clean() {
    let mut pod = Pod::new().await;
    pod.ports.get_mut("spine1 swp1").unwrap().1.retain(|counter, _| !counter.signal().is_link_error());
    (pod.recorder, pod.last) = Default::default();
    pod.rounds(2, &[]).await;
    assert_eq!(pod.links("unobserved").await, ["leaf1 spine1"]);
    let diagnosis = pod.fail("n1,n8", &[(1, 8)]).await;
    let mut examined = diagnosis["links_examined"].as_array().unwrap().iter();
    assert_eq!(examined.find(|link| nodes(link) == "leaf1 spine1").unwrap()["state"], "unobserved");
    assert!(diagnosis["missing"].to_string().contains("The counters of spine1"), "{diagnosis:#}");
}
