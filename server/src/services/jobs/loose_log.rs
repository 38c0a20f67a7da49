//! Diagnoses a log that belongs to no job that the server knows. It only reads: nothing is stored and nobody is paged.

use super::sources::Sources;
use crate::services::{ServiceError, ServiceResult};
use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::collectives::LineUp;
use fabricwatch_core::logs::{Excerpts, LogFacts};
use fabricwatch_core::model::{
    Confidence, Evidence, EvidenceKind, HOUR, Hostlist, JobUpdate, MINUTE, Millis, SECOND, Span, Time,
};
use fabricwatch_core::verdict;
use fabricwatch_core::verdict::Diagnosis;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::diagnose::{Subject, diagnose_run};
use crate::services::App;

pub const PATH: &str = "/api/v1/diagnose";
pub const MAX_EXCERPT_BYTES: usize = 4 << 20;
pub(super) const ASSUMED_RUN: Millis = HOUR;

/// Excerpts of a log to diagnose, and what is known of its job.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Trial)]
pub struct LooseLog {
    #[serde(flatten)]
    pub excerpts: Excerpts,
    /// From the whole log, and from any dumps and RAS reports. If absent, the ranks are lined up from the excerpts.
    #[serde(default)]
    pub line_ups: Vec<LineUp>,
    #[serde(flatten)]
    pub circumstances: Circumstances,
}

/// What is known of a log besides its text.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Circumstances {
    /// When the job failed.
    pub at: Option<Time>,
    /// When it started.
    pub since: Option<Time>,
    /// When its file was last written.
    pub written: Option<Time>,
    /// All of its hosts.
    #[serde(default, deserialize_with = "Hostlist::of_a_job_if_any")]
    pub nodes: Option<Hostlist>,
}

pub async fn diagnose(app: &Arc<App>, log: LooseLog) -> ServiceResult<Diagnosis> {
    log.circumstances.nodes.iter().try_for_each(Hostlist::check_for_a_job).map_err(ServiceError::invalid)?;
    let own = app.clone();
    Ok(app.job_views.in_turn(move || diagnose_here(&own, log)).await??)
}

fn diagnose_here(
    app: &Arc<App>,
    LooseLog { excerpts, line_ups, circumstances }: LooseLog,
) -> anyhow::Result<Diagnosis> {
    let is_cut = excerpts.is_cut;
    let mut facts = excerpts.read();
    if !line_ups.is_empty() {
        facts.line_ups = line_ups;
    }
    let from_log = verdict::log::judge(&facts, fabricwatch_core::model::Outcome::Unknown);
    let timing = Timing::of(&from_log, &circumstances, app.clock.now());
    let has_all_hosts = circumstances.nodes.is_some();
    let nodes = circumstances.nodes.unwrap_or_else(|| hosts_named(&facts));
    let has_hosts = !nodes.is_empty();
    let run = JobUpdate { nodes, started: timing.run.from, ended: Some(timing.run.to), ..JobUpdate::default() };
    let subject = Subject {
        id: "",
        run: &run,
        facts: &facts,
        has_log: true,
        has_all_hosts,
        wants_account: false,
        last_review: None,
    };
    let mut diagnosis = diagnose_run(&mut Sources::new(app, 1)?, subject)?.diagnosis;

    // A copied file has a new modification time, so what the server saw at a guessed time may belong to another job.
    if timing.is_guess && diagnosis.verdict != from_log.verdict {
        diagnosis.confidence = diagnosis.confidence.min(Confidence::Medium);
    }
    let first_aside = diagnosis.evidence.len().min(1);
    diagnosis.evidence.insert(first_aside, Evidence::context(EvidenceKind::Log, timing.account));
    if !has_hosts {
        diagnosis.missing.push("The job's hosts: the log names none, and --nodes gives them.".to_owned());
    }
    if is_cut {
        let limit = MAX_EXCERPT_BYTES >> 20;
        diagnosis.missing.push(format!(
            "The log has over {limit} MiB of errors; the server got only the first, and a few later ones."
        ));
    }
    Ok(diagnosis)
}

pub fn hosts_named(facts: &LogFacts) -> Hostlist {
    let in_errors = facts.errors.iter().flat_map(|error| error.host.iter().chain(&error.peer_host));
    let names: BTreeSet<&String> = in_errors.chain(facts.rank_hosts.values()).collect();
    let is_one_host = |name: &&String| name.parse::<Hostlist>().is_ok_and(|list| list.len() == 1);
    Hostlist::fold(names.into_iter().filter(is_one_host).take(Hostlist::MAX_OF_A_JOB)).parse().unwrap_or_default()
}

/// When the job is taken to have run, and why.
struct Timing {
    run: Span,
    account: String,
    is_guess: bool,
}

impl Timing {
    fn of(from_log: &Diagnosis, given: &Circumstances, now: Time) -> Timing {
        // A warning at start-up says nothing of when the job failed.
        let failure = from_log.first_error.map_or(&[][..], |first| &from_log.errors[first..]);
        let printed = failure.iter().find_map(|error| error.time);
        // Counters are read a little after the error, and people give times to the minute.
        let (failed, slack, source) = match (printed, given.at, given.written) {
            (Some(time), None, _) => (time, MINUTE, "the time in the log's lines"),
            (Some(time), Some(_), _) => (time, MINUTE, "the time in the log's lines, rather than the one given"),
            (None, Some(time), _) => (time, MINUTE, "the time given"),
            (None, None, Some(time)) => (time, 10 * SECOND, "when the file was last written (--at gives another)"),
            (None, None, None) => (now, 0, "the present, since nothing gives a time (--at does)"),
        };
        let started = given.since.filter(|since| *since <= failed).unwrap_or(failed - ASSUMED_RUN);
        let (failed_at, started_at) = (date_and_time(failed), date_and_time(started));
        Timing {
            run: Span::new(started, (failed + slack).min(now.max(failed))),
            account: format!("The server looked at {started_at} to {failed_at} UTC, going by {source}."),
            is_guess: printed.or(given.at).is_none(),
        }
    }
}

fn date_and_time(time: Time) -> String {
    time.timestamp().strftime("%Y-%m-%d %H:%M:%S").to_string()
}
