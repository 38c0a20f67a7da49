//! The pages that the server's alert rules send for jobs.

use std::collections::BTreeMap;

use anyhow::Result;
use fabricwatch_core::model::{MINUTE, Millis, SECOND, Span, Time, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_sim::trial::Truth;
use serde::Deserialize;

use crate::server::Server;

/// The rules take a job for news for five minutes after its end, and its last readings take a moment to arrive.
const SOONEST: Millis = 10 * SECOND;
const LATEST: Millis = 4 * MINUTE + 50 * SECOND;

#[derive(Deserialize)]
pub struct Incidents {
    items: Vec<Incident>,
}

#[derive(Deserialize)]
struct Incident {
    /// As it is now. Its label has the severity that it opened with.
    severity: String,
    labels: BTreeMap<String, String>,
    jobs: Vec<Job>,
    last_seen: Time,
}

#[derive(Deserialize)]
struct Job {
    id: String,
}

/// The fewest times at which the rules must run in a round to see each job that died of its own bug. The last is its end.
pub fn times_to_look(truths: &[Truth], round: Span) -> Vec<Time> {
    let bugs = truths.iter().filter(|truth| truth.verdict() == Verdict::Application && round.contains(truth.run.to));
    let mut ends: Vec<Time> = bugs.map(|truth| truth.run.to).collect();
    ends.sort_unstable();
    let mut times: Vec<Time> = Vec::new();
    for end in ends {
        if times.last().is_none_or(|last| *last < end + SOONEST) {
            times.push(end + LATEST);
        }
    }
    times.retain(|time| *time < round.to);
    times.push(round.to);
    times
}

impl Incidents {
    pub async fn during(server: &Server, span: Span) -> Result<Incidents> {
        server.get(&format!("/api/v1/incidents?limit=1000&from={}&to={}", span.from, span.to)).await
    }

    /// A critical incident is the job's own, or the job's blame has made a milder one critical.
    pub fn page_for(&self, id: &str, started: Time, diagnosis: &Diagnosis) -> bool {
        let blames_hardware = matches!(diagnosis.verdict, Verdict::Fabric | Verdict::Node);
        // An incident that was over before this attempt began is about an earlier attempt with the same id.
        self.items.iter().filter(|incident| incident.severity == "critical" && incident.last_seen >= started).any(
            |incident| {
                let label = |name: &str| incident.labels.get(name).map_or("", String::as_str);
                let is_escalated = label("severity") != "critical" && incident.jobs.iter().any(|job| job.id == id);
                label("job_id") == id || (is_escalated && blames_hardware)
            },
        )
    }
}
