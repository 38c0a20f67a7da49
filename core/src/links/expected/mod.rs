//! What an admin has said of the fabric: which hosts and links are retired, and what is accepted as normal.

pub mod baseline;
pub mod mismatch;
pub mod peers;

use super::DatedFinding;
use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Baseline, Fabric, Mismatch};
use crate::links::{Link, LinkId};
use crate::model::{CLOCK_SLACK, HOUR, Millis, Rate, Time};
use crate::telemetry::Observations;

/// The result of comparing a link with its peers and with the admin's expectations.
#[derive(Clone, Debug, Default)]
pub struct LinkAnnotations {
    pub mismatches: Vec<Mismatch>,
    /// The link's rate in the baseline, if that is faster than its present rate.
    pub baseline_rate: Option<Box<Rate>>,
    /// Retired by name, with its host, or by a baseline that accepted its absence. A retired link still counts as
    /// evidence for a job.
    pub retired: bool,
    /// What its bit error rates and modules say against its cable.
    pub cable: Option<Arc<DatedFinding>>,
    /// Its latest conclusive test, if that failed.
    pub failed_test: Option<Arc<crate::model::LinkTest>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Retirable {
    Host,
    Link,
}

impl Retirable {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Retirement {
    pub kind: Retirable,
    /// A host's name, or a link's id.
    pub id: String,
    /// As people know it.
    pub name: String,
    pub note: String,
    pub time: Time,
    /// Since when it has been down or silent.
    #[serde(skip)]
    pub absent_since: Option<Time>,
}

/// What follows for a retirement from the present state of its host or link.
#[derive(Debug, PartialEq, Eq)]
pub enum RetirementChange {
    AbsentSince(Option<Time>),
    /// It is in use again, so the retirement ends.
    Ended,
}

impl Retirement {
    /// An absence this long is a removal, and not a restart or a flap.
    const REMOVED_AFTER: Millis = HOUR;

    /// What was retired while it worked stays retired, unless it is removed and then comes back.
    pub fn change(&self, fabric: &Fabric, seen: &Observations, now: Time) -> Option<RetirementChange> {
        match (self.is_absent(fabric, seen, now), self.absent_since) {
            (true, None) => Some(RetirementChange::AbsentSince(Some(now))),
            (false, Some(since)) if since <= self.time || now - since >= Retirement::REMOVED_AFTER => {
                Some(RetirementChange::Ended)
            }
            (false, Some(_)) => Some(RetirementChange::AbsentSince(None)),
            _ => None,
        }
    }

    pub fn is_absent(&self, fabric: &Fabric, seen: &Observations, now: Time) -> bool {
        let is_gone = |link: &Link| {
            let mut present =
                link.watchers(seen).filter(|(_, port, _)| port.versions.last().is_some_and(|it| !it.info.gone));
            let is_unheard = link.is_watched() && !present.any(|(.., watcher)| watcher.is_reporting(now));
            is_unheard || link.down_at(seen, now + CLOCK_SLACK).is_some()
        };
        match self.kind {
            Retirable::Link => self.id.parse().ok().and_then(|id| fabric.link_with_id(id)).is_none_or(is_gone),
            Retirable::Host => {
                let host = fabric.hosts.resolve(&self.id).unwrap_or(&self.id);
                let has_no_link = || fabric.links_of_host(host).iter().all(|index| is_gone(&fabric.links[*index]));
                seen.reporters.get(host).map_or_else(has_no_link, |agent| !agent.is_reporting(now))
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Expectations {
    pub retirements: Vec<Retirement>,
    pub baseline: Option<Baseline>,
}

impl Expectations {
    fn retired(&self, kind: Retirable) -> impl Iterator<Item = &str> {
        self.retirements.iter().filter(move |retired| retired.kind == kind).map(|retired| &*retired.id)
    }

    /// The retired hosts, under the names that the fabric has for them now.
    pub fn retired_hosts<'a>(&'a self, fabric: &'a Fabric) -> HashSet<&'a str> {
        self.retired(Retirable::Host).map(|host| fabric.hosts.resolve(host).unwrap_or(host)).collect()
    }

    /// Marks the retired links, compares the others with their peers, and then applies the baseline.
    pub fn applied_to(&self, mut fabric: Fabric, seen: &Observations, time: Time) -> Fabric {
        if !self.retirements.is_empty() {
            let hosts = self.retired_hosts(&fabric);
            let of_hosts: HashSet<_> = hosts.iter().flat_map(|host| fabric.links_of_host(host)).copied().collect();
            let named: HashSet<LinkId> = self.retired(Retirable::Link).filter_map(|id| id.parse().ok()).collect();
            for (index, link) in fabric.links.iter_mut().enumerate() {
                link.remarks.retired = of_hosts.contains(&index) || link.ids().any(|id| named.contains(&id));
            }
            peers::mark_slow_links(&mut fabric.links);
        }
        mismatch::mark_mismatches(&mut fabric.links, seen, time);
        if let Some(baseline) = &self.baseline {
            baseline.allow_for(&mut fabric.links, seen, time);
        }
        fabric
    }
}
