//! A few links over a stretch of time.

use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::links::{Fabric, Link, LinkEnd, LinkIndex};
use fabricwatch_core::model::{HOUR, MINUTE, Span};
use fabricwatch_core::telemetry::{Observations, PortId};
use fabricwatch_web::{Frame, Grid, Heatmap, Layer};
use tokio::runtime::Handle;

use crate::http::pages::fabric::layer_reader::LayerReader;
use crate::http::pages::links_in_range::LinksInRange;
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::cables::{COARSEST_GRAIN, ports_of, seen_at};
use crate::state::window::FabricWindow;

const MOST_HEATMAP_ROWS: usize = 64;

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
        let (mut ports, grid) =
            (ports_of(indices.iter().map(|index| &fabric.links[*index])), Grid::covering(span, MINUTE));
        ports.extend(others);
        let seen = seen_at(app, &ports, grid.span(), Grid::covering(span, 1).step().min(COARSEST_GRAIN)).await?.into();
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

    pub async fn heatmap(&self, app: &Arc<App>, frame: &Frame, is_worst_first: bool) -> HttpResult<Heatmap> {
        let (fabric_window, indices) =
            (FabricWindow { fabric: self.fabric.clone(), seen: self.seen.clone() }, self.indices.clone());
        let named = |name: &str| serde_json::from_value::<Layer>(name.into()).map_err(HttpError::bad_request);
        let layer = frame.parameter("layer").map(named).transpose()?.unwrap_or_default();
        let (reader, frame) = (app.clone(), frame.clone());
        LinksInRange::of(app, fabric_window, self.span, frame.now, move |survey| {
            let links = indices.iter().map(|index| &survey.fabric_window.fabric.links[*index]);
            let links = if is_worst_first { survey.worst_first(links, MOST_HEATMAP_ROWS) } else { links.collect() };
            let gauge = LayerReader::for_rows(&reader, layer);
            let flows = Handle::current().block_on(gauge.flows(&reader, survey, &links))?;
            Ok(survey.heatmap_of(&frame, layer, &links, |link| gauge.row(survey, link, &flows)))
        })
        .await?
    }
}
