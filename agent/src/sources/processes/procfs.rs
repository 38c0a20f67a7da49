//! Reads the few files of a process that matter. It can end at any moment, so each read may find nothing.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::{fs, io};

use fabricwatch_core::model::{Millis, Process};
use rustix::fs::{RawDir, RawDirEntry, readlinkat_raw};

use super::identity::{Identity, job_in_stepd_title};
use crate::platform::{Stamp, sysfs};

/// procfs counts in hundredths of a second, whatever the kernel's own tick.
const TICK: Millis = 10;
/// The kernel allows a program 6 MiB of arguments and environment.
const MAX_ENVIRON_BYTES: u64 = 6 << 20;
const MAX_ANCESTORS: usize = 32;
const FORKED_WITHOUT_EXEC: u64 = 0x40;
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";

#[derive(Clone)]
pub struct Procfs(pub PathBuf);

#[derive(Clone, Debug)]
pub struct Stat {
    pub name: String,
    pub parent: u32,
    /// When the process started, counted from the host's boot.
    pub started: Millis,
    pub is_bare_fork: bool,
    /// The process is a zombie: it has ended, and its parent has not yet waited for it.
    pub is_dead: bool,
    /// As `wait` gives it. The kernel shows 0 to a reader that may not know it.
    pub status: i32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub uid: Option<u32>,
    pub memlock_limit: Option<u64>,
    pub pinned_bytes: Option<u64>,
}

/// Each descriptor's number, and the name of its file in `/dev/infiniband`.
pub type DeviceFiles = BTreeSet<(u32, String)>;

impl Procfs {
    /// Every PID with its folder's inode, which changes when a PID is reused.
    pub fn pids(&self) -> io::Result<Vec<(u32, u64)>> {
        let mut pids = Vec::new();
        each_numbered(&File::open(&self.0)?, |pid, entry| pids.push((pid, entry.ino())))?;
        Ok(pids)
    }

    /// The latest PID. While it stays the same, no process has started.
    pub fn newest_pid(&self) -> Option<u32> {
        sysfs::text(&self.0.join("loadavg"))?.split_whitespace().nth(4)?.parse().ok()
    }

    /// Whether this procfs shows the same PID namespace as the kernel's notices to this process.
    pub fn is_our_own(&self) -> bool {
        fs::read_link(self.0.join("self")).is_ok_and(|pid| pid.as_os_str() == std::process::id().to_string().as_str())
    }

    /// Whether this procfs shows only one container's processes.
    pub fn is_a_containers(&self) -> bool {
        fs::read_link(self.file(1, "ns/pid")).is_ok_and(|namespace| namespace.as_os_str() != FIRST_PID_NAMESPACE)
    }

