//! The three tests that tie a fault to a job, and the faults that failed one.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Suspect;

/// One answer for each of the tests, in the order of [`TestName`].
pub type Chain = Vec<ChainTest>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChainTest {
    pub test: TestName,
    pub result: TestResult,
    /// Why, as a sentence.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TestName {
    /// The job used that thing.
    Reach,
    /// It came before the symptom, and the job made no progress in between.
    Time,
    /// It can produce this symptom.
    Mechanism,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TestResult {
    Holds,
    /// It could not be judged, which lowers the confidence.
    Unknown,
    Fails,
}

/// A fault that was seen near the job, and is not its cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NearbyFault {
    /// A sentence.
    pub what: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspect: Option<Suspect>,
    /// The first test that it failed.
    pub failed: TestName,
    /// A sentence.
    pub why: String,
}

impl TestName {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl TestResult {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for ChainTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.test.as_str(), self.result.as_str(), self.text)
    }
}

impl fmt::Display for NearbyFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Ruled out by {}: {}", self.what, self.failed.as_str(), self.why)
    }
}
