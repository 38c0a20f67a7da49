//! How much memory an adapter can register. mlx4 and mthca have a translation table (MTT) of a fixed size, with an entry
//! for each page, handed out in segments. Later adapters have no such table.

use std::path::Path;

use bytesize::ByteSize;
use serde::Serialize;

use super::Problem;
use crate::commands::node::device::Device;
use crate::platform::sysfs::text;

/// The number of segments that both drivers start from.
const DEFAULT_LOG_SEGMENTS: u32 = 20;
/// mlx4 counts entries in 32 bits.
const MOST_ENTRIES: u64 = 1 << 31;

#[derive(Clone, Copy)]
pub struct Memory {
    pub bytes: Option<u64>,
    page_bytes: u64,
}

#[derive(Serialize)]
pub struct Registrable {
    pub driver: &'static str,
    /// How much each adapter can register, for all processes together.
    pub bytes: Option<u64>,
    /// The settings do not show whether the driver made the table larger.
    pub is_lower_bound: bool,
    pub basis: String,
    #[serde(skip)]
    log_per_segment: u32,
}

impl Memory {
    pub fn of_host(procfs: &Path) -> Memory {
        let kibibytes = text(&procfs.join("meminfo")).and_then(|info| {
            info.lines().find_map(|line| line.strip_prefix("MemTotal:"))?.split_whitespace().next()?.parse::<u64>().ok()
        });
        Memory { bytes: kibibytes.and_then(|size| size.checked_mul(1024)), page_bytes: page_size::get() as u64 }
    }

    /// The segments that cover memory twice, as Open MPI advises and mlx4 arranges: pages can be registered twice.
    fn log_segments_wanted(self, log_per_segment: u32) -> Option<u32> {
        let entries = (self.bytes? / self.page_bytes * 2).min(MOST_ENTRIES);
        Some((entries >> log_per_segment).next_power_of_two().ilog2())
    }
}

/// A module may be loaded with no adapter of its own, and then its settings limit nothing.
pub fn of_drivers(sysfs: &Path, devices: &[Device], memory: Memory) -> Vec<Registrable> {
    let mut tables = Vec::new();
    for (driver, prefix) in [("mlx4_core", "mlx4_"), ("ib_mthca", "mthca")] {
        let is_its = |device: &Device| {
            let bound = device.reading().map(|reading| reading.driver.as_deref());
            bound.is_some_and(|bound| bound.map_or(device.name.starts_with(prefix), |bound| bound == driver))
        };
        if devices.iter().any(is_its) {
            let folder = sysfs.join("module").join(driver).join("parameters");
            tables.push(Registrable::of(driver, |name| text(&folder.join(name))?.parse().ok(), memory));
        }
    }
    tables
}

impl Registrable {
    fn of(driver: &'static str, setting: impl Fn(&str) -> Option<u32>, memory: Memory) -> Registrable {
        let log_per_segment = setting("log_mtts_per_seg").filter(|log| *log <= 7);
        let Some(log_per_segment) = log_per_segment else {
            let basis = "its settings cannot be read".into();
            return Registrable { driver, bytes: None, is_lower_bound: false, basis, log_per_segment: 0 };
        };
        let with = |name: &str, value: u32| format!("{name}={value}, log_mtts_per_seg={log_per_segment}");
        let (segments, is_lower_bound, basis) = match (setting("num_mtt"), setting("log_num_mtt")) {
            // Open MPI subtracts fmr_reserved_mtts, but on a 64-bit host the driver reserves none.
            (Some(count), _) => (Some(u64::from(count)), false, with("num_mtt", count)),
            (_, Some(0)) => {
                let basis = with("log_num_mtt", 0) + ": the default, which some kernels raise to twice the memory";
                (Some(1 << DEFAULT_LOG_SEGMENTS), true, basis)
            }
            (_, Some(log)) => (1_u64.checked_shl(log), false, with("log_num_mtt", log)),
            _ if driver == "mlx4_core" => {
                let log = memory.log_segments_wanted(log_per_segment).map(|log| log.max(DEFAULT_LOG_SEGMENTS));
                (log.map(|log| 1 << log), false, "the driver sizes its table to twice the memory".into())
            }
            _ => (None, false, "its settings cannot be read".into()),
        };
        let bytes = segments.and_then(|segments| segments.checked_mul(memory.page_bytes << log_per_segment));
        Registrable { driver, bytes, is_lower_bound, basis, log_per_segment }
    }

