//! Follows a pause storm back to where it starts. A switch that is paused on one port soon pauses those that send to it.

use std::collections::{HashSet, VecDeque};

use super::{Fabric, Link, LinkEnd};
use crate::telemetry::{PauseShares, PortId};
use crate::topology::NodeKind;

/// Each port's pauses at one time.
pub struct Pauses<'a> {
    pub fabric: &'a Fabric,
    pub of_port: &'a dyn Fn(PortId) -> Option<PauseShares>,
    /// The share of the time paused from which a link is in the storm.
    pub storm: f64,
}

/// Where a storm starts.
pub struct PauseOrigin<'a> {
    pub link: &'a Link,
    pub sender: PauseSender<'a>,
    /// Of the time for which `link` was paused.
    pub share: f64,
    /// The switches that passed the pauses on, from the origin outwards.
    pub through: Vec<&'a str>,
}

#[derive(Clone, Copy)]
pub enum PauseSender<'a> {
    Adapter(&'a LinkEnd),
    /// The far end of a link with one known end.
    Unknown,
    /// A switch that is not known to be paused itself.
    Switch(&'a LinkEnd),
    /// Switches pause each other in a circle, and this is one of them.
    Deadlock(&'a LinkEnd),
}

impl<'a> Pauses<'a> {
    /// Each end that pauses the other, with its share of the time. An end past the link's last is its unknown far end.
    fn senders(&self, link: &Link) -> impl Iterator<Item = (usize, f64)> + use<> {
        let shares = [0, 1].map(|end| {
            let ports = link.ends.get(end).into_iter().flat_map(|end| &end.watchers);
            ports.filter_map(|port| (self.of_port)(*port)).fold(PauseShares::default(), PauseShares::max)
        });
        let storm = self.storm;
        (0..2).filter_map(move |end| {
            let (own, far) = (shares[end], shares[1 - end]);
            let share = own.pausing.max(if far.either > far.pausing { far.either } else { 0.0 });
            (share >= storm).then_some((end, share))
        })
    }

    /// The nearest port that pauses without being paused. An adapter comes before a switch. `None` outside a storm.
    pub fn origin<'f>(&self, link: &'f Link) -> Option<PauseOrigin<'f>>
    where
        'a: 'f,
    {
        let mut frontier: VecDeque<_> = self.senders(link).map(|(end, share)| (link, end, share, Vec::new())).collect();
        let (mut visited, mut switch_origin, mut deadlock) = (HashSet::new(), None, None);
        while let Some((link, end, share, through)) = frontier.pop_front() {
            let origin = |sender| PauseOrigin { link, sender, share, through: through.clone() };
            let (switch, sender) = match link.ends.get(end) {
                None => return Some(origin(PauseSender::Unknown)),
                Some(sender @ LinkEnd { kind: NodeKind::Switch, node: Some(switch), .. }) => (*switch, sender),
                Some(sender) => return Some(origin(PauseSender::Adapter(sender))),
            };
            if !visited.insert(switch) {
                deadlock.get_or_insert_with(|| origin(PauseSender::Deadlock(sender)));
                continue;
            }
            let others = self.fabric.links_of_switch(switch).iter().map(|index| &self.fabric.links[*index]);
            let incoming = others.flat_map(|other| self.senders(other).map(move |(end, share)| (other, end, share)));
            let mut incoming: Vec<_> = incoming
                .filter(|(other, end, _)| other.ends.get(*end).is_none_or(|it| it.node != Some(switch)))
                .collect();
            if incoming.is_empty() {
                switch_origin.get_or_insert_with(|| origin(PauseSender::Switch(sender)));
            }
            incoming.sort_by(|a, b| b.2.total_cmp(&a.2));
            let through = [&[sender.end.node.as_str()], &through[..]].concat();
            frontier.extend(incoming.into_iter().map(|(other, end, share)| (other, end, share, through.clone())));
        }
        switch_origin.or(deadlock)
    }
}

impl PauseOrigin<'_> {
    /// What sends the first pauses, for a sentence.
    pub fn place(&self) -> String {
        match self.sender {
            PauseSender::Adapter(sender) => sender.end.to_string(),
            PauseSender::Unknown => format!("the far end of {}", self.link.name()),
            PauseSender::Switch(sender) => format!("switch {}", sender.end.node),
            PauseSender::Deadlock(sender) => {
                format!("a circle of switches that pause each other, with {}", sender.end.node)
            }
        }
    }
}
