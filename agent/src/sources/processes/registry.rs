//! Keeps the table of processes in step with procfs. It is shared by the threads that find processes, and by the
//! sources that look up a PID's owner. No file is read under its lock, since a stuck process can block its reader.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};

use fabricwatch_core::model::{Process, Time};

use super::exit_tracker::Notice;
use super::procfs::{DeviceFiles, Procfs, Stat};
use super::table::{Key, Table};
use crate::clock::Clock;
use crate::platform::Devices;

#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    procfs: Procfs,
    devices: Devices,
    boot_id: String,
    /// From the first reading on: the clock, and the thread to wake for news.
    run: OnceLock<(Clock, Thread)>,
    table: Mutex<Table>,
    /// A site's name service may be slow.
    user_names: Mutex<HashMap<u32, String>>,
    /// By UID.
    jobs_of_pods: Mutex<HashMap<String, String>>,
}

/// What a look at a process found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Nothing,
    Holder,
    /// A fork that only inherited its parent's descriptors, such as a data loader. Its exit is not the rank's exit.
    InheritingFork,
}

impl Registry {
    pub fn new(procfs: std::path::PathBuf, devices: Devices) -> Registry {
        let boot_id = fs::read_to_string(procfs.join("sys/kernel/random/boot_id")).unwrap_or_default();
        let (run, table, user_names, jobs_of_pods) = Default::default();
        Registry(Arc::new(Shared { procfs: Procfs(procfs), devices, boot_id, run, table, user_names, jobs_of_pods }))
    }

    /// The process that has this PID, or had it until a minute ago, for a caller that knows it to own an RDMA object.
    pub fn owner(&self, pid: u32) -> Option<Process> {
        let followed = || self.table().with_pid(pid, Time(i64::MAX)).map(|(_, entry)| entry.current());
        followed().filter(|process| process.exit.is_none()).or_else(|| {
            self.opened(pid, None);
            followed()
        })
    }

    pub fn living(&self) -> Vec<Process> {
        let mut table = self.table();
        table.living().into_iter().filter_map(|key| Some(table.get_mut(key)?.current())).collect()
    }

    /// A pod's job may become known only after its processes have started.
    pub fn set_jobs_of_pods(&self, jobs: &HashMap<String, String>) {
        self.0.jobs_of_pods.lock().unwrap_or_else(PoisonError::into_inner).clone_from(jobs);
        self.table().set_jobs_of_pods(jobs);
    }

    fn job_of_pod(&self, uid: &str) -> Option<String> {
        self.0.jobs_of_pods.lock().unwrap_or_else(PoisonError::into_inner).get(uid).cloned()
    }

    /// Records an OOM kill from the kernel's log.
    pub fn killed_for_memory(&self, pid: u32, time: Time) {
        if let Some((_, entry)) = self.table().with_pid(pid, time).filter(|(_, entry)| entry.tracker.reaches(time)) {
            entry.tracker.killed_for_memory(time);
        }
    }

    pub(super) fn start(&self, clock: Clock) {
        self.0.run.get_or_init(|| (clock, thread::current()));
    }

    pub(super) fn procfs(&self) -> &Procfs {
        &self.0.procfs
    }

    pub(super) fn devices(&self) -> &Devices {
        &self.0.devices
    }

    pub(super) fn table(&self) -> MutexGuard<'_, Table> {
        self.0.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Follows a process that is known to have opened a device, even if it has closed it again.
    pub(super) fn opened(&self, pid: u32, device_file: Option<&str>) {
        if pid != std::process::id() {
            let mut files = self.procfs().device_files(pid);
            files.extend(device_file.filter(|_| files.is_empty()).map(|name| (0, name.to_owned())));
            self.follow(pid, &files, true);
        }
    }

    /// Follows the process if it holds a watched device.
    pub(super) fn look_at(&self, pid: u32) -> Found {
        let files = self.procfs().device_files(pid);
        if files.is_empty() { Found::Nothing } else { self.follow(pid, &files, false).unwrap_or(Found::Nothing) }
    }

