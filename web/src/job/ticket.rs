//! A diagnosis as plain text for the job's owner. It is built from the parts that can hold nothing of other users.

use fabricwatch_core::model::{Evidence, Job, Outcome, Stance};
use fabricwatch_core::verdict::account::{Dating, Entry, Lane, Timeline};
use fabricwatch_core::verdict::{Diagnosis, owner};

use super::EarlierAttempts;
use super::timeline::{lane_name, when};
use crate::words;

const MOST_SUSPECTS: usize = 8;
const MOST_ENTRIES: usize = 16;
const LONGEST_LINE: usize = 1000;

pub fn ticket(of_job: Option<(&Job, &EarlierAttempts)>, diagnosis: &Diagnosis, timeline: &Timeline) -> String {
    let job = of_job.map(|(job, _)| job);
    let diagnosis = &diagnosis.clone().for_owner(job.map_or("", |job| &job.run.name));
    let mut parts = vec![job.map(identity).unwrap_or_default(), answers(of_job, diagnosis)];
    parts.push(own_steps(diagnosis));
    parts.push(job.map(facts).unwrap_or_default());
    let mut verdict = verdict(diagnosis);
    if let Some((job, earlier)) = of_job.filter(|(_, earlier)| !earlier.rows.is_empty()) {
        parts.push([vec!["Earlier attempts:".to_owned()], earlier.ticket_lines()].concat());
        verdict.insert(0, format!("Attempt {}: {}", job.attempt, words::outcome(job)));
    }
    parts.push(verdict);
    let mut section = |title: &str, lines: Vec<String>| {
        parts.extend((!lines.is_empty()).then(|| [vec![format!("{title}:")], lines].concat()));
    };
    section(
        "First error",
        diagnosis.first().map(|error| format!("  {}: {}", error.place, error.text)).into_iter().collect(),
    );
    // The reasons for a verdict that was overruled would only mislead.
    if diagnosis.overruled.is_none() {
        let suspects = diagnosis.suspects.iter().map(|suspect| format!("  {suspect}"));
        section("Suspects", suspects.take(MOST_SUSPECTS).collect());
        section("Why this is the cause", diagnosis.chain.iter().flatten().map(|test| format!("  {test}")).collect());
        let mut evidence: Vec<_> = diagnosis.evidence.iter().map(evidence_line).collect();
        evidence.dedup();
        section("Evidence (+ for, - against)", evidence);
        section("Seen nearby, and ruled out", diagnosis.nearby.iter().map(|fault| format!("  {fault}")).collect());
        section("Not seen", diagnosis.missing.iter().map(|text| format!("  ? {text}")).collect());
    }
    section(
        &format!("Timeline ({}, UTC)", timeline.window.to.timestamp().strftime("%F")),
        entries(diagnosis, timeline),
    );
    parts.retain(|lines| !lines.is_empty());
    let paragraph = |lines: &Vec<String>| lines.iter().map(|line| plain(line) + "\n").collect::<String>();
    parts.iter().map(paragraph).collect::<Vec<_>>().join("\n")
}

fn identity(job: &Job) -> Vec<String> {
    let raw_id = (job.label() != job.id).then(|| format!("Raw id: {}", job.id));
    [format!("Job: {}", job.label())].into_iter().chain(raw_id).collect()
}

/// Whether it was the program, and whether to resubmit.
pub fn two_answers(of_job: Option<(&Job, &EarlierAttempts)>, diagnosis: &Diagnosis) -> [&'static str; 2] {
    let (outcome, was_rerun) = of_job.map_or((Outcome::Unknown, false), |(job, attempts)| {
        (if job.is_unreported_by_scheduler() { Outcome::Unknown } else { job.run.outcome() }, attempts.was_rerun)
    });
    [owner::was_it_the_program(diagnosis), owner::should_resubmit(diagnosis, outcome, was_rerun)]
}

