//! The overview, for programs.

use fabricwatch_core::links::DatedFinding;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use fabricwatch_core::alerts::Incident;
use fabricwatch_core::links::Link;
use fabricwatch_core::model::{DAY, End, Health, Hostlist, JobSummary, Span, Time, short_name};
use fabricwatch_core::topology::NodeKind;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Hosts, MOST_LINKS, TroubledJobs};
use crate::services::{App, ServiceError, ServiceResult};

const MOST_INCIDENTS: usize = 20;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub time: Time,
    /// Some of it comes from a simulation.
    pub simulated: bool,
    pub hosts: HostStatus,
    pub links: LinkStatus,
    pub incidents: IncidentStatus,
    pub jobs: JobStatus,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HostStatus {
    pub known: usize,
    pub reporting: usize,
    /// The hostlist of those whose agent has stopped reporting.
    pub silent: String,
    /// The hostlist of those that only the topology names.
    pub no_agent: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LinkStatus {
    /// How many have each health.
    pub health: BTreeMap<String, usize>,
    /// The worst of those that are down or degraded.
    pub worst: Vec<BriefLink>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BriefLink {
    pub id: String,
    pub ends: Vec<End>,
    pub health: Health,
    pub reasons: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<DatedFinding>,
    pub simulated: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IncidentStatus {
    pub firing: usize,
    pub newest: Vec<BriefIncident>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BriefIncident {
    pub id: i64,
    pub alertname: String,
    pub severity: String,
    pub summary: String,
    pub started: Time,
    pub acknowledged: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobStatus {
    pub from: Time,
    pub stalled: usize,
    #[serde(default)]
    pub hung: usize,
    /// How many have each verdict that is a fault.
    pub verdicts: BTreeMap<String, usize>,
    /// Stalled and hung jobs, and then the newest faults.
    pub troubled: Vec<JobSummary>,
}

/// A filter on hosts that ignores their domain. `None` matches all hosts.
struct HostChoice(Option<HashSet<String>>);

impl HostChoice {
    fn of(hosts: Option<&Hostlist>) -> HostChoice {
        HostChoice(hosts.map(|hosts| hosts.iter().map(|host| short_name(&host)).collect()))
    }

    fn has(&self, host: &str) -> bool {
        self.0.as_ref().is_none_or(|hosts| hosts.contains(&short_name(host)))
    }

    fn has_link(&self, link: &Link) -> bool {
        self.0.is_none() || link.ends.iter().any(|end| end.kind == NodeKind::Adapter && self.has(&end.end.node))
    }

    fn has_incident(&self, Incident { alert, .. }: &Incident) -> bool {
        self.has(alert.label("host")) || alert.scope.hosts.iter().any(|host| self.has(host))
    }
}

/// What concerns `hosts`, or all, with the jobs since `from`.
pub async fn of(app: Arc<App>, hosts: Option<Hostlist>, from: Option<Time>) -> ServiceResult<Status> {
    let now = app.clock.now();
    let from = from.unwrap_or(now - DAY);
    if from > now {
        return Err(ServiceError::invalid("from is in the future"));
    }
    app.cache.catch_up().await?;
    let troubled = TroubledJobs::of(&app, Span::new(from, now), hosts.clone()).await?;
    let verdicts = troubled.verdicts.into_iter().map(|(verdict, count)| (verdict.into(), count)).collect();
    let jobs = JobStatus { from, stalled: troubled.stalled, hung: troubled.hung, verdicts, troubled: troubled.first };
    let incidents = app.store.firing_alerts().await?;
    let status = move || gather(&app, &HostChoice::of(hosts.as_ref()), incidents, jobs);
    Ok(tokio::task::spawn_blocking(status).await?)
}

fn gather(app: &App, choice: &HostChoice, mut incidents: Vec<Incident>, jobs: JobStatus) -> Status {
    let (ranked, now) = (app.ranked_links(), app.clock.now());
    let links = ranked.links.iter().map(|(index, judged)| (&ranked.fabric.links[*index], judged));
    let links: Vec<_> = links.filter(|(link, _)| choice.has_link(link)).collect();
    let retired = app.cache.read().retired_hosts(now);
    let seen = app.cache.read().seen.clone();
    let hosts = Hosts::of(links.iter().map(|it| it.0), &seen, now, |it| choice.has(it) && !retired.contains(it));
    let has_simulated_host = seen.reporters.iter().any(|(host, agent)| agent.simulated && choice.has(host));

    let count = |health: Health| links.iter().filter(|(_, judged)| judged.health == health).count();
    let worst = links.iter().take_while(|(_, judged)| judged.is_faulty()).take(MOST_LINKS);
    let worst = worst.map(|(link, judged)| BriefLink {
        id: link.id.to_string(),
        ends: link.public_ends(),
        health: judged.health,
        reasons: judged.reasons.clone(),
        finding: link.remarks.cable.as_deref().cloned(),
        simulated: link.simulated,
    });
    incidents.retain(|incident| choice.has_incident(incident));
    let newest = incidents.iter().take(MOST_INCIDENTS).map(|incident| BriefIncident {
        id: incident.id,
        alertname: incident.alert.label("alertname").into(),
        severity: incident.alert.severity_name().into(),
        summary: incident.alert.summary().into(),
        started: incident.started,
        acknowledged: incident.acknowledged.is_some(),
    });
    Status {
        time: now,
        simulated: has_simulated_host
            || incidents.iter().any(|incident| incident.alert.is_simulated())
            || links.iter().any(|(link, _)| link.simulated)
            || jobs.troubled.iter().any(|listed| listed.job.run.simulated),
        hosts: HostStatus {
            known: hosts.reporting + hosts.silent.len() + hosts.no_agent.len(),
            reporting: hosts.reporting,
            silent: Hostlist::fold(&hosts.silent),
            no_agent: Hostlist::fold(&hosts.no_agent),
        },
        links: LinkStatus {
            health: Health::ALL.map(|health| (health.as_str().into(), count(health))).into(),
            worst: worst.collect(),
        },
        incidents: IncidentStatus { firing: incidents.len(), newest: newest.collect() },
        jobs,
    }
}
