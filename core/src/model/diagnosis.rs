//! The answer to "why did this job fail?", with its reasons.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Activity;
use super::End;
use super::FailureRecord;
use super::Span;
use crate::logs::{CallSite, LogError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Fabric,
    Node,
    Configuration,
    Application,
    Inconclusive,
    NoFaultFound,
}

impl Verdict {
    pub const ALL: [Verdict; 6] = [
        Verdict::Fabric,
        Verdict::Node,
        Verdict::Configuration,
        Verdict::Application,
        Verdict::Inconclusive,
        Verdict::NoFaultFound,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Verdict::Fabric => "fabric",
            Verdict::Node => "node",
            Verdict::Configuration => "configuration",
            Verdict::Application => "application",
            Verdict::Inconclusive => "inconclusive",
            Verdict::NoFaultFound => "no_fault_found",
        }
    }

    pub fn who_acts(self) -> &'static str {
        match self {
            Verdict::Fabric => "the network admin",
            Verdict::Node => "the sysadmin",
            Verdict::Configuration => "the sysadmin or the user",
            Verdict::Application => "the user",
            Verdict::Inconclusive => "nobody yet",
            Verdict::NoFaultFound => "nobody",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

impl Confidence {
    pub fn as_str(self) -> &'static str {
        match self {
            Confidence::Low => "low",
            Confidence::Medium => "medium",
            Confidence::High => "high",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Suspect {
    Link { ends: Vec<End> },
    Switch { name: String },
    Host { name: String },
    Rank { name: String },
    Program { name: String },
    Setting { name: String },
}

impl fmt::Display for Suspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Suspect::Link { ends } => write!(f, "link {}", End::join(ends)),
            Suspect::Switch { name } => write!(f, "switch {name}"),
            Suspect::Host { name } => write!(f, "host {name}"),
            Suspect::Rank { name } => write!(f, "rank {name}"),
            Suspect::Program { name } => write!(f, "program {name}"),
            Suspect::Setting { name } => write!(f, "setting {name}"),
        }
    }
}

/// Where a piece of evidence comes from. Two kinds that agree confirm each other independently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    Log,
    Counters,
    Events,
    Processes,
    Settings,
    Topology,
    History,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stance {
    For,
    Against,
    /// Worth knowing, but it moves the verdict neither way.
    Context,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub kind: EvidenceKind,
    pub stance: Stance,
    pub text: String,
}

impl Evidence {
    pub fn supporting(kind: EvidenceKind, text: impl Into<String>) -> Evidence {
        Evidence { kind, stance: Stance::For, text: text.into() }
    }

    pub fn against(kind: EvidenceKind, text: impl Into<String>) -> Evidence {
        Evidence { kind, stance: Stance::Against, text: text.into() }
    }

    pub fn context(kind: EvidenceKind, text: impl Into<String>) -> Evidence {
        Evidence { kind, stance: Stance::Context, text: text.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NextStep {
    pub text: String,
    /// Safe to paste into a shell: whatever came from a log is quoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl NextStep {
    pub fn advice(text: impl Into<String>) -> NextStep {
        NextStep { text: text.into(), command: None }
    }

    pub fn run(text: impl Into<String>, command: impl Into<String>) -> NextStep {
        NextStep { text: text.into(), command: Some(command.into()) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ExaminedLink {
    pub id: String,
    pub ends: Vec<End>,
    /// That the failing traffic crossed it: 1 on a known route.
    pub chance: f64,
    pub state: ExaminedState,
}

/// What a link saw when the cause happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExaminedState {
    Down,
    Damaged,
    Clean,
    /// Nobody watched it throughout, or its counters could not count.
    Unobserved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    pub verdict: Verdict,
    pub confidence: Confidence,
    /// One or two sentences.
    pub summary: String,
    /// Most likely first.
    pub suspects: Vec<Suspect>,
    pub evidence: Vec<Evidence>,
    /// The tests of reach, time and mechanism for the cause. Absent where the log alone gives the verdict, or nothing does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chain: Option<Vec<super::ChainTest>>,
    /// Faults that were seen near the job, each with the test that it failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nearby: Vec<super::NearbyFault>,
    /// The cause was found by ruling out the others, and nothing saw it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_elimination: bool,
    /// What could not be seen.
    pub missing: Vec<String>,
    pub next_steps: Vec<NextStep>,
    /// The recognised errors, consequences too, in log order.
    pub errors: Vec<LogError>,
    /// Where in `errors` the failure begins.
    #[serde(default)]
    pub first_error: Option<usize>,
    /// Where the program was at the first error, if the log has a backtrace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_site: Option<CallSite>,
    /// Recognised errors past the limit on those kept.
    #[serde(default)]
    pub errors_omitted: u64,
    /// The links that the failing traffic may have crossed, the likeliest first, up to a limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links_examined: Vec<ExaminedLink>,
    /// The period that was searched for the cause, if something failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause_span: Option<Span>,
    /// For the diagnoses of other jobs.
    #[serde(skip)]
    pub imprint: Option<FailureRecord>,
    /// Absent once the job has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    /// Present where an admin has replaced the verdict and the summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overruled: Option<super::Overruled>,
    /// Some of its evidence is simulated.
    #[serde(default)]
    pub simulated: bool,
}

impl Diagnosis {
    /// Whether an agent, a sweep or the scheduler saw the cause. Logs do not count, since users write them, and
    /// neither does history, which may rest on logs alone.
    pub fn is_witnessed(&self) -> bool {
        use EvidenceKind::{Counters, Events, Processes, Settings};
        let is_seen =
            |it: &Evidence| it.stance == Stance::For && matches!(it.kind, Counters | Events | Processes | Settings);
        let is_faulty_suspect = |link: &ExaminedLink| {
            matches!(link.state, ExaminedState::Down | ExaminedState::Damaged)
                && matches!(self.suspects.first(), Some(Suspect::Link { ends }) if *ends == link.ends)
        };
        !self.by_elimination && (self.evidence.iter().any(is_seen) || self.links_examined.iter().any(is_faulty_suspect))
    }

    pub fn new(verdict: Verdict, confidence: Confidence, summary: impl Into<String>) -> Diagnosis {
        Diagnosis {
            verdict,
            confidence,
            summary: summary.into(),
            suspects: Vec::new(),
            evidence: Vec::new(),
            chain: None,
            by_elimination: false,
            nearby: Vec::new(),
            missing: Vec::new(),
            next_steps: Vec::new(),
            errors: Vec::new(),
            first_error: None,
            call_site: None,
            errors_omitted: 0,
            links_examined: Vec::new(),
            cause_span: None,
            imprint: None,
            activity: None,
            overruled: None,
            simulated: false,
        }
    }
}