    pub fn problem(&self, memory: Memory) -> Option<Problem> {
        let (driver, total) = (self.driver, memory.bytes?);
        let bytes = self.bytes.filter(|bytes| *bytes < total && *bytes < MOST_ENTRIES * memory.page_bytes)?;
        let log = memory.log_segments_wanted(self.log_per_segment)?;
        let option =
            if driver == "ib_mthca" { format!("num_mtt={}", 1_u64 << log) } else { format!("log_num_mtt={log}") };
        let can = if self.is_lower_bound { "may be able to" } else { "can" };
        let text = format!("{driver} {can} register only {} of {}", ByteSize(bytes), ByteSize(total));
        let advice = format!("Put 'options {driver} {option}' in a file in /etc/modprobe.d, and restart the node.");
        Some(Problem::new(text).advise(advice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    fn table(driver: &'static str, settings: &[(&str, u32)], memory: Memory) -> (Option<u64>, Option<String>) {
        let setting = |name: &str| settings.iter().find(|(held, _)| *held == name).map(|(_, value)| *value);
        let table = Registrable::of(driver, setting, memory);
        (table.bytes.map(|bytes| bytes / GIB), table.problem(memory).and_then(|problem| problem.advice))
    }

    #[test]
    fn each_drivers_settings_give_its_size_and_the_setting_that_covers_memory_twice() {
        let memory = Memory { bytes: Some(63 * GIB), page_bytes: 4096 };
        let eight = ("log_mtts_per_seg", 3);
        type Case<'a> = (&'static str, &'a [(&'a str, u32)], Option<u64>, Option<&'a str>);
        let cases: [Case; 8] = [
            ("mlx4_core", &[("log_num_mtt", 20), eight], Some(32), Some("log_num_mtt=22'")),
            ("mlx4_core", &[("log_num_mtt", 0), eight], Some(32), Some("log_num_mtt=22'")),
            ("mlx4_core", &[("log_num_mtt", 22), eight], Some(128), None),
            ("mlx4_core", &[("log_mtts_per_seg", 0)], Some(128), None),
            ("mlx4_core", &[("log_num_mtt", 99), eight], None, None),
            ("mlx4_core", &[], None, None),
            (
                "ib_mthca",
                &[("num_mtt", 1 << 20), ("fmr_reserved_mtts", 1 << 18), eight],
                Some(32),
                Some("num_mtt=4194304"),
            ),
            ("ib_mthca", &[eight], None, None),
        ];
        for (driver, settings, size, option) in cases {
            let (found, advice) = table(driver, settings, memory);
            assert_eq!((found, advice.is_some()), (size, option.is_some()), "{settings:?}");
            assert!(advice.unwrap_or_default().contains(option.unwrap_or_default()), "{settings:?}");
        }
    }

    #[test]
    fn larger_pages_cover_more_and_a_table_at_its_cap_gets_no_advice() {
        let (settings, large_pages) = ([("log_num_mtt", 20), ("log_mtts_per_seg", 3)], 64 << 10);
        assert_eq!(
            table("mlx4_core", &settings, Memory { bytes: Some(256 * GIB), page_bytes: large_pages }),
            (Some(512), None)
        );
        let huge = Memory { bytes: Some(12_000 * GIB), page_bytes: 4096 };
        assert_eq!(table("mlx4_core", &[("log_mtts_per_seg", 0)], huge), (Some(8192), None));
    }
}
