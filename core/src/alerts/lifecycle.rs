//! An incident opens with a finding, holds while any lasts, and resolves once each has been quiet for its time.

use std::collections::{HashMap, HashSet};

use super::affected::{FailedSwitch, RecentJobs};
use super::finding::{Finding, Severity, Stage};
use super::grouping::{self, Group};
use super::rules::Rules;
use super::{Alert, Incident, Rule, wording};
use crate::links::{Fabric, Link};
use crate::model::{Millis, SECOND, Span, Time};

/// An incident that continues unchanged is written to the database at most this often.
const REFRESH: Millis = 10 * SECOND;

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
}

impl IncidentPlanner<'_> {
    /// Lists resolutions first, since a new incident may have the same labels as one that ends.
    pub fn plan(&self, firing: &[Incident], mut findings: Vec<Finding>) -> Vec<Change> {
        findings.iter_mut().for_each(|finding| self.jobs.attach(finding, self.now));
        findings.sort_by(|a, b| (a.rule, a.stage, &a.subject).cmp(&(b.rule, b.stage, &b.subject)));
        let present: HashSet<String> = findings.iter().map(Finding::key).collect();
        let aged = firing.iter().map(|incident| (incident, self.aged(incident, &present)));
        let (over, held): (Vec<_>, Vec<_>) = aged.partition(|(_, alert)| alert.scope.signs.until.is_empty());
        let mut taken: HashSet<String> = held.iter().map(|(_, alert)| alert.fingerprint()).collect();
        let mut changes: Vec<Change> = over.iter().map(|(incident, _)| Change::Resolve { id: incident.id }).collect();
        changes.extend(grouping::group(held, &findings).iter().filter_map(|group| self.change(group, &mut taken)));
        changes
    }

    /// The incident's alert, without the findings whose quiet time is over.
    fn aged(&self, incident: &Incident, present: &HashSet<String>) -> Alert {
        let mut alert = incident.alert.clone();
        alert.scope.signs.until.retain(|key, until| *until >= self.now || self.is_catching_up || present.contains(key));
        alert
    }

    fn change(&self, group: &Group, taken: &mut HashSet<String>) -> Option<Change> {
        let leaders: Vec<&Finding> = group.leaders().collect();
        let switch = self.failed_switch(group);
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

    fn failed_switch(&self, group: &Group) -> Option<FailedSwitch> {
        let down_events = group.findings.iter().filter(|finding| finding.rule == Rule::LinkDown);
        let links_down: Vec<&Link> =
            down_events.filter_map(|finding| self.links.get(&finding.subject).copied()).collect();
        FailedSwitch::of(self.fabric, &links_down)
    }

    fn severity(&self, group: &Group) -> Option<Severity> {
        let ripe = group.findings.iter().filter(|finding| finding.stage == Stage::Confirmed);
        ripe.map(|finding| self.rules.policy(finding.rule).severity).max()
    }

    fn updated(&self, group: &Group, leaders: &[&Finding], switch: Option<&FailedSwitch>) -> Alert {
        let mut alert = group.alert.clone();
        let is_worse = group.stored.is_some() && self.severity(group) > alert.severity();
        let scope = &mut alert.scope;
        scope.signs.escalated = if is_worse { self.severity(group) } else { scope.signs.escalated };
        let quiet_at = |finding: &&Finding| (finding.key(), finding.last_seen + self.rules.policy(finding.rule).quiet);
        scope.signs.until.extend(group.findings.iter().map(quiet_at));
        if let Some(switch) = switch.filter(|switch| !switch.cut_off.is_subset(&scope.hosts)) {
            let onset = leaders[0].onset;
            let mut behind = Finding::new(Rule::LinkDown, &switch.name, onset, String::new());
            behind.scope.hosts.clone_from(&switch.cut_off);
            self.jobs.attach(&mut behind, self.now);
            scope.jobs.extend(behind.scope.jobs);
            scope.exclude.extend(switch.cut_off.iter().cloned());
            scope.hosts.extend(behind.scope.hosts);
        }
        // As findings expire, keep the summary that describes the incident at its worst.
        let weight = |(rule, count): (Rule, usize)| (std::cmp::Reverse(rule), count);
        let present = leaders.first().map(|first| (first.rule, leaders.len()));
        if let Some((rule, _)) = present.filter(|_| present.map(weight) >= scope.signs.summed_up.map(weight)) {
            scope.signs.summed_up = present;
            scope.verdict = leaders
                .iter()
                .filter_map(|finding| finding.scope.verdict)
                .chain(scope.verdict.filter(|_| rule == Rule::QpErrorBurst))
                .min();
            alert.annotations.insert("summary".into(), wording::summary(rule, leaders, switch));
            alert.annotations.insert("description".into(), wording::description(&group.findings));
        }
        // A job is diagnosed after its burst is over.
        if scope.signs.leading_rule() == Some(Rule::QpErrorBurst) {
            scope.verdict = self.jobs.verdict_of(&scope.jobs).or(scope.verdict);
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
        let subject = wording::subject_labels(leaders, switch.filter(|_| !group.is_mass_event));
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
