//! Whether a running job is making progress, judged by its ports' counters.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Hostlist, Time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Activity {
    pub state: ActivityState,
    /// When it stalled or went quiet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// Those that retry, if it is stalled.
    #[serde(default)]
    pub hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActivityState {
    /// Its traffic has stopped, and its requests go unanswered.
    Stalled,
    /// Its traffic has stopped, as when it computes or writes a checkpoint.
    Quiet,
    Active,
    Unobserved,
}

impl ActivityState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Activity {
    pub fn is_stalled(&self) -> bool {
        self.state == ActivityState::Stalled
    }

    /// As a clause: "its traffic stopped at 14:03:27 UTC, and n[1-2] retried without an answer".
    pub fn describe(&self) -> String {
        let since = self.since.map(Time::time_of_day).unwrap_or_default();
        match self.state {
            ActivityState::Stalled => {
                format!("its traffic stopped at {since}, and {} retried without an answer", Hostlist::fold(&self.hosts))
            }
            ActivityState::Quiet => format!("it has had next to no traffic since {since}, and no host is retrying"),
            ActivityState::Active => "its traffic is flowing".to_owned(),
            ActivityState::Unobserved => "its traffic is not being counted".to_owned(),
        }
    }
}
