//! Reads every watched device once, in parallel.

use std::io;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::Task;
use crate::platform::Devices;
use crate::platform::pcie::PcieLink;
use crate::platform::sysfs::link_target;
use crate::sources::{Sample, read_once};

pub struct Device {
    pub name: String,
    pub look: ReadOutcome,
}

pub enum ReadOutcome {
    /// None of its files was opened.
    Excluded,
    Unanswered,
    Read(Reading),
}

pub struct Reading {
    pub ports: Vec<Sample>,
    pub took: Duration,
    pub driver: Option<String>,
    pub pcie: Option<PcieLink>,
}

impl Device {
    pub fn reading(&self) -> Option<&Reading> {
        match &self.look {
            ReadOutcome::Read(reading) => Some(reading),
            ReadOutcome::Excluded | ReadOutcome::Unanswered => None,
        }
    }
}

impl Reading {
    /// What the ports that are up can carry together, in Mb/s.
    pub fn demand_mbps(&self) -> u32 {
        let up = self.ports.iter().filter(|port| port.info.state.is_up());
        up.filter_map(|port| port.info.rate.as_ref()).fold(0, |sum, rate| sum.saturating_add(rate.mbps))
    }
}

/// In order of name, with the excluded ones too.
pub fn read_all(devices: &Devices, deadline: Instant) -> anyhow::Result<Vec<Device>> {
    let all = Devices { sysfs: devices.sysfs.clone(), include: Vec::new(), exclude: Vec::new() };
    let mut present = all.list().with_context(|| format!("cannot list {}", all.folder().display()))?;
    present.sort();
    let start = |name: &String| devices.wants(name).then(|| start_reading(devices, name.clone())).transpose();
    let tasks = present.iter().map(|id| start(&id.name)).collect::<io::Result<Vec<_>>>()?;
    let look = |task: Task<Reading>| task.result_by(deadline).map_or(ReadOutcome::Unanswered, ReadOutcome::Read);
    let looks = tasks.into_iter().map(|task| task.map_or(ReadOutcome::Excluded, look));
    Ok(present.into_iter().zip(looks).map(|(id, look)| Device { name: id.name, look }).collect())
}

fn start_reading(devices: &Devices, name: String) -> io::Result<Task<Reading>> {
    let (sysfs, folder) = (devices.sysfs.clone(), devices.folder().join(&name));
    Task::start(move || {
        let began = Instant::now();
        let ports = read_once(&sysfs, &folder, &name);
        let (took, function) = (began.elapsed(), folder.join("device"));
        Reading { ports, took, driver: link_target(&function.join("driver")), pcie: PcieLink::narrowest(&function) }
    })
}
