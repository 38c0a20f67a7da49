//! Pairs the ports into links. A port that no cabling has is a link with one end.

use std::collections::{HashMap, HashSet};

use super::runs::{Port, Site, key};
use super::snapshot::{LinkState, PortKey, Reading};
use crate::links::{Fabric, Link, LinkEnd};
use crate::model::{End, LinkLayer, Rate, Time};
use crate::physical::{Ber, EndSignal, LinkSignal};
use crate::telemetry::Observations;
use crate::topology::{Cabling, NodeKind};

pub(super) struct AuditedLink<'a> {
    /// An adapter's end comes first.
    pub ends: Vec<AuditedEnd<'a>>,
    pub rate: Option<Rate>,
    pub earlier_rate: Option<Rate>,
    /// Why it counts as slow beside the other cables.
    pub slowness: Option<String>,
    /// An earlier run had it, and the last one does not.
    pub is_gone: bool,
}

pub(super) struct AuditedEnd<'a> {
    pub key: PortKey,
    pub end: End,
    /// With the GUID of a switch whose description others share.
    pub name: String,
    pub kind: Option<NodeKind>,
    pub lid: Option<u32>,
    pub port: Option<&'a Port>,
    /// Absent if a later run has a cable on the port.
    pub state: Option<&'a LinkState>,
}

pub(super) fn fabric(cabling: &Cabling) -> Fabric {
    Fabric::build(cabling, &Observations::default(), Time::default())
}

pub(super) fn keys(link: &Link) -> Vec<PortKey> {
    link.ends.iter().filter_map(|end| Some(key((end.node?, end.end.port)))).collect()
}

pub(super) fn of(site: &Site) -> Vec<AuditedLink<'_>> {
    let fabric = fabric(&site.cabling);
    let earlier = site.earlier_cabling.cables.iter().map(|cable| (Vec::from(cable.sockets().map(key)), cable));
    let earlier: HashMap<_, _> = earlier.collect();
    let cabled = |link: &Link| {
        let end = |(key, end): (PortKey, &LinkEnd)| {
            let port = site.ports.get(&key);
            let is_fresh = |port: &&Port| site.cabled_in.get(&key).is_none_or(|run| port.state_run >= *run);
            let state = port.filter(is_fresh).and_then(|port| port.now.state.as_ref());
            let (name, kind) = (fabric.end_label(end), Some(end.kind));
            AuditedEnd { key, end: end.end.clone(), name, kind, lid: end.lid, port, state }
        };
        let ends = Vec::from_iter(keys(link).into_iter().zip(&link.ends).map(end));
        let mut stated = ends.iter().filter_map(|end| end.state.filter(|it| it.logical.is_up())?.rate.as_ref());
        let newer = stated.find(|rate| link.rate.as_ref().is_none_or(|own| own.mbps != rate.mbps));
        let before = earlier.get(&keys(link)).and_then(|cable| cable.rate.clone());
        AuditedLink {
            rate: newer.or(link.rate.as_ref()).cloned(),
            earlier_rate: if newer.is_some() { link.rate.clone() } else { before },
            slowness: link.slowness(),
            is_gone: link.missing_since.is_some(),
            ends,
        }
    };
    let mut links = Vec::from_iter(fabric.links.iter().map(cabled));
    let taken: HashSet<PortKey> = links.iter().flat_map(|link| &link.ends).map(|end| end.key.clone()).collect();
    // A port that had a cable and has none now was replaced by another, so its readings are of the past.
    let is_lone = |key: &PortKey| !taken.contains(key) && !site.cabled_in.contains_key(key);
    links.extend(site.ports.iter().filter(|(key, _)| is_lone(key)).map(|(key, port)| lone(key, port)));
    links
}

