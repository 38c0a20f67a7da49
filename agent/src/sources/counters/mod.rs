//! Watches each port's state and counters in sysfs, and yields what changed.

mod attributes;
mod departed;
mod ethtool;
mod file;
mod gauges;
mod member;
mod netdev;
mod once;
mod pool;
mod port;
#[cfg(test)]
mod tests;
mod wiring;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fabricwatch_core::model::{
    CounterMap, GaugeReading, PortInfo, PortName, PortState, SourceState, SourceStatus, Time,
};
use fabricwatch_core::wire::{Batch, Recorder};
use serde_json::value::{RawValue, to_raw_value};

use self::pool::Pool;
use self::worker::Worker;
use super::{Source, Turn, status_of_parts};
use crate::platform::Devices;
use crate::platform::devices::DeviceId;
use crate::spool::Past;

pub use self::once::read_once;
pub use self::port::Sample;

const NAME: &str = "counters";
/// How long a reading waits for the devices.
pub const DEADLINE: Duration = Duration::from_secs(1);

pub struct Counters {
    devices: Devices,
    workers: BTreeMap<DeviceId, Worker>,
    pool: Pool,
    recorder: Recorder,
    departed: departed::Departed,
    last_read: Option<Time>,
    deadline: Duration,
    status: SourceStatus,
}

impl Counters {
    pub fn new(devices: Devices) -> Counters {
        let status = status_of_parts(NAME, 0, SourceState::Off, &[]);
        Counters {
            devices,
            workers: BTreeMap::new(),
            pool: Pool::default(),
            recorder: Recorder::default(),
            departed: Default::default(),
            last_read: None,
            deadline: DEADLINE,
            status,
        }
    }

    /// Adds a worker for each new device, and reports the ports of removed ones.
    fn follow_devices(&mut self, batch: &mut Batch) -> std::io::Result<()> {
        let present = self.devices.list()?;
        let left: Vec<_> = self.workers.extract_if(.., |id, _| !present.contains(id)).map(|(id, _)| id.name).collect();
        let is_absent = |device: &String| left.contains(device) || !present.iter().any(|id| id.name == *device);
        let absent = self.recorder.ports().filter(|(name, info)| is_absent(rdma_device(name, info)));
        let absent = absent.map(|(name, info)| (name.clone(), info.clone())).collect();
        for (name, info) in self.departed.update(&self.devices, absent) {
            batch.ports.extend(self.recorder.record(&name, &info, &CounterMap::default(), batch.since, batch.time));
            self.recorder.forget(&name);
        }
        // A new device with a removed one's name waits a turn, so that a batch describes each port once.
        for id in present.into_iter().filter(|id| !left.contains(&id.name)) {
            self.workers.entry(id).or_insert_with_key(|id| Worker::new(&self.devices, &id.name));
        }
        Ok(())
    }
}

impl Source for Counters {
    fn status(&self) -> SourceStatus {
        self.status.clone()
    }

