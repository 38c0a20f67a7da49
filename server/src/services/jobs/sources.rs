//! What diagnoses read besides their own jobs. The jobs of one batch share it, so that a job array costs a few queries.
//!
//! It is used on a thread that may block, and waits there for the database.

use fabricwatch_core::model::SECOND;
use fabricwatch_core::telemetry::Observations;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::links::{Fabric, Link, TestsByPort};
use fabricwatch_core::logs::LogFacts;
use fabricwatch_core::model::{HOUR, Hostlist, JobUpdate, MINUTE, PastJob, Span, Time};
use fabricwatch_core::telemetry::{PortFlows, PortId};
use fabricwatch_core::verdict::{self, LINK_TESTS_NEAR, PastJobs};
use fabricwatch_store::Horizons;
use tokio::runtime::Handle;

use crate::services::{App, link_tests};
use crate::state::window::{FabricWindow, SharedWindows, flows_of_job};

/// A larger job gains nothing from sharing its traffic and link tests.
const MOST_SHARING_HOSTS: usize = 16;
const MOST_SHARED_MINUTES: usize = 200_000;

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    Handle::current().block_on(future)
}

pub struct Sources<'a> {
    pub app: &'a Arc<App>,
    /// The time of every diagnosis that is made from these.
    pub now: Time,
    pub horizons: Horizons,
    pub servers_lost_at: Vec<Time>,
    /// A diagnosis has read other jobs since this was last cleared.
    pub has_read_history: bool,
    windows: SharedWindows,
    /// The hosts and windows of the next jobs.
    expected: Option<(Vec<Hostlist>, Span)>,
    flows: Loaded<PortFlows>,
    tests: Loaded<TestsByPort>,
    /// The topology has not changed since then.
    unchanged_since: Option<Time>,
    series_fault: Option<String>,
    has_series_gap: bool,
}

/// What was loaded for all of the expected jobs. The inner `None` is for too much.
type Loaded<T> = Option<Option<(BTreeSet<PortId>, Span, T)>>;

fn covering<'l, T>(loaded: &'l Loaded<T>, ports: &BTreeSet<PortId>, window: Span) -> Option<&'l T> {
    let (all, span, values) = loaded.as_ref()?.as_ref()?;
    (span.hull(window) == *span && ports.is_subset(all)).then_some(values)
}

fn hosts_of<'f>(lists: &'f [Hostlist], fabric: &'f Fabric) -> impl Iterator<Item = &'f str> {
    lists.iter().flat_map(Hostlist::iter).filter_map(|host| fabric.hosts.resolve(&host))
}

fn tested_ports(lists: &[Hostlist], fabric: &Fabric) -> BTreeSet<PortId> {
    let links = hosts_of(lists, fabric).flat_map(|host| fabric.links_of_host(host));
    links.map(|index| &fabric.links[*index]).flat_map(Link::tested_ports).collect()
}

impl<'a> Sources<'a> {
    pub fn new(app: &'a Arc<App>, jobs: usize) -> anyhow::Result<Sources<'a>> {
        let now = app.clock.now();
        Ok(Sources {
            app,
            now,
            horizons: wait(async { app.store.read().await?.horizons().await })?,
            servers_lost_at: wait(app.store.servers_lost_at(now))?,
            has_read_history: false,
            windows: wait(SharedWindows::new(&app.cache, now, jobs > 1))?,
            expected: None,
            flows: None,
            tests: None,
            unchanged_since: None,
            series_fault: None,
            has_series_gap: false,
        })
    }

    /// Says which jobs come next. It changes only how much is loaded at once.
    pub fn expect<'r>(&mut self, runs: impl Iterator<Item = &'r JobUpdate>) {
        let small = Vec::from_iter(runs.filter(|run| run.nodes.len() <= MOST_SHARING_HOSTS));
        let no_log = LogFacts::default();
        let span = small.iter().map(|run| verdict::window(run, self.now, &no_log)).reduce(Span::hull);
        self.expected =
            span.filter(|_| small.len() > 1).map(|span| (small.iter().map(|run| run.nodes.clone()).collect(), span));
        (self.flows, self.tests) = (None, None);
    }

    pub fn window(&mut self, window: Span, time: Time) -> anyhow::Result<FabricWindow> {
        wait(self.windows.load(&self.app.cache, window, time))
    }

    /// Why the traffic that was loaded last may be incomplete. An outage holds for the later jobs too, which share what was loaded.
    pub fn missing_traffic(&mut self) -> Option<&str> {
        self.series_fault = self.series_fault.take().or_else(|| self.app.cache.series_fault());
        self.series_fault
            .as_deref()
            .or(self.has_series_gap.then_some("the series store lacks samples of the job's last minutes"))
    }

