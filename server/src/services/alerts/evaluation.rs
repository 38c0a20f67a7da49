//! Feeds the alert rules from the cache and the store, and saves the resulting changes to incidents.

use fabricwatch_core::alerts::Silences;
use fabricwatch_store::Lock;
use fabricwatch_store::TroubledRow;
use std::collections::HashMap;
use std::collections::HashSet;
use std::sync::Arc;

use fabricwatch_core::alerts::Rule;
use fabricwatch_core::alerts::affected::RecentJobs;
use fabricwatch_core::alerts::lifecycle::{Change, IncidentPlanner};
use fabricwatch_core::alerts::rules::{DiagnosisBrief, TroubledJob};
use fabricwatch_core::model::{MINUTE, Millis, SECOND, Span, Time};
use fabricwatch_store::{JobFilter, JobKey, Page};

use super::change_tracker::ChangeTracker;
use crate::services::App;

/// After a server restart, agents reconnect and send their backlogs within this time.
const CATCHING_UP: Millis = MINUTE;
/// A job that ended or alerted longer ago than this is no finding, and is not attached to an incident.
const RECENT: Millis = crate::services::jobs::NEWS_WITHIN;
/// An incident names no more than this, so each evaluation takes as many failures that are new, and as many others.
const MOST_TROUBLED_JOBS: usize = 1000;
/// While there are findings, the list of recent jobs is reloaded this often, and also for each new finding. A long list
/// lasts longer.
const JOBS_LAST: Millis = 4 * SECOND;
const LASTS_PER_JOB: Millis = 2;

/// The state kept between evaluations. All of it can be recomputed.
pub struct Evaluator {
    started: Time,
    watch: ChangeTracker,
    recent_jobs: (Time, RecentJobs),
    briefs: HashMap<JobKey, (DiagnosisVersion, Arc<DiagnosisBrief>)>,
}

/// A diagnosis's time and summary. If either differs, a brief of it is stale.
type DiagnosisVersion = (Time, Option<String>);

/// A failure that the rules have yet to judge.
struct Pending {
    job: JobKey,
    computed: Time,
    subject: String,
}

impl Evaluator {
    pub fn new(started: Time) -> Evaluator {
        Evaluator { started, watch: ChangeTracker::default(), recent_jobs: Default::default(), briefs: HashMap::new() }
    }

    async fn troubled_jobs(&mut self, app: &App, now: Time) -> anyhow::Result<(Vec<TroubledJob>, Vec<Pending>)> {
        let (mut troubled, mut pending, mut briefs) = (Vec::new(), Vec::new(), HashMap::new());
        for TroubledRow { key, listed, computed, is_pending, alerted } in
            app.store.troubled_jobs(now - RECENT, MOST_TROUBLED_JOBS).await?
        {
            let version = (computed, listed.summary.clone());
            let brief = match self.briefs.remove(&key).filter(|(held, _)| *held == version) {
                Some((_, brief)) => brief,
                None => Arc::new(app.store.diagnosis(key).await?.as_ref().map(DiagnosisBrief::of).unwrap_or_default()),
            };
            briefs.insert(key, (version, brief.clone()));
            let job = TroubledJob { listed, brief, noticed: if is_pending { Some(now) } else { alerted } };
            pending.extend(is_pending.then(|| Pending { job: key, computed, subject: job.subject() }));
            troubled.push(job);
        }
        self.briefs = briefs;
        Ok((troubled, pending))
    }
}

/// Evaluates the rules once.
pub async fn evaluate(app: &App, evaluator: &mut Evaluator) -> anyhow::Result<()> {
    let config = app.config();
    let (jobs, pending) = evaluator.troubled_jobs(app, app.clock.now()).await?;
    let now = app.clock.now();
    if let Some(span) = evaluator.watch.runs.due(now) {
        // Agents of one name may report to different servers, so only the database knows them all.
        evaluator.watch.runs.update(app.store.streams_sharing_a_host(span).await?, now);
    }
    if evaluator.watch.needs_uptime(now) {
        let noted = crate::services::jobs::note_uptime(app).await.ok().and(app.store.served_since().await?);
        evaluator.watch.set_served_since(noted, now);
    }
    let Some(round) = evaluator.watch.look(&app.cache.read(), &config, &jobs, now) else { return Ok(()) };
    let firing = app.store.firing_alerts().await?;
    let needs_jobs = round.findings.iter().any(|finding| finding.rule != Rule::AgentsSilent)
        || firing.iter().any(|incident| incident.alert.scope.signs.leading_rule() == Some(Rule::QpErrorBurst));
    let lasts = JOBS_LAST.max(evaluator.recent_jobs.1.count() as Millis * LASTS_PER_JOB);
    if needs_jobs && (round.has_news || (now - evaluator.recent_jobs.0).abs() >= lasts) {
        let recent = JobFilter { during: Some(Span::at(now).widened(RECENT, MINUTE)), ..JobFilter::default() };
        let listed = app.store.jobs_where(&recent, Page::first(u32::MAX)).await?.items;
        evaluator.recent_jobs = (now, RecentJobs::new(listed));
    }
    let earliest = round.findings.iter().map(|finding| finding.last_seen).fold(now, Time::min);
    let silences = Silences::of(app.store.silences_since(earliest).await?, &evaluator.watch.fabric);
    let (watch, is_waiting) = (&evaluator.watch, round.is_waiting());
    let planner = IncidentPlanner {
        now,
        is_catching_up: now - evaluator.started < CATCHING_UP,
        rules: &config.rules,
        fabric: &watch.fabric,
        links: watch.troubled_links(),
        jobs: &evaluator.recent_jobs.1,
        silences: &silences,
    };
    let failures = round.findings.iter().filter(|finding| finding.rule == Rule::JobFailed);
    let failures = HashSet::<String>::from_iter(failures.map(|finding| finding.subject.clone()));
    let changes = planner.plan(&firing, round.findings);
    if !changes.is_empty() || !pending.is_empty() {
        let mut writing = app.store.write_under(Lock::Alerts).await?;
        // In the same commit as its incident, so that a failure alerts exactly once.
        for Pending { job, computed, subject } in pending {
            writing.settle_alert(job, computed, failures.contains(&subject).then_some(now)).await?;
        }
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