    fn read(&mut self, turn: &Turn, batch: &mut Batch) {
        if turn.wants_snapshot {
            self.recorder.resend_snapshots();
        }
        batch.since = self.last_read;
        let mut problems = Vec::new();
        if let Err(error) = self.follow_devices(batch) {
            problems.push(format!("cannot follow {}: {error}", self.devices.folder().display()));
        }
        let hidden = self.departed.in_containers.iter().flatten();
        problems.extend(
            hidden.map(|device| format!("{device}: it is in a container's network namespace, where it is not read")),
        );
        for (id, worker) in &mut self.workers {
            worker.ask(&self.pool, turn.clock, turn.events.iter().any(|event| event.device == id.name));
        }
        if let Err(error) = self.pool.start() {
            problems.push(format!("cannot start a thread: {error}"));
        }
        let deadline = Instant::now() + self.deadline;
        let answers: Vec<_> = self.workers.values_mut().map(|worker| worker.answer(deadline)).collect();
        batch.time = turn.clock.now();
        self.last_read = Some(batch.time);

        let (mut working, mut netdevs) = (0, BTreeSet::new());
        for ((id, worker), answer) in self.workers.iter().zip(answers) {
            let Some(answer) = answer else {
                problems.push(format!("{}: a read has not returned", id.name));
                for name in worker.ports().chain(members_of(&self.recorder, &id.name).into_keys()) {
                    let known = self.recorder.ports().find(|(known, _)| **known == name);
                    let info = unseen(known.map(|(_, info)| info.clone()).unwrap_or_default());
                    let nothing = CounterMap::default();
                    batch.ports.extend(self.recorder.record(&name, &info, &nothing, batch.since, batch.time));
                }
                continue;
            };
            if answer.ports.iter().flat_map(Sample::with_members).any(|port| !port.counters.is_empty()) {
                working += 1;
            } else {
                problems.push(format!("{}: it shows no counter that is known and readable", id.name));
            }
            let time = answer.late_from.unwrap_or(batch.time);
            let mut former_members = members_of(&self.recorder, &id.name);
            for mut port in answer.ports {
                // A virtual function that is read as it leaves for a pod shows no PCI device any more, and so no parent.
                if port.info.pci_address.is_none() {
                    let known = self.recorder.ports().find(|(name, _)| **name == port.name);
                    if let Some(parent) = known.and_then(|(_, info)| info.physical_device.clone()) {
                        std::sync::Arc::make_mut(&mut port.info).physical_device = Some(parent);
                    }
                }
                // Several RDMA devices can sit on one network device, whose errors must count once.
                if port.members.is_empty() && port.info.netdev.clone().is_some_and(|netdev| !netdevs.insert(netdev)) {
                    port.counters.retain(|counter, _| !counter.is_of_netdev());
                }
                batch.gauges.extend(port.gauges.iter().map(|(name, value)| GaugeReading {
                    device: port.name.device.clone(),
                    port: port.name.port,
                    name: (*name).into(),
                    value: *value,
                }));
                if port.unreadable > 0 {
                    problems.push(format!("{}: {} of its counters cannot be read", port.name, port.unreadable));
                }
                batch.ports.extend(self.recorder.record(&port.name, &port.info, &port.counters, batch.since, time));
                for member in port.members.iter().filter(|member| netdevs.insert(member.name.device.clone())) {
                    former_members.remove(&member.name);
                    batch.ports.extend(self.recorder.record(
                        &member.name,
                        &member.info,
                        &member.counters,
                        batch.since,
                        time,
                    ));
                }
            }
            for (name, info) in former_members {
                let info = PortInfo { gone: true, ..unseen(info) };
                batch.ports.extend(self.recorder.record(&name, &info, &CounterMap::default(), batch.since, time));
                self.recorder.forget(&name);
            }
        }
        self.status = if self.workers.is_empty() && problems.is_empty() {
            let (state, reason) = self.devices.why_none();
            status_of_parts(NAME, 0, state, &[reason])
        } else {
            status_of_parts(NAME, working, SourceState::Failing, &problems)
        };
    }

    fn save(&self) -> Option<Box<RawValue>> {
        to_raw_value(&self.recorder).ok()
    }

    fn resume(&mut self, past: &Past) {
        let Some(recorder) = past.state(NAME) else { return };
        self.recorder = recorder;
        past.batches.iter().for_each(|batch| self.recorder.replay(batch));
        if !past.is_unbroken {
            self.recorder.forget_values();
        }
    }
}

/// The device that a port was read with.
fn rdma_device<'a>(name: &'a PortName, info: &'a PortInfo) -> &'a String {
    info.bond.as_ref().map_or(&name.device, |bond| &bond.rdma_port.device)
}

/// The members of a device's bonds, as they were last recorded.
fn members_of(recorder: &Recorder, device: &str) -> BTreeMap<PortName, PortInfo> {
    let members = recorder.ports().filter(|(name, info)| info.bond.is_some() && rdma_device(name, info) == device);
    members.map(|(name, info)| (name.clone(), info.clone())).collect()
}

/// A port that cannot be read keeps its identity, but its state becomes unknown.
fn unseen(info: PortInfo) -> PortInfo {
    PortInfo { state: PortState::Unknown, physical_state: None, ..info }
}
