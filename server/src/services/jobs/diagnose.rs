//! Diagnoses a job from its log and what was seen while it ran.

use crate::state::window::flows_by;
use crate::state::window::flows_of_job;
use fabricwatch_core::model::{Activity, MINUTE};
use fabricwatch_core::telemetry::PortFlows;
use fabricwatch_core::verdict::LookBack;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fabricwatch_core::logs::LogFacts;
use fabricwatch_core::model::{DAY, HOUR, JobUpdate, Millis, PastJob, SECOND, Span, Time, Verdict};
use fabricwatch_core::telemetry::{Latest, PortId};
use fabricwatch_core::verdict::account::Account;
use fabricwatch_core::verdict::{self, Case, Diagnosis};
use fabricwatch_store::{Horizons, StoredJob};

use super::loose_log;
use crate::services::{App, job_output};
use crate::state::window::FabricWindow;

/// A job that ended longer ago than this uses its stored diagnosis: the jobs that followed it are all known.
const SETTLED_AFTER: Millis = 30 * DAY;

const MOST_LOOKS_BACK: usize = 3;
/// Of a job that is too large to read by the minute, so many hosts stand for its habit.
const SAMPLED_HOSTS: usize = 4;
const MOST_SLOW_TRUNKS: usize = 32;

/// The readings that a diagnosis loads.
struct Scope {
    window: Span,
    /// If present, these hosts and a few others are read by the minute throughout.
    sample: Option<Vec<String>>,
}

/// A diagnosis, and what it rests on if that was asked for.
pub struct Findings {
    pub diagnosis: Diagnosis,
    pub account: Option<Account>,
}

pub async fn diagnosis(app: &App, job: &StoredJob) -> anyhow::Result<Diagnosis> {
    Ok(findings(app, job, false).await?.diagnosis)
}

pub async fn findings(app: &App, job: &StoredJob, wants_account: bool) -> anyhow::Result<Findings> {
    // Once its readings are thinned out, a stored diagnosis is better than a new one.
    let thinned = app.store.read().await?.horizons().await?.minutes + HOUR;
    let is_settled = job.job.run.ended.is_some_and(|ended| ended < thinned.max(app.clock.now() - SETTLED_AFTER));
    // A page shows the last review if nothing has changed since, as diagnosing a large job takes longer than a page may.
    let has_news = app.cache.read().new_evidence.is_some_and(|span| span.overlaps(job.job.run.span(app.clock.now())));
    let reviewed = match wants_account && (is_settled || !has_news) {
        true => {
            app.store
                .reviewed_account(job.key, if is_settled { Time(0) } else { app.config().loaded }, app.clock.now())
                .await?
        }
        false => None,
    };
    let stored = if is_settled && reviewed.is_none() { app.store.diagnosis(job.key).await? } else { None };
    let mut findings = match (reviewed, stored) {
        (Some((diagnosis, account)), _) => Findings { diagnosis, account: Some(account) },
        (None, Some(diagnosis)) if wants_account => Findings { diagnosis, ..compute(app, job, true).await? },
        (None, Some(diagnosis)) => Findings { diagnosis, account: None },
        (None, None) => compute(app, job, wants_account).await?,
    };
    job.ruling.iter().for_each(|ruling| ruling.apply_to(&mut findings.diagnosis));
    Ok(findings)
}

