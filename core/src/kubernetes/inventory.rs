//! What the API shows now: the pods that belong to jobs, sorted into those jobs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::json::text;
use super::kinds::{GROUP_LABEL, KINDS, Kind, LEADER_WORKER_SET, POD, SET_LABEL};
use super::owner::{self, Condition, Owner};
use super::pod;
use crate::model::{Millis, PodRun, SECOND, Time, Workload};

/// How long a pod waits for its owners, which come by other watches.
const OWNER_LAG: Millis = 10 * SECOND;
/// The longest chain is a Job, its JobSet and its TrainJob.
const MOST_OWNERS: usize = 4;

pub enum Change {
    /// All objects of the kind follow, and then `Listed`.
    Listing,
    Applied(Value),
    Deleted(Value),
    Listed,
}

/// A job as the API shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct SeenJob {
    pub id: String,
    pub name: String,
    pub workload: Workload,
    pub condition: Condition,
    pub runs: Vec<PodRun>,
}

/// The object's UID, and the job's id. A LeaderWorkerSet has a job for each group, and a name can be used again.
type JobKey = (String, String);

#[derive(Default)]
pub struct Inventory {
    rdma_resources: Vec<String>,
    owners: HashMap<String, Owner>,
    /// Each is kept for a while, since its pods' last states come later.
    deleted_owners: Vec<(Time, String)>,
    pods: HashMap<String, Pod>,
    /// The pods that have not been given a job yet.
    unplaced: BTreeSet<String>,
    jobs: BTreeMap<JobKey, Job>,
    changed: BTreeSet<JobKey>,
    listed: BTreeSet<&'static Kind>,
    /// For each kind that is being listed, the UIDs that the list has not shown yet.
    unconfirmed: BTreeMap<&'static Kind, HashSet<String>>,
}

struct Pod {
    /// Its controller, its LeaderWorkerSet without a UID, or itself.
    owner: Workload,
    group: Option<String>,
    found: Time,
    runs: Vec<PodRun>,
    has_succeeded: bool,
    job: Option<JobKey>,
    is_deleted: bool,
}

struct Job {
    name: String,
    workload: Workload,
    pods: BTreeSet<String>,
}

impl Inventory {
    /// A bare pod is a job if it requests one of these, or a resource with a usual name for RDMA.
    pub fn new(rdma_resources: Vec<String>) -> Inventory {
        Inventory { rdma_resources, ..Inventory::default() }
    }

    pub fn apply(&mut self, kind: &'static Kind, change: Change, now: Time) {
        match change {
            Change::Listing => {
                let owners = self.owners.iter().filter(|(_, owner)| Kind::of(&owner.workload) == Some(kind));
                let pods = self.pods.iter().filter(|(_, pod)| kind == POD && !pod.is_deleted);
                let uids = owners.map(|(uid, _)| uid).chain(pods.map(|(uid, _)| uid)).cloned().collect();
                self.unconfirmed.insert(kind, uids);
            }
            Change::Listed => {
                self.listed.insert(kind);
                self.unconfirmed.remove(kind).into_iter().flatten().for_each(|uid| self.forget(&uid));
            }
            Change::Applied(object) => {
                let uid = text(&object["metadata"]["uid"]);
                self.unconfirmed.get_mut(kind).into_iter().for_each(|uids| _ = uids.remove(uid));
                if kind == POD { self.apply_pod(&object, None, now) } else { self.apply_owner(Owner::of(&object)) }
            }
            Change::Deleted(object) if kind == POD => self.apply_pod(&object, Some(now), now),
            Change::Deleted(object) => {
                // An object that is deleted as it finishes keeps the word on how it did.
                let mut owner = Owner::of(&object);
                if matches!(owner.condition, Condition::Active | Condition::Suspended) {
                    owner.condition = Condition::Deleted;
                }
                self.deleted_owners.push((now, owner.workload.uid.clone()));
                self.apply_owner(owner);
            }
        }
    }

    /// Whether every kind has been listed. Until then a job that is absent may only not have come yet.
    pub fn is_complete(&self) -> bool {
        self.listed.len() == KINDS.len()
    }

