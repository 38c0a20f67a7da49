//! An incident opens with a finding, holds while any lasts, and resolves once each has been quiet for its time.

use super::Scope;
use std::collections::{HashMap, HashSet};

use super::affected::RecentJobs;
use super::finding::{Blame, Finding, Severity, Stage};
use super::grouping::Group;
use super::rules::Rules;
use super::silence::Silences;
use super::switches::{FailedSwitch, blame_switches};
use super::{Alert, Incident, Rule, grouping, wording};
use crate::links::{Fabric, Link, LinkId};
use crate::model::{MINUTE, Millis, SECOND, Span, Time};

/// An incident that continues unchanged is written to the database at most this often.
const REFRESH: Millis = 10 * SECOND;

/// Faults that join a notified incident are gathered for this long, and then sent as one update.
const GATHERING: Millis = 2 * MINUTE;

pub enum Change {
    Open { alert: Alert, span: Span },
    Update { id: i64, alert: Alert, last_seen: Time },
    Resolve { id: i64 },
}

pub struct IncidentPlanner<'a> {
    pub now: Time,
    /// The server has only just started, and agents' backlogs may yet show that a fault went on.
    pub is_catching_up: bool,
    pub rules: &'a Rules,
    pub fabric: &'a Fabric,
    /// The links that have findings, by id.
    pub links: HashMap<String, &'a Link>,
    pub jobs: &'a RecentJobs,
    pub silences: &'a Silences,
}

