//! What people do with incidents and silences, the same from a page and from the API.

use fabricwatch_core::alerts::Silences;
use std::collections::BTreeMap;

use fabricwatch_core::alerts::{Acknowledgement, AffectedJob, Incident, Silence};
use fabricwatch_core::links::Fabric;
use fabricwatch_core::model::{DAY, Hostlist, Length, Millis, Time, Verdict};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::wire::check;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ServiceError, ServiceResult};
use crate::services::App;

/// A silence that is forgotten must not hide faults for ever.
const LONGEST_SILENCE: Millis = 90 * DAY;
const MOST_SILENCED_HOSTS: usize = 100_000;
const MOST_SILENCED_SWITCHES: usize = 10_000;

/// An incident as the API gives it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IncidentReport {
    pub id: i64,
    pub state: IncidentState,
    /// The rule's name, such as `LinkDown`.
    pub name: String,
    pub severity: String,
    pub summary: String,
    pub description: Option<String>,
    pub started: Time,
    pub last_seen: Time,
    pub ended: Option<Time>,
    pub verdict: Option<Verdict>,
    /// A hostlist.
    pub hosts: String,
    /// Each link's id, with its name.
    pub links: BTreeMap<String, String>,
    pub switches: Vec<String>,
    pub jobs: Vec<AffectedJob>,
    /// A hostlist for `--exclude`.
    pub exclude: Option<String>,
    pub acknowledged: Option<Acknowledgement>,
    /// It fires, and a silence covers it.
    pub silenced: bool,
    pub simulated: bool,
    pub labels: BTreeMap<String, String>,
    /// Its page.
    pub url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum IncidentState {
    Firing,
    Resolved,
}

pub async fn reports(app: &App, mut incidents: Vec<Incident>) -> anyhow::Result<Vec<IncidentReport>> {
    renumber_attempts(app, &mut incidents).await?;
    let (silences, now) = (silences_of(app, &Vec::from_iter(&incidents)).await?, app.clock.now());
    let report = |incident: Incident| {
        report(
            &incident,
            incident.ended.is_none() && silences.covered(&incident.alert.scope, now),
            &app.settings.external_url,
        )
    };
    Ok(incidents.into_iter().map(report).collect())
}

/// Gives each job the number that its attempt has now.
async fn renumber_attempts(app: &App, incidents: &mut [Incident]) -> anyhow::Result<()> {
    let ids = incidents.iter().flat_map(|incident| &incident.alert.scope.jobs).map(|job| &job.id).collect();
    let numbers = app.store.later_attempts(ids).await?;
    let renumbered = |job: AffectedJob| {
        let number = job.started.and_then(|started| numbers.get(&(job.cluster.clone(), job.id.clone(), started)));
        AffectedJob { attempt: number.copied().or(job.attempt), ..job }
    };
    for jobs in incidents.iter_mut().map(|incident| &mut incident.alert.scope.jobs) {
        *jobs = std::mem::take(jobs).into_iter().map(renumbered).collect();
    }
    Ok(())
}

/// The silences that can bear on the firing ones of these incidents.
pub async fn silences_of(app: &App, incidents: &[&Incident]) -> anyhow::Result<Silences> {
    let (now, firing) = (app.clock.now(), incidents.iter().filter(|incident| incident.ended.is_none()));
    let silences = app.store.silences_since(firing.map(|incident| incident.last_seen).fold(now, Time::min)).await?;
    Ok(if silences.is_empty() { Silences::default() } else { Silences::of(silences, &app.cache.read().fabric(now)) })
}

fn report(incident: &Incident, silenced: bool, external_url: &str) -> IncidentReport {
    let (alert, scope) = (&incident.alert, &incident.alert.scope);
    IncidentReport {
        id: incident.id,
        state: if incident.ended.is_some() { IncidentState::Resolved } else { IncidentState::Firing },
        name: alert.label("alertname").into(),
        severity: alert.severity_name().into(),
        summary: alert.summary().into(),
        description: alert.annotations.get("description").cloned(),
        started: incident.started,
        last_seen: incident.last_seen,
        ended: incident.ended,
        verdict: scope.verdict,
        hosts: if scope.hosts.is_empty() { alert.label("host").into() } else { Hostlist::fold(&scope.hosts) },
        links: scope.links.clone(),
        switches: scope.switches.iter().cloned().collect(),
        jobs: scope.jobs.iter().cloned().collect(),
        exclude: scope.exclude_list(),
        acknowledged: incident.acknowledged.clone(),
        silenced,
        simulated: alert.is_simulated(),
        labels: alert.labels.clone(),
        url: incident.url(external_url),
    }
}

pub async fn find(app: &App, id: &str) -> ServiceResult<Incident> {
    let found = match id.parse() {
        Ok(id) => app.store.incident(id).await?,
        Err(_) => None,
    };
    found.ok_or_else(|| ServiceError::NotFound(format!("there is no incident {id:?}")))
}