    /// Brings a followed process up to date.
    pub(super) fn refresh(&self, key: Key) {
        let usage = self.procfs().usage(key.0);
        let is_unsettled = self.table().get_mut(key).is_some_and(|entry| entry.has_unsettled_devices());
        let files = if is_unsettled { self.procfs().device_files(key.0) } else { DeviceFiles::new() };
        let devices = self.watched(&files);
        // Only now is it known that what was read is this process's, and not a successor's.
        if let Some(now) = self.check_alive(key)
            && let Some(entry) = self.table().get_mut(key)
        {
            entry.uses(usage);
            if !files.is_empty() {
                entry.holds(&devices, now);
            }
        }
    }

    pub(super) fn hear(&self, notice: Notice) {
        let heard = self.table().hear(notice).map(|(key, entry)| (key, entry.tracker.may_have_ended()));
        if let Some((key, true)) = heard
            && self.check_alive(key).is_none()
            && let Some((_, runner)) = self.0.run.get()
        {
            runner.unpark();
        }
    }

    /// Returns a time at which the process was alive, if it is.
    fn check_alive(&self, key: Key) -> Option<Time> {
        let clock = self.0.run.get()?.0;
        let before = clock.now();
        let stat = self.procfs().stat(key.0).ok()?.filter(|stat| clock.booted() + stat.started == key.1);
        let mut table = self.table();
        let tracker = &mut table.get_mut(key)?.tracker;
        if stat.as_ref().is_some_and(|stat| !stat.is_dead) {
            tracker.seen_alive(before);
            return Some(before);
        }
        tracker.seen_gone(clock.now(), stat.map(|stat| stat.status).filter(|status| *status != 0));
        None
    }

    fn follow(&self, pid: u32, files: &DeviceFiles, is_opener: bool) -> Option<Found> {
        let clock = self.0.run.get()?.0;
        let (now, devices) = (clock.now(), self.watched(files));
        let stat = self.procfs().stat(pid).ok()?.filter(|stat| !stat.is_dead)?;
        let key = (pid, clock.booted() + stat.started);
        if self.table().get_mut(key).is_none() {
            if (devices.is_empty() && !is_opener) || self.table().is_full() {
                return None;
            }
            if !is_opener && self.inherited_device(pid, &stat, files) {
                return Some(Found::InheritingFork);
            }
            let process = self.describe(key, stat)?;
            self.table().add(process, now);
        }
        self.table().get_mut(key).filter(|_| !files.is_empty())?.holds(&devices, now);
        Some(Found::Holder)
    }

    fn inherited_device(&self, pid: u32, stat: &Stat, files: &DeviceFiles) -> bool {
        stat.is_bare_fork
            && self.procfs().usage(pid).pinned_bytes.unwrap_or(0) == 0
            && files.is_subset(&self.procfs().device_files(stat.parent))
    }

    /// `None` for an agent, which holds every device and is no part of a job.
    fn describe(&self, (pid, started): Key, stat: Stat) -> Option<Process> {
        let program = self.procfs().program(pid).unwrap_or(stat.name);
        if program == env!("CARGO_PKG_NAME") {
            return None;
        }
        let (identity, usage) = (self.procfs().identity(pid, Some(&program)), self.procfs().usage(pid));
        Some(Process {
            pid,
            started,
            fingerprint: crc32fast::hash(format!("{} {}", self.0.boot_id, stat.started).as_bytes()),
            job: identity.pod.as_deref().and_then(|uid| self.job_of_pod(uid)).or(identity.job),
            pod: identity.pod,
            step: identity.step,
            rank: identity.rank,
            user: usage.uid.map(|uid| self.user_name(uid)),
            program: Some(program),
            devices: Vec::new(),
            memlock_limit: usage.memlock_limit,
            pinned_bytes: usage.pinned_bytes,
            exit: None,
        })
    }

    fn watched(&self, files: &DeviceFiles) -> Vec<String> {
        let devices = files.iter().filter_map(|(_, file)| self.devices().behind_verbs_file(file));
        devices.filter(|device| self.devices().wants(device)).collect()
    }

    fn user_name(&self, uid: u32) -> String {
        let names = || self.0.user_names.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(name) = names().get(&uid) {
            return name.clone();
        }
        let name = crate::platform::user_name(uid);
        names().insert(uid, name.clone());
        name
    }
}
