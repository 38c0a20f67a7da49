//! The links that traffic between two hosts' ports crosses, or can cross.

mod groups;
mod mesh;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use mesh::Mesh;

use super::{Fabric, Link, LinkEnd, LinkIndex};
use crate::model::{HOUR, Millis, Time};
use crate::topology::{NodeId, NodeKind, Routes};

/// Tables that were read up to this long after a job are assumed to be those that it ran on.
pub(super) const LATE_TABLE_WINDOW: Millis = HOUR;
/// A directed route has at most this many hops, so a longer walk is a loop.
const MOST_HOPS: usize = 64;
/// The chance that switches keep to their tables, where they could route adaptively and nothing says whether they do.
const TRUST_IN_TABLES: f64 = 0.75;

/// The switch-to-switch part of a connection, both ways.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    /// Each link with the chance that the connection crossed it.
    pub links: Vec<(LinkIndex, f64)>,
    /// The connection is known to have crossed exactly these links.
    pub is_known: bool,
    pub doubt: Option<Doubt>,
}

/// The switch-to-switch part of one direction.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Way {
    /// Ordered by hop.
    pub crossings: Vec<Crossing>,
    /// Absent on a known route.
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crossing {
    pub link: LinkIndex,
    /// The hop's number. Hop 0 leaves the first switch.
    pub hop: usize,
    /// The switch that sends.
    pub from: NodeId,
    pub chance: f64,
}

/// Why the route is not known exactly, so that there are only candidate links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("Ethernet switches choose among equal paths")]
    Ethernet,
    #[error("routing is adaptive")]
    Adaptive,
    #[error("these switches can route adaptively; if they do not, start the server with --static-routing")]
    MaybeAdaptive,
    #[error("a switch on the way has no known forwarding table")]
    NoTable,
    #[error("the destination's LID is unknown")]
    NoLid,
    #[error("the forwarding tables do not lead to the destination")]
    Astray,
    #[error("the forwarding tables are older than the loss of a link")]
    Stale,
    #[error("the forwarding tables were first read more than an hour later")]
    ReadLater,
    #[error("the destination has several LIDs, with different routes")]
    SeveralLids,
}

/// What a fabric needs beyond its links to find paths.
#[derive(Debug, Default)]
pub(super) struct Routing {
    time: Time,
    routes: Arc<Routes>,
    is_adaptive: Option<bool>,
    mesh: OnceLock<Mesh>,
}

impl Routing {
    pub(super) fn at(time: Time) -> Routing {
        Routing { time, ..Routing::default() }
    }
}

impl Fabric {
    /// `is_adaptive` is the site's setting for all its switches, if it has one.
    pub fn with_routes(mut self, routes: Arc<Routes>, is_adaptive: Option<bool>) -> Fabric {
        self.routing = Routing { routes, is_adaptive, ..Routing::at(self.routing.time) };
        self
    }

    pub fn routes(&self) -> &Routes {
        &self.routing.routes
    }

