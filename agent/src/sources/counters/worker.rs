//! One thread per device, so that a read that never returns blocks nothing else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;
use std::{fs, io, thread};

use fabricwatch_core::model::{PortName, Time};

use super::DEADLINE;
use super::attributes::Place;
use super::port::{Port, Sample};
use crate::clock::Clock;
use crate::platform::Devices;
use crate::sources::READINGS_PER_RESCAN;

pub struct Worker {
    name: String,
    folder: PathBuf,
    /// Each request says whether to read the attributes too. The thread ends when this is dropped.
    requests: Sender<bool>,
    answers: Receiver<(Vec<Sample>, Time, bool)>,
    /// A stuck thread is asked nothing more and is never replaced.
    is_busy: bool,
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

impl Worker {
    pub fn start(devices: &Devices, name: &str, clock: Clock) -> io::Result<Worker> {
        let (requests, inbox) = mpsc::channel();
        let (outbox, answers) = mpsc::channel();
        let folder = devices.folder().join(name);
        let (sysfs, device, device_name) = (devices.sysfs.clone(), folder.clone(), name.to_owned());
        thread::Builder::new().name("counters".into()).spawn(move || {
            let mut ports = BTreeMap::new();
            for (turn, rescan) in (0..).zip(inbox) {
                let (began, timer) = (clock.now(), Instant::now());
                // A device that has just appeared may still be adding ports.
                if ports.is_empty() || rescan || turn % READINGS_PER_RESCAN == 1 {
                    for number in port_numbers(&device) {
                        let (name, is_first) = (PortName::new(&device_name, number), ports.is_empty());
                        let port = || Port::new(name, Place::new(&sysfs, &device, number), is_first);
                        ports.entry(number).or_insert_with(port);
                    }
                }
                let samples = ports.values_mut().map(|port| port.read(rescan)).collect();
                if outbox.send((samples, began, timer.elapsed() >= DEADLINE)).is_err() {
                    break;
                }
            }
        })?;
        let name = name.to_owned();
        Ok(Worker { name, folder, requests, answers, is_busy: false, is_slow: false, rescan_due: false, late: None })
    }

    pub fn ports(&self) -> impl Iterator<Item = PortName> {
        port_numbers(&self.folder).into_iter().map(|number| PortName::new(&self.name, number))
    }

    pub fn ask(&mut self, rescan: bool) {
        self.rescan_due |= rescan;
        if let Ok((ports, began, was_slow)) = self.answers.try_recv() {
            self.late = Some(Answer { ports, late_from: Some(began) });
            (self.is_busy, self.is_slow) = (false, was_slow);
        }
        if !self.is_busy {
            self.is_busy = self.requests.send(std::mem::take(&mut self.rescan_due)).is_ok();
        }
    }

    pub fn answer(&mut self, deadline: Instant) -> Option<Answer> {
        let late = self.late.take();
        if self.is_slow {
            return late;
        }
        match self.answers.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok((ports, ..)) => {
                self.is_busy = false;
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
