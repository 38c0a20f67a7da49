//! Hosts that come and go. One whose place another has taken leaves every server's memory, and is loaded again for a
//! page about its time.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use fabricwatch_core::links::{Fabric, Link};
use fabricwatch_core::model::{DAY, HOUR, JobUpdate, Span, Time, short_name};
use fabricwatch_core::telemetry::{Observations, PortId, REPLACED_AFTER, Succession, TURNOVER_LOOKS_BACK, Turnover};
use fabricwatch_store::{ReplacedFilter, ReplacedHost};

use super::cables::current_fabric;
use crate::services::App;
use crate::state::window::FabricWindow;

/// What the last round saw. Nothing is to be done while that stays the same.
#[derive(Default, PartialEq)]
pub struct LastRound {
    reporters: usize,
    long_silent: usize,
    stored: (i64, i64),
    hour: Time,
    decides: bool,
}

/// Drops the replaced hosts from memory. The server that `decides` also records which are replaced, or are back.
pub async fn follow(app: &Arc<App>, last: &mut LastRound, decides: bool) -> anyhow::Result<()> {
    let (now, stored) = (app.clock.now(), app.store.replaced_counts().await?);
    let (reporters, silences) = {
        let live = app.cache.read();
        let heard = live.seen.reporters.values().filter(|it| !it.sweeps()).filter_map(|agent| agent.last_heard());
        (live.seen.reporters.len(), Vec::from_iter(heard.filter(|heard| now - *heard >= REPLACED_AFTER)))
    };
    let round = LastRound { reporters, long_silent: silences.len(), stored, hour: now.floor(HOUR), decides };
    if round == *last || stored.0 == 0 && silences.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(app.cache.read().seen.reporters.keys().cloned());
    // A host that has been silent for long must not be given a successor that has replaced another since.
    let since = silences.iter().fold(now - TURNOVER_LOOKS_BACK, |since, heard| since.min(*heard - 8 * DAY));
    let mut records = app.store.replacements_around(&Vec::from_iter(names.iter().map(|name| &**name)), since).await?;
    if decides {
        let changed = Vec::from_iter(records.iter_mut().filter_map(|record| note_later_reports(app, record, now)));
        app.store.put_replaced(&changed).await?;
    }
    let (back, earlier): (Vec<_>, Vec<_>) = records.into_iter().partition(|record| record.is_back);
    // Memory lacks the earlier history of a host that is back, so that is read from the database.
    if let Some(last_gap) = back.iter().map(|record| record.succession.heard.to).max() {
        let past = &mut app.cache.write().past;
        past.horizon = past.horizon.max(last_gap + 1);
    }
    let earlier = Vec::from_iter(earlier.into_iter().map(|record| record.succession));
    forget(app, &earlier);
    if decides && !silences.is_empty() {
        let (first_heard, own) = (app.store.first_heard().await?, app.clone());
        let find = move || {
            let live = own.cache.read();
            let fabric = live.fabric(now);
            let is_cabled =
                &|host: &str| fabric.links_of_host(host).iter().any(|link| fabric.links[*link].ends.len() > 1);
            Turnover { seen: &live.seen, first_heard: &first_heard, earlier: &earlier, is_cabled, now }.successions()
        };
        let found = tokio::task::spawn_blocking(find).await?;
        let records = found.iter().map(|it| ReplacedHost { succession: it.clone(), is_back: false });
        app.store.put_replaced(&Vec::from_iter(records)).await?;
        forget(app, &found);
        if let Some(Succession { host, successor, .. }) = found.first() {
            tracing::info!(
                "hosts that were replaced no longer count as silent: {}, such as {host} by {successor}",
                found.len()
            );
        }
    }
    *last = round;
    Ok(())
}

/// Returns the record as it must be stored, if its host has reported since. An old backlog does not bring it back.
fn note_later_reports(app: &App, record: &mut ReplacedHost, now: Time) -> Option<ReplacedHost> {
    let heard = app.cache.read().seen.reporters.get(&*record.succession.host)?.last_heard()?;
    (!record.is_back && heard > record.succession.heard.to).then_some(())?;
    record.is_back = now - heard < REPLACED_AFTER;
    if !record.is_back {
        record.succession.heard.to = heard;
    }
    Some(ReplacedHost { succession: record.succession.clone(), is_back: record.is_back })
}

