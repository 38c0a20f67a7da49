//! The adapters that the kernel's log shows to have failed, for a node that has no server to ask.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use fabricwatch_core::links::HEALTH_WINDOW;
use fabricwatch_core::model::Millis;
use fabricwatch_core::telemetry::failed_adapter;
use fabricwatch_core::wire::FailedAdapter;

use crate::settings::Settings;
use crate::sources::kernel_log::faults::{self, Subject};
use crate::sources::kernel_log::record::Record;
use crate::sources::kernel_log::{RECORD_BYTES, open};

/// From the kernel's own lines in the hour before `uptime`. There are none for a user who may not read the log.
pub fn failed_adapters(settings: &Settings, uptime: Millis) -> Vec<FailedAdapter> {
    let Ok(log) = open(&settings.dev.join("kmsg")) else { return Vec::new() };
    // A broken pipe means that the kernel overwrote the next record. Any other error is the end of the log.
    let lines = BufReader::with_capacity(RECORD_BYTES, log).split(b'\n');
    let lines = lines.filter(|line| !line.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe));
    let mut latest = BTreeMap::new();
    for line in lines.map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let Some(record) = Record::parse(&line) else { continue };
        let is_recent = record.is_from_kernel && uptime - record.stamp <= HEALTH_WINDOW;
        if is_recent && faults::subject(record.text) == Some(Subject::Adapter) {
            latest.extend(failed_adapter(record.text).map(|it| (it, format!("The kernel logged: {}", record.text))));
        }
    }
    // A virtual function is reset whenever it is reassigned.
    latest.retain(|address, _| !settings.devices.sysfs.join("bus/pci/devices").join(address).join("physfn").exists());
    latest.into_iter().map(|(adapter, reason)| FailedAdapter { adapter, reason }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kernels_recent_lines_about_physical_adapters_count() {
        let dir = tempfile::tempdir().unwrap();
        let mut settings = Settings { dev: dir.path().into(), ..Settings::default() };
        settings.devices.sysfs = dir.path().into();
        std::fs::create_dir_all(dir.path().join("bus/pci/devices/0000:3b:00.3/physfn")).unwrap();
        let line = |(priority, second, function): (u8, u64, u8)| {
            let timeout = "wait_func:1189:(pid 9): ACCESS_REG(0x805) timeout. Will cause a leak of a command resource";
            format!("{priority},1,{second}000000,-;mlx5_core 0000:3b:00.{function}: {timeout}\n")
        };
        let log = [(4, 10, 0), (4, 7000, 1), (12, 7000, 2), (4, 7000, 3)].map(line).concat();
        std::fs::write(dir.path().join("kmsg"), log).unwrap();
        let failed = failed_adapters(&settings, 2 * HEALTH_WINDOW);
        assert_eq!(Vec::from_iter(failed.iter().map(|failed| &*failed.adapter)), ["0000:3b:00.1"]);
    }
}