pub async fn report_of(app: &App, incident: Incident) -> anyhow::Result<IncidentReport> {
    Ok(reports(app, vec![incident]).await?.remove(0))
}

/// Acknowledges an incident, or adds a note to its acknowledgement. A `note` of `None` removes the acknowledgement.
pub async fn acknowledge(app: &App, id: &str, note: Option<String>) -> ServiceResult<Incident> {
    note.iter().try_for_each(|note| check::text("note", note)).map_err(ServiceError::Invalid)?;
    let id = find(app, id).await?.id;
    let mut writing = app.store.write_under(fabricwatch_store::Lock::Alerts).await?;
    let held =
        writing.acknowledgement(id).await?.unwrap_or(Acknowledgement { time: app.clock.now(), note: String::new() });
    let acknowledged = note.map(|note| held.and(&note));
    acknowledged
        .iter()
        .try_for_each(|it| check::text("all the notes together", &it.note))
        .map_err(ServiceError::Invalid)?;
    writing.acknowledge(id, acknowledged.as_ref()).await?;
    writing.commit().await?;
    find(app, &id.to_string()).await
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewSilence {
    /// A hostlist.
    pub hosts: String,
    /// Names or GUIDs.
    pub switches: Vec<String>,
    /// A length of time, such as `4h`.
    #[serde(rename = "for")]
    pub length: Option<String>,
    /// Now, if absent.
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub note: String,
}

pub async fn silence(app: &App, asked: NewSilence) -> ServiceResult<Silence> {
    let now = app.clock.now();
    app.cache.catch_up().await?;
    let silence = {
        let live = app.cache.read();
        asked.checked(&live.fabric(now), &live.seen, now).map_err(ServiceError::Invalid)?
    };
    Ok(app.store.add_silence(silence).await?)
}

pub async fn end_silence(app: &App, id: &str) -> ServiceResult<Silence> {
    let ended = match id.parse() {
        Ok(id) => app.store.end_silence(id, app.clock.now()).await?,
        Err(_) => None,
    };
    ended.ok_or_else(|| ServiceError::NotFound(format!("there is no silence {id:?}")))
}

impl NewSilence {
    fn checked(self, fabric: &Fabric, seen: &Observations, now: Time) -> Result<Silence, String> {
        check::text("note", &self.note)?;
        let since = self.since.unwrap_or(now).max(now);
        let until = match (self.length, self.until) {
            (Some(length), None) => since + Length::try_from(length)?.0.min(LONGEST_SILENCE + 1),
            (None, Some(until)) => until,
            _ => return Err("give either for, such as 4h, or until".into()),
        };
        if !(1..=LONGEST_SILENCE).contains(&(until - since)) {
            return Err(format!("a silence must end in the future, and last at most {} days", LONGEST_SILENCE / DAY));
        }
        if self.switches.len() > MOST_SILENCED_SWITCHES {
            return Err(format!("a silence takes at most {MOST_SILENCED_SWITCHES} switches"));
        }
        let (hosts, switches) = (known_hosts(self.hosts.trim(), fabric)?, switch_names(&self.switches, fabric, seen)?);
        if hosts.is_empty() && switches.is_empty() {
            return Err("name the hosts or the switches to silence".into());
        }
        Ok(Silence { id: 0, hosts, switches, note: self.note, since, until })
    }
}

/// Requires at least one known host, to catch typos. The others may be unknown, since a range can have holes.
fn known_hosts(text: &str, fabric: &Fabric) -> Result<String, String> {
    if text.is_empty() {
        return Ok(String::new());
    }
    let hosts: Hostlist = text.parse().map_err(|fault| format!("hosts: {fault}"))?;
    if hosts.len() > MOST_SILENCED_HOSTS {
        return Err(format!("a silence takes at most {MOST_SILENCED_HOSTS} hosts"));
    }
    if !hosts.iter().any(|host| fabric.hosts.resolve(&host).is_some()) {
        return Err(format!("no host in {text:.80?} is known here"));
    }
    Ok(hosts.to_string())
}

fn switch_names(asked: &[String], fabric: &Fabric, seen: &Observations) -> Result<Vec<String>, String> {
    let ends = fabric.links.iter().take_while(|_| !asked.is_empty()).flat_map(|link| link.switches());
    let by_name: BTreeMap<String, &String> =
        ends.map(|(_, end)| (end.end.node.to_lowercase(), &end.end.node)).collect();
    let name = |text: &String| {
        let by_address = || fabric.look_up(seen, text).switches.into_values().next();
        let found = by_name.get(&text.trim().to_lowercase()).map(|name| (*name).clone()).or_else(by_address);
        found.ok_or_else(|| format!("no switch is known as {text:.80?}"))
    };
    asked.iter().map(name).collect()
}
