//! The answer to "why did this job fail?", with its reasons.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::End;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
        self.into()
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

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

impl Confidence {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Suspect {
    Link { ends: Vec<End> },
    Switch { name: String },
    Host { name: String },
    Rank { name: String },
    Pod { name: String },
    Program { name: String },
    Setting { name: String },
}

impl Suspect {
    pub fn time_limit() -> Suspect {
        Suspect::Setting { name: "time limit".into() }
    }
}

impl fmt::Display for Suspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Suspect::Link { ends } => write!(f, "link {}", End::join(ends)),
            Suspect::Switch { name } => write!(f, "switch {name}"),
            Suspect::Host { name } => write!(f, "host {name}"),
            Suspect::Rank { name } => write!(f, "rank {name}"),
            Suspect::Pod { name } => write!(f, "pod {name}"),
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
    /// It says what the diagnosis has under `call_site`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_call_site: bool,
    /// The same for the job's owner, where `text` is of a kind that can name other users' work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner_text: Option<String>,
}

impl Evidence {
    fn new(kind: EvidenceKind, stance: Stance, text: String) -> Evidence {
        Evidence { kind, stance, text, is_call_site: false, owner_text: None }
    }

    /// Declares that the text names no other user's job or process.
    pub fn shareable(self) -> Evidence {
        let owner_text = self.for_owner().is_none().then(|| self.text.clone());
        Evidence { owner_text, ..self }
    }

    /// What the job's owner may read. The match is exhaustive, so that a new kind is checked for other users' data.
    pub fn for_owner(&self) -> Option<&str> {
        use EvidenceKind::*;
        match self.kind {
            Log | Counters | Processes | Settings | Topology => Some(&self.text),
            Events | History => self.owner_text.as_deref(),
        }
    }

    pub fn supporting(kind: EvidenceKind, text: impl Into<String>) -> Evidence {
        Evidence::new(kind, Stance::For, text.into())
    }

    pub fn against(kind: EvidenceKind, text: impl Into<String>) -> Evidence {
        Evidence::new(kind, Stance::Against, text.into())
    }

    pub fn context(kind: EvidenceKind, text: impl Into<String>) -> Evidence {
        Evidence::new(kind, Stance::Context, text.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NextStep {
    pub text: String,
    /// Safe to paste into a shell: whatever came from a log is quoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default)]
    pub audience: Audience,
    /// The command is to be run on a pod's node, which the reader must first look up.
    #[serde(skip)]
    pub needs_node_of_pod: bool,
}

/// Who can take a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    User,
    /// Also a stored step that does not say.
    #[default]
    Admin,
}

impl NextStep {
    pub fn for_admin(self) -> NextStep {
        NextStep { audience: Audience::Admin, ..self }
    }

    pub fn for_user(self) -> NextStep {
        NextStep { audience: Audience::User, ..self }
    }

    pub fn advice(text: impl Into<String>) -> NextStep {
        NextStep { text: text.into(), command: None, audience: Audience::User, needs_node_of_pod: false }
    }

    pub fn run(text: impl Into<String>, command: impl Into<String>) -> NextStep {
        NextStep { command: Some(command.into()), ..NextStep::advice(text) }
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
