//! Decides which incident each finding belongs to.

use super::finding::FindingHistory;
use crate::model::CLOCK_SLACK;
use std::collections::HashMap;
use std::collections::btree_map::Entry;

use super::finding::{Blame, Finding, Stage};
use super::rules::Kind;
use super::{Alert, Incident, Rule};
use crate::model::{MINUTE, Millis, SECOND, Span, Time};

/// A connection fails up to about 30 s after its fault, and is counted an interval later.
const LAG: Millis = MINUTE;
/// When an adapter fails, its links go down within this time.
const RESETTING: Millis = 30 * SECOND;
/// Beyond this many incidents of one rule within [`MASS_EVENT_WINDOW`], new ones are merged into one mass event.
const MOST_AT_ONCE: usize = 5;
const MASS_EVENT_WINDOW: Millis = MINUTE;
/// The most jobs in an incident's scope, which is stored and sent whole.
const MOST_JOBS: usize = 1000;
/// The label that identifies an incident by its start time, when it has no single subject.
pub const SINCE: &str = "since";

/// An incident, open or about to be, with its present findings in the order of their rules.
pub struct Group<'a> {
    pub stored: Option<&'a Incident>,
    pub alert: Alert,
    pub started: Time,
    pub findings: Vec<&'a Finding>,
    /// It has gained a link, host or sweeper since it was stored.
    pub has_grown: bool,
    simulated: bool,
}

/// Assigns `findings`, sorted by rule, to incidents. Each of `firing` comes with its alert, less its expired findings.
pub fn group<'a>(firing: Vec<(&'a Incident, Alert)>, findings: &'a [Finding]) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = firing.into_iter().map(Group::of_stored).collect();
    let signed =
        groups.iter().enumerate().flat_map(|(at, it)| it.alert.scope.signs.until.keys().map(move |key| (key, at)));
    let homes: HashMap<String, usize> = signed.map(|(key, at)| (key.clone(), at)).collect();
    for finding in findings {
        let home = homes.get(&finding.key()).copied();
        if home.is_none() && finding.stage == Stage::KeepOpen {
            continue;
        }
        let first = |fits: &dyn Fn(&Group) -> bool| {
            let fitting = groups.iter().enumerate().filter(|(_, it)| it.may_hold(finding) && fits(it));
            fitting.min_by_key(|(_, group)| group.leading_rule()).map(|(at, _)| at)
        };
        let home = home.or_else(|| first(&|group| group.explains(finding)));
        match home.or_else(|| {
            first(&|group| group.is_mass_event() && finding.failed_switch().is_none() && group.is_contemporary(finding))
        }) {
            // A link down that may still prove to be a host restart must not escalate an open incident.
            Some(at) if finding.stage == Stage::Waiting && groups[at].is_open_without(finding.rule) => {}

            Some(at) => groups[at].add(finding),
            None => open(&mut groups, finding),
        }
    }
    groups.retain(|group| group.stored.is_some() || group.leaders().any(|it| it.stage == Stage::Confirmed));
    groups.iter_mut().for_each(|group| group.findings.sort_by_key(|finding| finding.rule));
    groups
}

fn open<'a>(groups: &mut Vec<Group<'a>>, finding: &'a Finding) {
    // A failed switch is named in a notification of its own, however much else is wrong.
    let is_like = |group: &Group| {
        group.may_hold(finding) && group.is_contemporary(finding) && group.signs().failed_switch.is_none()
    };
    let is_mass_event =
        finding.failed_switch().is_none() && groups.iter().filter(|group| is_like(group)).count() >= MOST_AT_ONCE;
    let (started, simulated, mut alert) = (finding.onset.from, finding.simulated, Alert::default());
    alert.scope.signs = FindingHistory { is_mass_event, is_silenced: finding.is_silenced, ..FindingHistory::default() };
    let mut new = Group { stored: None, alert, started, findings: Vec::new(), has_grown: false, simulated };
    let pending = groups.extract_if(.., |group| is_mass_event && group.stored.is_none() && is_like(group));
    pending.flat_map(|group| group.findings).chain([finding]).for_each(|finding| new.add(finding));
    groups.push(new);
}

