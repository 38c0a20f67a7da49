//! Gives the rules what they need from the cache and the store, and stores what comes of it.

use std::collections::HashMap;
use std::sync::Arc;

use fabricwatch_core::model::{MINUTE, Millis, SECOND, Span, Time};

use super::affected::RecentJobs;
use super::finding::Rule;
use super::lifecycle::{Change, Situation};
use super::rules::{Inquest, TroubledJob};
use super::watch::Watch;
use crate::app::App;
use crate::store::{JobFilter, JobKey, Page};

/// Agents find a restarted server and send their backlogs within this.
const CATCHING_UP: Millis = MINUTE;
/// A job that ended longer ago is news no more, and is not looked for among those that a fault touched.
const RECENT: Millis = 5 * MINUTE;
/// The list of recent jobs is read anew this often while there are findings, and for each new one.
const JOBS_LAST: Millis = 4 * SECOND;

/// What one evaluation leaves for the next. All of it can be worked out again.
pub struct Evaluator {
    started: Time,
    watch: Watch,
    recent_jobs: (Time, RecentJobs),
    /// Each with the summary of the diagnosis that it is of.
    inquests: HashMap<JobKey, (Option<String>, Arc<Inquest>)>,
}

impl Evaluator {
    pub fn new(started: Time) -> Evaluator {
        Evaluator { started, watch: Watch::default(), recent_jobs: Default::default(), inquests: HashMap::new() }
    }

    async fn troubled_jobs(&mut self, app: &App, now: Time) -> anyhow::Result<Vec<TroubledJob>> {
        let (mut troubled, mut inquests) = (Vec::new(), HashMap::new());
        for (key, listed) in app.store.troubled_jobs(now - RECENT).await? {
            let inquest = match self.inquests.remove(&key).filter(|(summary, _)| *summary == listed.summary) {
                Some((_, inquest)) => inquest,
                None => Arc::new(app.store.diagnosis(key).await?.as_ref().map(Inquest::of).unwrap_or_default()),
            };
            inquests.insert(key, (listed.summary.clone(), inquest.clone()));
            troubled.push(TroubledJob { listed, inquest });
        }
        self.inquests = inquests;
        Ok(troubled)
    }
}

/// Evaluates the rules once.
pub async fn evaluate(app: &App) -> anyhow::Result<()> {
    let (mut evaluator, config) = (app.evaluator.lock().await, app.config());
    let jobs = evaluator.troubled_jobs(app, app.clock.now()).await?;
    let now = app.clock.now();
    evaluator.watch.runs.refresh(&app.store, now).await?;
    let Some(round) = evaluator.watch.look(&app.cache.read(), &config, &jobs, now) else { return Ok(()) };
    let firing = app.store.firing_alerts().await?;
    let needs_jobs = round.findings.iter().any(|finding| finding.rule != Rule::AgentsSilent)
        || firing.iter().any(|incident| incident.alert.scope.signs.leading_rule() == Some(Rule::QpErrorBurst));
    if needs_jobs && (round.has_news || (now - evaluator.recent_jobs.0).abs() >= JOBS_LAST) {
        let recent = JobFilter { during: Some(Span::at(now).widened(RECENT, MINUTE)), ..JobFilter::default() };
        let listed = app.store.jobs_where(&recent, Page::first(u32::MAX)).await?.items;
        evaluator.recent_jobs = (now, RecentJobs::new(listed));
    }
    let (watch, is_waiting) = (&evaluator.watch, round.is_waiting());
    let situation = Situation {
        now,
        is_catching_up: now - evaluator.started < CATCHING_UP,
        rules: &config.rules,
        fabric: &watch.fabric,
        links: watch.troubled_links(),
        jobs: &evaluator.recent_jobs.1,
    };
    let changes = situation.plan(&firing, round.findings);
    if !changes.is_empty() {
        let mut writing = app.store.write().await?;
        for change in changes {
            match change {
                Change::Open { alert, span } => _ = writing.fire(&alert, span.from, span.to).await?,
                Change::Update { id, alert, last_seen } => writing.see_again(id, &alert, last_seen).await?,
                Change::Resolve { id } => _ = writing.resolve(id, now).await?,
            }
        }
        writing.commit().await?;
    }
    evaluator.watch.finish_round(is_waiting, now);
    Ok(())
}
