//! The links over a stretch of time: their order, worst first, and their heatmap.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fabricwatch_core::links::{Link, LinkAssessment, LinkHealth, LinkId, Thresholds};
use fabricwatch_core::model::{Health, Millis, SECOND, Span, Time};
use fabricwatch_web::{Cell, Frame, Grid, Heatmap, Layer, LinkRow};

use super::cells::Row;
use crate::http::HttpResult;
use crate::services::App;
use crate::state::window::FabricWindow;

pub const FINEST_COLUMN: Millis = 15 * SECOND;

pub struct LinksInRange {
    pub fabric_window: FabricWindow,
    pub now: Time,
    pub grid: Grid,
    /// Builds URLs to the links' pages over the same time range.
    frame: Frame,
    /// Whether the time shown reaches the present. Today's health says nothing of the past.
    is_current: bool,
    health_now: HashMap<LinkId, LinkHealth>,
    /// The links that are down or degraded now, worst first.
    faulty: Vec<LinkId>,
    retired: HashSet<LinkId>,
    pub retired_hosts: HashSet<String>,
    thresholds: Thresholds,
}

impl LinksInRange {
    /// Runs `view` off the async workers, since it visits every link.
    pub async fn with<T: Send + 'static>(
        app: &Arc<App>,
        span: Span,
        now: Time,
        view: impl FnOnce(&LinksInRange) -> T + Send + 'static,
    ) -> HttpResult<T> {
        let fabric_window = FabricWindow::load(&app.cache, Grid::covering(span, FINEST_COLUMN).span()).await?;
        LinksInRange::of(app, fabric_window, span, now, view).await
    }

    /// As `with`, for a [`FabricWindow`] that is already loaded. It need only hold the ports that `view` reads.
    pub async fn of<T: Send + 'static>(
        app: &Arc<App>,
        fabric_window: FabricWindow,
        span: Span,
        now: Time,
        view: impl FnOnce(&LinksInRange) -> T + Send + 'static,
    ) -> HttpResult<T> {
        LinksInRange::on(app, fabric_window, Grid::covering(span, FINEST_COLUMN), span, now, view).await
    }

    pub async fn on<T: Send + 'static>(
        app: &Arc<App>,
        fabric_window: FabricWindow,
        grid: Grid,
        span: Span,
        now: Time,
        view: impl FnOnce(&LinksInRange) -> T + Send + 'static,
    ) -> HttpResult<T> {
        let app = app.clone();
        let survey = move || {
            let ranked = app.ranked_links();
            let retired = ranked.retired.iter().map(|(index, _)| ranked.fabric.links[*index].id).collect();
            let faulty = ranked.faulty().map(|(link, _)| link.id).collect();
            let retired_hosts = app.cache.read().retired_hosts(now);
            let by_id = ranked.links.into_iter().map(|(index, health)| (ranked.fabric.links[index].id, health));
            let (health_now, thresholds) = (by_id.collect(), app.config().thresholds);
            view(&LinksInRange {
                fabric_window,
                now,
                grid,
                frame: Frame { base: app.settings.base_path(), now, ..Frame::default() }.during(span),
                is_current: span.to >= now,
                health_now,
                faulty,
                retired,
                retired_hosts,
                thresholds,
            })
        };
        Ok(tokio::task::spawn_blocking(survey).await?)
    }

    /// All links that are not retired.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.fabric_window.fabric.links.iter().filter(|link| self.shows(link))
    }

    pub fn shows(&self, link: &Link) -> bool {
        !self.retired.contains(&link.id)
    }

    /// A link that has since left the fabric is unobserved.
    pub fn health_now(&self, link: &Link) -> Health {
        self.health_now.get(&link.id).map_or(Health::Unobserved, |judged| judged.health)
    }

    pub fn is_simulated(&self) -> bool {
        self.links().any(|link| link.simulated) || self.fabric_window.seen.reporters.values().any(|host| host.simulated)
    }

    /// The time that the columns cover, up to now.
    pub fn span(&self) -> Span {
        let span = self.grid.span();
        Span::new(span.from, span.to.min(self.now).max(span.from))
    }

    /// The link's current health, if the time shown reaches the present.
    pub fn health_then(&self, link: &Link) -> Option<Health> {
        self.is_current.then(|| self.health_now(link))
    }

    /// Slower than its peers or set differently, at the end of the time shown.
    pub fn is_odd(&self, link: &Link) -> bool {
        let remarks = &link.remarks;
        let differs = link.peers_rate.is_some() || remarks.baseline_rate.is_some() || !remarks.mismatches.is_empty();
        differs && self.health_then(link).is_none_or(|health| health == Health::Degraded)
    }

    /// What can be said of its health in the time shown, and why.
    pub fn judgement(&self, link: &Link) -> Option<(Health, String)> {
        if !self.is_current {
            return self
                .is_odd(link)
                .then(|| (Health::Degraded, "it was slower than its peers, or set differently".into()));
        }
        self.health_now.get(&link.id).map(|judged| (judged.health, judged.reasons.join("; ")))
    }

    pub fn assess(&self, link: &Link) -> LinkAssessment {
        LinkAssessment::of(link, &self.fabric_window.seen, self.grid.span(), &self.thresholds)
    }

    pub fn row<'a>(&'a self, link: &'a Link) -> Row<'a> {
        Row { link, seen: &self.fabric_window.seen, grid: self.grid, now: self.now, thresholds: &self.thresholds }
    }

    /// The `most` worst links: faults first, then doubtful ones. Unmonitored links go last, as they can be most of a
    /// fabric.
    pub fn worst_first<'a>(&self, links: impl Iterator<Item = &'a Link>, most: usize) -> Vec<&'a Link> {
        let ranked = links.map(|link| {
            let (assessment, health) = (self.assess(link), self.health_then(link));
            let fault = match health {
                Some(fault @ (Health::Down | Health::Degraded)) => fault,
                _ => Health::Ok,
            };
            // Non-negative floats sort in the same order as their bits.
            let harm = Reverse(assessment.severity().to_bits());
            let doubts =
                (!assessment.was_down, !self.is_odd(link), !is_watched(link), health, !assessment.is_saturated);
            ((fault, harm, doubts), link)
        });
        first(ranked.collect(), most)
    }

    /// The links that are faulty now, in the order that the API gives them, and then the worst of the others.
    pub fn worst_now(&self, most: usize) -> Heatmap {
        let faulty = &self.faulty[..self.faulty.len().min(most)];
        let mut worst: Vec<&Link> = self.links().filter(|link| faulty.contains(&link.id)).collect();
        worst.sort_by_key(|link| faulty.iter().position(|id| *id == link.id));
        if worst.len() < most {
            worst.extend(self.worst_first(self.links().filter(|link| !faulty.contains(&link.id)), most - worst.len()));
        }
        self.heatmap(&worst)
    }

    pub fn heatmap(&self, links: &[&Link]) -> Heatmap {
        self.heatmap_of(&self.frame, Layer::Errors, links, |link| self.row(link).errors())
    }

    pub fn heatmap_of(
        &self,
        frame: &Frame,
        layer: Layer,
        links: &[&Link],
        cells: impl Fn(&Link) -> Vec<Cell>,
    ) -> Heatmap {
        let row = |link: &&Link| {
            let (health, reason) = self.judgement(link).unzip();
            LinkRow { url: frame.link_url(link.id), ends: link.public_ends(), health, reason, cells: cells(link) }
        };
        Heatmap { grid: self.grid, layer, rows: links.iter().map(row).collect(), run: None }
    }

    /// The heatmap of the `most` worst of these links.
    pub fn worst<'a>(&self, links: impl Iterator<Item = &'a Link>, most: usize) -> Heatmap {
        self.heatmap(&self.worst_first(links, most))
    }
}

pub fn is_watched(link: &Link) -> bool {
    link.ends.iter().any(|end| !end.watchers.is_empty())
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