    fn jobs_of(&self, uid: &str) -> Vec<JobKey> {
        let from = self.jobs.range((uid.to_owned(), String::new())..).map(|(key, _)| key);
        from.take_while(|key| key.0 == uid).cloned().collect()
    }

    fn apply_owner(&mut self, owner: Owner) {
        let (uid, condition) = (owner.workload.uid.clone(), owner.condition);
        if self.owners.insert(uid.clone(), owner).is_none_or(|before| before.condition != condition) {
            self.changed.extend(self.jobs_of(&uid));
        }
    }

    /// For an object that vanished between two lists.
    fn forget(&mut self, uid: &str) {
        self.owners.remove(uid);
        self.changed.extend(self.jobs_of(uid));
        if let Some(pod) = self.pods.get_mut(uid) {
            (pod.runs, pod.is_deleted) = (Vec::new(), true);
            self.changed.extend(pod.job.clone());
        }
    }

    fn apply_pod(&mut self, object: &Value, deleted: Option<Time>, now: Time) {
        let (uid, runs) = (text(&object["metadata"]["uid"]), pod::runs(object, deleted));
        if !self.pods.contains_key(uid) {
            let Some((owner, group)) = self.owner_of(object).filter(|_| !runs.is_empty()) else { return };
            let new =
                Pod { owner, group, found: now, runs: Vec::new(), has_succeeded: false, job: None, is_deleted: false };
            self.pods.insert(uid.into(), new);
            self.unplaced.insert(uid.into());
        }
        let Some(pod) = self.pods.get_mut(uid) else { return };
        let before = (pod.runs.clone(), pod.has_succeeded, pod.is_deleted);
        let is_superseded = |known: &PodRun| known.end.is_none() && runs.iter().all(|run| run.key() != known.key());
        pod.runs.retain(|known| !is_superseded(known));
        for run in runs {
            match pod.runs.iter_mut().find(|known| known.key() == run.key()) {
                Some(known) => pod::update(known, run),
                None => pod.runs.push(run),
            }
        }
        (pod.has_succeeded, pod.is_deleted) = (object["status"]["phase"] == "Succeeded", deleted.is_some());
        if (&before.0, before.1, before.2) != (&pod.runs, pod.has_succeeded, pod.is_deleted) {
            self.changed.extend(pod.job.clone());
        }
    }

    /// `None` for a pod that is part of no job, such as a Deployment's.
    fn owner_of(&self, object: &Value) -> Option<(Workload, Option<String>)> {
        let (own, labels) = (owner::identity(object), &object["metadata"]["labels"]);
        if let (Some(name), Some(group)) = (labels[SET_LABEL].as_str(), labels[GROUP_LABEL].as_str()) {
            let (api_version, kind) = (format!("{}/v1", LEADER_WORKER_SET.group), LEADER_WORKER_SET.name.into());
            return Some((
                Workload { api_version, kind, name: name.into(), uid: String::new(), ..own },
                Some(group.into()),
            ));
        }
        match owner::controller(object) {
            Some(controller) => Kind::of(&controller).is_some_and(|kind| kind != POD).then_some((controller, None)),
            None => pod::requests_rdma(object, &self.rdma_resources).then_some((own, None)),
        }
    }

    /// The object at the top of a pod's owners, and whether all on the way are known. An owner is in the pod's own
    /// namespace, whatever UID the pod claims.
    fn top_owner(&self, pod: &Pod) -> (Workload, bool) {
        let mut top = pod.owner.clone();
        if pod.group.is_some() {
            let is_it =
                |set: &&Workload| (&set.kind, &set.namespace, &set.name) == (&top.kind, &top.namespace, &top.name);
            let sets = self.owners.values().filter(|owner| owner.condition != Condition::Deleted);
            return sets
                .map(|owner| &owner.workload)
                .find(is_it)
                .map_or((top.clone(), false), |set| (set.clone(), true));
        }
        for _ in 0..MOST_OWNERS {
            let Some(owner) = self.owner(&top) else { return (top.clone(), top.is_pod()) };
            match owner.controller.as_ref().filter(|above| Kind::of(above).is_some_and(|kind| kind != POD)) {
                Some(above) => top = above.clone(),
                None => return (owner.workload.clone(), true),
            }
        }
        (top, true)
    }

