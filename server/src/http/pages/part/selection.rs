//! A few links over a stretch of time.

use fabricwatch_core::model::Time;
use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::links::heatmap::Layer;
use fabricwatch_core::links::{Fabric, Link, LinkEnd, LinkIndex};
use fabricwatch_core::model::{HOUR, MINUTE, Span};
use fabricwatch_core::telemetry::{Observations, PortId};
use fabricwatch_web::{Frame, Grid, Heatmap};

use crate::http::pages::links_in_range::{FINEST_COLUMN, LinksInRange};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::state::window;
use crate::state::window::{COARSEST_GRAIN, FabricWindow};

pub struct LinkSelection {
    pub fabric: Arc<Fabric>,
    pub indices: Vec<LinkIndex>,
    pub ports: BTreeSet<PortId>,
    /// The observations of `ports` only.
    pub seen: Arc<Observations>,
    pub span: Span,
    /// The columns, at least a minute wide since traffic is stored by the minute.
    pub grid: Grid,
}

impl LinkSelection {
    pub async fn load(
        app: &App,
        fabric: Arc<Fabric>,
        indices: Vec<LinkIndex>,
        others: Vec<PortId>,
        span: Span,
    ) -> HttpResult<LinkSelection> {
        let ports = indices.iter().flat_map(|index| fabric.links[*index].port_ids()).chain(others).collect();
        let (grid, grain) = (Grid::covering(span, MINUTE), Grid::covering(span, 1).step().min(COARSEST_GRAIN));
        let seen = window::of_ports(&app.cache, &ports, span, grain).await?.into();
        Ok(LinkSelection { fabric, indices, ports, seen, span, grid })
    }

    /// Shortens the range to the monitored time. On a new server, a month's data would otherwise all be in the last
    /// column.
    pub async fn since_first_watched(self, app: &App) -> HttpResult<LinkSelection> {
        let first = self.seen.reporters.values().filter_map(|reporter| reporter.coverage.iter().next()).min();
        match first.map(|watched| Span::new(watched.from.min(self.span.to - HOUR), self.span.to)) {
            Some(span) if span.length() < self.span.length() / 2 => {
                LinkSelection::load(app, self.fabric, self.indices, Vec::new(), span).await
            }
            _ => Ok(self),
        }
    }

    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.indices.iter().map(|index| &self.fabric.links[*index])
    }

    pub fn is_simulated(&self) -> bool {
        self.links().any(|link| link.simulated) || self.seen.reporters.values().any(|reporter| reporter.simulated)
    }

    pub fn end_of(&self, port: PortId) -> Option<&LinkEnd> {
        self.fabric.links[self.fabric.link_of_port(port)?].ends.iter().find(|end| end.watchers.contains(&port))
    }

    /// The port's name as its link gives it, since a sweeper knows a port only by a GUID.
    pub fn name_of(&self, port: PortId) -> String {
        let as_watched = || self.seen.ports.get(&port).map(|port| format!("{} {}", port.reporter, port.name));
        self.end_of(port).map(|end| end.end.to_string()).or_else(as_watched).unwrap_or_default()
    }

    /// The `most` worst of the links, as their heatmap would have them.
    pub async fn worst(self, app: &Arc<App>, now: Time, most: usize) -> HttpResult<Vec<LinkIndex>> {
        let (fabric_window, indices) = (FabricWindow { fabric: self.fabric, seen: self.seen }, self.indices);
        let grid = Grid::covering(self.span, FINEST_COLUMN);
        LinksInRange::of(app, fabric_window, Some(indices.clone()), grid, now, move |shown| {
            let all = &shown.fabric_window.fabric.links;
            let worst = Vec::from_iter(
                shown.worst_first(indices.iter().map(|index| &all[*index]), most).iter().map(|link| link.id),
            );
            indices.into_iter().filter(|index| worst.contains(&all[*index].id)).collect()
        })
        .await
    }

    /// The heatmap of the `worst` few links, or else of all in their order.
    pub async fn heatmap(&self, app: &Arc<App>, frame: &Frame, worst: Option<usize>) -> HttpResult<Heatmap> {
        let (fabric_window, indices) =
            (FabricWindow { fabric: self.fabric.clone(), seen: self.seen.clone() }, self.indices.clone());
        let named = |name: &str| serde_json::from_value::<Layer>(name.into()).map_err(HttpError::bad_request);
        let layer = frame.parameter("layer").map(named).transpose()?.unwrap_or_default();
        let (frame, grid) = (frame.clone(), Grid::covering(self.span, FINEST_COLUMN));
        LinksInRange::of(app, fabric_window, Some(indices.clone()), grid, frame.now, move |shown_links| {
            let links = indices.iter().map(|index| &shown_links.fabric_window.fabric.links[*index]);
            let links = match worst {
                Some(most) => shown_links.worst_first(links, most),
                None => links.collect(),
            };
            Ok(shown_links.heatmap(&frame, layer, &links)?)
        })
        .await?
    }
}
