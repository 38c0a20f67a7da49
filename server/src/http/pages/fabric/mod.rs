//! `/fabric`

mod blocks;
mod job_links;

mod switches;
mod tiers;

use std::cmp::Reverse;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use blocks::{Blocks, LOOSE};
use fabricwatch_core::links::heatmap::{Cell, Layer};
use fabricwatch_core::links::{Layout, Link, LinkIndex};
use fabricwatch_core::model::{HOUR, Health, Job, MINUTE, Millis, Span};
use fabricwatch_core::telemetry::PortMap;
use fabricwatch_web::{ActiveFilter, Drawing, FabricPage, Finding, Frame, Grid, Heatmap, Paging, Range, View};
use serde::Deserialize;
use tokio::runtime::Handle;

use super::links_in_range::LinksInRange;
use super::request::PageRequest;
use super::{links_in_range, render, request};
use crate::http::extract::Query;
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::jobs::{Choice, require};
use crate::state::window::FlowTotal;
use crate::state::{Cache, window};

const LINKS_PER_PAGE: usize = 50;
/// Large enough for all of a switch's links to fit on one page.
const LINKS_PER_SWITCH_PAGE: usize = 150;
const MOST_FINDINGS: usize = 4;
const TOO_MUCH: &str = "the series store cannot sum up this many links over this time, so they are not ranked or coloured by them. Choose a job, a switch, a bundle or a shorter time";
/// Shown on either side of a job's run.
const MARGIN: Millis = 5 * MINUTE;

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(default)]
    view: View,
    #[serde(default)]
    layer: Layer,
    health: Option<Health>,
    page: Option<usize>,
}

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(mut frame): PageRequest,
    Query(wanted): Query<Wanted>,
    Query(choice): Query<Choice>,
) -> HttpResult<Html<String>> {
    let job = match frame.parameter("job") {
        Some(id) => Some(require(&app.store, id.trim(), &choice).await?.job),
        None => None,
    };
    if let Some(job) = job.as_ref().filter(|_| ["range", "from", "to"].iter().all(|key| frame.parameter(key).is_none()))
    {
        let around = job.run.span(frame.now).widened(MARGIN, MARGIN);
        let to = around.to.min(frame.now);
        let span = Span::new(around.from.min(to - MARGIN), to);
        // Use a relative range if it reaches the present, so that it stays current across views.
        let is_recent = to == frame.now;
        frame =
            frame.over(if is_recent { Range::Last((span.length() / MINUTE + 1) * MINUTE) } else { Range::Fixed(span) });
    }
    let span = request::range(&frame, "1h")?.span(frame.now);
    // A day of a large fabric's traffic is read several times faster from a whole hour on.
    let grid = match wanted.layer.is_flow() && span.length() > 12 * HOUR {
        true => Grid::covering(Span::new(span.from.floor(HOUR), span.to), HOUR),
        false => Grid::covering(span, links_in_range::FINEST_COLUMN),
    };
    let (cache, layer) = (app.cache.clone(), wanted.layer);
    // The totals load while the links are judged.
    let totals = layer.is_flow().then(|| tokio::spawn(async move { window::flow_totals(&cache, grid.range()).await }));
    let cache = app.cache.clone();
    LinksInRange::with(&app, grid, frame.now, move |shown_links| {
        let totals = totals.map(|task| Handle::current().block_on(task)).transpose()?.transpose()?.unwrap_or_default();
        render(&Request { shown_links, frame, wanted, job, cache }.page(totals)?)
    })
    .await?
}

struct Request<'a> {
    shown_links: &'a LinksInRange,
    frame: Frame,
    wanted: Wanted,
    job: Option<Job>,
    cache: Arc<Cache>,
}

