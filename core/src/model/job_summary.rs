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
    /// The verdict in one line for the job's owner, of at most `most` characters. `None` until it has been diagnosed.
    pub fn verdict_line(&self, most: usize) -> Option<String> {
        let confidence =
            self.confidence.filter(|_| self.overruled.is_none()).map(|it| format!(" ({} confidence)", it.as_str()));
        let line = format!("{}{}: {}", self.verdict?.as_str(), confidence.unwrap_or_default(), self.summary.as_ref()?);
        Some(line.replace(char::is_control, " ").chars().take(most).collect())
    }

    pub fn under(mut self, ruling: Option<Ruling>) -> JobSummary {
        self.overruled = ruling.map(|ruling| Overruled {
            computed_verdict: self.verdict.replace(ruling.verdict),
            computed_summary: self.summary.replace(ruling.summary()),
            ruling,
        });
        self
    }
}
