//! Diagnoses a job from its log and what was seen while it ran. All of it runs on a thread that may block.

use std::collections::BTreeSet;

use fabricwatch_core::logs::LogFacts;
use fabricwatch_core::model::{Activity, DAY, HOUR, Hostlist, JobUpdate, MINUTE, Millis, SECOND, Span, Time, Verdict};
use fabricwatch_core::telemetry::{PortFlows, PortId};
use fabricwatch_core::verdict::account::Account;
use fabricwatch_core::verdict::{self, Case, Diagnosis, LookBack};
use fabricwatch_store::{Horizons, JobInputs, StoredJob};

use super::loose_log;
use super::sources::{History, Sources, slow_trunks, wait};
use crate::services::{App, job_output};
use crate::state::window::{FabricWindow, flows_by};

const MOST_LOOKS_BACK: usize = 3;
/// Of a job that is too large to read by the minute, so many hosts stand for its habit.
const SAMPLED_HOSTS: usize = 4;

/// The readings that a diagnosis loads.
struct Scope {
    window: Span,
    /// If present, these hosts and a few others are read by the minute throughout.
    sample: Option<Vec<String>>,
}

/// A diagnosis, and what it rests on if that was asked for.
#[derive(Clone)]
pub struct Findings {
    pub diagnosis: Diagnosis,
    pub account: Option<Account>,
}

