//! The links over a range of time: their health at its end, their order, worst first, and their heatmap.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fabricwatch_core::links::heatmap::{Layer, LayerCells};
use fabricwatch_core::links::{
    COMPARED, Fabric, HEALTH_WINDOW, Link, LinkAssessment, LinkHealth, LinkId, LinkIndex, RankedLinks, Thresholds,
    health, health_then,
};
use fabricwatch_core::model::{Health, Millis, SECOND, Span, Time};
use fabricwatch_core::telemetry::{PortFlows, PortId, PortSet};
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
    ranked: Arc<RankedLinks>,
    /// For each link of the window, its place in `ranked`.
    places: Vec<Option<u32>>,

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
            let ranked = match only {
                Some(only) => {
                    let links = only.into_iter().map(|index| (index, judge(&fabric.links[index]))).collect();
                    RankedLinks { fabric: fabric.clone(), links, retired: Vec::new() }.into()
                }
                None if end >= now => app.ranked_links(),
                None => RankedLinks::by(fabric.clone(), judge).into(),
            };
            let places = places(&ranked, fabric);
            let frame = Frame { base: app.settings.base_path(), now, ..Frame::default() }.during(grid.asked());
            view(&LinksInRange { app, fabric_window, now, grid, frame, ranked, places, thresholds })
        };
        Ok(tokio::task::spawn_blocking(judge_and_view).await?)
    }

    /// All links that are not retired.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.fabric_window.fabric.links.iter().filter(|link| !link.remarks.retired)
    }

    /// `link` must be one of the window's.
    fn judged(&self, link: &Link) -> Option<&LinkHealth> {
        let place = self.places[self.fabric_window.fabric.links.element_offset(link)?]?;
        Some(&self.ranked.links[place as usize].1)
    }

    /// The link's health at the end of the range.
    pub fn health(&self, link: &Link) -> Health {
        self.judged(link).map_or(Health::Unobserved, |judged| judged.health)
    }

    pub fn reasons(&self, link: &Link) -> Option<String> {
        self.judged(link).map(|judged| judged.reasons.join("; "))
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
        first(ranked, most)
    }

    /// The faulty links, in the order that the API gives them, and then the worst of the others.
    pub fn faulty_first(&self, most: usize) -> anyhow::Result<Heatmap> {
        let faulty = Vec::from_iter(self.ranked.faulty().take(most).map(|(link, _)| link.id));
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

    pub fn cells<'a>(&'a self, layer: Layer, counting: Option<&'a PortSet>) -> LayerCells<'a> {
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
        let (cells, columns) = (self.cells(layer, Some(&counting)), self.grid.measured());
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

/// The ranking may be of a later graph than the window's.
fn places(ranked: &RankedLinks, fabric: &Arc<Fabric>) -> Vec<Option<u32>> {
    let ranking = (0..).zip(&ranked.links).map(|(place, (index, _))| (*index, place));
    if Arc::ptr_eq(&ranked.fabric, fabric) {
        let mut places = vec![None; fabric.links.len()];
        ranking.for_each(|(index, place)| places[index] = Some(place));
        return places;
    }
    let by_id: HashMap<LinkId, u32> = ranking.map(|(index, place)| (ranked.fabric.links[index].id, place)).collect();
    fabric.links.iter().map(|link| by_id.get(&link.id).copied()).collect()
}

/// The `most` of lowest rank, in order, with ties by name. Most of the rest are compared only once.
pub fn first<'a, R: Ord>(ranked: impl Iterator<Item = (R, &'a Link)>, most: usize) -> Vec<&'a Link> {
    let order = |a: &(R, &Link), b: &(R, &Link)| a.0.cmp(&b.0).then_with(|| a.1.by_name(b.1));
    let (mut best, mut cut_off) = (Vec::new(), None);
    for next in ranked {
        if cut_off.as_ref().is_none_or(|cut_off| order(&next, cut_off).is_lt()) {
            best.push(next);
        }
        if best.len() > most.saturating_mul(2) {
            best.select_nth_unstable_by(most, order);
            cut_off = best.drain(most..).next();
        }
    }
    best.sort_unstable_by(order);
    best.into_iter().take(most).map(|(_, link)| link).collect()
}
