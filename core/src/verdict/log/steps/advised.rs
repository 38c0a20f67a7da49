//! The steps from the first error's own row, and which general steps they replace.

use super::hosts::on;
use crate::logs::{Action, Package, Step, Tool};
use crate::model::NextStep;
use crate::verdict::log::Case;
use crate::verdict::scheduler::Scheduler;

pub fn steps(case: &Case) -> Vec<NextStep> {
    let next_step = |step: &Step| match step.action {
        Action::Say => NextStep::advice(step.text),
        Action::Run(command) => NextStep::run(step.text, command),
        Action::OnHost(command) => on(case, case.host(), step.text, command),
    };
    fitting(case).map(|step| NextStep { audience: step.audience, ..next_step(step) }).collect()
}

/// A row knows neither the job's scheduler nor its GPUs' vendor, so a step for another one is left out.
fn fitting<'a>(case: &'a Case) -> impl Iterator<Item = &'a Step> {
    case.first.advice.steps.iter().filter(|step| match step.tool {
        Some(Tool::Srun) => Scheduler::of(case.facts) == Scheduler::Slurm,
        Some(Tool::NvidiaSmi) => !case.facts.software.names(Package::Rocm),
        None => true,
    })
}

/// Whether the row's steps, or a command of the `earlier` ones, deal with a setting.
pub fn deals_with(case: &Case, earlier: &[NextStep], setting: &str) -> bool {
    fitting(case).any(|step| step.settings.contains(&setting))
        || earlier.iter().filter_map(|step| step.command.as_ref()).any(|command| command.contains(setting))
}

/// Whether `advised` already names the variables that `step` sets, or runs one of its tools.
pub fn covers(case: &Case, advised: &[NextStep], step: &NextStep) -> bool {
    match step.command.as_ref().and_then(|command| command.strip_prefix("export ")) {
        Some(variables) => {
            let mut names = variables.split(' ').filter_map(|variable| variable.split_once('='));
            names.all(|(name, _)| deals_with(case, advised, name))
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