    fn owner(&self, named: &Workload) -> Option<&Owner> {
        self.owners.get(&named.uid).filter(|owner| owner.workload.namespace == named.namespace)
    }

    fn place_pods(&mut self, now: Time) {
        for uid in std::mem::take(&mut self.unplaced) {
            let Some(pod) = self.pods.get(&uid) else { continue };
            let (workload, is_sure) = self.top_owner(pod);
            let Some(kind) = Kind::of(&workload).filter(|_| is_sure || now - pod.found >= OWNER_LAG) else {
                self.unplaced.insert(uid);
                continue;
            };
            let name = pod.group.as_ref().map_or(workload.name.clone(), |group| format!("{}-{group}", workload.name));
            let key = (workload.uid.clone(), kind.job_id(&workload.namespace, &name));
            self.jobs
                .entry(key.clone())
                .or_insert(Job { name, workload, pods: BTreeSet::new() })
                .pods
                .insert(uid.clone());
            self.pods.entry(uid).and_modify(|pod| pod.job = Some(key.clone()));
            self.changed.insert(key);
        }
    }

    /// Has a job looked at again, also if the API no longer shows it.
    pub fn recheck(&mut self, id: &str, name: &str, workload: &Workload) {
        let key = (workload.uid.clone(), id.to_owned());
        self.jobs.entry(key.clone()).or_insert(Job {
            name: name.into(),
            workload: workload.clone(),
            pods: BTreeSet::new(),
        });
        self.changed.insert(key);
    }

    /// Up to `most` of the jobs that have changed. Pass each to [`Inventory::stored`] or [`Inventory::recheck`].
    pub fn take_changed(&mut self, most: usize, now: Time) -> Vec<SeenJob> {
        if !self.is_complete() {
            return Vec::new();
        }
        self.place_pods(now);
        let expired = Vec::from_iter(self.deleted_owners.extract_if(.., |(deleted, _)| now - *deleted > 6 * OWNER_LAG));
        expired.into_iter().for_each(|(_, uid)| self.forget(&uid));
        let keys = Vec::from_iter(self.changed.extract_if(.., |_| true).take(most));
        keys.into_iter().filter_map(|key| self.seen(key)).collect()
    }

    fn seen(&self, key: JobKey) -> Option<SeenJob> {
        let Job { name, workload, pods } = self.jobs.get(&key)?;
        let runs = Vec::from_iter(pods.iter().filter_map(|uid| self.pods.get(uid)).flat_map(|pod| pod.runs.clone()));
        let last_end = runs.iter().filter_map(|run| Some(run.end.as_ref()?.time)).max();
        let condition = match (self.pods.get(&workload.uid).filter(|_| workload.is_pod()), last_end) {
            (Some(pod), Some(time)) if pod.has_succeeded => Condition::Succeeded(time),
            (Some(pod), _) if !pod.is_deleted => Condition::Active,
            _ => self.owner(workload).map_or(Condition::Deleted, |owner| owner.condition),
        };
        Some(SeenJob { id: key.1, name: name.clone(), workload: workload.clone(), condition, runs })
    }

    /// Forgets what the database now has and the API no longer shows.
    pub fn stored(&mut self, job: &SeenJob) {
        let key = (job.workload.uid.clone(), job.id.clone());
        let Some(held) = self.jobs.get_mut(&key).filter(|_| !self.changed.contains(&key)) else { return };
        held.pods.retain(|uid| {
            let Some(pod) = self.pods.get_mut(uid).filter(|pod| !pod.is_deleted) else {
                self.pods.remove(uid);
                return false;
            };
            let latest = pod.runs.iter().map(|run| run.restarts).max().unwrap_or(0);
            pod.runs.retain(|run| run.end.is_none() || run.restarts + 1 >= latest);
            true
        });
        if held.pods.is_empty() && !matches!(job.condition, Condition::Active | Condition::Suspended) {
            self.jobs.remove(&key);
        }
    }
}
