//! The steps from the first error's own row, and which general steps they replace.

use super::hosts::on;
use crate::logs::{Package, Step};
use crate::model::NextStep;
use crate::verdict::log::Case;
use crate::verdict::scheduler::Scheduler;

/// A row knows neither the job's scheduler nor its GPUs' vendor, so a step for another one is left out.
pub fn steps(case: &Case) -> Vec<NextStep> {
    let steps = case.first.advice.steps.iter().map(|step| match *step {
        Step::Say(text) => NextStep::advice(text),
        Step::Run(text, command) => NextStep::run(text, command),
        Step::OnHost(text, command) => on(case, case.host(), text, command),
    });
    let (has_slurm, has_amd) =
        (Scheduler::of(case.facts) == Scheduler::Slurm, case.facts.software.names(Package::Rocm));
    steps.filter(|step| (has_slurm || !mentions(step, "srun ")) && !(has_amd && mentions(step, "nvidia-smi"))).collect()
}

pub fn mentions(step: &NextStep, words: &str) -> bool {
    step.text.contains(words) || step.command.as_ref().is_some_and(|command| command.contains(words))
}

/// Whether `advised` already names the variables that `step` sets, or runs one of its tools.
pub fn covers(advised: &[NextStep], step: &NextStep) -> bool {
    match step.command.as_ref().and_then(|command| command.strip_prefix("export ")) {
        Some(variables) => {
            let mut names = variables.split(' ').filter_map(|variable| variable.split_once('='));
            names.all(|(name, _)| advised.iter().any(|earlier| mentions(earlier, name)))
        }
        None => tools(step).any(|tool| advised.iter().flat_map(tools).any(|earlier| earlier == tool)),
    }
}

/// The programs that a step runs, on any host. A program with subcommands is given with its subcommand.
fn tools(step: &NextStep) -> impl Iterator<Item = Vec<&str>> {
    let command = step.command.as_deref().unwrap_or_default();
    let remote = command.strip_prefix("ssh ").and_then(|rest| rest.split_once(' '));
    let parts = remote.map_or(command, |(_, command)| command.trim_matches('\'')).split_terminator("; ");
    parts.map(|part| {
        let length = match part.split(' ').next() {
            Some("grep" | "getent" | "srun" | "ibv_devinfo") => usize::MAX,
            Some("ip" | "nvidia-smi") => 2,
            _ => 1,
        };
        part.split(' ').take(length).collect()
    })
}
