//! Reads a port's gauges.

use std::fs;
use std::ops::RangeInclusive;

use super::attributes::Place;
use crate::platform::sysfs::text;

/// In millidegrees. A module with no sensor, such as a copper cable, reads 0, and a failed read can give all ones.
const PLAUSIBLE: RangeInclusive<i32> = 1..=200_000;

type Reader = fn(&Place) -> Option<f64>;

/// Each gauge's name in `Gauge::ALL`, and how to read it.
const READERS: &[(&str, Reader)] = &[("temperature_celsius", temperature)];

/// A gauge that the device lacks is left out.
pub fn read(place: &Place) -> Vec<(&'static str, f64)> {
    READERS.iter().filter_map(|(name, read)| Some((*name, read(place)?))).collect()
}

/// The hottest hwmon sensor, which gives millidegrees.
fn temperature(place: &Place) -> Option<f64> {
    let monitors = fs::read_dir(place.device.join("device/hwmon")).ok()?.flatten();
    let files = monitors.filter_map(|monitor| fs::read_dir(monitor.path()).ok()).flatten().flatten();
    let inputs = files.filter(|file| {
        file.file_name().to_str().is_some_and(|name| name.starts_with("temp") && name.ends_with("_input"))
    });
    let values = inputs.filter_map(|file| text(&file.path())?.parse::<i32>().ok());
    values.filter(|value| PLAUSIBLE.contains(value)).max().map(|millidegrees| f64::from(millidegrees) / 1000.0)
}
