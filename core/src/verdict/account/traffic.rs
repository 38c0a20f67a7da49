//! A job's traffic by host and rail over its run, with the ports that stand out first and the others folded.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::links::LinkId;
use crate::model::{Hostlist, MINUTE, Millis, Span, Suspect};
use crate::telemetry::{PortFlows, PortHistory};
use crate::verdict::Diagnosis;
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::pace::{median, quantile};
use crate::verdict::facts::traffic::{self, LARGEST_PACKET, MOVING, byte_rate};

const MOST_COLUMNS: Millis = 60;
/// A job with more ports than this has its rows folded.
const MOST_UNFOLDED: usize = 32;
const MOST_OUTLIERS: usize = 16;
const MOST_RAILS: usize = 16;
/// A port is idle under this share of the job's busy ports, and behind under this share of its column's.
const IDLE: f64 = 0.02;
const BEHIND: f64 = 0.5;
/// A port lags if it is behind in this share of the columns in which the job works.
const LAGGING: f64 = 0.1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrafficMap {
    /// From the start of the first column to the end of the last.
    pub span: Span,
    /// For each column, the bytes a second of the job's median port, idle ones aside.
    pub usual: Vec<Option<f32>>,
    /// Empty if none of the job's traffic was counted.
    pub rows: Vec<TrafficRow>,
}

/// One port, or the mean of several that are alike.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrafficRow {
    pub standing: Standing,
    /// A hostlist, which may be cut short.
    pub hosts: String,
    pub host_count: usize,
    pub rails: Vec<String>,
    /// Present for a single port.
    pub link: Option<LinkId>,
    /// Bytes a second in the busier direction. `None` where nothing was counted.
    pub cells: Vec<Option<f32>>,
}

/// In the order of the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The diagnosis names its link first.
    Suspect,
    Lagging,
    Idle,
    Unobserved,
    Ordinary,
}

struct Port<'a> {
    host: &'a str,
    /// Absent for a host with no agent.
    rail: Option<String>,
    link: Option<LinkId>,
    cells: Vec<Option<f64>>,
    standing: Standing,
}

impl TrafficMap {
    /// Whether a port with this rate is far behind the others in a column in which the job works.
    pub fn is_behind(rate: f64, usual: f64) -> bool {
        usual > MOVING * LARGEST_PACKET as f64 && rate < BEHIND * usual
    }
}

