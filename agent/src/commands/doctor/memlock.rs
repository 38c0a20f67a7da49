//! The limits on locked memory that jobs would inherit. Registering memory locks it.

use std::fs;
use std::path::Path;

use bytesize::ByteSize;
use serde::{Serialize, Serializer};

use super::Problem;
use crate::platform::sysfs::text;

/// Daemons that start jobs. A job gets their limit, whatever `limits.conf` gives a login shell.
const LAUNCHERS: [&str; 5] = ["slurmd", "pbs_mom", "sge_execd", "sbatchd", "containerd"];
const OWN: &str = "this shell";

#[derive(Serialize)]
pub struct Memlock {
    pub process: String,
    pub pid: Option<u32>,
    pub soft: Limit,
    pub hard: Limit,
}

/// A memlock limit in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Limit(u64);

impl Limit {
    const NONE: Limit = Limit(u64::MAX);
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if *self == Limit::NONE { f.write_str("unlimited") } else { ByteSize(self.0).fmt(f) }
    }
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if *self == Limit::NONE { serializer.serialize_str("unlimited") } else { serializer.serialize_u64(self.0) }
    }
}

pub fn limits(procfs: &Path) -> Vec<Memlock> {
    let launchers = fs::read_dir(procfs).into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let name = text(&entry.path().join("comm")).filter(|name| LAUNCHERS.contains(&name.as_str()))?;
        read(&entry.path(), name, Some(pid))
    });
    read(&procfs.join("self"), OWN.into(), None).into_iter().chain(launchers).collect()
}

fn read(folder: &Path, process: String, pid: Option<u32>) -> Option<Memlock> {
    let limits = text(&folder.join("limits"))?;
    let words = limits.lines().find_map(|line| line.strip_prefix("Max locked memory"))?.split_whitespace();
    let mut values =
        words.map_while(|word| if word == "unlimited" { Some(Limit::NONE) } else { word.parse().ok().map(Limit) });
    Some(Memlock { process, pid, soft: values.next()?, hard: values.next()? })
}

/// Where a daemon starts the jobs, this shell's limit is not theirs.
pub fn problems(limits: &[Memlock], memory_bytes: Option<u64>) -> impl Iterator<Item = Problem> {
    let has_launcher = limits.iter().any(|limit| limit.pid.is_some());
    let enough = memory_bytes.map_or(1 << 30, |bytes| bytes / 2);
    let low = limits.iter().filter(move |limit| limit.pid.is_some() == has_launcher && limit.soft.0 < enough);
    low.map(|Memlock { process, pid, soft, .. }| {
        let advice = match pid {
            Some(_) => format!("Set LimitMEMLOCK=infinity in the systemd unit of {process}, and restart it."),
            None => "Put '* - memlock unlimited' in a file in /etc/security/limits.d, and log in again.".into(),
        };
        Problem::new(format!("processes started by {process} can lock, and so register, only {soft}")).advise(advice)
    })
}
