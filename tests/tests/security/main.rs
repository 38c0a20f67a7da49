//! TLS and tokens, between the real programs.

mod authority;
mod network;
mod own_ca;
mod tls;
mod tokens;

use std::fs;
use std::path::Path;
use std::process::Command;

use fabricwatch_tests::{ADMIN_TOKEN, Process, program};

/// The words of `line` are a program of ours and its arguments.
fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = program(words.next().unwrap());
    command.args(words).env("FABRICWATCH_TOKEN", ADMIN_TOKEN);
    command
}

/// Standard output, or after a failure standard error.
fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// What a command that must not start says.
fn refusal(command: &mut Command) -> String {
    let mut process = Process::spawn(command);
    assert_eq!(process.wait().code(), Some(2));
    process.output()
}

/// In one step, so that no reader sees half of it.
fn replace(file: &Path, contents: impl AsRef<[u8]>) {
    let aside = file.with_extension("new");
    fs::write(&aside, contents).unwrap();
    fs::rename(aside, file).unwrap();
}
