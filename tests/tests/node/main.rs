//! `fabricwatch-agent doctor` and `check`, on made-up sysfs and procfs trees.

mod check;
mod doctor;

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::Command;

use fabricwatch_tests::{AGENT_TOKEN, Port, Sysfs, program};
use tempfile::TempDir;

/// The host `n01`, with 64 GiB and no limit on locked memory.
struct Node {
    sysfs: Sysfs,
    /// Holds `proc` and `state`.
    dir: TempDir,
    token: &'static str,
}

impl Node {
    fn new() -> Node {
        let node = Node { sysfs: Sysfs::default(), dir: TempDir::new().unwrap(), token: AGENT_TOKEN };
        node.procfs().set("meminfo", "MemTotal:       67108864 kB\nMemFree:         1000 kB");
        node.set_memlock("self", "unlimited");
        node
    }

    fn procfs(&self) -> Port {
        Port(self.dir.path().join("proc"))
    }

    fn set_memlock(&self, process: &str, limit: &str) {
        let limits = format!("Max open files   1024   4096   files\nMax locked memory   {limit}   {limit}   bytes");
        self.procfs().set(&format!("{process}/limits"), limits);
    }

    /// Each of `chain` is a PCIe function's current and maximum width and speed, from the root port to the adapter.
    fn plug(&self, port: &Port, chain: &[[(u32, &str); 2]]) {
        let mut function = Port(tempfile::tempdir_in(self.sysfs.root()).unwrap().keep());
        for (bus, modes) in chain.iter().enumerate() {
            function = Port(function.0.join(format!("0000:{bus:02x}:00.0")));
            for (kind, (width, speed)) in ["current", "max"].into_iter().zip(modes) {
                function.set(&format!("{kind}_link_width"), width);
                function.set(&format!("{kind}_link_speed"), speed);
            }
        }
        _ = fs::remove_file(port.0.join("../../device"));
        symlink(function.0, port.0.join("../../device")).unwrap();
    }

    /// The exit status and standard output.
    fn run(&self, command: &str, flags: &[&str]) -> (i32, String) {
        let mut agent = program("fabricwatch-agent");
        agent.current_dir(&self.dir).args([command, "--hostname=n01", "--procfs=proc", "--state-dir=state"]);
        agent.arg("--sysfs").arg(self.sysfs.root()).args(flags).env("FABRICWATCH_TOKEN", self.token);
        if command == "check" {
            agent.arg("--env-file=agent.env").arg("--dev").arg(self.sysfs.dev());
        }
        if !flags.iter().any(|flag| flag.starts_with("--timeout")) {
            agent.arg("--timeout=60s");
        }
        let output = agent.output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    }
}

const GEN3: &str = "8 GT/s";
const GEN4: &str = "16.0 GT/s PCIe";
const WHOLE: [(u32, &str); 2] = [(16, GEN4), (16, GEN4)];
const HALF: [(u32, &str); 2] = [(8, GEN4), (16, GEN4)];

fn pull_cable(port: &Port) {
    port.set("state", "1: DOWN");
    port.set("phys_state", "2: Polling");
}

/// Opening a pipe that has no writer blocks, as a read does in a stuck driver.
fn hang(port: &Port) {
    let file = port.0.join("counters/symbol_error");
    fs::remove_file(&file).unwrap();
    assert!(Command::new("mkfifo").arg(file).status().unwrap().success());
}

/// A server that takes connections and never answers, and the flag that names it.
fn mute_server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let flag = format!("--server=http://{}", listener.local_addr().unwrap());
    (listener, flag)
}
