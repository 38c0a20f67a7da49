//! The fabric page: every link by time, by switch port or by tier.

mod switches;
mod tiers;

use askama::Template;
use fabricwatch_core::links::{Layout, LinkId};
use fabricwatch_core::model::{Health, Job};
use serde::Deserialize;

use crate::heatmap::Legend;
use crate::layer::{CellDisplay, LayerDisplay};
use crate::{Cell, Choice, Frame, Heatmap, Layer, LinkCounts, Paging, Range, words};
pub use switches::{ChassisGroup, FaultySwitch, Port, PortMap, Section, SwitchRow};
pub use tiers::{Block, Bundle, Chip, ChipGroup, TierMap};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    #[default]
    Time,
    Switches,
    Tiers,
}

const VIEWS: [(View, &str, &str); 3] = [
    (View::Time, "time", "Link by time"),
    (View::Switches, "switches", "Switch by port"),
    (View::Tiers, "tiers", "Tiers"),
];

/// With at most this many switches, they are drawn larger.
const FEW_SWITCHES: usize = 40;

pub enum Drawing {
    /// No link is left to show.
    Nothing(View),
    Time(Heatmap, Paging),
    Switches(PortMap),
    Tiers(TierMap),
}

/// A link that is down or degraded, whatever the layer.
pub struct Finding {
    pub id: LinkId,
    pub name: String,
    pub health: Health,
    pub reason: String,
}

/// A filter that limits the page to a job, a switch or a bundle.
pub struct ActiveFilter {
    /// The filter's query parameter.
    pub key: &'static str,
    pub name: String,
    /// The URL of the job's or switch's own page.
    pub url: Option<String>,
    /// Describes the links that match.
    pub note: String,
}

impl ActiveFilter {
    pub fn to_job(frame: &Frame, job: &Job, note: String) -> ActiveFilter {
        ActiveFilter { key: "job", name: format!("Job {}", job.label()), url: Some(frame.job_url(job)), note }
    }
}

#[derive(Template)]
#[template(path = "fabric.html")]
pub struct FabricPage {
    pub frame: Frame,
    pub range: Range,
    pub layer: Layer,
    /// Only links that have this health at the end of the range.
    pub health: Option<Health>,
    /// The health counts of the links that match the filters.
    pub links: LinkCounts,
    /// The number of links in the whole fabric.
    pub all_links: usize,
    pub hosts: usize,
    pub layout: Layout,
    pub narrowings: Vec<ActiveFilter>,
    /// The worst few links that are down or degraded.
    pub findings: Vec<Finding>,
    /// Nothing reads a counter of any link shown.
    pub is_unwatched: bool,
    /// Some links between switches are shown, and nothing reads any of them.
    pub lacks_sweep: bool,
    /// How many switches on the links shown have no known forwarding table.
    pub unrouted_switches: usize,
    pub drawing: Drawing,
}

impl FabricPage {
    fn view(&self) -> View {
        match self.drawing {
            Drawing::Nothing(view) => view,
            Drawing::Time(..) => View::Time,
            Drawing::Switches(_) => View::Switches,
            Drawing::Tiers(_) => View::Tiers,
        }
    }

    fn title(&self) -> String {
        let order = match (self.view(), self.layer) {
            (View::Time, Layer::Traffic) => "link, busiest first",
            (View::Time, _) => "link, worst first",
            (View::Switches, _) => "switch and port",
            (View::Tiers, _) => "tier",
        };
        format!("{} by {order}", self.layer.names().1)
    }

    fn choice(&self, label: String, (key, value): (&str, &str), is_current: bool) -> Choice {
        Choice { label, url: self.frame.with(&[(key, value), ("page", "")]), is_current }
    }

    fn view_choices(&self) -> [Choice; VIEWS.len()] {
        VIEWS.map(|(view, key, name)| self.choice(name.into(), ("view", key), view == self.view()))
    }

