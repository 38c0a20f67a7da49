//! `fabricwatch backfill prometheus`: reads a few nodes' samples of two hours at a time, and sends their history.

use std::collections::HashMap;
use std::net::IpAddr;

use anyhow::ensure;
use fabricwatch_core::backfill::prometheus::{Exporter, Histories, Labels, cables};
use fabricwatch_core::backfill::{LEAST_AGE_OF_READINGS, NodeHistory, READINGS_PATH, Readings, ReadingsAdded};
use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, Span};
use fabricwatch_core::topology::Cable;
use reqwest::Url;

use super::query::Prometheus;
use super::{Common, post, slices};
use crate::cli::client::{Client, server_url};
use crate::cli::output::{self, local_time};

const SLICE: Millis = 2 * HOUR;
/// Hosts with eight adapters, or switches with 64 ports, then give one to three million samples.
const NODES_PER_QUERY: usize = 16;
/// Keeps each of the server's commits short.
const PORT_READINGS_PER_UPLOAD: usize = 20_000;

#[derive(clap::Args)]
#[command(after_help = "The server's admin token is read from FABRICWATCH_TOKEN, and a bearer token for Prometheus, \
    if it takes one, from FABRICWATCH_PROMETHEUS_TOKEN.")]
pub struct Args {
    /// Prometheus, or a store with its API, such as http://prometheus:9090
    #[arg(value_name = "URL", value_parser = server_url)]
    url: Url,
    /// Read only the series with these labels, such as 'cluster="east"'
    #[arg(long = "match", value_name = "MATCHERS", default_value = "")]
    matchers: String,
    /// The label that names the host in node_exporter's series
    #[arg(long, value_name = "LABEL", default_value = "instance", value_parser = label_name)]
    host_label: String,
    #[command(flatten)]
    common: Common,
}

fn label_name(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then(|| text.to_owned()).ok_or("expected a label's name, such as nodename")
}

struct Backfill<'a> {
    args: &'a Args,
    prometheus: Prometheus,
    client: Client,
    histories: Histories,
    /// Hosts' own names, by the value of their label.
    node_names: HashMap<String, String>,
    found: Option<Span>,
    added: ReadingsAdded,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (client, span) = args.common.connect(LEAST_AGE_OF_READINGS)?;
    let (prometheus, (histories, node_names, found, added)) = (Prometheus::new(&args.url)?, Default::default());
    let mut backfill = Backfill { args, prometheus, client, histories, node_names, found, added };
    let cables = backfill.cables(span)?;
    let offered = cables.len();
    backfill.send(Readings { cables, nodes: Vec::new() })?;
    let read = slices(span, SLICE)
        .try_for_each(|slice| Exporter::ALL.into_iter().try_for_each(|it| backfill.add_slice(it, slice)));
    // What was sent before a failure is ended too.
    let ended = backfill.send_histories(backfill.histories.endings());
    read.and(ended)?;
    let (from, to) = (local_time(span.from), local_time(span.to));
    let Backfill { prometheus, histories, found, added, .. } = backfill;
    ensure!(
        found.is_some(),
        "{} has no node_infiniband_* or infiniband_*_port_* samples from {from} to {to}",
        prometheus.name()
    );
    let found = found.unwrap_or(span);
    let mut text = format!(
        "Found {} ports from {} to {}.\nAdded {} readings, and skipped {} of time that is already covered or past the retention.\n",
        histories.port_count(),
        local_time(found.from),
        local_time(found.to),
        added.readings,
        added.skipped
    );
    if offered > 0 {
        text += &format!(
            "Added {} of the {offered} cables in uplink_info; a subnet that the server knows keeps its own.\n",
            added.cables
        );
    }
    output::write(&text)
}

