//! Pauses, congestion notices and retransmits on each Ethernet rail of a job's hosts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Counts;
use crate::links::{Congestion, Link, LinkId, Rates};
use crate::model::{LinkLayer, PortName, Span};
use crate::verdict::facts::RuleContext;

/// The load on the ports that share one name, over the job's run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RailLoad {
    pub name: PortName,
    pub ports: usize,
    /// How many of these ports have a switch port that nothing reads.
    pub unobserved_switch_ports: usize,
    pub paused_share: Option<Worst>,
    pub pause_frames_per_second: Option<Worst>,
    pub notices_per_second: Option<Worst>,
    pub retransmits_per_second: Option<Worst>,
    /// Each host that differs from its peers, and how.
    #[serde(rename = "oddities")]
    pub differences: Vec<(String, String)>,
}

/// The highest figure among the ports that count it, beside their median.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worst {
    pub value: f64,
    pub host: String,
    pub link: LinkId,
    pub median: f64,
}

struct Port<'a> {
    host: &'a str,
    link: &'a Link,
    congestion: Congestion,
}

pub(super) fn of(context: &RuleContext, shown: Span, counts: Counts) -> Vec<RailLoad> {
    let (seen, fabric) = (context.case.seen, context.case.fabric);
    let window = context.timing.run.intersection(shown).unwrap_or(shown);
    let flow = |id| Some(context.case.flows.total(id, window));
    let mut rails: BTreeMap<&PortName, Vec<Port>> = BTreeMap::new();
    for (id, port) in context.hosts.iter().flat_map(|host| seen.ports_of(host)) {
        let is_roce = port.version_at(window.to).is_some_and(|version| version.info.link_layer == LinkLayer::Ethernet);
        if let Some(link) = fabric.link_of_port(id).filter(|_| is_roce).map(|index| &fabric.links[index]) {
            let congestion = Rates { link, seen, window, flow: &flow, counts }.congestion();
            rails.entry(&port.name).or_default().push(Port { host: &port.reporter, link, congestion });
        }
    }
    let is_far_end_unread = |port: &&Port| port.link.ends.get(1).is_none_or(|end| end.watchers.is_empty());
    let load = |(name, ports): (&PortName, Vec<Port>)| RailLoad {
        name: name.clone(),
        ports: ports.len(),
        unobserved_switch_ports: ports.iter().filter(is_far_end_unread).count(),
        paused_share: worst(&ports, |it| it.paused_share),
        pause_frames_per_second: worst(&ports, |it| it.pause_frames_per_second),
        notices_per_second: worst(&ports, |it| it.notices_per_second),
        retransmits_per_second: worst(&ports, |it| it.retransmits_per_second),
        differences: ports.iter().flat_map(differences).collect(),
    };
    rails.into_iter().map(load).collect()
}

fn worst(ports: &[Port], figure: fn(&Congestion) -> Option<f64>) -> Option<Worst> {
    let mut counted: Vec<_> = ports.iter().filter_map(|port| Some((figure(&port.congestion)?, port))).collect();
    counted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (value, port) = *counted.last()?;
    Some(Worst { value, host: port.host.into(), link: port.link.id, median: counted[(counted.len() - 1) / 2].0 })
}

fn differences(port: &Port) -> Vec<(String, String)> {
    let rates = port.link.rate.as_ref().zip(port.link.peers_rate.as_deref());
    let slow = rates.map(|(own, usual)| format!("it runs at {own} where its peers have {usual}"));
    let settings = port.link.remarks.mismatches.iter().map(ToString::to_string);
    settings.chain(slow).map(|text| (port.host.to_owned(), text)).collect()
}
