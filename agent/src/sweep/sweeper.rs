//! One sweep after another: counters each time, and the cabling and routes when they may have changed.

use std::collections::{BTreeMap, HashMap};
use std::io;

use fabricwatch_core::model::{Millis, PortState, Time};
use fabricwatch_core::topology::{Cable, Discovery, NodeId};

use super::counters::{Reader, Samples};
use super::discover::discover;
use super::exchange::{Exchange, Transport};
use super::subnet::Subnet;
use super::tables::Tables;

const READINGS_OF_A_CHANGING_SUBNET: usize = 2;
const NAMES_LISTED: usize = 4;

type Cabling = (Vec<Cable>, Vec<(NodeId, u32)>);

pub struct Sweeper {
    pub subnet: Subnet,
    reader: Reader,
    /// The adapters' samples from the last sweep.
    adapters: Samples,
    tables: Tables,
    /// The longest time between two discoveries. Some changes, such as a new description, show in no other way.
    rediscover: Millis,
    discovered: Option<Time>,
    /// Every switch that this run has seen, by name.
    switches: BTreeMap<NodeId, String>,
    /// The cables and unplugged ports as the server has them.
    reported: Option<Cabling>,
    is_cabling_reported: bool,
}

pub struct Sweep {
    pub samples: Samples,
    /// What the server does not know yet.
    pub discovery: Option<Discovery>,
}

impl Sweeper {
    pub fn new(rediscover: Millis) -> Sweeper {
        let (subnet, reader, adapters, tables, switches) = Default::default();
        Sweeper {
            subnet,
            reader,
            adapters,
            tables,
            rediscover,
            discovered: None,
            switches,
            reported: None,
            is_cabling_reported: false,
        }
    }

    /// Makes the next sweep report all cables and tables.
    pub fn report_all_again(&mut self) {
        self.reported = None;
    }

    /// Forgets the last sweep's results, so that the next sweep begins with a discovery.
    pub fn forget_subnet(&mut self) {
        (self.subnet, self.discovered) = (Subnet::default(), None);
    }

    pub fn sweep(&mut self, exchange: &mut Exchange<impl Transport>, now: Time) -> io::Result<Sweep> {
        let has_new_keys =
            exchange.keys.reload().inspect_err(|error| tracing::warn!("the M_Keys stay as they were: {error:#}"));
        let is_due = has_new_keys.unwrap_or(false) || self.discovered.is_none_or(|last| now - last >= self.rediscover);
        if is_due {
            self.discover(exchange, now)?;
        }
        let mut samples = Samples::new();
        // Check for changes after reading, to confirm that the counters came from the expected ports.
        for _ in 0..READINGS_OF_A_CHANGING_SUBNET {
            samples.extend(self.reader.read(exchange, &self.subnet)?);
            let is_quiet = |port| {
                samples
                    .get(&port)
                    .zip(self.adapters.get(&port))
                    .is_some_and(|(now, before)| now.quietly_follows(before))
            };
            if !self.subnet.has_changed(exchange, is_quiet)? {
                break;
            }
            self.discover(exchange, now)?;
            let lids: HashMap<_, _> =
                self.subnet.addressable().iter().map(|(node, lid)| (node.info.id, *lid)).collect();
            samples.retain(|(node, _), sample| lids.get(node) == Some(&sample.lid));
        }
        let adapters = self.subnet.nodes.iter().filter(|node| !node.is_switch()).map(|it| (it.info.id, it.own_port()));
        self.adapters = adapters.filter_map(|port| Some((port, samples.get(&port)?.clone()))).collect();
        let rerouted = self.tables.refresh(exchange, &self.subnet)?;
        Ok(Sweep { samples, discovery: self.news(rerouted) })
    }

    /// A link went down and came back between two sweeps, so it may lead elsewhere now.
    pub fn discover_soon(&mut self) {
        self.discovered = None;
    }

    fn discover(&mut self, exchange: &mut Exchange<impl Transport>, now: Time) -> io::Result<()> {
        (self.subnet, self.discovered, self.is_cabling_reported) = (discover(exchange)?, Some(now), false);
        let described = self.subnet.nodes.iter().filter(|node| node.is_switch() && node.description.is_some());
        self.switches.extend(described.map(|switch| (switch.info.id, switch.name())));
        self.tables.read_once_more();
        Ok(())
    }

    fn news(&mut self, mut rerouted: Vec<NodeId>) -> Option<Discovery> {
        let is_first = self.reported.is_none();
        if is_first {
            rerouted = self.subnet.nodes.iter().filter(|node| node.is_switch()).map(|node| node.info.id).collect();
        } else if !rerouted.is_empty() {
            tracing::info!("the routes changed at {} switches", rerouted.len());
        }
        let cabling = (is_first || !self.is_cabling_reported).then(|| (self.subnet.cables(), self.subnet.unplugged()));
        let cabling = cabling.filter(|cabling| self.reported.as_ref() != Some(cabling));
        self.is_cabling_reported = true;
        if let Some(cabling) = &cabling {
            tracing::info!("found {} cables", cabling.0.len());
            self.reported = Some(cabling.clone());
            if !is_first {
                self.tables.expect_rerouting();
            }
        }
        (cabling.is_some() || !rerouted.is_empty()).then(|| {
            let (cables, unplugged) = cabling.unwrap_or_default();
            let tables = rerouted.into_iter().filter_map(|id| Some((id, self.tables.by_switch.get(&id)?.clone())));
            Discovery { cables, unplugged, routes: tables.collect(), ..Discovery::default() }
        })
    }

    /// The reasons why a sweep is incomplete.
    pub fn shortfalls(&self, samples: &Samples) -> Vec<String> {
        let subnet = &self.subnet;
        if subnet.ports().next().is_some_and(|(_, node, port)| {
            !node.is_switch() && port.info.as_ref().is_some_and(|info| info.state == PortState::Down)
        }) {
            return vec!["the port that it sweeps from is down".into()];
        }
        let unread = subnet.ports().filter(|((_, number), node, _)| !samples.contains_key(&(node.info.id, *number)));
        let gaps = |is_beyond| subnet.gaps.iter().filter(move |gap| gap.is_beyond == is_beyond).map(|gap| gap.at);
        let mut unreached = self.switches.clone();
        subnet.nodes.iter().for_each(|node| _ = unreached.remove(&node.info.id));
        let unread_tables = subnet.nodes.iter().filter(|node| self.tables.incomplete.contains(&node.info.id));
        let name = |socket| subnet.name_of(socket);
        let lists = [
            listed("no counters from", unread.map(|(socket, ..)| name(socket))),
            listed("no answer from beyond", gaps(true).map(name)),
            listed("no state or description from", gaps(false).map(name)),
            listed("another node's GUID beyond", subnet.duplicates.iter().copied().map(name)),
            listed("no way to", unreached.into_values()),
            listed("no whole forwarding table from", unread_tables.map(|node| node.name())),
        ];
        lists.into_iter().flatten().collect()
    }
}

fn listed(what: &str, mut names: impl Iterator<Item = String>) -> Option<String> {
    let first: Vec<String> = names.by_ref().take(NAMES_LISTED).collect();
    let rest = Some(names.count()).filter(|rest| *rest > 0).map(|rest| format!(" and {rest} more"));
    (!first.is_empty()).then(|| format!("{what} {}{}", first.join(", "), rest.unwrap_or_default()))
}
