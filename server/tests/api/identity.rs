//! Which host an agent's readings belong to, and what the server asks for when it lacks some.

use fabricwatch_core::model::{Guid, HostInfo, PortState};
use fabricwatch_core::wire::{self, Upload};
use serde_json::{Value, json};

use crate::site::{Agent, INTERVAL, Site};

/// Sends one reading in the stream `run`.
async fn send(site: &Site, run: &str, agent: &mut Agent, rises: &[(&str, u64)]) -> Value {
    site.clock.set(site.clock.now() + 1000);
    let batch = agent.read(site.clock.now(), rises);
    send_batch(site, run, agent, batch).await
}

async fn send_batch(site: &Site, run: &str, agent: &Agent, batch: wire::Batch) -> Value {
    let (stream, host, sent, oldest_seq) = (run.into(), agent.host.clone(), site.clock.now(), 1);
    let upload =
        Upload { version: wire::VERSION, stream, host, simulated: false, sent, oldest_seq, batches: vec![batch] };
    site.ok("POST", wire::PATH, json!(upload).to_string()).await
}

fn machine(name: &str, guid: u64) -> Agent {
    let mut agent = Agent::new(name);
    agent.info.guid = Some(Guid(guid));
    agent
}

async fn symbol_errors(site: &Site) -> Vec<(String, u64)> {
    let ports = site.get("/api/v1/ports").await;
    let total =
        |port: &Value| (port["host"].as_str().unwrap().into(), port["counters"]["symbol_error"].as_u64().unwrap());
    ports["items"].as_array().unwrap().iter().map(total).collect()
}

#[tokio::test]
async fn a_host_that_gains_a_domain_keeps_its_history_and_a_namesake_elsewhere_is_another() {
    let mut site = Site::new().await;
    send(&site, "first", &mut machine("n4", 4), &[]).await;
    let mut renamed = machine("N4.cluster.example", 4);
    send(&site, "second", &mut renamed, &[]).await;
    send(&site, "elsewhere", &mut machine("n4.other.example", 5), &[]).await;
    site.restart().await;
    assert_eq!(send(&site, "second", &mut renamed, &[("symbol_error", 7)]).await["wants_snapshot"], false);
    assert_eq!(symbol_errors(&site).await, [("n4".into(), 7), ("n4.other.example".into(), 0)]);
}

#[tokio::test]
async fn two_hosts_of_one_name_are_kept_apart_through_their_restarts() {
    let site = Site::new().await;
    for run in ["first", "second"] {
        let (mut one, mut other) = (machine("n1", 0xa1), machine("n1", 0xb2));
        for rises in [0, 1] {
            send(&site, &format!("one's {run}"), &mut one, &[("symbol_error", 3 * rises)]).await;
            send(&site, &format!("other's {run}"), &mut other, &[("symbol_error", 500 * rises)]).await;
        }
        assert_eq!(symbol_errors(&site).await, [("n1".into(), 3), ("n1~0000b2".into(), 500)]);
    }
}

#[tokio::test]
async fn a_server_that_lacks_delivered_readings_asks_until_the_host_is_described_again() {
    let (site, mut agent) = (Site::new().await, machine("n1", 1));
    send(&site, "run", &mut agent, &[]).await;
    // This reading went to the database that a backup has since replaced.
    agent.info.state = PortState::Down;
    agent.read(site.clock.now() + 1, &[]);
    for _ in 0..2 {
        assert_eq!(send(&site, "run", &mut agent, &[]).await["wants_snapshot"], true);
    }
    let mut batch = agent.read(site.clock.now() + 1, &[]);
    batch.host = Some(HostInfo { interval_ms: INTERVAL, ..HostInfo::default() });
    assert_eq!(send_batch(&site, "run", &agent, batch).await["wants_snapshot"], false);
    assert_eq!(send(&site, "run", &mut agent, &[]).await["wants_snapshot"], false);
}
