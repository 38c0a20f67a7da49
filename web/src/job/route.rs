//! Routes, drawn hop by hop.

use fabricwatch_core::links::Doubt;
use std::collections::BTreeSet;

use askama::Template;
use fabricwatch_core::model::{End, ExaminedState};
use fabricwatch_core::verdict::account::{Hop, HopLink, Route};

use crate::{Frame, words};

const MOST_LINKS_A_HOP: usize = 4;
const MOST_NODES: usize = 4;
pub(super) const STATES: [ExaminedState; 4] =
    [ExaminedState::Down, ExaminedState::Damaged, ExaminedState::Unobserved, ExaminedState::Clean];

#[derive(Template)]
#[template(path = "job/routes.html")]
pub(super) struct Routes<'a> {
    pub frame: &'a Frame,
    pub routes: &'a [Route],
}

/// The hosts or switches between two hops, each with its page.
struct Stop {
    nodes: Vec<(String, String)>,
    more: usize,
}

/// The word for a state, which is also its CSS class.
pub(super) fn state_word(state: &ExaminedState) -> &'static str {
    match state {
        ExaminedState::Down => "down",
        ExaminedState::Damaged => "damaged",
        ExaminedState::Unobserved => "unobserved",
        ExaminedState::Clean => "clean",
    }
}

/// The text that users read. [`state_word`] is the CSS class.
pub(super) fn state_label(state: &ExaminedState) -> &'static str {
    if matches!(state, ExaminedState::Damaged) { "with errors" } else { state_word(state) }
}

impl Routes<'_> {
    fn lacks_tables(&self) -> bool {
        let missing = Doubt::NoTable.to_string();
        self.routes.iter().flat_map(|route| &route.doubts).any(|doubt| doubt.contains(&missing))
    }

    /// The first error's routes, and the rest.
    fn by_pair(&self) -> (&[Route], &[Route]) {
        self.routes.split_at(1 + usize::from(self.routes.get(1).is_some_and(|route| route.is_return)))
    }

    /// The nodes before hop `number`, or the destination after the last hop.
    fn stop(&self, route: &Route, number: usize) -> Stop {
        if number == 0 || number == route.hops.len() {
            let host = if number == 0 { &route.from } else { &route.to };
            return Stop {
                nodes: host.iter().map(|host| (host.clone(), self.frame.host_url(host))).collect(),
                more: 0,
            };
        }
        let arrivals = route.hops[number - 1].0.iter().filter_map(|link| link.to.as_ref());
        let ends = arrivals.chain(route.hops[number].0.iter().filter_map(|link| link.from.as_ref()));
        let mut listed = BTreeSet::new();
        let names: Vec<&String> = ends.map(|end| &end.node).filter(|node| listed.insert(*node)).collect();
        let nodes = names.iter().take(MOST_NODES).map(|name| ((*name).clone(), self.frame.switch_url(name)));
        Stop { nodes: nodes.collect(), more: names.len().saturating_sub(MOST_NODES) }
    }

    fn drawn<'a>(&self, hop: &'a Hop) -> &'a [HopLink] {
        &hop.0[..hop.0.len().min(MOST_LINKS_A_HOP)]
    }

    /// "12 clean, 2 unobserved", of the links that are not drawn.
    fn rest(&self, hop: &Hop) -> String {
        let rest = &hop.0[self.drawn(hop).len()..];
        let counts = STATES.iter().map(|state| (state, rest.iter().filter(|link| link.state == *state).count()));
        let held = counts.filter(|(_, count)| *count > 0);
        held.map(|(state, count)| format!("{} {}", words::grouped(count), state_label(state)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn name(&self, link: &HopLink) -> String {
        End::join(&[&link.from, &link.to].into_iter().flatten().cloned().collect::<Vec<_>>())
    }

    /// A port's label. It includes the node's name only if the hop has several nodes at that end.
    fn port(&self, hop: &Hop, link: &HopLink, is_sender: bool) -> String {
        let of = |link: &HopLink| if is_sender { link.from.clone() } else { link.to.clone() };
        let Some(end) = of(link) else { return String::new() };
        let is_shared = hop.0.iter().all(|other| of(other).is_some_and(|other| other.node == end.node));
        let port = match (&end.device, end.switch_port_name()) {
            (Some(device), _) => format!("{device}:{}", end.port),
            (None, Some(name)) => name.to_owned(),
            (None, None) => format!("p{}{}", end.port, end.label_in_brackets()),
        };
        if is_shared { port } else { format!("{} {port}", end.node) }
    }
}
