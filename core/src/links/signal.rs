//! A link's physical layer as its watchers last saw it, and what has been found of its cable.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Fabric, Link, LinkEnd, LinkId, Thresholds};
use crate::model::{LinkLayer, Time};
use crate::physical::{CableFinding, EndSignal, LinkSignal, Measurement};
use crate::telemetry::{Latest, PortMap};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DatedFinding {
    /// Since when the link has had a finding, with these symptoms or others. It starts anew when a degraded link recovers.
    pub since: Time,
    /// An error rate is past its limit. Otherwise the link is at risk.
    pub degraded: bool,
    #[serde(flatten)]
    pub finding: CableFinding,
}

/// The findings that held at one time.
pub type CableFindings = HashMap<LinkId, Arc<DatedFinding>>;

impl DatedFinding {
    pub fn new(since: Time, finding: CableFinding) -> DatedFinding {
        DatedFinding { since, degraded: finding.is_degraded(), finding }
    }
}

impl Fabric {
    pub fn with_findings(mut self, findings: &CableFindings) -> Fabric {
        for link in self.links.iter_mut().filter(|_| !findings.is_empty()) {
            let found = link.ids().find_map(|id| findings.get(&id)).cloned();
            link.remarks.cable = found;
        }
        self
    }

    /// The links in use whose cables have a finding, the most urgent first.
    pub fn cables_at_risk(&self) -> Vec<(&Link, &DatedFinding)> {
        let in_use = self.links.iter().filter(|link| !link.remarks.retired);
        let mut found = Vec::from_iter(in_use.filter_map(|link| Some((link, link.remarks.cable.as_deref()?))));
        found.sort_by(|a, b| a.1.finding.by_urgency(&b.1.finding).then_with(|| a.0.by_name(b.0)));
        found
    }
}

impl Link {
    /// The finding, if an error rate is past its limit.
    pub fn degrading_finding(&self) -> Option<&CableFinding> {
        self.remarks.cable.as_deref().filter(|it| it.degraded).map(|it| &it.finding)
    }

    /// One for each end. An agent may read the module of a port whose errors a sweep counts.
    pub fn measurements(&self, latest: &PortMap<Latest>, now: Time) -> Vec<Measurement> {
        let of_end = |end: &LinkEnd| {
            let each =
                end.watchers.iter().filter_map(|port| Some(latest.get(port)?.measurement(self.rate.as_ref(), now)));
            each.reduce(Measurement::or).unwrap_or_default()
        };
        self.ends.iter().map(of_end).collect()
    }

    /// What is to be judged, so far without its peers and its history. `None` if nothing is known.
    pub fn signal(&self, latest: &PortMap<Latest>, thresholds: &Thresholds, now: Time) -> Option<LinkSignal<'_>> {
        let signals =
            |end: &LinkEnd| Vec::from_iter(end.watchers.iter().filter_map(|port| latest.get(port)?.signal.as_deref()));
        self.ends.iter().find(|end| !signals(end).is_empty())?;
        let end = |(end, mut measurement): (&LinkEnd, Measurement)| {
            // Link health holds the symbol errors against the site's thresholds.
            measurement.ber.symbol = None;
            let before_flap = signals(end).into_iter().find_map(|signal| signal.before_flap(self.rate.as_ref(), now));
            EndSignal { name: end.end.to_string(), measurement, before_flap, ..EndSignal::default() }
        };
        let is_infiniband = self.subnet.is_some() || self.ends[0].lid.is_some();
        Some(LinkSignal {
            ends: self.ends.iter().zip(self.measurements(latest, now)).map(end).collect(),
            rate: self.rate.as_ref(),
            layer: if is_infiniband { LinkLayer::InfiniBand } else { LinkLayer::Ethernet },
            peers: None,
            raw_limit: thresholds.raw_ber.map(f64::from),
        })
    }
}
