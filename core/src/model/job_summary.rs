//! A job with the outline of its diagnosis.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Activity, Confidence, Job, Overruled, Ruling, Verdict};

/// A job in a list. Its verdict is absent until it has been diagnosed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobSummary {
    #[serde(flatten)]
    pub job: Job,
    pub verdict: Option<Verdict>,
    pub confidence: Option<Confidence>,
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overruled: Option<Overruled>,
}

impl JobSummary {
    pub fn under(mut self, ruling: Option<Ruling>) -> JobSummary {
        self.overruled = ruling.map(|ruling| Overruled {
            computed_verdict: self.verdict.replace(ruling.verdict),
            computed_summary: self.summary.replace(ruling.summary()),
            ruling,
        });
        self
    }
}