fn answers(of_job: Option<(&Job, &EarlierAttempts)>, diagnosis: &Diagnosis) -> Vec<String> {
    let [was_it, resubmit] = two_answers(of_job, diagnosis);
    let lines = [
        format!("Was it your program? {was_it}"),
        format!("Should you resubmit? {resubmit}"),
        format!("What happened: {}", diagnosis.summary),
    ];
    lines.into_iter().chain(diagnosis.simulated.then(|| "This rests on simulated data.".to_owned())).collect()
}

/// The steps that a user can take. Those of a verdict that was overruled would only mislead.
fn own_steps(diagnosis: &Diagnosis) -> Vec<String> {
    let steps = diagnosis.next_steps.iter().filter(|_| diagnosis.overruled.is_none());
    let mut lines = Vec::new();
    for (step, number) in steps.zip(1..) {
        lines.extend((number == 1).then(|| "What you can do:".to_owned()));
        lines.push(format!("  {number}. {}", step.text));
        lines.extend(step.command.iter().map(|command| format!("       {command}")));
    }
    lines
}

fn facts(job: &Job) -> Vec<String> {
    let run = &job.run;
    let facts = [
        ("Cluster", job.cluster.clone()),
        ("Attempt", if job.attempt > 1 { job.attempt.to_string() } else { String::new() }),
        ("Name", run.name.clone()),
        (if run.kubernetes.is_some() { "Namespace" } else { "User" }, run.user.clone()),
        ("Hosts", run.nodes.to_string()),
        ("Started", words::moment(&run.started)),
        ("Ended", run.ended.as_ref().map(words::moment).unwrap_or_default()),
        ("GPUs", run.gpus.map(words::grouped).unwrap_or_default()),
        ("State", words::outcome(job)),
    ];
    facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {value}")).collect()
}

fn verdict(diagnosis: &Diagnosis) -> Vec<String> {
    let confidence = format!(" ({} confidence)", diagnosis.confidence.as_str());
    let confidence = if diagnosis.overruled.is_none() { &confidence } else { "" };
    let (verdict, who) = (words::verdict(&diagnosis.verdict), diagnosis.verdict.who_acts());
    vec![format!("Verdict: {verdict}{confidence}. Who acts: {who}.")]
}

fn evidence_line(evidence: &Evidence) -> String {
    let mark = match evidence.stance {
        Stance::For => '+',
        Stance::Against => '-',
        Stance::Context => '.',
    };
    format!("  {mark} {}", evidence.text)
}

/// The timeline entries nearest to the failure, as lines.
fn entries(diagnosis: &Diagnosis, timeline: &Timeline) -> Vec<String> {
    let is_near = |entry: &Entry| diagnosis.cause_span.is_some_and(|cause| entry.span.overlaps(cause));
    let mut kept: Vec<_> = timeline.entries.iter().enumerate().collect();
    kept.sort_by_key(|(_, entry)| {
        (!entry.is_first_error, !is_near(entry), entry.lane != Lane::Events, entry.dating == Dating::Unknown)
    });
    kept.truncate(MOST_ENTRIES);
    kept.sort_by_key(|(order, _)| *order);
    let line = |(_, entry): &(usize, &Entry)| {
        let place = if entry.place.is_empty() { String::new() } else { format!("{}: ", entry.place) };
        let count = if entry.count > 1 { format!(" ({} times)", words::grouped(entry.count)) } else { String::new() };
        format!(
            "  {:<17}  {:<9}  {place}{}{count}",
            when(entry, timeline.window.to),
            lane_name(&entry.lane),
            entry.text
        )
    };
    let omitted = timeline.omitted + timeline.entries.len() - kept.len();
    kept.iter().map(line).chain((omitted > 0).then(|| format!("  and {} more", words::grouped(omitted)))).collect()
}

/// Replaces control characters and truncates, so that users' text cannot add lines or inject terminal escapes.
fn plain(line: &str) -> String {
    let shown = line.chars().take(LONGEST_LINE).map(|c| if c.is_control() { ' ' } else { c });
    shown.chain(line.chars().nth(LONGEST_LINE).map(|_| '…')).collect()
}
