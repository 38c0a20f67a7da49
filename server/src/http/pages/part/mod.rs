//! `/links/ID`, `/hosts/NAME` and `/switches/ID`: one part of the fabric.

mod charts;
mod events;
mod jobs;
mod physical;
mod selection;
mod setup;

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_core::links::{Fabric, Link, LinkEnd, LinkId, health, health_then};
use fabricwatch_core::model::Hostlist;
use fabricwatch_core::telemetry::PortId;
use fabricwatch_core::topology::{NodeId, NodeKind};
use fabricwatch_store::ReplacedFilter;
use fabricwatch_web::{Capped, ChartRow, Frame, LinkLine, PartPage, Place};

use super::render;
use super::request::{PageRequest, range};
use crate::http::extract::Id;
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::cables::{Worklist, current_fabric};
use crate::services::replaced::PageFabric;
use crate::services::retired::link_in;

pub use selection::LinkSelection;

const MOST_LINK_TESTS: u32 = 10;
const MOST_HEATMAP_ROWS: usize = 64;
const DEFAULT_RANGE: &str = "24h";
/// More would make the page heavy. Each link's own page has the rest.
const MOST_CHARTED_PORTS: usize = 12;

/// What a page is about.
enum Subject {
    Link,
    Host(String),
    /// The chips of one chassis can share a name.
    Switch(BTreeSet<NodeId>),
}

impl Subject {
    fn has(&self, end: &LinkEnd) -> bool {
        match self {
            Subject::Link => true,
            Subject::Host(host) => end.kind == NodeKind::Adapter && end.end.node == *host,
            Subject::Switch(chips) => {
                end.kind == NodeKind::Switch && end.node.is_some_and(|node| chips.contains(&node))
            }
        }
    }
}

pub fn place(frame: &Frame, fabric: &Fabric, end: &LinkEnd) -> Place {
    let url = match (end.kind, end.node) {
        (NodeKind::Adapter, _) => Some(frame.host_url(&end.end.node)),
        (NodeKind::Switch, Some(node)) => Some(frame.switch_url(&node.to_string())),
        _ => None,
    };
    Place { name: fabric.end_label(end), url }
}

pub async fn link(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(asked): Id,
) -> HttpResult<Html<String>> {
    let current = PageFabric::current(&app).await?;
    let (id, shown) = match link_in(&current.fabric, &asked).map(|link| link.id) {
        Ok(id) => (id, current),
        Err(unknown) => {
            // A link with no topology has its port's id, and leaves with its host.
            let ports = Vec::from_iter(asked.parse().map(|id: LinkId| PortId(id.0)));
            let (shown, _) = current.of_replaced(&app, ReplacedFilter::WithPorts(&ports)).await?.ok_or(unknown)?;
            (link_in(&shown.fabric, &asked)?.id, shown)
        }
    };
    let fabric = shown.fabric.clone();
    let index = fabric.links.iter().position(|link| link.id == id);
    let index = index.ok_or_else(|| HttpError::not_found("this link has left the fabric"))?;
    let link = &fabric.links[index];
    let mut page = page(&app, frame, shown, vec![index], &Subject::Link).await?;
    (page.kind, page.name) = ("Link", link.name());
    page.cable = Worklist::entry(&app, link).await?.map(|cable| super::cables::row(&page.frame, &fabric, link, cable));
    page.physical = Some(physical::panel(&app, &page.frame, &fabric, link).await?);
    let tests =
        crate::services::link_tests::of_link(&app, link, page.range.span(page.frame.now), MOST_LINK_TESTS).await?;
    page.link_tests = Capped { rows: tests.items, total: tests.total, is_partial: false };
    page.facts.extend(link.rate.as_ref().map(|rate| ("Speed", rate.to_string())));
    page.facts.extend(link.missing_since.map(|since| ("Missing since", since.to_string())));
    page.facts.push(("ID", id.to_string()));
    render(&page)
}

pub async fn host(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(asked): Id,
) -> HttpResult<Html<String>> {
    let current = PageFabric::current(&app).await?;
    let is_reporter = app.cache.read().seen.reporters.contains_key(&*asked);
    let name = if is_reporter { Some(&*asked) } else { current.fabric.hosts.resolve(&asked) };
    let (name, shown, replaced) = match name.map(String::from) {
        Some(name) => (name, current, None),
        None => {
            let found = current.of_replaced(&app, ReplacedFilter::Named(&asked)).await?;
            let (shown, host) =
                found.ok_or_else(|| HttpError::not_found(format!("no single host is known as {asked:?}")))?;
            (host.host.clone(), shown, Some(host))
        }
    };
    let (links, recalled) = (shown.fabric.links_of_host(&name).into(), shown.seen.clone());
    let mut page = page(&app, frame, shown, links, &Subject::Host(name.clone())).await?;
    page.facts = setup::host_facts(recalled.as_ref().unwrap_or(&app.cache.read().seen), &name);
    page.facts.extend(
        replaced.map(|host| ("Replaced by", format!("{}, and last heard at {}", host.successor, host.heard.to))),
    );
    (page.kind, page.name) = ("Host", name);
    render(&page)
}

