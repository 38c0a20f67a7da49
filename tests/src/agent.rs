//! The real `fabricwatch-agent`, reading a made-up sysfs as often as it can.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{AGENT_TOKEN, Process, Sysfs, program};

pub struct Agent {
    pub process: Process,
    /// What [`Agent::restart`] runs.
    pub command: Command,
    state_dir: PathBuf,
    _own_state: Option<TempDir>,
}

impl Agent {
    pub fn start(url: &str, host: &str, sysfs: &Sysfs, flags: &[&str]) -> Agent {
        let state = TempDir::new().unwrap();
        let agent = Agent::start_in(state.path(), url, host, sysfs, flags);
        Agent { _own_state: Some(state), ..agent }
    }

    pub fn start_in(state_dir: &Path, url: &str, host: &str, sysfs: &Sysfs, flags: &[&str]) -> Agent {
        let mut command = program("fabricwatch-agent");
        command.args(["--server", url, "--hostname", host, "--interval", "100ms"]).args(flags);
        command.arg("--sysfs").arg(sysfs.root()).arg("--state-dir").arg(state_dir);
        command.arg("--dev").arg(sysfs.dev());
        command.env("FABRICWATCH_TOKEN", AGENT_TOKEN);
        Agent { process: Process::spawn(&mut command), command, state_dir: state_dir.into(), _own_state: None }
    }

    /// Kills it if it still runs, and starts it on the same spool.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command);
    }

    pub fn spool_dir(&self) -> PathBuf {
        self.state_dir.join("spool")
    }
}
