//! What one rule finds wrong with one link, host or job. An incident is made of these.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Rule, Scope};
use crate::model::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    pub const ALL: [Severity; 3] = [Severity::Info, Severity::Warning, Severity::Critical];

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The finding may open an incident.
    Confirmed,
    /// The finding may still prove harmless. It can join an incident with the same onset, and findings that it
    /// explains wait too.
    Waiting,
    /// The finding is too old or too uncertain to open an incident. It only keeps its existing incident open.
    KeepOpen,
}

/// A diagnosis's first suspect, or the failed switch that took a link down.
#[derive(Clone, Debug)]
pub enum Blame {
    /// The link's id.
    Link(String),
    Switch(String),
    Host(String),
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    /// A link's id, a host's name and so on.
    pub subject: String,
    pub stage: Stage,
    /// When the fault began or last recurred, as precisely as is known.
    pub onset: Span,
    pub last_seen: Time,
    /// When the rules first learnt of it, if that can be long after `last_seen`. It counts as new from then on.
    pub noticed: Option<Time>,
    /// The incident's labels, if this is its only finding of the leading rule.
    pub labels: Vec<(&'static str, String)>,
    pub summary: String,
    /// The description, in whole sentences.
    pub detail: String,
    pub scope: Scope,
    pub blame: Option<Blame>,
    pub simulated: bool,
    /// A silence covered the finding when it was last seen.
    pub is_silenced: bool,
    /// A harmless cause is likely, so the finding is at most a warning.
    pub is_doubtful: bool,
}

impl Finding {
    pub fn new(rule: Rule, subject: &str, onset: Span, summary: String) -> Finding {
        Finding {
            rule,
            subject: subject.into(),
            stage: Stage::Confirmed,
            onset,
            last_seen: onset.to,
            noticed: None,
            labels: Vec::new(),
            summary,
            detail: String::new(),
            scope: Scope::default(),
            blame: None,
            simulated: false,
            is_silenced: false,
            is_doubtful: false,
        }
    }

    pub fn on_host(mut self, host: &str) -> Finding {
        self.labels.push(("host", host.into()));
        self.scope.hosts.insert(host.into());
        self
    }

    /// The failed switch that took this link down.
    pub fn failed_switch(&self) -> Option<&str> {
        match &self.blame {
            Some(Blame::Switch(name)) if self.rule.is_cause() => Some(name),
            _ => None,
        }
    }

    pub fn key(&self) -> String {
        self.rule.key(&self.subject)
    }
}

/// What an incident stores about its findings, so that a restarted server can match them to it again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FindingHistory {
    /// Each finding's key, with the end of its quiet time.
    pub until: BTreeMap<String, Time>,
    /// Each rule that has had a finding, with its latest onset.
    pub onsets: BTreeMap<Rule, Span>,
    /// The rule that the summary is of, and the number of findings behind it.
    pub summed_up: Option<(Rule, usize)>,
    /// The raised severity, if a later finding was more severe than the incident's label.
    pub escalated: Option<Severity>,
    /// The findings have only their rule and their start time in common.
    pub is_mass_event: bool,
    /// The findings are all silenced, so the incident is recorded and never sent.
    pub is_silenced: bool,
    /// The switch that lost all its links to other switches.
    pub failed_switch: Option<String>,
    /// How often the incident has become worse or wider, so that its receivers must hear of it again.
    pub updates: u32,
    /// When the next update is due, if more faults have joined since the last.
    pub update_due: Option<Time>,
}

impl FindingHistory {
    pub fn leading_rule(&self) -> Option<Rule> {
        self.onsets.keys().next().copied()
    }
}