pub(super) fn of(context: &RuleContext, diagnosis: &Diagnosis, earlier: &PortFlows) -> TrafficMap {
    // The first and the last minute hold other jobs' traffic too.
    let (run, has_ended) = (context.timing.run, context.case.job.ended.is_some());
    let from = (run.from + (MINUTE - 1)).floor(MINUTE);
    let minutes = (run.to.floor(MINUTE) - from) / MINUTE;
    if minutes < 2 {
        return TrafficMap::default();
    }
    let step = ((minutes - 1) / MOST_COLUMNS + 1) * MINUTE;
    let columns = ((minutes * MINUTE - 1) / step + 1) as usize;
    let span = Span::new(from, from + columns as Millis * step);
    let cells = |port: &PortHistory| {
        let mut sums = vec![(0.0, 0.0); columns];
        let flows =
            [earlier, context.case.flows].map(|flows| traffic::counted(port, flows.of(port.id), run, has_ended));
        for (bucket, flow) in flows.into_iter().flatten() {
            let Some(part) = bucket.intersection(Span::new(from, from + (minutes * MINUTE - 1))) else { continue };
            let weight = flow.watched_ms as f64 / bucket.length().max(step) as f64;
            for (sum, total) in &mut sums[((part.from - from) / step) as usize..=((part.to - from) / step) as usize] {
                (*sum, *total) = (*sum + weight * byte_rate(flow), *total + weight);
            }
        }
        Vec::from_iter(sums.into_iter().map(|(sum, total)| (total > 0.0).then(|| sum / total)))
    };
    let links = &context.case.fabric.links;
    let suspect = diagnosis.suspects.iter().take(2).find_map(|suspect| match suspect {
        Suspect::Link { ends } => ends.first(),
        _ => None,
    });
    let suspect = diagnosis.slowdown.as_ref().and_then(|it| it.ends.first()).or(suspect);
    let in_use = context.usage.ports.iter().filter(|port| port.history.was_ever_up);
    let mut ports = Vec::from_iter(in_use.map(|port| {
        let (name, is_suspect) =
            (&port.history.name, port.links.iter().any(|it| Some(&links[*it].ends[0].end) == suspect));
        Port {
            host: &port.history.reporter,
            rail: Some(if name.port == 1 { name.device.clone() } else { name.to_string() }),
            link: port.links.first().map(|index| links[*index].id),
            cells: cells(port.history),
            standing: if is_suspect { Standing::Suspect } else { Standing::Ordinary },
        }
    }));
    let Some(busy) = quantile(ports.iter().filter_map(Port::mean), 0.9) else { return TrafficMap::default() };
    let watched: BTreeSet<&str> = ports.iter().map(|port| port.host).collect();
    for host in context.hosts.iter().filter(|host| !watched.contains(host.as_str())) {
        ports.push(Port { host, rail: None, link: None, cells: vec![None; columns], standing: Standing::Ordinary });
    }
    let is_idle = |port: &Port| TrafficMap::is_behind(0.0, busy) && port.mean().is_some_and(|mean| mean < IDLE * busy);
    let working = Vec::from_iter(ports.iter().filter(|port| !is_idle(port)));
    let usual = Vec::from_iter((0..columns).map(|at| median(working.iter().filter_map(|port| port.cells[at]))));
    for port in ports.iter_mut().filter(|port| port.standing == Standing::Ordinary) {
        let unobserved = port.cells.iter().zip(&usual).filter(|(own, usual)| own.is_none() && usual.is_some()).count();
        port.standing = match () {
            _ if is_idle(port) => Standing::Idle,
            _ if port.columns_behind(&usual) as f64 >= (LAGGING * columns as f64).max(2.0) => Standing::Lagging,
            _ if unobserved as f64 >= (LAGGING * columns as f64).max(2.0) => Standing::Unobserved,
            _ => Standing::Ordinary,
        };
    }
    ports.sort_by_cached_key(|port| {
        let behind = if port.standing == Standing::Lagging { port.columns_behind(&usual) } else { 0 };
        (port.standing, std::cmp::Reverse(behind), port.host, port.rail.clone())
    });
    let rows = match ports.len() <= MOST_UNFOLDED {
        true => ports.iter().map(|port| row(&[port])).collect(),
        false => ports.chunk_by(|a, b| a.standing == b.standing).flat_map(|it| fold(it, context.hosts.len())).collect(),
    };
    TrafficMap { span, usual: usual.into_iter().map(|rate| rate.map(|rate| rate as f32)).collect(), rows }
}

/// Ports of one standing. A rail that is so on most hosts is one row, and each other host is one row, up to a limit.
fn fold(ports: &[Port], hosts: usize) -> Vec<TrafficRow> {
    let mut rails: BTreeMap<Option<&str>, Vec<&Port>> = BTreeMap::new();
    ports.iter().for_each(|port| rails.entry(port.rail.as_deref()).or_default().push(port));
    let is_ordinary = ports[0].standing == Standing::Ordinary;
    rails.retain(|rail, ports| is_ordinary || rail.is_none() || ports.len() * 2 > hosts.max(2));
    let mut groups: Vec<Vec<&Port>> = Vec::new();
    let mut places = BTreeMap::new();
    for port in ports.iter().filter(|port| !rails.contains_key(&port.rail.as_deref())) {
        let place = *places.entry(port.host).or_insert(groups.len().min(MOST_OUTLIERS));
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(port);
    }
    let mut rails = Vec::from_iter(rails.into_values());
    let rest = rails.split_off(rails.len().min(MOST_RAILS)).concat();
    let all = groups.iter().chain(&rails).chain([&rest]);
    all.filter(|ports| !ports.is_empty()).map(|ports| row(ports)).collect()
}

fn row(ports: &[&Port]) -> TrafficRow {
    let hosts = BTreeSet::from_iter(ports.iter().map(|port| port.host));
    let cell = |at: usize| mean(ports.iter().filter_map(|port| port.cells[at])).map(|mean| mean as f32);
    TrafficRow {
        standing: ports[0].standing,
        host_count: hosts.len(),
        hosts: Hostlist::fold_briefly(&Vec::from_iter(hosts)),
        rails: Vec::from_iter(BTreeSet::from_iter(ports.iter().filter_map(|port| port.rail.clone()))),
        link: ports[0].link.filter(|_| ports.len() == 1),
        cells: (0..ports[0].cells.len()).map(cell).collect(),
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

impl Port<'_> {
    fn mean(&self) -> Option<f64> {
        mean(self.cells.iter().flatten().copied())
    }

    fn columns_behind(&self, usual: &[Option<f64>]) -> usize {
        let pairs = self.cells.iter().zip(usual).filter_map(|(own, usual)| own.zip(*usual));
        pairs.filter(|(own, usual)| TrafficMap::is_behind(*own, *usual)).count()
    }
}
