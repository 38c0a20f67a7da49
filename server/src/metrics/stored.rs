//! Metrics from the database. A background task counts them, so that a scrape makes no query.

use std::collections::BTreeMap;

use fabricwatch_core::model::{Time, Verdict};

use super::text::{Family, Labels};
use crate::app::App;
use crate::store::Backlog;

#[derive(Clone)]
pub struct Stored {
    verdicts: Vec<(Verdict, i64)>,
    /// By rule and severity.
    incidents: BTreeMap<[String; 2], usize>,
    backlog: Backlog,
    journal_lag: i64,
}

/// Refreshes the counts. If the database fails, these metrics are absent until it answers again.
pub async fn count(app: &App) -> anyhow::Result<()> {
    let counted = Stored::count(app).await;
    *app.metrics.stored.lock() = counted.as_ref().ok().cloned();
    counted.map(drop)
}

impl Stored {
    async fn count(app: &App) -> anyhow::Result<Stored> {
        let mut incidents = BTreeMap::new();
        for incident in app.store.firing_alerts().await? {
            *incidents.entry(["alertname", "severity"].map(|name| incident.alert.label(name).into())).or_default() += 1;
        }
        let (verdicts, backlog) = (app.store.verdict_counts().await?, app.store.backlog(app.clock.now()).await?);
        let journal_lag = (backlog.journal_head - app.cache.read().position).max(0);
        Ok(Stored { verdicts, incidents, backlog, journal_lag })
    }

    pub(super) fn families(&self, now: Time) -> [Family; 9] {
        let count = |verdict| self.verdicts.iter().find(|it| it.0 == verdict).map_or(0, |it| it.1) as f64;
        let verdicts = Verdict::ALL.map(|verdict| (Labels::new(&[("verdict", verdict.as_str())]), count(verdict)));
        let incidents = self.incidents.iter();
        let incidents =
            incidents.map(|([rule, it], count)| (Labels::new(&[("rule", rule), ("severity", it)]), *count as f64));
        let backlog = &self.backlog;
        let waited = backlog.oldest_delivery.map_or(0, |since| (now - since).max(0)) as f64 / 1000.0;
        [
            Family::new("jobs", "Stored jobs by their present verdict.", verdicts),
            Family::single("jobs_stalled", "Running jobs that are stalled.", backlog.stalled_jobs as f64),
            Family::single("alerts_firing", "Alerts that are firing.", self.incidents.values().sum::<usize>() as f64),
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
