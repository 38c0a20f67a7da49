//! An incident: one fault, from its first sign until it has been quiet for a time.

use super::Silences;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::finding::{FindingHistory, Severity};
use crate::model::{Hostlist, MINUTE, Millis, Span, Time, Verdict};

/// An incident's page shows this much time before and after it.
const MARGIN: Millis = 15 * MINUTE;
/// Receivers cut long texts, or refuse them.
const MOST_JOBS_NAMED: usize = 50;

/// As in Alertmanager, the labels are its identity and whatever changes is an annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    /// Always includes `alertname` and `severity`.
    pub labels: BTreeMap<String, String>,
    /// Always includes `summary`.
    pub annotations: BTreeMap<String, String>,
    #[serde(default)]
    pub scope: Scope,
}

/// What an incident touches, as far as is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Where the fault shows. A silence must cover all of them, or else every switch of a fault with no host.
    pub hosts: BTreeSet<String>,
    /// Each link's id, with its name.
    pub links: BTreeMap<String, String>,
    /// The switches' names.
    pub switches: BTreeSet<String>,
    pub jobs: BTreeSet<AffectedJob>,
    /// Hosts to keep jobs off. Logs alone never put a host here.
    pub exclude: BTreeSet<String>,
    pub verdict: Option<Verdict>,
    pub signs: FindingHistory,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct AffectedJob {
    pub id: String,
    pub cluster: String,
    /// Absent if only its id is known.
    pub attempt: Option<u32>,
    /// When that attempt began. This identifies it, since its number rises if an earlier attempt is reported late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<Time>,
    /// An array task's other name, such as `88123_4`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub array_task: Option<String>,
}

impl AffectedJob {
    /// Whether two jobs of one id are the same attempt.
    pub(super) fn is_same_attempt(&self, other: &AffectedJob) -> bool {
        self.cluster == other.cluster
            && self.started.zip(other.started).map_or(self.attempt == other.attempt, |(a, b)| a == b)
    }

    /// What its owner calls it.
    pub fn label(&self) -> &str {
        self.array_task.as_deref().unwrap_or(&self.id)
    }

    /// The labels that name it in an alert.
    pub fn alert_labels(&self) -> Vec<(&'static str, String)> {
        let task = self.array_task.clone().map(|task| ("array_task", task));
        [("job_id", self.id.clone())].into_iter().chain(task).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Incident {
    pub id: i64,
    pub alert: Alert,
    pub started: Time,
    pub last_seen: Time,
    pub ended: Option<Time>,
    pub acknowledged: Option<Acknowledgement>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Acknowledgement {
    pub time: Time,
    pub note: String,
}

impl Acknowledgement {
    /// Adds a later note to this one. The first time stays, and so does every note.
    pub fn and(mut self, note: &str) -> Acknowledgement {
        if !note.trim().is_empty() && !self.note.ends_with(note.trim()) {
            self.note = format!("{}\n{}", self.note, note.trim()).trim().to_owned();
        }
        self
    }
}

impl Alert {
    pub fn fingerprint(&self) -> String {
        let mut hash = hex::encode(Sha256::digest(serde_json::json!(self.labels).to_string()));
        hash.truncate(16);
        hash
    }

    /// The label's value, or an empty string if there is no such label.
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }

    /// The `severity` label, or the higher severity that the incident has since escalated to.
    pub fn severity(&self) -> Option<Severity> {
        let labelled = Severity::ALL.into_iter().find(|severity| severity.as_str() == self.label("severity"));
        self.scope.signs.escalated.or(labelled)
    }

    /// The severity that every view shows. The label stays as first sent, since it is part of the alert's identity.
    pub fn severity_name(&self) -> &'static str {
        self.severity().map_or("", Severity::as_str)
    }

    pub fn is_simulated(&self) -> bool {
        self.label("simulated") == "true"
    }

    pub fn summary(&self) -> &str {
        self.annotations.get("summary").map_or("", String::as_str)
    }
}

impl Scope {
    /// The hosts to exclude, as a hostlist. Leaves out names with characters that a shell or Slurm would interpret.
    pub fn exclude_list(&self) -> Option<String> {
        let is_plain = |host: &&String| {
            host.starts_with(|c: char| c.is_ascii_alphanumeric())
                && host.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
        };
        Some(Hostlist::fold(self.exclude.iter().filter(is_plain))).filter(|list| !list.is_empty())
    }
}

impl Incident {
    /// Whether the incident is not to be sent: it is silenced now, or its fault ended within a silence.
    pub fn is_silenced(&self, silences: &Silences, now: Time) -> bool {
        let scope = &self.alert.scope;
        scope.signs.is_silenced || silences.covered(scope, now) || silences.covered(scope, self.last_seen)
    }

    /// The time range that the incident's page shows.
    pub fn span(&self) -> Span {
        Span::new(self.started, self.last_seen.max(self.started)).widened(MARGIN, MARGIN)
    }

    pub fn url(&self, external_url: &str) -> String {
        let span = self.span();
        let [from, to] = [span.from, span.to].map(|time| time.timestamp().strftime("%FT%TZ").to_string());
        format!("{external_url}/incidents/{}?from={from}&to={to}", self.id)
    }

    /// The alert's annotations, plus its scope as text.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        let scope = &self.alert.scope;
        let mut jobs: Vec<String> = scope.jobs.iter().take(MOST_JOBS_NAMED).map(|job| job.label().into()).collect();
        if scope.jobs.len() > jobs.len() {
            jobs.push(format!("and {} more", scope.jobs.len() - jobs.len()));
        }
        let of_scope = [
            ("verdict", scope.verdict.map_or("", Verdict::as_str).into()),
            ("escalated", scope.signs.escalated.map_or("", Severity::as_str).into()),
            ("hosts", Hostlist::fold(&scope.hosts)),
            ("jobs", jobs.join(", ")),
            (
                "exclude",
                scope
                    .exclude_list()
                    .filter(|_| self.ended.is_none())
                    .map(|list| format!("--exclude={list}"))
                    .unwrap_or_default(),
            ),
        ];
        let known = of_scope.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key.into(), text));
        self.alert.annotations.clone().into_iter().chain(known).collect()
    }
}
