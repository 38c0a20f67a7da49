//! Stores the results of `fabricwatch-agent linktest`, and finds those of a link or a job.

use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::links::{Fabric, Link, TestsByPort};
use fabricwatch_core::model::{LinkTest, LinkTestOutcome, Span, Time};
use fabricwatch_core::telemetry::PortId;
use fabricwatch_core::wire::link_tests::LinkTestUpload;
use fabricwatch_store::{Entry, LinkTestFilter, Listing, Page};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::cables::current_fabric;
use super::retired::link_in;
use crate::services::{App, ServiceError, ServiceResult};

#[derive(Serialize, ToSchema)]
pub struct StoredLinkTests {
    stored: usize,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Selection {
    /// Only the tests of this host's ports.
    host: Option<String>,
    /// Only the tests of the link with this id or this end.
    link: Option<String>,
    #[param(inline)]
    outcome: Option<LinkTestOutcome>,
}

#[derive(Serialize, ToSchema)]
pub struct ListedLinkTest {
    /// The id of the link at that port now. Absent for a bond, and for a port that nothing else has reported.
    link: Option<String>,
    #[serde(flatten)]
    test: LinkTest,
}

pub async fn record(app: &Arc<App>, upload: LinkTestUpload) -> ServiceResult<StoredLinkTests> {
    let mut tests = upload.checked(app.clock.now()).map_err(ServiceError::Invalid)?;
    let fabric = current_fabric(app).await?;
    for test in &mut tests {
        test.host = fabric.hosts.resolve(&test.host).unwrap_or(&test.host).to_owned();
    }
    let mut writing = app.store.write().await?;
    for test in &tests {
        writing.add_link_test(test).await?;
    }
    // The entry rebuilds the fabric on every server, which a routine pass must not. No other write runs meanwhile.
    let failed = app.store.read().await?.failed_tests_at(Time(i64::MAX)).await?;
    if tests.iter().any(|test| test.outcome == LinkTestOutcome::Fail || failed.contains_key(&test.port_id())) {
        writing.journal(&[Entry::FailedTestsChanged])?;
    }
    writing.commit().await?;
    app.cache.catch_up().await?;
    Ok(StoredLinkTests { stored: tests.len() })
}

pub async fn list(app: &Arc<App>, asked: Selection, page: Page) -> ServiceResult<Listing<ListedLinkTest>> {
    let fabric = current_fabric(app).await?;
    let mut ports: Option<Vec<PortId>> = asked.host.map(|host| {
        let (live, name) = (app.cache.read(), fabric.hosts.resolve(&host).unwrap_or(&host));
        links_of(&fabric, name).flat_map(Link::tested_ports).chain(live.seen.ports_of(name).map(|(id, _)| id)).collect()
    });
    if let Some(link) = asked.link {
        let is_of_host = |port: &PortId| ports.as_ref().is_none_or(|ports| ports.contains(port));
        ports = Some(link_in(&fabric, &link)?.tested_ports().filter(is_of_host).collect());
    }
    let filter = LinkTestFilter { ports, outcome: asked.outcome, ..LinkTestFilter::default() };
    let Listing { total, items } = app.store.link_tests(&filter, page).await?;
    let listed = |test: LinkTest| {
        let link = links_of(&fabric, &test.host).find(|link| link.tested_ports().any(|port| port == test.port_id()));
        ListedLinkTest { link: link.map(|link| link.id.to_string()), test }
    };
    Ok(Listing { total, items: items.into_iter().map(listed).collect() })
}

fn links_of<'a>(fabric: &'a Fabric, host: &str) -> impl Iterator<Item = &'a Link> + use<'a> {
    fabric.links_of_host(fabric.hosts.resolve(host).unwrap_or(host)).iter().map(|index| &fabric.links[*index])
}

/// The link's newest tests of those that began in `span`.
pub async fn of_link(app: &App, link: &Link, span: Span, most: u32) -> anyhow::Result<Listing<LinkTest>> {
    let filter =
        LinkTestFilter { ports: Some(link.tested_ports().collect()), began: Some(span), ..LinkTestFilter::default() };
    app.store.link_tests(&filter, Page::first(most)).await
}

pub async fn latest_conclusive(app: &App, link: &Link) -> anyhow::Result<Option<LinkTest>> {
    let filter =
        LinkTestFilter { ports: Some(link.tested_ports().collect()), is_conclusive: true, ..LinkTestFilter::default() };
    Ok(app.store.link_tests(&filter, Page::first(1)).await?.items.pop())
}

/// The conclusive tests of these ports that began in `span`, the newest first.
pub async fn conclusive(app: &App, ports: &BTreeSet<PortId>, span: Span) -> anyhow::Result<TestsByPort> {
    // A longer list takes longer to parse than the other ports' tests do.
    const MOST_LISTED_PORTS: usize = 4096;
    let listed = (ports.len() <= MOST_LISTED_PORTS).then(|| ports.iter().copied().collect());
    let (filter, mut tests) =
        (LinkTestFilter { ports: listed, outcome: None, is_conclusive: true, began: Some(span) }, TestsByPort::new());
    let found = app.store.link_tests(&filter, Page::first(u32::MAX)).await?.items;
    for test in found.into_iter().filter(|test| ports.contains(&test.port_id())) {
        tests.entry(test.port_id()).or_default().push(test);
    }
    Ok(tests)
}

/// Whether each of these links has, as its latest conclusive test, a pass that began after `since`. With no ids, the
/// links are those of `host` that are not retired. An unknown link has not passed, nor has a host with no link.
pub async fn passed_since(app: &App, host: &str, link_ids: &[String], since: Time) -> anyhow::Result<bool> {
    app.cache.catch_up().await?;
    let fabric = app.cache.read().fabric(app.clock.now());
    let links: Option<Vec<&Link>> = match link_ids {
        [] => Some(links_of(&fabric, host).filter(|link| !link.remarks.retired).collect()),
        ids => ids.iter().map(|id| fabric.link_with_id(id.parse().ok()?)).collect(),
    };
    let Some(links) = links.filter(|links| !links.is_empty()) else { return Ok(false) };
    for link in links {
        let latest = latest_conclusive(app, link).await?;
        if !latest.is_some_and(|test| test.outcome == LinkTestOutcome::Pass && test.began > since) {
            return Ok(false);
        }
    }
    Ok(true)
}
