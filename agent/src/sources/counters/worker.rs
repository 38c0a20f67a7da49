//! Has one device read on a thread of the pool, and keeps track of a read that is late.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use fabricwatch_core::model::{PortName, Time};

use super::DEADLINE;
use super::attributes::Place;
use super::pool::Pool;
use super::port::{Port, Sample};
use crate::clock::Clock;
use crate::platform::Devices;
use crate::sources::READINGS_PER_RESCAN;

pub struct Worker {
    name: String,
    folder: PathBuf,
    /// `None` while it is being read, so a stuck device is asked nothing more and holds only one thread.
    device: Option<Box<Device>>,
    outbox: Sender<Finished>,
    answers: Receiver<Finished>,
    /// It missed a deadline, so it is not waited for until it has met one again.
    is_slow: bool,
    rescan_due: bool,
    late: Option<Answer>,
}

pub struct Answer {
    pub ports: Vec<Sample>,
    /// When the reading began, if it missed the turn that asked for it.
    pub late_from: Option<Time>,
}

struct Device {
    name: String,
    sysfs: PathBuf,
    folder: PathBuf,
    ports: BTreeMap<u32, Port>,
    readings: u64,
}

struct Finished {
    device: Box<Device>,
    ports: Vec<Sample>,
    began: Time,
    was_slow: bool,
}

impl Device {
    fn read(&mut self, rescan: bool) -> Vec<Sample> {
        // A device that has just appeared may still be adding ports.
        if self.ports.is_empty() || rescan || self.readings % READINGS_PER_RESCAN == 1 {
            for number in port_numbers(&self.folder) {
                let (name, is_first) = (PortName::new(&self.name, number), self.ports.is_empty());
                let port = || Port::new(name, Place::new(&self.sysfs, &self.folder, number), is_first);
                self.ports.entry(number).or_insert_with(port);
            }
        }
        self.readings += 1;
        self.ports.values_mut().map(|port| port.read(rescan)).collect()
    }
}

impl Worker {
    pub fn new(devices: &Devices, name: &str) -> Worker {
        let (name, folder, (outbox, answers)) = (name.to_owned(), devices.folder().join(name), mpsc::channel());
        let (sysfs, ports) = (devices.sysfs.clone(), BTreeMap::new());
        let device = Some(Box::new(Device { name: name.clone(), sysfs, folder: folder.clone(), ports, readings: 0 }));
        Worker { name, folder, device, outbox, answers, is_slow: false, rescan_due: false, late: None }
    }

    pub fn ports(&self) -> impl Iterator<Item = PortName> {
        port_numbers(&self.folder).into_iter().map(|number| PortName::new(&self.name, number))
    }

    /// With `rescan` the attributes are read too.
    pub fn ask(&mut self, pool: &Pool, clock: Clock, rescan: bool) {
        self.rescan_due |= rescan;
        if let Ok(Finished { device, ports, began, was_slow }) = self.answers.try_recv() {
            self.late = Some(Answer { ports, late_from: Some(began) });
            (self.device, self.is_slow) = (Some(device), was_slow);
        }
        let Some(mut device) = self.device.take() else { return };
        let (rescan, outbox) = (std::mem::take(&mut self.rescan_due), self.outbox.clone());
        pool.add(move || {
            let (began, timer) = (clock.now(), Instant::now());
            let ports = device.read(rescan);
            _ = outbox.send(Finished { device, ports, began, was_slow: timer.elapsed() >= DEADLINE });
        });
    }

    pub fn answer(&mut self, deadline: Instant) -> Option<Answer> {
        let late = self.late.take();
        if self.is_slow {
            return late;
        }
        match self.answers.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Finished { device, ports, .. }) => {
                self.device = Some(device);
                Some(Answer { ports, late_from: None })
            }
            Err(_) => {
                self.is_slow = true;
                late
            }
        }
    }
}

pub fn port_numbers(device: &Path) -> Vec<u32> {
    let entries = fs::read_dir(device.join("ports")).into_iter().flatten().flatten();
    let mut numbers: Vec<_> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}
