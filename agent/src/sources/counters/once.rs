//! A single reading of a device, made just as a worker makes its first.

use std::path::Path;

use fabricwatch_core::model::PortName;

use super::attributes::Place;
use super::port::{Port, Sample};
use super::worker::port_numbers;

/// This call may hang for ever.
pub fn read_once(sysfs: &Path, folder: &Path, device: &str) -> Vec<Sample> {
    let port =
        |(index, number)| Port::new(PortName::new(device, number), Place::new(sysfs, folder, number), index == 0);
    port_numbers(folder).into_iter().enumerate().map(|each| port(each).read(false)).collect()
}
