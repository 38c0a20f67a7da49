//! A job under Kubernetes: the object that it is, and each run of its pods' containers.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{MINUTE, Millis, Time};

/// The object that a user created, such as a Job or a JobSet.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Workload {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Workload {
    /// A bare pod. Nothing says which other pods it works with.
    pub fn is_pod(&self) -> bool {
        self.kind == "Pod"
    }
}

/// One run of a container that does a pod's work. A restart is another run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct PodRun {
    pub pod: String,
    pub uid: String,
    pub container: String,
    /// How many runs of this container came before.
    pub restarts: u32,
    pub node: String,
    /// Its part in the job, such as `worker`. Empty if all pods have the same.
    pub role: String,
    /// Its number within its role. It counts pods, and not ranks.
    pub index: Option<u32>,
    /// What its programs print as their host, if that is not the pod's name.
    pub hostname: Option<String>,
    pub addresses: Vec<PodAddress>,
    pub gpus: u32,
    /// As the pod's spec writes it, such as `48Gi`.
    pub memory_limit: Option<String>,
    /// False if nothing in its spec could give it an RDMA device.
    pub may_use_rdma: bool,
    pub started: Time,
    pub end: Option<PodEnd>,
}

/// An address of a pod, with the device behind it where Multus names one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PodAddress {
    #[schema(value_type = String)]
    pub ip: IpAddr,
    pub rdma_device: Option<String>,
    pub pci_address: Option<String>,
    /// For a virtual function, that of its physical function.
    pub physical_pci_address: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PodEnd {
    /// When it ended by itself, or when it was told to stop.
    pub time: Time,
    pub cause: PodEnding,
    pub exit_code: Option<i32>,
    /// In the words of Kubernetes, where they add something.
    pub message: Option<String>,
}

/// Of ends in the same second, the first in this order is taken to have caused the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PodEnding {
    NodeLost,
    Preempted,
    Evicted,
    TimedOut,
    OutOfMemory,
    NotStarted,
    Failed,
    /// A person or a controller deleted it, and no other pod had failed.
    Deleted,
    /// It was deleted because another pod of its job had failed.
    Victim,
    /// It vanished while nothing watched the API.
    Unknown,
    Succeeded,
}

impl PodEnding {
    /// Something outside the pod ended it, so what it printed from then on is a consequence.
    pub fn is_stop(self) -> bool {
        use PodEnding::*;
        matches!(self, Preempted | Evicted | TimedOut | Deleted | Victim)
    }

    /// The [`super::JobUpdate::state`] of an attempt that this ended.
    pub fn state(self) -> &'static str {
        match self {
            PodEnding::NodeLost => "node_fail",
            PodEnding::Preempted => "preempted",
            PodEnding::Evicted => "evicted",
            PodEnding::TimedOut => "timeout",
            PodEnding::OutOfMemory => "out_of_memory",
            PodEnding::NotStarted | PodEnding::Failed | PodEnding::Victim => "failed",
            PodEnding::Deleted => "cancelled",
            PodEnding::Unknown => "unknown",
            PodEnding::Succeeded => "completed",
        }
    }
}

impl PodEnd {
    /// The words that follow a pod's name: "exited with code 1".
    pub fn describe(&self) -> String {
        match (self.cause, self.exit_code) {
            (PodEnding::Failed, Some(code)) => return format!("exited with code {code}"),
            (PodEnding::Failed, None) => "failed",
            (PodEnding::NodeLost, _) => "was lost with its node",
            (PodEnding::Preempted, _) => "was preempted",
            (PodEnding::Evicted, _) => "was evicted",
            (PodEnding::TimedOut, _) => "reached its deadline",
            (PodEnding::OutOfMemory, _) => "ran out of memory and was OOM-killed",
            (PodEnding::NotStarted, _) => "could not start",
            (PodEnding::Deleted, _) => "was deleted",
            (PodEnding::Victim, _) => "was deleted because a peer had failed",
            (PodEnding::Unknown, _) => "vanished unseen",
            (PodEnding::Succeeded, _) => "succeeded",
        }
        .to_owned()
    }

    /// The job's exit code if this ended it. A pod that was stopped exits in any way.
    pub fn own_exit_code(&self) -> Option<i32> {
        self.exit_code.filter(|_| !self.cause.is_stop())
    }
}

impl PodRun {
    /// How long ranks go on waiting for one that has gone: PyTorch's longest default timeout, and a minute to exit.
    pub const LONGEST_WAIT: Millis = 31 * MINUTE;
    /// The kernel frees a killed container's memory before its end is recorded, and its peers may fail meanwhile.
    pub const OOM_LAG: Millis = 10_000;

