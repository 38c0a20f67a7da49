//! A network namespace with one address that is not loopback, so that no test listens on the machine's network.

use std::io::Write;
use std::process::Command;

use fabricwatch_tests::{Process, program_under};

pub const ADDRESS: &str = "192.0.2.1";

pub struct Network(Process);

impl Network {
    /// Where user namespaces are forbidden, it says that the test is skipped.
    pub fn new() -> Option<Network> {
        let unshare = |script: &str| {
            let mut command = Command::new("unshare");
            command.args(["--map-root-user", "--net", "sh", "-c", script]);
            command
        };
        if !unshare("true").output().is_ok_and(|output| output.status.success()) {
            // The harness would hide what `eprintln!` says in a test that passes.
            let notice = format!("SKIPPED {}: unshare cannot make a network here\n", std::thread::current().name()?);
            std::io::stderr().write_all(notice.as_bytes()).unwrap();
            return None;
        }
        let script = format!("PATH=$PATH:/usr/sbin; ip link set lo up && ip address add {ADDRESS}/32 dev lo");
        let mut holder = Process::spawn(&mut unshare(&format!("{script} && echo ready && exec sleep 3600")));
        holder.wait_for_line("ready");
        Some(Network(holder))
    }

    /// The words of `line` are a program of ours and its arguments.
    pub fn command(&self, line: &str) -> Command {
        let launcher = ["nsenter", "--target", &self.0.id().to_string(), "--user", "--net", "--preserve-credentials"];
        let mut words = line.split_whitespace();
        let mut command = program_under(&launcher.map(String::from), words.next().unwrap());
        command.args(words);
        command
    }
}
