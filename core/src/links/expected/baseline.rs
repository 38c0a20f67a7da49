//! The fabric as an admin accepted it, and how today's differs.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::mismatch;
use crate::links::{Fabric, Link, LinkEnd, Mismatch};
use crate::model::{End, Rate, Time};
use crate::telemetry::Observations;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub accepted: Time,
    /// The accepted links, by link id.
    links: BTreeMap<u64, Accepted>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Accepted {
    ends: Vec<End>,
    /// Each end's [`identity`].
    sockets: Vec<u64>,
    /// The ids under which the host's port was watched. A link that no topology lists has one of these as its id.
    watchers: Vec<u64>,
    rate: Option<Rate>,
    /// The settings and firmware in which the link differed from its peers.
    #[serde(rename = "oddities")]
    unusual: Vec<Mismatch>,
}

impl Accepted {
    fn allows(&self, odd: &Mismatch) -> bool {
        self.unusual.iter().any(|known| (&known.setting, &known.value) == (&odd.setting, &odd.value))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    Missing,
    Moved,
    Slower,
    Setting,
    Firmware,
    New,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    pub kind: DifferenceKind,
    pub ends: Vec<End>,
    pub text: String,
}

/// An id for a port that does not change when the port is renamed.
fn identity(end: &LinkEnd) -> u64 {
    match end.node {
        Some(node) => crate::topology::stable_hash(&[&node.0.to_le_bytes(), &end.end.port.to_le_bytes()]),
        None => end.watchers.first().map_or(0, |watcher| watcher.0),
    }
}

/// Whether the link is missing from the topology, and its host does not see it up either.
fn is_absent(link: &Link, seen: &Observations, time: Time) -> bool {
    let is_up = |(.., reporter): &(_, _, &crate::telemetry::Reporter)| reporter.is_reporting(time);
    link.missing_since.is_some()
        && !(link.watchers(seen).filter(is_up))
            .any(|(_, port, _)| port.version_at(time).is_some_and(|version| version.info.state.is_up()))
}

impl Baseline {
    /// `fabric` must not have an earlier baseline applied: that would hide the mismatches which it accepted.
    pub fn of(fabric: &Fabric, seen: &Observations, time: Time) -> Baseline {
        let mut firmware: HashMap<_, _> = mismatch::odd_firmware(&fabric.links, seen, time).into_iter().collect();
        let present = fabric.links.iter().enumerate().filter(|(_, link)| !is_absent(link, seen, time));
        let links = present.map(|(index, link)| {
            let accepted = Accepted {
                ends: link.public_ends(),
                sockets: link.ends.iter().map(identity).collect(),
                watchers: link.ends[0].watchers.iter().map(|watcher| watcher.0).collect(),
                rate: link.rate.clone(),
                unusual: link.remarks.mismatches.iter().cloned().chain(firmware.remove(&index)).collect(),
            };
            (link.id.0, accepted)
        });
        Baseline { accepted: time, links: links.collect() }
    }

    /// Finds the link's entry, even if a later topology import gave the link another id.
    fn entry(&self, link: &Link) -> Option<(&u64, &Accepted)> {
        link.ids().find_map(|id| self.links.get_key_value(&id.0))
    }

    pub(super) fn allow_for(&self, links: &mut [Link], seen: &Observations, time: Time) {
        for link in links {
            let Some((_, accepted)) = self.entry(link) else {
                // The baseline accepts only an absence that began before it. A later one is reported.
                let was_missing = link.missing_since.is_some_and(|since| since <= self.accepted);
                link.remarks.retired |= was_missing && is_absent(link, seen, time);
                continue;
            };
            link.remarks.mismatches.retain(|odd| !accepted.allows(odd));
            match link.rate.as_ref().zip(accepted.rate.as_ref()) {
                Some((rate, accepted)) if rate.mbps < accepted.mbps => {
                    link.remarks.baseline_rate = Some(accepted.clone().into())
                }
                Some(_) => link.peers_rate = None,
                None => {}
            }
        }
    }
}

/// What accepting `fabric` would change. `baseline` must already be applied to it. With no baseline, no link counts as
/// new or moved.
pub fn differences(baseline: Option<&Baseline>, fabric: &Fabric, seen: &Observations, time: Time) -> Vec<Difference> {
    use DifferenceKind::*;
    let mut found = Vec::new();
    let mut note = |kind, link: &Link, text: String| found.push(Difference { kind, ends: link.public_ends(), text });
    let entry = |link: &Link| baseline.and_then(|baseline| baseline.entry(link));
    let kept: HashSet<u64> = fabric.links.iter().filter_map(|link| Some(*entry(link)?.0)).collect();
    let vanished = baseline.iter().flat_map(|baseline| &baseline.links).filter(|(id, _)| !kept.contains(id));
    let mut vanished: BTreeMap<u64, &Accepted> = vanished.map(|(id, accepted)| (*id, accepted)).collect();
    let ports = vanished.iter().flat_map(|(id, old)| old.sockets.iter().chain(&old.watchers).map(move |at| (*at, *id)));
    let by_port: HashMap<u64, u64> = ports.collect();
    let firmware: HashMap<_, _> = mismatch::odd_firmware(&fabric.links, seen, time).into_iter().collect();
    let mut moved = Vec::new();
    for (index, link) in fabric.links.iter().enumerate() {
        let (accepted, was) = (entry(link), link.ends.iter().find_map(|end| by_port.get(&identity(end))));
        moved.extend(was.filter(|_| accepted.is_none()));
        if link.remarks.retired {
            continue;
        }
        if let Some(since) = link.missing_since.filter(|_| is_absent(link, seen, time)) {
            note(Missing, link, format!("it has been missing from the topology since {since}"));
            continue;
        }
        match (accepted, was) {
            (None, Some(id)) => note(Moved, link, format!("it was {}", End::join(&vanished[id].ends))),
            (None, None) if baseline.is_some() => note(New, link, "the baseline does not have it".into()),
            _ => {}
        }
        link.slowness().into_iter().for_each(|text| note(Slower, link, text));
        link.remarks.mismatches.iter().for_each(|odd| note(Setting, link, odd.to_string()));
        let is_news = |odd: &&Mismatch| accepted.is_none_or(|(_, accepted)| !accepted.allows(odd));
        firmware.get(&index).filter(is_news).into_iter().for_each(|odd| note(Firmware, link, odd.to_string()));
    }
    moved.iter().for_each(|id: &u64| _ = vanished.remove(id));
    let missing =
        |old: &Accepted| Difference { kind: Missing, ends: old.ends.clone(), text: "it is no longer seen".into() };
    found.extend(vanished.into_values().map(missing));
    found.sort();
    found
}
