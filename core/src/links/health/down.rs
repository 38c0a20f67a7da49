//! Whether a link is down. Health, alerts, verdicts and the cable worklist all ask here.

use crate::links::Link;
use crate::model::{PortState, Time};
use crate::telemetry::{Observations, Reporter};

/// What shows that a link is down.
#[derive(Clone, Copy, Debug)]
pub struct Down {
    pub since: Time,
    /// The state of a port that is down. `None` if the link is only missing from the topology.
    pub state: Option<PortState>,
}

impl Link {
    /// Whether the latest reports by `time` say that the link is down, however old they are.
    pub fn down_at(&self, seen: &Observations, time: Time) -> Option<Down> {
        // Pages ask this of every link.
        let mut versions = self.ends.iter().flat_map(|end| end.ports(seen)).flat_map(|port| &port.versions);
        if self.missing_since.is_none() && !versions.any(|version| version.info.state.is_down()) {
            return None;
        }
        self.down_according_to(seen, time, |_| true)
    }

    pub(super) fn down_according_to(
        &self,
        seen: &Observations,
        time: Time,
        is_asked: impl Fn(&Reporter) -> bool,
    ) -> Option<Down> {
        let reports = || {
            let asked = self.watchers(seen).filter(|(.., watcher)| is_asked(watcher));
            let asked = asked.filter(|(.., watcher)| !watcher.is_backfilled() || watcher.is_reporting(time));
            let reports = asked.filter_map(|(_, port, watcher)| Some((port.version_at(time)?, watcher.last_heard())));
            reports.filter(|(version, _)| !version.info.gone && version.time <= time)
        };
        let up = || reports().filter(|(version, _)| version.info.state.is_up());
        // Ignore an agent or sweeper that has not reported since the link came back up.
        let came_up = up().map(|(version, _)| version.time).max();
        let down = reports().filter(|(version, heard)| version.info.state.is_down() && *heard >= came_up);
        let of_port = down.map(|(version, _)| Down { since: version.time, state: Some(version.info.state) });
        let missing = || {
            let since = self.missing_since.filter(|since| *since <= time)?;
            up().all(|(_, heard)| heard < Some(since)).then_some(Down { since, state: None })
        };
        of_port.min_by_key(|down| down.since).or_else(missing)
    }
}