impl Backfill<'_> {
    fn selector(&self, matchers: &str) -> String {
        format!("{{{matchers},{}}}", self.args.matchers.trim().trim_start_matches('{').trim_end_matches('}'))
    }

    /// The cables of the last day that has any. An older one may have been taken out, and a sweep would report it as down.
    fn cables(&self, span: Span) -> anyhow::Result<Vec<Cable>> {
        let (selector, mut end) = (self.selector(r#"__name__="infiniband_switch_uplink_info""#), span.to);
        while end > span.from {
            // Where a cable was moved that day, its last place comes first.
            let [last, day] =
                [10 * MINUTE, DAY].map(|length| self.prometheus.series(&selector, Span::new(end - length, end)));
            let uplinks = [last?, day?].concat();
            if !uplinks.is_empty() {
                return Ok(cables(&uplinks));
            }
            end = end - DAY;
        }
        Ok(Vec::new())
    }

    fn add_slice(&mut self, exporter: Exporter, slice: Span) -> anyhow::Result<()> {
        let args = self.args;
        let label = if exporter == Exporter::Node { args.host_label.as_str() } else { "guid" };
        let names = format!("__name__=~{:?}", exporter.pattern());
        let nodes = self.prometheus.label_values(label, &self.selector(&names), slice)?;
        if exporter == Exporter::Node && nodes.iter().any(|node| is_address(without_port(node))) {
            let described = self.prometheus.series(&self.selector(r#"__name__="node_uname_info""#), slice)?;
            let name = |labels: &Labels| Some((labels.get(label)?.clone(), labels.get("nodename")?.clone()));
            self.node_names.extend(described.iter().filter_map(name));
        }
        for nodes in nodes.chunks(NODES_PER_QUERY) {
            let any = serde_json::to_string(&nodes.iter().map(|node| literal(node)).collect::<Vec<_>>().join("|"))?;
            let series = self.prometheus.samples(&self.selector(&format!("{names},{label}=~{any}")), slice)?;
            let host_of = |labels: &Labels| {
                let (value, host) = labels.get(label).map(|value| (value, without_port(value)))?;
                Some(self.node_names.get(value).filter(|_| is_address(host)).map_or(host, String::as_str).to_owned())
            };
            let histories = self.histories.add(exporter, &series, host_of);
            self.found = histories.iter().filter_map(NodeHistory::span).chain(self.found).reduce(Span::hull);
            self.send_histories(histories)?;
        }
        Ok(())
    }

    fn send_histories(&mut self, histories: Vec<NodeHistory>) -> anyhow::Result<()> {
        let (mut histories, mut nodes, mut size) = (histories.into_iter().peekable(), Vec::new(), 0);
        while let Some(history) = histories.next() {
            size += history.size();
            nodes.push(history);
            if histories.peek().is_none_or(|next| size + next.size() > PORT_READINGS_PER_UPLOAD) {
                self.send(Readings { cables: Vec::new(), nodes: std::mem::take(&mut nodes) })?;
                size = 0;
            }
        }
        Ok(())
    }

    fn send(&mut self, readings: Readings) -> anyhow::Result<()> {
        let added: ReadingsAdded = post(&self.client, READINGS_PATH, &readings)?;
        readings
            .nodes
            .iter()
            .for_each(|history| self.histories.set_open(&history.node, added.open.contains(&history.node)));
        self.added.cables += added.cables;
        self.added.readings += added.readings;
        self.added.skipped += added.skipped;
        Ok(())
    }
}

/// From `n01:9100` or `[fd00::1]:9100`.
fn without_port(instance: &str) -> &str {
    let split = instance
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok() && instance.parse::<IpAddr>().is_err());
    split.map_or(instance, |(host, _)| host).trim_matches(['[', ']'])
}

fn is_address(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok()
}

/// A regular expression that matches only this text.
fn literal(text: &str) -> String {
    text.chars().flat_map(|letter| letter.is_ascii_punctuation().then_some('\\').into_iter().chain([letter])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_gives_its_host_and_stays_text_in_a_query() {
        let instances = ["n01.example.org:9100", "n01", "[fd00::1]:9100", "fd00::1"];
        assert_eq!(instances.map(without_port), ["n01.example.org", "n01", "fd00::1", "fd00::1"]);
        assert_eq!(literal("n1.a|b"), r"n1\.a\|b");
    }
}
