//! The links over a range of time: their health at its end, their order, worst first, and their heatmap.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use fabricwatch_core::links::heatmap::{Layer, LayerCells};
use fabricwatch_core::links::{
    COMPARED, HEALTH_WINDOW, Link, LinkAssessment, LinkHealth, LinkId, LinkIndex, RankedLinks, Thresholds, health,
    health_then,
};
use fabricwatch_core::model::{Health, Millis, SECOND, Span, Time};
use fabricwatch_core::telemetry::{PortFlows, PortId};
use fabricwatch_web::{Frame, Grid, Heatmap, LinkRow};
use tokio::runtime::Handle;

use crate::http::HttpResult;
use crate::services::App;
use crate::state::window;
use crate::state::window::FabricWindow;

pub const FINEST_COLUMN: Millis = 15 * SECOND;

pub struct LinksInRange {
    app: Arc<App>,
    pub fabric_window: FabricWindow,
    pub now: Time,
    pub grid: Grid,
    /// Builds URLs to the links' pages over the same time range.
    frame: Frame,
    health: HashMap<LinkId, LinkHealth>,
    /// The links that are down or degraded at the end of the range, worst first.
    faulty: Vec<LinkId>,
    thresholds: Thresholds,
}

impl LinksInRange {
    /// Loads the whole fabric. `view` runs off the async workers, since it visits every link.
    pub async fn with<T: Send + 'static>(
        app: &Arc<App>,
        grid: Grid,
        now: Time,
        view: impl FnOnce(&LinksInRange) -> T + Send + 'static,
    ) -> HttpResult<T> {
        let range = grid.range();
        let needed = range.widened(COMPARED, 0).hull(Span::at(range.to - HEALTH_WINDOW));
        LinksInRange::of(app, FabricWindow::load(&app.cache, needed).await?, None, grid, now, view).await
    }

    /// As `with`, for a window that is already loaded. With `only`, it need hold just those links' ports.
    pub async fn of<T: Send + 'static>(
        app: &Arc<App>,
        fabric_window: FabricWindow,
        only: Option<Vec<LinkIndex>>,
        grid: Grid,
        now: Time,
        view: impl FnOnce(&LinksInRange) -> T + Send + 'static,
    ) -> HttpResult<T> {
        let app = app.clone();
        let judge_and_view = move || {
            let (FabricWindow { fabric, seen }, end, thresholds) =
                (&fabric_window, grid.range().to, app.config().thresholds);
            let judge = |link: &Link| match end >= now {
                true => health(link, &app.cache.read().seen, now, &thresholds),
                false => health_then(link, seen, end, &thresholds),
            };
            let (health, faulty) = match only {
                Some(only) => (
                    only.iter().map(|index| &fabric.links[*index]).map(|link| (link.id, judge(link))).collect(),
                    Vec::new(),
                ),
                None => {
                    let ranked =
                        if end >= now { app.ranked_links() } else { RankedLinks::by(fabric.clone(), judge).into() };
                    let by_id =
                        ranked.links.iter().map(|(index, judged)| (ranked.fabric.links[*index].id, judged.clone()));
                    (by_id.collect(), ranked.faulty().map(|(link, _)| link.id).collect())
                }
            };
            let frame = Frame { base: app.settings.base_path(), now, ..Frame::default() }.during(grid.asked());
            view(&LinksInRange { app, fabric_window, now, grid, frame, health, faulty, thresholds })
        };
        Ok(tokio::task::spawn_blocking(judge_and_view).await?)
    }

    /// All links that are not retired.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.fabric_window.fabric.links.iter().filter(|link| !link.remarks.retired)
    }

    /// The link's health at the end of the range.
    pub fn health(&self, link: &Link) -> Health {
        self.health.get(&link.id).map_or(Health::Unobserved, |judged| judged.health)
    }

    pub fn reasons(&self, link: &Link) -> Option<String> {
        self.health.get(&link.id).map(|judged| judged.reasons.join("; "))
    }

    pub fn is_simulated(&self) -> bool {
        self.links().any(|link| link.simulated) || self.fabric_window.seen.reporters.values().any(|host| host.simulated)
    }

    /// The `most` worst links: faults first, then doubtful ones. Unmonitored links go last, as they can be most of a
    /// fabric.
    pub fn worst_first<'a>(&self, links: impl Iterator<Item = &'a Link>, most: usize) -> Vec<&'a Link> {
        let ranked = links.map(|link| {
            let (assessment, health) = (
                LinkAssessment::of(link, &self.fabric_window.seen, self.grid.range(), &self.thresholds),
                self.health(link),
            );
            let fault = if health < Health::Unobserved { health } else { Health::Ok };
            // Non-negative floats sort in the same order as their bits.
            let severity = Reverse(assessment.severity().to_bits());
            let is_odd = health == Health::Degraded && link.is_unlike_its_peers();
            (
                (
                    fault,
                    severity,
                    (!assessment.was_down, !is_odd, !link.is_watched(), health, !assessment.is_saturated),
                ),
                link,
            )
        });
        first(ranked.collect(), most)
    }

    /// The faulty links, in the order that the API gives them, and then the worst of the others.
    pub fn faulty_first(&self, most: usize) -> anyhow::Result<Heatmap> {
        let faulty = &self.faulty[..self.faulty.len().min(most)];
        let mut worst: Vec<&Link> = self.links().filter(|link| faulty.contains(&link.id)).collect();
        worst.sort_by_key(|link| faulty.iter().position(|id| *id == link.id));
        if worst.len() < most {
            worst.extend(self.worst_first(self.links().filter(|link| !faulty.contains(&link.id)), most - worst.len()));
        }
        self.heatmap(&self.frame, Layer::Errors, &worst)
    }

    /// The heatmap of the `most` worst of these links.
    pub fn worst<'a>(&self, links: impl Iterator<Item = &'a Link>, most: usize) -> anyhow::Result<Heatmap> {
        self.heatmap(&self.frame, Layer::Errors, &self.worst_first(links, most))
    }

    pub fn cells<'a>(&'a self, layer: Layer, counting: &'a HashSet<PortId>) -> LayerCells<'a> {
        LayerCells { layer, seen: &self.fabric_window.seen, thresholds: &self.thresholds, now: self.now, counting }
    }

    pub fn heatmap(&self, frame: &Frame, layer: Layer, links: &[&Link]) -> anyhow::Result<Heatmap> {
        let ports: BTreeSet<PortId> = links.iter().flat_map(|link| link.port_ids()).collect();
        let flows = match layer.is_flow() {
            true => Handle::current().block_on(window::totals_by(
                &self.app.cache,
                &ports,
                self.grid.range(),
                self.grid.step(),
            ))?,
            false => PortFlows::default(),
        };
        let counting = self.app.cache.read().counting(ports, |signal| layer.needs(signal));
        let (cells, columns) = (self.cells(layer, &counting), self.grid.measured());
        let row = |link: &&Link| LinkRow {
            url: frame.link_url(link.id),
            ends: link.public_ends(),
            labels: link.ends.iter().map(|end| self.fabric_window.fabric.end_label(end)).collect(),
            health: Some(self.health(link)),
            reason: self.reasons(link),
            cells: cells.row(link, &columns, &flows),
        };
        Ok(Heatmap { grid: self.grid, layer, rows: links.iter().map(row).collect(), run: None })
    }
}

/// The `most` of lowest rank, in order, with ties by name. The rest are never sorted.
pub fn first<R: Ord>(mut ranked: Vec<(R, &Link)>, most: usize) -> Vec<&Link> {
    let order = |a: &(R, &Link), b: &(R, &Link)| a.0.cmp(&b.0).then_with(|| a.1.by_name(b.1));
    if most < ranked.len() {
        ranked.select_nth_unstable_by(most, order);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(order);
    ranked.into_iter().map(|(_, link)| link).collect()
}
