//! A time in which faults at some hosts or switches page nobody.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Scope;
use crate::links::Fabric;
use crate::model::{Hostlist, Span, Time, short_name};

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

/// Silences past and present, each with what it covers.
#[derive(Default)]
pub struct Silences(Vec<(Silence, Silenced)>);

impl Silences {
    pub fn of(silences: Vec<Silence>, fabric: &Fabric) -> Silences {
        Silences(
            silences
                .into_iter()
                .map(|silence| {
                    let silenced = Silenced::by(&silence, fabric);
                    (silence, silenced)
                })
                .collect(),
        )
    }

    fn at(&self, time: Time) -> impl Iterator<Item = &Silenced> {
        self.0.iter().filter(move |(silence, _)| silence.holds_at(time)).map(|(_, silenced)| silenced)
    }

    pub fn covers_host(&self, host: &str, time: Time) -> bool {
        self.at(time).any(|silenced| silenced.hosts.contains(&short_name(host)))
    }

    /// Whether all of `scope` was silenced at `time`.
    pub fn covered(&self, scope: &Scope, time: Time) -> bool {
        let has_switch =
            self.at(time).any(|silenced| scope.switches.iter().any(|switch| silenced.switches.contains(switch)));
        if scope.hosts.is_empty() {
            return has_switch;
        }
        // A silenced switch does not cover its hosts' links to other switches.
        let is_of_switch = has_switch || scope.switches.is_empty() && !scope.jobs.is_empty();
        let is_below =
            |host: &str| is_of_switch && self.at(time).any(|silenced| silenced.below.contains(&short_name(host)));
        scope.hosts.iter().all(|host| self.covers_host(host, time) || is_below(host))
    }
}

/// What one silence covers.
struct Silenced {
    /// Short host names.
    hosts: HashSet<String>,
    switches: HashSet<String>,
    /// The hosts that are cabled to those switches.
    below: HashSet<String>,
}

impl Silenced {
    fn by(silence: &Silence, fabric: &Fabric) -> Silenced {
        let named = silence.hosts.parse::<Hostlist>().ok();
        let known = |name: String| short_name(fabric.hosts.resolve(&name).unwrap_or(&name));
        let switches: HashSet<String> = silence.switches.iter().cloned().collect();
        let links = fabric.links.iter().take_while(|_| !switches.is_empty());
        let cut = links.filter(|link| link.switches().any(|(_, end)| switches.contains(&end.end.node)));
        let below = cut.filter_map(|link| link.host()).map(short_name).collect();
        Silenced { hosts: named.iter().flat_map(Hostlist::iter).map(known).collect(), below, switches }
    }
}
