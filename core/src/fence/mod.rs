//! Takes faulty hosts out of a scheduler, and puts them back.
//!
//! The server decides, by `plan`, and records each drain. A service with the scheduler's rights fetches `orders`, and
//! `step` tells it what to do about the node as it finds it.

pub mod orders;
mod plan;
mod step;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use plan::{Fault, plan};
pub use step::{Node, Step, step};

use crate::model::{Length, MINUTE, Time};

/// Who is recorded as having acted, where no person did.
pub const AUTOMATIC: &str = "fabricwatch";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Off,
    /// Lists what would be drained, and changes nothing.
    DryRun,
    /// Each drain waits for an admin.
    Approve,
    On,
}

impl Mode {
    pub fn acts(self) -> bool {
        matches!(self, Mode::Approve | Mode::On)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub mode: Mode,
    /// How long an incident must have fired, so that an outage shows its width first.
    pub after: Length,
    pub most_out: usize,
    pub most_per_hour: usize,
    pub resume_after_test: bool,
    pub requeue: bool,
    pub admin_comment: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            mode: Mode::Off,
            after: Length(MINUTE),
            most_out: 4,
            most_per_hour: 2,
            resume_after_test: false,
            requeue: false,
            admin_comment: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DrainState {
    WouldDrain,
    /// It waits for an admin, or for room under a cap.
    Held,
    /// It waits for the fence service.
    Ordered,
    Drained,
    Resuming,
    Resumed,
    /// Someone else drained or resumed the node, so it is theirs.
    LeftAlone,
    /// It was never carried out.
    Dropped,
}

impl DrainState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the host is out of service, or about to be.
    pub fn is_out(self) -> bool {
        matches!(self, DrainState::Ordered | DrainState::Drained | DrainState::Resuming)
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, DrainState::WouldDrain | DrainState::Held)
    }
}

/// One host's removal from its scheduler. An incident drains a host once at most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Drain {
    pub id: i64,
    pub host: String,
    pub incident: Option<i64>,
    pub state: DrainState,
    /// What the scheduler is given. It also marks the drain as ours.
    pub reason: String,
    /// Why it is in this state.
    pub note: String,
    /// Who ordered it.
    pub by: String,
    /// When its fault began.
    pub began: Time,
    /// When it was ordered, or would have been.
    pub ordered: Option<Time>,
    pub changed: Time,
}

impl Drain {
    /// A drain that is not stored yet.
    pub fn new(host: &str, incident: Option<i64>, why: &str, began: Time) -> Drain {
        const LONGEST_REASON: usize = 200;
        let lead = incident.map_or("fabricwatch".into(), |id| format!("fabricwatch incident {id}"));
        // The reason must come back from the scheduler as it was given, and Slurm strips quotes.
        let why = why.replace('↔', "to").replace(|c: char| !c.is_ascii_graphic() || "\"'\\".contains(c), " ");
        let reason = format!("{lead}: {:.LONGEST_REASON$}", Vec::from_iter(why.split_whitespace()).join(" "));
        Drain {
            id: 0,
            host: host.into(),
            incident,
            state: DrainState::Held,
            reason: reason.trim_end_matches([' ', ':']).into(),
            note: String::new(),
            by: AUTOMATIC.into(),
            began,
            ordered: None,
            changed: began,
        }
    }

    /// Whether a service is to look at its node. One that was out for another reason may return with its fault.
    pub fn is_followed(&self) -> bool {
        self.state.is_out() || self.state == DrainState::LeftAlone && self.ordered.is_none()
    }

    pub fn moved(&self, state: DrainState, note: impl Into<String>, now: Time) -> Drain {
        let is_ordered = matches!(state, DrainState::Ordered | DrainState::WouldDrain) && state != self.state;
        let was_not_done =
            state == DrainState::Held || (self.state, state) == (DrainState::Ordered, DrainState::LeftAlone);
        let ordered = if is_ordered { Some(now) } else { self.ordered.filter(|_| !was_not_done) };
        Drain { state, note: note.into(), ordered, changed: now, ..self.clone() }
    }
}
