//! Many busy nodes, for measuring a server: as agents that send to it, or as exporters that Prometheus scrapes.

mod agent;
mod exporters;
mod node;

use std::sync::Arc;

use agent::Agent;
use anyhow::Result;
pub use exporters::serve_exporters;
use fabricwatch_core::model::{Millis, Time};
use node::Node;
use serde_json::json;
use tokio::task::JoinSet;

use crate::client::Client;
use crate::cluster::{FatTree, Network};

#[derive(Clone, Copy)]
pub struct Fleet {
    pub nodes: usize,
    pub ports: usize,
    pub interval: Millis,
}

impl Fleet {
    /// Their readings are spread over the interval.
    fn nodes(self, start: Time) -> impl Iterator<Item = Node> {
        let tree = FatTree { rails: self.ports, ..FatTree::plain("load", 2, self.nodes, 32, 0) };
        let (network, interval) = (Arc::new(Network::new(tree)), self.interval);
        (0..self.nodes).map(move |number| {
            let start = start + interval * number as Millis / self.nodes as Millis;
            Node { network: network.clone(), number, start, interval }
        })
    }
}

#[derive(Default)]
struct Totals {
    /// These two count what the server acknowledged.
    batches: usize,
    error_changes: usize,
    live_put_off: usize,
    backlog_put_off: usize,
    /// From a reading to its receipt.
    slowest_ms: Millis,
}

/// With a `length` it ends once that has passed and all is delivered, and prints what was sent as JSON.
pub async fn run(
    client: Client,
    fleet: Fleet,
    (part, parts): (usize, usize),
    backlog: Millis,
    length: Option<Millis>,
) -> Result<()> {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: limit, maximum: limit },
    )?;
    let clients = (part - 1..fleet.nodes).step_by(parts).map(|_| client.like_an_agent()).collect::<Result<Vec<_>>>()?;
    let (now, missed) = ((client.clock)(), backlog / fleet.interval);
    let mut agents = JoinSet::new();
    for (node, client) in fleet.nodes(now - missed * fleet.interval).skip(part - 1).step_by(parts).zip(clients) {
        let (backlog, stops) = (0..missed.cast_unsigned(), length.map(|length| now + length - 1));
        agents.spawn(Agent { node, client, backlog, stops }.run());
    }
    let mut all = Totals::default();
    while let Some(totals) = agents.join_next().await {
        let totals = totals??;
        all.batches += totals.batches;
        all.error_changes += totals.error_changes;
        all.live_put_off += totals.live_put_off;
        all.backlog_put_off += totals.backlog_put_off;
        all.slowest_ms = all.slowest_ms.max(totals.slowest_ms);
    }
    let Totals { batches, error_changes, live_put_off, backlog_put_off, slowest_ms } = all;
    println!(
        "{}",
        json!({"batches": batches, "error_changes": error_changes, "live_put_off": live_put_off,
            "backlog_put_off": backlog_put_off, "slowest_ms": slowest_ms})
    );
    Ok(())
}
