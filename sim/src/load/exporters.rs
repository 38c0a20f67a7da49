//! The same nodes as Prometheus would see them: their counters and nothing else, at `/1`, `/2` and so on.
//! `/1/720` gives that many readings of a node with their times, for `promtool tsdb create-blocks-from openmetrics`.

use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::routing::get;
use fabricwatch_core::model::DAY;

use super::Fleet;
use super::node::Node;
use crate::client::Clock;
use crate::cluster::FatTree;

pub async fn serve_exporters(address: SocketAddr, fleet: Fleet, clock: Clock) -> Result<()> {
    let nodes: Arc<[Node]> = fleet.nodes(clock() - fleet.interval).collect();
    let scrape = async move |State(nodes): State<Arc<[Node]>>, Path(number): Path<usize>| {
        let node = nodes.get(number.wrapping_sub(1)).ok_or(StatusCode::NOT_FOUND)?;
        let text = exposition(node, node.readings_by(clock()), "");
        Ok::<_, StatusCode>(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
    };
    let history = async |State(nodes): State<Arc<[Node]>>, Path((number, readings)): Path<(usize, u16)>| {
        let node = nodes.get(number.wrapping_sub(1)).ok_or(StatusCode::NOT_FOUND)?;
        // From a whole block's start, so that Prometheus fills its chunks.
        let stamp = |reading: u16| {
            format!(" {}", (node.start.floor(DAY) + i64::from(reading) * node.interval).0 as f64 / 1000.0)
        };
        let all: String = (0..readings).map(|reading| exposition(node, reading.into(), &stamp(reading))).collect();
        Ok::<_, StatusCode>(all + "# EOF\n")
    };
    let router = Router::new().route("/{number}", get(scrape)).route("/{number}/{readings}", get(history));
    let listener =
        tokio::net::TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, router.with_state(nodes)).await?)
}

fn exposition(node: &Node, reading: u64, stamp: &str) -> String {
    let ports: Vec<_> =
        (0..node.network.tree.rails).map(|rail| (FatTree::device(rail), node.counters(rail, reading))).collect();
    let mut text = String::new();
    for (counter, _) in ports[0].1.iter() {
        for (device, value) in ports.iter().filter_map(|(device, counters)| Some((device, counters.get(counter)?))) {
            let value = counter.in_base_units(*value);
            _ = writeln!(text, "simulated_infiniband_{counter}_total{{device=\"{device}\",port=\"1\"}} {value}{stamp}");
        }
    }
    text
}
