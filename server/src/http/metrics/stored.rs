//! The series of the figures that a background task counts in the database.

use fabricwatch_core::model::{Time, Verdict};

use super::text::{Family, Labels};
use crate::services::counters::Stored;

impl Stored {
    pub(super) fn families(&self, now: Time) -> [Family; 10] {
        let count = |verdict| self.verdicts.iter().find(|it| it.0 == verdict).map_or(0, |it| it.1) as f64;
        let verdicts = Verdict::ALL.map(|verdict| (Labels::new(&[("verdict", verdict.as_str())]), count(verdict)));
        let incidents = self.incidents.iter();
        let incidents =
            incidents.map(|([rule, it], count)| (Labels::new(&[("rule", rule), ("severity", it)]), *count as f64));
        let backlog = &self.backlog;
        let waited = backlog.oldest_delivery.map_or(0, |since| (now - since).max(0)) as f64 / 1000.0;
        [
            Family::new("jobs", "Stored jobs by their present verdict, without those that were only slowed.", verdicts),
            Family::single("jobs_stalled", "Running jobs that are stalled.", backlog.stalled_jobs as f64),
            Family::single("jobs_hung", "Running jobs that are hung.", backlog.hung_jobs as f64),
            Family::single(
                "jobs_slowed",
                "Stored jobs that were slowed, and did not fail.",
                backlog.slowed_jobs as f64,
            ),
            Family::new("incidents_firing", "Firing incidents, by rule and severity.", incidents),
            Family::single("reviews_due", "Jobs that wait to be diagnosed.", backlog.reviews_due as f64),
            Family::single(
                "deliveries_pending",
                "Notifications that are not delivered yet.",
                backlog.deliveries as f64,
            ),
            Family::single("delivery_wait_seconds", "How long the oldest of those has waited.", waited),
            Family::single("journal_lag_commits", "Commits that this server's memory lacks.", self.journal_lag as f64),
            Family::single(
                "journal_commits",
                "Commits since the last checkpoint, which a restart must replay.",
                (backlog.journal_head - backlog.checkpoint) as f64,
            ),
        ]
    }
}
