//! A time in which faults at some hosts or switches page nobody.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Alert;
use crate::links::Fabric;
use crate::model::{Hostlist, Span, Time, short_name};
use crate::topology::NodeKind;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Silence {
    pub id: i64,
    /// A hostlist, or empty.
    pub hosts: String,
    pub switches: Vec<String>,
    pub note: String,
    pub since: Time,
    pub until: Time,
}

impl Silence {
    pub fn span(&self) -> Span {
        Span::new(self.since, self.until)
    }

    pub fn holds_at(&self, time: Time) -> bool {
        self.since <= time && time < self.until
    }
}

/// The hosts and switches that a set of silences covers.
#[derive(Default)]
pub struct ActiveSilences {
    /// Short host names.
    hosts: HashSet<String>,
    switches: HashSet<String>,
    /// The hosts that are cabled to those switches.
    below: HashSet<String>,
}

impl ActiveSilences {
    pub fn of<'a>(silences: impl IntoIterator<Item = &'a Silence>, fabric: &Fabric) -> ActiveSilences {
        let mut active_silences = ActiveSilences::default();
        for silence in silences {
            let named = silence.hosts.parse::<Hostlist>().ok();
            let known = |name: String| short_name(fabric.hosts.resolve(&name).unwrap_or(&name));
            active_silences.hosts.extend(named.iter().flat_map(Hostlist::iter).map(known));
            active_silences.switches.extend(silence.switches.iter().cloned());
        }
        let links = fabric.links.iter().take_while(|_| !active_silences.switches.is_empty());
        let cut = links.filter(|link| link.switches().any(|(_, end)| active_silences.switches.contains(&end.end.node)));
        let adapters = cut.flat_map(|link| &link.ends).filter(|end| end.kind == NodeKind::Adapter);
        active_silences.below = adapters.map(|end| short_name(&end.end.node)).collect();
        active_silences
    }

    /// Whether the whole incident is silenced. One silenced host must not hide the failure of its leaf switch.
    pub fn covers(&self, alert: &Alert) -> bool {
        let scope = &alert.scope;
        let is_silenced = |switch: &String| self.switches.contains(switch);
        let labelled = Some(alert.label("host")).filter(|host| !host.is_empty());
        let hosts: Vec<String> = scope.hosts.iter().map(String::as_str).chain(labelled).map(short_name).collect();
        if hosts.is_empty() {
            // Work on a switch takes down its links to other switches, but the failure of a second switch must still
            // notify.
            let failed = alert.label("switch");
            return scope.switches.iter().any(is_silenced) && (failed.is_empty() || self.switches.contains(failed));
        }
        // A silenced switch does not cover its hosts' links to other switches.
        let is_of_switch =
            scope.switches.is_empty() && !scope.jobs.is_empty() || scope.switches.iter().any(is_silenced);
        hosts.iter().all(|host| self.hosts.contains(host) || is_of_switch && self.below.contains(host))
    }
}