    fn layer_choices(&self) -> [Choice; Layer::ALL.len()] {
        Layer::ALL.map(|layer| self.choice(layer.names().1.into(), ("layer", layer.names().0), layer == self.layer))
    }

    fn health_choices(&self) -> Vec<Choice> {
        let choice = |health: Option<Health>, name, count| {
            let label = format!("{name} {}", words::grouped(count));
            self.choice(label, ("health", health.map_or("", Health::as_str)), self.health == health)
        };
        let each = Health::ALL.map(|health| choice(Some(health), words::health(&health), self.links.of(health)));
        [choice(None, "All", self.links.total())].into_iter().chain(each).collect()
    }

    fn without(&self, narrowing: &ActiveFilter) -> String {
        let of_job = [("cluster", ""), ("attempt", "")].into_iter().filter(|_| narrowing.key == "job");
        self.frame.with(&[(narrowing.key, ""), ("page", "")].into_iter().chain(of_job).collect::<Vec<_>>())
    }

    fn job_form_fields(&self) -> Vec<&(String, String)> {
        // The time shown for one job is of no use for the next.
        let run = if self.frame.parameter("job").is_some() { &crate::frame::RANGE_KEYS[..] } else { &[] };
        self.frame.parameters_but(&[&["job", "cluster", "attempt", "switch", "bundle"], run].concat())
    }

    /// Counts of the fabric's hosts, switches, links and so on, leaving out zeros.
    fn inventory(&self) -> Vec<(String, &'static str)> {
        let layout = &self.layout;
        let in_tiers =
            |tiers: std::ops::Range<usize>| layout.switches.iter().filter(|it| tiers.contains(&it.tier)).count();
        let several = |count: usize| if count > 1 { count } else { 0 };
        let counts = [
            (self.hosts, "host", "hosts"),
            (
                layout.subnets.iter().map(|subnet| subnet.unnamed_ports).sum(),
                "unnamed adapter port",
                "unnamed adapter ports",
            ),
            (in_tiers(1..2), "leaf", "leaves"),
            (in_tiers(2..3), "spine", "spines"),
            (in_tiers(3..usize::MAX), "core switch", "core switches"),
            (layout.chassis.len(), "chassis", "chassis"),
            (layout.rails.len(), "rail", "rails"),
            (several(layout.subnets.len()), "subnet", "subnets"),
            (layout.subnets.iter().map(|subnet| subnet.sharp_nodes).sum(), "SHARP node", "SHARP nodes"),
            (self.all_links, "link", "links"),
        ];
        let present = counts.into_iter().filter(|(count, ..)| *count > 0);
        present.map(|(count, one, many)| (words::grouped(count), if count == 1 { one } else { many })).collect()
    }

    fn more_findings(&self) -> usize {
        (self.links.of(Health::Down) + self.links.of(Health::Degraded)).saturating_sub(self.findings.len())
    }

    fn summed_legend(&self) -> Legend {
        Legend { layer: self.layer, period: "in this time".into(), is_summed: true }
    }
}

/// The links of one switch or bundle, by time.
fn closer_url(frame: &Frame, key: &str, value: &str) -> String {
    let other = if key == "switch" { "bundle" } else { "switch" };
    frame.with(&[("view", ""), ("page", ""), (other, ""), (key, value)])
}

/// `40 links, 2 affected; worst: Down`
fn sum_up(cells: impl Iterator<Item = Cell> + Clone, layer: Layer) -> String {
    let (all, bad) = (cells.clone().count(), cells.clone().filter(|cell| cell.is_bad()).count());
    let worst = cells.max_by_key(|cell| cell.weight()).unwrap_or(Cell::Unobserved).words(layer);
    let bad = if bad > 0 { format!(", {} affected", words::grouped(bad)) } else { String::new() };
    format!("{}{bad}; worst: {worst}", words::counted(all, "link"))
}