    /// Why some of the host's processes cannot be seen.
    pub fn visibility_problem(&self) -> Option<&'static str> {
        match fs::read_link(self.file(1, "ns/pid")) {
            Ok(namespace) if namespace.as_os_str() == FIRST_PID_NAMESPACE => None,
            Ok(_) => Some("it sees only its own container's processes: give it the host's PID namespace"),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !self.is_our_own() => None,
            Err(_) => {
                Some("it sees only its own user's processes: it needs root, or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")
            }
        }
    }

    /// `None` only if there is no such process.
    pub fn stat(&self, pid: u32) -> io::Result<Option<Stat>> {
        match sysfs::read(&self.file(pid, "stat")) {
            Ok(bytes) => {
                parse_stat(&String::from_utf8_lossy(&bytes)).map(Some).ok_or(io::ErrorKind::InvalidData.into())
            }
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn device_files(&self, pid: u32) -> DeviceFiles {
        let (Ok(folder), mut files) = (File::open(self.file(pid, "fd")), DeviceFiles::new()) else {
            return DeviceFiles::new();
        };
        let device_file = |entry: &RawDirEntry| {
            let mut buffer = [MaybeUninit::uninit(); libc::PATH_MAX as usize];
            let (target, _) = readlinkat_raw(&folder, entry.file_name(), &mut buffer).ok()?;
            let (_, name) =
                str::from_utf8(target).ok()?.rsplit_once('/').filter(|(parent, _)| parent.ends_with("/infiniband"))?;
            name.strip_prefix("uverbs")?.parse::<u32>().is_ok().then(|| name.to_owned())
        };
        _ = each_numbered(&folder, |number, entry| files.extend(device_file(entry).map(|name| (number, name))));
        files
    }

    /// It changes with the number of the process's descriptors. `None` before Linux 6.2, which does not give that number.
    pub fn descriptors_stamp(&self, pid: u32) -> Option<Stamp> {
        Stamp::of(&self.file(pid, "fd")).filter(|stamp| stamp.size > 0)
    }

    /// The executable's name alone: a command line can hold secrets.
    pub fn program(&self, pid: u32) -> Option<String> {
        let path = fs::read_link(self.file(pid, "exe")).ok()?;
        Some(path.file_name()?.to_string_lossy().trim_end_matches(" (deleted)").to_owned())
    }

    pub fn identity(&self, pid: u32, program: Option<&str>) -> Identity {
        let environ: Box<dyn Read> = match File::open(self.file(pid, "environ")) {
            Ok(file) => Box::new(file.take(MAX_ENVIRON_BYTES)),
            Err(_) => Box::new(io::empty()),
        };
        Identity::of(BufReader::new(environ), &self.text(pid, "cgroup"), program, || self.stepd_job(pid))
    }

    /// Only root's `slurmstepd` counts, since a user can give a process any title.
    fn stepd_job(&self, pid: u32) -> Option<u32> {
        let parent = |pid: &u32| Some(self.stat(*pid).ok()??.parent).filter(|parent| *parent > 1);
        let ancestors = std::iter::successors(parent(&pid), parent).take(MAX_ANCESTORS);
        let is_roots = |pid: &u32| word_after(&self.text(*pid, "status"), "Uid:") == Some("0");
        ancestors.filter(is_roots).find_map(|pid| job_in_stepd_title(&self.text(pid, "cmdline")))
    }

    pub fn usage(&self, pid: u32) -> Usage {
        let (status, limits) = (self.text(pid, "status"), self.text(pid, "limits"));
        let bytes = |limit: &str| if limit == "unlimited" { Some(Process::UNLIMITED) } else { limit.parse().ok() };
        Usage {
            uid: word_after(&status, "Uid:").and_then(|uid| uid.parse().ok()),
            memlock_limit: word_after(&limits, "Max locked memory").and_then(bytes),
            pinned_bytes: word_after(&status, "VmPin:").and_then(|kib| kib.parse::<u64>().ok()?.checked_mul(1024)),
        }
    }

    fn file(&self, pid: u32, name: &str) -> PathBuf {
        self.0.join(format!("{pid}/{name}"))
    }

    fn text(&self, pid: u32, name: &str) -> String {
        String::from_utf8_lossy(&sysfs::read(&self.file(pid, name)).unwrap_or_default()).into_owned()
    }
}

/// Visits the entries whose name is a number. It allocates nothing for each, since there are thousands.
fn each_numbered(folder: &File, mut visit: impl FnMut(u32, &RawDirEntry)) -> io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 16 << 10];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(entry) = entries.next().transpose()? {
        if let Some(number) = entry.file_name().to_str().ok().and_then(|name| name.parse().ok()) {
            visit(number, &entry);
        }
    }
    Ok(())
}

fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()
}

fn parse_stat(text: &str) -> Option<Stat> {
    // The name is the user's choice, and may hold brackets and spaces.
    let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<&str> = rest.split_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    Some(Stat {
        name: name.to_owned(),
        parent: field(4)? as u32,
        started: (field(22)? as Millis).checked_mul(TICK)?,
        is_bare_fork: field(9)? & FORKED_WITHOUT_EXEC != 0,
        // A main thread that has left the others running is a zombie too.
        is_dead: matches!(fields[0], "Z" | "X") && field(20)? <= 1,
        status: field(52).unwrap_or(0) as i32,
    })
}
