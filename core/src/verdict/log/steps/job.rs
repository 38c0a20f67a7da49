//! Steps for a job that its scheduler, or a host's kernel, ended.

use std::sync::LazyLock;

use regex::Regex;

use super::hosts::{self, on};
use super::subsystem::pattern;
use crate::logs::Library;
use crate::model::NextStep;
use crate::verdict::commands::PREVIOUS_BOOT;
use crate::verdict::log::Case;
use crate::verdict::scheduler::Scheduler;

static SLURM_ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\*\*\* (?:JOB|STEP) |StepId=|\bslurm-)(\d+(?:_\d+)?)[ ./]"));

fn record(case: &Case, text: &str, columns: &str) -> NextStep {
    let mut texts = case.facts.errors.iter().flat_map(|error| [&error.text, &error.place.file]);
    let scheduler = Scheduler::of(case.facts);
    let id = texts.find_map(|text| Some(SLURM_ID.captures(text)?.get(1)?.as_str()));
    scheduler.record(text, id.filter(|_| scheduler == Scheduler::Slurm), columns)
}

pub fn ending(case: &Case) -> NextStep {
    record(case, "See how the scheduler says that the job ended.", "ExitCode,End,NodeList%30")
}

pub fn cancelled(case: &Case) -> Vec<NextStep> {
    vec![
        record(case, "See who cancelled the job, and when.", "End"),
        NextStep::advice("If it was cancelled because it hung, read what each rank printed last."),
    ]
}

pub fn time_limit(case: &Case) -> Vec<NextStep> {
    let used = record(case, "See the limit, and how the time was spent.", "Timelimit,Elapsed");
    vec![Scheduler::of(case.facts).more_time(), used]
}

pub fn out_of_memory(case: &Case) -> Vec<NextStep> {
    let used = record(case, "Compare the memory that the job used with what it asked for.", "ReqMem,MaxRSS,MaxRSSNode");
    vec![Scheduler::of(case.facts).more_memory(), used]
}

pub fn killed(case: &Case) -> Vec<NextStep> {
    if case.first.library == Library::Scheduler && case.first.reason.is_some() {
        let again = "Run again from a checkpoint, or in a queue whose jobs are not preempted.";
        return vec![ending(case), NextStep::advice(again)];
    }
    let text = "See whether the kernel killed it for memory";
    vec![on(case, case.host(), text, "dmesg -T | grep -i \"killed process\""), ending(case)]
}

pub fn host_lost(case: &Case) -> Vec<NextStep> {
    let text = "See whether the host restarted. If so, read the end of the boot before";
    vec![on(case, case.peer().or(case.host()), text, PREVIOUS_BOOT), Scheduler::of(case.facts).lost_hosts()]
}

pub fn avoid_host(case: &Case) -> Vec<NextStep> {
    match case.host().filter(|_| !hosts::names_pods(case)) {
        Some(host) => Scheduler::of(case.facts).avoid(host).collect(),
        None => vec![NextStep::advice("Run on other hosts, and have an administrator take that one out of service.")],
    }
}
