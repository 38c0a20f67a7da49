//! Takes the agent's settings from its service's environment file. NHC, Nagios and Slurm start a command with none of them.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use clap::Args;

/// Starts this command again with the file's settings, under those that it was given. Returns only if it does not: with
/// `Ok` if the file cannot be read or sets nothing, and else with the reason.
pub fn restart_with<Options: Args>(command: &'static str, path: &Path) -> Result<(), String> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let variables: Vec<_> = variables(&text).filter(|(name, _)| env::var_os(name).is_none()).collect();
    if variables.is_empty() {
        return Ok(());
    }
    let value = |wanted: &str| variables.iter().rfind(|(name, _)| *name == wanted).map(|(_, value)| *value);
    let options = value("FABRICWATCH_AGENT_OPTIONS").unwrap_or_default().split_whitespace().map(OsString::from);
    let given = env::args_os().skip(2).chain(["--env-file=/dev/null".into()]);
    let words: Vec<OsString> = [command.into()].into_iter().chain(options).chain(given).collect();
    // A mistake in a file that every node shares must not fail them all as bad usage.
    let server = value("FABRICWATCH_SERVER").map(|server| format!("--server={server}").into());
    let parsed =
        Options::augment_args(clap::Command::new(command)).try_get_matches_from(words.iter().cloned().chain(server));
    parsed.map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())?;
    Err(Command::new("/proc/self/exe").args(words).envs(variables).exec().to_string())
}

/// Our `NAME=value` lines, whose value may be in quotes.
fn variables(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let pairs = pairs.map(|(name, value)| (name.trim(), value.trim().trim_matches(['"', '\''])));
    pairs.filter(|(name, value)| name.starts_with("FABRICWATCH_") && !value.is_empty())
}
