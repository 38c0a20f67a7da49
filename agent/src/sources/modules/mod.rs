//! Reads each port's module, slowly and on a thread of its own: its memory through ethtool's netlink, or with mlxlink.

mod mlxlink;
mod netlink;
mod schedule;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use fabricwatch_core::model::{LinkLayer, MINUTE, Millis, PortInfo, PortName, SourceState, SourceStatus};
use fabricwatch_core::physical::mlxlink::Report;
use fabricwatch_core::physical::{Measurement, eeprom};
use fabricwatch_core::wire::{Batch, PortMeasurement};
use rustix::thread::{CapabilitySet, capabilities};

use self::netlink::ModulePages;
use self::schedule::Schedule;
use super::{Source, Turn, status_of_parts};
use crate::platform::sysfs::text;

const NAME: &str = "modules";
const NETLINK_PAUSE: Millis = 10 * MINUTE;
/// mlxlink takes most of a second of CPU.
const MLXLINK_PAUSE: Millis = 60 * MINUTE;

type Outcome = (PortName, Result<(Measurement, Option<Report>), String>);

pub struct Modules {
    netdevs: PathBuf,
    mlxlink: Option<PathBuf>,
    may_use_netlink: bool,
    schedule: Schedule,
    /// One port is read at a time.
    reading: Option<JoinHandle<Outcome>>,
    /// mlxlink's last report of each port, since its counts are totals.
    reports: BTreeMap<PortName, Report>,
    /// Why each port's last read failed, or `None`.
    problems: BTreeMap<PortName, Option<String>>,
}

impl Modules {
    pub fn new(sysfs: &Path, mlxlink: Option<PathBuf>) -> Modules {
        let may_use_netlink = capabilities(None).is_ok_and(|held| held.effective.contains(CapabilitySet::NET_ADMIN));
        let (schedule, reports, problems) = Default::default();
        Modules {
            netdevs: sysfs.join("class/net"),
            mlxlink,
            may_use_netlink,
            schedule,
            reading: None,
            reports,
            problems,
        }
    }

    fn start(&mut self, name: PortName, info: PortInfo) {
        let program = self.mlxlink.clone().filter(|_| mlxlink::can_read(&name, &info));
        let (netdevs, earlier) = (self.netdevs.clone(), self.reports.remove(&name));
        let read = move || {
            let outcome = match program {
                Some(program) => {
                    mlxlink::read(&program, &name, &info).map(|report| (report.since(earlier.as_ref()), Some(report)))
                }
                None => read_memory(&netdevs, info.netdev.as_deref().unwrap_or_default()).map(|it| (it, None)),
            };
            (name, outcome)
        };
        self.reading = thread::Builder::new().name(NAME.into()).spawn(read).ok();
    }
}

fn read_memory(netdevs: &Path, netdev: &str) -> Result<Measurement, String> {
    let index = text(&netdevs.join(netdev).join("ifindex")).and_then(|index| index.parse().ok());
    let pages = ModulePages::open(netdev, index.ok_or("its network device has no index")?)
        .map_err(|error| error.to_string())?;
    let mut refusal = None;
    let module = eeprom::read(&mut |page, offset, length| {
        pages.read(page, offset, length).map_err(|it| refusal = Some(it)).ok()
    });
    let module = module.map_err(|why| refusal.map_or(why, |error| format!("its module cannot be read: {error}")))?;
    Ok(Measurement { module: Some(module), ..Measurement::default() })
}

impl Source for Modules {
    fn status(&self) -> SourceStatus {
        let problems =
            self.problems.iter().filter_map(|(port, problem)| Some(format!("{port}: {}", problem.as_ref()?)));
        match Vec::from_iter(problems) {
            _ if self.schedule.is_empty() => {
                let reason = "it needs CAP_NET_ADMIN for an Ethernet port, or --mlxlink for an NVIDIA adapter";
                status_of_parts(NAME, 0, SourceState::Off, &[reason.into()])
            }
            problems => status_of_parts(
                NAME,
                self.schedule.len().saturating_sub(problems.len()),
                SourceState::Unsupported,
                &problems,
            ),
        }
    }

