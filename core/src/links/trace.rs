//! The route between two hosts, hop by hop, with each link's health.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Fabric, Link, LinkEnd, LinkHealth, LinkIndex};
use crate::model::{End, Guid, Health, Rate};
use crate::topology::NodeKind;
use crate::topology::wiring::device_and_port;

/// More ports than this under one name are many hosts that share a description.
const MOST_PORTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trace {
    /// One for each pair of ports that would talk.
    pub rails: Vec<RailTrace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RailTrace {
    pub from: End,
    pub to: End,
    pub there: Leg,
    pub back: Leg,
}

/// One direction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Leg {
    pub is_known: bool,
    /// Why there are only candidates.
    pub doubt: Option<String>,
    /// From the sender's own link to the receiver's. A hop has its one link, or its candidates with the worst first.
    pub hops: Vec<Vec<Step>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RouteStep)]
pub struct Step {
    pub id: String,
    /// In the direction of travel.
    pub ends: Vec<End>,
    pub chance: f64,
    pub health: Health,
    pub reasons: Vec<String>,
    pub rate: Option<Rate>,
    pub simulated: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TraceError {
    #[error("no host, LID or port GUID is known as {0:.80?}")]
    Unknown(String),
    #[error("{0:.80?} is none of that host's ports, which are {1}")]
    NoSuchPort(String, String),
    #[error("{0:.80?} could mean several hosts: give a host's name or a port's GUID")]
    Ambiguous(String),
    #[error("{0} is both ends: its traffic turns round inside the adapter")]
    Loopback(String),
    #[error("no known cables join {0} and {1}: they are in separate subnets, or the topology is not imported")]
    Apart(String, String),
}

/// A host's link, and which of its ends is the host's.
type Port = (LinkIndex, usize);

impl Fabric {
    /// `from` and `to` are each `HOST`, `HOST:DEVICE`, `HOST:DEVICE:PORT`, a LID or a port's GUID.
    pub fn trace(&self, from: &str, to: &str, judge: impl Fn(&Link) -> LinkHealth) -> Result<Trace, TraceError> {
        let (senders, receivers) = (self.ports_named(from)?, self.ports_named(to)?);
        let (are_swapped, end) = (receivers.len() < senders.len(), |port: Port| self.end_of(port).end.clone());
        let (fewer, more) = if are_swapped { (&receivers, &senders) } else { (&senders, &receivers) };
        let rail = |(place, port): (usize, &Port)| {
            let others = more.iter().enumerate().filter(|(_, other)| *other != port && self.are_joined(*port, **other));
            // Libraries pair devices of the same name, or else in the same order.
            let (_, other) =
                others.min_by_key(|(at, other)| (end(**other).device != end(*port).device, *at != place))?;
            let (from, to) = if are_swapped { (*other, *port) } else { (*port, *other) };
            let (there, back) = (self.leg(from, to, &judge), self.leg(to, from, &judge));
            Some(RailTrace { from: end(from), to: end(to), there, back })
        };
        let rails: Vec<RailTrace> = fewer.iter().enumerate().filter_map(rail).collect();
        match &senders[..] {
            _ if !rails.is_empty() => Ok(Trace { rails }),
            [only] if senders == receivers => Err(TraceError::Loopback(end(*only).to_string())),
            _ => Err(TraceError::Apart(end(senders[0]).node, end(receivers[0]).node)),
        }
    }

    fn end_of(&self, (link, side): Port) -> &LinkEnd {
        &self.links[link].ends[side]
    }

    fn are_joined(&self, a: Port, b: Port) -> bool {
        a.0 == b.0 || self.way(a.0, b.0).is_some()
    }

    fn ports_where(&self, wanted: impl Fn(&LinkEnd) -> bool) -> Vec<Port> {
        let all = self.links.iter().enumerate().flat_map(|(at, link)| (0..link.ends.len()).map(move |side| (at, side)));
        all.filter(|port| self.end_of(*port).kind == NodeKind::Adapter && wanted(self.end_of(*port))).collect()
    }

    fn ports_named(&self, text: &str) -> Result<Vec<Port>, TraceError> {
        let (host, interface) = text.trim().split_once([':', '/', ' ']).unwrap_or((text.trim(), ""));
        let mut ports = match self.hosts.resolve(host) {
            Some(host) => self.ports_of_host(text, host, interface)?,
            None => self.ports_numbered(text.trim()),
        };
        // A missing port's LID may have been given to another port.
        if ports.iter().any(|port| self.end_of(*port).end.node != self.end_of(ports[0]).end.node) {
            ports.retain(|(link, _)| self.links[*link].missing_since.is_none());
        }
        let first = &self.end_of(*ports.first().ok_or_else(|| TraceError::Unknown(text.into()))?).end.node;
        if ports.len() > MOST_PORTS || ports.iter().any(|port| self.end_of(*port).end.node != *first) {
            return Err(TraceError::Ambiguous(text.into()));
        }
        Ok(ports)
    }

    fn ports_of_host(&self, text: &str, host: &str, interface: &str) -> Result<Vec<Port>, TraceError> {
        let mut ports = self.ports_where(|end| end.end.node == host);
        let name = |port: &Port| {
            let end = &self.end_of(*port).end;
            format!("{}:{}", end.device.as_deref().unwrap_or(""), end.port)
        };
        ports.sort_by(|a, b| natord::compare(&name(a), &name(b)));
        let (device, number) = device_and_port(interface);
        let is_meant = |port: &Port| {
            let end = &self.end_of(*port).end;
            let is_device = end.device.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(device));
            interface.is_empty() || (is_device && number.is_none_or(|number| number == end.port))
        };
        let meant: Vec<Port> = ports.iter().copied().filter(is_meant).collect();
        if meant.is_empty() && !ports.is_empty() {
            let names: Vec<String> = ports.iter().take(MOST_PORTS).map(name).collect();
            return Err(TraceError::NoSuchPort(text.into(), names.join(", ")));
        }
        Ok(meant)
    }