fn lone<'a>(key: &PortKey, port: &'a Port) -> AuditedLink<'a> {
    let Reading { end, kind, lid, state, .. } = &port.now;
    let name = match key {
        PortKey::Anonymous(..) if end.device.is_none() => end.node.clone(),
        // The switch's description may be that of all unmanaged switches of its model.
        PortKey::Socket(node, _) if *kind == Some(NodeKind::Switch) && end.node.contains(' ') => {
            End { node: format!("{} {node}", end.node), ..end.clone() }.to_string()
        }
        _ => end.to_string(),
    };
    let end = AuditedEnd {
        key: key.clone(),
        end: end.clone(),
        name,
        kind: *kind,
        lid: *lid,
        port: Some(port),
        state: state.as_ref(),
    };
    let rate = state.as_ref().and_then(|state| state.rate.clone());
    AuditedLink { ends: vec![end], rate, earlier_rate: port.earlier_rate.clone(), slowness: None, is_gone: false }
}

impl<'a> AuditedEnd<'a> {
    pub fn reading(&self) -> Option<&'a Reading> {
        self.port.map(|port| &port.now)
    }

    pub fn is_switch(&self) -> bool {
        self.kind == Some(NodeKind::Switch)
    }

    pub fn host(&self) -> Option<&str> {
        (self.kind == Some(NodeKind::Adapter)).then_some(&self.end.node)
    }

    /// The same for all ports of one switch.
    pub fn node(&self) -> PortKey {
        match self.key {
            PortKey::Socket(node, _) => PortKey::Socket(node, 0),
            PortKey::Lid(lid, _) => PortKey::Lid(lid, 0),
            _ => self.key.clone(),
        }
    }
}

impl<'a> AuditedLink<'a> {
    pub fn name(&self) -> String {
        Vec::from_iter(self.ends.iter().map(|end| &*end.name)).join(" ↔ ")
    }

    /// A switch's link to its own aggregation node has no cable.
    pub fn is_internal(&self) -> bool {
        self.ends[0].kind == Some(NodeKind::Sharp)
    }

    /// A switch's port that is down, and that no cabling has.
    pub fn is_empty_port(&self) -> bool {
        let is_down = |state: &LinkState| state.logical == crate::model::PortState::Down;
        matches!(&self.ends[..], [end] if end.is_switch() && end.state.is_some_and(is_down))
    }

    pub fn is_in_use(&self) -> bool {
        !self.is_gone && !self.is_empty_port()
    }

    pub fn is_cable_in_use(&self) -> bool {
        self.is_in_use() && !self.is_internal()
    }

    pub fn readings(&self) -> impl Iterator<Item = &'a Reading> + '_ {
        self.ends.iter().filter_map(AuditedEnd::reading)
    }

    pub fn has_old_counts(&self, site: &Site) -> bool {
        self.ends.iter().filter_map(|end| end.port?.counted_run).any(|run| run < site.last_counted_run)
    }

    pub fn has_rates(&self) -> bool {
        self.readings().any(|reading| reading.measurement.ber != Ber::default())
    }

    /// Whether link errors would show at one end at least.
    pub fn is_observed(&self) -> bool {
        let mut counts = self.readings().flat_map(|reading| reading.counters.iter());
        self.has_rates()
            || counts.any(|(counter, count)| counter.signal().is_link_error() && !count.is_saturated(counter))
    }

    pub fn signal(&self) -> LinkSignal<'_> {
        let end = |end: &AuditedEnd<'_>| {
            let measurement = end.reading().map(|reading| reading.measurement.clone()).unwrap_or_default();
            let is_module_old = end.port.is_some_and(Port::is_module_old);
            EndSignal { name: end.name.clone(), measurement, is_module_old, ..EndSignal::default() }
        };
        let layer = self.ends.iter().find_map(|end| end.state).map_or(LinkLayer::InfiniBand, |state| state.layer);
        LinkSignal {
            ends: self.ends.iter().map(end).collect(),
            rate: self.rate.as_ref(),
            layer,
            ..LinkSignal::default()
        }
    }
}

/// "1 link", "2 links"
pub(super) fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