pub async fn switch(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(asked): Id,
) -> HttpResult<Html<String>> {
    let (fabric, guid) = (current_fabric(&app).await?, asked.parse::<NodeId>().ok());
    let ends = || fabric.links.iter().flat_map(Link::switches);
    let mut found: Vec<_> = ends().filter(|(_, end)| end.end.node.eq_ignore_ascii_case(asked.trim())).collect();
    if found.is_empty() {
        found.extend(ends().filter(|(node, _)| Some(*node) == guid));
    }
    let unknown = || {
        HttpError::not_found(format!(
            "no switch has the name or GUID {asked:?}: switches come from an imported topology"
        ))
    };
    let (_, first) = *found.first().ok_or_else(unknown)?;
    let chips: BTreeSet<NodeId> = found.iter().map(|(node, _)| *node).collect();
    let links: BTreeSet<_> = chips.iter().flat_map(|chip| fabric.links_of_switch(*chip)).copied().collect();
    let mut page = page(
        &app,
        frame,
        PageFabric { fabric: fabric.clone(), seen: None },
        links.into_iter().collect(),
        &Subject::Switch(chips.clone()),
    )
    .await?;
    (page.kind, page.name) = ("Switch", first.end.node.clone());
    if chips.len() > 1 {
        page.facts.push(("Chips with this name", chips.len().to_string()));
    } else if first.end.port_name.is_none() {
        page.facts.extend(first.node.map(|guid| ("GUID", guid.to_string())));
        page.facts.extend(first.lid.map(|lid| ("LID", lid.to_string())));
    }
    let hosts: BTreeSet<_> = chips.iter().flat_map(|chip| hosts_on(&fabric, *chip)).collect();
    page.facts.extend((!hosts.is_empty()).then(|| ("Hosts", Hostlist::fold(hosts))));
    render(&page)
}

fn hosts_on(fabric: &Fabric, switch: NodeId) -> impl Iterator<Item = &str> {
    fabric.links_of_switch(switch).iter().filter_map(|index| fabric.links[*index].host())
}

/// Builds the page, except for its kind, name and facts.
async fn page(
    app: &Arc<App>,
    frame: Frame,
    shown: PageFabric,
    mut links: Vec<usize>,
    subject: &Subject,
) -> HttpResult<PartPage> {
    let (range, now) = (range(&frame, DEFAULT_RANGE)?, frame.now);
    let current = shown.fabric.clone();
    let own = Vec::from_iter(links.iter().map(|index| &current.links[*index]));
    let PageFabric { fabric, seen: recalled } = &shown.with_earlier_names(app, &own, range.span(now)).await?;
    if !Arc::ptr_eq(fabric, &current) {
        links =
            (0..fabric.links.len()).filter(|index| own.iter().any(|link| link.id == fabric.links[*index].id)).collect();
    }
    let own_end = |index: usize| fabric.links[index].ends.iter().position(|end| subject.has(end)).unwrap_or(0);
    links.sort_by_key(|index| &fabric.links[*index].ends[own_end(*index)].end);
    // A port that is on no link can still have events and saturated counters.
    let unlinked = match subject {
        Subject::Host(host) => {
            recalled.as_ref().unwrap_or(&app.cache.read().seen).ports_of(host).map(|(id, _)| id).collect()
        }
        _ => Vec::new(),
    };
    let selection = LinkSelection::load(app, fabric.clone(), links, unlinked, range.span(now)).await?;
    let line = |index: &usize| {
        let (link, own) = (&fabric.links[*index], own_end(*index));
        let thresholds = &app.config().thresholds;
        let present = health(link, recalled.as_ref().unwrap_or(&app.cache.read().seen), now, thresholds);
        let (health_now, until) = (present.health, selection.span.to);
        let judged = if until < now { health_then(link, &selection.seen, until, thresholds) } else { present };
        LinkLine {
            id: link.id,
            near: link.ends[own].end.to_string().trim_start_matches(&link.ends[own].end.node).trim().into(),
            far: link.ends.get(1 - own).map(|end| place(&frame, fabric, end)),
            rate: link.rate.as_ref().map(ToString::to_string),
            health: judged.health,
            health_now,
            reasons: judged.reasons,
            is_retired: link.remarks.retired,
        }
    };
    let lines = selection.indices.iter().map(line).collect();
    let ends: Vec<&LinkEnd> = selection.links().flat_map(|link| &link.ends).filter(|end| subject.has(end)).collect();
    let readings = charts::Readings::load(app, &selection, &ends).await?;
    let charts = match subject {
        Subject::Switch(_) => vec![readings.row(Place { name: "All its ports".into(), url: None }, &ends)],
        _ => {
            let row = |end: &&LinkEnd| -> ChartRow { readings.row(place(&frame, fabric, end), &[end]) };
            ends.iter().take(MOST_CHARTED_PORTS).map(row).collect()
        }
    };
    let jobs = jobs::crossing(app, &selection, subject).await?;
    let events = selection.seen.reporters.values().flat_map(|agent| agent.events_in(selection.span));
    let ids = events.filter_map(|event| event.job.clone()).collect();
    let tasks = app.store.task_labels(ids).await?;
    let is_simulated = selection.is_simulated() || jobs.rows.iter().any(|row| row.job.run.simulated);
    let heatmap = selection.heatmap(app, &frame, Some(MOST_HEATMAP_ROWS)).await?;
    let live = app.cache.read();
    let seen = recalled.as_ref().unwrap_or(&live.seen);
    Ok(PartPage {
        kind: "",
        name: String::new(),
        facts: Vec::new(),
        addresses: setup::addresses(seen, &selection, subject),
        unrouted_switches: fabric.switches_without_routes(selection.links()),
        cable: None,
        physical: None,
        link_tests: Capped::of(Vec::new(), 0),
        lines,
        uncharted: if matches!(subject, Subject::Host(_)) { ends.len() - charts.len() } else { 0 },
        charts,
        heatmap,
        events: events::of(&selection, subject, &tasks),
        jobs,
        unusual: setup::unusual(&live, &selection, subject, now),
        saturated: setup::saturated_counters(&live, &selection),
        sources: setup::sources(seen, &selection, subject, now),
        frame: Frame { simulated: is_simulated, missing_traffic: app.cache.series_fault(), ..frame },
        range,
    })
}
