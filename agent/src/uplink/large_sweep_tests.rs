//! Large sweeps, from the spool to a real server.

use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use fabricwatch_core::model::{Counter, Guid, HostInfo, PortInfo, PortState, Rate, Time};
use fabricwatch_core::topology::{Cable, CableEnd, Discovery, NodeKind};
use fabricwatch_core::wire::{Batch, PortReading, Snapshot};
use fabricwatch_tests::{AGENT_TOKEN, Server};
use tempfile::TempDir;

use super::{Client, Credentials, Uplink};
use crate::spool::{Owner, Spool, States};

const HOSTS_PER_SWITCH: u32 = 40;

/// The first sweep of so many switches, each with its hosts.
fn first_sweep(switches: u32, time: Time) -> Batch {
    let rate = Rate::from_lanes(4, "HDR");
    let cable = |number: u32| {
        let (switch, port) = (number / HOSTS_PER_SWITCH, number % HOSTS_PER_SWITCH + 1);
        let host =
            CableEnd::new(NodeKind::Adapter, Guid(0x10_0000 + u64::from(number)), 1, &format!("n{number} mlx5_0"));
        let leaf = CableEnd::new(NodeKind::Switch, Guid(1 + u64::from(switch)), port, &format!("leaf{switch}"));
        Cable::new([host, leaf], rate.clone())
    };
    let cables: Vec<Cable> = (0..switches * HOSTS_PER_SWITCH).map(cable).collect();
    let info = PortInfo { state: PortState::Active, rate: rate.clone(), ..PortInfo::default() };
    let snapshot = Snapshot { info, counters: Counter::all().take(21).map(|counter| (counter, 7)).collect() };
    let reading = |end: &CableEnd| PortReading {
        device: end.node.to_string(),
        port: end.port,
        since: None,
        changes: Default::default(),
        snapshot: Some(Box::new(snapshot.clone())),
    };
    let ports = cables.iter().flat_map(|cable| &cable.ends).map(reading).collect();
    let routes = (1..=switches).map(|switch| (Guid(switch.into()), vec![1; cables.len().min(49_151)])).collect();
    let host = Some(HostInfo { sweeps: true, interval_ms: 3_600_000, ..HostInfo::default() });
    let discovery = Some(Box::new(Discovery { cables, routes, ..Discovery::default() }));
    Batch { time, host, ports, discovery, ..Batch::default() }
}

/// Delivers a first sweep as a new run of the sweeper would, with the default spool limit.
fn deliver(server: &Server, switches: u32) {
    let dir = TempDir::new().unwrap();
    let token = dir.path().join("token");
    std::fs::write(&token, AGENT_TOKEN).unwrap();
    let words = ["agent", "--token-file", token.to_str().unwrap()];
    let credentials =
        Credentials::from_arg_matches(&Credentials::augment_args(Command::new("agent")).get_matches_from(words));
    let (mut spool, _) = Spool::open(dir.path(), 64 << 20, Owner { host: "sweep@head".into(), boot_id: None }).unwrap();
    spool.keeps_order = true;
    spool.begin_segment(States::new());
    let clock = spool.clock();
    let uplink = Uplink::start(spool, Client::new(&server.url, credentials.unwrap()).unwrap()).unwrap();
    let began = clock.now();
    uplink.send(first_sweep(switches, began), States::new);
    uplink.send(Batch { time: clock.now(), since: Some(began), ..Batch::default() }, States::new);
    uplink.drain(Duration::from_secs(1200));
    assert!(uplink.0.state().spool.is_empty() && !uplink.take_snapshot_request());
}

fn total(server: &Server, list: &str) -> u32 {
    server.client().get(&format!("/{list}limit=1"))["total"].as_u64().unwrap() as u32
}

fn deliver_whole(switches: u32) -> Server {
    let server = Server::start(&[]);
    deliver(&server, switches);
    let tables = || -> u64 {
        let topology = server.client().get("/topology");
        topology["subnets"].as_array().unwrap().iter().filter_map(|subnet| subnet["forwarding_tables"].as_u64()).sum()
    };
    fabricwatch_tests::wait_until("the last table", || tables() == u64::from(switches));
    let links = switches * HOSTS_PER_SWITCH;
    assert_eq!([total(&server, "ports?"), total(&server, "links?health=ok&")], [2 * links, links]);
    assert_eq!(server.client().list("/hosts")[0]["losses"], serde_json::json!([]));
    server
}

#[test]
fn a_first_sweep_in_parts_hides_only_the_ports_that_it_did_not_see() {
    let server = deliver_whole(90);
    deliver(&server, 88);
    let hidden = 2 * HOSTS_PER_SWITCH;
    fabricwatch_tests::wait_until("the cache", || total(&server, "links?health=unobserved&") == hidden);
    assert_eq!(total(&server, "links?health=ok&"), 88 * HOSTS_PER_SWITCH);
}

#[test]
#[ignore = "it takes minutes without optimisation"]
fn a_first_sweep_of_100_000_ports_is_delivered_whole() {
    deliver_whole(1250);
}
