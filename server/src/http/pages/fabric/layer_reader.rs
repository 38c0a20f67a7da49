//! Computes a heatmap layer for links: one cell for the whole range, or one for each column.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fabricwatch_core::links::Link;
use fabricwatch_core::model::{Counter, Health, Signal, Span};
use fabricwatch_core::telemetry::{Flow, PortId};
use fabricwatch_web::{Cell, Layer, Measure};

use crate::http::pages::cells::{self, Reading};
use crate::http::pages::links_in_range::LinksInRange;
use crate::services::App;
use crate::state::window::{self, FlowTotal};

pub struct LayerReader {
    layer: Layer,
    /// The ports with a working counter for this layer. Empty for errors and flaps, which use the link's condition.
    counting: HashSet<PortId>,
    totals: HashMap<PortId, FlowTotal>,
}

pub type Flows = HashMap<PortId, Vec<(Span, Flow)>>;

impl LayerReader {
    pub async fn load(app: &Arc<App>, layer: Layer, window: Span) -> anyhow::Result<LayerReader> {
        let reader = app.clone();
        // Warm the cached link ranking, which the page needs next, while the totals load.
        let gauge = tokio::task::spawn_blocking(move || (LayerReader::for_rows(&reader, layer), reader.ranked_links()));
        let totals = if layer.is_flow() { window::flow_totals(&app.cache, window).await? } else { HashMap::new() };
        Ok(LayerReader { totals, ..gauge.await?.0 })
    }

    /// Creates a reader without the whole fabric's totals, which only [`Self::sum_up`] needs.
    pub fn for_rows(app: &App, layer: Layer) -> LayerReader {
        LayerReader { layer, counting: counting(app, layer), totals: HashMap::new() }
    }

    /// One cell with the link's worst state in the time shown.
    pub fn sum_up(&self, survey: &LinksInRange, link: &Link) -> Cell {
        let (assessment, window, health) = (survey.assess(link), survey.span(), survey.health_then(link));
        let amount = match self.layer {
            Layer::Errors => Measure::Errors.cell(assessment.errors),
            Layer::Flaps => Measure::Flaps.cell(assessment.flaps),
            Layer::Qp => Measure::QpErrors.cell(cells::qp_errors(link, &survey.fabric_window.seen, window)),
            _ => self.of_flows(link, ports(link).filter_map(|port| Some(&self.totals.get(port)?.peak))),
        };
        let is_of_the_link = matches!(self.layer, Layer::Errors | Layer::Flaps);
        let went_down = is_of_the_link && amount.is_none() && (assessment.was_down || assessment.flaps > 0);
        let has_flows = || ports(link).any(|port| self.totals.contains_key(port));
        let otherwise = match health {
            Some(Health::Down) => Cell::Down,
            _ if went_down || (assessment.ended_down && health.is_none()) => Cell::Down,
            _ if survey.is_odd(link) => Cell::Odd,
            _ if assessment.watched == 0 => Cell::Unobserved,
            _ if (is_of_the_link && assessment.is_blind) || (!is_of_the_link && self.is_blind(link)) => Cell::Blind,
            _ if self.layer.is_flow() && !has_flows() => Cell::Unobserved,
            _ if health == Some(Health::Unobserved) || 2 * assessment.watched < window.length() => Cell::Partial,
            _ => Cell::Clean,
        };
        amount.filter(|amount| amount.weight() > otherwise.weight()).unwrap_or(otherwise)
    }

    /// Loads the flows that [`Self::row`] needs for these links.
    pub async fn flows(&self, app: &App, survey: &LinksInRange, links: &[&Link]) -> anyhow::Result<Flows> {
        let mut flows = Flows::new();
        if self.layer.is_flow() {
            let wanted = links.iter().flat_map(|link| ports(link)).copied().collect();
            for (port, bucket, flow) in
                window::flows_by(&app.cache, &wanted, survey.grid.span(), survey.grid.step()).await?
            {
                flows.entry(port).or_default().push((bucket, flow));
            }
        }
        Ok(flows)
    }

    pub fn row(&self, survey: &LinksInRange, link: &Link, flows: &Flows) -> Vec<Cell> {
        let row = survey.row(link);
        let reading = |amount| Reading { amount, is_blind: self.is_blind(link), hides_link_downs: false };
        match self.layer {
            Layer::Errors => row.errors(),
            Layer::Flaps => row.flaps(),
            Layer::Qp => {
                row.cells(|column, _| reading(Measure::QpErrors.cell(cells::qp_errors(link, row.seen, column))))
            }
            Layer::Congestion | Layer::Traffic => {
                let buckets = || ports(link).filter_map(|port| flows.get(port)).flatten();
                let within =
                    |column: Span| buckets().filter(move |(bucket, _)| bucket.overlaps(column)).map(|it| &it.1);
                let mut cells = row.cells(|column, _| reading(self.of_flows(link, within(column))));
                for (cell, column) in cells.iter_mut().zip(survey.grid.columns()) {
                    if *cell == Cell::Clean && within(column.widened(0, -1)).next().is_none() {
                        *cell = Cell::Unobserved;
                    }
                }
                cells
            }
        }
    }

    fn is_blind(&self, link: &Link) -> bool {
        (self.layer == Layer::Traffic && link.rate.is_none()) || !ports(link).any(|port| self.counting.contains(port))
    }

    /// The cell for the highest rate in any of these flows, in either direction.
    fn of_flows<'a>(&self, link: &Link, flows: impl Iterator<Item = &'a Flow>) -> Option<Cell> {
        let rates = flows.filter(|flow| flow.watched_ms > 0).flat_map(|flow| {
            let per_second = |amount: u64| (amount as f64 * 1000.0 / flow.watched_ms as f64) as u64;
            if self.layer == Layer::Traffic {
                let bytes = per_second(flow.sent_bytes.max(flow.received_bytes));
                let load = link.rate.as_ref().map(|rate| (bytes / (u64::from(rate.mbps.max(1)) * 125)).min(1000));
                return [load.and_then(|load| Measure::Load.cell(load)), None, None];
            }
            [
                Measure::WaitTicks.cell(per_second(flow.wait_ticks)),
                Measure::Paused.cell((flow.paused_us / flow.watched_ms).min(1000)),
                Measure::Notices.cell(per_second(flow.congestion_notices)),
            ]
        });
        rates.flatten().max_by_key(|cell| cell.weight())
    }
}

fn ports(link: &Link) -> impl Iterator<Item = &PortId> {
    link.ends.iter().flat_map(|end| &end.watchers)
}

fn counting(app: &App, layer: Layer) -> HashSet<PortId> {
    use Signal::*;
    let shows: fn(Signal) -> bool = match layer {
        Layer::Errors | Layer::Flaps => return HashSet::new(),
        Layer::Congestion => |signal| matches!(signal, SendWait | CongestionNotices | PauseTime | PausingTime),
        Layer::Traffic => |signal| matches!(signal, SentData | ReceivedData),
        Layer::Qp => |signal| matches!(signal, Failures(..) | AllFailures(_)),
    };
    let wanted: Vec<Counter> = Counter::all().filter(|counter| shows(counter.signal())).collect();
    let live = app.cache.read();
    let able = live.latest.iter().filter(|(_, latest)| {
        latest.values().any(|(counter, value)| wanted.contains(&counter) && !counter.is_saturated(value))
    });
    able.map(|(port, _)| *port).collect()
}
