//! `--pod-logs`: follows the logs of the pods that belong to jobs, and of no others.
//!
//! The agent has no rights in Kubernetes. It finds its node's pods by their log folders, and asks the server which are
//! jobs'.

mod lookup;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use fabricwatch_core::logs::Output;
use fabricwatch_core::model::{PodLog, SourceState, SourceStatus};
use fabricwatch_core::wire::Batch;
use serde_json::value::RawValue;

use self::lookup::Lookup;
use super::output::{Files, Lister, Target, spawn_and_await_first_round};
use super::{Registry, Source, Turn, status_of_parts};
use crate::settings::Settings;
use crate::spool::Past;
use crate::uplink::Client;

const NAME: &str = "pods";
const PAUSE: Duration = Duration::from_millis(500);

pub struct Pods {
    files: Files,
    /// Held here until the thread starts.
    unstarted: Option<(PathBuf, Client, Registry)>,
    /// By UID, the jobs of the pods that an earlier run followed.
    resumed: HashMap<String, String>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    /// The log folder of each job's pod, with its job.
    folders: Vec<(PathBuf, String)>,
    problem: Option<String>,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pods {
    pub fn new(settings: &Settings, registry: Registry) -> Pods {
        let shared = Arc::<Mutex<Shared>>::default();
        let listed = Arc::clone(&shared);
        let lister: Lister = Box::new(move || {
            let folders = lock(&listed).folders.clone();
            Some((folders.iter().flat_map(|(folder, job)| logs(folder, job)).collect(), Vec::new()))
        });
        let unstarted = settings.pod_logs.clone().ok_or("--pod-logs was not given").and_then(|folder| {
            Ok((folder, settings.client().map_err(|_| "it needs a server to say which pods are jobs'")?, registry))
        });
        let files = Files::new(NAME, unstarted.as_ref().map(|_| lister).map_err(|why| *why));
        Pods { files, unstarted: unstarted.ok(), resumed: HashMap::new(), shared }
    }
}

impl Source for Pods {
    fn status(&self) -> SourceStatus {
        match lock(&self.shared).problem.clone() {
            Some(problem) => status_of_parts(NAME, 0, SourceState::Failing, &[problem]),
            None => self.files.status(),
        }
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        if let Some((folder, client, registry)) = self.unstarted.take() {
            let (shared, lookup) = (Arc::clone(&self.shared), Lookup::knowing(std::mem::take(&mut self.resumed)));
            let started = spawn_and_await_first_round("pod jobs", move |done| {
                find_jobs(lookup, &folder, &client, &registry, &shared, done)
            });
            if let Err(error) = started {
                lock(&self.shared).problem = Some(error.to_string());
            }
        }
        self.files.read(turn, batch);
    }

    fn take_news(&mut self, batch: &mut Batch) {
        self.files.take_news(batch);
    }

    fn save(&self) -> Option<Box<RawValue>> {
        self.files.save()
    }

    /// The pods that were being followed are followed on, also while the server is away.
    fn resume(&mut self, past: &Past) {
        self.files.resume_from(past.state(NAME).unwrap_or_default(), past, Output::is_of_pod);
        let followed = self.files.positions().values().flatten();
        self.resumed = followed.filter_map(|it| Some((PodLog::parse(&it.path)?.uid.into(), it.job.clone()))).collect();
    }
}

fn find_jobs(
    mut lookup: Lookup,
    folder: &Path,
    client: &Client,
    registry: &Registry,
    shared: &Mutex<Shared>,
    round_done: &dyn Fn(bool),
) {
    loop {
        let (folders, problem) = match pod_folders(folder) {
            Ok(folders) => {
                let ask = |uids| client.jobs_of_pods(uids).map_err(|failure| failure.reason);
                lookup.update(folders.keys().map(String::as_str).collect(), Instant::now(), ask);
                (folders, lookup.problem.as_ref().map(|why| format!("cannot ask which pods are jobs': {why}")))
            }
            Err(error) => (HashMap::new(), Some(format!("cannot list {}: {error}", folder.display()))),
        };
        registry.set_jobs_of_pods(&lookup.jobs);
        let folders =
            folders.into_iter().filter_map(|(uid, folder)| Some((folder, lookup.jobs.get(&uid)?.clone()))).collect();
        *lock(shared) = Shared { folders, problem };
        round_done(false);
        thread::sleep(PAUSE);
    }
}

/// By UID.
fn pod_folders(folder: &Path) -> io::Result<HashMap<String, PathBuf>> {
    let entries = fs::read_dir(folder)?.flatten();
    Ok(entries
        .filter_map(|entry| Some((PodLog::uid_of_folder(entry.file_name().to_str()?)?.into(), entry.path())))
        .collect())
}

/// The log of each run of each container. The follower finds what the kubelet rotates.
fn logs(pod: &Path, job: &str) -> Vec<Target> {
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let paths =
        list(pod).flat_map(|container| list(&container)).filter_map(|path| path.into_os_string().into_string().ok());
    paths
        .filter(|path| path.ends_with(".log"))
        .map(|path| Target { path, job: job.into(), ..Target::default() })
        .collect()
}