pub(super) async fn compute(app: &App, stored: &StoredJob, wants_account: bool) -> anyhow::Result<Findings> {
    let (mut log, pods, now) =
        (app.store.log(stored.key).await?, super::pods::of(&app.store, stored).await?, app.clock.now());
    super::pods::arrange(&mut log, &pods, stored.job.run.span(now).to);
    let has_log = !log.is_empty() || app.store.is_followed(stored.key).await?;
    let mut facts = tokio::task::spawn_blocking(|| job_output::read(log)).await?;
    let (line_ups, left_out) = job_output::line_ups::of(&app.store, stored).await?;
    facts.line_ups.extend(line_ups);
    let (mut run, is_reported) =
        (verdict::pods::until_first_failure(&stored.job.run, &pods, now), !stored.job.is_unreported_by_scheduler());
    let unread_pods = super::pods::unread(&app.store, stored, &pods).await?;
    facts.pods = pods;
    facts.peer_pods = super::pods::peers(&app.store, stored, &facts, now).await?;
    let has_all_hosts = is_reported && !run.kubernetes.as_ref().is_some_and(|workload| workload.is_pod());
    if !is_reported {
        // The first excerpt may be the job's final error, whose cause came earlier and is counted later, so widen the
        // window.
        let around = run.span(app.clock.now()).widened(loose_log::ASSUMED_RUN, 10 * SECOND);
        let (started, ended) = (around.from, Some(around.to.min(app.clock.now()).max(run.started)));
        run = JobUpdate { nodes: loose_log::hosts_named(&facts), started, ended, ..JobUpdate::default() };
    }
    let last_review = if run.ended.is_none() { app.store.last_activity(stored.key).await? } else { None };
    let subject = |run, facts| Subject {
        id: stored.job.id.clone(),
        run,
        facts,
        has_log,
        has_all_hosts,
        wants_account,
        last_review: last_review.clone(),
    };
    let survival = verdict::pods::Survival::of(&stored.job.run, &facts, now);
    let mut findings = diagnose_run(app, subject(run, facts)).await?;
    if let Some(survival) = survival.filter(|_| findings.diagnosis.verdict == Verdict::NoFaultFound) {
        let mut later = diagnose_run(app, subject(survival.job.clone(), survival.facts.clone())).await?;
        if survival.confirms(&mut later.diagnosis) {
            findings = later;
        }
    }
    let Findings { mut diagnosis, account } = findings;
    if !is_reported {
        diagnosis.missing.push("The job's hosts, start and end: the scheduler has not reported this job.".to_owned());
        if diagnosis.verdict == Verdict::NoFaultFound {
            diagnosis.summary = "The job's output so far shows no fault that fabricwatch recognises.".to_owned();
        }
    }
    diagnosis.missing.extend(left_out.into_iter().chain(unread_pods));
    for (path, reason) in app.store.unread_logs(stored.key).await? {
        let path = if path.is_empty() { "an upload" } else { &path };
        diagnosis.missing.push(format!("The output in {path} was not read: {reason}."));
    }
    if stored.log_bytes_dropped > 0 {
        diagnosis
            .missing
            .push("The job printed more errors than are kept; some of the later ones were dropped.".to_owned());
    }
    Ok(Findings { diagnosis, account })
}

/// A run, and what its log states.
pub struct Subject {
    /// Empty for a log that belongs to no known job.
    pub id: String,
    pub run: JobUpdate,
    pub facts: LogFacts,
    pub has_log: bool,
    pub has_all_hosts: bool,
    pub wants_account: bool,
    /// As [`Case::last_review`].
    pub last_review: Option<(Time, Activity)>,
}

/// Diagnoses a run from its log's facts and its hosts' observations. It writes nothing.
pub async fn diagnose_run(app: &App, subject: Subject) -> anyhow::Result<Findings> {
    let (now, run) = (app.clock.now(), &subject.run);
    let window = verdict::window(run, now, &subject.facts);
    let has_trouble = run.failed() || !subject.facts.errors.is_empty();
    let history = if has_trouble { app.store.history(&subject.id, run, now).await? } else { Vec::new() };
    let (started, known) = (run.started, Arc::new((subject, history)));
    let mut scope = Scope { window, sample: None };
    let (mut findings, mut is_coarse) = diagnose_on_likely_routes(app, known.clone(), &scope).await?;
    // Few jobs are quiet for long or have a bad link, so only those are read further back.
    for _ in 0..MOST_LOOKS_BACK {
        let Some(LookBack { from, hosts }) = findings.diagnosis.look_back.take() else { break };
        let from = from.max(started);
        if from >= scope.window.from && (!is_coarse || scope.sample.is_some()) {
            break;
        }
        let window = Span::new(scope.window.from.min(from - verdict::BASELINE), window.to);
        scope = Scope { window, sample: Some(hosts) };
        (findings, is_coarse) = diagnose_on_likely_routes(app, known.clone(), &scope).await?;
    }
    let Horizons { minutes, readings, .. } = app.store.read().await?.horizons().await?;
    let gone = [("Counters and events", readings), ("Traffic and congestion by the minute", minutes)];
    if let Some((what, since)) = gone.into_iter().find(|(_, since)| window.from < *since) {
        let since = since.timestamp().strftime("%Y-%m-%d %H:%M");
        findings.diagnosis.missing.push(format!("{what} before {since} UTC: they are no longer kept."));
    }
    Ok(findings)
}

/// Also returns whether some of the traffic was read by the hour.
async fn diagnose_on_likely_routes(
    app: &App,
    known: Arc<(Subject, Vec<PastJob>)>,
    scope: &Scope,
) -> anyhow::Result<(Findings, bool)> {
    let latest = diagnose_as_of(app, known.clone(), scope, scope.window.to).await?;
    // A subnet manager routes round a link that fails, so the routes that follow a failure may hide its cause.
    let Some(cause) = latest.0.diagnosis.cause_span else { return Ok(latest) };
    if !app.store.has_topology_changed(Span::new(cause.from, scope.window.to)).await? {
        return Ok(latest);
    }
    let earlier = diagnose_as_of(app, known, scope, cause.from).await?;
    let strength = |Findings { diagnosis, .. }: &Findings| {
        (diagnosis.failure_record.as_ref().map(|own| own.is_explained), diagnosis.confidence)
    };
    Ok(if strength(&earlier.0) >= strength(&latest.0) { earlier } else { latest })
}

