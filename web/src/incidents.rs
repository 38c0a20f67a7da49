//! The list of incidents and silences, and one incident.

use askama::Template;
use fabricwatch_core::alerts::{Rule, Severity};
use fabricwatch_core::model::{Span, Time, Verdict, describe_duration};

use crate::{Frame, Heatmap, JobRow, Paging, Range, words};

#[derive(Clone, Debug, Default)]
pub struct IncidentRow {
    pub id: i64,
    /// The name of the incident's rule.
    pub name: String,
    pub severity: Option<Severity>,
    pub summary: String,
    pub verdict: Option<Verdict>,
    /// How many jobs the incident affects.
    pub jobs: usize,
    pub started: Time,
    pub ended: Option<Time>,
    /// When the incident was acknowledged, and with what note.
    pub acknowledged: Option<(Time, String)>,
    pub silenced: bool,
    pub simulated: bool,
}

impl IncidentRow {
    pub(crate) fn tone(&self) -> &'static str {
        match (self.ended, self.severity) {
            (Some(_), _) => "none",
            (None, Some(Severity::Critical)) => "firing",
            (None, _) => "degraded",
        }
    }

    pub(crate) fn severity_name(&self) -> &'static str {
        self.severity.map_or("", Severity::as_str)
    }

    pub(crate) fn state(&self) -> &'static str {
        match self {
            IncidentRow { ended: Some(_), .. } => "Resolved",
            IncidentRow { silenced: true, .. } => "Silenced",
            IncidentRow { acknowledged: Some(_), .. } => "Acknowledged",
            _ => "Firing",
        }
    }

    /// `LinkDown` as `Link down`.
    pub(crate) fn title(&self) -> String {
        if self.name == Rule::QpErrorBurst.name() {
            return "QP error burst".into();
        }
        let mut title = String::new();
        for (at, letter) in self.name.char_indices() {
            if at > 0 && letter.is_ascii_uppercase() {
                title.push(' ');
            }
            title.push(if at > 0 { letter.to_ascii_lowercase() } else { letter });
        }
        title
    }

    pub(crate) fn length(&self, frame: &Frame) -> String {
        describe_duration((self.ended.unwrap_or(frame.now) - self.started).max(0))
    }
}

pub struct SilenceRow {
    pub id: i64,
    pub hosts: String,
    pub switches: Vec<String>,
    pub note: String,
    pub span: Span,
}

#[derive(Template)]
#[template(path = "incidents/list.html")]
pub struct IncidentsPage {
    pub frame: Frame,
    pub range: Range,
    pub incidents: Vec<IncidentRow>,
    pub paging: Paging,
    pub silences: Vec<SilenceRow>,
}

#[derive(Template)]
#[template(path = "incidents/one.html")]
pub struct IncidentPage {
    pub frame: Frame,
    pub range: Range,
    pub incident: IncidentRow,
    pub description: Option<String>,
    pub last_seen: Time,
    /// A hostlist.
    pub hosts: String,
    pub switches: Vec<String>,
    /// A hostlist that is safe in quotes in a shell.
    pub exclude: Option<String>,
    /// The fence takes orders.
    pub can_drain: bool,
    /// The command that takes its one link between switches out of service.
    pub disable_port: Option<String>,
    pub jobs: Vec<JobRow>,
    /// The worst of the incident's links.
    pub heatmap: Heatmap,
    pub links: usize,
}

impl IncidentPage {
    fn commands(&self) -> Vec<(&'static str, String)> {
        let disable =
            |command: &String| ("Make traffic avoid this link. The same with enable brings it back.", command.clone());
        let Some(hosts) = &self.exclude else { return self.disable_port.iter().map(disable).collect() };
        let reason = format!("fabricwatch incident {}", self.incident.id);
        vec![
            ("Keep one job off these hosts, with sbatch or srun.", format!("--exclude='{hosts}'")),
            (
                "Keep all new jobs off them.",
                format!("scontrol update NodeName='{hosts}' State=DRAIN Reason='{reason}'"),
            ),
        ]
    }

    /// The switch to offer for a silence. Empty if the incident has hosts, since those are offered instead.
    fn switch_to_silence(&self) -> &str {
        self.switches.first().filter(|_| self.hosts.is_empty()).map_or("", String::as_str)
    }
}