impl IncidentPlanner<'_> {
    /// Lists resolutions first, since a new incident may have the same labels as one that ends.
    pub fn plan(&self, firing: &[Incident], mut findings: Vec<Finding>) -> Vec<Change> {
        for finding in &mut findings {
            self.jobs.attach(finding, self.now);
            finding.is_silenced = self.silences.covered(&finding.scope, finding.last_seen.min(self.now));
        }
        let mut alerts: Vec<Alert> = firing.iter().map(|incident| self.with_current_ids(&incident.alert)).collect();
        alerts.iter_mut().for_each(|alert| release_unsilenced(alert, &mut findings, self.now));
        let down = self.blame_switches(&alerts, &mut findings);
        findings.sort_by(|a, b| (a.rule, a.stage, &a.subject).cmp(&(b.rule, b.stage, &b.subject)));
        let present: HashSet<String> = findings.iter().map(Finding::key).collect();
        let aged = firing.iter().zip(alerts).map(|(incident, alert)| (incident, self.aged(alert, &present)));
        let (over, held): (Vec<_>, Vec<_>) = aged.partition(|(_, alert)| alert.scope.signs.until.is_empty());
        let mut taken: HashSet<String> = held.iter().map(|(_, alert)| alert.fingerprint()).collect();
        let mut changes: Vec<Change> = over.iter().map(|(incident, _)| Change::Resolve { id: incident.id }).collect();
        changes
            .extend(grouping::group(held, &findings).iter().filter_map(|group| self.change(group, &down, &mut taken)));
        changes
    }

    /// An import that reveals a cable's far end gives it a new id, and its incident goes on under that.
    fn with_current_ids(&self, stored: &Alert) -> Alert {
        let mut alert = stored.clone();
        for old in stored.scope.links.keys().filter(|id| !self.links.contains_key(*id)) {
            let had_it = |link: &&&Link| link.ids().any(|id| old.parse() == Ok(id));
            let Some(link) = self.links.values().find(had_it) else { continue };
            let (scope, new) = (&mut alert.scope, link.id.to_string());
            for rule in Rule::ALL {
                let until = scope.signs.until.remove(&rule.key(old));
                scope.signs.until.extend(until.map(|until| (rule.key(&new), until)));
            }
            scope.links.remove(old);
            scope.links.insert(new, link.name());
        }
        alert
    }

    /// Marks the new findings that a failed switch explains. Returns all the links that are down.
    fn blame_switches(&self, alerts: &[Alert], findings: &mut [Finding]) -> HashSet<LinkId> {
        let link_of =
            |finding: &Finding| self.links.get(&finding.subject).copied().filter(|_| finding.rule == Rule::LinkDown);
        let held: HashSet<&String> = alerts.iter().flat_map(|alert| alert.scope.signs.until.keys()).collect();
        let is_new = |finding: &&Finding| finding.stage != Stage::KeepOpen && !held.contains(&finding.key());
        // A link that has come back still counts if it is new, since a switch can restart between two rounds.
        let down = findings.iter().filter(|finding| finding.last_seen >= self.now || is_new(finding));
        let down = down.filter_map(link_of).map(|link| link.id).collect();
        let blamed = blame_switches(self.fabric, &down, findings.iter().filter(is_new).filter_map(link_of).collect());
        for finding in findings {
            if let Some(switch) = link_of(finding).and_then(|link| blamed.get(&link.id)) {
                finding.blame = Some(Blame::Switch((*switch).into()));
            }
        }
        down
    }

    /// The incident's alert, without the findings whose quiet time is over.
    fn aged(&self, mut alert: Alert, present: &HashSet<String>) -> Alert {
        alert.scope.signs.until.retain(|key, until| *until >= self.now || self.is_catching_up || present.contains(key));
        alert
    }

    fn change(&self, group: &Group, down: &HashSet<LinkId>, taken: &mut HashSet<String>) -> Option<Change> {
        let leaders: Vec<&Finding> = group.leaders().collect();
        let switch = self.failed_switch(group, down);
        let alert = self.updated(group, &leaders, switch.as_ref());
        let last_seen = group.findings.iter().map(|finding| finding.last_seen).max();
        let Some(stored) = group.stored else {
            let alert = self.labelled(alert, group, &leaders, switch.as_ref(), taken)?;
            return Some(Change::Open { alert, span: Span::new(group.started, last_seen?) });
        };
        let last_seen = last_seen.map_or(stored.last_seen, |time| time.max(stored.last_seen));
        let is_due = last_seen - stored.last_seen >= REFRESH || differs(&stored.alert, &alert);
        is_due.then_some(Change::Update { id: stored.id, alert, last_seen })
    }

    fn failed_switch(&self, group: &Group, down: &HashSet<LinkId>) -> Option<FailedSwitch> {
        let down_events = group.findings.iter().filter(|finding| finding.rule == Rule::LinkDown);
        let links_down: Vec<&Link> =
            down_events.filter_map(|finding| self.links.get(&finding.subject).copied()).collect();
        match &group.signs().failed_switch {
            Some(name) => FailedSwitch::named(self.fabric, name, &links_down, down),
            None => FailedSwitch::of(self.fabric, &links_down),
        }
    }

    fn severity(&self, group: &Group) -> Option<Severity> {
        let confirmed = group.findings.iter().filter(|finding| finding.stage == Stage::Confirmed);
        let most = |finding: &Finding| if finding.is_doubtful { Severity::Warning } else { Severity::Critical };
        confirmed.map(|finding| self.rules.policy(finding.rule).severity.min(most(finding))).max()
    }

    fn updated(&self, group: &Group, leaders: &[&Finding], switch: Option<&FailedSwitch>) -> Alert {
        let mut alert = group.alert.clone();
        let is_worse = group.stored.is_some() && self.severity(group) > alert.severity();
        let scope = &mut alert.scope;
        scope.signs.escalated = if is_worse { self.severity(group) } else { scope.signs.escalated };
        let quiet_at = |finding: &&Finding| (finding.key(), finding.last_seen + self.rules.policy(finding.rule).quiet);
        scope.signs.until.extend(group.findings.iter().map(quiet_at));
        let mut cut_off = switch.map(|switch| switch.cut_off.clone()).unwrap_or_default();
        cut_off.retain(|host| scope.signs.is_silenced || !self.silences.covers_host(host, self.now));
        // Only hosts that are still at fault are excluded. An incident whose findings are over keeps its last list.
        if !group.findings.is_empty() {
            scope.exclude =
                group.findings.iter().flat_map(|finding| &finding.scope.exclude).chain(&cut_off).cloned().collect();
        }
        let has_lost_hosts = !cut_off.is_subset(&scope.hosts);
        if has_lost_hosts {
            let mut behind = Finding::new(Rule::LinkDown, "", leaders[0].onset, String::new());
            behind.scope.hosts = cut_off;
            self.jobs.attach(&mut behind, self.now);
            scope.jobs.extend(behind.scope.jobs);
            scope.hosts.extend(behind.scope.hosts);
        }
        if let Some(stored) = group.stored {
            let signs = &mut scope.signs;
            let is_switch_news = signs.failed_switch != stored.alert.scope.signs.failed_switch
                && stored.alert.label("switch").is_empty();
            signs.update_due = signs.update_due.or((group.has_grown || has_lost_hosts).then_some(self.now + GATHERING));
            if is_worse
                || is_switch_news
                || signs.update_due.is_some_and(|due| due <= self.now && !group.findings.is_empty())
            {
                (signs.updates, signs.update_due) = (signs.updates + 1, None);
            }
        }
        // As findings expire, keep the summary that describes the incident at its worst.
        let weight = |(rule, count): (Rule, usize)| (std::cmp::Reverse(rule), count);
        let present = leaders.first().map(|first| (first.rule, leaders.len()));
        let has_recovered = scope.signs.failed_switch.is_some() && switch.is_none() && group.stored.is_some();
        if let Some((rule, _)) =
            present.filter(|_| !has_recovered && present.map(weight) >= scope.signs.summed_up.map(weight))
        {
            scope.signs.summed_up = present;
            scope.verdict = leaders
                .iter()
                .filter_map(|finding| finding.scope.verdict)
                .chain(scope.verdict.filter(|_| rule == Rule::QpErrorBurst))
                .min();
            alert.annotations.insert("summary".into(), wording::summary(rule, leaders, switch));
            alert.annotations.insert("description".into(), wording::description(&group.findings));
        }
        // Whoever was told that a node killed a job must hear if it was the fabric after all, and the reverse.
        let told = group.stored.and_then(|stored| stored.alert.scope.verdict);
        let is_corrected = told.zip(scope.verdict).is_some_and(|(told, verdict)| told != verdict);
        if is_corrected && scope.signs.leading_rule() == Some(Rule::JobFailed) {
            scope.signs.updates += 1;
        }
        // A job is diagnosed after its burst is over.
        if scope.signs.leading_rule() == Some(Rule::QpErrorBurst) {
            scope.verdict = self.jobs.verdict_of(scope).or(scope.verdict);
        }
        alert
    }

    fn labelled(
        &self,
        mut alert: Alert,
        group: &Group,
        leaders: &[&Finding],
        switch: Option<&FailedSwitch>,
        taken: &mut HashSet<String>,
    ) -> Option<Alert> {
        let first = leaders.first()?;
        let subject = wording::subject_labels(leaders, switch.filter(|_| !group.is_mass_event()));
        alert.labels = subject.unwrap_or_else(|| [wording::since_label(group.started)].into());
        alert.labels.insert("alertname".into(), first.rule.name());
        alert.labels.insert("severity".into(), self.severity(group)?.as_str().into());
        alert.labels.extend(first.simulated.then(|| ("simulated".into(), "true".into())));
        // An older incident of the same switch or host may still be open for another reason.
        if !taken.insert(alert.fingerprint()) {
            alert.labels.extend([wording::since_label(self.now)]);
        }
        Some(alert)
    }
}

