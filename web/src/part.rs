//! The page of one link, host or switch.

use crate::PhysicalPanel;
use askama::Template;
use fabricwatch_core::links::LinkId;
use fabricwatch_core::model::{Guid, Health, Job, SourceState, SourceStatus, Time, Verdict};

use crate::{CableRow, Chart, Frame, Heatmap, Range, words};

/// A link's end, with the page of its host or switch.
pub struct Place {
    pub name: String,
    pub url: Option<String>,
}

/// The first rows of a list.
pub struct Capped<T> {
    pub rows: Vec<T>,
    pub total: usize,
    /// Not all of the time was searched.
    pub is_partial: bool,
}

impl<T> Capped<T> {
    pub fn of(mut rows: Vec<T>, most: usize) -> Capped<T> {
        let total = rows.len();
        rows.truncate(most);
        Capped { rows, total, is_partial: false }
    }

    pub(crate) fn extent(&self) -> String {
        match self.rows.len() {
            _ if self.is_partial => "Only the latest were searched: narrow the time range".into(),
            shown if shown < self.total => format!("{shown} of {}", words::grouped(self.total)),
            _ => String::new(),
        }
    }
}

pub struct PortAddress {
    pub port: String,
    pub lid: Option<u32>,
    pub guid: Option<Guid>,
}

/// A link as one of its ends sees it.
pub struct LinkLine {
    pub id: LinkId,
    pub near: String,
    pub far: Option<Place>,
    pub rate: Option<String>,
    /// At the end of the range, as are `reasons`.
    pub health: Health,
    pub health_now: Health,
    pub reasons: Vec<String>,
    pub is_retired: bool,
}

pub struct ChartRow {
    pub place: Place,
    pub is_watched: bool,
    pub charts: Vec<Chart>,
}

pub struct PortEvent {
    pub time: Time,
    pub place: String,
    pub text: String,
    pub is_trouble: bool,
}

pub struct CrossingJob {
    pub job: Job,
    pub verdict: Option<Verdict>,
    /// How the job is known to have used this link or switch. Empty if it simply ran on one of its hosts.
    pub how: &'static str,
}

/// A port's saturated counters.
pub struct SaturatedCounters {
    pub place: String,
    pub counters: Vec<(&'static str, u64)>,
    pub command: Option<String>,
}

/// An agent or a sweeper.
pub struct Watcher {
    pub name: String,
    pub sweeps: bool,
    pub is_reporting: bool,
    pub last_heard: Option<Time>,
    pub sources: Vec<SourceStatus>,
}

impl Watcher {
    /// The CSS class of a source. A silent agent's sources are unobserved, whatever it last reported.
    fn tone(&self, source: &SourceStatus) -> &'static str {
        match source.state {
            _ if !self.is_reporting => "unobserved",
            SourceState::Working => "ok",
            SourceState::Partial => "degraded",
            SourceState::Failing => "down",
            SourceState::Off | SourceState::Unsupported => "unobserved",
        }
    }
}

#[derive(Template)]
#[template(path = "part.html")]
pub struct PartPage {
    pub frame: Frame,
    pub range: Range,
    /// `Link`, `Host` or `Switch`.
    pub kind: &'static str,
    pub name: String,
    pub facts: Vec<(&'static str, String)>,
    pub addresses: Vec<PortAddress>,
    /// How many switches on its links have no known forwarding table.
    pub unrouted_switches: usize,
    /// On a link's page.
    pub cable: Option<CableRow>,
    pub physical: Option<PhysicalPanel>,
    pub link_tests: Capped<fabricwatch_core::model::LinkTest>,
    pub lines: Vec<LinkLine>,
    pub charts: Vec<ChartRow>,
    /// How many ports have no charts here.
    pub uncharted: usize,
    pub heatmap: Heatmap,
    pub events: Capped<PortEvent>,
    pub jobs: Capped<CrossingJob>,
    /// The unusual settings, each with the link or host that has it.
    pub unusual: Vec<(String, String)>,
    pub saturated: Vec<SaturatedCounters>,
    pub sources: Vec<Watcher>,
}

impl PartPage {
    /// How many of its links have each health at the end of the range, and now if that differs.
    fn healths(&self) -> Vec<(String, Vec<(Health, usize)>)> {
        let counts = |of: fn(&LinkLine) -> Health| {
            let count = |health| self.lines.iter().filter(|line| of(line) == health && !line.is_retired).count();
            Health::ALL.into_iter().map(|health| (health, count(health))).filter(|(_, count)| *count > 0).collect()
        };
        let mut healths: Vec<(String, Vec<_>)> = vec![
            (self.range.judged(&self.frame), counts(|line| line.health)),
            ("now".into(), counts(|line| line.health_now)),
        ];
        healths.dedup_by(|a, b| a.1 == b.1);
        healths
    }
}