fn forget(app: &App, hosts: &[Succession]) {
    let held = Vec::from_iter(hosts.iter().filter(|it| app.cache.read().seen.reporters.contains_key(&*it.host)));
    if !held.is_empty() {
        app.cache.write().forget_hosts(held.iter().map(|it| (&*it.host, it.heard.to)));
    }
}

/// The fabric for a page, with the replaced hosts that it is about.
pub struct PageFabric {
    pub fabric: Arc<Fabric>,
    /// `None` where no host had to be loaded, so that the cache has them all.
    pub seen: Option<Arc<Observations>>,
}

impl PageFabric {
    pub async fn current(app: &Arc<App>) -> anyhow::Result<PageFabric> {
        Ok(PageFabric { fabric: current_fabric(app).await?, seen: None })
    }

    async fn with(self, app: &App, hosts: &[Succession], time: Time) -> anyhow::Result<PageFabric> {
        if hosts.is_empty() {
            return Ok(self);
        }
        let FabricWindow { fabric, seen } = FabricWindow::with_replaced(&app.cache, hosts, time).await?;
        Ok(PageFabric { fabric, seen: Some(seen) })
    }

    /// As it was when the last host that fits was last heard. `None` if none fits.
    pub async fn of_replaced(
        self,
        app: &App,
        filter: ReplacedFilter<'_>,
    ) -> anyhow::Result<Option<(PageFabric, Succession)>> {
        let Some(host) = app.store.replaced_hosts(filter).await?.pop() else { return Ok(None) };
        Ok(Some((self.with(app, std::slice::from_ref(&host), host.heard.to).await?, host)))
    }

    /// With those of a job's hosts that have been replaced, as it was at the job's end.
    pub async fn of_job(self, app: &App, run: &JobUpdate) -> anyhow::Result<PageFabric> {
        let (now, span) = (app.clock.now(), run.span(app.clock.now()));
        if now - run.started < REPLACED_AFTER {
            return Ok(self);
        }
        let mut hosts = app.store.replaced_hosts(ReplacedFilter::During(span)).await?;
        hosts.retain(|it| run.nodes.contains(&it.host) || run.nodes.contains(&short_name(&it.host)));
        self.with(app, &hosts, span.to).await
    }

    /// With the names that the hosts of these cables had earlier in `span`, whose readings are the cables' too.
    pub async fn with_earlier_names(self, app: &App, links: &[&Link], span: Span) -> anyhow::Result<PageFabric> {
        let hosts = BTreeSet::from_iter(links.iter().filter(|link| link.ends.len() > 1).filter_map(|link| link.host()));
        let adapters = Vec::from_iter(hosts.into_iter().filter_map(|host| app.cache.read().seen.adapters_of(host)));
        if adapters.is_empty() || self.seen.is_some() {
            return Ok(self);
        }
        let earlier = app.store.replaced_hosts(ReplacedFilter::WithAdapters(&adapters, span)).await?;
        self.with(app, &earlier, app.clock.now()).await
    }

    /// With the earlier names under which these ports of its cables were read.
    pub async fn with_earlier_ports(self, app: &App, ports: &[PortId]) -> anyhow::Result<PageFabric> {
        let unknown = Vec::from_iter(ports.iter().copied().filter(|port| self.fabric.link_of_port(*port).is_none()));
        if unknown.is_empty() {
            return Ok(self);
        }
        let mut earlier = app.store.replaced_hosts(ReplacedFilter::WithPorts(&unknown)).await?;
        earlier.retain(|it| it.adapters.is_some());
        if !earlier.is_empty() {
            let cabled = self.fabric.links.iter().filter(|link| link.ends.len() > 1).filter_map(Link::host);
            let live = app.cache.read();
            let adapters = HashSet::<u64>::from_iter(
                BTreeSet::from_iter(cabled).into_iter().filter_map(|host| live.seen.adapters_of(host)),
            );
            earlier.retain(|it| it.adapters.is_some_and(|own| adapters.contains(&own)));
        }
        self.with(app, &earlier, app.clock.now()).await
    }
}