/// Releases the faults of a silenced incident that have outlasted their silence. If they are only a part of it, they open
/// an incident that names them alone.
fn release_unsilenced(alert: &mut Alert, findings: &mut [Finding], now: Time) {
    let Scope { signs, hosts, links, .. } = &mut alert.scope;
    if !signs.is_silenced {
        return;
    }
    let is_released = |it: &&mut Finding| !it.is_silenced && signs.until.contains_key(&it.key());
    let released: Vec<&mut Finding> = findings.iter_mut().filter(is_released).collect();
    let has_all = hosts.iter().all(|host| released.iter().any(|it| it.scope.hosts.contains(host)))
        && links.keys().all(|id| released.iter().any(|it| it.scope.links.contains_key(id)));
    if has_all && released.len() == signs.until.len() {
        signs.is_silenced = false;
        return;
    }
    for finding in released {
        signs.until.remove(&finding.key());
        (finding.stage, finding.onset) = (Stage::Confirmed, Span::at(now));
    }
}

/// Whether two alerts differ in more than the times of their findings.
fn differs(stored: &Alert, now: &Alert) -> bool {
    let timeless = |alert: &Alert| {
        let mut alert = alert.clone();
        alert.scope.signs.until.values_mut().for_each(|until| *until = Time::default());
        alert.scope.signs.onsets.remove(&Rule::LinkDamaged);
        alert
    };
    timeless(stored) != timeless(now)
}
