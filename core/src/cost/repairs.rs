//! The time from a fault to its repair.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::alerts::Incident;
use crate::fence::{Drain, DrainState};
use crate::links::records::CableRecords;
use crate::model::{DAY, HOUR, Millis, Span, Time, describe_duration};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Repairs {
    /// From a link's first incident to the replacement that was recorded for it.
    pub cables: Option<Waits>,
    /// From a fault to its drained host's return.
    pub hosts: Option<Waits>,
    /// From a hardware incident's first sign to its last, whether or not anyone acted.
    pub incidents: Option<Waits>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Waits {
    pub count: usize,
    pub median_hours: f64,
    pub longest_hours: f64,
}

impl Waits {
    fn of(lengths: impl Iterator<Item = Millis>) -> Option<Waits> {
        let mut hours = Vec::from_iter(lengths.map(|length| length.max(0) as f64 / HOUR as f64));
        hours.sort_by(f64::total_cmp);
        let (count, longest_hours) = (hours.len(), *hours.last()?);
        Some(Waits { count, median_hours: hours[(count - 1) / 2].midpoint(hours[count / 2]), longest_hours })
    }

    pub fn describe(&self) -> String {
        let [median, longest] =
            [self.median_hours, self.longest_hours].map(|it| describe_duration((it * HOUR as f64) as Millis));
        format!("median {median}, longest {longest}, of {}", self.count)
    }
}

impl Repairs {
    /// A replacement answers the incidents of this long before it.
    pub const LOOK_BACK: Millis = 30 * DAY;

    /// Of the repairs that were made in `range`.
    pub fn of(range: Span, incidents: &[Incident], records: &CableRecords, drains: &[Drain]) -> Repairs {
        let real = || incidents.iter().filter(|incident| !incident.alert.is_simulated());
        let mut starts = HashMap::<&str, Vec<Time>>::new();
        for incident in real() {
            incident.alert.scope.links.keys().for_each(|id| starts.entry(id).or_default().push(incident.started));
        }
        let mut cables = Vec::new();
        for (link, replacements) in &records.replacements {
            let times = || replacements.iter().map(|replacement| replacement.time);
            for time in times().filter(|time| range.contains(*time)) {
                let since = times().filter(|earlier| *earlier < time).fold(time - Repairs::LOOK_BACK, Time::max);
                let faults = starts.get(&*link.to_string()).into_iter().flatten();
                cables.extend(faults.filter(|start| (since..=time).contains(start)).map(|start| time - *start).max());
            }
        }
        let is_back = |it: &&Drain| {
            it.state == DrainState::Resumed && it.incident.and(it.ordered).is_some() && range.contains(it.changed)
        };
        let is_over = |it: &&Incident| {
            it.ended.is_some_and(|ended| range.contains(ended))
                && it.alert.scope.signs.leading_rule().is_some_and(|rule| rule.is_cause())
        };
        Repairs {
            cables: Waits::of(cables.into_iter()),
            hosts: Waits::of(drains.iter().filter(is_back).map(|drain| drain.changed - drain.began)),
            incidents: Waits::of(real().filter(is_over).map(|incident| incident.last_seen - incident.started)),
        }
    }

    pub fn described(&self) -> [(&'static str, String); 3] {
        [
            ("From a link's first incident to its cable's replacement", self.cables),
            ("From a fault to its drained host's return", self.hosts),
            ("From a hardware incident's first sign to its last", self.incidents),
        ]
        .map(|(what, waits)| (what, waits.map_or("none recorded".into(), |waits| waits.describe())))
    }
}