    pub fn key(&self) -> (&str, &str, u32) {
        (&self.uid, &self.container, self.restarts)
    }

    /// Its end, unless it runs or succeeded.
    pub fn failure(&self) -> Option<&PodEnd> {
        self.end.as_ref().filter(|end| end.cause != PodEnding::Succeeded)
    }

    /// The end that the others followed. A job that ran on for long after losing a pod, as of `now`, did not need it.
    pub fn first_failure(runs: &[PodRun], now: Time) -> Option<(&PodRun, &PodEnd)> {
        let last = runs.iter().map(|run| run.end.as_ref().map_or(now, |end| end.time)).max()?;
        let is_outlived = |end: &PodEnd| {
            (end.cause.is_stop() || end.cause == PodEnding::Unknown) && last - end.time > PodRun::LONGEST_WAIT
        };
        let began = |end: &PodEnd| end.time - if end.cause == PodEnding::OutOfMemory { PodRun::OOM_LAG } else { 0 };
        let failures = runs.iter().filter_map(|run| Some((run, run.failure().filter(|end| !is_outlived(end))?)));
        failures.min_by_key(|(run, end)| (began(end), end.cause, run.index))
    }

    /// The names by which a log may mean this pod, without their domain.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.pod).chain(self.hostname.as_deref())
    }

    /// Its names and addresses.
    pub fn aliases(&self) -> impl Iterator<Item = String> {
        self.names().map(String::from).chain(self.addresses.iter().map(|address| address.ip.to_string()))
    }

    /// An MPI launcher's log holds the lines of ranks on other pods.
    pub fn is_launcher(&self) -> bool {
        ["launcher", "mpimaster"].iter().any(|word| self.role.contains(word))
    }
}

/// What the path of a container's log says: `NAMESPACE_POD_UID/CONTAINER/RESTARTS.log`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodLog<'a> {
    pub uid: &'a str,
    pub container: &'a str,
    pub restarts: u32,
}

impl<'a> PodLog<'a> {
    pub fn parse(path: &'a str) -> Option<PodLog<'a>> {
        let mut parts = path.rsplit('/');
        let (file, container, pod) = (parts.next()?, parts.next()?, parts.next()?);
        Some(PodLog { uid: PodLog::uid_of_folder(pod)?, container, restarts: file.split_once(".log")?.0.parse().ok()? })
    }

    pub fn uid_of_folder(name: &str) -> Option<&str> {
        name.split('_').nth(2).filter(|uid| is_uid(uid))
    }

    pub fn key(self) -> (&'a str, &'a str, u32) {
        (self.uid, self.container, self.restarts)
    }
}

/// The pod that holds a process, from its `/proc/PID/cgroup`. The systemd driver writes the UID with `_` for `-`.
pub fn pod_of_cgroup(cgroups: &str) -> Option<String> {
    cgroups.split(['/', '\n']).find_map(|folder| {
        let uid = folder.trim_end_matches(".slice").rsplit_once("pod")?.1.replace('_', "-");
        is_uid(&uid).then_some(uid)
    })
}

fn is_uid(text: &str) -> bool {
    text.len() == 36 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    const UID: &str = "0b6f1c2e-7d3a-4e5f-8a9b-0c1d2e3f4a5b";

    #[test]
    fn a_pod_is_found_under_each_cgroup_driver_and_from_another_cgroup_namespace() {
        let slice = UID.replace('-', "_");
        for cgroup in [
            format!("0::/kubepods/burstable/pod{UID}/4f2a\n"),
            format!("0::/../../pod{UID}/4f2a\n"),
            format!("0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{slice}.slice/crio-4f.scope\n"),
            format!("12:pids:/kubepods/pod{UID}\n11:memory:/kubepods/pod{UID}\n"),
        ] {
            assert_eq!(pod_of_cgroup(&cgroup).as_deref(), Some(UID), "{cgroup}");
        }
        assert_eq!(pod_of_cgroup("0::/machine.slice/libpod-4f2a.scope\n0::/kubepods/besteffort\n"), None);
    }

    #[test]
    fn a_rotated_log_is_still_its_runs() {
        for file in ["2.log", "2.log.20261231-101500", "2.log (2)"] {
            let path = format!("/var/log/pods/team-a_train-0-x_{UID}/main/{file}");
            assert_eq!(PodLog::parse(&path).map(PodLog::key), Some((UID, "main", 2)));
        }
        assert_eq!(PodLog::parse("/scratch/a_b_c/run/0.log"), None);
    }
}
