//! What a diagnosis rests on, laid out for a reader: in time, by host pair, along the route and by rail.

mod entries;
mod pairs;
mod rails;
mod route;
mod timeline;
mod traffic;

pub use pairs::PairCounts;
pub use rails::{RailLoad, Worst};
pub use route::{Hop, HopLink, Route};
use serde::{Deserialize, Serialize};
pub use timeline::{Dating, Entry, Lane, Timeline};
pub use traffic::{Standing, TrafficMap, TrafficRow};

use crate::links::LinkId;
use crate::model::{End, Signal, Suspect};
use crate::telemetry::{PortFlows, PortId};
use crate::verdict::Diagnosis;
use crate::verdict::facts::RuleContext;

/// Whether a port has a working counter of a signal.
pub type Counts<'a> = &'a dyn Fn(PortId, Signal) -> bool;

/// Holds nothing about other jobs on the same hosts, except the kernel's lines in [`Entry::kernel_line`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    pub timeline: Timeline,
    pub pairs: PairCounts,
    /// The first error's route comes first.
    pub routes: Vec<Route>,
    /// The job's Ethernet rails.
    pub rails: Vec<RailLoad>,
    #[serde(default)]
    pub traffic: TrafficMap,
    pub suspect_links: Vec<(Vec<End>, LinkId)>,
}

impl Account {
    pub(super) fn of(context: &RuleContext, diagnosis: &Diagnosis, counts: Counts, earlier: &PortFlows) -> Account {
        let suspects = context.examined.iter().filter(|examined| diagnosis.suspects.contains(&examined.suspect()));
        let mut suspect_links: Vec<_> =
            suspects.map(|examined| (examined.link.public_ends(), examined.link.id)).collect();
        suspect_links.extend(diagnosis.slowdown.iter().filter_map(|it| Some((it.ends.clone(), it.link.parse().ok()?))));
        let timeline = entries::timeline(context, diagnosis);
        Account {
            pairs: pairs::of(context),
            routes: route::all(context),
            rails: rails::of(context, timeline.window, counts),
            traffic: traffic::of(context, diagnosis, earlier),
            timeline,
            suspect_links,
        }
    }

    pub fn link_of(&self, suspect: &Suspect) -> Option<LinkId> {
        let Suspect::Link { ends } = suspect else { return None };
        self.suspect_links.iter().find(|(known, _)| known == ends).map(|(_, id)| *id)
    }
}