pub(super) fn compute(
    sources: &mut Sources,
    stored: &StoredJob,
    inputs: JobInputs,
    wants_account: bool,
) -> anyhow::Result<Findings> {
    let (store, now) = (&sources.app.store, sources.now);
    let (mut log, pods) = (inputs.log, wait(super::pods::of(store, stored))?);
    super::pods::arrange(&mut log, &pods, stored.job.run.span(now).to);
    let has_log = !log.is_empty() || inputs.is_followed;
    let mut facts = job_output::read(log);
    let (line_ups, left_out) =
        if inputs.has_line_ups { wait(job_output::line_ups::of(store, stored))? } else { Default::default() };
    facts.line_ups.extend(line_ups);
    let (mut run, is_reported) =
        (verdict::pods::until_first_failure(&stored.job.run, &pods, now), !stored.job.is_unreported_by_scheduler());
    let unread_pods = wait(super::pods::unread(store, stored, &pods))?;
    facts.pods = pods;
    facts.peer_pods = wait(super::pods::peers(store, stored, &facts, now))?;
    // An earlier release stored jobs of any size.
    let is_oversized = run.nodes.check_for_a_job().is_err();
    let has_all_hosts =
        is_reported && !is_oversized && !run.kubernetes.as_ref().is_some_and(|workload| workload.is_pod());
    if !is_reported {
        // The first excerpt may be the job's final error, whose cause came earlier and is counted later, so widen the
        // window.
        let around = run.span(now).widened(loose_log::ASSUMED_RUN, 10 * SECOND);
        let (started, ended) = (around.from, Some(around.to.min(now).max(run.started)));
        run = JobUpdate { nodes: loose_log::hosts_named(&facts), started, ended, ..JobUpdate::default() };
    } else if is_oversized {
        run.nodes = loose_log::hosts_named(&facts);
    }
    let last_review =
        inputs.last.filter(|_| run.ended.is_none()).and_then(|last| Some((last.computed, last.activity?)));
    let subject = Subject {
        id: &stored.job.id,
        run: &run,
        facts: &facts,
        has_log,
        has_all_hosts,
        wants_account,
        last_review: last_review.as_ref(),
    };
    let mut findings = diagnose_run(sources, subject)?;
    let survival = verdict::pods::Survival::of(&stored.job.run, &facts, now);
    if let Some(survival) = survival.filter(|_| findings.diagnosis.verdict == Verdict::NoFaultFound) {
        let mut later = diagnose_run(sources, Subject { run: &survival.job, facts: &survival.facts, ..subject })?;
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
    if is_oversized {
        let most = Hostlist::MAX_OF_A_JOB;
        diagnosis
            .missing
            .push(format!("The job names more than {most} hosts, so only those in its errors were examined."));
    }
    diagnosis.missing.extend(left_out.into_iter().chain(unread_pods));
    for (path, reason) in inputs.unread {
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
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// Empty for a log that belongs to no known job.
    pub id: &'a str,
    pub run: &'a JobUpdate,
    pub facts: &'a LogFacts,
    pub has_log: bool,
    pub has_all_hosts: bool,
    pub wants_account: bool,
    /// As [`Case::last_review`].
    pub last_review: Option<&'a (Time, Activity)>,
}

/// Diagnoses a run from its log's facts and its hosts' observations. It writes nothing.
pub(super) fn diagnose_run(sources: &mut Sources, subject: Subject) -> anyhow::Result<Findings> {
    let Subject { id, run, facts, .. } = subject;
    let window = verdict::window(run, sources.now, facts);
    let history = History::of(sources.app, id, run, run.failed() || !facts.errors.is_empty(), sources.now);
    let mut scope = Scope { window, sample: None };
    let (mut findings, mut is_coarse) = diagnose_on_likely_routes(sources, subject, &history, &scope)?;
    // Few jobs are quiet for long or have a bad link, so only those are read further back.
    for _ in 0..MOST_LOOKS_BACK {
        let Some(LookBack { from, hosts }) = findings.diagnosis.look_back.take() else { break };
        let from = from.max(run.started);
        if from >= scope.window.from && (!is_coarse || scope.sample.is_some()) {
            break;
        }
        let window = Span::new(scope.window.from.min(from - verdict::BASELINE), window.to);
        scope = Scope { window, sample: Some(hosts) };
        (findings, is_coarse) = diagnose_on_likely_routes(sources, subject, &history, &scope)?;
    }
    sources.has_read_history |= history.was_read()?;
    let Horizons { minutes, readings, .. } = sources.horizons;
    let gone = [("Counters and events", readings), ("Traffic and congestion by the minute", minutes)];
    if let Some((what, since)) = gone.into_iter().find(|(_, since)| window.from < *since) {
        let since = since.timestamp().strftime("%Y-%m-%d %H:%M");
        findings.diagnosis.missing.push(format!("{what} before {since} UTC: they are no longer kept."));
    }
    Ok(findings)
}

/// Also returns whether some of the traffic was read by the hour.
fn diagnose_on_likely_routes(
    sources: &mut Sources,
    subject: Subject,
    history: &History,
    scope: &Scope,
) -> anyhow::Result<(Findings, bool)> {
    let latest = diagnose_as_of(sources, subject, history, scope, scope.window.to)?;
    // A subnet manager routes round a link that fails, so the routes that follow a failure may hide its cause.
    let Some(cause) = latest.0.diagnosis.cause_span else { return Ok(latest) };
    if !sources.has_topology_changed(Span::new(cause.from, scope.window.to))? {
        return Ok(latest);
    }
    let earlier = diagnose_as_of(sources, subject, history, scope, cause.from)?;
    let strength = |Findings { diagnosis, .. }: &Findings| {
        (diagnosis.failure_record.as_ref().map(|own| own.is_explained), diagnosis.confidence)
    };
    Ok(if strength(&earlier.0) >= strength(&latest.0) { earlier } else { latest })
}

/// Diagnoses the run on the cabling and routes of `time`.
fn diagnose_as_of(
    sources: &mut Sources,
    subject: Subject,
    history: &History,
    scope: &Scope,
    time: Time,
) -> anyhow::Result<(Findings, bool)> {
    let (app, now, window) = (sources.app, sources.now, scope.window);
    let Subject { id, run, facts, has_log, has_all_hosts, wants_account, last_review } = subject;
    let fabric_window = sources.window(window, time)?;
    let FabricWindow { fabric, seen } = &fabric_window;
    let hosts = Vec::from_iter(run.nodes.iter().filter_map(|host| fabric.hosts.resolve(&host)));
    let ports_of =
        |hosts: &[&str]| BTreeSet::from_iter(hosts.iter().flat_map(|it| seen.ports_of(it)).map(|(id, _)| id));
    let ports = ports_of(&hosts);
    let sample = scope.sample.as_ref().map_or_else(BTreeSet::new, |wanted| {
        let spread = hosts.iter().copied().step_by(hosts.len().div_ceil(SAMPLED_HOSTS).max(1));
        ports_of(&Vec::from_iter(spread.chain(wanted.iter().map(String::as_str))))
    });
    let trunks = (hosts.len() > 1).then(|| slow_trunks(fabric)).into_iter().flatten();
    let (flows, by_the_minute) = sources.flows(&fabric_window, &(&ports | &trunks.collect()), &sample, window)?;
    sources.note_series_gap(
        &flows,
        seen,
        &ports,
        Span::new(run.started.max(window.from), run.span(now).to.max(window.from)),
    );
    let (link_tests, thresholds) = (&sources.link_tests(fabric, run)?, &app.config().thresholds);
    let earlier = match wants_account && run.started < window.from {
        true => wait(earlier_traffic(app, &ports, run.span(now), window.from))?,
        false => PortFlows::default(),
    };
    let missing_traffic = sources.missing_traffic().map(String::from);
    let case = Case {
        id,
        job: run,
        now,
        has_log,
        has_all_hosts,
        log: facts,
        fabric,
        seen,
        flows: &flows,
        thresholds,
        history,
        link_tests,
        servers_lost_at: &sources.servers_lost_at,
        missing_traffic: missing_traffic.as_deref(),
        last_review,
    };
    let mut findings = if wants_account {
        // The cache is locked for one port at a time, and not for the whole of a diagnosis.
        let counts = |port, signal| {
            ports.contains(&port) && app.cache.read().latest.get(&port).is_some_and(|it| it.counts(signal))
        };
        let (diagnosis, account) = verdict::account_for(&case, &counts, &earlier);
        Findings { diagnosis, account: Some(account) }
    } else {
        Findings { diagnosis: verdict::diagnose(&case), account: None }
    };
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
