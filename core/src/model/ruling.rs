//! An admin's ruling on a job, which overrides the computed verdict.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Time, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Ruling {
    pub verdict: Verdict,
    pub note: String,
    pub time: Time,
}

/// A ruling beside what it overrules, which is absent from a list until the job has been diagnosed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Overruled {
    #[serde(flatten)]
    pub ruling: Ruling,
    pub computed_verdict: Option<Verdict>,
    pub computed_summary: Option<String>,
}

impl Ruling {
    pub fn summary(&self) -> String {
        format!("Overruled by an admin: {}", self.note)
    }
}
