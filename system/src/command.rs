//! Runs another program for its output.

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

/// Our token, and settings that would change what Slurm's commands list.
const WITHHELD: [&str; 5] = ["FABRICWATCH_", "SQUEUE_", "SACCT_", "SINFO_", "SCONTROL_"];

pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    let is_withheld = |name: &str| WITHHELD.iter().any(|prefix| name.starts_with(prefix));
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_withheld)) {
        command.env_remove(name);
    }
    command.env("SLURM_TIME_FORMAT", "%s").stdin(Stdio::null());
    command
}

pub fn run(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} failed: {:.300}",
        complaint.lines().last().unwrap_or("it gave no reason")
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
