//! The cable worklist.

use crate::Capped;
use crate::layer::LayerDisplay;
use askama::Template;
use fabricwatch_core::links::DatedFinding;
use fabricwatch_core::links::LinkId;
use fabricwatch_core::model::{Health, Time};

use crate::{Choice, Frame, Heatmap, Layer, Paging, Place, Range, words};

pub struct CableRow {
    pub id: LinkId,
    /// Each end with its error count, or `None` if errors could not be counted there.
    pub ends: Vec<(Place, Option<u64>)>,
    pub label: Option<String>,
    pub serial: Option<String>,
    pub is_serial_read: bool,
    pub health: Health,
    pub reasons: Vec<String>,
    pub job_hours: f64,
    pub node_hours: f64,
    pub jobs: usize,
    /// How many of `jobs` have other suspects too.
    pub shared_jobs: usize,
    /// How many of `jobs` were only slowed.
    pub slowed_jobs: usize,
    pub flaps: u64,
    pub first_seen: Option<Time>,
    pub trend: &'static str,
    pub replaced: Option<ReplacedNote>,
}

pub struct CableAtRisk {
    pub id: LinkId,
    pub name: String,
    pub found: DatedFinding,
}

pub struct ReplacedNote {
    pub time: Time,
    pub note: String,
    /// The class that colours `state`.
    pub tone: &'static str,
    pub state: &'static str,
    pub reason: String,
}

impl CableRow {
    pub(crate) fn hours(&self) -> String {
        if self.is_cost_unknown() { "unknown".into() } else { hours(self.job_hours) }
    }

    pub(crate) fn is_unobserved(&self) -> bool {
        self.ends.iter().all(|(_, errors)| errors.is_none())
    }

    pub(crate) fn cost(&self) -> String {
        let parts = [(self.shared_jobs, "shared"), (self.slowed_jobs, "slowed")].into_iter();
        let parts =
            Vec::from_iter(parts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")));
        let parts = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
        let jobs = words::counted(self.jobs, "job");
        match self.is_cost_unknown() {
            true => format!("{jobs}{parts}"),
            false => format!("{jobs}{parts}, {} node-hours", hours(self.node_hours)),
        }
    }

    /// Jobs were slowed from their start, by an amount that nothing shows.
    fn is_cost_unknown(&self) -> bool {
        self.slowed_jobs > 0 && self.job_hours == 0.0
    }

    pub(crate) fn trend_words(&self) -> &'static str {
        match self.trend {
            "new" => "New",
            "rising" => "↗ Rising",
            "steady" => "→ Steady",
            "falling" => "↘ Falling",
            "quiet" => "Quiet",
            _ => "Unknown",
        }
    }

    /// The form comes back to the view that it was on.
    pub(crate) fn form_url(&self, frame: &Frame, part: &str) -> String {
        frame.url(&format!("/cables/{}/{part}", self.id), &[("page", frame.parameter("page").unwrap_or_default())])
    }
}

fn hours(hours: impl std::borrow::Borrow<f64>) -> String {
    let hours = *hours.borrow();
    match hours {
        ..=0.0 => "0".into(),
        ..0.05 => "<0.1".into(),
        ..100.0 => format!("{hours:.1}"),
        _ => words::grouped(hours.round() as u64),
    }
}

#[derive(Template)]
#[template(path = "cables.html")]
pub struct CablesPage {
    pub frame: Frame,
    pub range: Range,
    pub paging: Paging,
    pub rows: Vec<CableRow>,
    /// The cables with a finding now, the most urgent first.
    pub at_risk: Capped<CableAtRisk>,
    pub heatmap: Heatmap,
    pub job_hours: f64,
    /// Job hours lost to the fabric, but to no cable.
    pub job_hours_elsewhere: f64,
    /// The number of links in the whole fabric.
    pub links: usize,
    pub unwatched: usize,
    pub has_jobs: bool,
}

impl CablesPage {
    fn export_url(&self) -> String {
        self.frame.url("/cables.csv", &[])
    }
}

/// The layer selector. Each URL jumps back to the heatmap, which is far down its page.
pub(crate) fn layer_choices(frame: &Frame, heatmap: &Heatmap) -> [Choice; Layer::ALL.len()] {
    Layer::ALL.map(|layer| Choice {
        label: layer.names().1.into(),
        url: frame.with(&[("layer", layer.names().0)]) + "#over-time",
        is_current: layer == heatmap.layer,
    })
}
