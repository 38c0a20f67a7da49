//! What needs someone now, for the overview and for `GET /api/v1/status`.

pub mod status;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_core::links::Link;
use fabricwatch_core::model::{Activity, Hostlist, JobSummary, Span, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_store::{JobFilter, JobState, Page};
use fabricwatch_web::OverviewPage;

use crate::services::App;

pub const MOST_LINKS: usize = 8;
const MOST_JOBS: u32 = 8;

/// A host is known by its agent, or by its adapter in the topology.
#[derive(Default)]
pub struct Hosts {
    pub reporting: usize,
    pub silent: Vec<String>,
    pub no_agent: Vec<String>,
}

impl Hosts {
    pub fn of<'a>(
        links: impl Iterator<Item = &'a Link>,
        seen: &'a Observations,
        now: Time,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Hosts {
        let cabled = links.flat_map(|link| &link.ends).filter_map(|end| end.host());
        let agents = seen.reporters.iter().filter(|(_, agent)| !agent.sweeps()).map(|(host, _)| &**host);
        // A host's links mostly follow each other, and sorting a name for each port is slow.
        let mut known = Vec::from_iter(cabled);
        known.dedup();
        let known: BTreeSet<&str> = known.into_iter().chain(agents).collect();
        let mut hosts = Hosts::default();
        for host in known.into_iter().filter(|host| is_wanted(host)) {
            match seen.reporters.get(host) {
                Some(agent) if agent.is_reporting(now) => hosts.reporting += 1,
                Some(_) => hosts.silent.push(host.into()),
                None => hosts.no_agent.push(host.into()),
            }
        }
        hosts
    }
}

pub struct TroubledJobs {
    pub stalled: usize,
    pub hung: usize,
    /// How many have each verdict that is a fault.
    pub verdicts: BTreeMap<&'static str, usize>,
    /// Stalled and hung jobs come first, since they still hold their nodes, and then the faults, newest first.
    pub first: Vec<JobSummary>,
}

impl TroubledJobs {
    pub async fn of(app: &App, during: Span, hosts: Option<Hostlist>) -> anyhow::Result<TroubledJobs> {
        let (page, on_hosts) = (Page::first(MOST_JOBS), JobFilter { hosts, ..JobFilter::default() });
        let stalled = JobFilter { state: Some(JobState::Stalled), ..on_hosts.clone() };
        let stalled = app.store.jobs_where(&stalled, page).await?;
        let hung = JobFilter { state: Some(JobState::Hung), ..on_hosts.clone() };
        let hung = app.store.jobs_where(&hung, page).await?;
        let (mut failed, mut verdicts) = (Vec::new(), BTreeMap::new());
        for verdict in OverviewPage::FAULTS {
            let filter = JobFilter { verdict: Some(verdict), during: Some(during), ..on_hosts.clone() };
            let listing = app.store.jobs_where(&filter, page).await?;
            verdicts.insert(verdict.as_str(), listing.total);
            failed.extend(listing.items);
        }
        failed.retain(|listed| !listed.activity.as_ref().is_some_and(Activity::is_stalled_or_hung));
        failed.sort_by_key(|listed| Reverse(listed.job.run.ended.unwrap_or(during.to)));
        let first = stalled.items.into_iter().chain(hung.items).chain(failed).take(MOST_JOBS as usize).collect();
        Ok(TroubledJobs { stalled: stalled.total, hung: hung.total, verdicts, first })
    }
}
