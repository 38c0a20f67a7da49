//! The same nodes as Prometheus would see them: their counters and nothing else, at `/1`, `/2` and so on.

use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::Path;
use axum::http::{StatusCode, header};

use super::Fleet;
use super::node::Node;
use crate::client::Clock;
use crate::cluster::FatTree;

pub async fn serve_exporters(address: SocketAddr, fleet: Fleet, clock: Clock) -> Result<()> {
    let nodes: Arc<[Node]> = fleet.nodes(clock() - fleet.interval).collect();
    let scrape = move |Path(number): Path<usize>| async move {
        let node = nodes.get(number.wrapping_sub(1)).ok_or(StatusCode::NOT_FOUND)?;
        let text = exposition(node, node.readings_by(clock()));
        Ok::<_, StatusCode>(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
    };
    let listener =
        tokio::net::TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, axum::Router::new().route("/{number}", axum::routing::get(scrape))).await?)
}

fn exposition(node: &Node, reading: u64) -> String {
    let ports: Vec<_> =
        (0..node.network.tree.rails).map(|rail| (FatTree::device(rail), node.counters(rail, reading))).collect();
    let mut text = String::new();
    for (counter, _) in ports[0].1.iter() {
        _ = writeln!(text, "# TYPE simulated_infiniband_{counter}_total counter");
        for (device, value) in ports.iter().filter_map(|(device, counters)| Some((device, counters.get(counter)?))) {
            let value = counter.in_base_units(*value);
            _ = writeln!(text, "simulated_infiniband_{counter}_total{{device=\"{device}\",port=\"1\"}} {value}");
        }
    }
    text
}