    /// The ports with this LID, in decimal or hex, or this GUID.
    fn ports_numbered(&self, text: &str) -> Vec<Port> {
        let hex = || text.parse::<Guid>().ok().filter(|_| text.starts_with("0x") || text.len() >= 16);
        let decimal = text.parse().ok().filter(|_| text.len() < 16);
        let Some(number) = decimal.or_else(|| Some(hex()?.0)) else { return Vec::new() };
        self.ports_where(|end| {
            let lids = end.lid.map(|first| u64::from(first)..u64::from(first) + (1 << end.lmc.min(7)));
            end.node == Some(Guid(number)) || lids.is_some_and(|lids| lids.contains(&number))
        })
    }

    fn leg(&self, from: Port, to: Port, judge: &impl Fn(&Link) -> LinkHealth) -> Leg {
        let step = |link: &Link, is_forward: bool, chance: f64| {
            let (LinkHealth { health, reasons, .. }, mut ends) = (judge(link), link.public_ends());
            if !is_forward {
                ends.reverse();
            }
            let (id, rate, simulated) = (link.id.to_string(), link.rate.clone(), link.simulated);
            Step { id, ends, chance, health, reasons, rate, simulated }
        };
        let way = self.way(from.0, to.0).unwrap_or_default();
        let mut hops = vec![vec![step(&self.links[from.0], from.1 == 0, 1.0)]];
        for crossings in way.crossings.chunk_by(|a, b| a.hop == b.hop) {
            let steps = crossings.iter().map(|crossing| {
                let link = &self.links[crossing.link];
                step(link, link.ends[0].node == Some(crossing.from), crossing.chance)
            });
            let mut steps: Vec<Step> = steps.collect();
            steps.sort_by(|a, b| (a.health, &a.ends).cmp(&(b.health, &b.ends)));
            hops.push(steps);
        }
        // Two hosts can be cabled back to back.
        hops.extend((from.0 != to.0).then(|| vec![step(&self.links[to.0], to.1 != 0, 1.0)]));
        Leg { is_known: way.doubt.is_none(), doubt: way.doubt.map(|doubt| doubt.to_string()), hops }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::testing::Site;
    use crate::links::{Thresholds, health};

    fn trace(site: &Site, from: &str, to: &str) -> Result<Trace, TraceError> {
        site.fabric().trace(from, to, |link| health(link, &site.seen, site.now, &Thresholds::default()))
    }

    fn hops(leg: &Leg) -> Vec<String> {
        leg.hops.iter().flatten().map(|step| format!("{}: {}", End::join(&step.ends), step.health.as_str())).collect()
    }

    #[test]
    fn each_direction_is_listed_in_the_order_of_travel() {
        let mut site = Site::new(6, 1);
        site.route(|host| host % 2 + 1);
        site.count("n4", 0, &[("symbol_error", 5000)]);
        let rail = trace(&site, "N1.local", "104").unwrap().rails.remove(0);
        let there = [
            "n1 mlx5_0:1 ↔ leaf1 port 1: ok",
            "leaf1 port 31 ↔ spine1 port 1: unobserved",
            "spine1 port 2 ↔ leaf2 port 31: unobserved",
            "leaf2 port 1 ↔ n4 mlx5_0:1: degraded",
        ];
        assert_eq!((hops(&rail.there), rail.there.is_known), (there.map(String::from).to_vec(), true));
        assert_eq!(hops(&rail.back)[1], "leaf2 port 32 ↔ spine2 port 2: unobserved");
    }

    #[test]
    fn rails_are_paired_and_candidates_share_a_hop() {
        let site = Site::new(6, 2);
        let pairs = |from, to| {
            let rails = trace(&site, from, to).unwrap().rails;
            rails.iter().map(|rail| format!("{} {}", rail.from, rail.to)).collect::<Vec<_>>()
        };
        assert_eq!(pairs("n1", "n4"), ["n1 mlx5_0:1 n4 mlx5_0:1", "n1 mlx5_1:1 n4 mlx5_1:1"]);
        assert_eq!(pairs("n1", "n4:mlx5_1"), ["n1 mlx5_1:1 n4 mlx5_1:1"]);
        assert_eq!(pairs("0x110", "n4/mlx5_1/1"), ["n1 mlx5_0:1 n4 mlx5_1:1"]);
        let there = trace(&site, "n1", "n4").unwrap().rails.remove(0).there;
        assert_eq!((there.hops.iter().map(Vec::len).collect::<Vec<_>>(), there.is_known), (vec![1, 2, 2, 1], false));
    }

    #[test]
    fn what_cannot_be_traced_says_why() {
        let mut site = Site::new(6, 1);
        assert_eq!(trace(&site, "n1", "n9"), Err(TraceError::Unknown("n9".into())));
        assert_eq!(trace(&site, "n1:ib0", "n4"), Err(TraceError::NoSuchPort("n1:ib0".into(), "mlx5_0:1".into())));
        assert_eq!(trace(&site, "n1", "n1"), Err(TraceError::Loopback("n1 mlx5_0:1".into())));
        site.cabling.cables.retain(|cable| cable.ends[0].kind == NodeKind::Adapter);
        assert_eq!(trace(&site, "n1", "n4"), Err(TraceError::Apart("n1".into(), "n4".into())));
    }
}