    /// It comes after the counters, whose snapshots say which ports there are.
    fn read(&mut self, _: &Turn, batch: &mut Batch) {
        for (reading, snapshot) in batch.ports.iter().filter_map(|reading| Some((reading, reading.snapshot.as_ref()?)))
        {
            let (name, info) = (reading.name(), &snapshot.info);
            let pause = match () {
                _ if info.gone || info.physical_device.is_some() || name.device.contains("_bond_") => None,
                _ if self.mlxlink.is_some() && mlxlink::can_read(&name, info) => Some(MLXLINK_PAUSE),
                _ => (self.may_use_netlink && info.link_layer == LinkLayer::Ethernet && info.netdev.is_some())
                    .then_some(NETLINK_PAUSE),
            };
            if pause.is_none() {
                self.problems.remove(&name);
            }
            self.schedule.note(name, info, pause, batch.time);
        }
        if let Some((name, outcome)) = self.reading.take_if(|it| it.is_finished()).and_then(|it| it.join().ok()) {
            self.problems.insert(name.clone(), outcome.as_ref().err().cloned());
            if let Ok((measurement, report)) = outcome {
                self.reports.extend(report.map(|report| (name.clone(), report)));
                batch.measurements.push(PortMeasurement { name, measurement });
            }
        }
        if self.reading.is_none()
            && let Some((name, info)) = self.schedule.take_due(batch.time)
        {
            self.start(name, info);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use fabricwatch_core::model::{PortState, Time};
    use fabricwatch_core::wire::{PortReading, Snapshot};
    use fabricwatch_tests::wait_until;

    use super::*;
    use crate::clock::Clock;

    /// Like mlxlink on a port with no histogram, it refuses the whole question.
    const MLXLINK: &str = r#"#!/bin/sh
echo "$*" >> "$0.calls"
case "$*" in *histogram*) echo "not supported" >&2; exit 1;; *mlx5_1*) echo "no such device" >&2; exit 1;; esac
echo '{"status": {"code": 0}, "result": {"output": {"Operational Info": {"State": "Active"},
  "Module Info": {"Vendor Name": "Acme", "Vendor Serial Number": "S17", "Temperature [C]": "51 [-5..75]"}}}}'
"#;

    #[test]
    fn mlxlink_is_only_asked_to_show_and_one_ports_failure_spares_the_other() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("mlxlink");
        std::fs::write(&program, MLXLINK).unwrap();
        std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        let port = |device: &str| {
            let info = PortInfo { state: PortState::Active, ..PortInfo::default() };
            let snapshot = Some(Box::new(Snapshot { info, ..Snapshot::default() }));
            PortReading { device: device.into(), port: 1, since: None, changes: Default::default(), snapshot }
        };
        let mut batch =
            Batch { time: Time(1), ports: ["mlx5_0", "mlx5_1", "rxe0"].map(port).into(), ..Batch::default() };
        let mut modules = Modules::new(folder.path(), Some(program));
        wait_until("both ports to be read", || {
            modules.read(&Turn { clock: Clock::set_from_wall(), events: &[], wants_snapshot: false }, &mut batch);
            modules.problems.len() == 2
        });
        let read =
            batch.measurements.iter().map(|it| (it.name.to_string(), &*it.measurement.module.as_ref().unwrap().serial));
        assert_eq!(Vec::from_iter(read), [("mlx5_0:1".to_owned(), "S17")]);
        assert!(modules.status().reason.unwrap().contains("no such device"));
        let calls = std::fs::read_to_string(folder.path().join("mlxlink.calls")).unwrap();
        let options = calls.split_whitespace().filter(|word| word.starts_with("--"));
        assert!(
            options.into_iter().all(|it| it.starts_with("--show_") || ["--json", "--rx_fec_histogram"].contains(&it))
        );
        assert_eq!(calls.lines().count(), 4);
    }
}
