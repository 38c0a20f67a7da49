//! The kinds of object that make jobs, and the labels by which their pods say what part they have.

use crate::model::Workload;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub name: &'static str,
    /// Stands in a job's id, so that objects of different kinds can share a name.
    word: &'static str,
}

pub(super) const POD: &Kind = &Kind { group: "", name: "Pod", word: "pod" };
pub(super) const JOB: &Kind = &Kind { group: "batch", name: "Job", word: "job" };
pub(super) const LEADER_WORKER_SET: &Kind =
    &Kind { group: "leaderworkerset.x-k8s.io", name: "LeaderWorkerSet", word: "leaderworkerset" };

pub const KINDS: [&Kind; 8] = [
    POD,
    JOB,
    LEADER_WORKER_SET,
    &Kind { group: "jobset.x-k8s.io", name: "JobSet", word: "jobset" },
    &Kind { group: "kubeflow.org", name: "PyTorchJob", word: "pytorchjob" },
    &Kind { group: "kubeflow.org", name: "MPIJob", word: "mpijob" },
    &Kind { group: "trainer.kubeflow.org", name: "TrainJob", word: "trainjob" },
    &Kind { group: "batch.volcano.sh", name: "Job", word: "vcjob" },
];

/// Those that a pod has, joined, are its role.
pub(super) const ROLE_LABELS: [&str; 5] = [
    "jobset.sigs.k8s.io/replicatedjob-name",
    "jobset.sigs.k8s.io/job-index",
    "training.kubeflow.org/replica-type",
    "training.kubeflow.org/job-role",
    "volcano.sh/task-spec",
];

pub(super) const INDEX_LABELS: [&str; 4] = [
    "batch.kubernetes.io/job-completion-index",
    "training.kubeflow.org/replica-index",
    "leaderworkerset.sigs.k8s.io/worker-index",
    "volcano.sh/task-index",
];

pub(super) const SET_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";
pub(super) const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";

impl Kind {
    pub(super) fn of(workload: &Workload) -> Option<&'static Kind> {
        let group = workload.api_version.rsplit_once('/').map_or("", |(group, _)| group);
        KINDS.into_iter().find(|kind| kind.group == group && kind.name == workload.kind)
    }

    /// Every cluster has it. The others come with an operator.
    pub fn is_built_in(&self) -> bool {
        [POD, JOB].contains(&self)
    }

    /// `NAMESPACE:NAME` for a Job, and else `NAMESPACE:KIND:NAME`. No name can hold a colon.
    pub(super) fn job_id(&self, namespace: &str, name: &str) -> String {
        const LONGEST_NAME: usize = 160;
        // Generated names differ at their end.
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..];
        if self == JOB { format!("{namespace}:{name}") } else { format!("{namespace}:{}:{name}", self.word) }
    }
}

/// The object as `kubectl` takes it: `jobset/train`.
pub fn kubectl_name(workload: &Workload) -> String {
    format!("{}/{}", Kind::of(workload).map_or(&*workload.kind, |kind| kind.word), workload.name)
}
