//! A child process that does not outlive its test.

use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fs, thread};

use tempfile::NamedTempFile;

use crate::wait_for;

/// One of our programs, cut off from the developer's own `FABRICWATCH_*` settings.
pub fn program(name: &str) -> Command {
    program_under(&[], name)
}

/// `launcher` is a command, such as `nsenter`, that becomes the program which is named after it.
pub fn program_under(launcher: &[String], name: &str) -> Command {
    let beside_tests = || env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let path = env::var_os("FABRICWATCH_BIN").map_or_else(beside_tests, PathBuf::from).join(name);
    assert!(path.is_file(), "{} is missing: run cargo build --workspace", path.display());
    let mut words = launcher.iter().map(PathBuf::from).chain([path]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    for (variable, _) in env::vars_os().filter(|(variable, _)| variable.to_string_lossy().starts_with("FABRICWATCH_")) {
        command.env_remove(variable);
    }
    command
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub resident_kib: u64,
    /// Without mapped files, which the kernel may drop and read again.
    pub anonymous_kib: u64,
    pub peak_kib: u64,
    pub threads: u64,
    pub descriptors: u64,
}

/// Killed when dropped. If the test is failing, its output is printed.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Process {
        let output = NamedTempFile::new().unwrap();
        let sink = || output.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(sink()).stderr(sink()).spawn();
        Process { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn usage(&self) -> Usage {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let field = |name| {
            let value = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
            value.expect("the program runs").parse().unwrap()
        };
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count() as u64;
        Usage {
            resident_kib: field("VmRSS:"),
            anonymous_kib: field("RssAnon:"),
            peak_kib: field("VmHWM:"),
            threads: field("Threads:"),
            descriptors,
        }
    }

    /// Standard output and error so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).unwrap_or_default()).into_owned()
    }

    /// Returns the rest of the first whole line that holds `text`.
    pub fn wait_for_line(&mut self, text: &str) -> String {
        wait_for(&format!("a line with {text:?}"), || {
            let ended = self.child.try_wait().unwrap();
            let found = self.output().split_once(text).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned()));
            assert!(found.is_some() || ended.is_none(), "the program ended before it printed {text:?}: {ended:?}");
            found
        })
    }

    /// With SIGTERM.
    pub fn terminate(&mut self) -> ExitStatus {
        if self.child.try_wait().unwrap().is_none() {
            let pid = rustix::process::Pid::from_child(&self.child);
            rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        }
        self.wait()
    }

    pub fn hang_up(&self) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), rustix::process::Signal::HUP)
            .unwrap();
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the program to end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            eprintln!("--- output of process {}\n{}", self.child.id(), self.output());
        }
    }
}