    /// How many switches on these links have no known forwarding table, where one would tell the route.
    pub fn switches_without_routes<'a>(&self, links: impl Iterator<Item = &'a Link>) -> usize {
        let is_routed = |link: &&Link| link.subnet.is_some() && link.missing_since.is_none() && !link.remarks.retired;
        let trunks = links.filter(is_routed).filter(|link| link.switches().count() == 2);
        let switches: HashSet<NodeId> = trunks.flat_map(Link::switches).map(|(node, _)| node).collect();
        switches.into_iter().filter(|node| !self.routes().has_table(*node) && !self.is_adaptive(*node)).count()
    }

    pub fn is_adaptive(&self, switch: NodeId) -> bool {
        self.routing.is_adaptive == Some(true) || self.routes().is_adaptive(switch)
    }

    /// The switch can route adaptively, and nothing says whether it does.
    pub fn may_be_adaptive(&self, switch: NodeId) -> bool {
        let is_declared =
            self.routing.is_adaptive.is_some() || self.is_adaptive(switch) || self.routes().is_static(switch);
        let mut ends = self.links_of_switch(switch).iter().flat_map(|link| self.links[*link].switches());
        !is_declared && ends.find(|(node, _)| *node == switch).is_some_and(|(_, end)| end.can_adapt)
    }

    /// The path between the switches of two host links. `None` if a far end is unknown or no cables join them.
    pub fn path(&self, from: LinkIndex, to: LinkIndex) -> Option<Path> {
        let (there, back) = (self.way(from, to)?, self.way(to, from)?);
        let mut links: Vec<_> = there.crossings.iter().chain(&back.crossings).map(|it| (it.link, it.chance)).collect();
        links.sort_unstable_by_key(|(link, _)| *link);
        links.dedup_by(|(link, chance), (kept, either)| {
            let is_repeat = link == kept;
            if is_repeat {
                *either = 1.0 - (1.0 - *either) * (1.0 - *chance);
            }
            is_repeat
        });
        let doubt = there.doubt.or(back.doubt);
        Some(Path { links, is_known: doubt.is_none(), doubt })
    }

    /// One direction of [`Fabric::path`].
    pub fn way(&self, from: LinkIndex, to: LinkIndex) -> Option<Way> {
        let mesh = self.routing.mesh.get_or_init(|| Mesh::of(self));
        let leaf = |link: LinkIndex| self.links[link].switches().next().map(|(node, end)| (mesh.numbers[&node], end));
        let ((first, _), (last, exit)) = (leaf(from)?, leaf(to)?);
        if first == last {
            return Some(Way::default());
        }
        let target = self.links[to].ends.iter().find(|end| end.kind != NodeKind::Switch)?;
        let routed = self.follow_tables(mesh, first, (last, exit.end.port), target);
        let doubt = match &routed {
            _ if exit.is_on_ethernet_switch => Some(Doubt::Ethernet),
            _ if self.is_adaptive(mesh.switches[first]) => Some(Doubt::Adaptive),
            Err(doubt) => Some(*doubt),
            Ok(_) if mesh.stale_subnets.contains(&self.links[to].subnet) => Some(Doubt::Stale),
            Ok(crossings) => crossings.iter().find_map(|crossing| self.doubt_of_table(crossing.from)),
        };
        let routed = routed.unwrap_or_default();
        if doubt.is_none() && routed.iter().any(|crossing| self.may_be_adaptive(crossing.from)) {
            let crossings = ranked(candidates(mesh, first, last, routed.clone())?, &routed);
            // With only one way to go, there is nothing to choose.
            if crossings.len() > routed.len() {
                return Some(Way { crossings, doubt: Some(Doubt::MaybeAdaptive) });
            }
        }
        if doubt.is_none() {
            let doubt = routed.iter().any(|crossing| crossing.chance < 1.0).then_some(Doubt::SeveralLids);
            return Some(Way { crossings: routed, doubt });
        }
        Some(Way { crossings: candidates(mesh, first, last, routed)?, doubt })
    }

    fn doubt_of_table(&self, switch: NodeId) -> Option<Doubt> {
        let is_late = self.routes().first_read(switch).is_some_and(|read| read - self.routing.time > LATE_TABLE_WINDOW);
        self.is_adaptive(switch).then_some(Doubt::Adaptive).or(is_late.then_some(Doubt::ReadLater))
    }

    /// The routes to each of the target's LIDs, taken to be used evenly.
    fn follow_tables(
        &self,
        mesh: &Mesh,
        first: usize,
        exit: (usize, u32),
        target: &LinkEnd,
    ) -> Result<Vec<Crossing>, Doubt> {
        let (base, count) = (target.lid.ok_or(Doubt::NoLid)?, 1_u32 << target.lmc.min(7));
        let mut crossings: Vec<Crossing> = Vec::new();
        for lid in base..base.saturating_add(count) {
            for crossing in self.walk(mesh, first, exit, lid)? {
                let share = 1.0 / f64::from(count);
                match crossings.iter_mut().find(|known| known.link == crossing.link) {
                    Some(known) => known.chance += share,
                    None => crossings.push(Crossing { chance: share, ..crossing }),
                }
            }
        }
        crossings.sort_by_key(|crossing| crossing.hop);
        Ok(crossings)
    }

    /// A walk counts only if it leaves by the target's own port: LIDs may have moved since the tables were read.
    fn walk(&self, mesh: &Mesh, mut at: usize, exit: (usize, u32), lid: u32) -> Result<Vec<Crossing>, Doubt> {
        let mut crossings = Vec::new();
        for hop in 0..MOST_HOPS {
            let from = mesh.switches[at];
            let no_port = || if self.routes().has_table(from) { Doubt::Astray } else { Doubt::NoTable };
            let port = self.routes().port(from, lid).ok_or_else(no_port)?;
            if (at, port) == exit {
                return Ok(crossings);
            }
            let trunk = mesh.trunks[at].iter().find(|trunk| trunk.port == port).ok_or(Doubt::Astray)?;
            crossings.push(Crossing { link: trunk.link, hop, from, chance: 1.0 });
            at = trunk.far;
        }
        Err(Doubt::Astray)
    }
}

/// Gives more weight to the candidates on the tables' route, but excludes none.
fn ranked(mut candidates: Vec<Crossing>, routed: &[Crossing]) -> Vec<Crossing> {
    for candidate in &mut candidates {
        let by_table = routed.iter().find(|crossing| crossing.link == candidate.link).map_or(0.0, |it| it.chance);
        candidate.chance += TRUST_IN_TABLES * (by_table - candidate.chance);
    }
    candidates
}

/// The links on the current shortest paths, on paths over trunks that were just lost, and on the tables' route, which
/// may be longer.
fn candidates(mesh: &Mesh, first: usize, last: usize, routed: Vec<Crossing>) -> Option<Vec<Crossing>> {
    let present = mesh.shortest(first, last, false);
    if !mesh.has_lost_trunks && routed.is_empty() {
        return present;
    }
    let earlier = mesh.has_lost_trunks.then(|| mesh.shortest(first, last, true)).flatten();
    let mut crossings: Vec<Crossing> = present.into_iter().chain(earlier).flatten().collect();
    let least = crossings.iter().map(|crossing| crossing.chance).reduce(f64::min)?;
    crossings.extend(routed.into_iter().map(|crossing| {
        let trunks = &mesh.trunks[mesh.numbers[&crossing.from]];
        // Traffic crossed a lost trunk of its route until the trunk went down.
        let is_lost = trunks.iter().any(|trunk| trunk.link == crossing.link && trunk.is_lost);
        Crossing { chance: if is_lost { crossing.chance } else { least }, ..crossing }
    }));
    crossings.sort_by(|a, b| a.link.cmp(&b.link).then(b.chance.total_cmp(&a.chance)));
    crossings.dedup_by_key(|crossing| crossing.link);
    crossings.sort_by_key(|crossing| crossing.hop);
    Some(crossings)
}
