//! MUNGE credentials, by which a process proves its user to another host of the cluster.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use crate::command::{command, run};

pub const PREFIX: &str = "MUNGE:";
/// A credential that was made for another service, such as Slurm, does not hold this.
const PAYLOAD: &str = "fabricwatch";
/// Short enough to fit a pipe, so that writing it cannot block.
const LONGEST: usize = 2048;

fn munge_command(program: &str, socket: Option<&Path>) -> Command {
    let mut command = command(program);
    socket.into_iter().for_each(|socket| _ = command.arg("--socket").arg(socket));
    command
}

/// A credential of this process's user. It can be used once.
pub fn credential(socket: Option<&Path>) -> anyhow::Result<String> {
    Ok(run(munge_command("munge", socket).args(["--string", PAYLOAD]))?.trim().to_owned())
}

/// The login name of whoever made the credential.
pub fn user_of(credential: &str, socket: Option<&Path>) -> anyhow::Result<String> {
    ensure!(credential.len() <= LONGEST, "it is too long");
    let (reader, mut writer) = std::io::pipe()?;
    writer.write_all(credential.as_bytes())?;
    drop(writer);
    let text = run(munge_command("unmunge", socket).args(["--keys", "UID"]).stdin(Stdio::from(reader)))?;
    let (head, payload) = text.split_once("\n\n").context("unmunge printed no user")?;
    ensure!(payload == PAYLOAD, "it was made for another service");
    let (name, id) = head.trim_start_matches("UID:").trim().rsplit_once(' ').context("unmunge printed no user")?;
    ensure!(name != "???", "the server's host does not know the user id {id}");
    Ok(name.to_owned())
}
