//! Turns the samples that Prometheus scraped into nodes' histories, a slice of time after another.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Deserialize;

use super::history::{LONGEST_INTERVAL, NodeHistory, PortColumns};
pub use super::series::Exporter;
use super::series::Quantity;
use crate::model::{Guid, MINUTE, Millis, PortName, Span, Spans, Time};
use crate::topology::{Cable, CableEnd, NodeKind};
use crate::wire::check;

/// With fewer, a gap could be taken for the usual time between scrapes.
const STEPS_THAT_SHOW_AN_INTERVAL: usize = 4;

pub type Labels = BTreeMap<String, String>;

/// One series of a query's answer.
#[derive(Clone, Debug, Deserialize)]
pub struct Series {
    pub metric: Labels,
    /// In seconds, each with its value.
    #[serde(default)]
    pub values: Vec<(f64, String)>,
}

type Points = BTreeMap<Time, u64>;
type Key = (PortName, Quantity);

/// What the next slice needs of a node's last.
#[derive(Default)]
struct Tail {
    /// Each series' last two points. With two, a zero at a slice's end can still be found to be a misreading.
    points: BTreeMap<Key, Points>,
    interval: Option<Millis>,
    is_open: bool,
}

#[derive(Default)]
pub struct Histories {
    tails: BTreeMap<String, Tail>,
    ports: HashSet<(String, PortName)>,
}

impl Histories {
    /// Takes all series of some nodes in one slice. `host_of` names the host of one of node_exporter's.
    pub fn add(
        &mut self,
        exporter: Exporter,
        series: &[Series],
        host_of: impl Fn(&Labels) -> Option<String>,
    ) -> Vec<NodeHistory> {
        let mut nodes: BTreeMap<String, BTreeMap<Key, BTreeMap<&Labels, Points>>> = BTreeMap::new();
        for Series { metric: labels, values } in series {
            let Some((node, name, (quantity, unit))) = identify(exporter, labels, &host_of) else { continue };
            let point = |(seconds, value): &(f64, String)| {
                // Past 2^63 a count is a negative number that has wrapped.
                let value = value.parse().ok().filter(|value: &f64| (0.0..i64::MAX as f64).contains(value))?;
                let time = Time((seconds * 1000.0).round() as i64);
                (time.0 >= 0 && Time::from(time.timestamp()) == time).then_some((time, value as u64 / unit))
            };
            self.ports.insert((node.clone(), name.clone()));
            let sources = nodes.entry(node).or_default().entry((name, quantity)).or_default();
            sources.entry(labels).or_default().extend(values.iter().filter_map(point));
        }
        let history = |(node, series): (String, BTreeMap<_, _>)| {
            let points = series.into_iter().map(|(key, sources)| (key, of_one_source_at_a_time(sources)));
            self.tails.entry(node.clone()).or_default().advance(node, points.collect())
        };
        nodes.into_iter().filter_map(history).collect()
    }

    /// Takes the server's answer for a node that was sent.
    pub fn set_open(&mut self, node: &str, is_open: bool) {
        self.tails.get_mut(node).into_iter().for_each(|tail| tail.is_open = is_open);
    }

    pub fn port_count(&self) -> usize {
        self.ports.len()
    }

    /// The uploads that end each node's history.
    pub fn endings(&self) -> Vec<NodeHistory> {
        let ending = |(node, tail): (&String, &Tail)| {
            let times = times_of(&tail.points);
            NodeHistory { is_last: true, repeated: times.len(), ..tail.history(node.clone(), &times, Vec::new()) }
        };
        self.tails.iter().filter(|(_, tail)| tail.is_open).map(ending).collect()
    }
}

fn identify(
    exporter: Exporter,
    labels: &Labels,
    host_of: impl Fn(&Labels) -> Option<String>,
) -> Option<(String, PortName, (Quantity, u64))> {
    let (node, device) = match exporter {
        Exporter::Node => (host_of(labels)?, labels.get("device")?.clone()),
        Exporter::Infiniband => {
            labels.get("guid")?.parse::<Guid>().ok().map(|guid| (guid.to_string(), guid.to_string()))?
        }
    };
    [&node, &super::reporter_of(&node), &device].iter().try_for_each(|name| check::name("name", name)).ok()?;
    Some((node, PortName::new(device, labels.get("port")?.parse().ok()?), exporter.quantity(labels.get("__name__")?)?))
}

/// Two jobs or replicas may scrape one port. Their samples, if mixed, could seem to go back, so the one with most is
/// taken, and another only for the time before or after it.
fn of_one_source_at_a_time(sources: BTreeMap<&Labels, Points>) -> Points {
    let (mut sources, mut all, mut taken) = (Vec::from_iter(sources.into_values()), Points::new(), Spans::default());
    sources.sort_by_key(|points| Reverse(points.len()));
    for mut points in sources {
        points.retain(|time, _| taken.within(Span::at(*time)).next().is_none());
        taken.extend(points.keys().next().zip(points.keys().next_back()).map(|(first, last)| Span::new(*first, *last)));
        all.append(&mut points);
    }
    all
}

fn times_of(points: &BTreeMap<Key, Points>) -> Vec<Time> {
    points.values().flat_map(Points::keys).copied().collect::<BTreeSet<_>>().into_iter().collect()
}

