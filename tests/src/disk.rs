//! A real, small file system that a test can fill. It is a tmpfs in a mount namespace of its own.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::Process;

pub struct SmallDisk {
    holder: Process,
    mount_point: TempDir,
}

impl SmallDisk {
    /// Where user namespaces are forbidden, it says that the test is skipped.
    pub fn mount() -> Option<SmallDisk> {
        let mount_point = TempDir::new().unwrap();
        let mount_and = |then: &str| {
            let mut command = Command::new("unshare");
            let script = format!("mount -t tmpfs -o size=16m none \"$0\" && {then}");
            command.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(mount_point.path());
            command
        };
        if !mount_and("true").output().is_ok_and(|output| output.status.success()) {
            // The harness would hide what `eprintln!` says in a test that passes.
            let test = std::thread::current();
            let notice = format!("SKIPPED {}: unshare cannot mount a tmpfs here\n", test.name().unwrap());
            io::stderr().write_all(notice.as_bytes()).unwrap();
            return None;
        }
        let mut holder = Process::spawn(&mut mount_and("echo mounted && exec sleep 3600"));
        holder.wait_for_line("mounted");
        Some(SmallDisk { holder, mount_point })
    }

    /// As any process can reach it, if it does not resolve links first. SQLite does.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/root{}", self.holder.id(), self.mount_point.path().display()).into()
    }

    /// As a command from [`SmallDisk::launcher`] sees it.
    pub fn path_inside(&self) -> &Path {
        self.mount_point.path()
    }

    /// The words to put before a command, to run it in the namespace.
    pub fn launcher(&self) -> Vec<String> {
        let holder = self.holder.id().to_string();
        ["nsenter", "--target", &holder, "--user", "--mount", "--preserve-credentials"].map(String::from).into()
    }

    pub fn fill(&self) {
        let mut filler = File::options().create(true).append(true).open(self.path().join("filler")).unwrap();
        let refusal = io::copy(&mut io::repeat(0).take(1 << 30), &mut filler).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        fs::remove_file(self.path().join("filler")).unwrap();
    }
}
