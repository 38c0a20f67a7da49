//! What reads ports and makes batches: a host's agent, or the sweeper.

use std::collections::BTreeMap;
use std::mem;

use fabricwatch_core::model::{
    CounterMap, Event, Exit, ExitKind, HostInfo, KernelLine, Millis, PortInfo, PortName, Process, SourceState,
    SourceStatus, Span, Time,
};
use fabricwatch_core::wire::{Batch, Recorder};

use super::{AgentSetup, FatTree, HostEffect, ProcessSight};

pub struct Reporter {
    pub name: String,
    pub setup: AgentSetup,
    info: HostInfo,
    boots: u32,
    /// How many causes keep it from running.
    stops: u32,
    living: BTreeMap<u32, Process>,
    recorder: Recorder,
    next: Batch,
    last_read: Option<Time>,
    owes_description: bool,
    seq: u64,
}

fn source(name: &str, is_working: bool) -> SourceStatus {
    let (state, reason) = match is_working {
        true => (SourceState::Working, None),
        false => (SourceState::Off, Some("the agent has no privilege".into())),
    };
    SourceStatus { name: name.into(), state, reason }
}

impl Reporter {
    pub(super) fn agent(tree: &FatTree, host: usize, setup: AgentSetup, interval_ms: Millis) -> Reporter {
        let privileged = [Process::SOURCE, "kernel_log"].map(|name| source(name, setup.processes != ProcessSight::Off));
        let sources = [[source("counters", true), source("verbs", true)], privileged].concat();
        let (addresses, spool_id) = (vec![tree.address(host).into()], Some(format!("spool-{host}")));
        let info = HostInfo { addresses, interval_ms, sources, spool_id, ..HostInfo::default() };
        Reporter::new(tree.host_name(host), setup, info)
    }

    pub(super) fn sweeper(tree: &FatTree, interval_ms: Millis) -> Reporter {
        let info = HostInfo { sweeps: true, interval_ms, sources: vec![source("sweep", true)], ..HostInfo::default() };
        Reporter::new(format!("{}-sweep", tree.prefix), AgentSetup::default(), info)
    }

    fn new(name: String, setup: AgentSetup, info: HostInfo) -> Reporter {
        Reporter {
            name,
            setup,
            info: HostInfo { agent_version: env!("CARGO_PKG_VERSION").into(), ..info },
            boots: 0,
            stops: 0,
            living: BTreeMap::new(),
            recorder: Recorder::default(),
            next: Batch::default(),
            last_read: None,
            owes_description: true,
            seq: 0,
        }
    }

    pub(super) fn interval(&self) -> Millis {
        self.info.interval_ms
    }

    pub(super) fn is_running(&self) -> bool {
        self.stops == 0
    }

    pub(super) fn raise(&mut self, event: Event) {
        self.next.events.push(event);
    }

    pub(super) fn apply(&mut self, time: Time, effect: HostEffect) {
        match effect {
            HostEffect::StopAgent => self.stops += 1,
            // It keeps no state: what happened meanwhile is lost, and its next reading is a baseline.
            HostEffect::StartAgent => {
                self.stops -= 1;
                (self.next, self.recorder, self.last_read) = Default::default();
                self.owes_description = true;
            }
            HostEffect::Halt => {
                self.boots += 1;
                self.living.clear();
            }
            HostEffect::Look => {}
            _ if self.setup.processes == ProcessSight::Off => {}
            HostEffect::Start(process) => {
                self.next.processes.push(*process.clone());
                self.living.insert(process.pid, *process);
            }
            HostEffect::Exit { pid, manner } => self.see_exit(time, pid, manner),
            HostEffect::Kernel(text) => self.next.kernel_lines.push(KernelLine { time, text }),
        }
    }

    fn see_exit(&mut self, time: Time, pid: u32, manner: ExitKind) {
        let Some(process) = self.living.remove(&pid) else { return };
        let exit = if self.setup.processes == ProcessSight::Exact {
            Exit { span: Span::at(time), manner: Some(manner) }
        } else {
            let alive = self.last_read.unwrap_or(time).max(time - self.interval());
            let span = Span::new(alive.max(process.started), alive + self.interval());
            Exit { span, manner: Some(manner).filter(|manner| *manner == ExitKind::OutOfMemory) }
        };
        self.next.processes.retain(|unsent| unsent.pid != pid);
        self.next.processes.push(Process { exit: Some(exit), ..process });
    }

    pub(super) fn describe_again(&mut self) {
        self.owes_description = true;
        self.recorder.resend_snapshots();
    }

    pub(super) fn read_port(&mut self, time: Time, name: &PortName, info: &PortInfo, counters: &CounterMap<u64>) {
        self.next.ports.extend(self.recorder.record(name, info, counters, self.last_read, time));
    }

    /// Ends a reading. The batch's times are by its host's clock.
    pub(super) fn close_batch(&mut self, time: Time) -> Batch {
        self.seq += 1;
        let mut batch = Batch { seq: self.seq, time, since: self.last_read.replace(time), ..mem::take(&mut self.next) };
        if mem::take(&mut self.owes_description) {
            let boot_id = (!self.info.sweeps).then(|| format!("{}-boot-{}", self.name, self.boots));
            batch.host = Some(HostInfo { boot_id, ..self.info.clone() });
            batch.lists_all_processes = self.setup.processes != ProcessSight::Off;
            batch.processes.retain(|process| process.exit.is_some());
            batch.processes.extend(self.living.values().cloned());
        }
        batch.shift(self.setup.skew);
        batch
    }
}