impl Tail {
    /// `None` if nothing is newer than the last slice.
    fn advance(&mut self, node: String, new: BTreeMap<Key, Points>) -> Option<NodeHistory> {
        let known = times_of(&self.points);
        for (key, points) in new {
            self.points
                .entry(key)
                .or_default()
                .extend(points.into_iter().filter(|(time, _)| Some(time) > known.last()));
        }
        let times = Some(times_of(&self.points)).filter(|times| times.len() > known.len())?;
        let mut steps: Vec<Millis> =
            times[known.len().saturating_sub(1)..].windows(2).map(|pair| pair[1] - pair[0]).collect();
        steps.sort_unstable();
        if steps.len() >= STEPS_THAT_SHOW_AN_INTERVAL {
            self.interval = Some(steps[(steps.len() - 1) / 2].min(LONGEST_INTERVAL));
        }
        // One missed scrape is no gap.
        let longest_step = (self.interval.unwrap_or(MINUTE) * 5 / 2).min(LONGEST_INTERVAL);
        let follows_gap = |index: usize| index > 0 && times[index] - times[index - 1] > longest_step;
        let notable = self.notable(&times);
        let is_needed = |index: &usize| {
            let ends_minute =
                times.get(index + 1).is_none_or(|next| (*next - 1).floor(MINUTE) != (times[*index] - 1).floor(MINUTE));
            *index < known.len().max(1)
                || ends_minute
                || (*index..=index + 1).any(|step| notable[step] || follows_gap(step))
        };
        let kept: Vec<usize> = (0..times.len()).filter(is_needed).collect();
        let gaps = (0..kept.len()).filter(|position| follows_gap(kept[*position])).collect();
        let history = self.history(node, &Vec::from_iter(kept.iter().map(|index| times[*index])), gaps);
        for points in self.points.values_mut() {
            *points = points.iter().rev().take(2).map(|(time, value)| (*time, *value)).collect();
        }
        Some(NodeHistory { repeated: known.len(), ..history })
    }

    /// For each time, whether more than traffic changed since the one before. Traffic is kept only by the minute.
    fn notable(&self, times: &[Time]) -> Vec<bool> {
        let mut notable = vec![false; times.len()];
        for ((_, quantity), points) in &self.points {
            let is_flow = matches!(quantity, Quantity::Count(counter) if counter.signal().is_flow());
            let mut before = None;
            for (time, is_notable) in times.iter().zip(&mut notable) {
                let now = points.get(time);
                *is_notable |= now != before && !(is_flow && before.is_some() && now > before);
                before = now;
            }
        }
        notable
    }

    fn history(&self, node: String, times: &[Time], gaps: Vec<usize>) -> NodeHistory {
        let mut ports: BTreeMap<&PortName, PortColumns> = BTreeMap::new();
        for ((name, quantity), points) in &self.points {
            let (state, mbps, counters) = Default::default();
            let port = ports.entry(name).or_insert_with(|| PortColumns { name: name.clone(), state, mbps, counters });
            let column = times.iter().map(|time| points.get(time).copied()).collect();
            match quantity {
                Quantity::State => port.state = column,
                Quantity::Mbps => port.mbps = column,
                Quantity::Count(counter) => _ = port.counters.insert(*counter, column),
            }
        }
        NodeHistory {
            node,
            interval_ms: self.interval.unwrap_or(MINUTE),
            times: times.iter().map(|time| time.0).collect(),
            gaps,
            ports: ports.into_values().collect(),
            is_open: self.is_open,
            ..NodeHistory::default()
        }
    }
}

/// The cables in series of `infiniband_switch_uplink_info`. Of two for one port, the earlier in the list is taken.
/// They have no rate, so that a link which was slow then raises no alert now.
pub fn cables(uplinks: &[Labels]) -> Vec<Cable> {
    let cable = |labels: &Labels| {
        let end = |kind, [guid, port, name]: [&str; 3]| {
            let description: String = labels.get(name)?.chars().filter(|c| !c.is_control()).take(255).collect();
            let kind = if kind == NodeKind::Adapter { NodeKind::of_adapter(&description) } else { kind };
            Some(CableEnd::new(kind, labels.get(guid)?.parse().ok()?, labels.get(port)?.parse().ok()?, &description))
        };
        let kind = match labels.get("uplink_type")?.as_str() {
            "SW" => NodeKind::Switch,
            "CA" => NodeKind::Adapter,
            _ => NodeKind::Router,
        };
        let lid = labels.get("uplink_lid").and_then(|lid| lid.parse().ok()).filter(|lid| *lid > 0);
        let far = CableEnd { lid, ..end(kind, ["uplink_guid", "uplink_port", "uplink"])? };
        Some(Cable::new([end(NodeKind::Switch, ["guid", "port", "switch"])?, far], None))
    };
    let mut taken = HashSet::new();
    let is_first = |cable: &Cable| {
        cable.sockets().iter().all(|socket| !taken.contains(socket))
            && cable.sockets().into_iter().all(|socket| taken.insert(socket))
    };
    uplinks.iter().filter_map(cable).filter(is_first).collect()
}
