//! The route between the hosts of a failing pair, with each link's state when the cause happened.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::links::{LinkEnd, LinkId, LinkIndex};
use crate::model::{End, ExaminedState};
use crate::verdict::facts::pairs::Pair;
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::report::coverage;

const MOST_PAIRS: usize = 4;
const MOST_RAILS: usize = 16;

/// One direction, on one rail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub from: Option<String>,
    pub to: Option<String>,
    /// This is the acknowledgements' route, which is given only if it differs.
    pub is_return: bool,
    pub hops: Vec<Hop>,
    /// Why the route is not known exactly. Empty for a known route.
    pub doubts: Vec<String>,
}

/// The links that may have carried one hop, the worst first. It is empty where they are unknown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hop(pub Vec<HopLink>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HopLink {
    pub id: LinkId,
    pub from: Option<End>,
    pub to: Option<End>,
    pub state: ExaminedState,
}

impl HopLink {
    /// 0 is the worst.
    pub fn rank(state: ExaminedState) -> u8 {
        match state {
            ExaminedState::Down => 0,
            ExaminedState::Damaged => 1,
            ExaminedState::Unobserved => 2,
            ExaminedState::Clean => 3,
        }
    }
}

impl Route {
    fn links(&self) -> impl Iterator<Item = &HopLink> {
        self.hops.iter().flat_map(|hop| &hop.0)
    }
}

pub(super) fn all(context: &RuleContext) -> Vec<Route> {
    let named = context.pairs.iter().filter(|pair| pair.hosts().next().is_some() && !pair.is_loopback());
    named.take(MOST_PAIRS).flat_map(|pair| of_pair(context, pair)).collect()
}

/// If the rail is unknown, the one in the worst state is shown.
fn of_pair(context: &RuleContext, pair: &Pair) -> Vec<Route> {
    let (own, peer) = (&pair.own.links, &pair.peer.links);
    let mut rails: Vec<_> = context.rails(own, peer).into_iter().map(|(from, to)| (Some(from), Some(to))).collect();
    if rails.is_empty() {
        rails.extend(own.iter().map(|from| (Some(*from), None)).chain(peer.iter().map(|to| (None, Some(*to)))));
    }
    let ways = rails.iter().take(MOST_RAILS).map(|(from, to)| {
        let (own, peer) = ((&pair.own.host, *from), (&pair.peer.host, *to));
        let (there, back) = (route(context, own, peer), Route { is_return: true, ..route(context, peer, own) });
        let ids = |route: &Route| route.links().map(|link| link.id).collect::<BTreeSet<_>>();
        if ids(&there) == ids(&back) { vec![there] } else { vec![there, back] }
    });
    let worst = |ways: &Vec<Route>| ways.iter().flat_map(Route::links).map(|link| HopLink::rank(link.state)).min();
    let mut routes = ways.min_by_key(worst).unwrap_or_default();
    for route in routes.iter_mut().filter(|_| rails.len() > 1) {
        route.doubts.push(format!("the rail is unknown, and this is the worst of {}", rails.len()));
    }
    routes
}

type Terminal<'a> = (&'a Option<String>, Option<LinkIndex>);

fn route(context: &RuleContext, (sender, from): Terminal, (receiver, to): Terminal) -> Route {
    let is_at = |host: &Option<String>, end: &LinkEnd| host.as_ref() == Some(&end.end.node);
    let first = from.map(|link| hop_link(context, link, |end| is_at(sender, end)));
    let mut hops = vec![Hop(first.into_iter().collect())];
    let doubt = match from.zip(to).map(|(from, to)| (from == to, context.case.fabric.way(from, to))) {
        Some((true, _)) => None,
        Some((_, Some(way))) => {
            for crossings in way.crossings.chunk_by(|a, b| a.hop == b.hop) {
                let links = crossings.iter().map(|it| hop_link(context, it.link, |end| end.node == Some(it.from)));
                let mut links: Vec<_> = links.collect();
                links.sort_by_key(|link| HopLink::rank(link.state));
                hops.push(Hop(links));
            }
            way.doubt.map(|doubt| doubt.to_string())
        }
        Some((_, None)) => {
            hops.push(Hop::default());
            Some("no imported topology joins these hosts".into())
        }
        None if sender.is_none() || receiver.is_none() => Some("nothing names the other host".into()),
        None => Some("no link of one of the hosts is known".into()),
    };
    if from != to {
        hops.push(Hop(to.map(|link| hop_link(context, link, |end| !is_at(receiver, end))).into_iter().collect()));
    }
    Route { from: sender.clone(), to: receiver.clone(), is_return: false, hops, doubts: doubt.into_iter().collect() }
}

fn hop_link(context: &RuleContext, index: LinkIndex, sends: impl Fn(&LinkEnd) -> bool) -> HopLink {
    let link = &context.case.fabric.links[index];
    let examined = PathLink { link, chances: Vec::new(), then: context.condition(link, context.timing.cause) };
    let end = |is_sender: bool| link.ends.iter().find(|end| sends(end) == is_sender).map(|end| end.end.clone());
    HopLink { id: link.id, from: end(true), to: end(false), state: coverage::state(context, &examined) }
}
