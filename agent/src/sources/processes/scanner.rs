//! The work of each reading: checks the followed processes, searches for others, and keeps the kernel's notices coming.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fs, io};

use fabricwatch_core::model::{SourceState, SourceStatus};

use super::exits::Exits;
use super::opens::Opens;
use super::search::Search;
use super::table::MOST_FOLLOWED;
use super::{NAME, Registry};
use crate::clock::Clock;
use crate::sources::status_of_parts;

pub struct Scanner {
    registry: Registry,
    clock: Clock,
    /// `/dev/infiniband`.
    device_files: PathBuf,
    search: Search,
    /// Each is tried once, when there is first a device.
    opens: Option<io::Result<(Arc<Opens>, Listener)>>,
    exits: Option<io::Result<Listener>>,
}

/// It ends only with an error.
type Listener = JoinHandle<io::Result<()>>;

impl Scanner {
    pub fn new(registry: Registry, clock: Clock, device_files: PathBuf) -> Scanner {
        Scanner { registry, clock, device_files, search: Search::default(), opens: None, exits: None }
    }

    pub fn run(&mut self) -> SourceStatus {
        let living = self.registry.table().living();
        living.into_iter().for_each(|key| self.registry.refresh(key));
        if let Some((state, reason)) = self.why_idle() {
            return status_of_parts(NAME, 0, state, &[reason]);
        }
        let mut gaps: Vec<String> = self.registry.procfs().visibility_problem().into_iter().map(String::from).collect();
        if let Err(error) = self.listen_for_exits() {
            gaps.push(format!(
                "exit times are approximate, and most exit codes are unknown (process connector: {error})"
            ));
        }
        if let Err(error) = self.listen_for_opens() {
            gaps.push(format!("a process that lives for less than an interval can be missed (fanotify: {error})"));
        }
        if let Err(error) = self.search.run(&self.registry) {
            let reason = format!("cannot list {}: {error}", self.registry.procfs().0.display());
            return status_of_parts(NAME, 0, SourceState::Failing, &[reason]);
        }
        if self.registry.table().is_full() {
            gaps.push(format!("over {MOST_FOLLOWED} processes opened a device within a minute, and some are left out"));
        }
        // The server takes a working source's silence to mean that a process lives.
        status_of_parts(NAME, usize::from(!self.registry.procfs().is_a_containers()), SourceState::Partial, &gaps)
    }

    fn why_idle(&self) -> Option<(SourceState, String)> {
        let devices = self.registry.devices();
        if devices.list().is_ok_and(|list| list.is_empty()) {
            return Some(devices.why_none());
        }
        let is_loaded = fs::exists(devices.verbs_folder()).unwrap_or(true);
        (!is_loaded).then(|| (SourceState::Unsupported, "the kernel has not loaded ib_uverbs".into()))
    }

    fn listen_for_exits(&mut self) -> Result<(), String> {
        let (registry, clock) = (self.registry.clone(), self.clock);
        let listener = self.exits.get_or_insert_with(|| {
            let mut exits = shares_pids(&registry).and_then(|()| Exits::subscribe())?;
            listen("exits", move || exits.next(clock).map(|notice| registry.hear(notice)))
        });
        is_listening(listener.as_ref().map_err(ToString::to_string)?)
    }

    fn listen_for_opens(&mut self) -> Result<(), String> {
        let registry = self.registry.clone();
        let started = self.opens.get_or_insert_with(|| {
            let opens = Arc::new(shares_pids(&registry).and_then(|()| Opens::new())?);
            let follow = move |(pid, file): (u32, String)| registry.opened(pid, Some(&file));
            let heard = Arc::clone(&opens);
            Ok((opens, listen("opens", move || heard.next().map(|opens| opens.into_iter().for_each(&follow)))?))
        });
        let (opens, listener) = started.as_ref().map_err(ToString::to_string)?;
        opens.watch(&self.device_files).map_err(|error| format!("{}: {error}", self.device_files.display()))?;
        is_listening(listener)
    }
}

fn shares_pids(registry: &Registry) -> io::Result<()> {
    if registry.procfs().is_our_own() { Ok(()) } else { Err(io::Error::other("--procfs is not the agent's own")) }
}

fn listen(name: &str, mut step: impl FnMut() -> io::Result<()> + Send + 'static) -> io::Result<Listener> {
    thread::Builder::new().name(name.into()).spawn(move || {
        loop {
            step().inspect_err(|error| tracing::warn!("the kernel's notices of processes have stopped: {error}"))?;
        }
    })
}

fn is_listening(listener: &Listener) -> Result<(), String> {
    if listener.is_finished() { Err("it has stopped".into()) } else { Ok(()) }
}