impl<'a> Group<'a> {
    fn of_stored((stored, alert): (&'a Incident, Alert)) -> Group<'a> {
        let simulated = alert.is_simulated();
        Group {
            stored: Some(stored),
            alert,
            started: stored.started,
            findings: Vec::new(),
            has_grown: false,
            simulated,
        }
    }

    pub fn signs(&self) -> &FindingHistory {
        &self.alert.scope.signs
    }

    pub fn is_mass_event(&self) -> bool {
        self.signs().is_mass_event
    }

    /// Simulated findings are never grouped with real ones, nor silenced findings with others.
    fn may_hold(&self, finding: &Finding) -> bool {
        self.simulated == finding.simulated && self.signs().is_silenced == finding.is_silenced
    }

    pub fn leading_rule(&self) -> Option<Rule> {
        self.alert.scope.signs.leading_rule()
    }

    /// The findings of the earliest rule in the group.
    pub fn leaders(&self) -> impl Iterator<Item = &'a Finding> + Clone + use<'a, '_> {
        let rule = self.findings.iter().map(|finding| finding.rule).min();
        self.findings.iter().copied().filter(move |finding| Some(finding.rule) == rule)
    }

    fn add(&mut self, finding: &'a Finding) {
        let leading = self.leading_rule().unwrap_or(finding.rule);
        let (scope, found) = (&mut self.alert.scope, &finding.scope);
        let onset = scope.signs.onsets.entry(finding.rule).or_insert(finding.onset);
        if finding.rule.is_cause() && finding.onset.from > onset.to {
            *onset = finding.onset;
        }
        if let Entry::Vacant(new) = scope.signs.until.entry(finding.key()) {
            new.insert(finding.last_seen);
            scope.signs.failed_switch = scope.signs.failed_switch.take().or(finding.failed_switch().map(String::from));
            let is_new_place =
                !found.hosts.is_subset(&scope.hosts) || found.links.keys().any(|id| !scope.links.contains_key(id));
            self.has_grown |= self.stored.is_some()
                && is_new_place
                && (finding.rule.is_cause() || finding.rule == leading && !leading.is_of_a_job());
        }
        // Hosts whose jobs only suffer from a fault are not its location, so keep them out of the scope.
        if !finding.rule.is_of_a_job() || leading.is_of_a_job() {
            scope.hosts.extend(found.hosts.iter().cloned());
            scope.links.extend(found.links.clone());
            scope.switches.extend(found.switches.iter().cloned());
        }

        for job in &found.jobs {
            let mut same_id = scope.jobs.iter().filter(|held| held.id == job.id);
            let is_named = same_id.any(|held| job.attempt.is_none() || held.is_same_attempt(job));
            if !is_named && scope.jobs.len() < MOST_JOBS {
                scope.jobs.retain(|held| held.attempt.is_some() || held.id != job.id);
                scope.jobs.insert(job.clone());
            }
        }
        if self.stored.is_none() && finding.rule <= leading {
            self.started = self.started.min(finding.onset.from);
        }
        self.findings.push(finding);
    }

    fn is_open_without(&self, rule: Rule) -> bool {
        self.stored.is_some() && !self.alert.scope.signs.onsets.contains_key(&rule)
    }

    fn is_contemporary(&self, finding: &Finding) -> bool {
        self.leading_rule() == Some(finding.rule) && (finding.onset.from - self.started).abs() <= MASS_EVENT_WINDOW
    }

    fn explains(&self, finding: &Finding) -> bool {
        let (scope, found, onset) = (&self.alert.scope, &finding.scope, finding.onset);
        let shares_host = || !scope.hosts.is_disjoint(&found.hosts);
        let went_down_in = |span| self.began_in(&[Rule::LinkDown, Rule::LinkFlapping], span);
        let broke_in = |span| went_down_in(span) || self.began_in(&[Rule::AdapterFatal], span);
        match finding.rule {
            Rule::AdapterFatal => broke_in(onset.widened(RESETTING, RESETTING)) && shares_host(),
            Rule::LinkDown | Rule::LinkFlapping | Rule::LinkDamaged => {
                // With no topology, assume that links which go down together share a switch. A link to a failed switch says
                // nothing of the switch at its other end.
                let failed = scope.signs.failed_switch.as_deref();
                let shares_switch = || match (failed, finding.failed_switch()) {
                    (Some(held), Some(its)) => held == its,
                    (Some(held), None) => found.switches.contains(held),
                    (None, Some(its)) => scope.switches.contains(its) && !self.is_mass_event(),
                    (None, None) => {
                        !scope.switches.is_disjoint(&found.switches)
                            || scope.switches.is_empty() && found.switches.is_empty()
                    }
                };
                let together = onset.widened(CLOCK_SLACK, CLOCK_SLACK);
                self.has_cable(finding)
                    || failed.is_some() && failed == finding.failed_switch()
                    || finding.rule != Rule::LinkDamaged && went_down_in(together) && (shares_switch() || shares_host())
                    || self.began_in(&[Rule::AdapterFatal], onset.widened(RESETTING, RESETTING)) && shares_host()
            }
            // Pauses spread from one port to all that send to it.
            Rule::PauseStorm => {
                self.began_in(&[Rule::PauseStorm], onset.widened(LAG, LAG))
                    || broke_in(onset.widened(LAG, LAG)) && shares_host()
            }
            // Traffic that a storm or a lost link displaces overflows other ports.
            Rule::LosslessDrops => {
                let around = onset.widened(LAG, LAG);
                self.began_in(&[Rule::PauseStorm, Rule::LosslessDrops], around)
                    || went_down_in(around) && !scope.switches.is_disjoint(&found.switches)
            }
            Rule::AgentsSilent => self.is_contemporary(finding) || broke_in(onset.widened(LAG, LAG)) && shares_host(),
            Rule::SweepFailing => {
                let around = onset.widened(LAG, LAG);
                let is_outage = self.began_in(&[Rule::AgentsSilent], around);
                is_outage && self.stored.is_some() && scope.hosts.len() > 1
                    || (is_outage || broke_in(around)) && shares_host()
            }
            other => other.is_of_a_job() && self.explains_job(finding),
        }
    }

    fn began_in(&self, rules: &[Rule], span: Span) -> bool {
        rules.iter().filter_map(|rule| self.alert.scope.signs.onsets.get(rule)).any(|onset| onset.overlaps(span))
    }

    fn has_cable(&self, finding: &Finding) -> bool {
        let has = |rule: &Rule| self.alert.scope.signs.until.contains_key(&rule.key(&finding.subject));
        self.alert.scope.links.contains_key(&finding.subject)
            && [Rule::LinkFlapping, Rule::LinkDown, Rule::LinkDamaged].iter().any(has)
    }

    fn explains_job(&self, finding: &Finding) -> bool {
        let (scope, found) = (&self.alert.scope, &finding.scope);
        let Some(leading) = self.leading_rule().filter(|rule| rule.descriptor().kind != Kind::Standalone) else {
            return false;
        };
        let shares_job = || found.jobs.iter().any(|job| scope.jobs.iter().any(|held| held.id == job.id));
        let is_blamed = match &finding.blame {
            Some(Blame::Link(id)) => scope.links.contains_key(id),
            Some(Blame::Switch(name)) => scope.switches.contains(name) && scope.links.len() != 1,
            Some(Blame::Host(name)) => {
                (scope.exclude.contains(name) || self.findings.iter().any(|it| it.scope.exclude.contains(name)))
                    && scope.links.is_empty()
            }
            None => false,
        };
        let causes = Vec::from_iter(Rule::ALL.iter().copied().filter(|rule| rule.is_cause()));
        let follows_cause = || {
            let could_be_hardware = found.verdict.is_none_or(|it| !super::affected::is_the_jobs_own(it));
            could_be_hardware
                && self.began_in(&causes, finding.onset.widened(LAG, CLOCK_SLACK))
                && (shares_job() || !scope.hosts.is_disjoint(&found.hosts))
        };
        // Once an incident has one finding about a job, that job's other findings join it too.
        let has_job_trouble = || {
            let is_held = |rule: &Rule| {
                scope.signs.until.range(rule.key("")..).next().is_some_and(|it| it.0.starts_with(&rule.key("")))
            };
            leading.is_of_a_job() || Rule::ALL.iter().filter(|rule| rule.is_of_a_job()).any(is_held)
        };
        is_blamed || follows_cause() || shares_job() && has_job_trouble()
    }
}