impl Request<'_> {
    fn page(&self, mut totals: PortMap<FlowTotal>) -> HttpResult<FabricPage> {
        let Request { shown_links, frame, wanted: Wanted { view, layer, health, .. }, .. } = self;
        let fabric = &*shown_links.fabric_window.fabric;
        let layout = Layout::of(fabric);
        let blocks = Blocks::of(fabric, &layout);
        let (narrowed, narrowings) = self.narrow(&blocks)?;
        let links = || narrowed.iter().map(|at| &fabric.links[*at]);
        let (ports, range) = (|| links().flat_map(Link::port_ids), shown_links.grid.range());
        let is_summed = !layer.is_flow()
            || Handle::current().block_on(window::add_series_totals(&self.cache, ports(), range, &mut totals));
        let counting = is_summed.then(|| self.cache.read().counting(ports(), |signal| layer.needs(signal)));
        let mut cells = vec![None; fabric.links.len()];
        for (at, link) in narrowed.iter().zip(links()) {
            if health.is_none_or(|health| health == shown_links.health(link)) {
                let cell = shown_links.cells(*layer, counting.as_ref()).summary(
                    link,
                    range,
                    shown_links.health(link),
                    &totals,
                );
                cells[*at] = (*layer != Layer::Qp || link.host().is_some() || cell.is_bad()).then_some(cell);
            }
        }
        let drawing = match view {
            _ if cells.iter().all(Option::is_none) => Drawing::Nothing(*view),
            View::Time => self.by_time(&cells)?,
            View::Switches => Drawing::Switches(switches::map(frame, *layer, fabric, &layout, &cells)),
            View::Tiers => Drawing::Tiers(tiers::map(frame, *layer, fabric, &blocks, &cells)),
        };
        let trunks = || links().filter(|link| link.switches().count() == 2);
        let is_simulated = shown_links.is_simulated() || self.job.as_ref().is_some_and(|job| job.run.simulated);
        Ok(FabricPage {
            frame: Frame {
                simulated: is_simulated,
                missing_traffic: self.cache.series_fault().or((!is_summed).then(|| TOO_MUCH.into())),
                ..frame.clone()
            },
            range: request::range(frame, "1h")?,
            layer: *layer,
            health: *health,
            links: links().map(|link| shown_links.health(link)).collect(),
            all_links: shown_links.links().count(),
            hosts: Layout::hosts(fabric),
            narrowings,
            findings: self.findings(links()),
            is_unwatched: !links().any(Link::is_watched),
            lacks_sweep: trunks().next().is_some() && !trunks().any(Link::is_watched),
            unrouted_switches: fabric.switches_without_routes(links()),
            drawing,
            layout,
        })
    }

    /// The links that match the URL's job, switch and bundle filters, whatever their health.
    fn narrow(&self, blocks: &Blocks) -> HttpResult<(Vec<LinkIndex>, Vec<ActiveFilter>)> {
        let (frame, fabric) = (&self.frame, &*self.shown_links.fabric_window.fabric);
        let mut links: Vec<_> = (0..fabric.links.len()).filter(|at| !fabric.links[*at].remarks.retired).collect();
        let mut narrowings = Vec::new();
        if let Some(job) = &self.job {
            let (used, note) = job_links::of(fabric, job);
            links.retain(|at| used.contains(at));
            narrowings.push(ActiveFilter::to_job(frame, job, note));
        }
        if let Some(name) = frame.parameter("switch") {
            let switch = blocks
                .layout
                .switches
                .iter()
                .find(|it| it.name == name || fabric.switch_label(it.id) == name || it.id.to_string() == name);
            let switch =
                switch.ok_or_else(|| HttpError::not_found(format!("there is no switch {name:.80?} in this time")))?;
            links.retain(|at| fabric.links[*at].switches().any(|(id, _)| id == switch.id));
            let url = Some(frame.switch_url(&switch.id.to_string()));
            let note = format!("The links of this switch in tier {}.", switch.tier);
            narrowings.push(ActiveFilter { key: "switch", name: switch.name.clone(), url, note });
        }
        if let Some(key) = frame.parameter("bundle") {
            let bundle = blocks.find(key);
            let note = match bundle {
                Some((block, reach)) => {
                    let names: Vec<_> = blocks.switches(block).map(|switch| fabric.switch_label(switch.id)).collect();
                    let span =
                        if let [first, .., last] = names[..] { format!("{first} to {last}") } else { names.concat() };
                    let kind = blocks::tier_name(blocks.all[block].tier, names.len());
                    format!("The {}s of {} {kind}: {span}.", reach.names().1, names.len())
                }
                None if key == LOOSE => "Host ports whose far end is unknown.".into(),
                None => return Err(HttpError::not_found(format!("the fabric has no bundle {key:.80?} in this time"))),
            };
            links.retain(|at| blocks.bundle_of(&fabric.links[*at]) == bundle);
            narrowings.push(ActiveFilter { key: "bundle", name: "One bundle".into(), url: None, note });
        }
        Ok((links, narrowings))
    }

    fn by_time(&self, cells: &[Option<Cell>]) -> HttpResult<Drawing> {
        let Request { shown_links, frame, .. } = self;
        let shown =
            shown_links.fabric_window.fabric.links.iter().zip(cells).filter_map(|(link, cell)| Some((link, (*cell)?)));
        let per_page = if frame.parameter("switch").is_some() { LINKS_PER_SWITCH_PAGE } else { LINKS_PER_PAGE };
        let paging = Paging::new(self.wanted.page.unwrap_or(1), per_page, shown.clone().count());
        let rows = paging.rows();
        let links = if self.wanted.layer == Layer::Errors {
            shown_links.worst_first(shown.map(|(link, _)| link), rows.end)
        } else {
            let rank = |link: &Link, cell: Cell| (!cell.is_bad() && !link.is_watched(), Reverse(cell.weight()));
            links_in_range::first(shown.map(|(link, cell)| (rank(link, cell), link)), rows.end)
        };
        let heatmap = shown_links.heatmap(frame, self.wanted.layer, &links[rows])?;
        let run = self.job.as_ref().and_then(|job| job.run.span(frame.now).intersection(shown_links.grid.span()));
        Ok(Drawing::Time(Heatmap { run, ..heatmap }, paging))
    }

    fn findings<'a>(&self, links: impl Iterator<Item = &'a Link>) -> Vec<Finding> {
        let shown_links = self.shown_links;
        let faulty = links.filter(|link| shown_links.health(link) < Health::Unobserved);
        let finding = |link: &Link| {
            let (health, reason) = (shown_links.health(link), shown_links.reasons(link)?);
            Some(Finding { id: link.id, name: shown_links.fabric_window.fabric.link_label(link), health, reason })
        };
        shown_links.worst_first(faulty, MOST_FINDINGS).into_iter().filter_map(finding).collect()
    }
}