/// Diagnoses the run on the cabling and routes of `time`.
async fn diagnose_as_of(
    app: &App,
    known: Arc<(Subject, Vec<PastJob>)>,
    scope: &Scope,
    time: Time,
) -> anyhow::Result<(Findings, bool)> {
    let (now, thresholds, window) = (app.clock.now(), app.config().thresholds, scope.window);
    let fabric_window = FabricWindow::load_as_of(&app.cache, window, time).await?;
    let (FabricWindow { fabric, seen }, run) = (&fabric_window, &known.0.run);
    let hosts = Vec::from_iter(run.nodes.iter().filter_map(|host| fabric.hosts.resolve(&host)));
    let ports_of =
        |hosts: &[&str]| BTreeSet::from_iter(hosts.iter().flat_map(|it| seen.ports_of(it)).map(|(id, _)| id));
    let ports = ports_of(&hosts);
    let sample = scope.sample.as_ref().map_or_else(BTreeSet::new, |wanted| {
        let spread = hosts.iter().copied().step_by(hosts.len().div_ceil(SAMPLED_HOSTS).max(1));
        ports_of(&Vec::from_iter(spread.chain(wanted.iter().map(String::as_str))))
    });
    // Whether a slow link between switches holds jobs up shows in how full it is.
    let trunks = fabric.slow_trunks().take(if hosts.len() > 1 { MOST_SLOW_TRUNKS } else { 0 });
    let loaded = &ports | &BTreeSet::from_iter(trunks.filter_map(|link| link.port_ids().next()));
    let (flows, by_the_minute) = flows_of_job(&app.cache, &loaded, &sample, window).await?;
    let earlier = match known.0.wants_account && run.started < window.from {
        true => earlier_traffic(app, &ports, run.span(now), window.from).await?,
        false => PortFlows::default(),
    };
    let counted = known.0.wants_account.then(|| latest_readings(app, &ports));
    let link_tests = crate::services::link_tests::near_job(app, fabric, run).await?;
    let diagnose = move || {
        let (Subject { id, run: job, facts, has_log, has_all_hosts, last_review, .. }, history) = &*known;
        let (fabric, seen, thresholds) = (&fabric_window.fabric, &fabric_window.seen, &thresholds);
        let (has_log, has_all_hosts) = (*has_log, *has_all_hosts);
        let case = Case {
            id,
            job,
            now,
            has_log,
            has_all_hosts,
            log: facts,
            fabric,
            seen,
            flows: &flows,
            thresholds,
            history,
            link_tests: &link_tests,
            last_review: last_review.as_ref(),
        };
        let Some(counted) = counted else { return Findings { diagnosis: verdict::diagnose(&case), account: None } };
        let counts = |port, signal| counted.get(&port).is_some_and(|latest| latest.counts(signal));
        let (diagnosis, account) = verdict::account_for(&case, &counts, &earlier);
        Findings { diagnosis, account: Some(account) }
    };
    let mut findings = tokio::task::spawn_blocking(diagnose).await?;
    if findings.diagnosis.cause_span.zip(by_the_minute).is_some_and(|(cause, since)| cause.from < since) {
        let coarse = "Congestion by the minute at the time of the error: a job this large is read by the hour.";
        findings.diagnosis.missing.push(coarse.to_owned());
    }
    Ok((findings, by_the_minute.is_some()))
}

/// The traffic of the run before `until`, just finely enough to draw it.
async fn earlier_traffic(app: &App, ports: &BTreeSet<PortId>, run: Span, until: Time) -> anyhow::Result<PortFlows> {
    const LEAST_BUCKETS: Millis = 12;
    let step = [DAY, 6 * HOUR, HOUR].into_iter().find(|step| step * LEAST_BUCKETS <= run.length());
    let mut flows = PortFlows::default();
    flows.extend(flows_by(&app.cache, ports, Span::new(run.from, until), step.unwrap_or(10 * MINUTE)).await?);
    Ok(flows)
}

/// Copies these ports' latest readings, so that the cache is not locked during a diagnosis.
fn latest_readings(app: &App, ports: &BTreeSet<PortId>) -> HashMap<PortId, Latest> {
    let live = app.cache.read();
    ports.iter().filter_map(|port| Some((*port, live.latest.get(port)?.clone()))).collect()
}