    /// Notes whether a series store has lost much of what was read of these ports lately, as after it was emptied.
    pub fn note_series_gap(&mut self, flows: &PortFlows, seen: &Observations, ports: &BTreeSet<PortId>, run: Span) {
        // Samples take some seconds to show.
        let end = run.to.min(self.now - 30 * SECOND).floor(MINUTE);
        let from = (end - 15 * MINUTE).max(run.from.floor(MINUTE) + MINUTE).max(self.horizons.minutes);
        self.has_series_gap =
            self.app.cache.series.is_some() && from < end && flows.lacks_much(seen, ports, Span::new(from, end));
    }

    /// As [`flows_of_job`].
    pub fn flows(
        &mut self,
        FabricWindow { fabric, seen }: &FabricWindow,
        ports: &BTreeSet<PortId>,
        sample: &BTreeSet<PortId>,
        window: Span,
    ) -> anyhow::Result<(PortFlows, Option<Time>)> {
        if let (Some((lists, span)), None) = (&self.expected, &self.flows) {
            let of_hosts = hosts_of(lists, fabric).flat_map(|host| seen.ports_of(host)).map(|(id, _)| id);
            let all = BTreeSet::from_iter(of_hosts.chain(slow_trunks(fabric)));
            self.flows = Some(None);
            if all.len() * (span.length() / MINUTE) as usize <= MOST_SHARED_MINUTES {
                let (flows, coarse_until) = wait(flows_of_job(&self.app.cache, &all, &BTreeSet::new(), *span))?;
                self.flows = Some(coarse_until.is_none().then_some((all, *span, flows)));
            }
        }
        match covering(&self.flows, ports, window) {
            Some(flows) => Ok((flows.part(ports.iter().copied(), window), None)),
            None => wait(flows_of_job(&self.app.cache, ports, sample, window)),
        }
    }

    /// The conclusive tests of a failed job's hosts, from around its run. Other jobs are too many, and need none.
    pub fn link_tests(&mut self, fabric: &Fabric, run: &JobUpdate) -> anyhow::Result<TestsByPort> {
        if !run.failed() {
            return Ok(TestsByPort::new());
        }
        if let (Some((lists, span)), None) = (&self.expected, &self.tests) {
            let (all, span) = (tested_ports(lists, fabric), span.widened(LINK_TESTS_NEAR, LINK_TESTS_NEAR));
            let tests = wait(link_tests::conclusive(self.app, &all, span))?;
            self.tests = Some(Some((all, span, tests)));
        }
        let ports = tested_ports(std::slice::from_ref(&run.nodes), fabric);
        let near = run.span(self.now).widened(LINK_TESTS_NEAR, LINK_TESTS_NEAR);
        let Some(tests) = covering(&self.tests, &ports, near) else {
            return wait(link_tests::conclusive(self.app, &ports, near));
        };
        let of_port =
            |port| Some((port, tests.get(&port)?.iter().filter(|test| near.contains(test.began)).cloned().collect()));
        Ok(ports.into_iter().filter_map(of_port).collect())
    }

    pub fn has_topology_changed(&mut self, span: Span) -> anyhow::Result<bool> {
        let has_changed = |span| wait(self.app.store.has_topology_changed(span));
        if self.unchanged_since.is_none() {
            let lately = Span::new(span.from - HOUR, Time(i64::MAX));
            self.unchanged_since = Some(if has_changed(lately)? { lately.to } else { lately.from });
        }
        Ok(self.unchanged_since > Some(span.from) && has_changed(span)?)
    }
}

/// Whether a slow link between switches holds jobs up shows in how full it is.
pub fn slow_trunks(fabric: &Fabric) -> impl Iterator<Item = PortId> {
    const MOST_SLOW_TRUNKS: usize = 32;
    fabric.slow_trunks().take(MOST_SLOW_TRUNKS).filter_map(|link| link.port_ids().next())
}

/// The jobs related to a run, which are loaded only if its diagnosis asks for them.
pub struct History<'a> {
    load: Box<dyn Fn() -> anyhow::Result<Vec<PastJob>> + 'a>,
    loaded: OnceCell<anyhow::Result<Vec<PastJob>>>,
}

impl<'a> History<'a> {
    pub fn of(app: &'a App, id: &'a str, run: &'a JobUpdate, has_trouble: bool, now: Time) -> History<'a> {
        let load = move || if has_trouble { wait(app.store.history(id, run, now)) } else { Ok(Vec::new()) };
        History { load: Box::new(load), loaded: OnceCell::new() }
    }

    /// Whether they were asked for. A diagnosis for which they could not be loaded is void.
    pub fn was_read(self) -> anyhow::Result<bool> {
        Ok(self.loaded.into_inner().transpose()?.is_some())
    }
}

impl PastJobs for History<'_> {
    fn list(&self) -> &[PastJob] {
        self.loaded.get_or_init(&self.load).as_deref().unwrap_or_default()
    }
}
